"""From a Gaussian surrogate's posterior to the true one, for other families and for groups.

Given the intervals, the surrogate makes σ, the heights, the fixed effects and the groups' effects
into a map of standard variables. Those are the latent state. Held still, they carry the rest along
as the intervals move, and the true density is the surrogate's times the ratio computed here.
"""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import gammaln
from jaxtyping import Array, Bool, Float, Int

from jelicit._runtime.compile import once
from jelicit.bliss._model.families import FAMILIES


class Latent(NamedTuple):
    """The state besides the intervals. Under the surrogate, the first two are about N(0, I)."""

    shared: Float[Array, " slot+effect+1"]  # for the heights, the fixed effects and σ
    groups: Float[Array, " group"]
    log_spreads: Float[Array, "2"]  # the overdispersion; the groups' SD in units of σ


class Groups(eqx.Module):
    """Each has a run of rows. An expert is a group whose variance ratio is known."""

    weight: Float[Array, " group"]
    ratio: Float[Array, " group"]  # in the surrogate
    is_sampled: Bool[Array, " group"]
    rows: Int[Array, "2 group"]  # where the run starts and stops
    of_row: Int[Array, " row"]


class Correction(eqx.Module):
    """The rows whose likelihood is not the surrogate's. A line is such a row, or a group's mean.

    With the fixed effects at their conditional mean, a line's working residual is `base`, less the
    intervals' integrals in `running`.
    """

    running: Float[Array, "edge line"]
    base: Float[Array, " line"]
    fixed: Float[Array, "effect line"]
    has_effect: Bool[Array, " effect"]
    origin: Float[Array, " effect"]  # the latent state at which the fixed effects add nothing
    working: Float[Array, " row"]  # the working response with the family's offset, in η's units
    y: Float[Array, " row"]
    size: Float[Array, " row"]
    weight: Float[Array, " row"]
    precision: Float[Array, " row"]  # the working weight
    is_held: Bool[Array, " row"]  # at `spread`, so that the row says nothing of it
    groups: Groups | None
    unit: Float[Array, ""]  # of η, on the unit scale
    spread: Float[Array, ""]
    has_sigma: Bool[Array, ""]  # else σ is 1 on the unit scale
    total_weight: Float[Array, ""]
    freedom: Float[Array, ""]  # of the half t on the groups' SD
    bound: Float[Array, ""]  # on the shared variables; a sample of the rows is no guide far out
    steps: Float[Array, "2"]  # about the posterior SDs of `log_spreads`
    family: str = eqx.field(static=True)


class Given(NamedTuple):
    """The surrogate's posterior, given the intervals."""

    cell: Int[Array, "slot end"]
    taps: Float[Array, "slot end 2"]
    active: Bool[Array, " slot"]
    root: Float[Array, "slot slot"]
    explained: Float[Array, " slot"]
    shape: Float[Array, ""]  # of σ²'s inverse gamma
    rate: Float[Array, ""]


class Values(NamedTuple):
    """What a latent state stands for, on the unit scale."""

    heights: Any
    fixed: Any  # times `FixedEffects.root`, the effects' distance from their conditional mean
    sigma: Any
    group_effects: Any
    spreads: Any
    log_ratio: Any  # of the likelihoods, less the families' constants


class Corrected(NamedTuple):
    values: Values
    of_rows: Float[Array, " row"]  # each row's part of the log ratio
    total: Float[Array, ""]  # the log ratio of the densities
    # A group's effect is its centre, plus its scale times its latent variable.
    group_centres: Any
    group_scales: Any


