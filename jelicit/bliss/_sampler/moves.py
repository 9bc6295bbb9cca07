"""Metropolis–Hastings moves that carry intervals between the modes that NUTS cannot leave.

Each proposal is a function of a few uniform numbers, so that one call draws them for a sweep.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jelicit.bliss._model.design import Design
from jelicit.bliss._model.evidence import Gram, build_gram, log_evidence, update_gram
from jelicit.bliss._model.model import interval_log_prior, log_prior

_UNIFORMS = 8
# An end proposed beside another lies within _NEAR of it, on every scale down to _TOUCHING.
_TOUCHING, _NEAR = 1e-4, 0.05
_ANCHORED_LENGTH_RATE = 8.0


class Intervals(NamedTuple):
    """A point of the collapsed model."""

    ends: Float[Array, "slot 2"]
    active: Bool[Array, " slot"]
    log_tau: Float[Array, ""]


class Scored(NamedTuple):
    """A point, with the parts of its density that the next move reuses."""

    intervals: Intervals
    gram: Gram
    log_prior: Float[Array, ""]
    log_evidence: Float[Array, ""]


class _Proposal(NamedTuple):
    intervals: Intervals
    moved: Int[Array, "2"]  # slots with new ends; -1 for none
    log_ratio: Float[Array, ""]  # log q(back) − log q(forth)


def score(design: Design, intervals: Intervals, gram: Gram | None = None) -> Scored:
    """Evaluate the density at `intervals`."""
    gram = build_gram(design, intervals.ends) if gram is None else gram
    evidence = log_evidence(design, gram, intervals.active, jnp.exp(intervals.log_tau))
    return Scored(intervals, gram, log_prior(design, *intervals), evidence)


def sweep(key: Array, design: Design, state: Scored, power: Array, noise: Array) -> Scored:
    """A few moves of each kind, which leave prior × evidence ** power invariant.

    `noise` is a guess at σ² that sets the finest step. It may not depend on `state`.
    """
    slots = len(design.usable)
    # Few slots make cheap moves, and then more nudges repay the fixed cost of an iteration.
    counts = {
        _relocate: 2 * max(slots, 5),
        _nudge: 3 * max(slots, 10),
        _slide: round(slots / 2),
        _exchange: round(slots / 2),
        _rescale: round(slots / 5),
    }
    kinds = np.repeat(np.arange(len(counts)), list(counts.values()))
    kinds = kinds[np.argsort(np.arange(len(kinds)) * 0.618034 % 1)]
    resolution = jnp.sqrt(jnp.minimum(noise, 1.0) / (1 + 2 * power * design.noise_shape))
    finest = jnp.minimum(0.4 * resolution, 0.05)

    def step(state: Scored, inputs: tuple[Array, Array]) -> tuple[Scored, None]:
        kind, u = inputs
        proposal = jax.lax.switch(kind, list(counts), design, state.intervals, u[1:], finest)
        return _accept_or_reject(design, state, proposal, power, u[0]), None

    uniforms = jax.random.uniform(key, (len(kinds), _UNIFORMS))
    return jax.lax.scan(step, state, (jnp.asarray(kinds, jnp.int32), uniforms))[0]


def _accept_or_reject(
    design: Design, state: Scored, proposal: _Proposal, power: Array, u: Array
) -> Scored:
    intervals = proposal.intervals

    def update(index: Array, gram: Gram) -> Gram:
        slot = proposal.moved[index]
        return update_gram(design, gram, slot, intervals.ends[slot])

    def evaluate() -> Scored:
        gram = jax.lax.fori_loop(0, (proposal.moved >= 0).sum(), update, state.gram)
        new = score(design, intervals, gram)
        gain = new.log_prior - state.log_prior + power * (new.log_evidence - state.log_evidence)
        accept = (jnp.log(u) < gain + proposal.log_ratio) | (state.log_evidence == -jnp.inf)
        accept &= jnp.isfinite(new.log_prior)
        return jax.lax.cond(accept, lambda: new, lambda: state)

    return jax.lax.cond(jnp.isfinite(proposal.log_ratio), evaluate, lambda: state)


def _relocate(design: Design, old: Intervals, u: Array, _: Array) -> _Proposal:
    """Switch a slot off, or give it a new interval: from the prior, or tied to others' ends.

    An interval born at another's end splits that step in two; its death merges them.
    """
    slot = _choose(design.usable, u[0])
    here = _slots(design) == slot
    anchors = _neighbours(design, old, slot)
    may_switch = jnp.isfinite(design.count_log_prior[0])
    off_chance = jnp.where(may_switch & old.active[slot], 0.3, 0.0)
    on = u[1] >= off_chance
    anchored_chance = jnp.where(anchors.any(), 0.25, 0.0)

    def beside_anchor(pick: Array, offset: Array) -> Array:
        anchor = jnp.clip(old.ends, 0.0, 1.0).ravel()[_choose(jnp.repeat(anchors, 2), pick)]
        side, size = _sign_and_rest(offset)
        return anchor + side * _TOUCHING * jnp.expm1(size * np.log1p(_NEAR / _TOUCHING))

    side, size = _sign_and_rest(u[4])
    exponential = -jnp.log1p(-size)
    half_length = design.least_half_length[slot] + exponential / design.length_rate[slot]
    first = beside_anchor(u[3], u[5])
    loose = first + side * exponential / _ANCHORED_LENGTH_RATE
    second = jnp.where(u[2] < anchored_chance, beside_anchor(u[4], u[6]), loose)
    ends = jnp.where(
        u[2] < 2 * anchored_chance,
        _ordered(first, second),
        u[3] + jnp.array([-1.0, 1.0]) * half_length,
    )

    def log_density(ends: Array) -> Array:
        distance = jnp.abs(ends[:, None, None] - jnp.clip(old.ends, 0.0, 1.0))
        kernel = jnp.where(anchors[:, None] & (distance < _NEAR), 1 / (distance + _TOUCHING), 0.0)
        total = 4 * jnp.maximum(anchors.sum(), 1) * np.log1p(_NEAR / _TOUCHING)
        low, high = kernel.sum(axis=(1, 2)) / total
        length = _ANCHORED_LENGTH_RATE / 2 * jnp.exp(-_ANCHORED_LENGTH_RATE * (ends[1] - ends[0]))
        anchored = 2 * low * high + (low + high) * length
        prior = jnp.exp(interval_log_prior(design, ends)[slot])
        return jnp.log((1 - 2 * anchored_chance) * prior + anchored_chance * anchored)

    # From an empty slot the proposal is always a birth.
    forth = jnp.where(on, log_density(ends), jnp.log(0.3))
    back = jnp.where(old.active[slot], log_density(old.ends[slot]), jnp.log(0.3))
    new = old._replace(
        ends=jnp.where((here & on)[:, None], ends, old.ends), active=jnp.where(here, on, old.active)
    )
    return _Proposal(new, _moved(jnp.where(on, slot, -1)), back - forth)


def _nudge(design: Design, old: Intervals, u: Array, finest: Array) -> _Proposal:
    """Move one end, or both together or apart, by a step of random scale."""
    slot = _choose(old.active, u[0])
    directions = jnp.array([[1, 0], [0, 1], [1, 0], [0, 1], [1, 1], [-1, 1]], dtype=float)
    side, size = _sign_and_rest(u[2])
    step = side * finest * (0.2 / finest) ** size * directions[(u[1] * 6).astype(int)]
    ends = old.ends + jnp.where((_slots(design) == slot)[:, None], step, 0.0)
    return _Proposal(old._replace(ends=ends), _moved(slot), _only_if(old.active[slot]))


def _slide(design: Design, old: Intervals, u: Array, _: Array) -> _Proposal:
    """Carry an end from beside one end of another interval to beside its other end.

    [a, b] with [b, c] fits as [a, c] with [b, c] does, but no small step joins the two.
    """
    slot = _choose(old.active, u[0])
    anchors = jnp.repeat(_neighbours(design, old, slot), 2)
    others = jnp.clip(old.ends, 0.0, 1.0).ravel()
    moving, kept = jnp.where(u[1] < 0.5, old.ends[slot], old.ends[slot][::-1])

    def nearest(position: Array) -> Array:
        return jnp.argmin(jnp.where(anchors, jnp.abs(others - position), jnp.inf))

    anchor = nearest(moving)
    moving += others[anchor ^ 1] - others[anchor]
    reversible = old.active[slot] & anchors.any() & (nearest(moving) == anchor ^ 1)
    ends = jnp.where((_slots(design) == slot)[:, None], _ordered(moving, kept), old.ends)
    return _Proposal(old._replace(ends=ends), _moved(slot), _only_if(reversible))


def _exchange(design: Design, old: Intervals, u: Array, _: Array) -> _Proposal:
    """Pair the four ends of two intervals in another way."""
    slot = _choose(old.active, u[0])
    partners = _neighbours(design, old, slot)
    partner = _choose(partners, u[1])
    first = jnp.where(u[2] < 0.5, old.ends[slot], old.ends[slot][::-1])
    second = jnp.where(u[3] < 0.5, old.ends[partner], old.ends[partner][::-1])
    index = _slots(design)[:, None]
    ends = jnp.where(index == slot, _ordered(first[0], second[0]), old.ends)
    ends = jnp.where(index == partner, _ordered(first[1], second[1]), ends)
    possible = old.active[slot] & partners.any()
    return _Proposal(old._replace(ends=ends), _moved(slot, partner), _only_if(possible))


def _rescale(design: Design, old: Intervals, u: Array, _: Array) -> _Proposal:
    """A random-walk step in log τ."""
    new = old._replace(log_tau=old.log_tau + 3 * (u[0] - u[1]) * u[2])
    return _Proposal(new, _moved(-1), _only_if(design.prior == "adaptive"))


def _slots(design: Design) -> Array:
    return jnp.arange(len(design.usable), dtype=jnp.int32)


def _neighbours(design: Design, intervals: Intervals, slot: Array) -> Bool[Array, " slot"]:
    """The other active slots of the same covariate."""
    same = design.covariate == design.covariate[slot]
    return intervals.active & same & (_slots(design) != slot)


def _choose(mask: Bool[Array, " m"], u: Array) -> Int[Array, ""]:
    """The index of a true entry, uniformly; the last index if there is none."""
    so_far = (np.tri(len(mask), dtype=bool) & mask).sum(axis=1, dtype=jnp.int32)
    return (so_far[:-1] <= (u * so_far[-1]).astype(jnp.int32)).sum(dtype=jnp.int32)


def _sign_and_rest(u: Array) -> tuple[Array, Array]:
    """A random sign and an independent uniform number, from one uniform number."""
    return jnp.where(u < 0.5, -1.0, 1.0), 2 * u - (u >= 0.5)


def _ordered(first: Array, second: Array) -> Float[Array, "2"]:
    return jnp.stack([jnp.minimum(first, second), jnp.maximum(first, second)])


def _moved(slot: Array | int, partner: Array | int = -1) -> Int[Array, "2"]:
    return jnp.array([slot, partner], dtype=jnp.int32)


def _only_if(condition: Array | bool) -> Float[Array, ""]:
    return jnp.where(condition, jnp.float64(0), -jnp.inf)
