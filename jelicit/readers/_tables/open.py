"""From a path or a data frame to a table."""

import os
from pathlib import Path
from typing import Any, TypedDict

from jelicit._core.cells import label
from jelicit._core.errors import JelicitError
from jelicit.readers._tables.table import HeaderScore, Origin, Table


class TableOptions(TypedDict, total=False):
    """What any table may need said about it."""

    sheet: str | None
    encoding: str | None
    decimal: str | None


def readable_file(source: str | os.PathLike[str]) -> Path:
    """The path of an existing file that holds something."""
    path = Path(source)
    origin = Origin(label(str(source)))
    try:
        if path.exists() and not path.is_file():
            raise origin.error("it is not a regular file; give the path of a saved file.")
        with path.open("rb") as file:
            if not file.read(1):
                raise origin.error("the file is empty; save or export it again.")
    except OSError as error:
        raise origin.error(f"{(error.strerror or str(error)).lower()}; check the path.") from None
    return path


def open_table(
    source: Any,
    score: HeaderScore,
    sheet: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
) -> Table:
    """Open a file by its extension, or wrap a data frame. Each kind loads only its own library."""
    if decimal not in (None, ".", ","):
        raise JelicitError(f"The decimal mark cannot be {decimal!r}; give '.' or ','.")
    if isinstance(source, str | os.PathLike):
        table = _open_file(readable_file(source), score, sheet, encoding)
    elif hasattr(source, "iloc") and hasattr(source, "columns"):
        from jelicit.readers._tables.frames import frame_table

        table = frame_table(source)
    else:
        raise JelicitError(
            f"Cannot read a {type(source).__name__} as a table; give a path or a pandas DataFrame."
        )
    table.decimal = decimal
    return table


def _open_file(path: Path, score: HeaderScore, sheet: str | None, encoding: str | None) -> Table:
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xlsm"):
        from jelicit.readers._tables.workbook import WorkbookTable

        return WorkbookTable(path, score, sheet)
    if suffix in (".parquet", ".pq"):
        from jelicit.readers._tables.frames import parquet_table

        return parquet_table(path)
    from jelicit.readers._tables.delimited import DelimitedTable

    return DelimitedTable(path, score, encoding)
