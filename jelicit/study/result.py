"""The result of a study."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jelicit._core.errors import JelicitError
from jelicit._core.storage import StrPath, read_json, write_csv, write_json
from jelicit._core.text import notebook_table

FORMAT, VERSION = "jelicit study result", 1
RESULT_FILE, SUMMARY_FILE, REPLICATES_FOLDER = "summary.json", "summary.csv", "replicates"
RECORD_FILE, PARTS_FOLDER = "study.json", "parts"
OWN_NAMES = (RECORD_FILE, PARTS_FOLDER, REPLICATES_FOLDER, RESULT_FILE, SUMMARY_FILE)
FIGURES = ("estimate", "mcse", "difference", "difference_mcse")
COLUMNS = ("rule", "score", *FIGURES, "replicates", "failures")


class Score(NamedTuple):
    """What a score measures, and its value for a perfect method: None if it has none."""

    description: str
    ideal: float | None = 0.0


@dataclass(frozen=True, eq=False, repr=False)
class StudyResult:
    """A finished study. `StudyResult.load` and `jelicit.load` read one from its output folder.

    Attributes
    ----------
    summary : DataFrame
        A row for each combination of factor levels, rule and score. Its columns are one for each
        factor, and then:

        - ``rule``: the rule for n or, in a Bliss study, the weighting.
        - ``score``: a key of `scores`. A score has no rows where it is undefined.
        - ``estimate``, ``mcse``: its value and Monte Carlo standard error. NaN if too few
          replicates could be fitted.
        - ``difference``, ``difference_mcse``: the estimate less that of the `baseline` rule, on
          the replicates that both fitted.
        - ``replicates``, ``failures``: how many were run, and how many of those gave no value.
    factors : dict
        Each factor's levels, in order: all numbers, all booleans or all labels. It may be empty.
    scores : dict of str to Score
        Each score's `description` and `ideal` value.
    config : dict
        The configuration, with the defaults filled in, as plain data.
    versions : dict of str to str
        The packages that computed the replicates.
    """

    summary: pd.DataFrame
    factors: dict[str, list[Any]]
    scores: dict[str, Score]
    config: dict[str, Any]
    versions: dict[str, str]
    _read_replicates: Callable[[], pd.DataFrame] | None = None

    @property
    def kind(self) -> str:
        """Either "dirichlet" or "bliss"."""
        return self.config["kind"]

    @property
    def title(self) -> str:
        """The question as the configuration states it; it may be empty."""
        return self.config["title"]

    @property
    def seed(self) -> int:
        """The seed from which every replicate follows."""
        return self.config["seed"]

    @property
    def rules(self) -> list[str]:
        """The rules for n, or the weightings, that were compared."""
        return list(self.config["rules"])

    @property
    def baseline(self) -> str:
        """The rule from which each ``difference`` is taken."""
        return self.config["baseline"]

    def table(self, score: str, column: str = "estimate") -> pd.DataFrame:
        """One score, with a row for each combination of levels and a column for each rule."""
        for name, known in [(score, self.scores), (column, COLUMNS[2:])]:
            if name not in known:
                raise JelicitError(f"This study has no {name!r}; use one of {', '.join(known)}.")
        rows = self.summary[self.summary["score"] == score]
        cells = rows[rows["rule"] == self.baseline].set_index(list(self.factors) or "score").index
        values = rows[column].to_numpy().reshape(len(cells), -1)
        return pd.DataFrame(values, cells, pd.Index(self.rules, name="rule"))

    def replicates(self) -> pd.DataFrame:
        """A row for each combination of levels, replicate and rule, and a column for each score."""
        if self._read_replicates is None:
            raise JelicitError(
                "The values of each replicate were not kept; run the study again with "
                "keep_replicates=True, or --keep-replicates."
            )
        return self._read_replicates()

    def to_frame(self) -> pd.DataFrame:
        """A copy of `summary`."""
        return self.summary.copy()

    def to_dict(self) -> dict[str, Any]:
        """Everything but the replicates, as plain data for JSON. NaN becomes None."""
        rows = self.summary.replace([np.inf, -np.inf], np.nan).astype(object)
        return {
            "config": self.config,
            "versions": self.versions,
            "factors": self.factors,
            "scores": {n: {"description": x[0], "ideal": x[1]} for n, x in self.scores.items()},
            "summary": rows.where(rows.notna(), None).to_dict("records"),
        }

    def save(self, path: StrPath) -> None:
        """Write `to_dict` as versioned JSON, atomically."""
        write_json(path, FORMAT, VERSION, self.to_dict())

    def to_csv(self, path: StrPath) -> None:
        """Write `summary` in full precision, atomically."""
        write_csv(self.to_dict()["summary"], path)

    @classmethod
    def load(cls, path: StrPath) -> "StudyResult":
        """Read a study's output folder, or a file that `save` wrote."""
        file, reader = Path(path), None
        if file.is_dir():
            file, kept = file / RESULT_FILE, (file / REPLICATES_FOLDER).resolve()
            if not file.exists():
                raise JelicitError(
                    f"{path} holds no finished study; run `jelicit study` with this --out folder."
                )
            reader = (lambda: read_replicates(kept)) if kept.is_dir() else None
        saved = read_json(file, FORMAT, VERSION)
        try:
            summary = pd.DataFrame(saved["summary"])[[*saved["factors"], *COLUMNS]]
            summary = summary.astype(dict.fromkeys(FIGURES, float))
            scores = {n: Score(x["description"], x["ideal"]) for n, x in saved["scores"].items()}
            config, versions = saved["config"] | implied(saved["config"]), saved["versions"]
            return cls(summary, saved["factors"], scores, config, versions, reader)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise JelicitError(f"{file} is damaged ({error!r}); run the study again.") from error

    def __repr__(self) -> str:
        design = " × ".join(f"{len(levels)} {name}" for name, levels in self.factors.items())
        return (
            f"StudyResult({self.kind}, {design or 'no factors'}, {len(self.rules)} rules, "
            f"{self.config['replicates']:,} replicates each)"
        )

    def _repr_html_(self) -> str:
        return notebook_table(self.summary)


def implied(config: dict[str, Any]) -> dict[str, Any]:
    """The settings that a saved configuration lacks, with the values under which it was run."""
    families = {"family": "gaussian", "fitted_family": "same", "random_intercepts": True}
    earlier: dict[Any, list[dict[str, Any]]] = {
        "dirichlet": [{"loss": "shelf", "verdict": "family"}],
        "bliss": [
            {"expert_level": "shared", "offset": 0.0},
            families | {"group_size": 1, "group_sd": 1.0},
        ],
    }
    stated, found = config | config.get("factors", {}), {}
    for settings in earlier.get(config.get("kind"), []):
        found |= {} if settings.keys() & stated else settings
    return found


def read_replicates(folder: Path) -> pd.DataFrame:
    """The kept values of every part, in order."""
    parts = [pd.read_parquet(file) for file in sorted(folder.glob("*.parquet"))]
    return pd.concat(parts, ignore_index=True)
