"""An append-only record that is saved before each step takes effect."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple, Self

from filelock import FileLock

from jelicit._core.errors import JelicitError
from jelicit._core.storage import StrPath, check_writable, read_json, write_json
from jelicit.session.entries import CONTEXT, Details, Entry, Finding, as_context, as_text

FORMAT, VERSION = "jelicit record", 2
# What follows from a finding's other numbers, by rules that a release may improve.
_DERIVED = ("words", "verdict", "p_value", "n")


class ConflictError(JelicitError):
    """The record's file holds steps that this copy has not seen. Nothing was written."""


class _Held(NamedTuple):
    """Where the record stands after a step."""

    state: Any
    context: Mapping[str, str]


_NOTHING = _Held(None, dict.fromkeys(CONTEXT, ""))


class _Step(NamedTuple):
    """What someone did and what followed from it: the unit that `undo` takes back."""

    numbers: range
    held: _Held


class Record[S]:
    """What every kind of elicitation shares: entries, context, undo and a file."""

    subject: ClassVar[str]

    def _apply(self, state: S | None, kind: str, details: Details) -> tuple[S, Sequence[Finding]]:
        """The state after a step, and the entries that follow from it. Raise to refuse it."""
        raise NotImplementedError

    def _begin(self, path: StrPath | None) -> None:
        self._path = None if path is None else Path(path).absolute()
        self._stored: list[dict[str, Any]] = []
        self._entries: list[Entry] = []
        self._steps: list[_Step] = []

    @property
    def path(self) -> Path | None:
        """The file that each step is saved to; None for a record in memory."""
        return self._path

    @property
    def entries(self) -> tuple[Entry, ...]:
        """Everything that happened, in order, with what was undone."""
        return tuple(self._entries)

    @property
    def context(self) -> dict[str, str]:
        """The title, expert, facilitator, purpose and training, as last amended."""
        return dict(self._steps[-1].held.context)

    @property
    def last_step(self) -> Entry | None:
        """The entry that `undo` would take back, with what followed from it."""
        return self._entries[self._steps[-1].numbers[0] - 1] if len(self._steps) > 1 else None

    @property
    def status(self) -> str:
        """How far the elicitation has come, in a few words."""
        return self._status(self._state)

    def _status(self, state: S) -> str: ...

    @property
    def _state(self) -> S:
        return self._steps[-1].held.state

    def amend(self, **context: str) -> None:
        """Add to the context of step I, or correct it. The earlier text stays in the record."""
        self._take("context", context=as_context(context))

    def note(self, text: str) -> None:
        """Record a remark."""
        self._take("note", text=as_text(text, "note"))

    def undo(self) -> None:
        """Take back the last step. Its entries stay in the record, marked as undone."""
        self._take("undo", of=self.last_step and self.last_step.number)

    def save(self, path: StrPath) -> None:
        """Write the record to a new file, and save every later step there."""
        target = Path(path).absolute()
        with _locked(target):
            if self._path is not None and target.resolve() == self._path.resolve():
                self._require_unchanged(target)
            else:
                require_new(target)
            self._save_beside(target)
            self._write(target, self._stored, self._steps[-1].held)
        self._path = target

    def _save_beside(self, path: Path) -> None:
        """Write any file that goes with the record."""

    def replay(self) -> Self:
        """A copy in memory, made by taking every step again and checking the numbers shown."""
        return self._replayed(self._stored, None)

    @classmethod
    def _replayed(cls, stored: Sequence[dict[str, Any]], path: StrPath | None) -> Self:
        record = cls.__new__(cls)
        record._begin(path)
        while not (done := len(record._stored)) or done < len(stored):
            try:
                record._retake(stored, done)
            except (LookupError, TypeError, ValueError, AttributeError) as error:
                cause = str(error) if isinstance(error, JelicitError) else f"{error!r}."
                raise JelicitError(
                    f"{path or 'The record'} is damaged at entry {done + 1}: {cause} Restore the "
                    "file from a copy."
                ) from error
        return record

    def _retake(self, stored: Sequence[dict[str, Any]], place: int) -> None:
        held, findings = self._outcome(stored[place]["kind"], _frozen(stored[place]["details"]))
        step = stored[place : place + 1 + len(findings)]
        if not _agree([(e["kind"], e["details"]) for e in step[1:]], findings):
            raise JelicitError("the numbers recorded after it are not those that it gives.")
        self._commit(step, held)
        for entry in self._entries[place:]:
            # Whatever is malformed should raise now, and not in a later report.
            _ = datetime.fromisoformat(entry.time), entry.summary

    def _outcome(self, kind: str, details: Details) -> tuple[_Held, Sequence[Finding]]:
        if (kind == "start") == bool(self._steps):
            raise JelicitError("A record starts once, with its first entry.")
        if kind == "undo":
            if self.last_step is None:
                raise JelicitError("There is nothing to undo.")
            return self._steps[-2].held, ()
        state, context = self._steps[-1].held if self._steps else _NOTHING
        findings: Sequence[Finding] = ()
        if kind not in ("context", "note"):
            state, findings = self._apply(state, kind, details)
        return _Held(state, {**context, **as_context(details.get("context", {}))}), findings

    def _take(self, kind: str, **details: Any) -> None:
        """Check a step, save it, and only then let it take effect."""
        details = _as_stored(details)
        held, findings = self._outcome(kind, _frozen(details))
        time = datetime.now().astimezone().isoformat(timespec="seconds")
        step = [
            {"time": time, "kind": name, "details": content}
            for name, content in [(kind, details), *_as_stored(findings)]
        ]
        if self._path is not None:
            with _locked(self._path):
                self._require_unchanged(self._path)
                self._write(self._path, self._stored + step, held)
        self._commit(step, held)

    def _commit(self, step: Sequence[dict[str, Any]], held: _Held) -> None:
        numbers = range(len(self._stored) + 1, len(self._stored) + 1 + len(step))
        self._entries += [
            Entry(number, entry["time"], entry["kind"], _frozen(entry["details"]))
            for number, entry in zip(numbers, step, strict=True)
        ]
        self._stored += step
        if step[0]["kind"] != "undo":
            self._steps.append(_Step(numbers, held))
            return
        for number in self._steps.pop().numbers:
            self._entries[number - 1] = replace(self._entries[number - 1], undone=True)

    def _require_unchanged(self, path: Path) -> None:
        if path.exists() and read_record(path).get("entries") != self._stored:
            raise ConflictError(
                f"{path} was changed elsewhere, so this step was not recorded; open it again."
            )

    def _write(self, path: Path, entries: list[dict[str, Any]], held: _Held) -> None:
        # The title and status let a list of records be shown without replaying each.
        heading = {"subject": self.subject, "title": held.context["title"]}
        heading["status"] = self._status(held.state)
        write_json(path, FORMAT, VERSION, heading | {"entries": entries})

    def __repr__(self) -> str:
        title = self.context["title"]
        return f"{type(self).__name__}({title!r}, {len(self._entries)} entries, {self.status})"


