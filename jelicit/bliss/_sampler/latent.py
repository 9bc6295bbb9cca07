"""Metropolis steps for the latent state of a corrected design, given the intervals."""

from typing import Any, NamedTuple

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
from jelicit.bliss._model.families import FAMILIES
from jelicit.bliss._sampler.moves import Intervals
from jelicit.bliss._sampler.plans import either


class _Step(NamedTuple):
    """The size of each kind of change."""

    fresh: Any = 0.0  # towards a new draw from N(0, I), which suits a good surrogate
    walk: Any = 0.0  # a random walk, which does not stick in tails that the surrogate lacks
    sigma: Any = 0.0
    overdispersion: Any = 0.0
    group_sd: Any = 0.0
    gain: Any = 0.0  # of η but for the groups: the loose direction if classes nearly separate
    group_gain: Any = 0.0  # of their effects and their SD
    holds_effects: Any = 0.0  # or else the groups' effects follow the rest


class _State(NamedTuple):
    latent: Latent
    at: Corrected
    log_density: Array


def refresh(key: Array, design: Design, intervals: Intervals) -> Latent:
    """New values of `design.latent`, which leave the true posterior invariant."""
    correction, latent = design.correction, design.latent
    assert correction is not None
    assert latent is not None
    gram, tau = build_gram(design, intervals.ends), jnp.exp(intervals.log_tau)
    given, _ = given_intervals(design, gram, intervals.active, tau)
    normal_key, uniform_key, group_key = jax.random.split(key, 3)
    if correction.groups is not None:
        latent = _refresh_groups(group_key, correction, correction.groups, given, latent)

    def step(old: _State, inputs: tuple[_Step, Array, Array]) -> tuple[_State, None]:
        new, allowance = _propose(correction, given, old, *inputs[:2])
        gain = new.log_density - old.log_density + allowance
        return either(jnp.log(inputs[2]) < gain, new, old), None

    steps = _Step(*jnp.array(_schedule(correction)).T)
    normals = jax.random.normal(normal_key, (len(steps.fresh), len(latent.shared) + 2))
    uniforms = jax.random.uniform(uniform_key, steps.fresh.shape)
    shapes = jax.eval_shape(corrected, correction, given, latent)
    start = _State(latent, jax.tree.map(jnp.zeros_like, shapes), jnp.float64(-np.inf))
    return jax.lax.scan(step, start, (steps, normals, uniforms))[0].latent


def _schedule(correction: Correction) -> list[_Step]:
    """The first step changes nothing, and so finds the density of the start."""
    own = {"student": [_Step(sigma=2.5)], "poisson": [_Step(overdispersion=2.0)]}
    each = [*own.get(correction.family, []), _Step(walk=2.0)]
    each += [] if correction.groups is None else [_Step(group_sd=2.0)]
    if not FAMILIES[correction.family].has_sigma:
        each.append(_Step(gain=0.25, group_gain=0.25, holds_effects=1))
        if correction.groups is not None:
            each += [_Step(group_gain=0.4, holds_effects=1), _Step(group_sd=1.0, holds_effects=1)]
    return [_Step(), _Step(fresh=1.0), *each, _Step(fresh=0.5), *each, _Step(fresh=1.0), *each]


