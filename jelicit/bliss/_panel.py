"""A panel of experts, checked against the observed data, weighed, and joined to them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from jelicit._core.arrays import Floats
from jelicit._core.errors import JelicitError
from jelicit.bliss._data.layout import Layout
from jelicit.bliss._data.moments import Moments
from jelicit.bliss._model.design import Likelihood
from jelicit.bliss._model.families import Family
from jelicit.bliss._posterior.draws import Draws
from jelicit.bliss._posterior.sampled import ExpertShare
from jelicit.bliss.experts import (
    Expert,
    ExpertLevel,
    PseudoData,
    Weighting,
    WindowBelief,
    check_dependence,
    independent_shares,
    row_weights,
    rows_of,
)

# The prior standard deviation of an expert's offset, in units of σ. With much less, an expert who
# is far off the level would still bend β.
OFFSET_SCALE = 20.0
# With no observed rows to keep σ from zero, answers by an exact rule would be interpolated. So each
# is taken as rough by at least this share of their spread.
_ROUGHNESS = 0.1
_NEARLY_SURE = 0.02  # what an answer of 0 is taken as, beside the mean answer


@dataclass(frozen=True, eq=False)
class Member:
    """All that one expert says, on the observed grids."""

    name: str
    rows: Floats
    certainty: Floats
    weights: Floats
    beliefs: Floats  # a row each: the change of the curves, then its effect, over the belief's SD
    belief_weight: float
    n_gaps: int

    @property
    def is_silent(self) -> bool:
        return not (self.weights.any() or (len(self.beliefs) and self.belief_weight))

    def scaled(self, factor: float) -> "Member":
        """With every weight multiplied."""
        return replace(
            self, weights=factor * self.weights, belief_weight=factor * self.belief_weight
        )

    def linked(self, family: Family) -> "Member":
        """With the answers on the scale of the linear predictor."""
        if family.has_sigma or not len(self.rows):
            return self
        slack = _NEARLY_SURE * (self.rows[:, -1].mean() or 1.0)
        answers = family.link(self.rows[:, -1], 1.0, slack)
        return replace(self, rows=np.column_stack([self.rows[:, :-1], answers]))

    def at_face_value(self) -> "Member":
        """With their surest row as good as a measurement, and their beliefs as stated."""
        return replace(
            self, weights=self.certainty / (self.certainty.max(initial=0) or 1), belief_weight=1.0
        )


@dataclass(frozen=True, eq=False)
class Panel:
    """The members, with what it takes to weigh them again."""

    members: list[Member]
    dependence: Floats
    n_observed: float
    weighting: Weighting

    @classmethod
    def of(
        cls,
        experts: Sequence[Expert] | Expert | None,
        layout: Layout,
        n_observed: float,
        dependence: Any,
        weighting: Weighting,
    ) -> "Panel":
        """Check the experts, and weigh them."""
        given = [experts] if isinstance(experts, Expert) else list(experts or ())
        if not all(isinstance(one, Expert) for one in given):
            raise JelicitError(
                "experts holds something else; give a list of PseudoData or WindowBelief."
            )
        said: dict[str, list[Expert]] = {}
        for number, one in enumerate(given, start=1):
            said.setdefault(str(number if one.name is None else one.name), []).append(one)
        members = [_member(name, own, layout) for name, own in said.items()]
        matrix = check_dependence(_by_name(dependence, list(said)), len(members))
        return cls(members, matrix, n_observed, weighting)._weighed()

    def check_answers(self, family: Family) -> None:
        """Experts give a chance for one trial, or a count for one unit of exposure."""
        most, remedy = (
            (1, "a chance from 0 to 1") if family.name == "binomial" else (np.inf, "a count from 0")
        )
        for one in () if family.has_sigma else self.members:
            answers = one.rows[:, -1]
            for row in np.flatnonzero((answers < 0) | (answers > most))[:1]:
                raise JelicitError(
                    f"Expert {one.name} answers {answers[row]:g} in row {row + 1}; for the "
                    f"{family.name} family give {remedy}."
                )

    def against(self, n_observed: float) -> "Panel":
        """The panel as it would have been weighed beside so many observed rows."""
        return replace(self, n_observed=n_observed)._weighed()

    def without(self, position: int) -> "Panel":
        """The panel as it would have been weighed with one member fewer."""
        kept = np.arange(len(self.members)) != position
        members = [self.members[index] for index in np.flatnonzero(kept)]
        return replace(self, members=members, dependence=self.dependence[kept][:, kept])._weighed()

    def _weighed(self) -> "Panel":
        present = [not one.at_face_value().is_silent for one in self.members]
        shares = independent_shares(self.dependence, present, self.weighting)
        certainties = [one.certainty for one in self.members]
        weights = row_weights(certainties, shares, self.n_observed, self.weighting)
        pairs = zip(self.members, weights, shares.tolist(), strict=True)
        return replace(self, members=[replace(m, weights=w, belief_weight=s) for m, w, s in pairs])


def joined(
    observed: Moments, members: Sequence[Member], level: ExpertLevel, sigma: float
) -> Likelihood:
    """The observed rows with the experts'. `sigma` turns a belief's SD into a weight."""
    weight = observed.weight + sum(one.weights.sum() for one in members)
    members = [one for one in members if not one.is_silent]
    if not members:
        return Likelihood(observed, weight)
    contrasts = [one.beliefs * sigma * one.belief_weight**0.5 for one in members]
    rows, weights = [one.rows for one in members], [one.weights for one in members]
    if level == "own":
        # With its offset integrated out, an expert's mean row keeps little of its weight.
        speaking = [one for one in members if one.weights.any()]
        means = [np.average(one.rows, axis=0, weights=one.weights) for one in speaking]
        for one, mean in zip(speaking, means, strict=True):
            centred = ((one.rows - mean) * one.weights[:, None] ** 0.5)[one.weights > 0]
            contrasts.append(centred)
            if not observed.weight:
                contrasts.append(np.zeros((1, len(mean))))
                contrasts[-1][0, -1] = _ROUGHNESS * np.linalg.norm(centred[:, -1])
        rows = [np.reshape(means, (-1, len(observed.mean)))]
        weights = [[one.weights.sum() * (1 - _offset_share(one)) for one in speaking]]
    moments = observed + Moments.of_rows(np.vstack(rows), np.concatenate(weights))
    return Likelihood(moments.with_contrasts(np.vstack(contrasts)), weight)


def share_of(
    member: Member, observed: Moments, draws: Draws, level: ExpertLevel, sigma: float
) -> ExpertShare:
    """What an expert brought to a fit. The last two arguments are those of `joined`."""
    counted, offset = member.certainty[member.certainty > 0], 0.0
    if level == "own" and member.weights.any():
        errors = member.rows[:, -1] - draws.mean_regression(member.rows)
        offset = float(_offset_share(member) * np.average(errors, weights=member.weights))
    layout, weight = draws.steps.layout, float(member.weights.sum())
    widths = np.pad(layout.widths, (0, layout.width - layout.n_points))
    for belief in member.beliefs:
        # So many observed curves would tell the height of a step on that range as well.
        step = (belief != 0) * widths
        variance = step @ observed.times(step) / observed.weight
        weight += float(member.belief_weight * (sigma * belief @ step) ** 2 / (variance or np.inf))
    mean = float(counted.mean()) if len(counted) else 0.0
    return ExpertShare(member.name, len(counted), mean, weight, len(member.beliefs), offset)


def _offset_share(member: Member) -> float:
    """How much of an expert's mean error is put down to their own offset."""
    return 1 - 1 / (1 + member.weights.sum() * OFFSET_SCALE**2)


