"""Screened judgements read as quantiles: their order, median and tails. NumPy or JAX."""

from typing import NamedTuple

import numpy as np

from jelicit._core.tracing import Numbers, namespace
from jelicit._judgements.screen import Screened
from jelicit._judgements.status import Status

# A tail point is a rough answer, good to this share of its distance from the median.
SLACK = 0.1


class Tails(NamedTuple):
    """The lowest and the highest quantile, shape (2, ...), and the median, shape (...).

    `rows`, shape (2, m, ...), marks them among the judgements. `nearness` is each one's distance
    from its limit, as a share of the median's.
    """

    rows: Numbers
    values: Numbers
    probs: Numbers
    nearness: Numbers
    median: Numbers

    @property
    def slackened(self) -> Numbers:
        return self.values + SLACK * (self.median - self.values)

    @property
    def roughness(self) -> Numbers:
        """From 0, for an ordinary answer, to 1, for one that says "about at the limit"."""
        xp = namespace(self.nearness)
        return xp.clip(-xp.log10(xp.maximum(self.nearness, 1e-5)) / 2 - 1, 0.0, 1.0)


def tails_of(values: Numbers, probs: Numbers, weights: Numbers, *limits: Numbers) -> Tails:
    """Of judgements along the first axis. A median that was not stated is interpolated."""
    xp = namespace(values, probs)
    counted = (weights > 0) & (probs > 0) & (probs < 1)

    def least(key: Numbers, among: Numbers) -> tuple[Numbers, Numbers, Numbers]:
        key = xp.where(among, key, np.inf)
        rows = among & (key == key.min(axis=0))
        count = xp.maximum(rows.sum(axis=0), 1)
        return rows, *(xp.where(rows, x, 0.0).sum(axis=0) / count for x in (values, probs))

    ends = zip(least(probs, counted), least(-probs, counted), strict=True)
    rows, outer, outer_probs = map(xp.stack, ends)
    _, below, p_below = least(-probs, counted & ((probs <= 0.5) | rows[0]))
    _, above, p_above = least(probs, counted & ((probs >= 0.5) | rows[1]))
    share = (0.5 - p_below) / xp.where(p_above > p_below, p_above - p_below, 1.0)
    median = below + xp.clip(share, 0.0, 1.0) * (above - below)
    limit = xp.stack([xp.broadcast_to(x, median.shape) for x in limits])
    bounded = xp.isfinite(limit) & (limit != median)
    limit = xp.where(bounded, limit, 0.0)
    nearness = xp.where(bounded, (outer - limit) / xp.where(bounded, median - limit, 1.0), 1.0)
    return Tails(rows, outer, outer_probs, nearness, median)


def in_order(judgements: Screened) -> tuple[Numbers, ...]:
    """Values and probabilities that rise strictly, which of them are real, and the support's ends.

    Padding repeats the last real one. Probabilities of 0 and 1 are no quantiles, but narrow the
    support. A member that failed gets harmless numbers.
    """
    xp, ok = namespace(*judgements[:3]), (judgements.status == Status.OK)[..., None]
    stand_in = np.linspace(0.25, 0.75, judgements.values.shape[-1])
    values, probs, weights = (xp.where(ok, x, stand_in) for x in judgements[:3])
    counted = (weights > 0) & (probs > 0) & (probs < 1)
    stated = [xp.sort(xp.where(counted, x, np.inf), axis=-1) for x in (values, probs)]
    real = stated[1] < np.inf
    x, p = (xp.where(real, a, xp.where(real, a, -np.inf).max(-1, keepdims=True)) for a in stated)
    lower = xp.where(ok, xp.asarray(judgements.lower)[..., None], 0.0)
    upper = xp.where(ok, xp.asarray(judgements.upper)[..., None], 1.0)
    under = (weights > 0) & (probs == 0) & (values < x[..., :1])
    over = (weights > 0) & (probs == 1) & (values > x[..., -1:])
    lower = xp.where(under, values, lower).max(axis=-1, keepdims=True)
    upper = xp.where(over, values, upper).min(axis=-1, keepdims=True)
    return _untied(x, real, lower, upper), _untied(p, real, 0.0, 1.0), real, lower, upper


def _untied(x: Numbers, real: Numbers, lower: Numbers, upper: Numbers) -> Numbers:
    """Spread each run of equal numbers over a little of the way to their nearest neighbour."""
    xp, place = namespace(x), np.arange(x.shape[-1])
    gap = x[..., None] - x[..., None, :]
    same = (gap == 0) & real[..., None, :]
    count, rank = same.sum(axis=-1), (same & (place < place[:, None])).sum(axis=-1)
    room = xp.where(gap == 0, np.inf, abs(gap)).min(axis=-1)
    room = xp.minimum(room, xp.minimum(x - lower, upper - x))
    along = xp.minimum(rank, count - 1) / xp.maximum(count - 1, 1) - 0.5
    return x + xp.where(count > 1, SLACK * room, 0.0) * along
