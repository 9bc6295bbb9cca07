"""Metropolis–Hastings moves that rearrange the intervals' ends, or change τ.

Each proposal is a function of a few uniform numbers, so that one call draws them for a sweep.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jelicit._runtime.compile import once
from jelicit.bliss._model.design import Design
from jelicit.bliss._model.evidence import Gram, build_gram, true_log_evidence
from jelicit.bliss._model.model import log_prior
from jelicit.bliss._sampler.plans import Plan, either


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
    reversible: Bool[Array, ""]  # by a proposal that is as likely


@jax.jit
def score(design: Design, intervals: Intervals) -> Scored:
    """Evaluate the density at `intervals`."""
    gram = build_gram(design, intervals.ends)
    evidence = true_log_evidence(design, gram, intervals.active, jnp.exp(intervals.log_tau))
    return Scored(intervals, gram, log_prior(design, *intervals), evidence)


def rearrange(
    plan: Plan,
    design: Design,
    state: Scored,
    power: Array,
    uniforms: Float[Array, "move 5"],
    number: Array,
) -> Scored:
    """Moves of each kind in turn, which leave prior × evidence ** power invariant."""

    def step(state: Scored, inputs: tuple[Array, Array]) -> tuple[Scored, None]:
        kind, u = inputs
        proposals = [move(design, state.intervals, u[1:]) for move in (_rescale, _slide, _exchange)]
        intervals, reversible = jax.tree.map(
            lambda *each: jax.lax.select_n(kind, *each), *proposals
        )

        def evaluate() -> Scored:
            new = score(design, intervals)
            gain = new.log_prior - state.log_prior + power * (new.log_evidence - state.log_evidence)
            return either(jnp.log(u[0]) < gain, new, state)

        return plan.unless(~reversible, evaluate, state), None

    kinds = (number * len(uniforms) + np.arange(len(uniforms))).astype(jnp.int32) % 3
    if len(uniforms) == 2:  # τ is too slow if it waits its turn
        kinds = jnp.arange(2, dtype=jnp.int32) * (1 + number % 2).astype(jnp.int32)
    return jax.lax.scan(step, state, (kinds, uniforms))[0]


def _slide(design: Design, old: Intervals, u: Array) -> _Proposal:
    """Carry an end from beside one end of another interval to beside its other end.

    [a, b] with [b, c] fits as [a, c] with [b, c] does, but no small step joins the two.
    """
    slot = choose(old.active, u[0])
    anchors = jnp.repeat(neighbours(design, old, slot), 2)
    others = jnp.clip(old.ends, 0.0, 1.0).ravel()
    moving, kept = jnp.where(u[1] < 0.5, old.ends[slot], old.ends[slot][::-1])

    def nearest(position: Array) -> Array:
        return jnp.argmin(jnp.where(anchors, jnp.abs(others - position), jnp.inf))

    anchor = nearest(moving)
    moving += others[anchor ^ 1] - others[anchor]
    reversible = old.active[slot] & anchors.any() & (nearest(moving) == anchor ^ 1)
    ends = jnp.where((slot_indices(design) == slot)[:, None], ordered(moving, kept), old.ends)
    return _Proposal(old._replace(ends=ends), reversible)


def _exchange(design: Design, old: Intervals, u: Array) -> _Proposal:
    """Pair the four ends of two intervals in another way."""
    slot = choose(old.active, u[0])
    partners = neighbours(design, old, slot)
    partner = choose(partners, u[1])
    first = jnp.where(u[2] < 0.5, old.ends[slot], old.ends[slot][::-1])
    second = jnp.where(u[3] < 0.5, old.ends[partner], old.ends[partner][::-1])
    index = slot_indices(design)[:, None]
    ends = jnp.where(index == slot, ordered(first[0], second[0]), old.ends)
    ends = jnp.where(index == partner, ordered(first[1], second[1]), ends)
    possible = old.active[slot] & partners.any()
    return _Proposal(old._replace(ends=ends), possible)


def _rescale(design: Design, old: Intervals, u: Array) -> _Proposal:
    """A random-walk step in log τ."""
    new = old._replace(log_tau=old.log_tau + 4 * (u[0] - u[1]) * u[2])
    return _Proposal(new, jnp.bool(design.prior == "adaptive"))


def slot_indices(design: Design) -> Int[Array, " slot"]:
    """0, 1, 2, … for each slot."""
    return jnp.arange(len(design.usable), dtype=jnp.int32)


def neighbours(design: Design, intervals: Intervals, slot: Array) -> Bool[Array, " slot"]:
    """The other active slots of the same covariate."""
    same = design.covariate == design.covariate[slot]
    return intervals.active & same & (slot_indices(design) != slot)


def choose(weights: Array, u: Array) -> Int[Array, "..."]:
    """For each uniform number, an index in proportion to `weights`; any, if they are all zero."""
    so_far = once((weights[:, None] * np.tri(len(weights)).T).sum(axis=0))
    passed = so_far[:-1].reshape(-1, *(1,) * u.ndim) <= u * so_far[-1]
    return once(passed.sum(axis=0, dtype=jnp.uint32))


def ordered(first: Array, second: Array) -> Float[Array, "2"]:
    """Two ends, the lower first."""
    return jnp.stack([jnp.minimum(first, second), jnp.maximum(first, second)])
