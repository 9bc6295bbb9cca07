"""Experts who were fitted in one call, and the plain values of each, made a column at a time."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

import jelicit as je
from jelicit._core.arrays import Names
from jelicit._core.text import percent_label
from jelicit._judgements.questions import FEEDBACK_PROBS

if TYPE_CHECKING:
    from jelicit.dirichlet import Calibration, DirichletFit, GeneralisedFit, Prior, TiltedFit
    from jelicit.univariate import Distribution, FamilyFit, Fits

Row = dict[str, Any]
PRIOR_KEYS = ("concentration", "mean", "sd", "n")
TEST_KEYS = ("verdict", "mean_sum", "p_value", "culprit", "explanation")
_WIDER_KEYS = ("alpha", "beta", "ssq", "p_value", "verdict", "culprit", "explanation", "reason")
_TILTED_KEYS = (
    "concentration",
    "values",
    "widths",
    "heights",
    "mean",
    "sd",
    "worst_miss",
    "reason",
)


@dataclass(frozen=True, eq=False)
class SetFits:
    """Dirichlets, the `test` that gave their verdicts, and perhaps other priors beside them."""

    fit: DirichletFit
    test: DirichletFit | Calibration
    wider: GeneralisedFit | None = None
    tilted: TiltedFit | None = None

    def priors(self, rows: list[int], experts: Sequence[str] | None = None) -> Any:
        """The tilted Dirichlets if there are any, and the plain one wherever there is none."""
        fit = self.fit.at(rows)
        if self.tilted is None:
            return je.Dirichlet(fit.concentration, fit.categories, experts)
        tilted = self.tilted.at(rows)
        concentration = np.where(tilted.ok[:, None], tilted.concentration, fit.concentration)
        steps = [(tilted.values, 0.5), (tilted.widths, 1.0), (tilted.heights, 0.0)]
        values, widths, heights = (np.nan_to_num(x, nan=flat) for x, flat in steps)
        return je.TiltedDirichlet(concentration, values, widths, heights, fit.categories, experts)

    def pool(self, rows: list[int], weights: Sequence[float], method: str) -> Prior:
        priors = self.fit.at(rows) if self.tilted is None else self.priors(rows)
        return je.pool_dirichlets(priors, weights, method)

    @cached_property
    def values(self) -> list[Row]:
        fit = self.fit
        columns = {name: getattr(fit, name) for name in PRIOR_KEYS}
        columns |= {name: getattr(self.test, name) for name in TEST_KEYS}
        columns |= {
            "family_p_value": self.test.family_p_value,
            "loss": [fit.marginals.loss] * len(fit.n),
        }
        if self.tilted is not None:
            columns["tilted"] = _rows({name: getattr(self.tilted, name) for name in _TILTED_KEYS})
        columns |= {"notes": fit.notes, "marginal_alpha": fit.marginals.alpha}
        return _rows(columns | {"marginal_beta": fit.marginals.beta, "marginal_n": fit.sizes})

    @cached_property
    def details(self) -> list[Row]:
        fit, wider = self.fit, self.wider
        frame = fit.feedback()
        if self.tilted is not None:
            frame["tilted"] = self.tilted.feedback()["tilted"].to_numpy()
        feedback = iter(frame.reset_index().drop(columns="expert").to_dict("records"))
        counts = (~np.isnan(fit.marginals.judgements.probs)).sum(axis=(1, 2))
        columns = {"ssq": fit.ssq, "rule": [fit.rule] * len(counts)}
        columns["n_by_rule"] = _rows(fit.n_by_rule)
        columns["feedback"] = [list(islice(feedback, count)) for count in counts]
        if wider is not None:
            order = {"order": np.array(wider.categories, object)[wider.order]}
            columns["generalised"] = _rows(order | {n: getattr(wider, n) for n in _WIDER_KEYS})
        return _rows(columns)


@dataclass(frozen=True, eq=False)
class QuantityFits:
    """Every family's fits, each member's family ("best" where none fits), and feedback probs."""

    fit: Fits
    families: Names
    probs: Sequence[float] = FEEDBACK_PROBS

    def chosen(self, rows: list[int]) -> Distribution:
        return self.fit.at(rows).choose(self.families[rows])

    def pool(self, rows: list[int], weights: Sequence[float], method: str) -> Distribution:
        return je.pool(self.chosen(rows), weights, method)

    @cached_property
    def values(self) -> dict[int, Row]:
        """Of the chosen family."""
        found = {}
        for name, fit in self.fit.items():
            rows = np.flatnonzero(self.families == name).tolist()
            found |= dict(zip(rows, self._described(fit.at(rows)), strict=True)) if rows else {}
        return found

    @cached_property
    def details(self) -> list[dict[str, Row]]:
        """Of every family that fits."""
        found: list[dict[str, Row]] = [{} for _ in self.families]
        for name, fit in self.fit.items():
            for own, ok, row in zip(found, fit.ok, self._described(fit, True), strict=True):
                own |= {name: row} if ok else {}
        return found

    def _described(self, fit: FamilyFit, outside: bool = False) -> list[Row]:
        named = _rows({name: np.broadcast_to(x, fit.shape) for name, x in fit.params.items()})
        columns = {"parameters": named or [{} for _ in fit.ssq], "ssq": fit.ssq}
        columns |= {"quantiles": quantile_rows(fit, self.probs), "mass_cut": fit.mass_cut}
        return _rows(columns | ({"mass_outside": fit.mass_outside} if outside else {}))


def quantile_rows(
    prior: Distribution | Prior, probs: Sequence[float] = FEEDBACK_PROBS
) -> list[Row]:
    """Quantiles within the limits, under their headings: a row for each member or category."""
    within = prior.truncated() if isinstance(prior, je.univariate.Distribution) else prior
    columns = np.atleast_2d(within.quantile(probs)).T
    return _rows(dict(zip(map(percent_label, probs), columns, strict=True)))


def _rows(columns: Mapping[str, np.ndarray | list[Any]]) -> list[Row]:
    lists = [x if isinstance(x, list) else x.tolist() for x in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]
