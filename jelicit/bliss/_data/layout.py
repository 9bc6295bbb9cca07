"""Grids, and the order of the columns in a row of data."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jelicit._core.arrays import Floats
from jelicit._core.errors import JelicitError
from jelicit._numerics.grids import cell_edges, same_grid


@dataclass(frozen=True, eq=False)
class Layout:
    """A row holds each functional covariate's curve, then the scalar covariates, then y.

    A curve is constant on the cell around each grid point, so its integral over the whole domain
    is the trapezoid rule. Covariate q is mapped to [q, q + 1], which lays all cells on one line.
    """

    grids: tuple[Floats, ...]
    covariate_names: tuple[str, ...]
    scalar_names: tuple[str, ...]

    @cached_property
    def columns(self) -> tuple[slice, ...]:
        """Where each functional covariate lies in a row."""
        stops = np.cumsum([len(grid) for grid in self.grids]).tolist()
        return tuple(map(slice, [0, *stops], stops))

    @property
    def n_points(self) -> int:
        """Grid points over all functional covariates."""
        return self.columns[-1].stop

    @property
    def width(self) -> int:
        """Columns in a row."""
        return self.n_points + len(self.scalar_names) + 1

    @cached_property
    def spans(self) -> Floats:
        """The length of each domain, in the user's units."""
        return np.array([grid[-1] - grid[0] for grid in self.grids])

    @cached_property
    def unit_edges(self) -> Floats:
        """The edges of all cells on the common line."""
        middles = [
            q + (cell_edges(grid)[:-1] - grid[0]) / self.spans[q]
            for q, grid in enumerate(self.grids)
        ]
        return np.concatenate([*middles, [len(self.grids)]])

    def index(self, covariate: int | str) -> int:
        """The position of a functional covariate, given by position or name."""
        names = self.covariate_names
        if covariate in names:
            return names.index(covariate)
        if isinstance(covariate, int | np.integer) and 0 <= covariate < len(names):
            return int(covariate)
        raise JelicitError(f"There is no functional covariate {covariate!r}; use one of {names}.")

    def matches(self, other: "Layout") -> bool:
        """Whether rows of the two layouts mean the same."""
        return (
            self.covariate_names == other.covariate_names
            and self.scalar_names == other.scalar_names
            and all(map(same_grid, self.grids, other.grids))
        )
