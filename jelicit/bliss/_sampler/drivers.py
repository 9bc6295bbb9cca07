"""Fits in flight, whose chains run in a thread each, or together on a GPU.

A fit is a generator: it yields a `Request` whenever its chains need to go further.
"""

import itertools
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait

import jax
import numpy as np

from jelicit._runtime.compile import Compiled
from jelicit._runtime.devices import DeviceChoice, core_count, device, on_host
from jelicit._runtime.edges import in_float64
from jelicit._runtime.threads import map_threads
from jelicit.bliss._sampler.batches import MOST_BYTES, MOST_FITS, Batches, request_bytes
from jelicit.bliss._sampler.kernel import Chain, rung_of
from jelicit.bliss._sampler.plans import narrow_plan
from jelicit.bliss._sampler.requests import Reply, Request, Sampling, stacked
from jelicit.bliss._sampler.trace import Trace, advance, blocks

_MOST_WAITING = 32  # finished fits held back behind a slow one
_advance = Compiled(advance, static=1, one_kernel=True)


def finish[T](fit: Sampling[T], cancelled: threading.Event | None = None) -> T:
    """Run one fit to its end. Ctrl-C is raised inside it, so that it can keep what it has."""
    batches, step = Batches(), _resume(fit, None)
    try:
        while isinstance(step, Request):
            try:
                (reply,) = _answer([step], batches, cancelled)
            except KeyboardInterrupt as interrupt:
                reply = interrupt
            step = _resume(fit, reply)
    finally:
        fit.close()
    return step


def finish_all[T](fits: Iterable[Sampling[T]], choice: DeviceChoice) -> Iterator[T]:
    """Run fits to their ends, a bounded number at a time, and give the results in order."""
    if choice == "cpu" or (choice != "gpu" and device().is_host):
        return _a_fit_a_thread(fits)
    return _in_cohorts(iter(fits))


def _a_fit_a_thread[T](fits: Iterable[Sampling[T]]) -> Iterator[T]:
    pool, cancelled = ThreadPoolExecutor(core_count()), threading.Event()
    running: deque[Future[T]] = deque()
    try:
        for fit in fits:
            running.append(pool.submit(finish, fit, cancelled))
            while running and (running[0].done() or len(running) > core_count() + _MOST_WAITING):
                yield running.popleft().result()
            if len(busy := [one for one in running if not one.done()]) > core_count():
                wait(busy, return_when=FIRST_COMPLETED)
        while running:
            yield running.popleft().result()
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)


def _in_cohorts[T](fits: Iterator[Sampling[T]]) -> Iterator[T]:
    """As many fits as the memory allows go through their rounds in step."""
    while True:
        cohort: list[Sampling[T]] = []
        steps: list[Request | T] = []
        size, batches = 0, Batches()
        try:
            while size < MOST_BYTES and (
                fresh := list(itertools.islice(fits, min(core_count(), MOST_FITS - len(cohort))))
            ):
                cohort += fresh
                steps += map_threads(lambda fit: _resume(fit, None), fresh)
                size += sum(
                    request_bytes(s) for s in steps[-len(fresh) :] if isinstance(s, Request)
                )
            while waiting := {i: step for i, step in enumerate(steps) if isinstance(step, Request)}:
                replies = zip(waiting, _answer(list(waiting.values()), batches), strict=True)
                resumed = map_threads(lambda pair: _resume(cohort[pair[0]], pair[1]), replies)  # noqa: B023
                for index, step in zip(waiting, resumed, strict=True):
                    steps[index] = step
        finally:
            for fit in cohort:
                fit.close()
        if not cohort:
            return
        yield from steps  # pyright: ignore[reportReturnType]


@in_float64
def _resume[T](fit: Sampling[T], reply: Reply | KeyboardInterrupt | None) -> Request | T:
    """The fit's next request, or its result."""
    try:
        with on_host():
            if isinstance(reply, KeyboardInterrupt):
                return fit.throw(reply)
            return next(fit) if reply is None else fit.send(reply)
    except StopIteration as stop:
        return stop.value


@in_float64
def _answer(
    requests: list[Request], batches: Batches, cancelled: threading.Event | None = None
) -> list[Reply]:
    replies = batches.answer(requests)
    rest = [request for index, request in enumerate(requests) if index not in replies]
    others = iter(_a_chain_a_thread(rest, cancelled))
    return [replies.get(index) or next(others) for index in range(len(requests))]


def _a_chain_a_thread(requests: list[Request], cancelled: threading.Event | None) -> list[Reply]:
    ended = threading.Event()

    def run(task: tuple[Request, int]) -> tuple[Chain, Trace]:
        (design, chains, draws, thin, _, report), index = task
        plan, chain, traces = narrow_plan(len(design.usable)), rung_of(chains, index), []
        for count in blocks(plan, draws, thin * int(chain.n_rungs)):
            if ended.is_set() or (cancelled and cancelled.is_set()):
                raise CancelledError
            with on_host():
                chain, trace = _advance(plan, design, chain, np.int64(count), np.int64(thin))
            traces.append(jax.tree.map(lambda field, count=count: np.asarray(field)[:count], trace))
            report(count * thin / len(chains.i))
        return jax.tree.map(np.asarray, chain), Trace.join(traces, axis=0)

    tasks = [(request, index) for request in requests for index in range(len(request.chains.i))]
    results = iter(map_threads(run, tasks, on_exit=ended.set))
    return [Reply(*stacked([next(results) for _ in one.chains.i]), False) for one in requests]
