"""The procedure of Zapata-Vázquez et al. (2014), section 3.2, as steps between states."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np

from jelicit._core.errors import JelicitError
from jelicit._judgements.imprecision import as_imprecision
from jelicit._judgements.judgements import as_categories
from jelicit._judgements.screen import Loss
from jelicit.dirichlet import DirichletFit, TiltedFit, dirichlet_from_betas
from jelicit.session._feedback import Feedback, joint_feedback, preview
from jelicit.session.answers import Answer, stacked
from jelicit.session.entries import Details, Finding, as_name
from jelicit.univariate import fit_beta

Stage = Literal[
    "marginals", "review", "compromise", "feedback", "generalised", "tilted", "concluded"
]
Outcome = Literal["accepted", "conservative", "generalised", "tilted", "none"]
# The record holds these, so that opening it never depends on a search.
TILT = ("concentration", "values", "widths", "heights", "worst_miss", "eased")

CONCLUSIONS: dict[Outcome, str] = {
    "accepted": "the expert accepts the Dirichlet",
    "conservative": "the conservative Dirichlet is used",
    "generalised": "the expert accepts the generalised Dirichlet",
    "tilted": "the expert accepts the tilted Dirichlet",
    "none": "no Dirichlet is adequate",
}
# The stages at which a prior awaits a response, and the outcome of accepting it.
_PROPOSALS: dict[Stage, Outcome] = {
    "feedback": "accepted",
    "generalised": "generalised",
    "tilted": "tilted",
}
_NEXT: dict[Stage, str] = {
    "marginals": "judge each category, and record the response to its beta",
    "review": "the means are far from summing to 1, so revise one or more categories",
    "compromise": "choose n",
    "feedback": "record the response to the Dirichlet: accept, revise or insist",
    "generalised": "record the response to the generalised Dirichlet: accept, revise or insist",
    "tilted": "record the response to the tilted Dirichlet: accept, revise or insist",
    "concluded": "the elicitation is over; undo its last step to go on",
}


class Marginal(NamedTuple):
    """A category's latest answer, its beta, and what the expert made of that."""

    answer: Answer
    feedback: Feedback
    standing: Literal["shown", "accepted", "revising", "insisted"]


@dataclass(frozen=True)
class State:
    """Where an elicitation stands. `fit` is the Dirichlet with the optimal n, from step III on."""

    categories: tuple[str, ...]
    imprecision: float
    loss: str
    stage: Stage = "marginals"
    marginals: Mapping[str, Marginal] = field(default_factory=dict)
    fit: DirichletFit | None = None
    proposal: Feedback | None = None
    refused: tuple[DirichletFit, ...] = ()
    outcome: Outcome | None = None

    def standing(self, category: str) -> str:
        if category not in self.categories:
            raise JelicitError(
                f"There is no category {category!r}; choose from {', '.join(self.categories)}."
            )
        return self.marginals[category].standing if category in self.marginals else "open"

    def with_standing(self, standing: str, *categories: str) -> "State":
        changed = {name: self.marginals[name]._replace(standing=standing) for name in categories}
        return replace(self, marginals={**self.marginals, **changed})

    def require(self, action: str, *stages: Stage) -> None:
        if self.stage not in stages:
            raise JelicitError(f"This is not the time to {action}; {_NEXT[self.stage]}.")

    def dirichlet(self, n: str | float = "opt", adjust_means: bool = True) -> DirichletFit:
        """Steps III and IV, from the very betas that the expert accepted."""
        answers = [self.marginals[name].answer for name in self.categories]
        options = {"categories": self.categories, "imprecision": self.imprecision}
        betas = fit_beta(stacked(answers), loss=self.loss)
        return dirichlet_from_betas(betas, None, n, adjust_means, **options)

    @property
    def can_generalise(self) -> bool:
        waiting = self.stage == "compromise" or self.outcome == "none"
        return waiting and self.fit is not None and self.fit.verdict != "review"

    @property
    def can_tilt(self) -> bool:
        waiting = self.stage in ("review", "compromise") or self.outcome == "none"
        return waiting and self.fit is not None

    def fit_to_tilt(self) -> DirichletFit:
        if self.outcome != "none" or self.fit is None:
            self.require("offer the tilted Dirichlet", "review", "compromise")
        assert self.fit is not None
        return self.fit


Transition = tuple[State, list[Finding]]


def checked_categories(categories: Sequence[str]) -> tuple[str, ...]:
    """Two or more distinct names."""
    names = [as_name(name, "name of a category") for name in categories]
    return as_categories(names, len(names))


def start(details: Details) -> Transition:
    """Step I."""
    imprecision = float(as_imprecision(details["imprecision"], ()))
    loss = Loss(details.get("loss", "shelf"))  # a record of version 1 names none
    return State(checked_categories(details["categories"]), imprecision, loss.value), []


