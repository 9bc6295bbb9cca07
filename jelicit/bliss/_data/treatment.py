"""What is done to a covariate's curves before the model sees them, in a fit and in prediction."""

from dataclasses import dataclass

import numpy as np

from jelicit._core.arrays import Floats
from jelicit._core.errors import JelicitError

_MOST_COMPONENTS, _LEAST_CURVES = 40, 5


@dataclass(frozen=True, eq=False)
class Treatment:
    """In order: a cut of the grid, completion of the ends, SNV, and a Savitzky–Golay derivative."""

    uncut: Floats | None = None  # the grid that the curves came on
    completion: Floats | None = None  # from `completion_of`
    snv: bool = False
    derivative: int = 0
    window: int = 0  # grid points in the Savitzky–Golay filter

    @property
    def mends(self) -> bool:
        """Whether a curve may lack its ends."""
        return self.uncut is not None or self.completion is not None

    @property
    def words(self) -> str:
        """The transforms of spectra, or nothing."""
        order = ["", "first", "second"][self.derivative]
        steps = ["standard normal variate"] * self.snv
        steps += [f"{order} Savitzky–Golay derivative over {self.window} points"] * bool(order)
        return ", then ".join(steps)

    def complete(self, curves: Floats) -> None:
        """In place, give the missing points of each curve their mean given its other points."""
        if self.completion is None:
            return
        mean, components, noise = self.completion[0], self.completion[1:-1], self.completion[-1]
        missing = np.isnan(curves)
        short = np.flatnonzero(missing.any(axis=1) & ((~missing).sum(axis=1) > 1))
        patterns, pattern_of = np.unique(missing[short], axis=0, return_inverse=True)
        for number, absent in enumerate(patterns):
            rows, seen = short[pattern_of == number], components[:, ~absent]
            weighted = seen / noise[~absent]
            scores = np.linalg.solve(
                weighted @ seen.T + np.eye(len(seen)),
                weighted @ (curves[rows] - mean)[:, ~absent].T,
            )
            curves[np.ix_(rows, absent)] = mean[absent] + scores.T @ components[:, absent]

    def transform(self, curves: Floats, grid: Floats) -> None:
        """In place. A flat curve has no standard normal variate, and is left at zero."""
        if self.snv:
            curves -= curves.mean(axis=1, keepdims=True)
            curves /= np.where(np.ptp(curves, axis=1) > 0, curves.std(axis=1, ddof=1), np.inf)[
                :, None
            ]
        if self.derivative and len(curves):
            from scipy.signal import savgol_filter

            step = (grid[-1] - grid[0]) / (len(grid) - 1)
            curves[:] = savgol_filter(curves, self.window, 2, self.derivative, step)

    def check(self, name: str, grid: Floats) -> None:
        """Refuse a derivative that this grid cannot give."""
        if not self.derivative:
            return
        if self.window > len(grid) or self.window < 3 or not self.window % 2:
            raise JelicitError(
                f"The derivative is over {self.window} points, and {name} has {len(grid)}; "
                "give an odd number from 3 up to that."
            )
        steps = np.diff(grid)
        if steps.max() > 1.25 * steps.min():
            raise JelicitError(
                f"The steps of {name}'s grid run from {steps.min():.6g} to {steps.max():.6g}, and "
                "a Savitzky–Golay derivative needs even ones; interpolate the curves first."
            )


def completion_of(name: str, whole: Floats) -> Floats:
    """Probabilistic principal components of whole curves: the mean, each one, then the noise."""
    if len(whole) < _LEAST_CURVES:
        raise JelicitError(
            f"Only {len(whole)} curves of {name} are whole, and completing the others takes "
            f"{_LEAST_CURVES}; cut them to the range that they share."
        )
    mean = whole.mean(axis=0)
    _, sizes, shapes = np.linalg.svd((whole - mean) / np.sqrt(len(whole) - 1), full_matrices=False)
    kept = min(_MOST_COMPONENTS, len(whole) // 3, len(mean) - 1)
    # What the components leave is as smooth as the curves, so its points are far from independent.
    noise = max((sizes[kept:] ** 2).sum() / np.sqrt(len(mean)), 1e-12 * sizes[0] ** 2, 1e-300)
    return np.vstack([mean, sizes[:kept, None] * shapes[:kept], np.full(len(mean), noise)])
