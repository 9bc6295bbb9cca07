"""What a run leaves, from which the estimators, the summary and the files all follow."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from jelicit._core.arrays import Floats
from jelicit._core.forward import Forward
from jelicit.bliss._data.beside import Beside
from jelicit.bliss._data.layout import Layout
from jelicit.bliss._posterior.coefficient import Coefficient
from jelicit.bliss._posterior.convergence import Diagnostics
from jelicit.bliss._posterior.draws import Draws


class ExpertShare(NamedTuple):
    """What one expert brought to a fit."""

    name: str
    n_rows: int
    mean_certainty: float
    weight: float  # in observed curves
    n_beliefs: int = 0
    offset: float = 0.0  # of their level, in the response's units


@dataclass(frozen=True)
class FitRecord:
    """What was fitted, and what it took."""

    stage: str
    prior: str
    count_is_fixed: bool
    weighting: str
    seed: int
    n_observed: int
    total_weight: float
    n_gaps: int
    iterations: int
    n_temperatures: int
    experts: tuple[ExpertShare, ...]
    ending: str = ""  # why the run ended; files of 0.1.0 do not say
    device: str = "cpu"
    expert_level: str = "shared"
    sigma_range: Sequence[float] | None = None
    length_ranges: Sequence[Sequence[float] | None] = ()  # for each covariate
    outliers: Sequence[int] = ()  # positions of observed rows
    notes: Sequence[str] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Sampled:
    """The draws of one fit, with their diagnostics and its record."""

    draws: Draws
    diagnostics: Diagnostics
    record: FitRecord
    rows: Floats | None
    beside: Beside | None = None  # of those rows, unless they are plain
    layout = Forward[Layout]("draws.steps.layout", "The grids and the names of the covariates.")
    family = Forward[str]("draws.outcome.family_name", "The family that was fitted.")
    sigma_draws = Forward[Floats](
        "draws.sigma",
        "Draws of the noise's scale, as a (chain, draw) array; 1 for binomial and Poisson fits.",
    )
    overdispersion_draws = Forward[Floats | None](
        "draws.outcome.overdispersion", "In a Poisson fit, of the relative SD of a count's mean."
    )
    group_sd_draws = Forward[Floats | None](
        "draws.outcome.group_sd", "In a fit with groups, of the SD of their intercepts."
    )
    scalar_names = Forward[tuple[str, ...]](
        "layout.scalar_names", "The names of the scalar covariates."
    )

    @cached_property
    def coefficients(self) -> dict[str, Coefficient]:
        """The coefficient function of each functional covariate, by name."""
        names = self.layout.covariate_names
        return {name: Coefficient(self.draws.steps, q) for q, name in enumerate(names)}

    @property
    def effect_probability(self) -> float:
        """P(β is not zero everywhere). With a fixed number of intervals it is 1 by assumption."""
        return float(self.draws.steps.active.any(axis=-1).mean())

    @property
    def intercept_draws(self) -> Floats:
        """Draws of μ, the linear predictor for curves and scalars that are zero."""
        return self.draws.regression(np.zeros((1, self.layout.width)))[..., 0]

    @property
    def group_draws(self) -> dict[str, Floats]:
        """Draws of each group's random intercept, by its name."""
        outcome = self.draws.outcome
        if outcome.group_effects is None:
            return {}
        return dict(
            zip(outcome.group_names, np.moveaxis(outcome.group_effects, -1, 0), strict=True)
        )

    @property
    def scalar_draws(self) -> Floats:
        """Draws of γ, as a (chain, draw, scalar) array."""
        return self.draws.effects[..., 1:]

    @property
    def converged(self) -> bool:
        """Whether R-hat ≤ 1.01 and ESS ≥ `min_ess` for β(t), the fitted values and σ."""
        return self.diagnostics.shortfall <= 1

    @property
    def bic(self) -> float:
        """BIC at the best draw, counting three parameters an interval. Lower is better."""
        parameters = 3 * self.draws.steps.active.sum(axis=-1) + len(self.scalar_names) + 1
        parameters += len(self.draws.spreads)
        penalty = parameters * np.log(max(self.record.total_weight, 1.0))
        return float((self.draws.deviance + penalty).min())
