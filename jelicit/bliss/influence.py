"""What the experts believe, and what they do to a fit. Each function reads the data once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from jelicit._core.errors import JelicitError
from jelicit._numerics.grids import cell_edges
from jelicit._runtime.edges import edge
from jelicit.bliss._data.rows import Curves, Grids
from jelicit.bliss._data.statistics import Statistics
from jelicit.bliss._problem import MODEL_CORE, Problem
from jelicit.bliss.experts import PseudoData, WeightedExpert
from jelicit.bliss.posterior import BlissPosterior


@dataclass(frozen=True, eq=False, repr=False)
class ExpertComparison:
    """Every stage of the update.

    Attributes
    ----------
    priors, pooled_prior
        The elicited prior of each expert alone, by name, and of the panel.
    posterior, without_experts
        The posterior from the pooled prior, and from the initial prior.
    table
        A row an expert: their ``weight``, its ``share`` of the total, and how their responses
        differ from what the observed data alone predict, in predictive standard deviations:
        ``bias`` is the mean and ``conflict`` the root mean square, near 1 or below if they agree.
    """

    priors: dict[str, BlissPosterior]
    pooled_prior: BlissPosterior
    posterior: BlissPosterior
    without_experts: BlissPosterior
    table: pd.DataFrame

    @property
    def converged(self) -> bool:
        """Whether every one of the fits converged."""
        fits = [*self.priors.values(), self.pooled_prior, self.posterior, self.without_experts]
        return all(fit.converged for fit in fits)

    def __repr__(self) -> str:
        return _describe("ExpertComparison", self.table, self.converged)


@dataclass(frozen=True, eq=False, repr=False)
class ExpertSensitivity:
    """The fit as all experts' weights are multiplied by a common factor.

    Attributes
    ----------
    fits
        The posterior at each factor.
    table
        A row a factor: the experts' ``share`` of the total weight, the median of σ, and the
        ``change`` of the mean of β from factor 1, relative to its L2 norm (the largest, over
        several covariates).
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
    experts: Sequence[PseudoData],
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
        chosen = [e for at, e in enumerate(problem.experts) if expert in (at, e.name)]
        if not chosen:
            names = ", ".join(e.name for e in problem.experts)
            raise JelicitError(f"There is no expert {expert!r}; choose one of {names}.")
        problem = replace(problem, experts=chosen)
    return problem.solve(with_observed=False)


@edge(MODEL_CORE)
def compare_experts(
    x: Curves | Statistics,
    y: ArrayLike | None = None,
    grid: Grids = None,
    *,
    experts: Sequence[PseudoData],
    **options: Any,
) -> ExpertComparison:
    """Fit each expert's prior, the pooled prior, and the posterior with and without experts.

    The arguments are those of `fit_bliss`.
    """
    problem = Problem.of(x, y, grid, experts=_at_least_one(experts), **options)
    posterior, plain = problem.solve(), replace(problem, experts=[]).solve()
    priors = {
        expert.name: replace(problem, experts=[expert]).solve(with_observed=False)
        for expert in problem.experts
    }
    pooled = problem.solve(with_observed=False) if len(priors) > 1 else next(iter(priors.values()))
    table = pd.DataFrame(posterior.record.experts).set_index("name").rename_axis("expert")
    table["share"] = table["weight"] / posterior.record.total_weight
    table[["bias", "conflict"]] = [_conflict(plain, expert) for expert in problem.experts]
    return ExpertComparison(priors, pooled, posterior, plain, table)


@edge(MODEL_CORE)
def expert_sensitivity(
    x: Curves | Statistics,
    y: ArrayLike | None = None,
    grid: Grids = None,
    *,
    experts: Sequence[PseudoData],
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
        scaled = [replace(expert, weights=factor * expert.weights) for expert in problem.experts]
        fits[factor] = replace(problem, experts=scaled).solve()
    columns = {
        "share": [1 - fit.record.n_observed / fit.record.total_weight for fit in fits.values()],
        "change": [_change(fit, fits[1.0]) for fit in fits.values()],
        "sigma": [np.median(fit.sigma_draws) for fit in fits.values()],
        "converged": [fit.converged for fit in fits.values()],
    }
    return ExpertSensitivity(fits, pd.DataFrame(columns, pd.Index(list(fits), name="factor")))


def _at_least_one(experts: Sequence[PseudoData]) -> Sequence[PseudoData]:
    if not experts:
        raise JelicitError("There are no experts; give a list of PseudoData.")
    return experts


def _conflict(plain: BlissPosterior, expert: WeightedExpert) -> tuple[float, float]:
    means = plain.draws.regression(expert.rows)
    spread = np.sqrt(means.var(axis=(0, 1)) + (plain.sigma_draws**2).mean())
    errors = (expert.rows[:, -1] - means.mean(axis=(0, 1))) / spread
    weights = expert.certainty if expert.certainty.any() else None
    return np.average(errors, weights=weights), np.sqrt(np.average(errors**2, weights=weights))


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
