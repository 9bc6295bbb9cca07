"""Curves that are already arrays: .npy and .npz files, and NumPy, xarray and scikit-fda objects."""

import os
import zipfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from jelicit._core.cells import key, label, listing
from jelicit.readers import limits
from jelicit.readers._curves.companions import Companions, map_npy
from jelicit.readers._curves.grid import increasing_order
from jelicit.readers._curves.rows import NO_GROUPS, Block, CurveSource, Request
from jelicit.readers._tables import names as known
from jelicit.readers._tables.open import readable_file
from jelicit.readers._tables.table import Origin, check_width, reading

_NUMBERS_PER_BLOCK = 4_000_000


def array_source(source: Any, request: Request) -> CurveSource | None:
    """The curves in `source`, or None if it is a table."""
    if isinstance(source, str | os.PathLike):
        origin, suffix = Origin(label(str(source))), Path(source).suffix.lower()
        if suffix == ".npy":
            return _from_matrix(lambda: map_npy(source), request, origin)
        return _from_named(_unzip(source, origin), request, origin) if suffix == ".npz" else None
    origin = Origin(f"The {type(source).__name__}")
    if hasattr(source, "iloc"):
        return None
    if hasattr(source, "coords"):
        parts = _xarray_parts(source, request, origin)
        return _from_named(parts, replace(request, time=None, value=None), origin)
    if hasattr(source, "to_grid"):
        return _from_named(_fda_parts(source, origin), request, origin)
    if isinstance(source, Mapping):
        return _from_named({str(name): part for name, part in source.items()}, request, origin)
    return _from_matrix(lambda: source, request, origin) if isinstance(source, np.ndarray) else None


def _unzip(path: str | os.PathLike[str], origin: Origin) -> dict[str, np.ndarray]:
    file = readable_file(path)
    with reading(origin, "an .npz file of numbers"), zipfile.ZipFile(file) as zipped:
        size = sum(part.file_size for part in zipped.infolist())
        if size > 8 * limits.MAX_NUMBERS_IN_MEMORY:
            raise origin.error(
                f"it unpacks to {size / 1e6:,.0f} MB, over the limit of "
                f"{8 * limits.MAX_NUMBERS_IN_MEMORY // 10**6} MB; save the curves as .npy, "
                "which has no limit."
            )
        with np.load(file) as archive:
            return {name: np.asarray(archive[name]) for name in archive.files}


def _xarray_parts(data: Any, request: Request, origin: Origin) -> dict[str, Any]:
    if hasattr(data, "data_vars"):
        matrices = {str(name): part for name, part in data.data_vars.items() if part.ndim == 2}
        x, others = data[_matrix_name(matrices, request, origin)], data.variables
    else:
        x, others = data, data.coords
    if x.ndim != 2:
        raise origin.error(f"it has the dimensions {x.dims}; give one for curves and one for t.")
    responses = [
        n for n in others if key(str(n)) in (*known.RESPONSE_NAMES, key(str(request.response)))
    ]
    across = [d for d in x.dims if d == request.time] or [
        d for d in x.dims if key(str(d)) in known.GRID_NAMES
    ]
    down = [d for d in x.dims if key(str(d)) in known.ID_NAMES]
    down = [d for name in responses for d in others[name].dims if d in x.dims] or down
    if (len(across) == 1 and across[0] == x.dims[0]) or (not across and down == [x.dims[1]]):
        x = x.transpose()
    rows, points = x.dims
    parts = {str(name): part.values for name, part in others.items() if part.dims == (rows,)}
    if rows in x.coords and not any(key(name) in known.ID_NAMES for name in parts):
        parts["id"] = x[rows].values
    return parts | {"x": x.values} | ({"grid": x[points].values} if points in x.coords else {})


def _fda_parts(data: Any, origin: Origin) -> dict[str, Any]:
    data = data if hasattr(data, "data_matrix") else data.to_grid()
    if data.data_matrix.ndim != 3 or data.data_matrix.shape[2] != 1:
        raise origin.error("it holds surfaces or vector curves; give one real curve a sample.")
    parts = {"x": data.data_matrix[..., 0], "grid": data.grid_points[0]}
    return parts | ({"id": data.sample_names} if all(data.sample_names) else {})


