"""The shape of an iteration on each kind of device, and what it costs."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array

from jelicit.bliss._model.design import Design


class Plan(NamedTuple):
    """Many narrow steps for a CPU, or a few wide ones for a GPU."""

    turns: int  # each relocates a slot, and refines some intervals
    candidates: int  # for each end, in a relocation
    refinements: int
    lattice: int  # places for each end, in a refinement
    pairs: int  # tries in the birth or death of a pair
    pair_each_turn: bool  # or once a sweep
    rearrangements: int
    nuts_every: int
    nuts_depth: int
    block: int  # iterations in one compiled call; few enough that Ctrl-C is prompt
    is_vmapped: bool

    def unless[T](self, pointless: Array, compute: Callable[[], T], unchanged: T) -> T:
        """Skip a step that would change nothing.

        Under `vmap` it is computed and dropped; a `cond` would copy the design for each chain.
        """
        if self.is_vmapped:
            return either(pointless, unchanged, compute())
        return jax.lax.cond(pointless, lambda: unchanged, compute)


def either[T](condition: Array, first: T, second: T) -> T:
    """`jnp.where` for pytrees."""
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), first, second)


def narrow_plan(slots: int) -> Plan:
    """For a core, which pays for every candidate."""
    few, turns = slots <= 3, max(round(0.6 * slots), 3)
    return Plan(
        turns=turns,
        candidates=8,
        refinements=1 if few else min(slots // 2 + 1, 5),
        lattice=6 if few else 4,
        pairs=0 if few else 8,
        pair_each_turn=True,
        rearrangements=1 if few else turns // 2 + 1,
        nuts_every=4 if few else 2,
        nuts_depth=3,
        block=1000 if few else 5000 // slots,
        is_vmapped=False,
    )


def wide_plan(slots: int, chains: int) -> Plan:
    """For a GPU, which pays for every step, and for candidates only once the chains fill it."""
    width = 32 if chains <= 256 else 16
    return Plan(
        turns=max(round(0.7 * slots), 3),
        candidates=width,
        refinements=1,
        lattice=width // 2,
        pairs=0 if slots <= 3 else width,
        pair_each_turn=False,
        rearrangements=2,
        nuts_every=1,
        nuts_depth=2,
        block=125,
        is_vmapped=True,
    )


def core_seconds(design: Design) -> float:
    """About how long one core takes for an iteration of one chain."""
    slots = len(design.usable)
    seconds = 1e-6 * (20 + 5 * slots + 1.55 * slots**2)
    seconds *= 3 if design.weighted.values.ndim == 2 else 1
    if design.correction is None:
        return seconds
    passes = (6 + slots) * (1 if design.correction.groups is None else 2)
    return 3 * seconds + 1e-8 * passes * len(design.correction.base)


def gpu_seconds(design: Design) -> float:
    """About how long a GPU takes for an iteration of up to some thousands of chains."""
    return 1e-3 * (1 + len(design.usable) / 5)
