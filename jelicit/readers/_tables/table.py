"""A header and the rows below it, whatever kind of file holds them."""

import statistics
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import SupportsInt

import numpy as np
import numpy.typing as npt

from jelicit._core.arrays import Floats
from jelicit._core.cells import (
    Cell,
    CellError,
    decimal_mark,
    is_blank,
    is_number,
    key,
    label,
    listing,
    parse_number,
    quote,
)
from jelicit._core.errors import JelicitError
from jelicit.readers import limits

Row = tuple[int, list[Cell]]
Place = SupportsInt | None
# How much a row looks like the header of the expected layout; 0 when nothing in it is known.
HeaderScore = Callable[[list[str]], int]

NOTE_NAMES = ("note", "notes", "comment", "comments", "rationale", "remark", "remarks")
HEAD_ROWS = 80
_CELLS_PER_CHUNK = 200_000


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows: their places, the columns wanted as text and those wanted as numbers."""

    places: npt.NDArray[np.integer]
    texts: list[list[str]]
    numbers: Floats
    percent: npt.NDArray[np.bool_] | None = None


@dataclass(frozen=True)
class Origin:
    """What messages call a source and its rows."""

    name: str
    unit: str = "row"

    def place(self, row: Place = None, column: str | None = None) -> str:
        parts = [self.name]
        if row is not None:
            parts.append(f"{self.unit} {int(row)}")
        if column is not None:
            parts.append(f"column {quote(column)}")
        return ", ".join(parts)

    def error(self, text: object, row: Place = None, column: str | None = None) -> JelicitError:
        return JelicitError(f"{self.place(row, column)}: {text}")


class Table(ABC):
    """A table that can be read any number of times."""

    origin: Origin
    header: list[str]
    header_row: Place = None
    usual_mark = "."
    decimal: str | None = None

    @abstractmethod
    def raw_rows(self) -> Iterator[Row]:
        """The rows below the header, as stored."""

    def rows(self) -> Iterator[Row]:
        """The rows that hold something, each as wide as the header."""
        return self._regular(self.raw_rows())

    def all_rows(self, most_cells: int, too_many: str) -> list[Row]:
        """`rows`, in memory."""
        rows = list(islice(self.rows(), most_cells // len(self.header) + 1))
        if len(rows) * len(self.header) > most_cells:
            raise self.origin.error(too_many)
        return rows or self.sample

    def chunks(self, texts: Sequence[int], numbers: Sequence[int]) -> Iterator[Chunk]:
        """Some columns of every row, a block of rows at a time."""
        return self._parse(self.rows(), texts, numbers)

    @cached_property
    def sample(self) -> list[Row]:
        """The first rows. A table without rows is refused here."""
        rows = list(islice(self.rows(), HEAD_ROWS))
        if not rows:
            raise self.header_error("there are no rows below the header; add the data.")
        return rows

    def header_error(self, text: object) -> JelicitError:
        return self.origin.error(text, self.header_row)

    def column(self, name: str, option: str) -> int:
        """The column that the user named with `option`."""
        name = label(name)
        found = [i for i, cell in enumerate(self.header) if cell == name]
        found = found or [i for i, cell in enumerate(self._keys) if cell == key(name) != ""]
        if not found:
            raise self.header_error(
                f"there is no column {quote(name)}; give {option} one of {listing(self.header)}."
            )
        return self._only(found)

    def find(self, names: Iterable[str], taken: Collection[int | None] = ()) -> int | None:
        """The column under the first of the usual `names` that the header has."""
        for name in names:
            if found := [i for i, cell in enumerate(self._keys) if cell == name and i not in taken]:
                return self._only(found)
        return None

    def holds_numbers(self, column: int) -> bool:
        """Whether most filled cells at the top of a column are numbers."""
        cells = [cells[column] for _, cells in self.sample if not is_blank(cells[column])]
        return 2 * sum(map(is_number, cells)) > len(cells)

    def mark(self, rows: Sequence[Row], columns: Sequence[int]) -> str:
        """The decimal mark of the numbers in `columns`, decided once for all of them."""
        if self.decimal:
            return self.decimal
        every_cell = (cells[column] for _, cells in rows for column in columns)
        mark, doubtful = decimal_mark(every_cell, self.usual_mark)
        if doubtful is None:
            return mark
        row = next(row for row, cells in rows if doubtful in cells)
        raise self.origin.error(
            f"{quote(doubtful)} could be a decimal or a number of thousands; "
            "give --decimal . or --decimal , to name the decimal mark.",
            row,
        )

    def sample_mark(self, columns: Sequence[int]) -> str:
        return self.mark(self.sample, columns)

    @cached_property
    def _keys(self) -> list[str]:
        return [key(cell) for cell in self.header]

    def _only(self, columns: list[int]) -> int:
        if len(columns) > 1:
            name = quote(self.header[columns[0]])
            raise self.header_error(f"two columns are called {name}; rename or remove one.")
        return columns[0]

    def _regular(self, rows: Iterable[Row]) -> Iterator[Row]:
        width = len(self.header)
        needed = max(
            (i + 1 for i, name in enumerate(self.header) if name and key(name) not in NOTE_NAMES),
            default=0,
        )
        for row, cells in rows:
            if all(map(is_blank, cells)) or _is_comment(cells, width):
                continue
            if len(cells) < needed:
                raise self.origin.error(
                    f"the row has {len(cells)} of the header's {needed} cells, so the file may "
                    "be cut short; complete or remove the row.",
                    row,
                )
            if not all(map(is_blank, cells[width:])):
                raise self.origin.error(
                    f"the row has {len(cells)} cells and the header {width}; name every column, "
                    "and put quotes round cells that contain the separator.",
                    row,
                )
            yield row, cells if len(cells) == width else (cells + [""] * width)[:width]

    def _parse(
        self, rows: Iterator[Row], texts: Sequence[int], numbers: Sequence[int]
    ) -> Iterator[Chunk]:
        while block := list(islice(rows, max(1, _CELLS_PER_CHUNK // len(self.header)))):
            # The top of the table may hold only whole numbers, which show no decimal mark.
            mark = self.mark(
                self.sample + [row for row in block if row[0] > self.sample[-1][0]], numbers
            )
            parsed = []
            for row, cells in block:
                for column in numbers:
                    try:
                        parsed.extend(parse_number(cells[column], mark))
                    except CellError as error:
                        raise self.origin.error(error, row, self.header[column]) from None
            pairs = np.array(parsed, dtype=float).reshape(len(block), len(numbers), 2)
            yield Chunk(
                places=np.array([row for row, _ in block]),
                texts=[[label(cells[column]) for _, cells in block] for column in texts],
                numbers=np.ascontiguousarray(pairs[..., 0]),
                percent=pairs[..., 1] > 0,
            )


def find_header(rows: Iterable[Row], score: HeaderScore, origin: Origin) -> tuple[int, list[Row]]:
    """Skip titles and notes. Return the header's score, and the first rows from the header on."""
    head: list[Row] = []
    for row, cells in rows:
        check_width(len(cells), origin, row)
        if not all(map(is_blank, cells)):
            head.append((row, cells))
        if len(head) == HEAD_ROWS:
            break
    if not head:
        raise origin.error("there is nothing in it; give a table with a header and rows.")
    filled = [sum(not is_blank(cell) for cell in cells) for _, cells in head]
    width = statistics.median_high(filled)
    scores = {}
    for index, (_, cells) in enumerate(head):
        if len(cells) > 1 and 2 * filled[index] >= width:
            scores[index] = score([label(cell) for cell in cells]), _spans_table(head, index)
            # Three numbers in a row are a grid or data, so no header comes after them.
            if sum(map(is_number, cells)) >= 3:
                break
    if not scores:
        raise origin.error(
            "found no table; separate the columns with commas, semicolons or tabs.", head[0][0]
        )
    best = max(scores, key=scores.__getitem__)
    return scores[best][0], head[best:]