def _matrix_name(matrices: Mapping[str, Any], request: Request, origin: Origin) -> str:
    usual = [key(request.value)] if request.value else known.CURVE_VALUE_NAMES
    names = [name for name in matrices if key(name) in usual]
    names = names or [name for name in matrices if not request.value and key(name) != "z"]
    if len(names) != 1:
        raise origin.error(
            "it needs one array of curves, shaped (curves, points); call it 'x', or name it "
            "with --value."
        )
    return names[0]


def _from_matrix(matrix: Callable[[], np.ndarray], request: Request, origin: Origin) -> CurveSource:
    """A bare matrix, whose response is one of its columns or comes apart from it."""
    response = request.response
    if not (isinstance(response, int) or (isinstance(response, str) and response.isdecimal())):
        return _source(matrix, {}, request, origin)
    column, whole = int(response) - 1, _checked(matrix(), origin)
    if not 0 <= column < whole.shape[1]:
        raise origin.error(f"it has no column {response}; count from 1 to {whole.shape[1]}.")
    return _source(matrix, {}, replace(request, response=None), origin, response_column=column)


def _from_named(parts: Mapping[str, Any], request: Request, origin: Origin) -> CurveSource:
    with reading(origin, "a set of arrays"):
        arrays = {name: np.asarray(part) for name, part in parts.items()}
    matrices = {n: a for n, a in arrays.items() if a.ndim == 2 and a.shape[1] > 1}
    x = arrays.pop(_matrix_name(matrices, request, origin))
    return _source(lambda: x, arrays, request, origin)


def _checked(x: np.ndarray, origin: Origin) -> np.ndarray:
    if x.ndim != 2 or x.dtype.kind not in "fiub" or not x.size:
        raise origin.error(
            f"it holds {x.dtype.name} in the shape {x.shape}; give numbers, a row for each curve."
        )
    check_width(x.shape[1], origin)
    return x


def _source(
    matrix: Callable[[], np.ndarray],
    arrays: Mapping[str, np.ndarray],
    request: Request,
    origin: Origin,
    response_column: int | None = None,
) -> CurveSource:
    size, width = _checked(matrix(), origin).shape
    points = np.array([i for i in range(width) if i != response_column], dtype=int)
    beside = Companions(arrays, origin, size, len(points))
    grid, notes = beside.grid(request)
    points = points[increasing_order(grid, origin)]
    # A slice keeps a block a view of the file, where a list of columns would copy it.
    take = slice(points[0], points[-1] + 1) if (np.diff(points) == 1).all() else points
    y = None
    if request.with_response and response_column is None:
        y = beside.numbers(request.response, known.RESPONSE_NAMES, "--response")
    z = [beside.covariate(name, name in request.factors) for name in request.covariates]
    z += [beside.numbers(name, (), f"--{role}") for role, name in request.measures.items()]
    ids, roles = beside.texts(request.id, known.ID_NAMES), request.measures
    groups = None
    if key(request.groups or "") != NO_GROUPS and not request.with_experts:
        groups = beside.texts(request.groups, known.GROUP_NAMES) or ids
        roles |= {"groups": beside.latest} if groups else {}
    experts = certainty = None
    if request.with_experts:
        experts = beside.texts(request.expert, known.EXPERT_NAMES)
        certainty = beside.numbers(request.certainty, known.CERTAINTY_NAMES, "--certainty")
    if unread := [
        name for name in arrays if name not in beside.used and key(name) not in known.RESPONSE_NAMES
    ]:
        notes.append(f"Arrays not used: {listing(unread)}.")

    def blocks() -> Iterator[Block]:
        step = max(1, _NUMBERS_PER_BLOCK // width)
        for start in range(0, size, step):
            rows = slice(start, min(start + step, size))
            # Mapping the file anew lets go of the pages already read.
            stored = np.ma.filled(matrix()[rows].astype(float, copy=False), np.nan)
            inner = response_column is not None and request.with_response
            yield Block(
                places=np.arange(rows.start, rows.stop) + 1,
                x=np.asarray(stored[:, take]),
                y=np.asarray(stored[:, response_column]) if inner else _part(y, rows),
                z=np.column_stack([column[rows] for column in z]) if z else None,
                ids=_part(ids, rows),
                experts=_part(experts, rows),
                certainty=_part(certainty, rows),
                groups=_part(groups, rows),
            )

    response = request.response if isinstance(request.response, str) else "y"
    found = CurveSource(origin, np.sort(grid), blocks, response, request.covariates, notes, size)
    return replace(found, levels=beside.levels, roles=roles)


def _part(whole: Any, rows: slice) -> Any:
    return None if whole is None else whole[rows]
