"""How far experts depend on one another."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, Unpack

import numpy as np

from jelicit._core.arrays import Floats
from jelicit._core.cells import Cell, CellError, is_blank, key, label, parse_number, quote
from jelicit._core.errors import JelicitError
from jelicit.readers import limits
from jelicit.readers._tables.names import is_row_names
from jelicit.readers._tables.open import TableOptions, open_table
from jelicit.readers._tables.table import Row, Table

_PAIR_VALUE_NAMES = ("dependence", "r", "correlation", "value")


def read_dependence(source: Any, experts: Sequence[Any], **options: Unpack[TableOptions]) -> Floats:
    """Read a dependence matrix, and put its rows and columns in the order of `experts`.

    Parameters
    ----------
    source : path or pandas.DataFrame
        A square table with experts' names across the top and down the side, of which one
        triangle is enough; or a row for each dependent pair: two names and a `dependence`.
    experts : sequence of str or PseudoData
        Whose dependence is wanted. A square table may hold other experts too.
    **options
        `sheet`, `encoding` and `decimal`, as for any table.

    Examples
    --------
    >>> import pandas as pd
    >>> pairs = pd.DataFrame({"expert": ["C"], "other": ["A"], "dependence": [0.5]})
    >>> read_dependence(pairs, ["A", "B", "C"])[0]
    array([1. , 0. , 0.5])
    """
    names = [label(getattr(expert, "name", expert) or "") for expert in experts]
    if not all(names) or len(set(names)) < len(names):
        raise JelicitError("Dependence is matched by name; give each expert a name of their own.")
    most = limits.MAX_DEPENDENT_EXPERTS
    if len(names) > most:
        raise JelicitError(f"Dependence is limited to {most:,} experts; give fewer.")
    known = {*map(key, names), *_PAIR_VALUE_NAMES}
    table = open_table(source, lambda cells: int(not known.isdisjoint(map(key, cells))), **options)
    too_many = f"it is over the limit of {most:,} experts; give fewer."
    rows = table.all_rows((most + 1) ** 2 * 2, too_many)
    roll = _Roll(names)
    named = sum(roll.locate(name) is not None for name in table.header)
    value = table.find(_PAIR_VALUE_NAMES) if named < len(names) else None
    if value is None:
        entries, unlisted = _square(table, rows, roll), np.nan
    else:
        entries, unlisted = _pairs(table, rows, roll, value), 0.0
    return _fill(table, list(entries), names, unlisted)


Entry = tuple[int, int, Cell, int, int]  # two experts' positions, the cell, its row and column


class _Roll:
    """The experts' names, matched exactly or else as R and spreadsheets respell them."""

    def __init__(self, names: list[str]) -> None:
        self.names = names
        self._exact = {name: index for index, name in enumerate(names)}
        self._respelt: dict[str, int | None] = {}
        for index, name in enumerate(names):
            for spelling in {key(name), key(re.sub(r"^(?=\d)", "X", name))} - {""}:
                self._respelt[spelling] = None if spelling in self._respelt else index

    def locate(self, written: str) -> int | None:
        """`Dr.A` is `Dr A`, and `X1` is `1`."""
        return self._exact[written] if written in self._exact else self._respelt.get(key(written))


def _square(table: Table, rows: Sequence[Row], roll: _Roll) -> Iterator[Entry]:
    across = {i: roll.locate(name) for i, name in enumerate(table.header)}
    spare = [i for i in across if across[i] is None]
    sides = [[roll.locate(label(cells[i])) for _, cells in rows] for i in spare[:2] + spare[-1:]]
    # Of R's row numbers and a column of names, the names come later.
    down = max(reversed(sides), key=lambda side: len(set(side) - {None}), default=[])
    filled = [i for i in across if table.header[i] and not is_row_names(table.header[i])]
    if set(down) <= {None} and len(rows) == len(filled):
        down = [across[i] for i in filled]  # without names at the side, rows follow the header
    for index, name in enumerate(roll.names):
        for where, found in (("column", list(across.values())), ("row", down)):
            if (count := found.count(index)) != 1:
                raise table.origin.error(
                    f"expert {quote(name)} has {count} {where}s; give each expert one row and one "
                    "column, named as in the pseudo-data."
                )
    for first, (row, cells) in zip(down, rows, strict=True):
        for column, second in across.items():
            if first is not None and second is not None:
                yield first, second, cells[column], row, column


def _pairs(table: Table, rows: Sequence[Row], roll: _Roll, value: int) -> Iterator[Entry]:
    columns = [i for i, name in enumerate(table.header) if i != value and not is_row_names(name)]
    if len(columns) < 2:
        raise table.header_error("each pair needs two names; add a column for each expert.")
    for row, cells in rows:
        found = [roll.locate(label(cells[column])) for column in columns[:2]]
        if found[0] is None or found[1] is None:
            unknown = quote(cells[columns[found.index(None)]])
            raise table.origin.error(f"{unknown} gave no pseudo-data; correct the name.", row)
        if is_blank(cells[value]):
            raise table.origin.error("the dependence is missing; fill it in.", row)
        yield found[0], found[1], cells[value], row, value


def _fill(table: Table, entries: Sequence[Entry], names: Sequence[str], unlisted: float) -> Floats:
    mark = table.mark([(row, [cell]) for _, _, cell, row, _ in entries], [0])
    matrix = np.full((len(names), len(names)), np.nan)
    for first, second, cell, row, column in entries:
        try:
            value, percent = parse_number(cell, mark)
            value /= 100 if percent else 1
            if np.isnan(value):
                continue
            if not 0 <= value <= 1:
                raise CellError(f"the dependence is {quote(cell)}; give a number from 0 to 1.")
            if first == second and value not in (0, 1):
                raise CellError(f"{quote(cell)} pairs an expert with themselves; make it 1.")
            if abs(matrix[first, second] - value) > 1e-9:
                raise CellError(
                    f"{quote(cell)} differs from the {matrix[first, second]:g} given for the same "
                    "two experts; make them equal, or leave one empty."
                )
        except CellError as error:
            raise table.origin.error(error, row, table.header[column]) from None
        matrix[first, second] = matrix[second, first] = value
    np.fill_diagonal(matrix, 1.0)
    matrix[np.isnan(matrix)] = unlisted
    if np.isnan(matrix).any():
        first, second = divmod(int(np.isnan(matrix).argmax()), len(names))
        raise table.origin.error(
            f"the dependence of {quote(names[first])} and {quote(names[second])} is missing; "
            "give 0 if they are independent."
        )
    return matrix
