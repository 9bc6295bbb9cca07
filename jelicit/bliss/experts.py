"""Experts' pseudo-observations, and the weight that each carries."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from jelicit._core.arrays import Floats, as_floats
from jelicit._core.errors import JelicitError
from jelicit.bliss._data.layout import Layout
from jelicit.bliss._data.rows import Curves, Grids, Scalars, rows_like

Weighting = Literal["naive", "tuned", "capped"]


@dataclass(frozen=True, eq=False, repr=False)
class PseudoData:
    """Curves shown to one expert, the responses that they expect, and how sure they are.

    Parameters
    ----------
    x, y, z
        Curves, responses and any scalar covariates, in the units of the observed data.
    certainty
        From 0 (a guess, ignored) to 1 (as good as a measurement): one number, or one a row.
    name
        The expert's label in tables, and in a labelled dependence matrix.
    grid
        The curves' grid, if it is not that of the observed data.
    """

    x: Curves
    y: Any
    certainty: Any
    name: str | None = None
    z: Scalars = None
    grid: Grids = None

    def __post_init__(self) -> None:
        owner = "The expert" if self.name is None else f"Expert {self.name}"
        y = as_floats(self.y, f"{owner}'s y").reshape(-1)
        certainty = _check_certainty(self.certainty, owner)
        if not len(y):
            raise JelicitError(f"{owner} has no pseudo-observations; add one or leave them out.")
        if len(certainty) not in (1, len(y)):
            raise JelicitError(
                f"{owner} has {len(y)} responses and {len(certainty)} certainties; "
                "give one certainty, or one for each response."
            )
        object.__setattr__(self, "y", y)
        object.__setattr__(self, "certainty", np.broadcast_to(certainty, y.shape))

    def __repr__(self) -> str:
        return (
            f"PseudoData(name={self.name!r}, {len(self.y)} rows, "
            f"mean certainty {self.certainty.mean():.2g})"
        )


@dataclass(frozen=True, eq=False)
class WeightedExpert:
    """One expert's rows on the observed grids, with their weights."""

    name: str
    rows: Floats
    certainty: Floats
    weights: Floats
    n_gaps: int


def expert_weights(
    certainties: Sequence[ArrayLike],
    n_observed: int,
    dependence: ArrayLike | None = None,
    weighting: Weighting = "capped",
) -> list[Floats]:
    """The power to which each pseudo-observation enters the likelihood.

    Parameters
    ----------
    certainties
        For each of the E experts, the certainty c of each of their n_e pseudo-observations.
    n_observed
        The number n of observed rows.
    dependence
        The symmetric E × E matrix of r_ef in [0, 1], whose diagonal is ignored, or one number
        for all pairs. By default the experts are independent.
    weighting
        ``"naive"`` is c. ``"tuned"`` is c / (1 + Σ r_ef) × n / (n_e E), as in Grollemund et al.
        ``"capped"`` keeps that last factor at most 1, so that enough data overrule any expert.

    Examples
    --------
    >>> expert_weights([[1.0, 0.5], [0.9]], n_observed=50, dependence=0.25)
    [array([0.8, 0.4]), array([0.72])]
    """
    if weighting not in get_args(Weighting):
        raise JelicitError(f"weighting is {weighting!r}; use 'capped', 'tuned' or 'naive'.")
    if not (np.isfinite(n_observed) and n_observed >= 0):
        raise JelicitError(f"n_observed is {n_observed}; give the number of observed rows.")
    checked = [_check_certainty(c, f"Expert {e}") for e, c in enumerate(certainties, start=1)]
    overlaps = _check_dependence(dependence, len(checked)).sum(axis=1)
    if weighting == "naive":
        return checked
    ceiling = 1.0 if weighting == "capped" else np.inf
    return [
        c / (1 + overlap) * min(n_observed / (max(len(c), 1) * len(checked)), ceiling)
        for c, overlap in zip(checked, overlaps, strict=True)
    ]


def weigh_experts(
    experts: Sequence[PseudoData] | PseudoData | None,
    layout: Layout,
    n_observed: int,
    dependence: Any,
    weighting: Weighting,
) -> list[WeightedExpert]:
    """Check a panel against the observed data, and weigh its rows."""
    panel = [experts] if isinstance(experts, PseudoData) else list(experts or ())
    if not all(isinstance(expert, PseudoData) for expert in panel):
        raise JelicitError("experts holds something else; give a list of PseudoData.")
    names = [str(e if one.name is None else one.name) for e, one in enumerate(panel, start=1)]
    if len(set(names)) < len(names):
        raise JelicitError("Two experts have the same name; rename one, or join their rows.")
    certainties = [expert.certainty for expert in panel]
    weights = expert_weights(certainties, n_observed, _by_name(dependence, names), weighting)
    weighted = []
    for name, expert, weight in zip(names, panel, weights, strict=True):
        rows, gaps = rows_of(expert, layout, f"Expert {name}: ")
        weighted.append(WeightedExpert(name, rows, expert.certainty, weight, gaps))
    return weighted


def rows_of(expert: PseudoData, layout: Layout, owner: str) -> tuple[Floats, int]:
    """Pseudo-data as rows like the observed ones, and the number of gaps that were filled."""
    return rows_like(layout, expert.x, expert.y, expert.grid, expert.z, owner)


def _check_certainty(certainty: ArrayLike, owner: str) -> Floats:
    values = as_floats(certainty, f"{owner}'s certainty").flatten()
    bad = np.flatnonzero(~((values >= 0) & (values <= 1)))
    if bad.size:
        raise JelicitError(
            f"{owner} has certainty {values[bad[0]]:g} in row {bad[0] + 1}; "
            "give a number from 0 to 1 (0.8 for 80%)."
        )
    return values


def _by_name(dependence: Any, names: list[str]) -> Any:
    """Put a labelled matrix into the panel's order."""
    if not hasattr(dependence, "columns") or list(dependence.columns) == list(range(len(names))):
        return dependence
    labelled = dependence.rename(index=str, columns=str)
    absent = [name for name in names if name not in labelled.index or name not in labelled]
    if absent:
        raise JelicitError(
            f"The dependence matrix has no row or column for expert {absent[0]}; "
            "label both with the experts' names."
        )
    return labelled.loc[names, names]


def _check_dependence(dependence: Any, count: int) -> Floats:
    matrix = as_floats(0.0 if dependence is None else dependence, "The dependence")
    if matrix.shape not in ((), (count, count)):
        raise JelicitError(
            f"The dependence has shape {matrix.shape} for {count} experts; "
            f"give a {count} × {count} matrix, or one number for all pairs."
        )
    matrix = np.where(np.eye(count, dtype=bool), 0.0, matrix)
    for bad, remedy in [
        (~((matrix >= 0) & (matrix <= 1)), "give a number from 0 (independent) to 1"),
        (~np.isclose(matrix, matrix.T), "make it equal to the entry across the diagonal"),
    ]:
        if bad.any():
            row, column = np.argwhere(bad)[0]
            raise JelicitError(
                f"The dependence in row {row + 1}, column {column + 1} is "
                f"{matrix[row, column]:g}; {remedy}."
            )
    return matrix
