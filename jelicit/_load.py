"""Open anything that jelicit saved."""

import json
from pathlib import Path
from typing import Any

import jelicit as je
from jelicit._core import formats
from jelicit._core.errors import JelicitError
from jelicit._core.storage import StrPath, read_bytes, read_json


def load(path: StrPath) -> Any:
    """Read a result that its `save` method wrote, or the output folder of a study.

    Raises
    ------
    JelicitError
        If the file is missing, damaged, not jelicit's, or from a newer release.
    """
    start = b"" if Path(path).is_dir() else read_bytes(path, 40)
    if Path(path).is_dir() or b'"jelicit study' in start:
        return je.StudyResult.load(path)
    if start.startswith(b"\x89HDF"):
        from jelicit.bliss.posterior import load_netcdf

        return load_netcdf(path)
    if _is_record(path):
        return je.session.open_record(path)
    document = read_json(path, formats.FORMAT, formats.VERSION)
    try:
        return formats.decode(document)
    except (KeyError, TypeError, ValueError) as error:
        raise JelicitError(f"{path} is damaged ({error!r}); save the result again.") from error


def _is_record(path: StrPath) -> bool:
    try:
        return json.loads(Path(path).read_bytes())["format"] == "jelicit record"
    except ValueError, LookupError, TypeError, RecursionError:
        return False
