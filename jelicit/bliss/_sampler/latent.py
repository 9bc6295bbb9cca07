"""Metropolis steps for the latent state of a corrected design, given the intervals."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jelicit.bliss._model.correction import (
    Corrected,
    Correction,
    Given,
    Groups,
    Latent,
    constants,
    group_sd_log_prior,
    overdispersion_log_prior,
)
from jelicit.bliss._model.design import Design
from jelicit.bliss._model.evidence import build_gram, corrected, given_intervals
from jelicit.bliss._sampler.moves import Intervals
from jelicit.bliss._sampler.plans import either

# The size of each kind of change in a step: afresh towards N(0, I); of all the heights in
# proportion, which is the loose direction where classes are nearly separated; and of each spread.
_FRESH, _SMALL, _SCALE = [1.0, 0, 0, 0, 0], [0.4, 0, 0, 0, 0], [0, 1.5, 0, 0, 0]
_SIGMA, _OVERDISPERSION, _GROUP_SD = [0, 0, 2.5, 0, 0], [0, 0, 0, 2.0, 0], [0, 0, 0, 0, 2.0]


def refresh(key: Array, design: Design, intervals: Intervals) -> Latent:
    """New values of `design.latent`, which leave the true posterior invariant."""
    correction, latent = design.correction, design.latent
    assert correction is not None
    assert latent is not None
    gram, tau = build_gram(design, intervals.ends), jnp.exp(intervals.log_tau)
    given, _ = given_intervals(design, gram, intervals.active, tau)
    shared_key, group_key = jax.random.split(key)
    if correction.groups is not None:
        latent = _refresh_groups(group_key, correction, correction.groups, given, latent)

    def log_density(latent: Latent) -> Array:
        of_sigma = latent.shared[-1] / jnp.sqrt(given.shape)
        density = given.shape * (of_sigma - jnp.expm1(of_sigma))
        density -= (latent.shared[:-1] ** 2).sum() / 2
        density += overdispersion_log_prior(jnp, latent.log_spreads[0])
        density += group_sd_log_prior(jnp, latent.log_spreads[1], correction.freedom)
        if correction.family == "poisson":
            density += constants(correction, jnp.exp(latent.log_spreads[0]))
        return density + corrected(correction, given, latent).total

    explained = jnp.pad(given.explained, (0, len(latent.shared) - len(given.active)))
    outward = explained / jnp.sqrt((explained**2).sum() + 1e-300)
    is_sigma = np.arange(len(outward)) == len(outward) - 1

    def step(
        state: tuple[Latent, Array], inputs: tuple[Array, ...]
    ) -> tuple[tuple[Latent, Array], None]:
        (old, before), (sizes, normals, u) = state, inputs
        fresh, reach = sizes[0], jnp.exp(0.7 * normals[-1]) * normals[-2]
        shared = jnp.sqrt(1 - fresh**2) * old.shared + fresh * normals[:-2]
        # That step alone would keep N(0, I), so its density is taken back out.
        allowance = (shared**2 - old.shared**2).sum() / 2
        new = old._replace(
            shared=shared + reach * (sizes[1] * outward + sizes[2] * is_sigma),
            log_spreads=old.log_spreads + sizes[3:] * reach * correction.steps,
        )
        after = log_density(new)
        return either(jnp.log(u) < after - before + allowance, (new, after), state), None

    sizes = jnp.array(_schedule(correction))
    normal_key, uniform_key = jax.random.split(shared_key)
    normals = jax.random.normal(normal_key, (len(sizes), len(latent.shared) + 2))
    uniforms = jax.random.uniform(uniform_key, (len(sizes),))
    # The first step changes nothing, and so finds the density of the start.
    return jax.lax.scan(step, (latent, jnp.float64(-np.inf)), (sizes, normals, uniforms))[0][0]


def _schedule(correction: Correction) -> list[list[float]]:
    spreads = {"student": [_SIGMA], "poisson": [_OVERDISPERSION]}.get(correction.family, [])
    spreads += [_GROUP_SD] * (correction.groups is not None)
    return [[0.0] * 5, _FRESH, *spreads, _SCALE, _SMALL, *spreads, _FRESH, _SCALE, *spreads, _SMALL]


def _refresh_groups(
    key: Array, correction: Correction, groups: Groups, given: Given, latent: Latent
) -> Latent:
    """Given the rest, groups are independent; so each accepts or refuses its own proposal."""
    normal_key, uniform_key = jax.random.split(key)
    u = jax.random.uniform(uniform_key, (2, len(latent.groups)))
    fresh = jnp.where(u[0] < 0.7, 1.0, 0.5)
    noise = jax.random.normal(normal_key, fresh.shape)
    proposed = jnp.sqrt(1 - fresh**2) * latent.groups + fresh * noise
    both: list[Corrected] = [
        corrected(correction, given, latent._replace(groups=values))
        for values in (latent.groups, proposed)
    ]
    gains = jnp.clip(jnp.nan_to_num(both[1].of_rows - both[0].of_rows, nan=-1e6), -1e6, 1e6)
    so_far = jnp.pad(jax.lax.platform_dependent(gains, cpu=_sums, default=jnp.cumsum), (1, 0))
    start, stop = so_far.at[groups.rows].get(mode="promise_in_bounds")
    return latent._replace(groups=jnp.where(jnp.log(u[1]) < stop - start, proposed, latent.groups))


def _sums(values: Array) -> Array:
    """A cumulative sum that XLA can emit inside one kernel."""
    return jax.lax.scan(lambda total, value: (total + value, total + value), jnp.zeros(()), values)[
        1
    ]
