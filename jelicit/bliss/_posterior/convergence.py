"""Whether the chains agree. Intervals swap labels, so β(t), fitted values and σ are judged."""

from dataclasses import dataclass

import numpy as np

from jelicit._core.arrays import Floats
from jelicit.bliss._data.statistics import Statistics
from jelicit.bliss._posterior.coefficient import Coefficient
from jelicit.bliss._posterior.diagnostics import rhat_and_ess
from jelicit.bliss._posterior.draws import Draws

MAX_RHAT = 1.01
_PROBES, _POINTS_AT_ONCE = 24, 512


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """R-hat and bulk ESS of ``"beta"`` (each grid point), ``"fitted"`` values and ``"sigma"``.

    A grid point at which every draw is zero has NaN for both.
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
        return max((self.worst_rhat - 1) / (MAX_RHAT - 1), self.min_ess / self.least_ess)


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


def diagnose(
    draws: Draws, probes: Floats, min_ess: float, points: int | None = None
) -> Diagnostics:
    """Diagnose every grid point, or only `points` of each covariate for a first look."""
    beta = []
    for index, grid in enumerate(draws.steps.layout.grids):
        coefficient = Coefficient(draws.steps, index)
        chosen = _spread(len(grid), points or len(grid))
        for piece in np.split(chosen, range(_POINTS_AT_ONCE, len(chosen), _POINTS_AT_ONCE)):
            beta.append(rhat_and_ess(coefficient.draws_at_indices(piece)))
    results = {
        "beta": np.concatenate(beta, axis=1),
        "fitted": rhat_and_ess(draws.regression(probes)),
        "sigma": rhat_and_ess(draws.sigma[..., None]),
    }
    rhat, ess = ({name: pair[part] for name, pair in results.items()} for part in (0, 1))
    return Diagnostics(rhat, ess, min_ess)


def _spread(size: int, count: int) -> np.ndarray:
    return np.linspace(0, size - 1, min(size, count)).round().astype(int)
