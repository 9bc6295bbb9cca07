"""How well Bliss predicts rows that it has not seen, beside two baselines."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from jelicit._core.arrays import Floats, as_count
from jelicit._core.errors import JelicitError
from jelicit._core.text import table_text
from jelicit._runtime.edges import edge
from jelicit.bliss._baselines import Forecast, baselines, folds_of
from jelicit.bliss._data.rows import Curves, Grids
from jelicit.bliss._observed import Observed
from jelicit.bliss._posterior.coefficient import tails
from jelicit.bliss._posterior.predictions import Block, limits
from jelicit.bliss._problem import MODEL_CORE, Problem
from jelicit.bliss._sampler.drivers import finish_all
from jelicit.bliss.limits import MAX_VALIDATED_VALUES

_MODELS = {"bliss": "Bliss", "ridge": "Tuned ridge", "mean": "The mean"}
_HEADINGS = {"rmse": "RMSE", "coverage": "Coverage", "width": "Mean width"}
_HEADINGS |= {"error_rate": "Misclassified", "log_loss": "Log loss"}


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation:
    """The result of `cross_validate`.

    Attributes
    ----------
    table
        A row each for ``bliss``, ``ridge`` and ``mean``: the ``rmse``, and the ``coverage`` and
        mean ``width`` of intervals at `level`. For two classes the last two are replaced by the
        ``error_rate`` and the ``log_loss``.
    predictions
        For each row, by its position in the data: its ``fold``, the ``observed`` response, and
        Bliss's ``mean``, ``lower`` and ``upper``.
    converged
        Whether the predictions of every fold did.
    grouping
        What the folds kept together, if anything.
    """

    table: pd.DataFrame
    predictions: pd.DataFrame
    level: float
    converged: bool
    grouping: str

    @property
    def caption(self) -> str:
        """What the table shows, in a sentence."""
        whole = f", which keep each {self.grouping} together" if self.grouping else ""
        text = f"Held-out rows in {self.predictions['fold'].nunique()} folds{whole}."
        text += f" Intervals are for {100 * self.level:g}%." * ("coverage" in self.table)
        return text + " NOT CONVERGED in some fold." * (not self.converged)

    def rows(self) -> list[dict[str, Any]]:
        """The table, with headings to be read."""
        table = self.table.rename(index=_MODELS, columns=_HEADINGS).rename_axis("Model")
        return [
            {str(key): value for key, value in row.items()}
            for row in table.reset_index().to_dict("records")
        ]

    def to_dict(self) -> dict[str, Any]:
        """The findings, as plain values for JSON."""
        about = {"folds": self.predictions["fold"].nunique(), "level": self.level}
        return about | {"converged": self.converged} | self.table.to_dict("index")  # pyright: ignore

    def __repr__(self) -> str:
        return f"{table_text(self.rows(), 3)}\n{self.caption}"


@edge(MODEL_CORE)
def cross_validate(
    x: Curves,
    y: ArrayLike | None = None,
    grid: Grids = None,
    groups: ArrayLike | None = None,
    *,
    folds: int = 5,
    level: float = 0.9,
    **options: Any,
) -> CrossValidation:
    """Predict each of some random folds from the others, by Bliss, by ridge and by the mean.

    A group is held out whole, and predicted as a new one. Two classes are spread evenly over the
    folds. Scores are averaged at the rows' weights. Other arguments are those of `fit_bliss`.

    Examples
    --------
    >>> from jelicit.bliss import simulate
    >>> x, y, grid, *_ = simulate(n=60, p=30)
    >>> table = cross_validate(x, y, grid, folds=3).table
    >>> bool(table.loc["bliss", "rmse"] < table.loc["mean", "rmse"])
    True
    """
    folds, probabilities = as_count(folds, "folds", 2), tails(level)
    problem = Problem.of(x, y, grid, groups=groups, by_row=True, **options)
    observed, seed = problem.observed, problem.settings.seed
    assert observed.columns is not None
    rows, y, beside = _rows(observed), observed.columns.y, observed.columns.beside
    is_grouped, has_classes = (beside.group >= 0).all(), bool(observed.outcome.classes)
    units = beside.group if is_grouped else np.arange(len(y))
    fold = folds_of(np.random.default_rng(seed), units, y * has_classes, folds)
    for number in np.unique(fold):
        rest = y[fold != number]
        if len(rest) < len(observed.statistics.layout.scalar_names) + 3 or not np.ptp(rest):
            raise JelicitError(
                "Without one of the folds, too few rows or only one response would be left; give "
                "more folds, or more rows."
            )

    counted = Block(np.column_stack([rows[:, :-1], y]), beside._replace(group=units))
    as_new = Block(rows, beside._replace(group=np.full(len(y), -1)))
    held_out = [fold == number for number in np.unique(fold)]
    fits = (
        problem.with_observed_rows(observed.subset(rows, ~held)).sampling() for held in held_out
    )
    found, converged = {name: np.empty((3, len(y))) for name in _MODELS}, True
    for held, post in zip(held_out, finish_all(fits, problem.settings.device), strict=True):
        new = as_new.at(held)
        each = baselines(observed.family, post.layout, counted.at(~held), new, probabilities, seed)
        each["bliss"] = Forecast(*limits(post, new, probabilities)[:, [0, 3, 4]].T)
        for name, forecast in each.items():
            found[name][:, held] = forecast
        converged &= post.diagnostics.predicts_reliably

    scores = {
        name: _scores(y, beside.weight, Forecast(*found[name]), has_classes) for name in found
    }
    columns = {"fold": fold, "observed": y, **Forecast(*found["bliss"])._asdict()}
    return CrossValidation(
        pd.DataFrame(scores).T,
        pd.DataFrame(columns, pd.Index(observed.columns.positions, name="row")),
        level,
        converged,
        observed.outcome.grouping if is_grouped else "",
    )


def _rows(observed: Observed) -> Floats:
    assert observed.prepared is not None
    count = observed.statistics.n * observed.statistics.layout.width
    if count > MAX_VALIDATED_VALUES:
        raise JelicitError(
            f"The rows hold {count:,} values, and cross-validation is limited to "
            f"{MAX_VALIDATED_VALUES:,}; give a sample, or predict a test set from one fit."
        )
    return np.vstack([chunk.read()[0] for chunk in observed.prepared.chunks()])


def _scores(y: Floats, weight: Floats, found: Forecast, has_classes: bool) -> dict[str, float]:
    each: dict[str, Any] = {"rmse": (y - found.mean) ** 2}
    if has_classes:
        each["error_rate"] = 1.0 * ((found.mean > 0.5) != y)
        each["log_loss"] = -np.log(np.where(y, found.mean, 1 - found.mean).clip(1e-15))
    else:
        each["coverage"] = 1.0 * ((found.lower <= y) & (y <= found.upper))
        each["width"] = found.upper - found.lower
    means = {name: float(np.average(values, weights=weight)) for name, values in each.items()}
    return means | {"rmse": means["rmse"] ** 0.5}
