"""Curves and their responses, whole or a batch at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from jelicit._core.arrays import Floats
from jelicit.readers._curves.arrays import array_source
from jelicit.readers._curves.checks import checked_blocks
from jelicit.readers._curves.columns import Columns, header_score
from jelicit.readers._curves.grid import grid_points
from jelicit.readers._curves.long import long_columns, long_source
from jelicit.readers._curves.rows import Block, CurveSource, Request, check_size
from jelicit.readers._curves.wide import several_sources, wide_source
from jelicit.readers._tables.open import TableOptions, open_table

if TYPE_CHECKING:
    import pandas as pd


class CurveOptions(TableOptions, total=False):
    """What a table of curves may need said about it."""

    response: Any
    id: str | None
    scalars: Sequence[str]
    grid: Any
    prefix: str | Sequence[str] | None
    factors: Sequence[str]
    groups: str | None
    weights: str | None
    trials: str | None
    exposure: str | None
    allow_missing: bool
    time: str | None
    value: str | None


@dataclass(frozen=True)
class Curves:
    """Curves `x`, shaped (n, p), on an increasing `grid`. NaN marks a gap inside a curve.

    `y` holds the responses, `z` the scalar covariates and `ids` the identifiers, if any. With
    several prefixes, `x` and `grid` are dicts. Factors and classes are categorical. `beside` has
    any ``groups``, ``weights``, ``trials`` and ``exposure``, as `fit_bliss` takes them.
    """

    x: Any = field(repr=False)
    y: Any = field(repr=False)
    grid: Any = field(repr=False)
    z: "pd.DataFrame | None" = field(repr=False)
    ids: list[str] | None = field(repr=False)
    notes: list[str]
    beside: dict[str, Any] = field(repr=False, default_factory=dict)

    def __len__(self) -> int:
        return len(next(iter(self.x.values())) if isinstance(self.x, dict) else self.x)


@dataclass(frozen=True)
class _Batches:
    """Batches that can be read again, with the columns beside the covariates in z too."""

    stream: "CurveStream"

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        for batch in self.stream:
            z = batch.z
            if batch.beside:
                import pandas as pd

                columns = {self.stream.roles[role]: values for role, values in batch.beside.items()}
                z = pd.concat([z, pd.DataFrame(columns)], axis="columns")
            yield batch.x, batch.y, z


class CurveStream:
    """Curves whose header has been read. Iterating reads the rows, as batches of `Curves`."""

    def __init__(self, source: CurveSource, request: Request) -> None:
        self._source = source
        self.request = request
        self.grid: Any = _split(source.grid, source)
        self.n_points, self.roles = len(source.grid), source.roles
        self.response = source.response
        self.grid_name, self.curve_name = source.grid_name, source.curve_name
        self.scalar_names = source.scalar_names
        self.notes = source.notes

    def __iter__(self) -> Iterator[Curves]:
        return (as_curves(block, self._source) for block in self._blocks())

    def batches(self) -> Iterator[tuple[Any, ...]]:
        """(x, y) or (x, y, z) for each batch, as `jelicit.bliss.summarise` takes them."""
        return ((c.x, c.y) if c.z is None else (c.x, c.y, c.z) for c in self)

    def arguments(self) -> dict[str, Any]:
        """All that `fit_bliss` or `cross_validate` needs, to read the rows as often as it must."""
        return {"x": _Batches(self), "grid": self.grid, **self.roles}

    def read(self) -> Curves:
        """All the curves at once."""
        return as_curves(join(self._blocks(), self._source), self._source)

    def check_grid_against(self, fitted: Any) -> None:
        """Refuse a grid that only counts the columns, where the `fitted` one has real units."""
        if isinstance(self.grid, dict) or isinstance(fitted, dict):
            return  # prefixed headers are the only grid that several curves have
        grid = self.grid
        counted = grid[0] in (0, 1) and (np.diff(grid) == 1).all() and self.request.grid is None
        if counted and len(grid) == len(fitted) and not np.allclose(grid, fitted):
            raise self._source.origin.error(
                f"its points are only numbered, and the fitted curves run from {fitted[0]:.12g} to "
                f"{fitted[-1]:.12g}; head the columns with grid values, or give --grid."
            )

    def _blocks(self) -> Iterator[Block]:
        lowest, highest, count = np.inf, -np.inf, 0
        for block in checked_blocks(self._source, self.request):
            if block.y is not None:
                lowest, highest = (
                    np.fmin.reduce(block.y, initial=lowest),
                    np.fmax.reduce(block.y, initial=highest),
                )
                count += len(block.y)
            yield block
        if lowest == highest:
            cause = f"the response is {lowest:g} on every row" if count > 1 else "it has one curve"
            raise self._source.origin.error(
                f"{cause}, so there is nothing to explain; give responses that vary.",
                column=self.response,
            )


def open_curves(
    source: Any,
    *,
    with_response: bool = True,
    if_present: Mapping[str, str] | None = None,
    **options: Unpack[CurveOptions],
) -> CurveStream:
    """Open curves of any size, to be read a batch at a time. See `read_curves` for the options.

    `if_present` has options that name a column, and apply only if the table has it.

    Examples
    --------
    >>> stream = open_curves({"x": [[1, 2, 3], [2, 2, 5]], "y": [0, 1], "grid": [4, 5, 6]})
    >>> [x.shape for x, y in stream.batches()]
    [(2, 3)]
    """
    return CurveStream(
        *open_source(source, None, if_present, with_response=with_response, **options)
    )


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
        The columns of scalar covariates. Text makes a factor.
    factors : sequence of str
        Further covariates, whose numbers are only labels.
    groups : str, optional
        The column of subjects or sites, or ``"none"``. By default, one called subject or the like,
        or else the identifier.
    weights, trials, exposure : str, optional
        Those columns.
    allow_missing : bool
        Keep rows with a missing number or end, for the ``incomplete`` option of `fit_bliss`.
    grid : array_like, optional
        The grid in the order of the columns, or its first and last values, in place of headers.
    prefix : str or sequence of str, optional
        What the headers of each curve to be read start with, where a table holds several.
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
    source: Any,
    like: Request | None = None,
    if_present: Mapping[str, str] | None = None,
    **options: Any,
) -> tuple[CurveSource, Request]:
    """Find the layout of `source`. The options are those of a `Request` and of any table."""
    table_options = {name: options.pop(name, None) for name in TableOptions.__annotations__}
    options |= {
        key: [options[key]] for key in ("scalars", "factors") if isinstance(options.get(key), str)
    }
    like, own = like or Request(), Request(**options)
    column_numbers = [name for name in like.names() if name.isdecimal()]
    request = own.inheriting(like, column_numbers)
    if arrays := array_source(source, request):
        return arrays, request
    table = open_table(source, header_score([*own.names(), *like.names()]), **table_options)
    request = own.inheriting(like, table.header).with_any_of(if_present or {}, table.header)
    columns = Columns(table, request)
    points, *others = (
        grid_points(table, columns.taken(), prefix) for prefix in request.prefixes or [None]
    )
    if others:
        return several_sources(columns, [points, *others]), request
    if time_and_value := long_columns(columns, len(points)):
        return long_source(columns, time_and_value), request
    return wide_source(columns, points), request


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
    columns = {} if block.z is None else dict(zip(source.z_names, block.z.T, strict=True))
    beside: dict[str, Any] = {role: columns.pop(name, None) for role, name in source.roles.items()}
    if "groups" in beside:
        beside["groups"] = block.groups
    z, y = None, block.y
    if columns or source.levels:
        import pandas as pd

        def labelled(name: str | None, values: Any) -> Any:
            if name not in source.levels:
                return values
            codes = np.nan_to_num(values, nan=-1).astype(int)
            return pd.Categorical.from_codes(codes, pd.Index(source.levels[name]))  # pyright: ignore

        z = (
            pd.DataFrame({name: labelled(name, values) for name, values in columns.items()})
            if columns
            else None
        )
        y = labelled(source.response, y)
    return Curves(
        _split(block.x, source), y, _split(source.grid, source), z, block.ids, source.notes, beside
    )


def _split(values: Floats, source: CurveSource) -> Any:
    return {name: values[..., span] for name, span in source.parts.items()} or values
