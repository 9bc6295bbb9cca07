"""What experts say: pseudo-observations with their weights, and beliefs about windows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from jelicit._core.arrays import Floats, as_floats
from jelicit._core.errors import JelicitError
from jelicit._core.row_labels import in_order_of
from jelicit._core.text import listed
from jelicit.bliss._data.layout import Layout
from jelicit.bliss._data.rows import Curves, Grids, rows_like
from jelicit.bliss._data.scalars import Scalars

Weighting = Literal["naive", "tuned", "capped"]
ExpertLevel = Literal["own", "shared"]

_NORMAL_IQR = 1.3489795003921634
_MOST_LOPSIDED = 4  # the ratio of the two gaps between quartiles that a normal may stand for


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
        y = in_order_of(self.x, self.y, f"{owner}: ")
        certainty = in_order_of(y, in_order_of(self.x, self.certainty, f"{owner}: "), f"{owner}: ")
        y = as_floats(y, f"{owner}'s y").reshape(-1)
        certainty = _check_certainty(certainty, owner)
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


@dataclass(frozen=True)
class WindowBelief:
    """An expert's quartiles for the effect of a range: ∫ β from `start` to `stop`, times `rise`.

    That is the change in the response when the curve is higher by `rise` throughout the range.
    It enters as a normal pseudo-observation with those quartiles, and says nothing of the level.

    Parameters
    ----------
    start, stop
        The range, in the units of the grid.
    quartiles
        The 25%, 50% and 75% points, in the units of the response.
    name
        The expert. One expert may give several beliefs, and `PseudoData` too.
    rise
        In the units of the curves. Ten more millimetres over 30 days of daily rain is 10 / 30.
    covariate
        Which functional covariate, if there are several.

    Examples
    --------
    >>> june = WindowBelief(151.5, 181.5, [0.8, 1.2, 1.6], name="A", rise=10 / 30)
    >>> round(june.mean, 2), round(june.sd, 2)
    (1.2, 0.59)
    """

    start: float
    stop: float
    quartiles: Any
    name: str | None = None
    rise: float = 1.0
    covariate: str | int | None = None

    def __post_init__(self) -> None:
        owner = "The belief" if self.name is None else f"Expert {self.name}'s belief"
        values = as_floats(self.quartiles, f"{owner}'s quartiles").ravel()
        if len(values) != 3 or not (np.isfinite(values).all() and (np.diff(values) > 0).all()):
            raise JelicitError(
                f"{owner} has the quartiles {listed(values)}; give three increasing numbers."
            )
        gaps = np.diff(values)
        if gaps.max() > _MOST_LOPSIDED * gaps.min():
            raise JelicitError(
                f"{owner} has the quartiles {listed(values)}, which no normal distribution comes "
                "near; ask again, or give pseudo-data."
            )
        numbers = as_floats([self.start, self.stop, self.rise], f"{owner}'s start, stop and rise")
        if not (np.isfinite(numbers).all() and numbers[0] < numbers[1] and numbers[2]):
            raise JelicitError(
                f"{owner} has start, stop and rise of {listed(numbers)}; give a start, a later "
                "stop, and a rise that is not 0."
            )
        vars(self).update(zip(("start", "stop", "rise"), numbers.tolist(), strict=True))
        vars(self)["quartiles"] = tuple(values.tolist())

    @property
    def mean(self) -> float:
        """Of the normal distribution whose quartiles are nearest."""
        return sum(self.quartiles) / 3

    @property
    def sd(self) -> float:
        """Of that distribution."""
        return (self.quartiles[2] - self.quartiles[0]) / _NORMAL_IQR


Expert = PseudoData | WindowBelief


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
        It also counts neither a row of certainty 0 in n_e, nor an expert with no other in E or Σ.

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
    present = [c.any() for c in checked]
    shares = independent_shares(check_dependence(dependence, len(checked)), present, weighting)
    return row_weights(checked, shares, n_observed, weighting)


def independent_shares(dependence: Floats, present: ArrayLike, weighting: Weighting) -> Floats:
    """For each expert, 1 / (1 + Σ r_ef). `present` marks those who say anything."""
    counted = {"naive": 0.0, "tuned": 1.0, "capped": np.asarray(present, float)}[weighting]
    return 1 / (1 + (dependence * counted).sum(axis=1))


def row_weights(
    certainties: list[Floats], shares: Floats, n_observed: float, weighting: Weighting
) -> list[Floats]:
    """`expert_weights`, from checked certainties and `independent_shares`."""
    sizes = np.array(
        [np.count_nonzero(c) if weighting == "capped" else len(c) for c in certainties]
    )
    factors = n_observed / np.maximum(sizes * np.count_nonzero(sizes), 1)
    factors = np.clip(factors, *{"naive": (1, 1), "tuned": (0, None), "capped": (0, 1)}[weighting])
    return [c * factor for c, factor in zip(certainties, shares * factors, strict=True)]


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


def check_dependence(dependence: Any, count: int) -> Floats:
    """The matrix of dependences, with zeros on its diagonal."""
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