def _spans_table(head: list[Row], index: int) -> bool:
    """Whether a row reaches as far as the table, or as R's header above named rows does."""
    ends = [_end(cells) for _, cells in head[index:]]
    shortfall = statistics.median_high(ends) - ends[0]
    if shortfall != 1:
        return shortfall <= 0
    cells, below = head[index][1], head[index + 1][1]
    above_data = not is_blank(below[0]) and ends[1] > ends[0] and any(map(is_number, below))
    return above_data and not any(map(is_number, cells))


def _end(cells: list[Cell]) -> int:
    return next(i + 1 for i in reversed(range(len(cells))) if not is_blank(cells[i]))


def check_width(columns: int, origin: Origin, row: Place = None) -> None:
    if columns > limits.MAX_COLUMNS:
        raise origin.error(
            f"{columns:,} columns is over the limit of {limits.MAX_COLUMNS:,}; thin the grid, "
            "or transpose the table if each column is a curve.",
            row,
        )


def _is_comment(cells: list[Cell], width: int) -> bool:
    first = cells[0]
    if not (isinstance(first, str) and first.lstrip().startswith("# ")):
        return False
    return len(cells) != width or not any(map(is_number, cells))


@contextmanager
def reading(origin: Origin, kind: str) -> Iterator[None]:
    """Zip, XML, Arrow and NumPy each raise errors of their own, of many types, on damage."""
    try:
        yield
    except JelicitError:
        raise
    except Exception as error:
        raise origin.error(
            f"it is damaged, cut short or not {kind}; save or copy it again."
        ) from error
