"""Posterior draws in the user's units, completed exactly from the sampled intervals."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from jelicit._core.arrays import Floats, Ints
from jelicit._numerics.grids import cell_edges
from jelicit.bliss._data.layout import Layout, from_unit
from jelicit.bliss._model.design import Design
from jelicit.bliss._model.priors import InitialPrior, noise_floor
from jelicit.bliss._model.scaling import FixedEffects, Scaling
from jelicit.bliss._posterior.outcome import Outcome
from jelicit.bliss._sampler.trace import Trace

_ROWS_AT_ONCE = 256
_LARGEST_LOG_VARIANCE = 400.0  # with no information, σ² is spread over all of floating point


@dataclass(frozen=True, eq=False)
class Steps:
    """The intervals of every draw: (chain, draw, slot) arrays. An inactive slot has height 0."""

    layout: Layout
    covariate: Ints  # of each slot
    start: Floats
    stop: Floats
    active: NDArray[np.bool_]
    height: Floats
    mean_height: Floats  # given the intervals; averaging these has less Monte Carlo error
    varies: NDArray[np.bool_]  # of each grid point; β is zero where the curves are constant

    def integrate(self, curves: Floats) -> Floats:
        """∫ x(t) β(t) dt for each row of `curves`, as a (chain, draw, row) array."""
        running = np.zeros((self.layout.n_points + 1, len(curves)))
        np.cumsum((curves * self._widths).T, axis=0, out=running[1:])
        return (self._of_draws @ running).reshape(*self.height.shape[:2], len(curves))

    @cached_property
    def mean_weights(self) -> Floats:
        """The posterior mean of ∫ β over each cell, so that ``x @ mean_weights`` is ∫ x β."""
        return self._in_cells(np.asarray(self._taps(self.mean_height).mean(axis=0)).ravel())

    def weights(self, chosen: Ints) -> Floats:
        """∫ β over each cell, a row for each chosen draw. Draws are counted across the chains."""
        return self._in_cells(self._of_draws[chosen].toarray())

    def _in_cells(self, at_edges: Floats) -> Floats:
        return np.cumsum(at_edges[..., :0:-1], axis=-1)[..., ::-1] * self._widths

    @cached_property
    def _widths(self) -> Floats:
        return self.layout.widths * self.varies

    @cached_property
    def _of_draws(self) -> sparse.csr_array:
        return self._taps(self.height)

    def _taps(self, height: Floats) -> sparse.csr_array:
        """Each draw as weights on the running integral, interpolated as the likelihood does."""
        position = np.stack([self.start, self.stop], axis=-1)
        for q, (grid, span) in enumerate(zip(self.layout.grids, self.layout.columns, strict=True)):
            own = self.covariate == q
            edges = np.arange(span.start, span.stop + 1)
            position[:, :, own] = np.interp(position[:, :, own], cell_edges(grid), edges)
        cell = np.minimum(position.astype(np.int32), self.layout.n_points - 1)
        signed, along = height[..., None] * [-1, 1], position - cell
        weights = np.stack([signed * (1 - along), signed * along], axis=-1)
        draws = height.shape[0] * height.shape[1]
        starts = np.arange(0, weights.size + 1, weights.size // draws)
        entries = (weights.ravel(), np.stack([cell, cell + 1], axis=-1).ravel(), starts)
        return sparse.csr_array(entries, shape=(draws, self.layout.n_points + 1))


@dataclass(frozen=True, eq=False)
class Draws:
    """Every parameter of the model, as (chain, draw, ...) arrays."""

    steps: Steps
    centre: Floats  # the mean observed row
    effects: Floats  # the response at `centre`, then the scalar coefficients
    mean_effects: Floats
    sigma: Floats
    tau: Floats
    deviance: Floats  # −2 × the weighted log likelihood; for a plain fit, at the best heights
    acceptance_rate: Floats
    n_steps: Ints
    deviation: Floats  # of each observed column; NaN if a file does not say
    outcome: Outcome = field(default_factory=Outcome)

    @property
    def spreads(self) -> dict[str, Floats]:
        """Those of σ, the overdispersion and the groups' SD that the model has."""
        outcome = self.outcome
        found = {"sigma": self.sigma if outcome.family.has_sigma else None}
        found |= {"overdispersion": outcome.overdispersion, "group_sd": outcome.group_sd}
        return {name: draws for name, draws in found.items() if draws is not None}

    def regression(self, rows: Floats) -> Floats:
        """The linear predictor but for any group's effect, as a (chain, draw, row) array."""
        return self.effects[..., :1] + self.change(self.centred(rows))

    def change(self, contrasts: Floats) -> Floats:
        """What adding each of these to a row does to the mean response, likewise."""
        points, inputs = self.steps.layout.n_points, len(self.centre) - 1
        of_curves = self.steps.integrate(contrasts[:, :points])
        return of_curves + self.effects[..., 1:] @ contrasts[:, points:inputs].T

    @property
    def mean_slopes(self) -> Floats:
        """The posterior mean coefficient of each column of the curves and scalars."""
        return np.append(self.steps.mean_weights, self.mean_effects[1:])

    def mean_regression(self, rows: Floats) -> Floats:
        """The posterior mean of `regression`."""
        return self.mean_effects[0] + self.centred(rows) @ self.mean_slopes

    def centred(self, rows: Floats) -> Floats:
        """The curves and scalars of each row, less their observed means."""
        return rows[:, : len(self.centre) - 1] - self.centre[:-1]


