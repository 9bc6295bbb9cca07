"""Where finished parts are kept: in memory, or in a folder that a later run resumes."""

import hashlib
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jelicit._core import storage
from jelicit._core.arrays import Floats
from jelicit._core.errors import JelicitError
from jelicit._core.storage import StrPath, format_header, make_folder, read_json, write_json
from jelicit.study import result as output
from jelicit.study._config import Plan
from jelicit.study._parts import DECISIVE_PACKAGES, Computed, Part, versions
from jelicit.study._tally import FIELDS

_RECORD, _PART, _VALUES = "jelicit study", "jelicit study part", "jelicit study replicates"
_VERSION = 1


class InMemory:
    """Parts that last as long as the result does."""

    def __init__(self, design: Plan, part_size: int) -> None:
        self.part_size, self.versions = part_size, versions()
        self._design = design
        self._tallies: dict[Part, Floats] = {}
        self._frames: dict[Part, pd.DataFrame] = {}

    def has(self, part: Part, with_values: bool) -> bool:
        return False

    def tally(self, part: Part) -> Floats | None:
        return self._tallies.get(part)

    def add(self, outcome: Computed) -> None:
        self.require_versions(outcome.versions, "A worker")
        kept = outcome.values
        self._write(outcome, None if kept is None else self._frame(outcome, kept))

    def require_versions(self, found: Mapping[str, str], who: str) -> None:
        for name in DECISIVE_PACKAGES:
            if found[name] != self.versions.get(name):
                raise JelicitError(
                    f"{who} has {name} {found[name]}, and the study began with "
                    f"{self.versions.get(name)}; install that, or begin again in another folder."
                )

    def reader(self) -> Callable[[], pd.DataFrame] | None:
        frames = [self._frames[part] for part in sorted(self._frames)]
        return (lambda: pd.concat(frames, ignore_index=True)) if frames else None

    def finish(self, result: output.StudyResult) -> None:
        pass

    def _write(self, outcome: Computed, frame: pd.DataFrame | None) -> None:
        self._tallies[outcome.part] = outcome.tally
        if frame is not None:
            self._frames[outcome.part] = frame

    def _frame(self, outcome: Computed, kept: Floats) -> pd.DataFrame:
        part, rules = outcome.part, self._design.config["rules"]
        cell, index = self._design.cells[part.cell], np.arange(part.start, part.stop)
        columns = {
            **cell.levels,
            "replicate": np.repeat(index, len(rules)),
            "rule": pd.Categorical.from_codes(np.tile(range(len(rules)), len(index)), rules),
        }
        values = dict(zip(cell.scores, kept, strict=True))
        for name in self._design.config["scores"]:
            column = values[name].T.ravel() if name in values else np.nan
            columns[name] = np.sqrt(column) if is_rooted(name) else column
        return pd.DataFrame(columns)


class OnDisk(InMemory):
    """Parts on disk, beside a record of the study that they belong to."""

    def __init__(self, path: StrPath, design: Plan, part_size: int) -> None:
        super().__init__(design, part_size)
        self._path = Path(path).resolve()
        functions = {d.name: d.fingerprint for d in design.distortions}
        identity = design.config | {"distortions": functions}
        record = self._open(path, identity)
        self.part_size, self.versions = record["part_size"], record["versions"]
        stamp = json.dumps([_decisive(record["config"]), self.part_size, self.versions])
        self._stamp = hashlib.sha256(stamp.encode()).hexdigest()[:32]

    def _open(self, path: StrPath, identity: dict[str, Any]) -> dict[str, Any]:
        file = self._path / output.RECORD_FILE
        if not file.exists():
            if taken := [name for name in output.OWN_NAMES if (self._path / name).exists()]:
                raise JelicitError(
                    f"{path} holds {taken[0]} and no record of a study; name another folder."
                )
            make_folder(path)
            record = {"config": identity, "versions": self.versions, "part_size": self.part_size}
            write_json(file, _RECORD, _VERSION, record)
        record = _read_record(file)
        before = _decisive(record["config"] | output.implied(record["config"]))
        now = _decisive(identity)
        if changed := [key for key in before | now if before.get(key) != now.get(key)]:
            raise JelicitError(
                f"{path} holds a study with other {', '.join(changed)}; name another folder, or "
                f"restore the configuration that {output.RECORD_FILE} there records."
            )
        make_folder(self._path / output.PARTS_FOLDER)
        return record

    def has(self, part: Part, with_values: bool) -> bool:
        return self.tally(part) is not None and (not with_values or self._values(part).exists())

    def tally(self, part: Part) -> Floats | None:
        """None for a part that is missing, damaged or another study's, so that it is run again."""
        scores, rules = self._design.cells[part.cell].scores, self._design.config["rules"]
        try:
            saved = read_json(self._file(part), _PART, _VERSION)
            tally = np.array(saved["tally"], float).reshape(FIELDS, len(scores), len(rules))
            return tally if (saved["study"], saved["part"]) == (self._stamp, [*part]) else None
        except KeyError, TypeError, ValueError:
            return None

    def reader(self) -> Callable[[], pd.DataFrame] | None:
        folder = self._path / output.REPLICATES_FOLDER
        return (lambda: output.read_replicates(folder)) if folder.is_dir() else None

    def finish(self, result: output.StudyResult) -> None:
        result.save(self._path / output.RESULT_FILE)
        result.to_csv(self._path / output.SUMMARY_FILE)

    def _write(self, outcome: Computed, frame: pd.DataFrame | None) -> None:
        part = outcome.part
        if frame is not None:
            if self.reader() is None:
                # Until every part has its values, the study is unfinished again.
                (self._path / output.RESULT_FILE).unlink(missing_ok=True)
                make_folder(self._path / output.REPLICATES_FOLDER)
            frame.attrs.update(format_header(_VALUES, _VERSION).items())
            with storage.atomic_path(self._values(part)) as scratch:
                frame.to_parquet(scratch, index=False)
        content = {"study": self._stamp, "part": [*part], "tally": outcome.tally.tolist()}
        write_json(self._file(part), _PART, _VERSION, content)

    def _file(self, part: Part) -> Path:
        return self._path / output.PARTS_FOLDER / f"{part.name}.json"

    def _values(self, part: Part) -> Path:
        return self._path / output.REPLICATES_FOLDER / f"{part.name}.parquet"


def implied_by(folder: StrPath | None) -> dict[str, Any]:
    """The defaults of the study that a folder holds, where they are not today's."""
    if folder is None or not (file := Path(folder) / output.RECORD_FILE).is_file():
        return {}
    return output.implied(_read_record(file)["config"])


def _read_record(file: Path) -> dict[str, Any]:
    record = read_json(file, _RECORD, _VERSION)
    kinds = {"config": dict, "versions": dict, "part_size": int}
    if not all(isinstance(record.get(k), kinds[k]) for k in kinds) or record["part_size"] < 1:
        raise JelicitError(f"{file} is damaged; begin the study again in another folder.")
    return record


def is_rooted(score: str) -> bool:
    """Whether a score is a root mean square, whose replicates are tallied as squares."""
    return score.endswith("_rmse")


def _decisive(config: Mapping[str, Any]) -> dict[str, str]:
    """What the results depend on, as text, since the order of the factors counts."""
    return {key: json.dumps(value) for key, value in config.items() if key != "title"}
