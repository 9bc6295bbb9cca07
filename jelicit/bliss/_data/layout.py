"""Grids, and the order of the columns in a row of data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from jelicit._core.arrays import Floats
from jelicit._core.errors import JelicitError
from jelicit._numerics.grids import cell_edges, same_grid
from jelicit.bliss._data.treatment import Treatment


@dataclass(frozen=True, eq=False)
class Layout:
    """A row holds each functional covariate's curve, then the scalar covariates, then y.

    A curve is constant on the cell around each grid point, so its integral over the whole domain
    is the trapezoid rule.
    """

    grids: tuple[Floats, ...]
    covariate_names: tuple[str, ...]
    scalar_names: tuple[str, ...]
    # The rest says how a user's columns become such a row.
    factors: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # the levels of each
    classes: tuple[str, ...] = ()  # of a response that is text
    roles: Mapping[str, str] = field(default_factory=dict)  # columns of z that are not covariates
    grid_in_headers: bool = False
    treatments: Mapping[str, Treatment] = field(default_factory=dict)  # by covariate

    @cached_property
    def z_columns(self) -> tuple[str, ...]:
        """The columns of z that the scalars come from."""
        factor_of = {
            indicator(name, level): name
            for name, levels in self.factors.items()
            for level in levels
        }
        return tuple(dict.fromkeys(factor_of.get(name, name) for name in self.scalar_names))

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
    def widths(self) -> Floats:
        """The length of each cell, over all covariates, in the user's units."""
        return np.concatenate([np.diff(cell_edges(grid)) for grid in self.grids])

    def raised(self, covariate: int, start: float, stop: float) -> Floats:
        """A change of the curves by 1 from `start` to `stop`: the share of each cell in between."""
        grid, name = self.grids[covariate], self.covariate_names[covariate]
        edges, slack = cell_edges(grid), np.diff(grid)[[0, -1]]
        if not grid[0] - slack[0] <= start < stop <= grid[-1] + slack[1]:
            raise JelicitError(
                f"The range is {start!r} to {stop!r}, and {name} runs from {grid[0]:.12g} to "
                f"{grid[-1]:.12g}; give a start and a later stop within that."
            )
        change = np.zeros(self.n_points)
        change[self.columns[covariate]] = np.diff(edges.clip(start, stop)) / np.diff(edges)
        return change

    def index(self, covariate: int | str | None) -> int:
        """The position of a functional covariate, from that or its name. None suits a lone one."""
        names = self.covariate_names
        if covariate is None and len(names) > 1:
            raise JelicitError(
                f"This fit has several functional covariates; give `covariate`, one of {names}."
            )
        covariate = covariate or 0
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
            and (self.factors, self.classes) == (other.factors, other.classes)
            and all(map(same_grid, self.grids, other.grids))
        )

    def place(self, column: int) -> str:
        """A column of a row, in words."""
        for name, grid, span in zip(self.covariate_names, self.grids, self.columns, strict=True):
            if span.start <= column < span.stop:
                return f"{name} at {grid[column - span.start]:.12g}"
        scalars = [f"the scalar {name}" for name in self.scalar_names]
        return [*scalars, "the response"][column - self.n_points]


def indicator(factor: str, level: str) -> str:
    """The name of the scalar that is 1 for that level."""
    return f"{factor}[{level}]"


def from_unit(grid: Floats, position: Floats) -> Floats:
    """Where positions from 0 to 1 lie on a grid. The prior counts grid points, however spaced."""
    return np.interp(position, cell_edges(np.linspace(0, 1, len(grid))), cell_edges(grid))
