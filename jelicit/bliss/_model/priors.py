"""The initial prior's settings: the number of intervals, their lengths, and σ."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import betaln, gammaincinv

from jelicit._core.errors import JelicitError
from jelicit.bliss._data.layout import Layout

Range = tuple[float, float]  # the 5% and 95% points of a belief

# σ² is inverse gamma: 1/σ² made just proper. Its rate keeps σ² above the rounding error of the
# residual sum of squares, whose effect on the evidence grows with n.
_NOISE_SHAPE, _NOISE_RATE, _NOISE_RATE_PER_ROW = 0.02, 1e-10, 1e-14
# With an unknown number of intervals, P(K) ∝ COUNT_DECAY ** K.
COUNT_DECAY = 0.8
_AUTO_LENGTH_RATE = 25.0
# The number of slots is rounded up, so that similar problems share a compiled program.
_FEWEST_SLOTS, _SLOT_BLOCK = 3, 5


@dataclass(frozen=True)
class InitialPrior:
    """All that is believed before any row is seen, in the user's units."""

    heights: str
    slots: Sequence[int]  # for each covariate
    count_is_fixed: bool
    lengths: Sequence[Range | None]  # for each covariate
    sigma: Range | None
    rows: float
    least_freedom: float = 1.0  # of the half t on τ, and on the groups' SD

    def noise(self) -> tuple[float, float]:
        """The shape and rate of σ²'s inverse gamma, before `noise_floor`."""
        if self.sigma is None:
            return _NOISE_SHAPE, 0.0
        low, high = self.sigma

        def excess(log_shape: float) -> float:
            lower, upper = np.log(gammaincinv(math.exp(log_shape), [0.05, 0.95]))
            return upper - lower - 2 * math.log(high / low)

        shape = math.exp(brentq(excess, -4.0, 20.0))  # pyright: ignore[reportArgumentType]
        return shape, high**2 * float(gammaincinv(shape, 0.05))

    def of_slots(self, layout: Layout) -> dict[str, np.ndarray]:
        """The arrays of a design that have a value for each slot, or each number of intervals."""
        total = sum(self.slots)
        size = (
            _SLOT_BLOCK * math.ceil(total / _SLOT_BLOCK) if total > _FEWEST_SLOTS else _FEWEST_SLOTS
        )
        covariate = np.pad(np.repeat(np.arange(len(self.slots)), self.slots), (0, size - total))
        halves = np.array([self._half_length(layout, q) for q in range(len(self.slots))])
        counts = np.arange(total + 1)
        if self.count_is_fixed:
            log_prior = np.where(counts == total, 0.0, -np.inf)
        else:
            arrangements = np.array([math.comb(total, count) for count in counts], dtype=float)
            log_prior = np.log(count_chances(total) / arrangements)
        # The published prior has no τ to sample, so τ's density must not depend on the count.
        rows = self.rows if self.heights == "adaptive" else math.inf
        freedom = tau_freedom(np.arange(size + 1), rows) + self.least_freedom - 1
        return {
            "tau_freedom": freedom,
            "tau_log_peak": np.log(2 / np.sqrt(freedom)) - betaln(0.5, freedom / 2),
            "usable": np.arange(size) < total,
            "covariate": covariate.astype(np.uint32),
            "least_half_length": halves[covariate, 0],
            "length_rate": halves[covariate, 1],
            "count_log_prior": np.pad(log_prior, (0, size - total), constant_values=-np.inf),
        }

    def _half_length(self, layout: Layout, covariate: int) -> tuple[float, float]:
        """Its least value on the unit scale, and the rate of the exponential that is added."""
        grid, stated = layout.grids[covariate], self.lengths[covariate]
        step = 1 / (len(grid) - 1)
        if stated is None:
            rate = 5.0 * self.slots[covariate] if self.count_is_fixed else _AUTO_LENGTH_RATE
            return step / 2, rate
        spacing = float(np.median(np.diff(grid)))
        if stated[1] <= spacing or stated[0] >= grid[-1] - grid[0]:
            raise JelicitError(
                f"length_range is {stated}, and the grid of {layout.covariate_names[covariate]} "
                f"has steps of {spacing:.6g} over {grid[-1] - grid[0]:.6g}; use its units."
            )
        low, high = (length / spacing * step / 2 for length in stated)
        least = max(low + (high - low) * math.log(0.95) / math.log(19), step / 2)
        return least, math.log(20) / (high - least)


def count_chances(slots: int) -> np.ndarray:
    """The prior probability of each number of intervals, where that is not fixed."""
    chances = COUNT_DECAY ** np.arange(slots + 1)
    return chances / chances.sum()


def tau_freedom(counts: np.ndarray, rows: float) -> np.ndarray:
    """Of τ's half t: 1, but more for several intervals on under 40 rows.

    Among all the places for several intervals, some fit a few rows almost exactly by chance.
    """
    return 1 + np.maximum(counts - 1, 0) * np.clip((40 - rows) / 8, 0.0, 2.0)


def noise_floor(n_observed: float) -> float:
    """The least rate of σ², on the unit scale."""
    return (_NOISE_RATE + _NOISE_RATE_PER_ROW * n_observed) * n_observed
