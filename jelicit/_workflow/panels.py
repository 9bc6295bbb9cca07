"""From a table of judgements to fitted members, their panels and pools, and what failed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

import jelicit as je
from jelicit import readers
from jelicit._core.arrays import Names
from jelicit._core.errors import JelicitError
from jelicit._core.progress import Progress
from jelicit._core.text import joined
from jelicit._judgements.questions import FEEDBACK_PROBS
from jelicit._workflow.batches import QuantityFits, SetFits

if TYPE_CHECKING:
    from jelicit.dirichlet import DirichletFit, GeneralisedFit, TiltedFit
    from jelicit.univariate import Distribution, Fits

_BATCH = 4096


class Question(NamedTuple):
    """What a panel was asked. A label that the table lacks is empty."""

    set: str = ""
    quantity: str = ""
    round: str = ""


@dataclass(frozen=True)
class Member[B: (SetFits, QuantityFits)]:
    """One expert's answer as read, and its fit: row `index` of `batch`, if it was fit to try.

    `reason` says why it failed, if it did; `faulty`, that the table is to blame.
    """

    expert: str
    question: Question
    source: Any
    reason: str = ""
    faulty: bool = False
    percent: bool = False
    batch: B = None  # pyright: ignore[reportAssignmentType]
    index: int = 0

    @property
    def name(self) -> str:
        return joined(self.expert, *self.question)

    def cells(self, heading: str = "Quantity") -> dict[str, Any]:
        """The start of this member's row in a table."""
        return {"Expert": self.expert, heading: joined(*self.question)}


@dataclass(frozen=True)
class Pool:
    """The pool of one panel, with the weights of those who count; or the `reason` for none."""

    question: Question
    method: str
    weights: dict[str, float]
    prior: Any = None
    reason: str = ""


@dataclass(frozen=True)
class Survey[B: (SetFits, QuantityFits)]:
    """Every answer of a table, or of one panel, in its order."""

    members: list[Member[B]]
    notes: Sequence[str] = ()
    pools: Sequence[Pool] = ()

    @cached_property
    def fitted(self) -> list[Member[B]]:
        return [member for member in self.members if not member.reason]

    @cached_property
    def panels(self) -> list[Self]:
        """For each question, those whose answers were fit to try. Each has its pool, if any."""
        tried = [member for member in self.members if member.batch is not None]
        pools = {pool.question: [pool] for pool in self.pools}
        return [
            type(self)(members, (), pools.get(members[0].question, ()))
            for members in _grouped(tried, lambda member: (member.question, member.batch))
        ]

    @property
    def reasons(self) -> list[str]:
        return [part.reason for part in (*self.members, *self.pools) if part.reason]

    def reworded(self, change: Callable[[str], str]) -> Self:
        """With its messages changed, as when a file should go by another name."""
        members = [replace(member, reason=change(member.reason)) for member in self.members]
        pools = [replace(pool, reason=change(pool.reason)) for pool in self.pools]
        return type(self)(members, list(map(change, self.notes)), pools)

    def check_scale(self) -> None:
        """Refuse a panel whose answers cannot be compared."""

    def pool(self, method: str, weights: Sequence[float]) -> Pool:
        """Pool this survey, which is one panel. There is a weight for each member."""
        first, rows = self.members[0], [member.index for member in self.members]
        counted = {m.expert: w for m, w in zip(self.members, weights, strict=True) if w}
        return Pool(first.question, method, counted, first.batch.pool(rows, weights, method))

    def pooled(self, method: str | None, shares: Mapping[str, float]) -> Self:
        """With a pool of each panel, leaving out those who failed."""
        if method is None:
            return self
        pools, counted = [], [m for m in self.fitted if shares[m.expert]]
        for panel in type(self)(counted).panels:
            panel.check_scale()
            weights, first = {m.expert: shares[m.expert] for m in panel.members}, panel.members[0]
            try:
                pools.append(panel.pool(method, list(weights.values())))
            except JelicitError as error:
                reason = f"{first.source.place}: {error}"
                pools.append(Pool(first.question, method, weights, None, reason))
        return replace(self, pools=pools)


class SetSurvey(Survey[SetFits]):
    """Of sets of proportions."""

    @classmethod
    def fit(
        cls,
        table: readers.ProportionTable,
        simulations: int | None = None,
        generalised: bool = False,
        tilted: bool = False,
        **method: Any,
    ) -> Self:
        """Fit every set. Those with the same categories share a call."""
        found = {}
        alike = _grouped(table.panels, lambda panel: tuple(panel.categories))
        for sets in _batches([[panel.members for panel in group] for group in alike]):
            names, labels = sets[0].categories, [one.name for one in sets]
            judgements = readers.Panel("", "", names, sets).judgements
            fit = je.fit_dirichlet(judgements, None, names, experts=labels, **method)
            test = fit if simulations is None else fit.calibrate(simulations=simulations)
            others = fit.generalised() if generalised else None, fit.tilted() if tilted else None
            batch = SetFits(fit, test, *others)
            worst = fit.marginals.ok.argmin(axis=-1)
            for index, (one, reason) in enumerate(zip(sets, fit.reason, strict=True)):
                cause = reason and f"{one.answers[worst[index]].place}: {reason}"
                found[one.expert, one.set, one.round] = _set_member(one, cause, batch, index)
        each = ((one, found.get((one.expert, one.set, one.round))) for one in table.sets)
        return cls([member or _set_member(one, one.problem) for one, member in each], table.notes)

    @classmethod
    def of(cls, prior: DirichletFit | GeneralisedFit | TiltedFit, percent: bool) -> Self:
        """Of one expert's prior, or of a panel's."""
        prior = prior if prior.shape else prior.at(None)
        wider = prior if isinstance(prior, je.dirichlet.GeneralisedFit) else None
        fit: Any = getattr(prior, "dirichlet", prior)
        tilted = prior if isinstance(prior, je.dirichlet.TiltedFit) else None
        reasons = (fit if tilted else prior).reason
        return cls(_members(SetFits(fit, fit, wider, tilted), prior.experts, reasons, percent))


