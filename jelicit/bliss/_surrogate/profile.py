"""The posterior of one positive parameter, with all else held still."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from jelicit._core.arrays import Floats

_REACH, _NEGLIGIBLE = 14.0, 9.0  # in the logarithm of the parameter, and of its density
_REFINEMENTS = 10


class Profile(NamedTuple):
    """The distribution function of the parameter's logarithm."""

    logs: Floats
    so_far: Floats

    @classmethod
    def of(cls, log_density: Callable[[float], float], near: float) -> "Profile":
        """From few values of the density, since each may read a million rows."""
        from scipy.interpolate import PchipInterpolator  # a plain fit never needs it

        bounds = np.log(near) - _REACH, np.log(near) + _REACH
        best = minimize_scalar(lambda at: -log_density(at), bounds=bounds, options={"xatol": 1e-3})
        mode, peak = float(best.x), -float(best.fun)  # pyright: ignore[reportAttributeAccessIssue]
        known = {mode: 0.0}
        for direction in (-1, 1):
            step, drop = 1e-3, 0.0
            while drop > -_NEGLIGIBLE and step < _REACH:
                drop = known[mode + direction * step] = log_density(mode + direction * step) - peak
                step *= 3 if drop > -0.1 else 1.6
        # The tails are known only roughly so far, and a skewed density has much of its mass there.
        for _ in range(_REFINEMENTS):
            places, values = np.array(sorted(known.items())).T
            doubt = (
                np.diff(places)
                * np.abs(np.diff(values))
                * np.exp(np.maximum(values[1:], values[:-1]))
            )
            middle = float(places[doubt.argmax() :][:2].mean())
            known[middle] = log_density(middle) - peak
        places, values = np.array(sorted(known.items())).T
        logs = np.linspace(places[0], places[-1], 1000)
        smooth = PchipInterpolator(places, np.maximum(values, -1e3))(logs)
        chances = np.exp(smooth - smooth.max())
        return cls(logs, (chances.cumsum() - chances / 2) / chances.sum())

    def quantile(self, probability: float | Floats) -> Floats:
        return np.exp(np.interp(probability, self.so_far, self.logs))

    @property
    def median(self) -> float:
        return float(self.quantile(0.5))

    @property
    def log_sd(self) -> float:
        return float(np.log(self.quantile(0.84) / self.quantile(0.16)) / 2)
