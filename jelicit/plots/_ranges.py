"""Axis limits and points that suit heavy tails, sharp peaks and infinite densities."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from jelicit._core.arrays import Floats
from jelicit.plots._canvas import full_ticks, log_scale

LANDMARKS = np.concatenate([[0.001, 0.005], np.linspace(0.025, 0.975, 39), [0.995, 0.999]])
_Q05, _Q10, _Q25, _Q50, _Q75, _Q90, _Q95 = (
    int(abs(LANDMARKS - p).argmin()) for p in (0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95)
)
# A range ends at the last landmark, or at these multiples of the way to a decile or a quartile.
_REACH = np.array([1.0, 2.6, 8.0])


class Scale:
    """An axis for `values` and the bulk of distributions with these `LANDMARKS`.

    It is logarithmic if they span orders of magnitude, and a density is then one per decade.
    """

    def __init__(
        self, landmarks: Floats, values: Any, lower: float, upper: float, deciding: Any = ...
    ) -> None:
        self.is_log = spans_decades(
            *np.moveaxis(landmarks[deciding][..., [_Q05, _Q50, _Q95]], -1, 0)
        )
        if self.is_log:
            points = np.append(landmarks[deciding][..., [_Q10, _Q95]], values)
            low, high = np.log10(points[points > 0].min()), np.log10(np.nanmax(points))
            margin = max(0.1 * (high - low), 0.5)
            self.limits = max(10 ** (low - margin), lower), min(10 ** (high + margin), upper)
        else:
            self.limits = _span(landmarks, values, lower, upper)
        self.label = "Density per decade" if self.is_log else "Density"
        self._tops: list[float] = []

    def along(self, x: Any) -> Floats:
        """Places on the axis."""
        return np.log10(np.maximum(x, self.limits[0])) if self.is_log else np.asarray(x)

    def _at(self, places: Floats) -> Floats:
        return 10**places if self.is_log else places

    def points(self, landmarks: Floats) -> Floats:
        return self._at(_points_for(self.along(landmarks), *self.along(self.limits)))

    def density(
        self, landmarks: Floats, x: Floats, cdf: Floats, noisy: bool = False
    ) -> tuple[Floats, Floats]:
        """The mean density between points. It is finite, and needs no closed form.

        A CDF that comes from draws is `noisy`, and is read over wider spans.
        """
        places, bulk = self.along(x), np.ptp(self.along(landmarks[[_Q25, _Q75]]))
        ends = np.stack([places[:-1] - noisy * bulk / 8, places[1:] + noisy * bulk / 8])
        ends = ends.clip(places[0], places[-1])
        density = np.ptp(np.interp(ends, places, cdf), axis=0) / np.ptp(ends, axis=0)
        self._tops.append(min(float(np.nanmax(density)), 2 / max(float(bulk), 1e-300)))
        return self._at((places[1:] + places[:-1]) / 2), density

    @property
    def top(self) -> float:
        """A height for the densities so far that cuts off spikes, lest they flatten all."""
        crowded = 4 * float(np.median(self._tops)) if len(self._tops) > 8 else np.inf
        return 1.08 * min(max(self._tops), crowded, 100 / np.ptp(self.along(self.limits))) or 1.0

    def apply(self, ax: Axes) -> None:
        if self.is_log:
            log_scale(ax, "x", *self.limits)
        else:
            full_ticks(ax, *self.limits)
        ax.set_xlim(self.limits)


def spans_decades(low: Floats, median: Floats, high: Floats) -> bool:
    """Whether these 90% intervals are positive, and a linear axis would crush some of them."""
    least, most = np.nanmin(low), np.nanmax(high)
    return bool(least > 0 and most >= max(100 * least, 20 * np.nanmin(median)))


def _span(landmarks: Floats, values: Any, lower: float, upper: float) -> tuple[float, float]:
    median = landmarks[..., [_Q50]]
    stretch = np.abs(landmarks - median)
    below = (stretch[..., [0, _Q10, _Q25]] * _REACH).min(axis=-1, keepdims=True)
    above = (stretch[..., [-1, _Q90, _Q75]] * _REACH).min(axis=-1, keepdims=True)
    points = np.concatenate([np.ravel(median - below), np.ravel(median + above), np.ravel(values)])
    points = points[np.isfinite(points)]
    low, high = points.min(), points.max()
    margin = 0.04 * (high - low if high - low > 1e-100 else 1.0)
    return float(max(low - margin, lower)), float(min(high + margin, upper))


def _points_for(landmarks: Floats, low: float, high: float) -> Floats:
    """Even points, and more wherever one distribution's mass is concentrated."""
    fine = np.interp(np.arange(0, len(LANDMARKS) - 1, 0.25), range(len(LANDMARKS)), landmarks)
    inside = fine[(fine > low) & (fine < high)]
    shares = np.concatenate([np.linspace(0, 1, 241), (inside - low) / (high - low)])
    return np.unique(low + (high - low) * shares.round(5))
