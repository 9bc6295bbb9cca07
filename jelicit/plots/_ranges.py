"""Axis limits and points that suit heavy tails, sharp peaks and infinite densities."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from jelicit._core.arrays import Floats

LANDMARKS = np.concatenate([[0.001, 0.005], np.linspace(0.025, 0.975, 39), [0.995, 0.999]])
_Q10, _Q25, _Q50, _Q75, _Q90 = (
    int(abs(LANDMARKS - p).argmin()) for p in (0.1, 0.25, 0.5, 0.75, 0.9)
)
# A range ends at the last landmark, or at these multiples of the way to a decile or a quartile.
_REACH = np.array([1.0, 2.6, 8.0])


def span(
    landmarks: Floats, values: Any = (), lower: float = -np.inf, upper: float = np.inf
) -> tuple[float, float]:
    """A range that holds `values` and the bulk of distributions with these `LANDMARKS`."""
    median = landmarks[..., [_Q50]]
    stretch = np.abs(landmarks - median)
    below = (stretch[..., [0, _Q10, _Q25]] * _REACH).min(axis=-1, keepdims=True)
    above = (stretch[..., [-1, _Q90, _Q75]] * _REACH).min(axis=-1, keepdims=True)
    points = np.concatenate([np.ravel(median - below), np.ravel(median + above), np.ravel(values)])
    points = points[np.isfinite(points)]
    low, high = points.min(), points.max()
    margin = 0.04 * (high - low if high - low > 1e-100 else 1.0)
    return float(max(low - margin, lower)), float(min(high + margin, upper))


def points_for(landmarks: Floats, limits: tuple[float, float]) -> Floats:
    """Even points across `limits`, and more wherever one distribution's mass is concentrated."""
    low, high = limits
    fine = np.interp(np.arange(0, len(LANDMARKS) - 1, 0.25), range(len(LANDMARKS)), landmarks)
    inside = fine[(fine > low) & (fine < high)]
    shares = np.concatenate([np.linspace(0, 1, 241), (inside - low) / (high - low)])
    return np.unique(low + (high - low) * shares.round(5))


def cell_density(x: Floats, cdf: Floats) -> tuple[Floats, Floats]:
    """The mean density between points. It is finite, and needs no closed form."""
    return (x[1:] + x[:-1]) / 2, np.maximum(np.diff(cdf), 0) / np.diff(x)


def density_top(curves: Iterable[tuple[Floats, Floats]], limits: tuple[float, float]) -> float:
    """A height for (landmarks, density) pairs that cuts off spikes, lest they flatten all."""
    tops = [
        min(float(np.nanmax(density)), 2 / max(float(marks[_Q75] - marks[_Q25]), 1e-300))
        for marks, density in curves
    ]
    crowded = 4 * float(np.median(tops)) if len(tops) > 8 else np.inf
    return 1.08 * min(max(tops), crowded, 100 / (limits[1] - limits[0])) or 1.0
