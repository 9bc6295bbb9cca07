"""Tables with a row for each curve."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from jelicit._core.arrays import Floats
from jelicit._core.cells import MISSING, is_infinite, is_number, key, label, listing, quote
from jelicit._core.errors import JelicitError
from jelicit.readers._curves.columns import Columns, find_by_first_word
from jelicit.readers._curves.grid import Point, checked_grid, grid_values, increasing_order
from jelicit.readers._curves.rows import CurveSource, is_monotone
from jelicit.readers._tables.names import GRID_NAMES, RESPONSE_NAMES

_MARKS = " _.:=()[]"


def wide_source(columns: Columns, points: Sequence[Point]) -> CurveSource:
    """`points` are the headers that look like grid values."""
    table, request = columns.table, columns.request
    columns.curve = [point.column for point in points]
    if len(points) < 2 and request.grid is not None:
        columns.curve = []
        columns.curve = columns.spare_numbers()
    _refuse_transposed(columns)
    if len(columns.curve) < 2:
        raise table.header_error(
            f"found no grid among {listing(table.header)}; head the columns with grid values, "
            "such as 900,902,904, or name a long table's columns with --id, --time and --value."
        )
    if request.grid is None:
        grid = grid_values(table, points)
        _refuse_data_as_header(columns, grid, points)
    else:
        grid = checked_grid(request.grid, len(columns.curve), table.origin)
        if len(points) == len(table.header) and all(map(is_number, table.header)):
            _refuse_data_as_header(columns, grid_values(table, points), points)
    order = increasing_order(grid, table.origin, table.header_row)
    _refuse_strays(columns, columns.curve, grid[order])
    columns.curve = [columns.curve[index] for index in order]
    columns.finish()
    source = columns.source(grid[order], columns.blocks)
    grid_name, curve_name = _names(points) if request.grid is None else (None, None)
    return replace(source, grid_name=grid_name, curve_name=curve_name)


def several_sources(columns: Columns, families: Sequence[Sequence[Point]]) -> CurveSource:
    """Several functional covariates, side by side. Each is called by its prefix."""
    table, grids, parts = columns.table, [], {}
    if columns.request.grid is not None:
        raise table.header_error(
            "several curves take their grids from the headers; leave out --grid."
        )
    for prefix, points in zip(columns.request.prefixes, families, strict=True):
        grid, name = grid_values(table, points), prefix.strip(_MARKS)
        if points[0].column in columns.curve:
            raise table.header_error(f"--prefix has {quote(name)} twice; give each curve once.")
        order = increasing_order(grid, table.origin, table.header_row)
        parts[name] = slice(len(columns.curve), len(columns.curve) + len(grid))
        columns.curve += [points[index].column for index in order]
        grids.append(grid[order])
    for grid, span in zip(grids, parts.values(), strict=True):
        _refuse_strays(columns, columns.curve[span], grid)
    columns.finish()
    return replace(columns.source(np.concatenate(grids), columns.blocks), parts=parts)


def _names(points: Sequence[Point]) -> tuple[str | None, str | None]:
    """What headers such as `day_1`, `900 nm` or `cca_1` call the grid and the curve."""
    word, unit = points[0].prefix.strip(_MARKS), max(point.unit.strip(_MARKS) for point in points)
    if key(word) in GRID_NAMES:
        return f"{word} ({unit})" if unit else word, None
    return unit or None, word if len(word) > 1 else None  # R heads a bare number with X


def _transposed(columns: Columns) -> JelicitError:
    return columns.table.header_error(
        "each column seems to be a curve; transpose the table, so that the header holds the "
        "grid and each row one curve, or else name the response with --response."
    )


def _refuse_transposed(columns: Columns) -> None:
    table = columns.table
    if columns.request.response is not None:
        return  # naming the response vouches for the layout
    first_cells = [label(cells[0]) for _, cells in table.sample]
    labels_a_response = sum(key(cell) in RESPONSE_NAMES for cell in first_cells) == 1
    if labels_a_response and len(first_cells) > 2 and columns.response is None:
        raise _transposed(columns)
    named_as_grid = find_by_first_word(table, GRID_NAMES, range(1, len(table.header))) == 0
    unclaimed = columns.response is None and 0 not in columns.taken()
    if named_as_grid and unclaimed and is_monotone(columns.top(0)):
        raise _transposed(columns)


def _refuse_data_as_header(columns: Columns, grid: Floats, points: Sequence[Point]) -> None:
    """Bare numbers in no order are more likely a row of data than a shuffled grid."""
    numbers = [point.number for point in points]
    if points[0].prefix or points[0].unit:
        return
    # A transposed table has the responses across the top, and the grid down the side.
    side = columns.top(0) if columns.response == 0 else np.empty(0)
    if (
        not columns.request.response
        and len(side) > 9
        and _is_even(side)
        and len(grid) > 2
        and not _is_even(grid, slack=0.5)
    ):
        raise _transposed(columns)
    if is_monotone(grid) or numbers == sorted(numbers):
        return
    if len(side) > 2 and is_monotone(side):
        raise _transposed(columns)
    if len(points) == len(columns.table.header):
        raise columns.table.header_error(
            "this row looks like data, not a header; add a header with 'y' and the grid values."
        )


def _is_even(values: Floats, slack: float = 0.01) -> bool:
    steps = np.diff(values)
    return bool(steps[0]) and np.allclose(steps, steps[0], rtol=slack, atol=0)


def _is_spoilt_point(name: str, grid: Floats) -> bool:
    """Whether a header next to the curve reads like a grid value with a slip in it."""
    if name in MISSING or name[0] == "#" or name[0].isdigit() or is_infinite(name):
        return True
    number = re.search(r"\d+(\.\d+)?", name)
    distance = np.abs(grid - float(number[0])).min() if number else 0
    return bool(0 < distance <= 1.5 * np.median(np.diff(grid)))


def _refuse_strays(columns: Columns, curve: list[int], grid: Floats) -> None:
    table = columns.table
    beside = range(min(curve) - 1, max(curve) + 2)
    for column in columns.spare_numbers() + [
        i for i in columns.spare() if i and not table.header[i]
    ]:
        name = table.header[column]
        stray = is_number(name) or (column in beside and _is_spoilt_point(name, grid))
        if stray and table.holds_numbers(column):
            raise table.header_error(
                f"column {column + 1} holds numbers, and its header {quote(name)} is no grid "
                "point; correct the header, or name the column with --id, --response or --scalars."
            )
    # Tools that name every column, as X1 or 0, give the row numbers a header like the grid's.
    for end, neighbour in ((curve[0], curve[1]), (curve[-1], curve[-2])):
        if (
            (end == 0 or len(table.sample) > 9)
            and columns.counts_rows(end)
            and not columns.counts_rows(neighbour)
        ):
            raise table.header_error(
                f"{quote(table.header[end])} only counts the rows, so it is no point on the "
                "curve; name it with --id, or remove it."
            )
