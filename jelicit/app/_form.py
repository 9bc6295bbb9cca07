"""What was typed into a form, and the slips in it, each with the field that it belongs beside."""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from jelicit._core.cells import CellError, Number, decimal_mark, label, parse_number, quote
from jelicit._core.errors import JelicitError
from jelicit.session import ConflictError
from jelicit.session.entries import CONTEXT, as_text


class SlipsError(Exception):
    """The form has `problems`, so nothing was done."""


class Upload(NamedTuple):
    """A file's name as the user knows it, and where Shiny put its content."""

    name: str
    path: Path

    def renamed(self, message: str) -> str:
        """A reader's message, about the user's file and not its temporary copy."""
        return message.replace(label(str(self.path)), label(self.name))


class Form:
    """Fields are read one at a time. A slip is noted, and `check` then raises for them all."""

    def __init__(
        self, fields: Mapping[str, Any], uploads: Mapping[str, Upload] | None = None
    ) -> None:
        self.fields, self.uploads = fields, uploads or {}
        self.problems: dict[str, str] = {}
        self.unfilled: set[str] = set()

    def refuse(self, name: str, problem: str) -> None:
        """Note a slip. A field's first stands."""
        self.problems.setdefault(name, problem)

    def check(self) -> None:
        if self.problems:
            raise SlipsError

    @contextmanager
    def about(self, name: str) -> Iterator[None]:
        """Do something with the fields read so far, and put any refusal beside this one."""
        self.check()
        try:
            yield
        except ConflictError:
            raise
        except JelicitError as error:
            message = str(error)
            for upload in self.uploads.values():
                message = upload.renamed(message)
            self.refuse(name, message)
        self.check()

    def text(self, name: str, required: bool = False) -> str:
        try:
            text = as_text(str(self.fields.get(name, "")), "text")
        except JelicitError as error:
            self.refuse(name, str(error))
            return ""
        if required and not text:
            self.unfilled.add(name)
            self.refuse(name, "Fill this in.")
        return text

    def ticked(self, name: str) -> bool:
        return bool(self.fields.get(name))

    def context(self) -> dict[str, str]:
        """The notes of step I."""
        return {name: self.text(name) for name in CONTEXT}

    def number(self, name: str, empty: float | None = None) -> float:
        """A number with either decimal mark; NaN after a slip."""
        return self._number(name, empty).value

    def fraction(self, name: str) -> float:
        """A number from 0 to 1, or a percentage with its sign."""
        value, percent = self._number(name, None)
        value = float(f"{value / 100:.15g}") if percent else value
        if 1 < value <= 100 and not percent:
            self.refuse(name, f"{value:g} is above 1; write {value / 100:g} or {value:g}%.")
        elif not 0 <= value <= 1:
            self.refuse(name, "Give a number from 0 to 1, or from 0% to 100%.")
        return math.nan if name in self.problems else value

    def _number(self, name: str, empty: float | None) -> Number:
        if not (text := self.text(name, required=empty is None)):
            return Number(math.nan if empty is None else empty)
        mark, in_doubt = decimal_mark([text], usual=".")
        if in_doubt:
            either = f"{text.replace(',', '')} or {text.replace(',', '.')}"
            self.refuse(name, f"{quote(text)} can be read two ways; write {either}.")
            return Number(math.nan)
        try:
            number = parse_number(text, mark)
        except CellError:
            number = Number(math.nan)
        if math.isnan(number.value):
            self.refuse(name, f"{quote(text)} is not a number.")
        return number

    def upload(self, name: str) -> Path:
        if name not in self.uploads:
            self.refuse(name, "Choose a file.")
        return self.uploads[name].path if name in self.uploads else Path()

    def options(self, *names: str) -> dict[str, Any]:
        """The readers' options that were filled in. Lists are typed as on the command line."""
        given: dict[str, Any] = {name: text for name in names if (text := self.text(name))}
        for name in given.keys() & {"probs", "grid", "scalars", "values"}:
            given[name] = re.split(r"\s*,\s*", given[name])
        for name in given.keys() & {"probs", "grid"}:
            items = Form(dict(enumerate(given[name])))  # pyright: ignore[reportArgumentType]
            read = items.fraction if name == "probs" else items.number
            given[name] = list(map(read, items.fields))
            for problem in items.problems.values():
                self.refuse(name, problem)
        return given
