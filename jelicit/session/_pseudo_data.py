"""The recorded elicitation of pseudo-data for Bliss."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Integral, Real
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from jelicit._core.arrays import Floats, as_floats
from jelicit._core.errors import JelicitError
from jelicit._core.forward import Forward
from jelicit._core.storage import StrPath
from jelicit._core.text import beside
from jelicit._numerics.grids import check_grid
from jelicit.bliss import BlissPosterior, PseudoData, Statistics, elicited_prior
from jelicit.bliss.experts import rows_of
from jelicit.bliss.posterior import load_netcdf
from jelicit.session.entries import MAX_NAME, Details, Finding, as_context, as_name, as_text
from jelicit.session.record import Record, require_new

MAX_CURVES, MAX_NUMBERS = 500, 500_000
# Certainty leads, since a row that began with a name such as "#1" would be a comment.
_COLUMNS = ("certainty", "expert", "y")


class Expectation(NamedTuple):
    """The outcome that an expert expects for a curve, and how sure they are, from 0 to 1."""

    outcome: float
    certainty: float
    rationale: str


@dataclass(frozen=True)
class _State:
    x: Floats
    grid: Floats
    z: pd.DataFrame | None
    digest: str
    answers: Mapping[str, Mapping[int, Expectation]]


class PseudoDataSession(Record[_State]):
    """Experts' expected outcomes for curves, recorded one at a time (Grollemund et al.).

    Parameters
    ----------
    observed : Statistics
        The observed data, from `jelicit.bliss.summarise`. They set only the scales of the initial
        prior and the n in the weights. They are saved beside the record, as ``NAME.data.nc``.
    curves : array_like, shape (count, p)
        The curves to show.
    path : path, optional
        A new file, to which every step is saved. `jelicit.load` opens it again.
    grid, z : optional
        The curves' grid, if it is not the observed one; and their scalar covariates.
    **context : str
        As for `Session`. Its `expert` answers unless another is named.
    """

    subject = "pseudo-data"
    _observed: Statistics | None = None
    curves = Forward[Floats]("_state.x", "The curves to show, a row each.")
    grid = Forward[Floats]("_state.grid", "The curves' grid.")

    def __init__(
        self,
        observed: Statistics,
        curves: ArrayLike,
        path: StrPath | None = None,
        *,
        grid: ArrayLike | None = None,
        z: Any = None,
        **context: str,
    ) -> None:
        if not isinstance(observed, Statistics) or len(observed.layout.grids) != 1:
            raise JelicitError("Give `summarise(x, y, grid)` of one functional covariate.")
        x = np.atleast_2d(as_floats(curves, "curves"))
        if not 0 < len(x) <= MAX_CURVES or x.size > MAX_NUMBERS:
            raise JelicitError(
                f"There are {len(x):,} curves to show, of {x.size:,} numbers; give 1 to "
                f"{MAX_CURVES} curves, of at most {MAX_NUMBERS:,} numbers in all."
            )
        layout = observed.layout
        for name in layout.scalar_names:
            if name.casefold() in _COLUMNS:
                raise JelicitError(
                    f"The answers have a column '{name}' too; rename that covariate."
                )
        shown = PseudoData(x, np.zeros(len(x)), 0, z=z, grid=grid)
        rows, _ = rows_of(shown, layout, "The curves to show: ")
        scalars = rows[:, layout.n_points : -1].T
        self._observed = observed
        self._begin(None)
        self._take(
            "start",
            grid=layout.grids[0] if grid is None else as_floats(grid, "grid"),
            curves=np.where(np.isnan(x), np.array(None), x),
            scalars=dict(zip(layout.scalar_names, scalars, strict=True)),
            digest=_digest(observed),
            context=as_context(context),
        )
        if path is not None:
            self.save(path)

    def _apply(
        self, state: _State | None, kind: str, details: Details
    ) -> tuple[_State, Sequence[Finding]]:
        if state is None:
            grid = check_grid(np.array(details["grid"], float))
            x = np.array(details["curves"], float).reshape(len(details["curves"]), len(grid))
            if np.isinf(x).any():
                raise JelicitError("A curve is infinite; give finite numbers.")
            x.flags.writeable = grid.flags.writeable = False
            z = pd.DataFrame(dict(details["scalars"])) if details["scalars"] else None
            return _State(x, grid, z, details["digest"], {}), ()
        if kind == "prior":
            return state, ()
        expert, curve = details["expert"], details["curve"]
        given = Expectation(details["outcome"], details["certainty"], details["rationale"])
        _check(state, expert, curve, given)
        own = MappingProxyType({**state.answers.get(expert, {}), curve: given})
        return replace(state, answers={**state.answers, expert: own}), ()

    def _status(self, state: _State) -> str:
        count = sum(map(len, state.answers.values()))
        return f"{count} of {len(state.x) * max(len(state.answers), 1)} answers"

    def _save_beside(self, path: Path) -> None:
        if self._path is None or _data_path(path) != _data_path(self._path):
            require_new(_data_path(path))
            self.observed.save(_data_path(path))

    @property
    def observed(self) -> Statistics:
        """The observed data's statistics."""
        if self._observed is None:
            path = _data_path(self._path or Path("record"))
            found = load_netcdf(path) if path.is_file() else None
            if not isinstance(found, Statistics) or _digest(found) != self._state.digest:
                raise JelicitError(
                    f"{path} is missing or holds other data; put back the file that was saved "
                    "beside the record. The answers do not need it."
                )
            self._observed = found
        return self._observed

    def replay(self) -> "PseudoDataSession":
        copy = super().replay()
        with suppress(JelicitError):  # the answers do not need the data
            copy._observed = self.observed
        return copy

    @property
    def scalars(self) -> pd.DataFrame | None:
        """The curves' scalar covariates, if any."""
        return None if self._state.z is None else self._state.z.copy()

    @property
    def first_expert(self) -> str:
        """Who answers unless another is named: the expert of the context."""
        return " ".join(self.context["expert"][:MAX_NAME].split()) or "Expert"

    @property
    def answers(self) -> Mapping[str, Mapping[int, Expectation]]:
        """Each expert's latest `outcome`, `certainty` and `rationale`, by the curve's position."""
        return MappingProxyType(self._state.answers)

    @property
    def experts(self) -> list[PseudoData]:
        """The answers, as `fit_bliss` takes them."""
        state, found = self._state, []
        for name, answers in state.answers.items():
            rows = sorted(answers)
            outcomes, certainties, _ = zip(*(answers[row] for row in rows), strict=True)
            z = None if state.z is None else state.z.iloc[rows]
            found.append(PseudoData(state.x[rows], outcomes, certainties, name, z, state.grid))
        return found

    def expect(
        self,
        curve: int,
        outcome: float,
        certainty: float,
        *,
        expert: str | None = None,
        rationale: str = "",
    ) -> None:
        """Record the outcome expected for the curve at this position, from 0.

        An expert's later answer for a curve replaces the earlier, which stays in the record.
        """
        name = self.first_expert if expert is None else as_name(expert, "expert")
        given = Expectation(outcome, certainty, as_text(rationale, "rationale"))
        _check(self._state, name, curve, given)
        said = {"outcome": outcome, "certainty": certainty, "rationale": given.rationale}
        self._take("expectation", expert=name, curve=curve, **said)

    def feedback(self, expert: str | None = None, **options: Any) -> BlissPosterior:
        """Sample the prior that one expert's answers imply, or all, and record it as shown.

        The options are those of `elicited_prior`.
        """
        self._require_answers()
        options = {"family": "gaussian", **options}  # a saved record has no observed rows
        prior = elicited_prior(self.observed, experts=self.experts, expert=expert, **options)
        self._take(
            "prior",
            expert=expert,
            grid=prior.grid,
            beta_mean=prior.beta_mean,
            support_probability=prior.support_probability,
            words=_prior_words(prior),
        )
        return prior

    def to_frame(self) -> pd.DataFrame:
        """A row for each answer, in the layout that ``jelicit bliss --experts`` reads."""
        self._require_answers()
        points = pd.Index([np.format_float_positional(t, trim="-") for t in self.grid])

        def rows(one: PseudoData) -> pd.DataFrame:
            answers = pd.DataFrame(
                dict(zip(_COLUMNS, (one.certainty, one.name, one.y), strict=True))
            )
            scalars = [] if one.z is None else [one.z.reset_index(drop=True)]
            return pd.concat([answers, *scalars, pd.DataFrame(one.x, columns=points)], axis=1)

        return pd.concat(map(rows, self.experts), ignore_index=True)

    def _require_answers(self) -> None:
        if not self.answers:
            raise JelicitError("There are no answers yet; record an expected outcome first.")


