"""What the experts believe, and what they do to a fit. Gaussian rows are read once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from jelicit._core.errors import JelicitError
from jelicit._numerics.grids import cell_edges
from jelicit._runtime.edges import edge
from jelicit.bliss._conflict import conflict
from jelicit.bliss._data.rows import Curves, Grids
from jelicit.bliss._data.statistics import Statistics
from jelicit.bliss._panel import Member
from jelicit.bliss._posterior.draws import Draws
from jelicit.bliss._posterior.windows import likely_windows
from jelicit.bliss._problem import MODEL_CORE, Problem
from jelicit.bliss.experts import Expert
from jelicit.bliss.posterior import BlissPosterior

_FLAGGED = 0.95


@dataclass(frozen=True, eq=False, repr=False)
class ExpertComparison:
    """Every stage of the update.

    Attributes
    ----------
    beliefs
        What each expert believes, by name: the fit to their answers alone, at face value.
    priors, pooled_prior
        The elicited prior of each expert alone, at their weight in the panel; and of the panel.
    posterior, without_experts
        The posterior from the pooled prior, and from the initial prior.
    table
        A row an expert: their ``weight`` in observed curves and its ``share`` of the total; the
        ``offset`` of their level; their ``bias``, the mean of their errors in predictive standard
        deviations of the fit without experts; and ``conflict``, a probability that is roughly
        uniform if expert and data agree. They are ``flagged`` if it is above 0.95.
    left_out
        A row an expert, for the posterior without them: the ``change`` of the mean of β, as in
        `ExpertSensitivity`; the ``effect_probability``; the number of ``windows``; and σ.
    """

    priors: dict[str, BlissPosterior]
    pooled_prior: BlissPosterior
    posterior: BlissPosterior
    without_experts: BlissPosterior
    table: pd.DataFrame
    beliefs: dict[str, BlissPosterior]
    left_out: pd.DataFrame

    @property
    def converged(self) -> bool:
        """Whether every one of the fits converged."""
        fits = [*self.priors.values(), self.pooled_prior, self.posterior, self.without_experts]
        fits += self.beliefs.values()
        return all(fit.converged for fit in fits) and bool(self.left_out["converged"].all())

    def __repr__(self) -> str:
        whole = _describe("ExpertComparison", self.table, self.converged)
        return f"{whole}\n\n{_describe('With each left out', self.left_out, converged=True)}"


@dataclass(frozen=True, eq=False, repr=False)
class ExpertSensitivity:
    """The fit as all experts' weights are multiplied by a common factor.

    Attributes
    ----------
    fits
        The posterior at each factor.
    table
        A row a factor: the experts' ``share`` of the total weight; the ``change`` of the mean of β
        from factor 1, relative to its L2 norm (the largest, over several covariates); the
        ``effect_probability``; the number of ``windows``; and the median of σ.
    """

    fits: dict[float, BlissPosterior]
    table: pd.DataFrame

    def __repr__(self) -> str:
        return _describe("ExpertSensitivity", self.table, bool(self.table["converged"].all()))


@edge(MODEL_CORE)
def elicited_prior(
    x: Curves | Statistics,
    y: ArrayLike | None = None,
    grid: Grids = None,
    *,
    experts: Sequence[Expert],
    expert: str | int | None = None,
    **options: Any,
) -> BlissPosterior:
    """Sample the fractional posterior of the pseudo-data alone.

    The observed data set only the scales of the initial prior and the n in the weights. `expert`,
    a name or a position from 0, picks one expert, with the weights that they have in the panel.
    Other arguments are those of `fit_bliss`.
    """
    problem = Problem.of(x, y, grid, experts=_at_least_one(experts), **options)
    if expert is not None:
        chosen = [e for at, e in enumerate(problem.panel.members) if expert in (at, e.name)]
        if not chosen:
            names = ", ".join(e.name for e in problem.panel.members)
            raise JelicitError(f"There is no expert {expert!r}; choose one of {names}.")
        return problem.with_members(chosen, with_observed=False).solve()
    return replace(problem, with_observed=False).solve()


@edge(MODEL_CORE)
def compare_experts(
    x: Curves | Statistics,
    y: ArrayLike | None = None,
    grid: Grids = None,
    *,
    experts: Sequence[Expert],
    **options: Any,
) -> ExpertComparison:
    """Fit each expert's belief and prior, the pooled prior, and the posterior without each.

    That is up to 3 E + 3 fits for E experts. The arguments are those of `fit_bliss`.
    """
    problem = Problem.of(x, y, grid, experts=_at_least_one(experts), **options)
    panel, done = problem.panel, dict[object, BlissPosterior]()

    def fit(members: list[Member], with_observed: bool = True) -> BlissPosterior:
        """Stages often coincide, as with one expert."""
        key = (
            with_observed,
            *((one.name, one.weights.tobytes(), one.belief_weight) for one in members),
        )
        if key not in done:
            done[key] = problem.with_members(members, with_observed).solve()
        return done[key]

    posterior, plain = fit(panel.members), fit([])
    priors = {one.name: fit([one], False) for one in panel.members}
    beliefs = {one.name: fit([one.at_face_value()], False) for one in panel.members}
    table = pd.DataFrame(posterior.record.experts).set_index("name").rename_axis("expert")
    table["share"] = table["weight"] / posterior.record.total_weight
    observed, draws = problem.with_members([]).as_gaussian(plain.draws)
    linked = [one.linked(problem.observed.family) for one in panel.members]
    table["bias"] = [_bias(draws, one) for one in linked]
    level = problem.settings.expert_level
    table["conflict"] = [
        conflict(one, observed, draws, beliefs[one.name].draws, level) for one in linked
    ]
    table["flagged"] = table["conflict"] > _FLAGGED
    others = (fit(panel.without(position).members) for position in range(len(table)))
    left_out = pd.DataFrame([_differences(other, posterior) for other in others], table.index)
    pooled = fit(panel.members, False)
    return ExpertComparison(priors, pooled, posterior, plain, table, beliefs, left_out)


@edge(MODEL_CORE)
def expert_sensitivity(
    x: Curves | Statistics,
    y: ArrayLike | None = None,
    grid: Grids = None,
    *,
    experts: Sequence[Expert],
    factors: Sequence[float] = (0.0, 0.25, 0.5, 1.0, 2.0),
    **options: Any,
) -> ExpertSensitivity:
    """Refit with every expert's weights multiplied by each of `factors`, and by 1.

    Other arguments are those of `fit_bliss`.
    """
    if not all(0 <= factor < np.inf for factor in factors):
        raise JelicitError(f"factors is {factors}; give finite numbers from 0.")
    problem = Problem.of(x, y, grid, experts=_at_least_one(experts), **options)
    fits = {}
    for factor in sorted({1.0, *map(float, factors)}):
        fits[factor] = problem.with_members(
            [one.scaled(factor) for one in problem.panel.members]
        ).solve()
    table = pd.DataFrame(
        [_differences(fit, fits[1.0]) for fit in fits.values()], pd.Index(list(fits), name="factor")
    )
    observed = problem.observed.moments.weight
    table.insert(0, "share", [1 - observed / fit.record.total_weight for fit in fits.values()])
    return ExpertSensitivity(fits, table)


def _at_least_one(experts: Sequence[Expert]) -> Sequence[Expert]:
    if not experts:
        raise JelicitError("There are no experts; give a list of PseudoData or WindowBelief.")
    return experts


def _bias(plain: Draws, member: Member) -> float:
    if not member.certainty.any():
        return np.nan
    means = plain.regression(member.rows)
    spread = np.sqrt(means.var(axis=(0, 1)) + (plain.sigma**2).mean())
    errors = (member.rows[:, -1] - means.mean(axis=(0, 1))) / spread
    return float(np.average(errors, weights=member.certainty))


def _differences(fit: BlissPosterior, reference: BlissPosterior) -> dict[str, Any]:
    return {
        "change": _change(fit, reference),
        "effect_probability": fit.effect_probability,
        "windows": len(likely_windows(fit)),
        **{name: np.median(draws) for name, draws in fit.draws.spreads.items()},
        "converged": fit.converged,
    }


def _change(fit: BlissPosterior, reference: BlissPosterior) -> float:
    changes = []
    for name, beta in reference.coefficients.items():
        widths = np.diff(cell_edges(beta.grid))
        distance = widths @ (fit.coefficients[name].mean - beta.mean) ** 2
        changes.append(np.sqrt(distance / (widths @ beta.mean**2 or np.inf)))
    return max(changes)


def _describe(title: str, table: pd.DataFrame, converged: bool) -> str:
    state = "" if converged else " (NOT CONVERGED)"
    return f"{title}{state}\n{table.to_string(float_format='{:.3g}'.format)}"
