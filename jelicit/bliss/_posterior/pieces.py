"""Sums of overlapping steps, evaluated for every draw at once."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from jelicit._core.arrays import Floats
from jelicit._numerics.grids import cell_edges


@dataclass(frozen=True, eq=False)
class Pieces:
    """Each draw's ends in order, and its level before, between and after them."""

    grid: Floats
    sample_shape: tuple[int, ...]
    ends: Floats  # (draw, end)
    closes: NDArray[np.bool_]  # whether an end is the upper one, which its interval includes
    levels: Floats  # (draw, end + 1)

    @classmethod
    def of(
        cls, grid: Floats, start: Floats, stop: Floats, active: NDArray[np.bool_], height: Floats
    ) -> "Pieces":
        """From (chain, draw, slot) arrays."""
        slots = start.shape[-1]

        def paired(first: np.ndarray | np.int8, second: np.ndarray | np.int8) -> np.ndarray:
            return np.concatenate([first * active, second * active], axis=-1).reshape(-1, 2 * slots)

        opens = paired(np.int8(1), np.int8(-1))
        ends = np.where(opens == 0, grid[-1], paired(start, stop))
        order = np.lexsort((opens <= 0, ends))
        ends, opens, jumps = (
            np.take_along_axis(part, order, axis=1)
            for part in (ends, opens, paired(height, -height))
        )
        # Counting the open intervals keeps rounding error out of the zeros.
        levels = np.pad(jumps.cumsum(axis=1) * (opens.cumsum(axis=1) > 0), ((0, 0), (1, 0)))
        return cls(grid, start.shape[:-1], ends, opens <= 0, levels)

    def at(self, points: Floats) -> Floats:
        """The values at increasing points."""
        below, through = (np.searchsorted(points, self.ends, side) for side in ("left", "right"))
        lengths = np.diff(np.where(self.closes, through, below), prepend=0, append=len(points))
        return np.repeat(self.levels, lengths.ravel()).reshape(*self.sample_shape, len(points))

    def on_grid(self, indices: NDArray[np.intp]) -> Floats:
        """`at` some grid points, a non-zero value being averaged over its cell's non-zero part."""
        edges = cell_edges(self.grid)
        cell = np.searchsorted(edges[1:-1], self.ends)
        first = np.diff(cell, prepend=-1) > 0
        last = np.diff(cell, append=len(edges)) > 0
        before = self.ends - np.where(first, edges[cell], np.roll(self.ends, 1, axis=1))
        after = (edges[cell + 1] - self.ends) * last
        area, covered = (
            np.add.reduceat(
                (before * part[:, :-1] + after * part[:, 1:]).ravel(), np.flatnonzero(first)
            )
            for part in (self.levels, self.levels != 0)
        )

        values = self.at(self.grid[indices])
        column = np.full(len(self.grid), -1)
        column[indices] = np.arange(len(indices))
        draw, column = np.nonzero(first)[0], column[cell[first]]
        flat = values.reshape(len(cell), -1)
        cut = (column >= 0) & (flat[draw, column] != 0) & (covered > 0)
        flat[draw[cut], column[cut]] = area[cut] / covered[cut]
        return values
