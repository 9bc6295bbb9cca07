"""The grid that a wide table's headers spell out."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jelicit._core.arrays import Floats
from jelicit._core.cells import CellError, decimal_mark, key, listing, parse_number, quote
from jelicit.readers._tables.names import is_row_names
from jelicit.readers._tables.table import Origin, Place, Table

_HEADER = re.compile(
    r"(?P<prefix>(?:[^\W\d][^\d]*?|[^\W\d]\w*?[\s_.:=(\[])??)"
    r"(?P<number>(?:^[-−+]?\.?|[-−])?\d+(?:[.,]\d+|\s\d{3}(?!\d))*(?:[eE][-+]?\d+)?)"
    r"(?P<unit>(?:[^\d]{1,12}(?:(?<=[-−.^])\d\W?)?)?)"
)


class Point(NamedTuple):
    """A header such as `X900` or `900 nm`, in parts."""

    column: int
    prefix: str
    number: str
    unit: str


def grid_points(table: Table, taken: Collection[int | None], prefix: str | None) -> list[Point]:
    """The columns that make up the curve: the largest family of headers with one prefix."""
    families: dict[str, list[Point]] = {}
    for column, name in enumerate(table.header):
        match = len(name) < 80 and _HEADER.fullmatch(unicodedata.normalize("NFKC", name))
        # Saving a table twice from R leaves row names under both X and X.1.
        resaved = re.fullmatch(r"X\.\d", name) and "X" in table.header
        if match and column not in taken and not is_row_names(name) and not resaved:
            point = Point(column, *match.group("prefix", "number", "unit"))
            families.setdefault(point.prefix, []).append(point)
    if "X" in families and "X." in families:  # R turns -10 into X.10
        negatives = [p._replace(prefix="X", number=f"-{p.number}") for p in families.pop("X.")]
        families["X"] = sorted(families["X"] + negatives)
    if prefix is not None:
        named = [name for name in families if name.strip(" _.") == prefix.strip(" _.")]
        named = named or [name for name in families if key(name) == key(prefix)]
        if not named:
            raise table.header_error(
                f"no header is {quote(prefix)} followed by a number; "
                f"give --prefix one of {listing(families)}."
            )
        return families[named[0]]
    ranked = sorted(families, key=lambda name: -len(families[name]))
    if len(ranked) > 1 and len(families[ranked[1]]) >= min(5, len(families[ranked[0]])) > 1:
        examples = listing(table.header[families[name][0].column] for name in ranked[:2])
        raise table.header_error(
            f"headers like {examples} make two curves; choose one or more with --prefix."
        )
    return families[ranked[0]] if ranked else []


def grid_values(table: Table, points: Sequence[Point]) -> Floats:
    """The number in each header."""
    units = Counter(point.unit.strip(" _.()[]") for point in points)
    if len(units.keys() - {""}) > 1 or (len(units) > 1 and _odd_unit_is_out_of_place(points)):
        rare = min(units, key=lambda unit: (units[unit], not unit))
        odd = next(point for point in points if point.unit.strip(" _.()[]") == rare)
        raise table.header_error(
            f"{quote(table.header[odd.column])} is not written like the other grid points; "
            "correct it, or name the column with --id, --response or --scalars."
        )
    numbers = [point.number for point in points]
    # R writes points in headers even where the cells have decimal commas.
    mark, _ = decimal_mark(numbers, table.sample_mark([point.column for point in points]))
    values = np.empty(len(points))
    for index, point in enumerate(points):
        try:
            values[index] = parse_number(point.number, mark).value
        except CellError:
            raise table.header_error(
                f"{quote(table.header[point.column])} is not a grid point like the others; "
                "correct it, or remove the column if it is a repeat."
            ) from None
    _refuse_renamed_repeat(table, points)
    return _with_signs(table, points, values)


def checked_grid(grid: ArrayLike, size: int, origin: Origin) -> Floats:
    """A grid that the user gave: a value for each point, or the first and last of an even one."""
    try:
        values = np.asarray(grid, dtype=float).ravel()
    except TypeError, ValueError:
        values = np.array([np.nan])
    if len(values) == 2:
        values = np.linspace(values[0], values[1], size)
    if len(values) != size or not np.isfinite(values).all():
        raise origin.error(
            f"the curves have {size} points, and the grid is not {size} finite numbers; "
            "give --grid FIRST,LAST or a number for each point."
        )
    return values


def increasing_order(grid: Floats, origin: Origin, row: Place = None) -> np.ndarray:
    """The order that sorts a grid, which must have distinct points."""
    order = np.argsort(grid, kind="stable")
    if len(grid) < 2:
        raise origin.error("a curve needs two or more grid points; add them.", row)
    if (repeats := np.flatnonzero(np.diff(grid[order]) == 0)).size:
        raise origin.error(
            f"the grid point {grid[order[repeats[0]]]:.12g} appears twice; remove one of them.", row
        )
    return order


def _odd_unit_is_out_of_place(points: Sequence[Point]) -> bool:
    """A unit on the first or last header alone, as in `900 nm,902,904`, is only a label."""
    with_unit = [point for point in points if point.unit.strip(" _.")]
    return any(
        point not in (points[0], points[-1]) or point.unit[0] not in " ([" for point in with_unit
    )


def _refuse_renamed_repeat(table: Table, points: Sequence[Point]) -> None:
    """R and pandas read a second column called 900 as 900.1."""
    numbers = {point.number for point in points}
    fractions = [point for point in points if "." in point.number]
    if 4 * len(fractions) <= len(points) and all(
        point.number.endswith(".1") and point.number[:-2] in numbers - {"0"} for point in fractions
    ):
        for point in fractions:
            raise table.header_error(
                f"{quote(table.header[point.column])} looks like a renamed repeat of the grid "
                f"point {point.number[:-2]}; remove one of them, or give --grid."
            )


def _with_signs(table: Table, points: Sequence[Point], values: Floats) -> Floats:
    """In `band-900`, and in R's `X.900`, the mark before the number may or may not be a minus."""
    prefix = points[0].prefix
    if not (prefix == "X." or (prefix[-1:].isalpha() and (values < 0).all())):
        return values
    if all(before < after for before, after in pairwise(np.abs(values))):
        return np.abs(values)
    raise table.header_error(
        f"{quote(table.header[points[0].column])} could be a positive or a negative grid point; "
        "give --grid FIRST,LAST."
    )
