"""Grids on which curves are observed."""

import numpy as np

from jelicit._core.arrays import Floats
from jelicit._core.errors import JelicitError


def cell_edges(grid: Floats) -> Floats:
    """The ends of the domain, and the midpoints between grid points."""
    return np.concatenate([grid[:1], (grid[:-1] + grid[1:]) / 2, grid[-1:]])


def grid_tolerance(grid: Floats) -> float:
    """How far a grid value may be moved by being written to a file with few digits."""
    return 1e-3 * float(np.diff(grid).min())


def same_grid(first: Floats, second: Floats) -> bool:
    """Whether two grids agree, but for rounding."""
    return len(first) == len(second) and bool(np.abs(first - second).max() <= grid_tolerance(first))


def check_grid(grid: Floats) -> Floats:
    """Return `grid` if it is a list of two or more finite, increasing values."""
    if grid.ndim != 1 or len(grid) < 2:
        raise JelicitError(f"The grid has shape {grid.shape}; give two or more values in a list.")
    if not np.isfinite(grid).all():
        raise JelicitError("The grid has a missing or infinite value; give every point a position.")
    unordered = np.flatnonzero(np.diff(grid) <= 0)
    if unordered.size:
        at = unordered[0]
        raise JelicitError(
            f"The grid goes from {grid[at]:.12g} to {grid[at + 1]:.12g} at index {at}; "
            "sort it and the columns of x into increasing order, with no repeats."
        )
    return grid