def _propose(
    correction: Correction, given: Given, old: _State, step: _Step, normals: Array
) -> tuple[_State, Array]:
    """A state, and the log ratio of the proposal's densities with its Jacobian."""
    (shared, groups, log_spreads), noise = old.latent, normals[:-2]
    size = jnp.exp(0.7 * normals[-1])
    reach = size * normals[-2]
    used = jnp.concatenate([given.active, correction.has_effect, np.array([False])])
    origin = jnp.concatenate([-given.explained, correction.origin, np.zeros(1)])

    drawn = jnp.sqrt(1 - step.fresh**2) * shared + step.fresh * noise
    allowance = (drawn**2 - shared**2).sum() / 2 + step.gain * reach * used.sum()
    drawn += used * step.walk * size * noise / jnp.sqrt(used.sum())
    drawn += used * jnp.expm1(step.gain * reach) * (shared - origin)
    drawn += (np.arange(len(shared)) == len(shared) - 1) * step.sigma * reach
    moves = jnp.stack([step.overdispersion, step.group_sd]) * correction.steps
    log_spreads += reach * (moves + np.array([0, 1]) * step.group_gain)
    latent = Latent(drawn, groups, log_spreads)
    at = corrected(correction, given, latent)

    if correction.groups is not None and not FAMILIES[correction.family].has_sigma:
        held = (at.group_scales > 0) & (step.holds_effects > 0)
        effects = jnp.exp(step.group_gain * reach) * old.at.values.group_effects
        stretch = step.group_gain * reach + jnp.log(old.at.group_scales / at.group_scales)
        allowance += jnp.where(held, stretch, 0.0).sum()
        groups = jnp.where(held, (effects - at.group_centres) / at.group_scales, groups)
        latent = latent._replace(groups=groups)
        at = corrected(correction, given, latent)
    return _State(latent, at, _log_density(correction, given, latent) + at.total), allowance


def _log_density(correction: Correction, given: Given, latent: Latent) -> Array:
    """All of it that `Corrected.total` lacks."""
    of_sigma = latent.shared[-1] / jnp.sqrt(given.shape)
    density = given.shape * (of_sigma - jnp.expm1(of_sigma))
    density -= ((latent.shared[:-1] ** 2).sum() + (latent.groups**2).sum()) / 2
    density += overdispersion_log_prior(jnp, latent.log_spreads[0])
    density += group_sd_log_prior(jnp, latent.log_spreads[1], correction.freedom)
    if correction.family == "poisson":
        density += constants(correction, jnp.exp(latent.log_spreads[0]))
    return jnp.where(jnp.abs(latent.shared).max() < correction.bound, density, -jnp.inf)


def _refresh_groups(
    key: Array, correction: Correction, groups: Groups, given: Given, latent: Latent
) -> Latent:
    """Given the rest, groups are independent; so each accepts or refuses its own proposals."""
    # How far an effect may go in its latent variable if its rows say nothing, as all ones do.
    ratio = jnp.where(groups.is_sampled, jnp.exp(2 * latent.log_spreads[1]), groups.ratio)
    loose = jnp.sqrt(1 + groups.weight * ratio)

    def step(state: tuple[Array, Array], inputs: tuple[Array, ...]) -> tuple[Any, None]:
        (old, before), (walks, noise, u) = state, inputs
        new = jnp.where(walks, old + 2 * loose ** u[0] * noise, noise)
        after = corrected(correction, given, latent._replace(groups=new)).of_rows
        gains = jnp.clip(jnp.nan_to_num(after - before, nan=-1e6), -1e6, 1e6)
        so_far = jnp.pad(jax.lax.platform_dependent(gains, cpu=_sums, default=jnp.cumsum), (1, 0))
        start, stop = so_far.at[groups.rows].get(mode="promise_in_bounds")
        taken = jnp.log(u[1]) < stop - start + walks * (old**2 - new**2) / 2
        of_rows = taken.at[groups.of_row].get(mode="promise_in_bounds")
        return (jnp.where(taken, new, old), jnp.where(of_rows, after, before)), None

    walks = jnp.array([False] if correction.family == "gaussian" else [False, True, True])
    normal_key, uniform_key = jax.random.split(key)
    normals = jax.random.normal(normal_key, (len(walks), len(ratio)))
    uniforms = jax.random.uniform(uniform_key, (len(walks), 2, len(ratio)))
    start = latent.groups, corrected(correction, given, latent).of_rows
    return latent._replace(groups=jax.lax.scan(step, start, (walks, normals, uniforms))[0][0])


def _sums(values: Array) -> Array:
    """A cumulative sum that XLA can emit inside one kernel."""
    return jax.lax.scan(lambda total, value: (total + value,) * 2, jnp.zeros(()), values)[1]  # pyright: ignore
