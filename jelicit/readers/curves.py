"""Curves and their responses, whole or a batch at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from jelicit._core.arrays import Floats
from jelicit._core.cells import key, quote
from jelicit.readers._curves.arrays import array_source
from jelicit.readers._curves.columns import Columns, header_score
from jelicit.readers._curves.grid import grid_points
from jelicit.readers._curves.long import long_columns, long_source
from jelicit.readers._curves.rows import Block, CurveSource, Request, check_size
from jelicit.readers._curves.wide import wide_source
from jelicit.readers._tables.names import TOTAL_NAMES
from jelicit.readers._tables.open import TableOptions, open_table

if TYPE_CHECKING:
    import pandas as pd


class CurveOptions(TableOptions, total=False):
    """What a table of curves may need said about it."""

    response: Any
    id: str | None
    scalars: Sequence[str]
    grid: Any
    prefix: str | None
    time: str | None
    value: str | None


@dataclass(frozen=True)
class Curves:
    """Curves `x`, shaped (n, p), on an increasing `grid`. NaN marks a gap inside a curve.

    `y` holds the responses, `z` the scalar covariates and `ids` the identifiers, if any.
    """

    x: Floats = field(repr=False)
    y: Floats | None = field(repr=False)
    grid: Floats = field(repr=False)
    z: "pd.DataFrame | None" = field(repr=False)
    ids: list[str] | None = field(repr=False)
    notes: list[str]


class CurveStream:
    """Curves whose header has been read. Iterating reads the rows, as batches of `Curves`."""

    def __init__(self, source: CurveSource, request: Request) -> None:
        self._source = source
        self.request = request
        self.grid = source.grid
        self.response = source.response
        self.grid_name, self.curve_name = source.grid_name, source.curve_name
        self.scalar_names = source.scalar_names
        self.notes = source.notes

    def __iter__(self) -> Iterator[Curves]:
        return (as_curves(block, self._source) for block in self._blocks())

    def batches(self) -> Iterator[tuple[Any, ...]]:
        """(x, y) or (x, y, z) for each batch, as `jelicit.bliss.summarise` takes them."""
        return ((c.x, c.y) if c.z is None else (c.x, c.y, c.z) for c in self)

    def read(self) -> Curves:
        """All the curves at once."""
        return as_curves(join(self._blocks(), self._source), self._source)

    def check_grid_against(self, fitted: Floats) -> None:
        """Refuse a grid that only counts the columns, where the `fitted` one has real units."""
        grid = self.grid
        counted = grid[0] in (0, 1) and (np.diff(grid) == 1).all() and self.request.grid is None
        if counted and len(grid) == len(fitted) and not np.allclose(grid, fitted):
            raise self._source.origin.error(
                f"its points are only numbered, and the fitted curves run from {fitted[0]:.12g} to "
                f"{fitted[-1]:.12g}; head the columns with grid values, or give --grid."
            )

    def _blocks(self) -> Iterator[Block]:
        lowest, highest, count = np.inf, -np.inf, 0
        for block in checked_blocks(self._source):
            if block.y is not None:
                lowest, highest = min(lowest, block.y.min()), max(highest, block.y.max())
                count += len(block.y)
            yield block
        if lowest == highest:
            cause = f"the response is {lowest:g} on every row" if count > 1 else "it has one curve"
            raise self._source.origin.error(
                f"{cause}, so there is nothing to explain; give responses that vary.",
                column=self.response,
            )


def open_curves(
    source: Any, *, with_response: bool = True, **options: Unpack[CurveOptions]
) -> CurveStream:
    """Open curves of any size, to be read a batch at a time. See `read_curves` for the options.

    Examples
    --------
    >>> stream = open_curves({"x": [[1, 2, 3], [2, 2, 5]], "y": [0, 1], "grid": [4, 5, 6]})
    >>> [x.shape for x, y in stream.batches()]
    [(2, 3)]
    """
    return CurveStream(*open_source(source, with_response=with_response, **options))


def read_curves(
    source: Any, *, with_response: bool = True, **options: Unpack[CurveOptions]
) -> Curves:
    """Read curves and their responses into memory, for `fit_bliss`.

    Parameters
    ----------
    source : path or object
        A wide or long table (CSV, .xlsx, Parquet, pandas); a .npy or .npz file; an array or a
        mapping of arrays; an xarray DataArray or Dataset; or scikit-fda's functional data.
    with_response : bool
        False for new curves, whose responses are to be predicted.
    response : str, int or array_like, optional
        The response's name, if not ``y``. For arrays, also its values, a .npy file of them, or
        its column, counted from 1.
    id : str, optional
        The column that identifies each curve.
    scalars : sequence of str
        The columns of scalar covariates.
    grid : array_like, optional
        The grid in the order of the columns, or its first and last values, in place of headers.
    prefix : str, optional
        What the curve's headers start with, where a table holds several curves.
    time, value : str, optional
        The columns of t and x(t) in a long table, or those arrays' names.
    sheet, encoding, decimal : str, optional
        The workbook's sheet, the text's encoding and the decimal mark.

    Examples
    --------
    >>> import pandas as pd
    >>> curves = read_curves(pd.DataFrame({"904 nm": [1, 2], "900 nm": [3, 5], "y": [0, 1]}))
    >>> curves.grid, curves.x[0]
    (array([900., 904.]), array([3., 1.]))
    """
    return open_curves(source, with_response=with_response, **options).read()


def open_source(
    source: Any, like: Request | None = None, **options: Any
) -> tuple[CurveSource, Request]:
    """Find the layout of `source`. The options are those of a `Request` and of any table."""
    table_options = {name: options.pop(name, None) for name in TableOptions.__annotations__}
    if isinstance(options.get("scalars"), str):
        options["scalars"] = [options["scalars"]]
    like, own = like or Request(), Request(**options)
    column_numbers = [name for name in like.names() if name.isdecimal()]
    request = own.inheriting(like, column_numbers)
    if arrays := array_source(source, request):
        return arrays, request
    table = open_table(source, header_score([*own.names(), *like.names()]), **table_options)
    columns = Columns(table, request := own.inheriting(like, table.header))
    points = grid_points(table, columns.taken(), request.prefix)
    if time_and_value := long_columns(columns, len(points)):
        return long_source(columns, time_and_value), request
    return wide_source(columns, points), request


def checked_blocks(source: CurveSource) -> Iterator[Block]:
    """Each block, once nothing in it would have to be dropped or made up."""
    origin = source.origin
    for block in source.blocks():
        last_id = block.ids[-1] if block.ids else ""
        if key(last_id) in TOTAL_NAMES:
            text = f"{quote(last_id)} is a summary, not a curve; remove the row."
            raise origin.error(text, block.places[-1])
        beside = [] if block.y is None else [(block.y, source.response)]
        beside += [] if block.z is None else zip(block.z.T, source.scalar_names, strict=True)
        for values, name in beside:
            if (bad := np.flatnonzero(~np.isfinite(values))).size:
                state = "missing" if np.isnan(values[bad[0]]) else "infinite"
                text = f"the number is {state}; give a finite one, or remove the curve."
                raise origin.error(text, block.places[bad[0]], name)
        if not np.isfinite(block.x).all():
            _check_gaps(block, source)
        yield block


def _check_gaps(block: Block, source: CurveSource) -> None:
    for row, point in np.argwhere(np.isinf(block.x))[:1]:
        raise source.origin.error(
            f"the curve is infinite at {source.grid[point]:.12g}; give a finite number.",
            block.places[row],
        )
    for row, end in np.argwhere(np.isnan(block.x[:, [0, -1]]))[:1]:
        raise source.origin.error(
            f"the curve has no value at {source.grid[-end]:.12g}, an end of the grid; complete it, "
            "remove it, or cut every curve to the range that they share.",
            block.places[row],
        )


def join(blocks: Iterator[Block], source: CurveSource) -> Block:
    """Every block as one."""
    remedy = "read them in batches with `open_curves`"
    check_size(source.size or 0, len(source.grid), source.origin, remedy)
    kept, count = [], 0
    for block in blocks:
        count += len(block.x)
        check_size(count, len(source.grid), source.origin, remedy)
        kept.append(block)
    joined: dict[str, Any] = {}
    for name in (part.name for part in fields(Block)):
        parts = [getattr(block, name) for block in kept]
        if isinstance(parts[0], list):
            joined[name] = [text for part in parts for text in part]
        elif parts[0] is not None:
            joined[name] = np.concatenate(parts)
    return Block(**joined)


def as_curves(block: Block, source: CurveSource) -> Curves:
    z = None
    if block.z is not None:
        import pandas as pd

        z = pd.DataFrame(block.z, columns=pd.Index(source.scalar_names))
    return Curves(block.x, block.y, source.grid, z, block.ids, source.notes)
