"""Tables of experts' judgements about sets of proportions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, Unpack

import numpy as np

from jelicit._core.cells import key, listing, quote
from jelicit._core.errors import JelicitError
from jelicit._core.text import joined
from jelicit.readers import judgements
from jelicit.readers._tables.names import TOTAL_NAMES
from jelicit.readers.judgements import Answer, Errors, JudgementOptions, read_answers, stack

if TYPE_CHECKING:
    from jelicit._judgements.judgements import Judgements

Scale = Literal["fraction", "percent"]
_WHOLE: dict[Scale, float] = {"fraction": 1.0, "percent": 100.0}


@dataclass(frozen=True)
class ProportionSet:
    """What one expert said about proportions that sum to 1: an answer for each category.

    The answers are fractions, whichever `scale` the table used. `problem` is the reason why
    the set cannot be fitted, if any; `faulty` says that the table is to blame for it.
    """

    expert: str
    set: str
    round: str
    answers: list[Answer] = field(repr=False)
    scale: Scale | None = None
    problem: str | None = None
    faulty: bool = False

    @property
    def name(self) -> str:
        """The labels that the table has, joined."""
        return joined(self.expert, self.set, self.round)

    @property
    def categories(self) -> list[str]:
        return [answer.category for answer in self.answers]

    @property
    def judgements(self) -> "Judgements":
        """Shape (categories, m), for `fit_dirichlet`."""
        if self.problem:
            raise JelicitError(self.problem)
        return stack(self.answers)


@dataclass(frozen=True)
class Panel:
    """The experts who judged the same categories of one set, in one round."""

    set: str
    round: str
    categories: list[str]
    members: list[ProportionSet] = field(repr=False)

    @property
    def experts(self) -> list[str]:
        return [member.expert for member in self.members]

    @property
    def judgements(self) -> "Judgements":
        """Shape (experts, categories, m), for `fit_dirichlet`."""
        answers = [answer for member in self.members for answer in member.answers]
        return stack(answers, (len(self.members), len(self.categories)))


@dataclass(frozen=True)
class ProportionTable:
    """The sets in a table, in its order, and notes on what was left unread."""

    sets: list[ProportionSet] = field(repr=False)
    notes: list[str]

    @property
    def panels(self) -> list[Panel]:
        """The sets without a problem, grouped, with their categories in one order."""
        panels: dict[tuple[str, str, frozenset[str]], Panel] = {}
        for member in self.sets:
            if member.problem is None:
                panel = panels.setdefault(
                    (member.set, member.round, frozenset(member.categories)),
                    Panel(member.set, member.round, member.categories, []),
                )
                answers = {answer.category: answer for answer in member.answers}
                ordered = [answers[category] for category in panel.categories]
                panel.members.append(replace(member, answers=ordered))
        return list(panels.values())


def read_proportions(
    source: Any,
    *,
    scale: Scale | None = None,
    errors: Errors = "raise",
    **options: Unpack[JudgementOptions],
) -> ProportionTable:
    """Read judgements about proportions, a set for each expert, question and round.

    Parameters
    ----------
    source : path or pandas.DataFrame
        Any layout that `read_judgements` takes, with a category for each judgement.
    scale : {"fraction", "percent"}, optional
        By default each set as a whole shows its scale: its medians sum to about 1 or about 100.
    errors : {"raise", "keep"}
        Whether a faulty set stops the reading, or is kept with its `problem`.
    **options
        As for `read_judgements`.

    Examples
    --------
    >>> import pandas as pd
    >>> frame = pd.DataFrame({"category": ["a", "b"], "Q1": [20, 60], "Q3": [40, 80]})
    >>> read_proportions(frame).sets[0].judgements.values
    array([[0.2, 0.4],
           [0.6, 0.8]])
    """
    if scale not in (None, *_WHOLE):
        raise JelicitError(f"The scale cannot be {scale!r}; give 'fraction' or 'percent'.")
    table = read_answers(source, "category", **options)
    groups: dict[tuple[str, str, str], list[Answer]] = {}
    for answer in table.answers:
        groups.setdefault((answer.expert, answer.set, answer.round), []).append(answer)
    sets = [_as_set(ProportionSet(*labels, answers), scale) for labels, answers in groups.items()]
    judgements.raise_problems(sets, errors)
    return ProportionTable(sets, table.notes + _missing_categories(sets))


def _as_set(given: ProportionSet, scale: Scale | None) -> ProportionSet:
    spoilt = sorted((a for a in given.answers if a.problem), key=lambda answer: not answer.faulty)
    if spoilt:
        return replace(given, problem=spoilt[0].problem, faulty=spoilt[0].faulty)
    try:
        _check_categories(given.answers)
        scale = scale or _scale(given.answers)
        return replace(given, scale=scale, answers=[_as_fractions(a, scale) for a in given.answers])
    except JelicitError as error:
        return replace(given, problem=str(error), faulty=True)


def _check_categories(answers: Sequence[Answer]) -> None:
    if len(answers) < 2:
        raise JelicitError(
            f"{answers[0].place}: this is the only category of its set; give two or more, naming "
            "their column with --category, or use `jelicit fit` for a single quantity."
        )
    for answer in answers:
        if key(answer.category) in TOTAL_NAMES[:5]:
            raise JelicitError(
                f"{answer.place}: {quote(answer.category)} is a summary, not a category; remove it."
            )


def _scale(answers: Sequence[Answer]) -> Scale:
    """One scale for the whole set. A set that seems to mix the two is refused."""
    middles = [float(np.interp(0.5, a.probs, a.values)) if a.values else 0.0 for a in answers]
    total = sum(middles)
    signed = any(answer.percent for answer in answers)
    mostly_above_one = 2 * sum(middle > 1 for middle in middles) > len(middles)
    if not (signed or total > 10 or mostly_above_one):
        return "fraction"
    # A rare category in percent, such as 0.1, 0.5, 1, looks like fractions. The sum tells.
    small = [
        (answer, middle)
        for answer, middle in zip(answers, middles, strict=True)
        if not answer.percent and max(answer.values, default=0) <= 1
    ]
    as_fractions = total + 99 * sum(middle for _, middle in small)
    if total < 90 and abs(as_fractions - 100) < abs(total - 100):
        raise JelicitError(
            f"{small[0][0].place}: {quote(small[0][0].category)} seems to be in fractions and the "
            "rest of its set in percent; use one scale, or give --scale percent."
        )
    return "percent"


def _as_fractions(answer: Answer, scale: Scale) -> Answer:
    whole = 100.0 if answer.percent else _WHOLE[scale]
    for value in answer.values:
        if not 0 <= value <= whole:
            raise JelicitError(
                f"{answer.place}: {quote(answer.category)} has the value {value:.12g}, outside "
                f"0 to {whole:g}; correct it, or give --scale if the scale is not {scale}."
            )
    # The outer bins of a roulette only show where the expert could put chips.
    limits = (answer.lower, answer.upper)
    if not answer.binned and (
        limits[0] not in (0, -math.inf) or limits[1] not in (whole, math.inf)
    ):
        raise JelicitError(
            f"{answer.place}: {quote(answer.category)} has the limits {limits[0]:g} and "
            f"{limits[1]:g}, and a Dirichlet's marginals run from 0 to {whole:g}; use those limits."
        )
    # Rounding makes 0.9% the same number as 0.009.
    values = answer.values if whole == 1 else [float(f"{v / whole:.15g}") for v in answer.values]
    return replace(answer, values=values, lower=0.0, upper=1.0)


def _missing_categories(sets: Sequence[ProportionSet]) -> list[str]:
    """Name experts who judged only part of what another expert did, as a lost row would cause."""
    fullest: dict[str, ProportionSet] = {}
    for member in sets:
        if len(member.answers) > len(fullest.setdefault(member.set, member).answers):
            fullest[member.set] = member
    notes = []
    for member in sets:
        every, own = fullest[member.set].categories, set(member.categories)
        if member.problem is None and own < set(every):
            lacking = listing(category for category in every if category not in own)
            notes.append(f"{quote(member.name)} has no judgement of {lacking}, which others have.")
    return notes
