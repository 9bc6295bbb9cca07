"""One sweep: the wide moves, held to the model's density, then the rearrangements."""

import math
from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jelicit.bliss._model.design import Design
from jelicit.bliss._model.factored import factor, factored_evidence
from jelicit.bliss._sampler.moves import Intervals, Scored, choose, rearrange, score
from jelicit.bliss._sampler.plans import Plan, either
from jelicit.bliss._sampler.wide import Point, add_or_remove_pair, refine, relocate

_Both = tuple[Point, Scored]


class Guesses(NamedTuple):
    """What warm-up has learnt. It shapes proposals, and never the density."""

    noise: Float[Array, ""]  # σ²
    ridge: Float[Array, ""]  # `height_ridge`, which under the published prior moves with the ends


def sweep(
    key: Array,
    design: Design,
    plan: Plan,
    old: Intervals,
    power: Array,
    guesses: Guesses,
    number: Array,
) -> Scored:
    """A chain's sweep of that `number`. It leaves prior × evidence ** power invariant."""
    is_adaptive = design.prior == "adaptive"
    is_exact = is_adaptive and design.correction is None  # the factored evidence, but for rounding
    resolution = jnp.sqrt(jnp.minimum(guesses.noise, 1.0) / (1 + 2 * power * design.noise_shape))
    finest = jnp.minimum((0.1 if is_adaptive else 0.5) * resolution, 0.015)

    def check(old: _Both, point: Point, u: Array) -> _Both:
        """A Metropolis step that makes up for any difference from the model's own evidence."""

        def compare() -> _Both:
            new = point, score(design, point.intervals)
            before, after = (
                s.log_evidence - factored_evidence(design, p.fit) for p, s in (old, new)
            )
            return either((jnp.log(u) < power * (after - before)) | ~jnp.isfinite(before), new, old)

        was, now = old[0].intervals, point.intervals
        unmoved = ((was.ends == now.ends).all(axis=1) & (was.active == now.active)).all()
        return plan.unless(unmoved, compare, old)

    def taken(old: _Both, point: Point, u: Array) -> _Both:
        return (point, old[1]) if is_exact else check(old, point, u)

    def refined(point: Point, index: Array, uniforms: Array) -> Point:
        """Take the intervals in turn; or, where a check follows, the same one, to be reversible."""
        active = point.intervals.active

        def step(point: Point, inputs: tuple[Array, Array]) -> tuple[Point, None]:
            place = index * len(uniforms) + inputs[0] if is_exact else index
            slot = choose(active, (place % jnp.maximum(active.sum(), 1) + 0.5) / active.sum())
            return refine(plan, design, point, power, slot, finest, inputs[1]), None

        return jax.lax.scan(step, point, (jnp.arange(len(uniforms)), uniforms))[0]

    def turn(both: _Both, inputs: tuple[Array, ...]) -> tuple[_Both, None]:
        index, u_relocate, u_refine, u_pair, u_checks = inputs
        slot = (index % design.usable.sum()).astype(jnp.uint32)
        moves: list[Callable[[Point], Point]] = [
            lambda point: relocate(plan, design, point, power, slot, u_relocate),
            lambda point: refined(point, index, u_refine),
        ]
        if plan.pairs and plan.pair_each_turn:
            moves.append(lambda point: add_or_remove_pair(plan, design, point, power, u_pair))
        if is_exact:
            return (reduce(lambda point, move: move(point), moves, both[0]), both[1]), None

        # A loop compiles the check once.
        def checked(both: _Both, kind: Array) -> tuple[_Both, None]:
            return check(both, jax.lax.switch(kind, moves, both[0]), u_checks[kind]), None

        return jax.lax.scan(checked, both, jnp.arange(len(moves)))

    each_turn = [(5, plan.candidates), (plan.refinements, 5), (5, plan.pairs), (3,)]
    shapes = [(plan.turns, *shape) for shape in each_turn]
    *u_turns, u_rearrange = _uniforms(key, *shapes, (plan.rearrangements, 5))
    scored = score(design, old)
    ridge = jnp.exp(-2 * old.log_tau) if is_adaptive else guesses.ridge
    start = Point(old, factor(design, scored.gram, old.active, ridge)), scored
    end, _ = jax.lax.scan(turn, start, (number * plan.turns + jnp.arange(plan.turns), *u_turns))
    if plan.pairs and not plan.pair_each_turn:
        point = add_or_remove_pair(plan, design, end[0], power, u_turns[2][0])
        end = taken(end, point, u_turns[-1][0, 2])
    if is_exact:
        end = check(start, end[0], u_turns[-1][0, 0])
    return rearrange(plan, design, end[1], power, u_rearrange, number)


def _uniforms(key: Array, *shapes: tuple[int, ...]) -> list[Array]:
    """Arrays of uniform numbers strictly between 0 and 1, from one call."""
    sizes = [math.prod(shape) for shape in shapes]
    values = jax.random.uniform(key, (sum(sizes),), minval=1e-16)
    parts = jnp.split(values, np.cumsum(sizes[:-1]))
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]
