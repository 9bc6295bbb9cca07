"""Rank-normalised split R-hat and bulk ESS (Vehtari et al., 2021), for many quantities at once.

The values are ArviZ's. It takes one quantity at a time, which on a grid of hundreds of points
costs more than the sampling does.
"""

from typing import Any

import numpy as np
from scipy import fft
from scipy.fft import next_fast_len
from scipy.special import ndtri

from jelicit._core.arrays import Floats
from jelicit._runtime.threads import map_threads

_VALUES_AT_ONCE = 1 << 15  # so that the work stays in cache


def rhat_and_ess(draws: Floats) -> tuple[Floats, Floats]:
    """R-hat and ESS of each quantity in a (chain, draw, quantity) array; NaN for a constant one."""
    chains, length, count = draws.shape
    half = length // 2
    rhat, ess = np.full((2, count), np.nan)
    # Neighbouring grid points often lie inside the same intervals in every draw.
    fresh = np.append(True, (draws[..., 1:] != draws[..., :-1]).any(axis=(0, 1)))
    wanted = np.flatnonzero(fresh & (draws != draws[0, 0]).any(axis=(0, 1)))
    size = 2 * chains * half
    scores = ndtri((np.arange(2 * size) / 2 + 1 - 3 / 8) / (size + 1 / 4))

    rows = np.ascontiguousarray(draws.reshape(-1, count).T).reshape(count, chains, length)

    def diagnose(columns: np.ndarray) -> None:
        block = rows[columns]
        if length % 2:
            block = np.delete(block, half, axis=2)
        with np.errstate(divide="ignore", invalid="ignore"):
            both = _normal_scores(block.reshape(len(block), -1), scores)
            rhat[columns], ess[columns] = of_scores(np, fft, *both, chains)

    step = max(_VALUES_AT_ONCE // size, 1)
    map_threads(diagnose, [wanted[start : start + step] for start in range(0, len(wanted), step)])
    source = np.flatnonzero(fresh)[np.cumsum(fresh) - 1]
    return rhat[source], ess[source]


def _normal_scores(values: Floats, scores: Floats) -> tuple[Floats, Floats]:
    """The normal score of each value's rank in its row, and of its distance from the median."""
    size = values.shape[1]
    offsets = np.arange(0, values.size, size)[:, None]
    order = values.argsort(axis=1) + offsets
    ordered = values.take(order)
    distances = np.abs(ordered - ordered[:, size // 2 - 1 : size // 2 + 1].mean(axis=1)[:, None])
    # These fall and then rise, so a merge sort has little to do.
    by_distance = distances.argsort(axis=1, kind="stable") + offsets
    bulk, tails = np.empty((2, values.size))
    bulk[order.ravel()] = _with_ties(ordered, scores)
    tails[order.take(by_distance.ravel())] = _with_ties(distances.take(by_distance), scores)
    return bulk.reshape(values.shape), tails.reshape(values.shape)


def _with_ties(ordered: Floats, scores: Floats) -> Floats:
    """The scores of sorted rows, laid end to end. Equal values share their mean rank."""
    starts_run = np.ones(ordered.shape, dtype=bool)
    starts_run[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    starts = np.flatnonzero(starts_run)
    lengths = np.diff(starts, append=ordered.size)
    places = np.broadcast_to(np.arange(0, 2 * ordered.shape[1], 2), ordered.shape)[starts_run]
    return np.repeat(scores.take(places + lengths - 1), lengths)


def _variances(chains: Any) -> tuple[Any, Any]:
    within = chains.var(axis=2, ddof=1).mean(axis=1)
    length = chains.shape[2]
    return within, within * (length - 1) / length + chains.mean(axis=2).var(axis=1, ddof=1)


def of_scores(xp: Any, fft: Any, bulk: Any, tails: Any, chains: int) -> tuple[Any, Any]:
    """R-hat and ESS, from the normal scores of each quantity and of its distance from the median.

    `xp` and `fft` are NumPy's or JAX's. ESS is by Geyer's initial monotone sequence.
    """
    bulk, tails = (scores.reshape(len(bulk), 2 * chains, -1) for scores in (bulk, tails))
    _, count, length = bulk.shape
    (within, pooled), (tail_within, tail_pooled) = _variances(bulk), _variances(tails)
    rhat = xp.sqrt(xp.fmax(pooled / within, tail_pooled / tail_within))

    padded = next_fast_len(2 * length, real=True)
    spectrum = fft.rfft((bulk - bulk.mean(axis=2, keepdims=True)).astype(np.float32), padded)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    covariance = fft.irfft(power, padded)[:, : 2 * ((length - 1) // 2)] / length
    lag = np.arange(covariance.shape[1])
    correlation = xp.where(lag == 0, 1.0, 1 - (within[:, None] - covariance) / pooled[:, None])
    pairs = xp.minimum.accumulate(correlation[:, ::2] + correlation[:, 1::2], axis=1)[:, :-1]
    first_unused = 2 * (pairs > 0).sum(axis=1, keepdims=True)
    last = xp.take_along_axis(correlation, first_unused, axis=1)[:, 0].clip(0)
    time = 2 * pairs.clip(0).sum(axis=1) - 1 + last
    return rhat, count * length / xp.maximum(time, 1 / np.log10(count * length))