def complete(
    rng: np.random.Generator,
    trace: Trace,
    layout: Layout,
    design: Design,
    scaling: Scaling,
    fixed: FixedEffects,
    weight: float,
) -> Draws:
    """Draw σ² and the fixed effects from their conditionals, and return to the user's units."""
    used = slice(int(np.asarray(design.usable).sum()))
    active, ends = trace.active[..., used], trace.ends[..., used, :].clip(0, 1)
    rate = float(design.noise_rate) + np.maximum(trace.residual, 0) / 2
    shape = float(design.noise_shape)
    # A gamma variable of small shape underflows; its logarithm does not.
    log_gamma = np.log(rng.gamma(shape + 1, size=rate.shape))
    log_gamma -= rng.exponential(1 / shape, rate.shape)
    sigma = np.exp(np.minimum(np.log(rate) - log_gamma, _LARGEST_LOG_VARIANCE) / 2)
    mean, scatter = trace.mean_height[..., used], trace.scatter[..., used]
    if exact := trace.exact:
        sigma, mean, scatter = exact.sigma, exact.heights[..., used], 0.0

    points, inverse = layout.n_points, scaling.inverse_scale
    covariate = np.asarray(design.covariate)[used].astype(np.int64)
    curve_scale = np.array([inverse[span].max() for span in layout.columns])
    to_user = (curve_scale / layout.spans)[covariate] / inverse[-1]
    for index, grid in enumerate(layout.grids):
        ends[..., covariate == index, :] = from_unit(grid, ends[..., covariate == index, :])
    start, stop = np.moveaxis(ends, -1, 0).copy()
    height = (mean + sigma[..., None] * scatter) * to_user
    steps = Steps(
        layout, covariate, start, stop, active, height, mean * to_user, inverse[:points] > 0
    )

    units = np.append(1.0, inverse[points:-1])
    base = fixed.of_response * units / inverse[-1]
    base[0] += scaling.centre[-1]
    curves = fixed.of_curves * units[:, None] / np.where(steps.varies, inverse[:points], 1.0)
    if exact:
        noise = exact.fixed[..., : len(base)] @ fixed.root.T * units / inverse[-1]
        base, noise = base + noise.mean(axis=(0, 1)), noise - noise.mean(axis=(0, 1))
    else:
        noise = sigma[..., None] * (rng.standard_normal((*sigma.shape, len(base))) @ fixed.root.T)
        noise = noise * units / inverse[-1]
    residual = np.maximum(trace.least_residual, 0) + noise_floor(float(design.n_observed))
    variance = residual / max(weight, 1e-9) / inverse[-1] ** 2
    return Draws(
        steps=steps,
        centre=scaling.centre,
        effects=base - steps.integrate(curves) + noise,
        mean_effects=base - curves @ steps.mean_weights,
        sigma=sigma / inverse[-1],
        tau=trace.tau,
        deviance=weight * (np.log(2 * np.pi * variance) + 1),
        acceptance_rate=trace.acceptance_rate,
        n_steps=trace.n_steps,
        deviation=scaling.deviation,
    )


def with_observed_sigma(
    rng: np.random.Generator, draws: Draws, factor: Floats, n: float, prior: InitialPrior
) -> Draws:
    """Draw σ again, from the residuals of the observed rows alone. `factor` is their moments'.

    Experts state what they expect, so their scatter says nothing of the noise.
    """
    squares = n * (draws.effects[..., 0] - draws.centre[-1]) ** 2
    for start in range(0, len(factor), _ROWS_AT_ONCE):
        rows = factor[start : start + _ROWS_AT_ONCE]
        squares += ((draws.change(rows) - rows[:, -1]) ** 2).sum(axis=-1)
    shape, rate = prior.noise()
    rate += noise_floor(n) * draws.deviation[-1] ** 2 + squares / 2
    return replace(draws, sigma=np.sqrt(rate / rng.gamma(shape + n / 2, size=squares.shape)))
