"""Atomic, versioned files."""

import csv
import json
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from jelicit._core.errors import JelicitError
from jelicit._core.text import plain

StrPath = str | os.PathLike[str]


def check_writable(path: StrPath) -> None:
    """Raise now if `path` could not be written after a long computation."""
    _create_sibling(path).unlink()


@contextmanager
def atomic_path(path: StrPath) -> Iterator[Path]:
    """Yield a scratch file that replaces `path` only once the block has succeeded."""
    scratch = _create_sibling(path)
    target = Path(path).resolve()
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)
    except OSError as error:
        raise _unwritable(path, error.strerror or str(error)) from error
    finally:
        scratch.unlink(missing_ok=True)


def format_header(name: str, version: int) -> dict[str, str | int]:
    """The fields that identify a stored format."""
    return {"format": name, "format_version": version}


def check_format(header: Mapping[Any, Any], name: str, newest: int, path: StrPath) -> int:
    """Return the version of a stored file, or raise if this release cannot open it."""
    version = str(header.get("format_version"))
    if header.get("format") != name or not version.isdecimal():
        raise JelicitError(f"{path} is not a {name} file; give a file that jelicit saved as one.")
    if int(version) > newest:
        raise JelicitError(
            f"{path} has format version {version}, and this jelicit reads up to {newest}; "
            "upgrade jelicit."
        )
    return int(version)


def write_json(path: StrPath, name: str, version: int, content: Mapping[str, Any]) -> None:
    """Write strict JSON atomically, under a format header."""
    document = {**format_header(name, version), **content}
    text = json.dumps(document, ensure_ascii=False, allow_nan=False)
    with atomic_path(path) as scratch:
        scratch.write_text(text + "\n", encoding="utf-8")


def read_bytes(path: StrPath, most: int = -1) -> bytes:
    """A file's content, or its start."""
    try:
        with Path(path).open("rb") as file:
            return file.read(most)
    except OSError as error:
        raise JelicitError(f"Cannot read {path}: {error.strerror}; check the path.") from None


def read_json(path: StrPath, name: str, newest: int) -> dict[str, Any]:
    """Read what `write_json` wrote, header included."""
    content = read_bytes(path)
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise JelicitError(
            f"{path} is not a {name} file, or is damaged; give a whole file that jelicit saved."
        ) from error
    document = document if isinstance(document, dict) else {}
    check_format(document, name, newest, path)
    return document


def write_csv(
    records: Iterable[Mapping[Any, Any]], path: StrPath, columns: Sequence[str] = ()
) -> None:
    """Write records in full precision. The file appears only once it is whole."""
    with atomic_path(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        for index, record in enumerate(records):
            if index == 0:
                columns = columns or list(record)
                writer.writerow(map(_inert, columns))
            writer.writerow([_inert(plain(record.get(name))) for name in columns])


def _inert(value: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running a label as a formula."""
    if not isinstance(value, str):
        return value
    # Where the list separator is a semicolon, a spreadsheet starts a new cell after each one.
    parts = value.split(";")
    return ";".join("'" + p if p.lstrip().startswith(tuple("=+-@＝＋－＠")) else p for p in parts)


def _create_sibling(path: StrPath) -> Path:
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise _unwritable(path, "it is not a regular file")
    scratch = target.with_name(f".jelicit-{secrets.token_hex(6)}.tmp")
    try:
        scratch.touch(exist_ok=False)
    except OSError as error:
        raise _unwritable(path, error.strerror or str(error)) from error
    return scratch


def _unwritable(path: StrPath, reason: str) -> JelicitError:
    return JelicitError(f"Cannot write {path}: {reason}; name a file in a writable folder.")


def make_folder(path: StrPath) -> None:
    """Create a folder, unless it exists."""
    try:
        Path(path).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise JelicitError(
            f"Cannot make the folder {path}: {error.strerror}; name a writable folder."
        ) from None
