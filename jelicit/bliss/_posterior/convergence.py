"""Whether the chains agree. Intervals swap labels, so β(t), fitted values and σ are judged."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from jelicit._core.arrays import Floats
from jelicit.bliss._data.statistics import Statistics
from jelicit.bliss._posterior.coefficient import Coefficient
from jelicit.bliss._posterior.diagnostics import rhat_and_ess
from jelicit.bliss._posterior.draws import Draws
from jelicit.bliss._posterior.on_gpu import diagnose_beta_on_gpu, diagnose_on_gpu

MAX_RHAT = 1.01
_PROBES, _POINTS_AT_ONCE = 24, 512
_FIRST_LOOK, _GPU_FIRST_LOOK = 32, 64  # grid points diagnosed before the rest are worth the time


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """R-hat and bulk ESS of ``"beta"`` (each grid point), ``"fitted"`` values and ``"sigma"``.

    ``"sigma"`` also covers the overdispersion and the groups' SD. A grid point at which every draw
    is zero has NaN for both.
    """

    rhat: dict[str, Floats]
    ess: dict[str, Floats]
    min_ess: float

    @property
    def worst_rhat(self) -> float:
        """The largest R-hat."""
        return float(np.nanmax(np.concatenate(list(self.rhat.values()))))

    @property
    def least_ess(self) -> float:
        """The smallest effective sample size."""
        return float(np.nanmin(np.concatenate(list(self.ess.values()))))

    @property
    def shortfall(self) -> float:
        """Roughly how many times as long the run should be; at most 1 once it has converged."""
        return max(self.shortfalls(name).max() for name in self.rhat).item()

    @property
    def converged(self) -> dict[str, bool]:
        """Whether each of the three has converged. Fitted values and σ often do so before β."""
        return {name: bool(self.shortfalls(name).max() <= 1) for name in self.rhat}

    @property
    def predicts_reliably(self) -> bool:
        """Whether all that a prediction needs has converged, even if β(t) has not."""
        return self.converged["fitted"] and self.converged["sigma"]

    def shortfalls(self, name: str) -> Floats:
        """`shortfall` for each grid point of ``"beta"``, or each value of the other two."""
        worse = np.fmax((self.rhat[name] - 1) / (MAX_RHAT - 1), self.min_ess / self.ess[name])
        return np.fmax(worse, 0.0)


@dataclass(frozen=True, eq=False)
class Look:
    """The diagnostics of some draws, computed only as far as they are asked for."""

    draws: Draws
    probes: Floats
    min_ess: float
    on_gpu: bool

    def shortfalls(self) -> list[float]:
        """For β, fitted values and σ. A few grid points are enough to show that β falls short."""
        found = self._with(self._first_look)
        found = self.whole if found.shortfall <= 1 else found
        return [float(found.shortfalls(name).max()) for name in found.rhat]

    @cached_property
    def whole(self) -> Diagnostics:
        """The diagnostics at every grid point."""
        beta = np.empty((2, len(self._first_points)))
        beta[:, self._first_points] = self._first_look
        beta[:, ~self._first_points] = self._of_beta(~self._first_points)
        return self._with(beta)

    @cached_property
    def _first_points(self) -> NDArray[np.bool_]:
        sizes = [len(grid) for grid in self.draws.steps.layout.grids]
        count = _GPU_FIRST_LOOK if self.on_gpu else _FIRST_LOOK
        return np.concatenate([np.isin(range(size), _spread(size, count)) for size in sizes])

    @cached_property
    def _first_look(self) -> Floats:
        return self._of_beta(self._first_points)

    @cached_property
    def _of_others(self) -> Floats:
        spreads = self.draws.spreads.values() or [self.draws.sigma]
        values = np.dstack([self.draws.regression(self.probes), *spreads])
        return np.array(diagnose_on_gpu(values) if self.on_gpu else rhat_and_ess(values))

    def _of_beta(self, chosen: NDArray[np.bool_]) -> Floats:
        steps, parts = self.draws.steps, [np.empty((2, 0))]
        for index, columns in enumerate(steps.layout.columns):
            coefficient, points = Coefficient(steps, index), np.flatnonzero(chosen[columns])
            for start in range(0, len(points), _POINTS_AT_ONCE):
                piece = points[start : start + _POINTS_AT_ONCE]
                if self.on_gpu:
                    parts.append(diagnose_beta_on_gpu(steps, index, piece))
                else:
                    parts.append(np.array(rhat_and_ess(coefficient.draws_at_indices(piece))))
        return np.concatenate(parts, axis=1)

    def _with(self, beta: Floats) -> Diagnostics:
        results = {
            "beta": beta,
            "fitted": self._of_others[:, : len(self.probes)],
            "sigma": self._of_others[:, len(self.probes) :],
        }
        rhat, ess = ({name: pair[part] for name, pair in results.items()} for part in (0, 1))
        return Diagnostics(rhat, ess, self.min_ess)


def probe_rows(statistics: Statistics) -> Floats:
    """Rows whose fitted values are watched: observed ones, or typical ones if none were kept."""
    if statistics.rows is not None:
        return statistics.rows[_spread(len(statistics.rows), _PROBES)]
    moments = statistics.moments
    # The expected row, given that one column lies a standard deviation above its mean.
    columns = _spread(len(moments.mean), _PROBES)
    products = moments.spread[:, columns].T
    products = products @ moments.spread if moments.factored else products
    size = np.sqrt(moments.sums_of_squares()[columns].clip(0) * moments.weight)
    return moments.mean + products / np.where(size > 0, size, np.inf)[:, None]


def _spread(size: int, count: int) -> np.ndarray:
    return np.linspace(0, size - 1, min(size, count)).round().astype(int)
