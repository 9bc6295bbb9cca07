"""What `jelicit dirichlet` and `jelicit fit` share: weights, the report and the exit status."""

import functools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import jelicit as je
from jelicit._core.errors import JelicitError
from jelicit.cli._options import NameList
from jelicit.cli._output import Exit, Record, source_facts, tell_all, without_folder

if TYPE_CHECKING:
    from jelicit._workflow.panels import Survey

Weights = Annotated[
    NameList, Parameter(help="The experts' weights in the pool, such as A=2,B=1. Equal by default.")
]


def expert_weights(
    given: Sequence[str] | None, experts: Iterable[str], pool: str | None
) -> dict[str, float]:
    """The weight of every expert in the table."""
    weights = dict.fromkeys(experts, 1.0)
    if given is None:
        return weights
    if pool is None:
        raise JelicitError("--weights is for a pool; give --pool too.")
    try:
        named = {name.strip(): float(w) for name, _, w in (text.rpartition("=") for text in given)}
    except ValueError:
        named = {"": 0.0}
    if "" in named or not all(0 <= weight < float("inf") for weight in named.values()):
        raise JelicitError("Give --weights as NAME=NUMBER with numbers from 0, such as A=2,B=1.")
    for name in named.keys() - weights.keys():
        raise JelicitError(f"--weights names '{name}', who is not in the table; correct the name.")
    for name in weights.keys() - named.keys():
        raise JelicitError(f"--weights leaves out '{name}'; give each expert a weight, even 0.")
    if not any(named.values()):
        raise JelicitError("--weights are all 0; give some expert a weight above 0.")
    return named


def write_page(survey: "Survey[Any]", report: Path | None, file: Path, reading: Record) -> None:
    if report:
        shared = survey.reworded(functools.partial(without_folder, file))
        je.report.write_report(shared, report, source=source_facts(file, reading, survey.notes))


def conclude(survey: "Survey[Any]") -> Exit:
    """Name each failure. An answer that is well written and says too little is only a finding."""
    tell_all(survey.notes)
    tell_all(survey.reasons)
    faulty = any(member.faulty for member in survey.members)
    return Exit.BAD_INPUT if faulty or not survey.fitted else Exit.OK
