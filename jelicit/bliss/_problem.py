"""One Bliss problem, from checked inputs through rounds of sampling to a posterior."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.typing import ArrayLike

from jelicit._core.arrays import Floats
from jelicit._core.errors import JelicitError
from jelicit._core.progress import Progress
from jelicit.bliss._checks import find_outliers, notes_on_columns
from jelicit.bliss._data.beside import ROLES, Beside
from jelicit.bliss._data.moments import Moments
from jelicit.bliss._data.rows import Curves, Grids
from jelicit.bliss._data.scalars import Scalars
from jelicit.bliss._data.statistics import Statistics
from jelicit.bliss._model.design import Design, build_design
from jelicit.bliss._model.families import GAUSSIAN
from jelicit.bliss._model.priors import InitialPrior
from jelicit.bliss._model.scaling import FixedEffects, Scaling
from jelicit.bliss._observed import Observed
from jelicit.bliss._panel import Member, Panel, joined, share_of
from jelicit.bliss._posterior.coefficient import Coefficient
from jelicit.bliss._posterior.convergence import Look, probe_rows
from jelicit.bliss._posterior.draws import Draws, complete, with_observed_sigma
from jelicit.bliss._posterior.sampled import FitRecord
from jelicit.bliss._sampler.budget import Budget, Ending
from jelicit.bliss._sampler.drivers import finish
from jelicit.bliss._sampler.requests import Sampling
from jelicit.bliss._sampler.run import Chains, Round, Run
from jelicit.bliss._sampler.trace import Trace
from jelicit.bliss._surrogate.exact import corrected_design, exact_draws
from jelicit.bliss._surrogate.surrogate import Surrogate
from jelicit.bliss.experts import Expert
from jelicit.bliss.posterior import BlissPosterior
from jelicit.bliss.settings import ROWS_AN_INTERVAL, Settings

MODEL_CORE = "`jelicit.bliss.bliss_model`, on a design made before the transformation"
_SIGMA_TOLERANCE, _MOST_ATTEMPTS = 0.1, 6
_ROWS_FOR_SIGMA = 3
_SEPARABLE_FREEDOM = 3.0  # separated classes leave τ its prior's tail, and β must have a mean


class Attempt(NamedTuple):
    """What a run may show to have been set wrongly, so that it has to start again."""

    slots: list[int]
    sigma: float  # a belief with standard deviation s weighs as (σ / s)² rows


@dataclass(frozen=True)
class Problem:
    """Observed statistics, a weighted panel and settings: what every stage of an update needs."""

    observed: Observed
    settings: Settings
    panel: Panel
    with_observed: bool = True  # or else the result is the elicited prior
    vmapped: bool = False  # take the GPU's path, on whatever device JAX has

    @classmethod
    def of(
        cls,
        x: Curves | Statistics,
        y: ArrayLike | None = None,
        grid: Grids = None,
        z: Scalars = None,
        experts: Sequence[Expert] = (),
        dependence: ArrayLike | None = None,
        by_row: bool = False,
        **options: Any,
    ) -> "Problem":
        """Check the arguments of `fit_bliss`, and make the first pass over the data."""
        roles = {role: options.pop(role, None) for role in ROLES}
        settings = Settings(**options)
        observed = Observed.of(x, y, grid, z, roles, settings, by_row)
        statistics, family = observed.statistics, observed.family
        least = len(statistics.layout.scalar_names) + 3
        if statistics.n < least:
            raise JelicitError(f"There are {statistics.n} observed rows; give at least {least}.")
        if settings.sigma_range and not family.has_sigma:
            raise JelicitError(f"The {family.name} family has no σ; leave out sigma_range.")
        n = observed.moments.weight
        panel = Panel.of(experts, statistics.layout, n, dependence, settings.weighting)
        panel.check_answers(family)
        return cls(observed, settings, panel)

    @property
    def statistics(self) -> Statistics:
        return self.observed.statistics

    @cached_property
    def surrogate(self) -> Surrogate | None:
        """None if the model is Gaussian given its sufficient statistics, as experts alone are."""
        observed, family = self.observed, self.observed.family
        is_plain = family is GAUSSIAN and not observed.has_groups
        if is_plain or (family.has_sigma and not self.with_observed):
            return None
        members = self.panel.members
        return Surrogate(observed, members, self.with_observed, self._scaling, self.settings)

    def with_observed_rows(self, observed: Observed) -> "Problem":
        """Other rows in the same layout, against which the experts are weighed afresh."""
        return replace(self, observed=observed, panel=self.panel.against(observed.moments.weight))

    def with_members(self, members: list[Member], with_observed: bool = True) -> "Problem":
        """Another stage, whose experts keep the weights that they are given."""
        panel = replace(self.panel, members=members)
        return replace(self, panel=panel, with_observed=with_observed)

    def design(self, attempt: Attempt | None = None) -> tuple[Design, FixedEffects]:
        """The model's arrays, and what it takes to draw the fixed effects."""
        attempt, statistics = attempt or self._first_attempt, self.statistics
        layout, observed = statistics.layout, self.observed.moments
        rows = observed if self.with_observed else Moments.empty(layout.width)
        likelihood = joined(rows, self.panel.members, self.settings.expert_level, attempt.sigma)
        return build_design(layout, observed, self._scaling, likelihood, self._prior(attempt))

    def as_gaussian(self, draws: Draws) -> tuple[Moments, Draws]:
        """The moments of independent normal rows that say about as much, and a fit with their σ."""
        if self.surrogate is None:
            return self.observed.moments, draws
        moments, sigma = self.surrogate.working_rows(draws, self._prior(self._first_attempt))
        return moments, replace(draws, sigma=np.full_like(draws.sigma, sigma))

    def solve(self, keeps_rounds: bool = False) -> BlissPosterior:
        """Sample. With `keeps_rounds`, Ctrl-C gives the result of the last finished round."""
        return finish(self.sampling(keeps_rounds))

    def sampling(self, keeps_rounds: bool = False) -> Sampling[BlissPosterior]:
        """`solve`, in the form that can run beside other fits."""
        budget = Budget(self.settings.max_draws, self.settings.max_seconds, keeps_rounds)
        attempt, earlier = self._first_attempt, list[BlissPosterior]()
        while True:
            try:
                post = yield from self._run(attempt, budget, len(earlier) + 1 < _MOST_ATTEMPTS)
            except KeyboardInterrupt:
                if not earlier or not keeps_rounds:
                    raise
                return replace(earlier[-1], record=replace(earlier[-1].record, ending="interrupt"))
            if post.record.ending != "restart":
                return post
            earlier.append(post)
            slots, attempt = attempt.slots, self._next_attempt(post.draws, attempt)
            if attempt.slots != slots:
                budget.charge_restart()

    def _run(self, attempt: Attempt, budget: Budget, may_restart: bool) -> Sampling[BlissPosterior]:
        statistics, settings = self.statistics, self.settings
        surrogate, prior = self.surrogate, self._prior(attempt)
        stage = surrogate and surrogate.first_stage(prior)
        design, fixed = (stage.design, stage.fixed) if stage else self.design(attempt)
        bits = np.random.SeedSequence(settings.seed).generate_state(2)
        key = jax.random.wrap_key_data(jax.device_put(bits))
        rng, probes = np.random.default_rng(settings.seed), probe_rows(statistics)
        chains = Chains(design, key, settings.n_chains, "gpu" if self.vmapped else settings.device)

        if surrogate and stage:
            stage = yield from surrogate.settle(chains, stage, prior)
            chains.move_to(corrected_design(surrogate, stage, prior))
            attempt = attempt._replace(sigma=surrogate.row_sigma(stage))

        def drawn(trace: Trace) -> Draws:
            if surrogate and stage:
                return exact_draws(rng, trace, surrogate, stage)
            layout, scaling = statistics.layout, self._scaling
            draws = complete(rng, trace, layout, design, scaling, fixed, self._row_weight)
            if (factor := self._observed_factor) is not None:
                draws = with_observed_sigma(rng, draws, factor, self.observed.moments.weight, prior)
            return draws

        def judge(trace: Trace) -> Round[BlissPosterior]:
            draws = drawn(trace)
            look = Look(draws, probes, settings.min_ess, chains.on_gpu)

            def conclude(ending: Ending, iterations: int, rungs: int) -> BlissPosterior:
                device = "gpu" if look.on_gpu else "cpu"
                run = {"iterations": iterations, "n_temperatures": rungs, "ending": ending}
                record = self._record(draws, attempt, device=device, **run)
                return BlissPosterior(draws, look.whole, record, statistics.rows, self._kept_beside)

            if may_restart and budget.may_restart and self._next_attempt(draws, attempt) != attempt:
                return Round([0.0], lambda _, *sizes: conclude("restart", *sizes))
            return Round(look.shortfalls(), conclude)

        bar = Progress(
            desc="Sampling",
            total=0,
            delay=1,
            disable=not settings.progress,
            leave=False,
            unit_scale=True,
        )
        with bar:
            kept = settings.kept_draws(len(self.observed.outcome.group_names))
            run = Run(chains, judge, budget, kept, bar)
            return (yield from run.until_converged(self._row_weight))

    @cached_property
    def _scaling(self) -> Scaling:
        return Scaling.of(self.statistics.layout, self.observed.moments)

    @property
    def _kept_beside(self) -> Beside | None:
        columns = self.observed.columns
        return columns.beside if columns and self.statistics.rows is not None else None

    @cached_property
    def _row_weight(self) -> float:
        """Of the observed rows and the pseudo-data."""
        pseudo = sum(float(one.weights.sum()) for one in self.panel.members)
        return self.with_observed * self.observed.moments.weight + pseudo

    @cached_property
    def _n_beliefs(self) -> int:
        return sum(len(one.beliefs) for one in self.panel.members if one.belief_weight)

    @cached_property
    def _information(self) -> float:
        """In rows, which bound the number of intervals. A belief is worth an interval."""
        return (
            max(self.observed.moments.weight, self._row_weight) + ROWS_AN_INTERVAL * self._n_beliefs
        )

    @cached_property
    def _observed_factor(self) -> Floats | None:
        """If experts have a part in the sampler's σ that they should not have in the result's."""
        pseudo = any(one.weights.any() for one in self.panel.members)
        apart = self._n_beliefs or (pseudo and self.settings.expert_level == "own")
        return self.observed.moments.factor() if apart and self.with_observed else None

    @cached_property
    def _first_attempt(self) -> Attempt:
        slots = self.settings.slots(len(self.statistics.layout.grids), self._information)
        stated = self.settings.sigma_range
        return Attempt(
            slots, float(np.prod(stated) ** 0.5 if stated else self._scaling.deviation[-1])
        )

    def _next_attempt(self, draws: Draws, attempt: Attempt) -> Attempt:
        slots, sigma = attempt
        full = [Coefficient(draws.steps, q).count_probability[-1] for q in range(len(slots))]
        found = float(np.median(draws.sigma))
        if self._n_beliefs and not self.surrogate and abs(np.log(found / sigma)) > _SIGMA_TOLERANCE:
            sigma = found
        return Attempt(self.settings.more_slots(slots, full, self._information), sigma)

    def _prior(self, attempt: Attempt) -> InitialPrior:
        prior = self.settings.initial_prior(
            self.statistics.layout, attempt.slots, self._information
        )
        if not self.observed.family.has_sigma:
            return replace(prior, least_freedom=_SEPARABLE_FREEDOM)
        if self._n_beliefs and self._row_weight < _ROWS_FOR_SIGMA:
            # Nothing tells σ, and beliefs keep their stated spread only if it is held still.
            return replace(prior, sigma=(0.98 * attempt.sigma, 1.02 * attempt.sigma))
        return prior

    def _record(self, draws: Draws, attempt: Attempt, **run: Any) -> FitRecord:
        statistics, settings, members = self.statistics, self.settings, self.panel.members
        observed, family, moments = self.observed, self.observed.family, self.observed.moments
        shares = tuple(
            share_of(one.linked(family), moments, draws, settings.expert_level, attempt.sigma)
            for one in members
        )
        outliers, notes = find_outliers(draws, observed) if self.with_observed else ((), [])
        return FitRecord(
            stage="posterior" if self.with_observed else "elicited prior",
            prior=settings.prior,
            count_is_fixed=settings.count_is_fixed,
            weighting=settings.weighting,
            seed=int(settings.seed),
            n_observed=statistics.n,
            total_weight=self.with_observed * moments.weight + sum(one.weight for one in shares),
            n_gaps=statistics.n_gaps + sum(one.n_gaps for one in members),
            experts=shares,
            expert_level=settings.expert_level,
            sigma_range=settings.sigma_range,
            length_ranges=tuple(self._prior(attempt).lengths),
            outliers=outliers,
            notes=(*observed.notes, *notes, *notes_on_columns(observed, self._scaling)),
            **run,
        )
