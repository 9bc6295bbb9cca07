"""Users' arrays, checked and laid side by side as rows."""

import mmap
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from jelicit._core.arrays import Floats, as_floats
from jelicit._core.cells import is_number, listing
from jelicit._core.errors import JelicitError
from jelicit._core.row_labels import aligned
from jelicit._numerics.grids import check_grid, grid_tolerance, same_grid
from jelicit.bliss._data.beside import Roles, lacking, role_columns
from jelicit.bliss._data.layout import Layout
from jelicit.bliss._data.scalars import (
    Scalars,
    as_frame,
    factors_of,
    levels_of,
    positions_in,
    scalar_names,
    scalar_values,
)
from jelicit.bliss.limits import check_size

Curves = Any
"""An (n, p) array, memory map or ``.npy`` path; or a list or dict of them, one a covariate."""
Grids = Any
"""A list of p increasing values; or a list or dict of them, one a covariate."""

_CHUNK_VALUES = 1 << 20
_LARGEST_VALUE = 1e140  # its square, summed over rows, stays finite


class MissingValueError(JelicitError):
    """A row lacks something that cannot be interpolated."""


@dataclass(frozen=True)
class Rows:
    """Curves, scalar covariates and responses, left where they lie until a chunk is read."""

    layout: Layout
    parts: tuple[Any, ...]  # two-dimensional, in the layout's order; y is absent for prediction
    first_row: int = 0
    owner: str = ""  # starts each message
    beside: Roles = field(default_factory=dict)  # from `role_columns`
    positions: np.ndarray | None = None  # in the user's data, if some rows are left out

    def __len__(self) -> int:
        return self.parts[0].shape[0]

    def chunks(self) -> Iterator["Rows"]:
        """Consecutive pieces of a few megabytes."""
        size = max(_CHUNK_VALUES // self.layout.width, 1024)
        for start in range(0, len(self), size):
            rows = slice(start, start + size)
            yield replace(
                self,
                parts=tuple(part[rows] for part in self.parts),
                first_row=self.first_row + start,
                beside={role: values[rows] for role, values in self.beside.items()},
            )

    @property
    def numbers(self) -> np.ndarray:
        """The position of each row in the user's data."""
        return self.first_row + np.arange(len(self)) if self.positions is None else self.positions

    def name(self, row: int) -> str:
        """A row, as its owner counts them."""
        return f"{self.owner}Row {self.numbers[row] + 1} (counting from 1)"

    def only(self, kept: np.ndarray) -> "Rows":
        """Some of the rows, in memory."""
        beside = {role: values[kept] for role, values in self.beside.items()}
        return replace(
            self, parts=(self.values()[kept],), beside=beside, positions=self.numbers[kept]
        )

    def read_into(self, out: Floats, shift: Floats) -> None:
        """Write the rows less `shift`, unchecked."""
        start = 0
        for part in self.parts:
            columns = slice(start, start + part.shape[1])
            np.subtract(as_floats(part, "The data", keep=True), shift[columns], out=out[:, columns])
            _release_pages(part)
            start = columns.stop

    def values(self) -> Floats:
        """The rows as they are."""
        values = np.empty((len(self), sum(part.shape[1] for part in self.parts)))
        self.read_into(values, np.zeros(values.shape[1]))
        return values

    def read(self, onto: Layout | None = None) -> tuple[Floats, int]:
        """The rows with gaps inside curves interpolated, and the number of gaps.

        With `onto`, they are moved to its grids and treated as it says.
        """
        layout = onto or self.layout
        values, gaps, has_missing = self.filled(onto)
        if has_missing:
            self._refuse_missing(layout, np.isnan(values))
        for name, treatment in onto.treatments.items() if onto else ():
            at = layout.index(name)
            treatment.transform(values[:, layout.columns[at]], layout.grids[at])
        return values, gaps

    def filled(self, onto: Layout | None) -> tuple[Floats, int, bool]:
        """`read` up to its refusal, and whether any value may still be missing."""
        values, own, gaps = self.values(), self.layout, 0
        whole = not values.size or -_LARGEST_VALUE < values.min() <= values.max() < _LARGEST_VALUE
        if not whole:
            for row, column in np.argwhere(np.abs(values) >= _LARGEST_VALUE)[:1]:
                where = f"{self.name(row)}: {own.place(int(column))}"
                raise JelicitError(f"{where} is infinite or huge; correct it.")
            gaps = sum(map(_fill_gaps, (values[:, span] for span in own.columns), own.grids))
        if onto and not all(map(same_grid, own.grids, onto.grids)):
            pieces = zip(own.columns, own.grids, onto.grids, strict=True)
            moved = [_regrid(values[:, span], source, target) for span, source, target in pieces]
            values = np.hstack([*moved, values[:, own.n_points :]])
        if onto and not whole:
            for name, treatment in onto.treatments.items():
                treatment.complete(values[:, onto.columns[onto.index(name)]])
        return values, gaps, not whole

    def refuse_missing_roles(self, but: str = "") -> None:
        for role, marks in lacking(self.beside).items():
            for row in np.flatnonzero(marks)[: role != but]:
                raise MissingValueError(f"{self.name(row)}: {role} is missing; fill it in.")

    def _refuse_missing(self, layout: Layout, missing: np.ndarray) -> None:
        for row, column in np.argwhere(missing)[:1]:
            problem = "is missing; fill it in or remove that row"
            if column < layout.n_points:
                problem = "is missing, so the curve stops short; shorten the grid or drop it"
            raise MissingValueError(f"{self.name(row)}: {layout.place(int(column))} {problem}.")


def observed_rows(
    x: Curves,
    y: ArrayLike | None,
    grid: Grids,
    z: Scalars = None,
    roles: Roles | None = None,
    first_row: int | None = None,
    first: Layout | None = None,
) -> Rows:
    """The rows to be fitted, which define the layout. A batch has a `first_row`.

    A later batch has the factors of the `first`.
    """
    curves, roles, is_batch = _by_covariate(x, ndim=2), roles or {}, first_row is not None
    names = tuple(curves)
    parts, y, z, roles = _aligned(list(curves.values()), y, z, roles, "")
    if grid is None and None in (headers := [_header_grid(part) for part in parts]):
        raise JelicitError(
            "The grid is missing; pass `grid`, the position of each column of x, or a DataFrame "
            "whose headers are those positions."
        )
    if grid is None:
        parts, grids = zip(*headers, strict=True)  # pyright: ignore
    else:
        grids = _grids(grid, names)
    check_size([len(grid) for grid in grids])
    named = {role: name for role, name in roles.items() if isinstance(name, str)}
    layout = Layout(grids, names, (), roles=named, grid_in_headers=grid is None)
    scalars = None
    if hasattr(z, "iloc"):
        covariates = z.drop(columns=list(named.values()), errors="ignore")
        factors = first.factors if first else factors_of(covariates, is_batch)
        layout = replace(layout, scalar_names=scalar_names(covariates, factors), factors=factors)
        scalars = scalar_values(covariates, layout)
    elif z is not None:
        scalars = _matrix(z, "z", row=False)
        layout = replace(layout, scalar_names=_numbered(scalars.shape[1]))
    classes = first.classes if first else levels_of(y, "y", is_batch)
    if classes and all(map(is_number, classes)):
        classes = ()
    if len(classes) > 2:
        raise JelicitError(f"y is {listing(classes)}; give numbers, or two classes.")
    layout = replace(layout, classes=classes)
    return _assemble(layout, parts, scalars, y, (roles, z), first_row or 0, "")


def rows_like(layout: Layout, x: Curves, *rest: Any) -> tuple[Floats, int]:
    """The rows of `further_rows` as `layout` would have them, and the gaps that were filled."""
    chunks = [chunk.read(layout) for chunk in further_rows(layout, x, *rest).chunks()]
    values = [np.empty((0, layout.width)), *(values for values, _ in chunks)]
    return np.vstack(values), sum(gaps for _, gaps in chunks)


def further_rows(
    layout: Layout,
    x: Curves,
    y: ArrayLike | None = None,
    grid: Grids = None,
    z: Scalars = None,
    owner: str = "",
    roles: Roles | None = None,
) -> Rows:
    """Rows that can be read onto `layout`."""
    names = layout.covariate_names
    parts, y, z, roles = _aligned(_in_order(x, names, "x", ndim=2), y, z, roles or {}, owner)
    roles = {
        role: name for role, name in layout.roles.items() if name in getattr(z, "columns", ())
    } | roles
    if grid is None:
        parts, grids = zip(*map(partial(_on_usual_grid, layout), names, parts), strict=True)
    else:
        parts, grids = [_matrix(part, "x", row=True) for part in parts], _grids(grid, names)
    own = replace(layout, grids=grids)
    scalars = _scalars_like(z, layout, parts[0].shape[0], roles)
    rows = _assemble(own, parts, scalars, y, (roles, z), 0, owner)
    for name, source, target in zip(names, grids, layout.grids, strict=True):
        _check_covers(source, target, f"{owner}The grid of {name}")
    return rows


def _aligned(
    curves: list[Any], y: Any, z: Scalars, roles: Roles, owner: str
) -> tuple[Sequence[Any], Any, Scalars, dict[str, Any]]:
    roles = {role: given for role, given in roles.items() if given is not None}
    found = aligned([*curves, y, as_frame(z), *roles.values()], owner)
    y, z, *others = found[len(curves) :]
    return found[: len(curves)], y, z, dict(zip(roles, others, strict=True))


def _header_grid(curves: Any) -> tuple[Any, Floats] | None:
    """A DataFrame with its columns in increasing order, and their headers, if those are numbers."""
    try:
        grid = np.array([float(header) for header in curves.columns])
    except AttributeError, TypeError, ValueError:
        return None
    order = np.argsort(grid)
    return curves.iloc[:, order], check_grid(grid[order])


def _on_usual_grid(layout: Layout, name: str, curves: Any) -> tuple[Any, Floats]:
    """New curves that come with no grid are on their headers, or on the grid first given."""
    grid = layout.grids[layout.index(name)]
    if layout.grid_in_headers and (headed := _header_grid(curves)):
        only_counts = np.array_equal(headed[1], np.arange(len(grid)))
        curves, grid = headed[0], grid if only_counts else headed[1]
        return _matrix(curves, "x"), grid
    curves = _matrix(curves, "x", row=True)
    uncut = layout.treatments[name].uncut if name in layout.treatments else None
    return curves, grid if uncut is None or curves.shape[1] == len(grid) else uncut


def _assemble(
    layout: Layout,
    curves: Sequence[Any],
    scalars: Any,
    y: ArrayLike | None,
    roles_and_z: tuple[Roles, Scalars],
    first_row: int,
    owner: str,
) -> Rows:
    parts = dict(zip(layout.covariate_names, map(_matrix, curves, layout.covariate_names)))  # noqa: B905
    for (name, part), grid in zip(parts.items(), layout.grids, strict=True):
        if part.shape[1] != len(grid):
            remedy = "transpose it" if part.shape[0] == len(grid) else "give a matching grid"
            raise JelicitError(
                f"{owner}{name} has {part.shape[1]} columns and its grid has {len(grid)} points; "
                f"each row must be one curve, so {remedy}."
            )
    named = list(parts.items())
    if layout.scalar_names:
        named.append(("z", scalars))
    if y is not None:
        is_text = layout.classes and levels_of(y, "y", False)
        y = positions_in(layout.classes, y, "y") if is_text else y
        named.append(("y", _matrix(y, "y", row=False)))
        if named[-1][1].shape[1] != 1:
            raise JelicitError(f"{owner}y has several columns; give one response for each curve.")
    first, count = named[0][0], named[0][1].shape[0]
    for name, part in named:
        if part.shape[0] != count:
            raise JelicitError(
                f"{owner}{first} has {count} rows and {name} has {part.shape[0]}; "
                "give one row of each for every observation."
            )
    beside = role_columns(*roles_and_z, count, first_row)
    return Rows(layout, tuple(part for _, part in named), first_row, owner, beside)


def _matrix(values: Any, name: str, row: bool | None = None) -> Any:
    """A two-dimensional array-like. A vector becomes one row or one column, as `row` says."""
    if isinstance(values, str | os.PathLike):
        try:
            values = np.lib.format.open_memmap(values, mode="r")
        except (OSError, ValueError, EOFError) as error:
            raise JelicitError(f"Cannot read {values} ({error}); give a .npy file.") from None
    if not hasattr(values, "chunks") or hasattr(values, "dims"):  # Dask, HDF5 and Zarr stay lazy
        values = as_floats(values, name, keep=True)
    if values.ndim < 2 and row is not None:
        values = values.reshape((1, -1) if row else (-1, 1))
    if values.ndim != 2:
        raise JelicitError(f"{name} has shape {values.shape}; give a table, a row an observation.")
    if np.isnan(values.shape).any():
        raise JelicitError(f"{name} has unknown length; call its `compute_chunk_sizes()` first.")
    return values


def _by_covariate(values: Any, ndim: int) -> dict[str, Any]:
    if isinstance(values, Mapping) and values:
        return {str(name): part for name, part in values.items()}
    if isinstance(values, list | tuple) and len(values):
        first = values[0]
        if (ndim == 2 and isinstance(first, str | os.PathLike)) or _depth(first) == ndim:
            return {f"x{number}": part for number, part in enumerate(values, start=1)}
    return {"x": values}


def _depth(values: Any) -> int:
    if isinstance(values, list | tuple | range):
        return 1 + (_depth(values[0]) if len(values) else 0)
    return getattr(values, "ndim", 0)


def _in_order(values: Any, names: Sequence[str], what: str, ndim: int) -> list[Any]:
    parts = _by_covariate(values, ndim)
    if isinstance(values, Mapping) and set(parts) == set(names):
        return [parts[name] for name in names]
    if isinstance(values, Mapping) or len(parts) != len(names):
        raise JelicitError(f"Give one {what} for each functional covariate: {', '.join(names)}.")
    return list(parts.values())


def _grids(grid: Grids, names: Sequence[str]) -> tuple[Floats, ...]:
    shared = not isinstance(grid, Mapping) and _depth(grid) < 2
    parts = [grid] * len(names) if shared else _in_order(grid, names, "grid", ndim=1)
    return tuple(check_grid(as_floats(part, "The grid").copy()) for part in parts)


def _numbered(count: int) -> tuple[str, ...]:
    return tuple(f"z{number + 1}" for number in range(count))


def _scalars_like(z: Scalars, layout: Layout, count: int, roles: Roles) -> Any:
    wanted, values = layout.z_columns, np.empty((count, 0))
    if hasattr(z, "iloc"):
        z = z.drop(
            columns=[name for name in roles.values() if isinstance(name, str)], errors="ignore"
        )
        if wanted and set(wanted) <= set(map(str, z.columns)):
            return scalar_values(z, layout)
        if wanted and set(layout.scalar_names) <= set(z.columns):  # factors as their indicators
            return as_floats(z[list(layout.scalar_names)], "z")
        if z.shape[1] == len(wanted) and wanted == _numbered(len(wanted)):
            return scalar_values(z.set_axis(wanted, axis=1), layout)
        if tuple(z.columns) == _numbered(len(wanted)):  # it came without names
            return scalar_values(z.set_axis(wanted, axis=1), layout)
    elif not layout.factors:
        values = values if z is None else _matrix(z, "z", row=False)
        values = values.T if count == 1 and values.shape == (len(wanted), 1) else values
        if values.shape[1] == len(wanted):
            return values
    remedy = f"give z with the columns {', '.join(wanted)}" if wanted else "leave z out"
    raise JelicitError(f"The fit has {len(wanted)} scalar covariates; {remedy}.")


def _fill_gaps(curves: Floats, grid: Floats) -> int:
    missing = np.isnan(curves)
    for row in np.flatnonzero(missing.any(axis=1) & ~missing.all(axis=1)):
        known = ~missing[row]
        curves[row] = np.interp(grid, grid[known], curves[row, known], np.nan, np.nan)
    return int(missing.sum() - np.isnan(curves).sum())


def _check_covers(source: Floats, target: Floats, subject: str) -> None:
    short = np.array([source[0] - target[0], target[-1] - source[-1]]) - grid_tolerance(target)
    extent = (
        f"{subject} runs from {source[0]:.12g} to {source[-1]:.12g}, and the fit needs "
        f"{target[0]:.12g} to {target[-1]:.12g}"
    )
    if (short > np.diff(source)[[0, -1]]).any():
        raise JelicitError(f"{extent}; give curves that cover it, or refit on the shorter domain.")
    if (short > 0).any():
        warnings.warn(f"{extent}; its end values are held for that last step.", stacklevel=5)


def _regrid(curves: Floats, source: Floats, target: Floats) -> Floats:
    if same_grid(target, source):
        return curves
    position = np.interp(target, source, np.arange(len(source)))
    left = np.minimum(position.astype(int), len(source) - 2)
    between = curves[:, left] + (position - left) * (curves[:, left + 1] - curves[:, left])
    # A missing neighbour must not spoil a point that both grids have.
    nearest = position.round().astype(int)
    return np.where(np.abs(position - nearest) < 1e-9, curves[:, nearest], between)


def _release_pages(array: Any) -> None:
    """Hand back the pages of a read-only memory map, which would otherwise count as ours."""
    root = array
    while isinstance(getattr(root, "base", None), np.ndarray):
        root = root.base
    mapped = isinstance(root, np.memmap) and root.mode == "r" and isinstance(root.base, mmap.mmap)
    if mapped and hasattr(mmap, "MADV_DONTNEED") and array.size:
        mapping: Any = root.base
        origin = np.frombuffer(mapping, np.uint8).ctypes.data
        low, high = (address - origin for address in np.lib.array_utils.byte_bounds(array))
        low -= low % mmap.PAGESIZE
        mapping.madvise(mmap.MADV_DONTNEED, low, high - low)
