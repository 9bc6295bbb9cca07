"""Estimators of one coefficient function β(t). They read draws only."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jelicit._core.arrays import Floats, Ints, as_count, as_floats, as_level
from jelicit._core.errors import JelicitError
from jelicit._numerics.grids import cell_edges
from jelicit.bliss._posterior.draws import Steps
from jelicit.bliss._posterior.pieces import Pieces
from jelicit.bliss._posterior.step_estimate import nearest_steps


class Band(NamedTuple):
    """Lower and upper limits at each grid point."""

    lower: Floats
    upper: Floats


class MarginalDensity(NamedTuple):
    """The posterior of β(t): a point mass at zero, and a density over bins of the other values."""

    edges: Floats
    density: Floats  # (bin, grid)
    zero_probability: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Coefficient:
    """The posterior of the coefficient function of one functional covariate."""

    steps: Steps
    index: int

    def __repr__(self) -> str:
        return f"Coefficient({self.name!r}, {len(self.grid)} grid points)"

    @property
    def name(self) -> str:
        """The covariate's name."""
        return self.steps.layout.covariate_names[self.index]

    @property
    def grid(self) -> Floats:
        """The points at which the estimators are given."""
        return self.steps.layout.grids[self.index]

    @cached_property
    def draws(self) -> Floats:
        """Draws of β on the grid, as a (chain, draw, grid) array.

        A draw is zero at a grid point outside its intervals. Elsewhere it is averaged over the
        part of that point's cell which they cover, since the curves say nothing finer.
        """
        return self.draws_at_indices(np.arange(len(self.grid)))

    def draws_at_indices(self, indices: NDArray[np.intp]) -> Floats:
        """`draws` at some increasing indices of the grid, without computing the rest."""
        return self.pieces.on_grid(indices) * self.varies[indices]

    def at(self, points: ArrayLike) -> Floats:
        """The step functions at any points of the domain, as a (chain, draw, point) array."""
        points = as_floats(points, "points").ravel()
        if not ((points >= self.grid[0]) & (points <= self.grid[-1])).all():
            raise JelicitError(
                f"β is defined from {self.grid[0]:.12g} to {self.grid[-1]:.12g}; give points in "
                "between."
            )
        order = np.argsort(points)
        varies = self.varies[np.searchsorted(cell_edges(self.grid)[1:-1], points)]
        return self.pieces.at(points[order])[..., np.argsort(order)] * varies

    @cached_property
    def mean(self) -> Floats:
        """The posterior mean, the Bayes estimator under L2 loss."""
        pieces = self._pieces(self.steps.mean_height)
        return pieces.on_grid(np.arange(len(self.grid))).mean(axis=(0, 1)) * self.varies

    @cached_property
    def support_probability(self) -> Floats:
        """α(t) = P(β(t) ≠ 0)."""
        return (self.draws != 0).mean(axis=(0, 1))

    @cached_property
    def positive_probability(self) -> Floats:
        """P(β(t) > 0)."""
        return (self.draws > 0).mean(axis=(0, 1))

    @cached_property
    def count_draws(self) -> Ints:
        """Draws of K, the number of intervals, as a (chain, draw) array."""
        return self.steps.active[..., self._slots].sum(axis=-1)

    @cached_property
    def count_probability(self) -> Floats:
        """P(K = k), for k from 0 to the most intervals allowed."""
        counts = np.bincount(self.count_draws.ravel(), minlength=len(self._slots) + 1)
        return counts / self.count_draws.size

    @cached_property
    def step_estimate(self) -> Floats:
        """`nearest_steps` with K steps: the posterior median of K, if it was not fixed."""
        return self.nearest_steps(int(np.searchsorted(np.cumsum(self.count_probability), 0.5)))

    def nearest_steps(self, count: int) -> Floats:
        """The function with at most `count` disjoint steps that is nearest to the mean in L2."""
        count = as_count(count, "The number of steps")
        widths = np.diff(cell_edges(self.grid)) * self.varies
        return nearest_steps(self.mean, widths, min(count, len(widths)))

    def support(self, gamma: float = 0.5) -> list[tuple[float, float]]:
        """The intervals on which α(t) ≥ `gamma`, each from its first grid point to its last.

        One ends, and another begins, where the likelier sign of β changes.
        """
        if not 0 <= gamma <= 1:
            raise JelicitError(f"gamma is {gamma}; give a probability from 0 to 1.")
        inside = self.support_probability >= gamma
        positive = 2 * self.positive_probability >= self.support_probability
        return sorted(
            grid_ranges(self.grid, inside & positive) + grid_ranges(self.grid, inside & ~positive)
        )

    def effect(self, start: float, stop: float) -> Floats:
        """Draws of ∫ β from `start` to `stop`, as a (chain, draw) array."""
        return self.steps.integrate(self.steps.layout.raised(self.index, start, stop)[None])[..., 0]

    def credible_band(self, level: float = 0.95) -> Band:
        """Pointwise, equal-tailed limits."""
        return Band(*np.quantile(self.draws, tails(level), axis=(0, 1)))

    def marginal_density(
        self, bins: int = 100, limits: tuple[float, float] | None = None
    ) -> MarginalDensity:
        """A histogram of the non-zero values at each grid point, for heat maps.

        The default `limits` hold zero and the 98% band. Values outside them are left out, so a
        column integrates to at most α(t).
        """
        if limits is None:
            band = self.credible_band(0.98)
            limits = min(band.lower.min(), 0.0), max(band.upper.max(), 0.0)
            if limits[0] == limits[1]:
                limits = -(np.abs(self.draws).max() or 1.0), np.abs(self.draws).max() or 1.0
        edges = np.histogram_bin_edges([], bins, limits)
        columns = self.draws.reshape(-1, len(self.grid)).T
        counts = np.stack([np.histogram(c[c != 0], bins, limits)[0] for c in columns], axis=1)
        density = counts / (columns.shape[1] * np.diff(edges)[:, None])
        return MarginalDensity(edges, density, 1 - self.support_probability)

    @cached_property
    def _slots(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.steps.covariate == self.index)

    @property
    def varies(self) -> NDArray[np.bool_]:
        """Whether the curves vary at each grid point. Elsewhere β is zero."""
        return self.steps.varies[self.steps.layout.columns[self.index]]

    @cached_property
    def pieces(self) -> Pieces:
        """Each draw's ends in order, and its level between them."""
        return self._pieces(self.steps.height)

    def _pieces(self, height: Floats) -> Pieces:
        steps, own = self.steps, (..., self._slots)
        return Pieces.of(
            self.grid, steps.start[own], steps.stop[own], steps.active[own], height[own]
        )


def grid_ranges(grid: Floats, chosen: NDArray[np.bool_]) -> list[tuple[float, float]]:
    """Each run of chosen grid points, from its first to its last."""
    runs = np.flatnonzero(np.diff(np.concatenate([[False], chosen, [False]]))).reshape(-1, 2)
    return [(float(grid[first]), float(grid[stop - 1])) for first, stop in runs]


def tails(level: float) -> list[float]:
    """The probabilities at the two ends of a central interval."""
    level = as_level(level, 0.95)
    return [(1 - level) / 2, (1 + level) / 2]
