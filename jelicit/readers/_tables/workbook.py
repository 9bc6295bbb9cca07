"""A sheet of an .xlsx workbook."""

import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jelicit._core.cells import Cell, Percentage, is_blank, key, label, listing, quote
from jelicit._core.errors import JelicitError
from jelicit.readers import limits
from jelicit.readers._tables import table
from jelicit.readers._tables.table import HeaderScore, Origin, Row, Table, find_header, reading


class WorkbookTable(Table):
    """The named sheet, or the only one that holds the expected table."""

    def __init__(self, path: Path, score: HeaderScore, sheet: str | None) -> None:
        book = Origin(label(str(path)))
        sheets = _read_sheets(path, book, sheet)
        origins = {name: Origin(f"{book.name}, sheet {quote(name)}") for name in sheets}
        found, faults = {}, []
        for name, rows in sheets.items():
            try:
                found[name] = find_header(rows, score, origins[name])
            except JelicitError as fault:
                faults.append(fault)
        if not found:
            raise faults[0] if faults else book.error("it has no sheets; add one with the table.")
        # A sheet an expert is common, so reading only the first would lose the others silently.
        known = [name for name, (points, _) in found.items() if points > 1]
        known = known or [name for name, (points, _) in found.items() if points] or list(found)
        if len(known) > 1:
            raise book.error(f"sheets {listing(known)} each hold a table; name one with --sheet.")
        self.origin = origins[known[0]]
        top, names = found[known[0]][1][0]
        self.header_row = top
        self._rows = [row for row in sheets[known[0]] if row[0] > top]
        width = max(len(cells) for _, cells in [(0, names), *self._rows])
        self.header = [label(name) for name in names] + [""] * (width - len(names))

    def raw_rows(self) -> Iterator[Row]:
        for row, cells in self._rows:
            yield row, cells + [""] * (len(self.header) - len(cells))


def _read_sheets(path: Path, book: Origin, wanted: str | None) -> dict[str, list[Row]]:
    try:
        import openpyxl
    except ImportError:
        raise book.error(
            "reading .xlsx needs the `excel` extra; run `pip install openpyxl`, or save as CSV."
        ) from None
    with reading(book, "an .xlsx workbook"), path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions, which hold no data
        if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > (
            limits.MAX_WORKBOOK_BYTES
        ):
            raise _too_large(book)
        sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
        if wanted is None:
            chosen = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
        elif not (chosen := [sheet for sheet in sheets if key(sheet.title) == key(wanted)]):
            titles = listing(sheet.title for sheet in sheets)
            raise book.error(f"there is no sheet {quote(wanted)}; give --sheet one of {titles}.")
        return {sheet.title: list(_read_rows(sheet, book)) for sheet in chosen}


def _read_rows(sheet: Any, book: Origin) -> Iterator[Row]:
    sheet.reset_dimensions()  # some writers state a size that would cut the sheet short
    total = 0
    for row, stored in enumerate(sheet.iter_rows(), 1):
        table.check_width(len(stored), book, row)
        total += len(stored) + 1
        if total > limits.MAX_WORKBOOK_BYTES // 10:
            raise _too_large(book)
        cells = [_as_shown(cell) for cell in stored]
        while cells and is_blank(cells[-1]):
            cells.pop()
        if cells:
            yield row, cells


def _as_shown(cell: Any) -> Cell:
    value = cell.value
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "" if value is None else str(value)
    if cell.number_format.endswith("%") and not cell.number_format.endswith("\\%"):
        return Percentage(f"{100 * value:.15g}%")  # Excel stores 55% as 0.55
    return value


def _too_large(book: Origin) -> JelicitError:
    return book.error(
        f"the workbook is over the limit of {limits.MAX_WORKBOOK_BYTES // 10**6} MB unpacked; "
        "save the table as CSV."
    )