class QuantitySurvey(Survey[QuantityFits]):
    """Of single quantities."""

    @classmethod
    def fit(
        cls,
        table: readers.JudgementTable,
        limits: Mapping[str, float] | None = None,
        probs: Sequence[float] = FEEDBACK_PROBS,
        **method: Any,
    ) -> Self:
        """Fit every answer, within `limits` where they are given."""
        read = [a if a.problem else replace(a, **limits or {}) for a in table.answers]
        found, usable = {}, [answer for answer in read if not answer.problem]
        for answers in _batches([_grouped(usable, lambda a: (a.set, a.category, a.round))]):
            judgements = readers.JudgementTable(answers, []).judgements
            judgements = judgements.replace(labels=[answer.name for answer in answers])
            fit, status = je.fit_distributions(judgements, **method), je.univariate.Status
            batch = QuantityFits(fit, np.where(fit.ok, fit.best, "best"), probs)
            faulty = ~np.isin(fit.status, [status.OK, status.TOO_FEW, status.NOT_CONVERGED])
            for index, (one, reason) in enumerate(zip(answers, fit.reason, strict=True)):
                cause = reason and f"{one.place}: {reason}"
                found[id(one)] = _answer_member(one, cause, bool(faulty[index]), batch, index)
        members = [found.get(id(a)) or _answer_member(a, a.problem, a.faulty) for a in read]
        return cls(members, table.notes)

    @classmethod
    def of(cls, result: Fits | Distribution) -> Self:
        """Of one fit, a panel, or a pool with its experts."""
        fits: Any = getattr(result, "members", result)
        fits = getattr(fits, "parent", fits) if fits is not result else fits
        if isinstance(fits, je.univariate.FamilyFit):
            fits = je.univariate.Fits((fits,))
        if hasattr(fits, "choice"):
            fits, families = fits.fits, np.array(list(fits.fits))[fits.choice]
        elif isinstance(fits, je.univariate.Fits):
            fits = fits if fits.shape else fits.at(None)
            families = fits.best
        else:
            raise JelicitError(f"There is no report of {result!r}; give the fit that it came from.")
        batch = QuantityFits(fits, np.where(fits.ok, families, "best"))
        members = _members(batch, fits.judgements.labels, fits.reason, False)
        if not isinstance(result, je.univariate.LinearPool | je.univariate.LogPool):
            return cls(members)
        method = "linear" if isinstance(result, je.univariate.LinearPool) else "log"
        weights = {m.expert: float(w) for m, w in zip(members, result.weights, strict=True)}
        return cls(members, (), [Pool(Question(), method, weights, result)])

    def check_scale(self) -> None:
        readers.JudgementTable([member.source for member in self.members], []).check_one_scale()


def check_poolable(table: readers.ProportionTable) -> None:
    """Refuse, before any fit, experts who judged other categories than the rest of their panel."""
    for first, *others in _grouped(table.panels, lambda panel: (panel.set, panel.round)):
        for odd in (panel.members[0] for panel in others):
            raise JelicitError(
                f"{odd.answers[0].place}: '{odd.name}' has other categories than "
                f"'{first.members[0].name}', so they cannot be pooled; make them the same."
            )


def _set_member(one: readers.ProportionSet, reason: str | None, *fit: Any) -> Member[SetFits]:
    question = Question(one.set, "", one.round)
    return Member(one.expert, question, one, reason or "", one.faulty, one.scale == "percent", *fit)


def _answer_member(
    one: readers.Answer, reason: str | None, faulty: bool, *fit: Any
) -> Member[QuantityFits]:
    question = Question(one.set, one.category, one.round)
    return Member(one.expert, question, one, reason or "", faulty, one.percent, *fit)


def _members[B: (SetFits, QuantityFits)](
    batch: B, labels: Names | None, reasons: Names, percent: bool
) -> list[Member[B]]:
    if reasons.ndim != 1:
        raise JelicitError(f"The batch has shape {reasons.shape}; report one row of experts.")
    unnamed = [f"Expert {e + 1}" * (len(reasons) > 1) for e in range(len(reasons))]
    names = enumerate(unnamed if labels is None else labels.tolist())
    return [Member(x, Question(), None, reasons[i], False, percent, batch, i) for i, x in names]


def _grouped[T](items: Iterable[T], key: Callable[[T], object]) -> list[list[T]]:
    groups: dict[object, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def _batches[T](kinds: list[list[list[T]]]) -> Iterator[list[T]]:
    """Each kind's panels, whole, in batches of a few thousand, under a progress bar."""
    total = sum(len(panel) for panels in kinds for panel in panels)
    with Progress(total=total, unit=" fits", delay=1, leave=False, disable=None) as bar:
        for panels in kinds:
            batch: list[T] = []
            for panel in panels:
                batch += panel
                if len(batch) >= _BATCH or panel is panels[-1]:
                    yield batch
                    bar.update(len(batch))
                    batch = []