def correct(correction: Correction, given: Given, latent: Latent) -> Corrected:
    """Evaluate a latent state."""
    slots, rows, groups = len(given.active), len(correction.y), correction.groups
    of_heights, of_fixed, of_sigma = jnp.split(latent.shared, [slots, len(latent.shared) - 1])
    spreads = jnp.exp(latent.log_spreads)
    gamma = given.shape * jnp.exp(of_sigma[0] / jnp.sqrt(given.shape))
    scatter = jnp.where(correction.has_sigma, jnp.sqrt(given.rate / gamma), 1.0)
    heights = ((given.explained + scatter * of_heights)[:, None] * given.root).sum(axis=0)
    heights, fixed = heights * given.active, scatter * of_fixed
    residuals = once(_residuals(correction, given, once(heights), once(fixed)))

    sigma, effects, of_groups, of_scale, own = scatter, latent.groups, 0.0, 0.0, residuals[:rows]
    centres = scales = jnp.zeros_like(effects)
    if groups is not None:
        ratio = jnp.where(groups.is_sampled, spreads[1] ** 2, groups.ratio)
        before, after = 1 + groups.weight * groups.ratio, 1 + groups.weight * ratio
        # As the groups take more of the variance, σ takes less; else their ratio would mix slowly.
        count = jnp.maximum(correction.total_weight, groups.is_sampled.sum() + 1)
        shares = (before / after - 1).sum() / count
        shrunk = jnp.where(correction.has_sigma, jnp.maximum(1 + shares, 1e-6), 1.0)
        sigma = scatter * jnp.sqrt(shrunk)
        counted = jnp.concatenate([given.active, correction.has_effect])
        squares = gamma + (latent.shared[:-1] ** 2 * counted).sum() / 2
        of_scale = squares * (1 - 1 / shrunk) - (given.shape + counted.sum() / 2) * jnp.log(shrunk)

        means = residuals[rows:]
        centres, scales = means * (1 - 1 / after), sigma * jnp.sqrt(ratio / after)
        effects = centres + scales * latent.groups
        gain = groups.weight * (means / sigma) ** 2 * (1 / before - 1 / after)
        of_groups = (gain + jnp.log(before / after)).sum() / 2
        own = once(own - once(effects).at[groups.of_row].get(mode="promise_in_bounds"))

    family = FAMILIES[correction.family]
    spread = sigma * correction.unit if family.has_sigma else spreads[0]
    terms = jax.tree.map(
        lambda held, free: jnp.where(correction.is_held, held, free),
        family.terms(jnp, correction.spread),
        family.terms(jnp, spread),
    )
    eta = correction.working - correction.unit * own
    true = family.kernel(jnp, correction.y, correction.size, eta, terms) + jnp.log(sigma)
    # Held in memory, the rows' logarithms are vectorised on a CPU; inside their sum they are not.
    of_rows = once(correction.weight * true + correction.precision * (own / sigma) ** 2 / 2)
    log_ratio = of_rows.sum() + of_groups
    values = Values(heights, fixed, sigma, effects, spreads, log_ratio)
    return Corrected(values, of_rows, log_ratio + of_scale, centres, scales)


def constants(correction: Correction, overdispersion: Array) -> Float[Array, ""]:
    """The part of the rows' log likelihood that `correct` leaves out."""
    spread = jnp.where(correction.is_held, correction.spread, overdispersion)
    family = FAMILIES[correction.family]
    each = family.constant(jnp, gammaln, correction.y, correction.size, spread)
    return once(correction.weight * each).sum()


def overdispersion_log_prior(xp: Any, log_value: Any) -> Any:
    """It is exponential with mean 1. This and the next are densities of the logarithm."""
    return log_value - xp.exp(log_value)


def group_sd_log_prior(xp: Any, log_value: Any, freedom: Any) -> Any:
    """It is a half t, in units of σ."""
    return log_value - (freedom + 1) / 2 * xp.log1p(xp.exp(2 * log_value) / freedom)


def _residuals(correction: Correction, given: Given, heights: Array, fixed: Array) -> Array:
    weights = given.taps * heights[:, None, None]

    def less_slot(residuals: Array, slot: tuple[Array, Array]) -> tuple[Array, None]:
        for cell, (first, second) in zip(*slot, strict=True):
            pair = jax.lax.dynamic_slice_in_dim(correction.running, cell, 2)
            residuals -= first * pair[0] + second * pair[1]
        return residuals, None

    def in_turn(start: Array) -> Array:
        return jax.lax.scan(less_slot, start, (given.cell, weights))[0]

    def at_once(start: Array) -> Array:
        edges = given.cell[..., None] + np.arange(2, dtype=np.uint32)
        lines = correction.running.at[edges].get(mode="promise_in_bounds")
        return start - (lines * weights[..., None]).sum(axis=(0, 1, 2))

    start = correction.base - (correction.fixed * fixed[:, None]).sum(axis=0)
    return jax.lax.platform_dependent(start, cpu=in_turn, default=at_once)
