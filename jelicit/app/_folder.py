"""The folder of records. No name from a browser is ever used as a path."""

import itertools
import re
import threading
from collections.abc import Callable
from datetime import date, datetime
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

from jelicit._core.errors import JelicitError
from jelicit._core.storage import StrPath, check_writable, make_folder
from jelicit.session.record import read_record

_NAMING = threading.Lock()


class Listed(NamedTuple):
    """A record as the list of records shows it."""

    name: str
    address: str
    title: str
    status: str
    changed: datetime


class Folder:
    def __init__(self, path: StrPath) -> None:
        self.path = Path(path).resolve()
        make_folder(path)
        check_writable(self.path / "record.json")

    def scratch(self) -> Path:
        """Where uploads lie while their tab is open."""
        (path := self.path / ".uploads").mkdir(mode=0o700, exist_ok=True)
        return path

    def _files(self) -> dict[str, Path]:
        # Saving through a link would write outside the folder.
        return {p.stem: p for p in self.path.glob("*.json") if p.is_file() and not p.is_symlink()}

    def find(self, name: str) -> Path:
        """The file of an existing record."""
        if (path := self._files().get(name)) is None:
            raise JelicitError(f"{self.path} has no record '{name}'; choose one from the list.")
        return path

    def add(self, title: str, save: Callable[[Path], None]) -> str:
        """Save a record under a new name that is made from its title. Return its address."""
        words = re.sub(r"[\W_]+", "-", title.casefold())[:40].strip("-")
        stem = f"{date.today()}-{words or 'record'}"
        with _NAMING:
            taken = {path.name.partition(".")[0].casefold() for path in self.path.iterdir()}
            names = (stem if n == 1 else f"{stem}-{n}" for n in itertools.count(1))
            name = next(name for name in names if name not in taken)
            save(self.path / f"{name}.json")
        return _address(name)

    def listing(self, subject: str) -> list[Listed]:
        """The records of one kind, latest first. A file that cannot be read is listed as such."""
        found = []
        for name, path in self._files().items():
            name = name.encode(errors="replace").decode()
            try:
                document = read_record(path)
                if document["subject"] != subject:
                    continue
                title, status = str(document["title"]), str(document["status"])
            except JelicitError, KeyError:
                title, status = "", "not a readable record"
            changed = datetime.fromtimestamp(path.stat().st_mtime)
            found.append(Listed(name, _address(name), title or name, status, changed))
        return sorted(found, key=lambda record: record.changed, reverse=True)


def _address(name: str) -> str:
    return f"?{urlencode({'record': name})}"
