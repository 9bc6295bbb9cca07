"""Tables whose columns already have types: pandas data frames and Parquet files."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jelicit._core.cells import Cell, label
from jelicit.readers._tables.table import Chunk, Origin, Row, Table, check_width, reading

_CELLS_PER_BATCH = 4_000_000
_CELLS_PER_SLICE = 20_000


class FrameTable(Table):
    """Data frames of the same columns, one after another. Rows are counted from 1."""

    def __init__(
        self, origin: Origin, names: Sequence[Any], frames: Callable[[], Iterator[pd.DataFrame]]
    ) -> None:
        check_width(len(names), origin)
        if not len(names):
            raise origin.error("there is nothing in it; give a table with a header and rows.")
        self.origin = origin
        self.header = [label(_cell(name)) for name in names]
        self._frames = frames

    def raw_rows(self) -> Iterator[Row]:
        for first_row, frame in self._numbered():
            yield from _rows(first_row, frame)

    def chunks(self, texts: Sequence[int], numbers: Sequence[int]) -> Iterator[Chunk]:
        for first_row, frame in self._numbered():
            wanted = frame.iloc[:, list(numbers)]
            if all(dtype.kind in "fiub" for dtype in wanted.dtypes):
                values = wanted.to_numpy(dtype=float, na_value=np.nan)
                if not (np.isinf(values).any() or np.isnan(values).all(axis=1).any()):
                    names = [[label(_cell(cell)) for cell in frame.iloc[:, i]] for i in texts]
                    yield Chunk(first_row + np.arange(len(frame)), names, values)
                    continue
            yield from self._parse(self._regular(_rows(first_row, frame)), texts, numbers)

    def _numbered(self) -> Iterator[tuple[int, pd.DataFrame]]:
        first_row = 1
        for frame in self._frames():
            yield first_row, frame
            first_row += len(frame)


def frame_table(frame: pd.DataFrame) -> FrameTable:
    """A data frame, with its index as leading columns unless that only counts the rows."""
    if any(frame.index.names) or frame.index.dtype.kind not in "iu":
        names = [name or "" for name in frame.index.names]
        frame = pd.concat(
            [frame.index.to_frame(index=False), frame.reset_index(drop=True)], axis="columns"
        ).set_axis([*names, *frame.columns], axis="columns")
    step = _CELLS_PER_BATCH // max(1, frame.shape[1]) + 1
    return FrameTable(
        Origin("The data frame"),
        list(frame.columns),
        lambda: (frame.iloc[start : start + step] for start in range(0, len(frame), step)),
    )


def parquet_table(path: Path) -> FrameTable:
    """A Parquet file, read in batches."""
    from pyarrow import parquet

    origin = Origin(label(str(path)))
    with reading(origin, "a Parquet file"):
        names = parquet.read_schema(path).names
    # pandas stores an unnamed index last, under a name of its own.
    order = sorted(range(len(names)), key=lambda i: not names[i].startswith("__index_level_"))

    def frames() -> Iterator[pd.DataFrame]:
        with (
            reading(origin, "a Parquet file"),
            parquet.ParquetFile(path, pre_buffer=False, buffer_size=2**16) as file,
        ):
            for batch in file.iter_batches(_CELLS_PER_BATCH // len(names) + 1):
                batch.validate(full=True)
                yield batch.select(order).replace_schema_metadata().to_pandas()

    header = ["" if names[i].startswith("__index_level_") else names[i] for i in order]
    return FrameTable(origin, header, frames)


def _rows(first_row: int, frame: pd.DataFrame) -> Iterator[Row]:
    step = max(100, _CELLS_PER_SLICE // frame.shape[1])
    for start in range(0, len(frame), step):
        stored = frame.iloc[start : start + step].to_numpy(dtype=object)
        for row, cells in enumerate(stored, first_row + start):
            yield row, [_cell(cell) for cell in cells]


def _cell(value: Any) -> Cell:
    if isinstance(value, float | np.floating):
        return float(value)
    if isinstance(value, int | np.integer | np.bool_):
        return int(value)
    if isinstance(value, tuple):  # a column of a pivot table
        return " ".join(label(_cell(part)) for part in value)
    return "" if value is None or value is pd.NA or value is pd.NaT else str(value)