def _judge(state: State, details: Details) -> Transition:
    category = details["category"]
    if state.standing(category) in ("shown", "accepted") and state.stage != "concluded":
        raise JelicitError(f"{category} has been judged; record that the expert revises it first.")
    state.require("judge a category", "marginals")
    answer = Answer(details["method"], details["values"], details["amounts"])
    feedback = preview(answer, category, state.loss)
    marginals = {**state.marginals, category: Marginal(answer, feedback, "shown")}
    return replace(state, marginals=marginals), [("feedback", feedback.details("marginal"))]


def _respond(state: State, details: Details) -> Transition:
    response, categories = details["response"], details["categories"]
    if response == "revise":
        return _revise(state, categories)
    accepts = {"accept": True, "insist": False}[response]
    if categories:
        return _respond_to_beta(state, accepts, *categories)
    if state.stage == "review" and not accepts:
        return _conclude(state, "none")
    state.require(f"{response} for the whole set", *_PROPOSALS)
    assert state.proposal is not None
    if accepts:
        return _conclude(state, _PROPOSALS[state.stage])
    if state.stage == "tilted" and state.fit and (state.refused or state.fit.verdict == "review"):
        return _conclude(state, "none")
    if state.stage == "generalised" and state.refused:
        return _conclude(state, "none")
    refused = (*state.refused, state.proposal.fit) if state.stage == "feedback" else ()
    return replace(state, stage="compromise", proposal=None, refused=refused), []


def _revise(state: State, categories: Sequence[str]) -> Transition:
    state.require("revise", "marginals", "review", "compromise", *_PROPOSALS)
    if not categories:
        raise JelicitError("No category is named; say which judgements the expert revises.")
    for category in categories:
        if state.standing(category) not in ("shown", "accepted"):
            raise JelicitError(f"{category} awaits a judgement, so there is none to revise.")
    marginals = state.with_standing("revising", *categories).marginals
    return State(state.categories, state.imprecision, state.loss, marginals=marginals), []


def _respond_to_beta(state: State, accepts: bool, category: str) -> Transition:
    state.require("respond to one category's beta", "marginals")
    if state.standing(category) != "shown":
        raise JelicitError(f"No beta for {category} awaits a response; judge or revise it.")
    if not accepts:
        return _conclude(state.with_standing("insisted", category), "none")
    state = state.with_standing("accepted", category)
    if any(state.standing(name) != "accepted" for name in state.categories):
        return state, []
    fit = state.dirichlet()
    review = fit.verdict == "review"
    check = {"mean_sum": float(fit.mean_sum), "review": review, "sizes": fit.sizes.tolist()}
    state = replace(state, fit=fit, stage="review" if review else "compromise")
    return state, [("mean_check", check)]


def _choose(state: State, details: Details) -> Transition:
    state.require("choose n", "compromise")
    fit = state.dirichlet(details["n"], details["adjust_means"])
    state = replace(state, proposal=joint_feedback(fit))
    if fit.rule == "min":
        return _conclude(state, "conservative")
    for refused in state.refused:
        if all(map(math.isclose, fit.concentration, refused.concentration)):
            raise JelicitError(f"The expert has refused n = {fit.n:.5g} already; try another.")
    return _propose(state, "feedback", "dirichlet")


def _generalise(state: State, details: Details) -> Transition:
    if not state.can_generalise:
        state.require("offer the generalised Dirichlet", "compromise")
    assert state.fit is not None
    proposal = joint_feedback(state.fit.generalised(details["order"]))
    return _propose(replace(state, proposal=proposal, outcome=None), "generalised", "generalised")


def _tilt(state: State, details: Details) -> Transition:
    fit = state.fit_to_tilt()
    found = {name: np.array(details[name])[()] for name in TILT}
    conflicts = np.zeros(fit.marginals.judgements.values.shape, bool)
    tilted = TiltedFit(
        fit.categories, None, **found, dirichlet=fit, conflicts=conflicts, status=fit.status
    )
    return _propose(
        replace(state, proposal=joint_feedback(tilted), outcome=None), "tilted", "tilted"
    )


def _give_up(state: State, _: Details) -> Transition:
    state.require("give up the search for n", "compromise")
    if not state.refused:
        raise JelicitError("The expert has refused no n yet; choose one and give the feedback.")
    return _conclude(state, "none")


def _propose(state: State, stage: Stage, about: str) -> Transition:
    assert state.proposal is not None
    return replace(state, stage=stage), [("feedback", state.proposal.details(about))]


def _conclude(state: State, outcome: Outcome) -> Transition:
    proposal = None if outcome == "none" else state.proposal
    details = {"outcome": outcome, "words": [CONCLUSIONS[outcome]]}
    details |= {} if proposal is None else proposal.numbers
    state = replace(state, stage="concluded", outcome=outcome, proposal=proposal)
    return state, [("conclusion", details)]


STEPS: dict[str, Callable[[State, Details], Transition]] = {
    "judgement": _judge,
    "response": _respond,
    "choice": _choose,
    "generalise": _generalise,
    "tilt": _tilt,
    "give_up": _give_up,
}
