"""Tables with a row for each point of each curve."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from jelicit._core.arrays import Floats
from jelicit._core.cells import quote
from jelicit.readers import limits
from jelicit.readers._curves.columns import Columns, find_by_first_word
from jelicit.readers._curves.grid import increasing_order
from jelicit.readers._curves.rows import Block, CurveSource, check_size
from jelicit.readers._tables.names import CURVE_VALUE_NAMES, GRID_NAMES, is_row_names
from jelicit.readers._tables.table import Origin


def long_columns(columns: Columns, grid_headers: int) -> list[int] | None:
    """The columns of t and x(t), if the table is long."""
    table, request, taken = columns.table, columns.request, columns.taken()
    if grid_headers >= 5 and not (
        request.time or request.value or table.find(["value"], taken) is not None
    ):
        return None
    if request.time:
        time = table.column(request.time, "--time")
    else:
        time = find_by_first_word(table, GRID_NAMES, taken)
    if request.value:
        value = table.column(request.value, "--value")
    else:
        spare = [i for i in columns.spare_numbers() if i != time]
        row_names = [0] if table.header[0] == "X" and spare else []
        value = find_by_first_word(table, CURVE_VALUE_NAMES, {*taken, time, *row_names})
        if value is None and len(spare) == 1 and grid_headers < 2:
            value = spare[0]
    if time is not None and value is not None and time != value:
        return [time, value]
    if request.time or request.value:
        raise table.header_error("a long table needs two columns; give both --time and --value.")
    return None


def long_source(columns: Columns, time_and_value: list[int]) -> CurveSource:
    """Read the whole table and lay its curves on the union of their grids."""
    table, origin = columns.table, columns.table.origin
    columns.curve = time_and_value
    if columns.id is None:
        texts = [i for i in columns.spare() if not table.holds_numbers(i)]
        columns.id = texts[0] if len(texts) == 1 else None
    columns.finish()
    if columns.id is not None and not columns.request.id and is_row_names(table.header[columns.id]):
        columns.groups = None if columns.groups == columns.id else columns.groups
        columns.id = None  # in a long table, row names number the points and not the curves
    keys, curve, places, numbers = _gather(columns)
    if (missing := np.flatnonzero(np.isnan(numbers[:, 0]))).size:
        name = table.header[columns.curve[0]]
        raise origin.error("the grid value is missing; fill it in.", places[missing[0]], name)
    grid, point = np.unique(numbers[:, 0], return_inverse=True)
    increasing_order(grid, origin)
    check_size(len(keys), len(grid), origin, "round the grid values so that curves share them")
    cells = curve * len(grid) + point
    _refuse_repeats(cells, places, numbers[:, 0], origin)
    x = np.full((len(keys), len(grid)), np.nan)
    x.flat[cells] = numbers[:, 1]
    extras = iter(_per_curve(column, curve, len(keys), places, origin) for column in numbers.T[2:])
    block = Block(
        places=places[np.unique(curve, return_index=True)[1]],
        x=x,
        y=next(extras) if columns.request.with_response else None,
        certainty=None if columns.certainty is None else next(extras),
        z=np.column_stack(list(extras)) if columns.scalars or columns.measures else None,
        ids=None if columns.id is None else [name for _, name, _ in keys],
        experts=None if columns.expert is None else [expert for expert, _, _ in keys],
        groups=None if columns.groups is None else [group for _, _, group in keys],
    )
    source = columns.source(grid, lambda: iter([block]), len(keys))
    grid_name, curve_name = (table.header[column] for column in time_and_value)
    return replace(source, grid_name=grid_name, curve_name=curve_name)


def _gather(columns: Columns) -> tuple[list[tuple[str, str, str]], np.ndarray, np.ndarray, Floats]:
    """The (expert, id, group) of each curve, then each row's curve, place and numbers."""
    origin = columns.table.origin
    codes: dict[tuple[str, str, str], int] = {}
    curves, places, numbers, rows, group_of = [], [], [], 0, dict[str, str]()
    for block in columns.blocks():
        rows += len(block.x)
        if rows > limits.MAX_LONG_ROWS:
            raise origin.error(
                f"a long table is limited to {limits.MAX_LONG_ROWS:,} rows; save it with a row "
                "for each curve, which has no limit."
            )
        if block.ids is not None and "" in block.ids:
            row = block.places[block.ids.index("")]
            raise origin.error("the identifier is missing; fill it in on every row.", row)
        blank: Sequence[str] = [""] * len(block.x)
        # A group that is given only on a curve's first row stands for the rest.
        ids, groups = block.ids or blank, []
        for name, group in zip(ids, block.groups or blank, strict=True):
            group_of[name] = group or group_of.get(name, "")
            groups.append(group_of[name])
        pairs = zip(block.experts or blank, ids, groups, strict=True)
        curves.append(np.array([codes.setdefault(pair, len(codes)) for pair in pairs]))
        places.append(block.places)
        parts = (block.x, block.y, block.certainty, block.z)
        numbers.append(np.column_stack([part for part in parts if part is not None]))
    return list(codes), np.concatenate(curves), np.concatenate(places), np.concatenate(numbers)


def _refuse_repeats(cells: np.ndarray, places: np.ndarray, times: Floats, origin: Origin) -> None:
    order = np.argsort(cells, kind="stable")
    repeats = np.flatnonzero(np.diff(cells[order]) == 0)
    if repeats.size:
        first, second = order[repeats[0]], order[repeats[0] + 1]
        raise origin.error(
            f"the curve has the grid point {times[first]:.12g} on {origin.unit} {places[first]} "
            "too; "
            "remove one, or name the column that tells curves apart with --id.",
            places[second],
        )


def _per_curve(
    column: Floats, curve: np.ndarray, size: int, places: np.ndarray, origin: Origin
) -> Floats:
    """The one value that a curve's rows give, on all of them or only on some."""
    filled = np.flatnonzero(~np.isnan(column))
    values = np.full(size, np.nan)
    curves, first = np.unique(curve[filled], return_index=True)
    values[curves] = column[filled[first]]
    if (odd := filled[values[curve[filled]] != column[filled]]).size:
        raise origin.error(
            f"{quote(column[odd[0]].item())} differs from the {values[curve[odd[0]]]:.12g} given "
            "earlier for this curve; give one response, certainty and covariate for each curve.",
            places[odd[0]],
        )
    return values
