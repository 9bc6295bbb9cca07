"""One Bliss problem, from checked inputs through rounds of sampling to a posterior."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from jelicit._core.errors import JelicitError
from jelicit._core.progress import Progress
from jelicit.bliss._data.moments import Moments
from jelicit.bliss._data.rows import Curves, Grids, Scalars
from jelicit.bliss._data.statistics import Statistics, summarise
from jelicit.bliss._model.design import Design, FixedEffects, Scaling, build_design
from jelicit.bliss._posterior.coefficient import Coefficient
from jelicit.bliss._posterior.convergence import Look, probe_rows
from jelicit.bliss._posterior.draws import Draws, complete
from jelicit.bliss._posterior.sampled import ExpertShare, FitRecord
from jelicit.bliss._sampler.budget import Budget, Ending
from jelicit.bliss._sampler.drivers import finish
from jelicit.bliss._sampler.requests import Sampling
from jelicit.bliss._sampler.run import Chains, Round, Run
from jelicit.bliss._sampler.trace import Trace
from jelicit.bliss.experts import PseudoData, WeightedExpert, weigh_experts
from jelicit.bliss.posterior import BlissPosterior
from jelicit.bliss.settings import Settings

MODEL_CORE = "`jelicit.bliss.bliss_model`, on a design made before the transformation"


@dataclass(frozen=True)
class Problem:
    """Observed statistics, a weighted panel and settings: what every stage of an update needs."""

    statistics: Statistics
    settings: Settings
    experts: list[WeightedExpert] = field(default_factory=list)
    vmapped: bool = False  # take the GPU's path, on whatever device JAX has

    @classmethod
    def of(
        cls,
        x: Curves | Statistics,
        y: ArrayLike | None = None,
        grid: Grids = None,
        z: Scalars = None,
        experts: Sequence[PseudoData] = (),
        dependence: ArrayLike | None = None,
        **options: Any,
    ) -> "Problem":
        """Check the arguments of `fit_bliss`, and make the one pass over the data."""
        settings = Settings(**options)
        if not isinstance(x, Statistics):
            x = summarise(x, y, grid, z=z, progress=settings.progress, device=settings.device)
        elif y is not None or z is not None:
            raise JelicitError("Statistics already hold the responses and scalars; leave out y, z.")
        least = len(x.layout.scalar_names) + 3
        if x.n < least:
            raise JelicitError(f"There are {x.n} observed rows; give at least {least}.")
        panel = weigh_experts(experts, x.layout, x.n, dependence, settings.weighting)
        return cls(x, settings, panel)

    def design(
        self, with_observed: bool = True, slots: list[int] | None = None
    ) -> tuple[Design, Scaling, FixedEffects, float]:
        """The model's arrays, the way back to the user's units, and the total weight."""
        layout, observed = self.statistics.layout, self.statistics.moments
        weighted = observed if with_observed else Moments.empty(layout.width)
        if self.experts:
            weighted += Moments.of_rows(
                np.vstack([expert.rows for expert in self.experts]),
                np.concatenate([expert.weights for expert in self.experts]),
            )
        settings = self.settings
        slots = slots or settings.slots(len(layout.grids))
        parts = build_design(
            layout, observed, weighted, slots, settings.count_is_fixed, settings.prior
        )
        return *parts, weighted.weight

    def solve(self, with_observed: bool = True, keeps_rounds: bool = False) -> BlissPosterior:
        """Sample the posterior or, without the observed rows, the elicited prior.

        With `keeps_rounds`, Ctrl-C gives the result of the last finished round.
        """
        return finish(self.sampling(with_observed, keeps_rounds))

    def sampling(
        self, with_observed: bool = True, keeps_rounds: bool = False
    ) -> Sampling[BlissPosterior]:
        """`solve`, in the form that can run beside other fits."""
        settings = self.settings
        budget = Budget(settings.max_draws, settings.max_seconds, keeps_rounds)
        slots = settings.slots(len(self.statistics.layout.grids))
        earlier = None
        while True:
            try:
                post = yield from self._attempt(with_observed, slots, budget)
            except KeyboardInterrupt:
                if earlier is None or not keeps_rounds:
                    raise
                return replace(earlier, record=replace(earlier.record, ending="interrupt"))
            if post.record.ending != "crowded":
                return post
            budget.charge_restart()
            earlier, slots = post, self._more_slots(post.draws, slots)

    def _attempt(
        self, with_observed: bool, slots: list[int], budget: Budget
    ) -> Sampling[BlissPosterior]:
        statistics, settings = self.statistics, self.settings
        design, scaling, fixed, weight = self.design(with_observed, slots)
        bits = np.random.SeedSequence(settings.seed).generate_state(2)
        key = jax.random.wrap_key_data(jax.device_put(bits))
        rng, probes = np.random.default_rng(settings.seed), probe_rows(statistics)
        chains = Chains(design, key, settings.n_chains, "gpu" if self.vmapped else settings.device)

        def judge(trace: Trace) -> Round[BlissPosterior]:
            draws = complete(rng, trace, statistics.layout, design, scaling, fixed, weight)
            look = Look(draws, probes, settings.min_ess, on_gpu := chains.on_gpu)

            def conclude(ending: Ending, iterations: int, rungs: int) -> BlissPosterior:
                record = self._record(with_observed, weight, iterations, rungs)
                record = replace(record, ending=ending, device="gpu" if on_gpu else "cpu")
                return BlissPosterior(draws, look.whole, record, statistics.rows)

            if budget.may_restart and self._more_slots(draws, slots) != slots:
                return Round([0.0], lambda _, *sizes: conclude("crowded", *sizes))
            return Round(look.shortfalls(), conclude)

        with Progress(
            desc="Sampling",
            total=0,
            delay=1,
            disable=not settings.progress,
            leave=False,
            unit_scale=True,
        ) as bar:
            run = Run(chains, judge, budget, settings.kept_draws, bar)
            return (yield from run.until_converged(weight))

    def _more_slots(self, draws: Draws, slots: list[int]) -> list[int]:
        full = [Coefficient(draws.steps, q).count_probability[-1] for q in range(len(slots))]
        return self.settings.more_slots(slots, full)

    def _record(self, with_observed: bool, weight: float, iterations: int, rungs: int) -> FitRecord:
        statistics, settings = self.statistics, self.settings
        return FitRecord(
            stage="posterior" if with_observed else "elicited prior",
            prior=settings.prior,
            count_is_fixed=settings.count_is_fixed,
            weighting=settings.weighting,
            seed=int(settings.seed),
            n_observed=statistics.n,
            total_weight=weight,
            n_gaps=statistics.n_gaps + sum(expert.n_gaps for expert in self.experts),
            iterations=iterations,
            n_temperatures=rungs,
            experts=tuple(
                ExpertShare(e.name, len(e.rows), float(e.certainty.mean()), float(e.weights.sum()))
                for e in self.experts
            ),
        )
