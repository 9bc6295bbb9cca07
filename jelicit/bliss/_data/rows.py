"""Users' arrays, checked and laid side by side as rows."""

import mmap
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from jelicit._core.arrays import Floats, as_floats
from jelicit._core.errors import JelicitError
from jelicit._core.row_labels import aligned
from jelicit._numerics.grids import check_grid, grid_tolerance, same_grid
from jelicit.bliss._data.layout import Layout
from jelicit.bliss.limits import check_size

Curves = Any
"""An (n, p) array, memory map or ``.npy`` path; or a list or dict of them, one a covariate."""
Grids = Any
"""A list of p increasing values; or a list or dict of them, one a covariate."""

Scalars = Any
"""An (n, d) array, a DataFrame, or a dict of columns."""

_CHUNK_VALUES = 1 << 20
_LARGEST_VALUE = 1e140  # its square, summed over rows, stays finite


@dataclass(frozen=True)
class Rows:
    """Curves, scalar covariates and responses, left where they lie until a chunk is read."""

    layout: Layout
    parts: tuple[Any, ...]  # two-dimensional, in the layout's order; y is absent for prediction
    first_row: int = 0
    owner: str = ""  # starts each message

    def __len__(self) -> int:
        return self.parts[0].shape[0]

    def chunks(self) -> Iterator["Rows"]:
        """Consecutive pieces of a few megabytes."""
        size = max(_CHUNK_VALUES // self.layout.width, 1024)
        for start in range(0, len(self), size):
            parts = tuple(part[start : start + size] for part in self.parts)
            yield Rows(self.layout, parts, self.first_row + start, self.owner)

    def read_into(self, out: Floats, shift: Floats) -> None:
        """Write the rows less `shift`, unchecked."""
        start = 0
        for part in self.parts:
            columns = slice(start, start + part.shape[1])
            np.subtract(as_floats(part, "The data", keep=True), shift[columns], out=out[:, columns])
            _release_pages(part)
            start = columns.stop

    def read(self) -> tuple[Floats, int]:
        """The rows with gaps inside curves interpolated, and the number of gaps."""
        values = np.empty((len(self), sum(part.shape[1] for part in self.parts)))
        self.read_into(values, np.zeros(values.shape[1]))
        if not values.size or -_LARGEST_VALUE < values.min() <= values.max() < _LARGEST_VALUE:
            return values, 0
        self._refuse(np.abs(values) >= _LARGEST_VALUE, "is infinite or huge; correct it")
        missing = np.isnan(values)
        for grid, columns in zip(self.layout.grids, self.layout.columns, strict=True):
            _fill_gaps(values[:, columns], grid)
        self._refuse(np.isnan(values), "is missing; fill it in or remove that row")
        return values, int(missing.sum())

    def _refuse(self, bad: np.ndarray, problem: str) -> None:
        if not bad.any():
            return
        row, column = np.unravel_index(bad.argmax(), bad.shape)
        where = self.layout.place(int(column))
        if column < self.layout.n_points and "missing" in problem:
            problem = "is missing, so the curve stops short; shorten the grid or drop it"
        raise JelicitError(
            f"{self.owner}Row {self.first_row + row + 1} (counting from 1): {where} {problem}."
        )


def observed_rows(
    x: Curves, y: ArrayLike | None, grid: Grids, z: Scalars = None, first_row: int = 0
) -> Rows:
    """The rows to be fitted, which define the layout."""
    curves = _by_covariate(x, ndim=2)
    names = tuple(curves)
    *parts, y, z = aligned([*curves.values(), y, _as_frame(z)])
    if grid is None:
        raise JelicitError("The grid is missing; pass `grid`, the position of each column of x.")
    grids = _grids(grid, names)
    check_size([len(grid) for grid in grids])
    scalars, scalar_names = _scalars(z)
    layout = Layout(grids, names, scalar_names)
    return _assemble(layout, parts, scalars, y, first_row, "")


def rows_like(layout: Layout, x: Curves, *rest: Any) -> tuple[Floats, int]:
    """`chunks_like`, joined."""
    chunks = list(chunks_like(layout, x, *rest))
    return np.vstack([values for values, _ in chunks]), sum(gaps for _, gaps in chunks)


def chunks_like(
    layout: Layout,
    x: Curves,
    y: ArrayLike | None = None,
    grid: Grids = None,
    z: Scalars = None,
    owner: str = "",
) -> Iterator[tuple[Floats, int]]:
    """Further rows, on the grids of `layout`, in chunks; and the gaps that were filled in each."""
    names = layout.covariate_names
    *parts, y, z = aligned([*_in_order(x, names, "x", ndim=2), y, _as_frame(z)], owner)
    curves = [_matrix(part, "x", row=True) for part in parts]
    grids = layout.grids if grid is None else _grids(grid, names)
    own = Layout(grids, names, layout.scalar_names)
    rows = _assemble(own, curves, _scalars_like(z, layout, len(curves[0])), y, 0, owner)
    for name, source, target in zip(names, grids, layout.grids, strict=True):
        _check_covers(source, target, f"{owner}The grid of {name}")
    for chunk in rows.chunks():
        values, gaps = chunk.read()
        if not own.matches(layout):
            pieces = zip(own.columns, grids, layout.grids, strict=True)
            moved = [_regrid(values[:, span], source, target) for span, source, target in pieces]
            values = np.hstack([*moved, values[:, own.n_points :]])
        yield values, gaps


def _assemble(
    layout: Layout,
    curves: Sequence[Any],
    scalars: Any,
    y: ArrayLike | None,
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
    if scalars is not None:
        named.append(("z", scalars))
    if y is not None:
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
    return Rows(layout, tuple(part for _, part in named), first_row, owner)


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


def _as_frame(z: Scalars) -> Scalars:
    if not isinstance(z, Mapping):
        return z
    import pandas as pd

    # Plain columns have no labels to be matched by.
    labelled = any(isinstance(column, pd.Series) for column in z.values())
    frame = pd.DataFrame(z)
    return frame if labelled else frame.set_axis([None] * len(frame))


def _scalars(z: Scalars) -> tuple[Any, tuple[str, ...]]:
    if z is None:
        return None, ()
    labels = getattr(z, "columns", None)
    if hasattr(z, "iloc") and labels is None and z.name is not None:
        labels = [z.name]
    values = _matrix(z, "z", row=False)
    labels = [f"z{j + 1}" for j in range(values.shape[1])] if labels is None else labels
    names = tuple(map(str, labels))
    if len(set(names)) < len(names):
        raise JelicitError("Two scalar covariates have the same name; rename one.")
    return (values, names) if names else (None, ())


def _scalars_like(z: Scalars, layout: Layout, count: int) -> Any:
    values, names = _scalars(z)
    wanted = layout.scalar_names
    if hasattr(z, "columns"):
        if set(wanted) <= set(names) and wanted:
            return values[:, [names.index(name) for name in wanted]]
        if wanted != tuple(f"z{j + 1}" for j in range(len(names))):
            names = (*wanted, "")  # labelled otherwise, so never matched by position
    elif count == 1 and values is not None and values.shape == (len(wanted), 1):
        return values.T
    if len(names) != len(wanted):
        remedy = f"give z with the columns {', '.join(wanted)}" if wanted else "leave z out"
        raise JelicitError(f"The fit has {len(wanted)} scalar covariates; {remedy}.")
    return values


def _fill_gaps(curves: Floats, grid: Floats) -> None:
    for row in np.flatnonzero(np.isnan(curves).any(axis=1)):
        known = ~np.isnan(curves[row])
        if known.any():
            curves[row] = np.interp(grid, grid[known], curves[row, known], np.nan, np.nan)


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
    return curves[:, left] + (position - left) * (curves[:, left + 1] - curves[:, left])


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
