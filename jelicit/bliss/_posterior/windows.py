"""Windows: stretches on which β has one sign, followed from draw to draw."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jelicit._core.arrays import Floats
from jelicit._core.errors import JelicitError
from jelicit._numerics.grids import cell_edges
from jelicit.bliss._posterior.coefficient import Coefficient, tails
from jelicit.bliss._posterior.sampled import Sampled

MIN_PROBABILITY = 0.75  # at 0.5, one fit in twelve to pure noise on few rows would have a window
_LOWEST_PEAK = 0.1


class Window(NamedTuple):
    """The medians and limits are those of the draws that have the window."""

    covariate: str
    sign: str
    probability: float
    start: float
    start_lower: float
    start_upper: float
    stop: float
    stop_lower: float
    stop_upper: float
    effect: float
    effect_lower: float
    effect_upper: float


def likely_windows(
    fit: Sampled, min_probability: float = MIN_PROBABILITY, level: float = 0.95
) -> list[Window]:
    """The windows of every functional covariate that are at least so probable."""
    if not 0 <= min_probability <= 1:
        raise JelicitError(f"min_probability is {min_probability}; give a number from 0 to 1.")
    found = (window for beta in fit.coefficients.values() for window in candidates(beta, level))
    return [window for window in found if window.probability >= min_probability]


def candidates(beta: Coefficient, level: float = 0.95) -> list[Window]:
    """Every window of one covariate, however unlikely, in the order of the grid."""
    probabilities = [0.5, *tails(level)]
    ends, levels = beta.pieces.ends, beta.pieces.levels[:, 1:-1]
    low, high = ends[:, :-1], ends[:, 1:]
    edges = cell_edges(beta.grid)
    covered = np.append(0.0, np.cumsum(np.diff(edges) * beta.varies))
    areas = levels * np.diff(np.interp(ends, edges, covered), axis=1)
    found = []
    chances = beta.positive_probability, beta.support_probability - beta.positive_probability
    for sign, direction, chance in zip(("positive", "negative"), (1, -1), chances, strict=True):
        signed = (direction * levels > 0) & (high > low)
        first, last = _runs(signed, low, high)
        for start, stop in _cores(chance):
            meets = signed & (low <= beta.grid[stop]) & (high >= beta.grid[start])
            has = meets.any(axis=1)
            starts = np.where(meets, first, np.inf).min(axis=1, keepdims=True)
            stops = np.where(meets, last, -np.inf).max(axis=1, keepdims=True)
            effects = (areas * (signed & (low >= starts) & (high <= stops))).sum(axis=1)
            figures = np.quantile(
                [starts[has, 0], stops[has, 0], effects[has]], probabilities, axis=1
            )
            found.append(Window(beta.name, sign, float(has.mean()), *figures.T.ravel().tolist()))
    return sorted(found, key=lambda window: window.start)


def _cores(chance: Floats) -> Iterator[tuple[int, int]]:
    """Around each peak of a sign's probability, the grid points down to half of it.

    A peak whose core would reach a higher one's is only its shoulder.
    """
    claimed = np.zeros(len(chance), bool)
    while (rest := np.where(claimed, 0.0, chance)).max() >= _LOWEST_PEAK:
        peak = int(rest.argmax())
        outside = np.flatnonzero(chance < chance[peak] / 2)
        start = outside[outside < peak].max(initial=-1) + 1
        stop = outside[outside > peak].min(initial=len(chance))
        if not claimed[start:stop].any():
            yield int(start), int(stop - 1)
        claimed[start:stop] = True


def _runs(chosen: np.ndarray, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """For each chosen piece of each draw, where its run of chosen pieces starts and stops."""
    padded = np.pad(chosen, ((0, 0), (1, 1)))
    first = np.maximum.accumulate(np.where(padded[:, :-2], -np.inf, low), axis=1)
    last = np.minimum.accumulate(np.where(padded[:, 2:], np.inf, high)[:, ::-1], axis=1)
    return first, last[:, ::-1]
