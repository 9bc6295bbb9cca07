"""Several fits in flight, whose chains share the cores, a thread each, or one vmapped call.

A fit is a generator: it yields its chains whenever they need another block of iterations.
"""

import itertools
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator

import equinox as eqx
import jax
import numpy as np

from jelicit._runtime.compile import Compiled
from jelicit._runtime.devices import ACCELERATOR, core_count, device, on_host
from jelicit._runtime.edges import in_float64
from jelicit._runtime.threads import map_threads
from jelicit.bliss._model.design import Design
from jelicit.bliss._sampler.kernel import BlissState, Trace, advance

# The states and traces in these have a leading axis of chains.
Request = tuple[Design, BlissState]
Reply = tuple[BlissState, Trace]
type Sampling[T] = Generator[Request, Reply, T]

_MOST_WAITING = 64  # finished fits held back behind a slow one
_advance_one = Compiled(advance, one_kernel=True)
_advance_fits = Compiled(jax.vmap(jax.vmap(advance, in_axes=(None, 0))))


def finish[T](sampling: Sampling[T]) -> T:
    """Run one fit to its end."""
    (result,) = finish_all([sampling])
    return result


def finish_all[T](samplings: Iterable[Sampling[T]], vmapped: bool | None = None) -> Iterator[T]:
    """Run fits to their ends, a bounded number at a time, and give the results in order."""
    capacity = (ACCELERATOR if vmapped else device()).bliss_fits or core_count()
    waiting, given = enumerate(samplings), 0
    running: dict[int, Sampling[T]] = {}
    replies: dict[int, Reply] = {}
    results: dict[int, T] = {}

    def resume(index: int) -> Request | None:
        try:
            with on_host():
                fit = running[index]
                return fit.send(replies.pop(index)) if index in replies else next(fit)
        except StopIteration as stop:
            results[index] = stop.value
            del running[index]
            return None

    try:
        while True:
            if len(results) < _MOST_WAITING:
                running.update(itertools.islice(waiting, capacity - len(running)))
            if not running:
                return
            indices = list(running)
            requests = [request for request in map_threads(resume, indices) if request]
            replies.update(zip(running, in_float64(advance_all)(requests, vmapped), strict=True))
            while given in results:
                yield results.pop(given)
                given += 1
    finally:
        for fit in running.values():
            fit.close()


def advance_all(requests: list[Request], vmapped: bool | None = None) -> list[Reply]:
    """Advance the chains of several fits. By default large groups go to an accelerator."""
    if vmapped is False or (vmapped is None and device().is_host):
        return _in_threads(requests)
    groups: dict[object, list[int]] = defaultdict(list)
    for index, request in enumerate(requests):
        leaves, structure = jax.tree.flatten(request)
        tempered = bool(request[1].n_rungs[0] > 1)  # a ladder would set the pace for all
        groups[structure, tempered, *(leaf.shape for leaf in leaves)].append(index)
    replies: dict[int, Reply] = {}
    for indices in groups.values():
        group = [requests[index] for index in indices]
        if vmapped or len(group) * len(group[0][1].i) >= device().vmapped_chains:
            replies.update(zip(indices, _under_vmap(group), strict=True))
    rest = [index for index in range(len(requests)) if index not in replies]
    replies.update(zip(rest, _in_threads([requests[index] for index in rest]), strict=True))
    return [replies[index] for index in range(len(requests))]


def _in_threads(requests: list[Request]) -> list[Reply]:
    def run(chain: Request) -> Reply:
        with on_host():
            return jax.device_get(_advance_one(*chain))

    chains = [(design, _at(state, c)) for design, state in requests for c in range(len(state.i))]
    results = iter(map_threads(run, chains))
    return [_stacked([next(results) for _ in state.i]) for _, state in requests]


def _under_vmap(requests: list[Request]) -> list[Reply]:
    stride = max(int(design.weighted.stride) for design, _ in requests)
    kept = _power_of_two(stride**2)
    trimmed = [(_without_padding(design, kept), state) for design, state in requests]
    trimmed += trimmed[-1:] * (_power_of_two(len(requests)) - len(requests))
    replies = jax.device_get(_advance_fits(*_stacked(trimmed)))
    return [_at(replies, index) for index in range(len(requests))]


def _without_padding(design: Design, kept: int) -> Design:
    return eqx.tree_at(
        lambda old: (old.observed.values, old.weighted.values),
        design,
        replace_fn=lambda values: np.asarray(values)[:kept] if values.ndim == 1 else values,
    )


def _power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()


def _at[T](tree: T, index: int) -> T:
    return jax.tree.map(lambda leaf: leaf[index], tree)


def _stacked[T](trees: list[T]) -> T:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)
