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

_BLOCK = 32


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

    def diagnose(columns: np.ndarray) -> None:
        block = np.moveaxis(draws[..., columns], -1, 0)
        halves = np.stack([block[..., :half], block[..., -half:]], axis=2).reshape(len(block), -1)
        bulk, median = _normal_scores(halves, scores)
        tails, _ = _normal_scores(np.abs(halves - median), scores)
        with np.errstate(divide="ignore", invalid="ignore"):
            rhat[columns], ess[columns] = of_scores(np, fft, bulk, tails, chains)

    map_threads(diagnose, np.split(wanted, range(_BLOCK, len(wanted), _BLOCK))[: len(wanted)])
    source = np.flatnonzero(fresh)[np.cumsum(fresh) - 1]
    return rhat[source], ess[source]


def _normal_scores(values: Floats, scores: Floats) -> tuple[Floats, Floats]:
    """The normal score of each value's rank in its row, ties averaged; and each row's median."""
    order = values.argsort(axis=1)
    ordered = np.take_along_axis(values, order, axis=1)
    size = values.shape[1]
    starts_run = np.ones(values.shape, dtype=bool)
    starts_run[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    starts = np.flatnonzero(starts_run)
    lengths = np.diff(starts, append=values.size)
    ranked = np.repeat(scores[2 * (starts % size) + lengths - 1], lengths).reshape(values.shape)
    result = np.empty_like(values)
    np.put_along_axis(result, order, ranked, axis=1)
    return result, ordered[:, size // 2 - 1 : size // 2 + 1].mean(axis=1, keepdims=True)


def _variances(chains: Any) -> tuple[Any, Any]:
    within = chains.var(axis=2, ddof=1).mean(axis=1)
    length = chains.shape[2]
    return within, within * (length - 1) / length + chains.mean(axis=2).var(axis=1, ddof=1)


def of_scores(xp: Any, fft: Any, bulk: Any, tails: Any, chains: int) -> tuple[Any, Any]:
    """R-hat and ESS, from a row of normal scores for each quantity and for its distance from the median.

    `xp` and `fft` are NumPy's or JAX's. ESS is by Geyer's initial monotone sequence.
    """
    bulk, tails = (scores.reshape(len(bulk), 2 * chains, -1) for scores in (bulk, tails))
    _, count, length = bulk.shape
    (within, pooled), (tail_within, tail_pooled) = _variances(bulk), _variances(tails)
    rhat = xp.sqrt(xp.fmax(pooled / within, tail_pooled / tail_within))

    padded = next_fast_len(2 * length, real=True)
    spectrum = fft.rfft(bulk - bulk.mean(axis=2, keepdims=True), padded)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    covariance = fft.irfft(power, padded)[:, : 2 * ((length - 1) // 2)] / length
    lag = np.arange(covariance.shape[1])
    correlation = xp.where(lag == 0, 1.0, 1 - (within[:, None] - covariance) / pooled[:, None])
    pairs = xp.minimum.accumulate(correlation[:, ::2] + correlation[:, 1::2], axis=1)[:, :-1]
    first_unused = 2 * (pairs > 0).sum(axis=1, keepdims=True)
    last = xp.take_along_axis(correlation, first_unused, axis=1)[:, 0].clip(0)
    time = 2 * pairs.clip(0).sum(axis=1) - 1 + last
    return rhat, count * length / xp.maximum(time, 1 / np.log10(count * length))
