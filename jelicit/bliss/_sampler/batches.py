"""The chains of many fits as one vmapped program on JAX's default device."""

import math
from collections import defaultdict
from collections.abc import Iterable
from functools import partial

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array

from jelicit._runtime.devices import gpu_pays
from jelicit.bliss._model.design import Design
from jelicit.bliss._model.running import Products
from jelicit.bliss._sampler.kernel import Chain, rung_of
from jelicit.bliss._sampler.plans import Plan, core_seconds, gpu_seconds, wide_plan
from jelicit.bliss._sampler.requests import Reply, Request, stacked
from jelicit.bliss._sampler.trace import Trace, advance, blocks

MOST_FITS, MOST_BYTES = 1024, 2 << 30  # in flight at once
_DRAWS_HELD = 1000  # of each chain, in the round that most fits end with


class Batches:
    """Keeps each design on the device from its first round to its last."""

    def __init__(self) -> None:
        # By identity: the design, which this keeps alive; the stack that holds it; its row there.
        self._homes: dict[int, tuple[Design, Design, int]] = {}

    def answer(self, requests: list[Request]) -> dict[int, Reply]:
        """Replies, by position, to those requests that the device should take."""
        self._homes = {
            id(one.design): self._homes[id(one.design)]
            for one in requests
            if id(one.design) in self._homes
        }
        replies: dict[int, Reply] = {}
        wanted = [i for i, request in enumerate(requests) if request.device != "cpu"]
        for indices in _grouped((_kind(requests[i]), i) for i in wanted):
            first = requests[indices[0]]
            chains = len(indices) * int(first.chains.n_rungs.sum())
            work = core_seconds(first.design), chains, gpu_seconds(first.design)
            if first.device == "auto" and not gpu_pays(*work):
                continue
            self._upload([requests[i].design for i in indices])
            for part in _grouped((id(self._homes[id(requests[i].design)][1]), i) for i in indices):
                replies.update(zip(part, self._run([requests[i] for i in part]), strict=True))
        return replies

    def _upload(self, designs: list[Design]) -> None:
        if fresh := [design for design in designs if id(design) not in self._homes]:
            stack = jax.device_put(stacked([without_padding(design) for design in fresh]))
            self._homes |= {id(design): (design, stack, row) for row, design in enumerate(fresh)}

    def _run(self, requests: list[Request]) -> list[Reply]:
        first, count = requests[0], len(requests)
        padded = requests + requests[-1:] * (_power_of_two(count) - count)
        rows = np.array([self._homes[id(request.design)][2] for request in padded])
        designs = _rows_of(self._homes[id(first.design)][1], rows)
        chains, traces = stacked([request.chains for request in padded]), []
        plan = wide_plan(len(first.design.usable), len(padded) * len(first.chains.i))
        for draws in blocks(plan, first.draws, first.thin):
            chains, trace = advance_fits(plan, designs, chains, draws, first.thin)
            # The copy to the host overlaps the next block.
            traces.append(jax.copy_to_host_async(_first_draws(jax.block_until_ready(trace), draws)))
            for request in requests:
                request.report(draws * first.thin)
        chains, whole = jax.device_get(chains), Trace.join(jax.device_get(traces), axis=2)
        return [Reply(rung_of(chains, i), rung_of(whole, i), True) for i in range(count)]


@partial(jax.jit, static_argnums=0)
def advance_fits(
    plan: Plan, designs: Design, chains: Chain, draws: Array, thin: Array
) -> tuple[Chain, Trace]:
    """`advance`, for (fit, chain, ...) arrays."""
    return jax.vmap(
        lambda design, own: jax.vmap(lambda chain: advance(plan, design, chain, draws, thin))(own)
    )(designs, chains)


def without_padding(design: Design) -> Design:
    """The design with its long arrays cut to one of a few sizes, each under twice their own."""
    kept = _power_of_two(int(design.weighted.stride) ** 2)
    edges = math.isqrt(kept)

    def cut(products: Products) -> np.ndarray:
        values = np.asarray(products.values)
        return values[:kept] if values.ndim == 1 else values

    return eqx.tree_at(
        lambda old: (old.observed.values, old.weighted.values, old.least_squares, old.cross),
        design,
        (
            cut(design.observed),
            cut(design.weighted),
            np.asarray(design.least_squares)[:edges],
            np.asarray(design.cross)[:edges],
        ),
    )


def request_bytes(request: Request) -> int:
    """About what a fit holds while it is in flight: its design, and its draws."""
    design = sum(leaf.nbytes for leaf in jax.tree.leaves(without_padding(request.design)))
    return design + 8 * (4 * len(request.design.usable) + 5) * _DRAWS_HELD * len(request.chains.i)


def _kind(request: Request) -> object:
    """Equal for requests that can share a call."""
    design = request.design
    size = _power_of_two(int(design.weighted.stride) ** 2)
    shapes = design.weighted.values.shape, design.observed.values.shape, design.usable.shape
    run = request.chains.powers.shape, request.draws, request.thin, request.device
    parts, kind = jax.tree.flatten(design.correction)
    corrections = kind, *(part.shape for part in parts)
    return design.prior, design.stretches is None, size, shapes, run, corrections


def _grouped(pairs: Iterable[tuple[object, int]]) -> list[list[int]]:
    groups: dict[object, list[int]] = defaultdict(list)
    for key, index in pairs:
        groups[key].append(index)
    return list(groups.values())


@jax.jit
def _rows_of(stack: Design, rows: Array) -> Design:
    return rung_of(stack, rows)


@partial(jax.jit, static_argnums=1)
def _first_draws(trace: Trace, count: int) -> Trace:
    return jax.tree.map(lambda field: field[:, :, :count], trace)


def _power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()