def _member(name: str, said: list[Expert], layout: Layout) -> Member:
    tables = [one for one in said if isinstance(one, PseudoData)]
    if len(tables) > 1:
        raise JelicitError("Two experts have the same name; rename one, or join their rows.")
    rows, certainty, gaps = np.empty((0, layout.width)), np.empty(0), 0
    for table in tables:
        (rows, gaps), certainty = rows_of(table, layout, f"Expert {name}: "), table.certainty
    beliefs = [_belief_row(one, layout, name) for one in said if isinstance(one, WindowBelief)]
    stacked = np.reshape(beliefs, (-1, layout.width))
    return Member(name, rows, certainty, certainty, stacked, 1.0, gaps if certainty.any() else 0)


def _belief_row(belief: WindowBelief, layout: Layout, name: str) -> Floats:
    try:
        change = layout.raised(layout.index(belief.covariate), belief.start, belief.stop)
    except JelicitError as error:
        raise JelicitError(f"Expert {name}: {error}") from None
    return np.r_[belief.rise * change, np.zeros(len(layout.scalar_names)), belief.mean] / belief.sd


def _by_name(dependence: Any, names: list[str]) -> Any:
    """Put a labelled matrix into the panel's order."""
    if not hasattr(dependence, "columns") or list(dependence.columns) == list(range(len(names))):
        return dependence
    labelled = dependence.rename(index=str, columns=str)
    absent = [name for name in names if name not in labelled.index or name not in labelled]
    if absent:
        raise JelicitError(
            f"The dependence matrix has no row or column for expert {absent[0]}; "
            "label both with the experts' names."
        )
    return labelled.loc[names, names]