def read_record(path: StrPath) -> dict[str, Any]:
    """A record's file as stored."""
    return read_json(path, FORMAT, VERSION)


def require_new(path: Path) -> None:
    """Refuse to write over any file."""
    if path.exists() or path.is_symlink():
        raise ConflictError(f"{path} exists already; open it with `load`, or name a new file.")


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Keep other writers out between reading a record and replacing it."""
    check_writable(path)
    lock = FileLock(path.resolve().with_name(".jelicit.lock"), timeout=10)
    try:
        lock.acquire()
    except OSError as error:
        raise JelicitError(f"Cannot lock {path} ({error}); try again, or save elsewhere.") from None
    try:
        yield
    finally:
        lock.release()


def _as_stored(value: Any) -> Any:
    """Data as they will be read back, so that a replay starts from the same input."""

    def plain(item: Any) -> Any:
        return dict(item) if isinstance(item, Mapping) else item.tolist()

    try:
        return json.loads(json.dumps(value, default=plain, allow_nan=False))
    except ValueError:
        raise JelicitError(
            "This gives numbers that are not finite; use less extreme ones."
        ) from None


def _frozen(value: Any) -> Any:
    """JSON data that cannot be changed in place."""
    if isinstance(value, dict):
        return MappingProxyType({name: _frozen(item) for name, item in value.items()})
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _agree(recorded: Any, replayed: Any) -> bool:
    """Whether a finding holds what a replay gives, to within rounding and wording."""
    if isinstance(replayed, Mapping):
        checked = () if replayed.get("simulated") else replayed.keys() - _DERIVED
        return all(_agree(recorded[name], replayed[name]) for name in checked)
    if isinstance(replayed, list | tuple):
        return len(recorded) == len(replayed) and all(map(_agree, recorded, replayed))
    if isinstance(replayed, float):
        return math.isclose(recorded, replayed, rel_tol=1e-3, abs_tol=1e-6)
    return recorded == replayed