def _check(state: _State, expert: str, curve: Any, given: Expectation) -> None:
    if not (isinstance(curve, Integral) and 0 <= int(curve) < len(state.x)):
        raise JelicitError(f"There is no curve {curve!r}; give 0 to {len(state.x) - 1}.")
    if not (isinstance(given.outcome, Real) and np.isfinite(given.outcome)):
        raise JelicitError(f"The outcome is {given.outcome!r}; give a finite number.")
    if not (isinstance(given.certainty, Real) and 0 <= given.certainty <= 1):
        raise JelicitError(
            f"The certainty is {given.certainty!r}; give a number from 0 to 1 (0.8 for 80%)."
        )
    for other in state.answers:
        if other != expert and other.casefold() == expert.casefold():
            raise JelicitError(f"'{expert}' and '{other}' differ only in case; use one name.")


def _prior_words(prior: BlissPosterior) -> list[str]:
    words = []
    for window in prior.windows().to_dict("records"):
        start, stop = (
            beside(t, np.diff(prior.grid).min(), 2) for t in (window["start"], window["stop"])
        )
        effect = "raises" if window["sign"] == "positive" else "lowers"
        words.append(f"From {start} to {stop}, a higher curve probably {effect} the outcome.")
    words = words or ["No part of the curve is yet likely to raise the outcome, or to lower it."]
    if prior.record.total_weight <= 1:
        words.append("The answers count for one measurement at most, so the prior is very wide.")
    if not prior.converged:
        words.append("The sampler did not converge, so take this prior as a rough guide only.")
    return words


def _data_path(record: Path) -> Path:
    return record.resolve().with_suffix(".data.nc")


def _digest(observed: Statistics) -> str:
    """Tells the data that a record began with from any other."""
    numbers = np.append(observed.moments.mean, observed.n).astype("<f8")
    return hashlib.sha256(numbers.tobytes()).hexdigest()
