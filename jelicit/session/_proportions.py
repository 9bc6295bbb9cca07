"""The recorded elicitation of a set of proportions."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from jelicit._core.arrays import as_rows
from jelicit._core.errors import JelicitError
from jelicit._core.forward import Forward
from jelicit._core.storage import StrPath
from jelicit._judgements.imprecision import as_imprecision
from jelicit.dirichlet import DirichletFit, GeneralisedFit, TiltedFit
from jelicit.session import _rules
from jelicit.session._feedback import Feedback
from jelicit.session._rules import CONCLUSIONS, Marginal, Outcome, Stage, State
from jelicit.session.answers import Answer
from jelicit.session.entries import Details, Finding, as_context, as_name, as_text
from jelicit.session.record import Record


class Session(Record[State]):
    """An elicitation of a Dirichlet, recorded step by step (Zapata-Vázquez et al., 2014).

    A step that the procedure does not allow raises `JelicitError` and changes nothing.

    Parameters
    ----------
    path : path, optional
        A new file, to which every step is saved. `jelicit.load` opens it again.
    imprecision : float
        As for `fit_dirichlet`. It is fixed here, before any verdict is seen.
    loss : {"tails", "shelf"}
        As for `fit_beta`. The record keeps it.
    **context : str
        Step I: the `title`, `expert`, `facilitator`, `purpose` and `training`.

    Examples
    --------
    >>> session = Session(["Good", "Sequel", "Dead"], title="Intensive care")
    >>> quartiles = [0.50, 0.55, 0.60], [0.22, 0.30, 0.35], [0.11, 0.15, 0.20]
    >>> for category, values in zip(session.categories, quartiles):
    ...     feedback = session.judge(category, values)
    ...     session.accept(category)
    >>> feedback = session.choose_n("opt")
    >>> session.accept(rationale="The differences are small.")
    >>> session.prior
    DirichletFit([16.62, 8.962, 4.798], n=30.382, adequate)
    """

    subject = "proportions"
    categories = Forward[tuple[str, ...]]("_state.categories", "Their names.")
    stage = Forward[Stage](
        "_state.stage",
        'One of "marginals", "review", "compromise", "feedback", "generalised", "tilted" and '
        '"concluded".',
    )
    fit = Forward[DirichletFit | None](
        "_state.fit",
        "The Dirichlet with the optimal n, once every beta is accepted. It has r and F(n).",
    )
    proposal = Forward[Feedback | None](
        "_state.proposal",
        "The feedback on the prior that awaits a response, or that was concluded on.",
    )
    can_generalise = Forward[bool]("_state.can_generalise", "Whether `generalise` is allowed now.")
    can_tilt = Forward[bool]("_state.can_tilt", "Whether `tilt` is allowed now.")
    loss = Forward[str]("_state.loss", "What every fit of this record minimises.")
    outcome = Forward[Outcome | None](
        "_state.outcome",
        'Once concluded, "accepted", "conservative", "generalised", "tilted" or "none".',
    )

    def __init__(
        self,
        categories: Sequence[str],
        path: StrPath | None = None,
        *,
        imprecision: float = 0.05,
        loss: str = "tails",
        **context: str,
    ) -> None:
        self._begin(None)
        names = _rules.checked_categories(_listed(categories))
        method = {"imprecision": as_imprecision(imprecision, ()), "loss": loss}
        self._take("start", categories=names, **method, context=as_context(context))
        if path is not None:
            self.save(Path(path))

    def _apply(
        self, state: State | None, kind: str, details: Details
    ) -> tuple[State, Sequence[Finding]]:
        return _rules.start(details) if state is None else _rules.STEPS[kind](state, details)

    def _status(self, state: State) -> str:
        accepted = sum(marginal.standing == "accepted" for marginal in state.marginals.values())
        return {
            "marginals": f"{accepted} of {len(state.categories)} categories accepted",
            "review": "under review",
            "compromise": "choosing n",
            "feedback": "awaiting a response",
            "generalised": "awaiting a response",
            "tilted": "awaiting a response",
            "concluded": CONCLUSIONS[state.outcome or "none"],
        }[state.stage]

    @property
    def marginals(self) -> Mapping[str, Marginal]:
        """The `answer`, `feedback` and `standing` of each category judged so far."""
        return MappingProxyType(self._state.marginals)

    @property
    def refused(self) -> tuple[float, ...]:
        """Each n that the expert has refused since the last revision."""
        return tuple(float(fit.n) for fit in self._state.refused)

    @property
    def conclusion(self) -> str | None:
        """The outcome in words, such as "no Dirichlet is adequate"."""
        return self.outcome and CONCLUSIONS[self.outcome]

    @property
    def prior(self) -> DirichletFit | GeneralisedFit | TiltedFit:
        """The prior that the elicitation concluded on. It raises if there is none."""
        if self.outcome is None or self.proposal is None:
            raise JelicitError(f"There is no prior ({self.status}); see `stage` and `conclusion`.")
        return self.proposal.fit

    def dirichlet(self, n: str | float = "opt", adjust_means: bool = True) -> DirichletFit:
        """What a choice of n would give, once every beta is accepted. Nothing is recorded."""
        if self.fit is None:
            raise JelicitError("There is no Dirichlet yet; have every category's beta accepted.")
        return self._state.dirichlet(n, adjust_means)

    def judge(
        self,
        category: str,
        quartiles: ArrayLike | Answer | None = None,
        *,
        rationale: str = "",
        **other: ArrayLike,
    ) -> Feedback:
        """Step II: record a judgement of any one category, and the feedback on its beta.

        Give its `quartiles`; `tertiles`; `values` with their `probs`; or roulette `chips`, with
        `edges` unless the bins divide 0 to 1 equally. An `Answer` holds any of these.
        """
        ready = isinstance(quartiles, Answer) and not other
        answer: Any = quartiles if ready else Answer.of(quartiles, **other)  # pyright: ignore[reportArgumentType]
        category = as_name(category, "category")
        said = {"method": answer.method, "values": answer.values, "amounts": answer.amounts}
        self._step("judgement", rationale, category=category, **said)
        return self.marginals[category].feedback

    def accept(self, category: str | None = None, *, rationale: str = "") -> None:
        """The expert accepts one category's beta or, with none named, the proposed prior.

        Accepting the last beta records the check of step III.
        """
        self._respond("accept", [] if category is None else [category], rationale)

    def revise(self, *categories: str, rationale: str = "") -> None:
        """The expert wants to judge these categories again, which returns to step II."""
        self._respond("revise", categories, rationale)

    def insist(self, category: str | None = None, *, rationale: str = "") -> None:
        """The expert holds to the judgements, and refuses the fit.

        For one category's beta, or under review, this concludes that no Dirichlet is adequate.
        At step V another n can be tried; `give_up` ends that search.
        """
        self._respond("insist", [] if category is None else [category], rationale)

    def choose_n(
        self, n: str | float = "opt", *, adjust_means: bool = True, rationale: str = ""
    ) -> Feedback | None:
        """Step IV: record the choice of n, as for `fit_dirichlet`, and the feedback of step V.

        The conservative choice, "min", concludes at once and gives no feedback.
        """
        if not isinstance(n, str):
            number = as_rows(n, "n")
            if number.ndim or not np.isfinite(number):
                raise JelicitError(f"n is {n!r}; give one positive number, or the name of a rule.")
            n = float(number)
        self._step("choice", rationale, n=n, adjust_means=bool(adjust_means))
        return None if self.outcome else self.proposal

    def give_up(self, *, rationale: str = "") -> None:
        """After a refusal at step V: no other n will do, so no Dirichlet is adequate."""
        self._step("give_up", rationale)

    def generalise(self, order: Sequence[str] | None = None, *, rationale: str = "") -> Feedback:
        """Offer the generalised Dirichlet, in place of an n or after the last has been refused."""
        self._step("generalise", rationale, order=None if order is None else _listed(order))
        assert self.proposal is not None
        return self.proposal

    def tilt(self, *, rationale: str = "") -> Feedback:
        """Offer the tilted Dirichlet, which has the stated quantiles, in place of an n or a review.

        If the judgements conflict, it raises an error that names them, and records nothing.
        """
        found = self._state.fit_to_tilt().tilted()
        self._step("tilt", rationale, **{name: getattr(found, name) for name in _rules.TILT})
        assert self.proposal is not None
        return self.proposal

    def _respond(self, response: str, categories: Sequence[str], rationale: str) -> None:
        names = list(dict.fromkeys(as_name(name, "category") for name in categories))
        self._step("response", rationale, response=response, categories=names)

    def _step(self, kind: str, rationale: str, **details: Any) -> None:
        self._take(kind, **details, rationale=as_text(rationale, "rationale"))


def _listed(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
