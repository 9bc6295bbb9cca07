"""A rising curve through given points, with a continuous slope and an inverse in closed form.

It is made of parabolas, two between neighbouring points, and runs straight beyond the outer ones.
Arrays are NumPy's or JAX's, with the points along the last axis. The last point may be repeated.
"""

from typing import NamedTuple

import numpy as np

from jelicit._core.tracing import Numbers, namespace

# A slope of under twice the secant at each end keeps a stretch rising.
_STEEPEST = 1.5


def knot_slopes(x: Numbers, y: Numbers) -> Numbers:
    """Slopes that follow the points' bend, and are exact for a straight line."""
    xp = namespace(x, y)
    secant, real = _secants(x, y), xp.diff(x) > 0
    pad = [(0, 0)] * (x.ndim - 1)

    def sides(array: Numbers) -> list[Numbers]:
        return [xp.pad(array, [*pad, ends], mode="edge") for ends in ((1, 0), (0, 1))]

    left, right = sides(secant)
    has_left, has_right = (xp.pad(real, [*pad, ends]) for ends in ((1, 0), (0, 1)))
    inner = xp.minimum(xp.sqrt(left) * xp.sqrt(right), _STEEPEST * xp.minimum(left, right))
    inner = xp.where(has_left & has_right, inner, xp.where(has_left, left, right))
    # An outer stretch is a single parabola, unless that would end too steeply.
    first = xp.minimum(2 * right - xp.roll(inner, -1, axis=-1), 2 * right)
    last = xp.minimum(2 * left - xp.roll(inner, 1, axis=-1), 2 * left)
    slopes = xp.where(has_left, xp.where(has_right, inner, last), first)
    final = xp.where(has_left & ~has_right, slopes, 0.0).sum(axis=-1, keepdims=True)
    return xp.where(has_left | has_right, slopes, final)


def _secants(x: Numbers, y: Numbers) -> Numbers:
    xp = namespace(x, y)
    real = xp.diff(x) > 0
    return xp.where(real, xp.diff(y), 1.0) / xp.where(real, xp.diff(x), 1.0)


class Spline(NamedTuple):
    """Where each parabola starts, its slope there, and its second derivative."""

    x: Numbers
    y: Numbers
    slope: Numbers
    bend: Numbers

    @classmethod
    def through(cls, x: Numbers, y: Numbers, slopes: Numbers) -> "Spline":
        xp = namespace(x, y)
        half, before, after = xp.diff(x) / 2, slopes[..., :-1], slopes[..., 1:]
        middle = xp.where(half > 0, 2 * _secants(x, y) - (before + after) / 2, before)
        over = xp.where(half > 0, 1 / xp.where(half > 0, half, 1.0), 0.0)

        def woven(first: Numbers, second: Numbers, ends: Numbers) -> Numbers:
            pairs = xp.stack([first, second], axis=-1).reshape(*half.shape[:-1], -1)
            return xp.concatenate([ends[..., :1], pairs, ends[..., -1:]], axis=-1)

        return cls(
            woven(x[..., :-1], x[..., :-1] + half, x),
            woven(y[..., :-1], y[..., :-1] + half * (before + middle) / 2, y),
            woven(before, middle, slopes),
            woven((middle - before) * over, (after - middle) * over, 0 * x),
        )

    def _holding(self, starts: Numbers, points: Numbers) -> list[Numbers]:
        """The piece that holds each of points (..., q)."""
        xp = namespace(starts, points)
        piece = (points[..., None] >= starts[..., None, 1:]).sum(axis=-1)
        shape = (*piece.shape[:-1], starts.shape[-1])
        return [xp.take_along_axis(xp.broadcast_to(a, shape), piece, axis=-1) for a in self]

    def at(self, x: Numbers) -> Numbers:
        start, y, slope, bend = self._holding(self.x, x)
        return y + (x - start) * (slope + bend * (x - start) / 2)

    def inverse(self, y: Numbers) -> tuple[Numbers, Numbers]:
        """The x at which the curve reaches y, and its slope there."""
        xp = namespace(y, self.y)
        x, start, slope, bend = self._holding(self.y, y)
        run = (y - start) / slope
        growth = xp.sqrt(xp.maximum(1 + 2 * bend / slope * run, np.finfo(np.float32).tiny))
        return x + 2 * run / (1 + growth), slope * growth
