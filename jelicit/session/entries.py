"""The entries of a record, and the checks on the text that goes into them."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from jelicit._core.errors import JelicitError
from jelicit.session.history import summarise

Details = Mapping[str, Any]
Finding = tuple[str, Details]

CONTEXT = ("title", "expert", "facilitator", "purpose", "training")
MAX_NAME, MAX_TEXT = 100, 20_000


@dataclass(frozen=True)
class Entry:
    """One thing that happened.

    Attributes
    ----------
    number : int
        Its place in the record, from 1.
    time : str
        ISO 8601, with the offset from UTC.
    details : mapping
        What was said or shown, read-only.
    undone : bool
        Whether a later "undo" took it back.
    """

    number: int
    time: str
    kind: str
    details: Details
    undone: bool = False

    @property
    def summary(self) -> str:
        """The entry in words."""
        return summarise(self.kind, self.details)


def as_text(text: Any, what: str, most: int = MAX_TEXT) -> str:
    """Free text that UTF-8 can hold."""
    if not isinstance(text, str):
        raise JelicitError(f"The {what} is {text!r}; give text.")
    if len(text) > most:
        raise JelicitError(f"The {what} has {len(text):,} characters; use at most {most:,}.")
    return unicodedata.normalize("NFC", text.encode(errors="replace").decode()).strip()


def as_name(text: Any, what: str) -> str:
    """One line of text that is not empty."""
    name = " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", as_text(text, what, MAX_NAME)).split())
    if not name:
        raise JelicitError(f"The {what} is empty; fill it in.")
    return name


def as_context(given: Details) -> dict[str, str]:
    """The notes of step I."""
    if unknown := [name for name in given if name not in CONTEXT]:
        raise JelicitError(f"The context has no {unknown[0]!r}; use {', '.join(CONTEXT)}.")
    return {name: as_text(text, name) for name, text in given.items()}
