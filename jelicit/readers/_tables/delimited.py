"""Text tables, read a block at a time so that size does not matter."""

import csv
import io
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import chardet
import clevercsv
import numpy as np

from jelicit._core.cells import MISSING, is_blank, is_number, label
from jelicit.readers import limits
from jelicit.readers._tables.table import Chunk, HeaderScore, Origin, Row, Table, find_header

# A few accents among numbers are too little to tell one 8-bit code page from another.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_BLOCK_CHARACTERS = 8_000_000
_DETECTION_BYTES = 8_000_000
_END = "\x1f"


class DelimitedTable(Table):
    """A file of comma-, semicolon- or tab-separated text."""

    def __init__(self, path: Path, score: HeaderScore, encoding: str | None) -> None:
        self.path = path
        self.origin = Origin(label(str(path)), "line")
        self.encoding = encoding or self._detect_encoding()
        self.delimiter = self._detect_delimiter()
        self.usual_mark = "," if self.delimiter == ";" else "."
        _, head = find_header(self._rows_after(0), score, self.origin)
        self.header_row, names = head[0]
        self._header_end = self.header_row + sum(str(name).count("\n") for name in names)
        self.header = [label(name) for name in names]
        self.header[0] = self.header[0].removeprefix("# ")  # as numpy.savetxt writes it
        if _lacks_row_name_header(head):
            self.header.insert(0, "")

    def raw_rows(self) -> Iterator[Row]:
        return self._rows_after(self._header_end)

    def chunks(self, texts: Sequence[int], numbers: Sequence[int]) -> Iterator[Chunk]:
        mark = self.sample_mark(numbers)
        for first_line, block in self._blocks(self._header_end):
            if chunk := self._parse_plain(first_line, block, texts, numbers, mark):
                yield chunk
            else:
                rows = self._regular(self._split(first_line, block))
                yield from self._parse(rows, texts, numbers)

    def _detect_encoding(self) -> str:
        with self.path.open("rb") as file:
            start = file.read(_DETECTION_BYTES)
        found = chardet.detect(start, max_bytes=_DETECTION_BYTES, include_encodings=_ENCODINGS)
        if found["encoding"] is None:
            raise self.origin.error(
                "this is a binary file, not a table; save it as CSV, .xlsx or Parquet."
            )
        return found["encoding"].replace("ascii", "utf-8")  # accents may come further on

    def _detect_delimiter(self) -> str:
        blocks = (io.StringIO(block) for _, block in self._blocks(0))
        lines = islice(filter(str.strip, chain.from_iterable(blocks)), 40)
        # Closing a quote that the cut left open keeps the next line from joining this one.
        starts = [line[:200].rstrip("\n").replace("\0", "") for line in lines]
        sample = "\n".join(start + '"' * (start.count('"') % 2) for start in starts)
        dialect = clevercsv.Detector().detect(sample, delimiters=[",", ";", "\t"])
        return (dialect and dialect.delimiter) or ","

    def _blocks(self, skip: int) -> Iterator[tuple[int, str]]:
        """Runs of whole rows after `skip` lines, each with the number of its first line."""
        line = skip + 1
        try:
            with self.path.open(encoding=self.encoding) as file:
                for _ in range(skip):
                    file.readline()
                while block := file.read(_BLOCK_CHARACTERS):
                    block += self._rest_of_row(file, block.count('"'))
                    yield line, block
                    line += block.count("\n")
        except UnicodeError, LookupError:
            raise self.origin.error(
                f"it is binary, or cannot be read as {self.encoding} text; save it as UTF-8 CSV, "
                "or name its encoding with --encoding."
            ) from None

    def _rest_of_row(self, file: io.TextIOBase, quotes: int) -> str:
        rest = []
        for _ in range(100):
            rest.append(file.readline(limits.MAX_LINE_CHARACTERS))
            if len(rest[-1]) == limits.MAX_LINE_CHARACTERS:
                raise self.origin.error(
                    f"a line is over the limit of {limits.MAX_LINE_CHARACTERS:,} characters; "
                    "write one row a line."
                )
            quotes += rest[-1].count('"')
            if quotes % 2 == 0:
                break
        return "".join(rest)

    def _rows_after(self, skip: int) -> Iterator[Row]:
        return chain.from_iterable(self._split(*block) for block in self._blocks(skip))

    def _split(self, first_line: int, block: str) -> Iterator[Row]:
        # An open quote swallows the end marker, where csv would silently swallow the last rows.
        lines = io.StringIO(f"{block}\n{_END}")
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True)
        line = first_line
        try:
            for cells in reader:
                if cells and cells[-1].endswith(f"\n{_END}"):
                    raise csv.Error
                if cells and cells != [_END]:
                    yield line, list(cells)
                line = first_line + reader.line_num
        except csv.Error:
            raise self.origin.error(
                "a quote opens here and does not close, or a cell is far too long; "
                "correct the row.",
                line,
            ) from None

    def _parse_plain(
        self, first_line: int, block: str, texts: Sequence[int], numbers: Sequence[int], mark: str
    ) -> Chunk | None:
        """Let Arrow parse a block of plain rows. Any other block is left to be read by cell."""
        import pyarrow as pa
        from pyarrow import csv as arrow

        block = block.rstrip("\n")
        if any(odd in block for odd in ("# ", ' "')) or block.count('"') % 2 or not block:
            return None
        types = {str(i): pa.string() for i in texts} | {str(i): pa.float64() for i in numbers}
        if len(types) < len(texts) + len(numbers):
            return None
        try:
            table = arrow.read_csv(
                pa.py_buffer(block.encode(errors="replace")),
                arrow.ReadOptions(
                    column_names=[str(i) for i in range(len(self.header))], block_size=4_000_000
                ),
                arrow.ParseOptions(delimiter=self.delimiter),
                arrow.ConvertOptions(
                    column_types=types,
                    include_columns=list(types),
                    null_values=list(MISSING),
                    decimal_point=mark,
                ),
                pa.system_memory_pool(),  # Arrow's own reserves a gigabyte of address space
            )
        except pa.ArrowInvalid:
            return None
        if len(table) != block.count("\n") + 1:
            return None  # an empty line or a cell of two lines would shift the line numbers
        values = np.empty((len(table), len(numbers)), order="F")
        for column, out in zip(numbers, values.T, strict=True):
            pieces = table[str(column)].chunks
            np.concatenate([piece.to_numpy(zero_copy_only=False) for piece in pieces], out=out)
        if np.isinf(values).any() or np.isnan(values).all(axis=1).any():
            return None
        return Chunk(
            places=first_line + np.arange(len(values)),
            texts=[_labels(table[str(i)].to_pylist()) for i in texts],
            numbers=values,
        )


def _labels(cells: list[str]) -> list[str]:
    cleaned = {cell: label(cell) for cell in set(cells)}
    return [cleaned[cell] for cell in cells]


def _lacks_row_name_header(head: list[Row]) -> bool:
    """R's write.table starts each row with a name and gives that column no header."""
    header, *rows = (cells for _, cells in head)
    if not rows or any(len(cells) != len(header) + 1 for cells in rows):
        return False
    names = [label(cells[0]) for cells in rows]
    counted = names == [str(i + 1) for i in range(len(names))]
    named = len(set(names)) == len(names) and not any(map(is_number, names))
    return (counted or named) and not all(is_blank(cells[-1]) for cells in rows)
