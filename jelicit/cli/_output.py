"""Results go to standard output or a file; everything else goes to standard error."""

import json
import sys
from collections.abc import Iterable, Mapping
from enum import IntEnum
from pathlib import Path
from typing import Any

from jelicit._core.errors import JelicitError
from jelicit._core.storage import check_writable
from jelicit._core.text import plain

Record = Mapping[Any, Any]
_MOST_MESSAGES = 20


class Exit(IntEnum):
    OK = 0
    BAD_INPUT = 1
    USAGE = 2
    NOT_CONVERGED = 3
    INTERRUPTED = 130
    PIPE_CLOSED = 141


def tell(message: str) -> None:
    print("jelicit:", *message.split(), file=sys.stderr)


def tell_all(messages: Iterable[str | None]) -> None:
    """Say each distinct message once, up to a screenful."""
    distinct = list(dict.fromkeys(filter(None, messages)))
    for message in distinct[:_MOST_MESSAGES]:
        tell(message)
    if len(distinct) > _MOST_MESSAGES:
        tell(f"...and {len(distinct) - _MOST_MESSAGES:,} more like these.")


def check_outputs(out: Path | None, report: Path | None, *inputs: object) -> None:
    """Refuse, before any work, a path that cannot be written, holds an input or is named twice."""
    for path in filter(None, (out, report)):
        check_writable(path)
        for source in (Path(str(source)) for source in inputs if source is not None):
            if path.exists() and source.exists() and path.samefile(source):
                raise JelicitError(f"{path} is also an input, and would be lost; name another.")
    if out and report and out.resolve() == report.resolve():
        raise JelicitError(f"--out and --report both name {out}; give each its own file.")


def source_facts(file: Path, reading: Record, notes: Iterable[str]) -> dict[str, Any]:
    """What a report records of its input."""
    options = {name: value for name, value in reading.items() if value is not False}
    text = without_folder(file, "\n".join(dict.fromkeys(notes)))
    return {"File": file.name, "Read with": options, "Notes": text}


def without_folder(file: Path, message: str) -> str:
    """The folder stays private, since reports are shared."""
    return message.replace(str(file), file.name)


def print_json(document: Any) -> None:
    print(json.dumps(plain(document), indent=2, allow_nan=False))
