"""Short Gaussian runs that settle a surrogate."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from jelicit._core.arrays import Floats
from jelicit.bliss._data.moments import Moments
from jelicit.bliss._data.rows import Rows
from jelicit.bliss._data.statistics import KEPT_ROWS, KEPT_VALUES
from jelicit.bliss._model.correction import group_sd_log_prior, overdispersion_log_prior
from jelicit.bliss._model.design import Design, Likelihood, build_design
from jelicit.bliss._model.families import GAUSSIAN
from jelicit.bliss._model.priors import InitialPrior
from jelicit.bliss._model.scaling import FixedEffects, Scaling
from jelicit.bliss._observed import Observed
from jelicit.bliss._panel import OFFSET_SCALE, Member
from jelicit.bliss._posterior.draws import Draws, complete
from jelicit.bliss._sampler.requests import Sampling
from jelicit.bliss._sampler.run import WARMUP, Chains
from jelicit.bliss._sampler.trace import Trace
from jelicit.bliss._surrogate.profile import Profile
from jelicit.bliss._surrogate.working import Guess, Pass, Table, Working
from jelicit.bliss.settings import Settings

# Prior SDs on the scale of the log odds or the log rate, where separation needs proper ones.
_INTERCEPT_SD, _SD_PER_SD, _FACTOR_SD, _LINK_OFFSET_SD = 10.0, 2.5, 5.0, 5.0
_PREDICTOR_SD = 5.0  # the prior is multiplied by a normal density of η's SD over the rows
_ENOUGH_REPEATS = 24
_MOST_ROUNDS, _ROUGH_ROUNDS = 12, 5
_SETTLING, _DRAWN = 50, 64  # iterations of each chain in a round
_SETTLED, _UPSET = 0.5, 50.0  # the squared move of the fit in a round, over its posterior variance


class Stage(NamedTuple):
    """A surrogate as the sampler has it."""

    working: Working
    design: Design
    fixed: FixedEffects
    scaling: Scaling
    ratios: Floats  # of each group's variance to σ²
    spread: Profile | None
    group_sd: Profile | None
    sigma: float
    held: float  # the spread in the working rows


class Surrogate:
    """Groups are numbered: the observed ones, or one with no effect; then each expert."""

    def __init__(
        self,
        observed: Observed,
        members: Sequence[Member],
        with_observed: bool,
        scaling: Scaling,
        settings: Settings,
    ) -> None:
        assert observed.columns is not None
        self.observed, self.settings, self._scaling = observed, settings, scaling
        self.family, self.layout = observed.family, observed.statistics.layout
        self._members = [one for one in members if not one.is_silent]
        self.n_observed = len(observed.columns.y) * with_observed
        self.n_sampled = len(observed.outcome.group_names) * with_observed
        self._n_groups = max(self.n_sampled, 1) + len(self._members)
        self._rng = np.random.default_rng([settings.seed, 2])
        self._guess: Guess | None = None
        self._working: Working | None = None
        self._rough: list[Rows] = []
        self._sigma = 1.0

    @property
    def is_sampled(self) -> bool:
        """Whether the correction reads a sample of the rows, and so cannot tell their spread."""
        return self.family is not GAUSSIAN and self.n_observed > self._pass.most

    @property
    def has_sigma(self) -> bool:
        return self.family.has_sigma and not self.is_sampled

    @cached_property
    def informs_spread(self) -> np.ndarray:
        """For each row of the table. Experts state expectations, whose scatter is not noise."""
        alike = self.settings.expert_level == "shared" or not self.n_observed
        return (np.arange(len(self.table.y)) < self.n_observed) | alike

    @cached_property
    def table(self) -> Table:
        columns, family, used = self.observed.columns, self.family, slice(self.n_observed)
        assert columns is not None
        weight, size, group = columns.beside.at(used)
        y = columns.y[used]
        start = family.link(y, size)
        if family.name == "poisson":  # rare counts are far below half a count
            start = np.log((y / size + np.exp(self._usual_level)) / 2)
        if family.name == "student":
            low, high = np.quantile(y, [0.25, 0.75])
            start = y.clip(2 * low - high, 2 * high - low) if high > low else y
        parts = [
            Table(y, size, weight, group if self.n_sampled else np.broadcast_to(0, len(y)), start)
        ]
        # An expert's row stands for a usual number of trials, or a usual exposure.
        usual = float(np.median(columns.beside.size))
        for number, one in enumerate(self._members, start=max(self.n_sampled, 1)):
            said, ones = usual * one.rows[:, -1], np.ones(len(one.rows))
            own = np.full(len(said), number)
            start = family.link(said, usual)
            parts.append(Table(said, usual * ones, one.weights, own, start))
        return Table._make(map(np.concatenate, zip(*parts, strict=True))) if parts[1:] else parts[0]

    def first_stage(self, prior: InitialPrior) -> Stage:
        """From the latest guess, if there is one."""
        return self._stage(prior, self._thinning if self._guess is None else 1)

    def settle(self, chains: Chains, stage: Stage, prior: InitialPrior) -> Sampling[Stage]:
        """Run the chains, and fit the surrogate to their draws, until that changes little."""
        moved, thinning = np.inf, self._thinning if self._guess is None else 1
        for number in range(1, _MOST_ROUNDS + 1):
            chains.move_to(stage.design, anneal=moved > _UPSET)
            yield from chains.run(2, (WARMUP if moved > _UPSET else _SETTLING) // 2)
            trace = yield from chains.run(_DRAWN, 1)
            moved = self._learn(stage, self.draws(self._rng, trace, stage))
            if moved < _SETTLED and thinning == 1 and self.n_observed > KEPT_ROWS:
                # Another weighted pass would cost much, and change nothing.
                return stage._replace(spread=self._spread(prior, 1))
            is_done = (moved < _SETTLED and thinning == 1) or number == _MOST_ROUNDS
            thinning = 1 if moved < _SETTLED or number >= _ROUGH_ROUNDS else thinning
            stage = self._stage(prior, thinning)
            if is_done:
                break
        return stage

    def working_rows(self, draws: Draws, prior: InitialPrior) -> tuple[Moments, float]:
        """The surrogate about a finished fit, as moments of so many rows, and their `row_sigma`."""
        stage = self._stage(prior, 1)
        for _ in range(2):  # the first finds the groups' effects
            self._learn(stage, draws)
            stage = self._stage(prior, 1)
        moments = stage.working.grouped.moments(stage.ratios)
        return replace(moments, weight=float(self.table.weight.sum())), self.row_sigma(stage)

    def row_sigma(self, stage: Stage) -> float:
        """The noise of a usual row on the scale of η."""
        weight, precision = self.table.weight.sum(), stage.working.grouped.weights.sum()
        return stage.sigma * float(np.sqrt(weight / precision) if precision else 1.0)

    def draws(self, rng: np.random.Generator, trace: Trace, stage: Stage) -> Draws:
        weight = float(self.table.weight.sum())
        return complete(rng, trace, self.layout, stage.design, stage.scaling, stage.fixed, weight)

    def group_freedom(self, prior: InitialPrior) -> float:
        """Of the half t on the groups' SD. Intervals could fit a few repeats exactly by chance."""
        repeats = self.n_observed - self.n_sampled
        return prior.least_freedom + max(_ENOUGH_REPEATS - repeats, 0) / 2

    @cached_property
    def _usual_level(self) -> float:
        """The link of the mean observed response."""
        columns = self.observed.columns
        assert columns is not None
        weight, size, _ = columns.beside
        return float(self.family.link(weight @ columns.y, weight @ size))

    @cached_property
    def _pass(self) -> Pass:
        most = self.n_observed if self.n_sampled else KEPT_ROWS
        sizes = self.n_observed, self._n_groups, most
        return Pass(self.family, self.table, *sizes, self.settings.seed)

    @property
    def _thinning(self) -> int:
        """Early rounds on many rows read one chunk in so many."""
        rough = self.n_observed * self.layout.width // (2 * KEPT_VALUES)
        return 1 if self.n_sampled else max(rough, 1)

    def _chunks(self, thinning: int) -> Iterator[Rows]:
        assert self.observed.prepared is not None
        rows = np.vstack([np.empty((0, self.layout.width)), *(one.rows for one in self._members)])
        said = Rows(self.layout, (rows,), self.n_observed).chunks()
        observed = self.observed.prepared.chunks() if self.n_observed else []
        if thinning == 1:
            self._rough = []
            return chain(observed, said)
        if not self._rough:
            spaced = islice(observed, 0, None, thinning)
            self._rough = [replace(chunk, parts=(chunk.values(),)) for chunk in spaced]
        return chain(self._rough, said)

    def _stage(self, prior: InitialPrior, thinning: int) -> Stage:
        family, layout = self.family, self.layout
        spread = self._spread(prior, thinning)
        if spread is not None and family.has_sigma:
            self._sigma = spread.median
        value = spread.median if spread else 1.0
        if self._working is None or family is not GAUSSIAN:
            self._working = self._pass.run(self._chunks(thinning), layout.width, self._guess, value)
        working = self._working
        ratios, group_sd = self._ratios(working, prior)
        if family is GAUSSIAN and self._guess is None:
            squares = working.grouped.moments(ratios).sums_of_squares()[-1]
            self._sigma = float(np.sqrt(squares / self.table.weight.sum()))

        beliefs = [one.beliefs * self._sigma * one.belief_weight**0.5 for one in self._members]
        moments = working.grouped.moments(ratios).with_contrasts(*beliefs)
        scaling = self._scaling
        if not family.has_sigma:
            moments = self._with_link_priors(moments)
        if not self.has_sigma:
            inverse = np.append(scaling.inverse_scale[:-1], 1 / self._sigma)
            scaling = replace(scaling, inverse_scale=inverse)
        likelihood = Likelihood(moments, float(self.table.weight.sum()))
        design, fixed = build_design(layout, self.observed.moments, scaling, likelihood, prior)
        if not self.has_sigma:
            design = self._with_known_sigma(design, moments)
        held = value if spread else self._sigma
        return Stage(working, design, fixed, scaling, ratios, spread, group_sd, self._sigma, held)

    def _spread(self, prior: InitialPrior, thinning: int) -> Profile | None:
        """σ's or the overdispersion's posterior at the guess. A Gaussian σ is the sampler's."""
        family, table = self.family, self.table
        if family is GAUSSIAN or family.spread is None:
            return None
        level = np.median(table.start) if family.has_sigma else self._usual_level
        eta = np.full(len(table.y), level)
        used = self.informs_spread.copy()
        if self._guess is not None:
            eta[:] = np.nan
            for chunk in self._chunks(thinning):
                index = chunk.first_row + np.arange(len(chunk))
                each = self._guess.eta(chunk.read()[0], table.group[index])
                eta[index] = each[np.arange(len(index)), index % each.shape[1]]
        else:
            used[np.arange(len(used)) % thinning > 0] = False
        y, size, weight, eta = (part[used & ~np.isnan(eta)] for part in (*table[:3], eta))
        shape, rate = prior.noise()

        def log_density(at: float) -> float:
            of_sigma = -2 * shape * at - rate * np.exp(-2 * at)
            before = of_sigma if family.has_sigma else overdispersion_log_prior(np, at)
            return before + weight @ family.log_likelihood(y, size, eta, np.exp(at))

        return Profile.of(log_density, self._scaling.deviation[-1] if family.has_sigma else 0.01)

    def _ratios(self, working: Working, prior: InitialPrior) -> tuple[Floats, Profile | None]:
        offset = OFFSET_SCALE if self.family.has_sigma else _LINK_OFFSET_SD
        ratios = np.full(self._n_groups, offset**2 * (self.settings.expert_level == "own"))
        ratios[0], own = 0.0, slice(self.n_sampled)
        if not self.n_sampled:
            return ratios, None
        weights, means = working.grouped.weights[own], working.grouped.means[own]
        fitted = means[:, -1].mean() if self._guess is None else self._guess.fixed(means)
        between = weights * ((means[:, -1:] - fitted) ** 2).mean(axis=1)
        slopes = np.zeros((len(means.T) - 1, 1)) if self._guess is None else self._guess.slopes
        errors = np.vstack([-slopes, np.ones(slopes.shape[1])])
        within = (errors * working.grouped.within.times(errors)).sum(axis=0).mean()
        rows = self.table.weight.sum()

        def log_density(at: float) -> float:
            """Any σ is integrated out, since with few repeats it trades off against the ratio."""
            variances = 1 + weights * np.exp(2 * at)
            squares = max(within, 0.0) + (between / variances).sum()
            misfit = rows * np.log(squares) if self.has_sigma else squares / self._sigma**2
            before = group_sd_log_prior(np, at, self.group_freedom(prior))
            return before - (misfit + np.log(variances).sum()) / 2

        profile = Profile.of(log_density, 1.0)
        ratios[own] = profile.median**2
        return ratios, profile

    def _with_link_priors(self, moments: Moments) -> Moments:
        """The priors on the intercept, the scalars and the size of η, as rows."""
        layout, scaling = self.layout, self._scaling
        rows = np.zeros((len(layout.scalar_names), layout.width))
        for row, name in enumerate(layout.scalar_names):
            column = layout.n_points + row
            is_number = name in layout.z_columns
            rows[row, column] = (
                scaling.deviation[column] / _SD_PER_SD if is_number else 1 / _FACTOR_SD
            )
        centre = np.append(scaling.centre[:-1], self._usual_level)
        prior = Moments.of_rows(centre[None], np.array([_INTERCEPT_SD**-2]))
        observed = self.observed.moments
        factors = np.append(np.ones(layout.width - 1), 0.0) / _PREDICTOR_SD / observed.weight**0.5
        return (moments + prior).with_contrasts(rows).with_products_of(observed.scaled(factors))

    def _with_known_sigma(self, design: Design, moments: Moments) -> Design:
        """The wide moves integrate σ out, so they get a prior that keeps it near 1."""
        residual = total = float(design.response_squares)
        if self._guess is not None:
            weights = np.append(-self._guess.slopes.mean(axis=1), 1.0)
            residual = min(weights @ moments.times(weights) / self._sigma**2, total)
        shape = total + float(design.noise_shape) + 50
        return replace(
            design, noise_shape=np.float64(shape), noise_rate=np.float64(shape - residual / 2)
        )

    def _learn(self, stage: Stage, draws: Draws) -> float:
        """Take a new guess. Return its squared distance from the last, in posterior variances."""
        count, grouped = 8 if self.is_sampled else 64, stage.working.grouped
        chosen = np.linspace(0, draws.sigma.size - 1, count).astype(np.int64)
        effects = draws.effects.reshape(draws.sigma.size, -1)[chosen]
        slopes = np.hstack([draws.steps.weights(chosen), effects[:, 1:]]).T
        # The mean of all the draws is known far better than that of those chosen.
        slopes += (draws.mean_slopes - slopes.mean(axis=1))[:, None]
        level = effects[:, 0] + draws.mean_effects[0] - effects[:, 0].mean()
        guess = Guess(draws.centre[:-1], level, slopes, np.zeros((self._n_groups, count)))
        old, sigma = self._guess, self._sigma
        if self.family is GAUSSIAN:
            self._sigma = float(np.median(draws.sigma))
        variances = (stage.ratios / (1 + stage.ratios * grouped.weights))[:, None]
        residuals = (grouped.means[:, -1:] - guess.fixed(grouped.means)) * grouped.weights[:, None]
        noise = self._rng.standard_normal((self._n_groups, count // 2))
        effects = variances * residuals + self._sigma * np.sqrt(variances) * np.hstack(
            [noise, -noise]
        )
        self._guess = guess._replace(group_effects=effects)
        if old is None:
            return np.inf

        def squares(slopes: Floats, level: Floats, effects: Floats) -> float:
            slopes = np.pad(slopes, ((0, 1), (0, 0)))
            of_groups = level + (grouped.means - draws.centre) @ slopes + effects
            within = (slopes * grouped.within.times(slopes)).sum(axis=0)
            return float((within + grouped.weights @ of_groups**2).mean())

        new = [slopes, level[None], effects]
        means = [part.mean(axis=1, keepdims=True) for part in new]
        before = [
            part.mean(axis=1, keepdims=True)
            for part in (old.slopes, old.level[None], old.group_effects)
        ]
        move = squares(*(after - was for after, was in zip(means, before, strict=True)))
        spread = squares(*(part - mean for part, mean in zip(new, means, strict=True)))
        return move / (spread + 1e-300) + (np.log(self._sigma / sigma) / 0.1) ** 2
