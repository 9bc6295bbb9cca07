"""Jobs computed on this machine's threads, or on a Dask cluster."""

import functools
import itertools
from collections.abc import Generator, Iterator
from concurrent import futures
from contextlib import contextmanager
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from jelicit._core.errors import JelicitError
from jelicit._core.gpu_memory import share_the_gpu
from jelicit._runtime.compile import release_freed_memory
from jelicit._runtime.edges import in_float64
from jelicit.study._config import kind_of
from jelicit.study._parts import Computed, Job, versions
from jelicit.study._tally import merge

_CONNECT_SECONDS = 10


@in_float64
def compute(job: Job) -> Computed:
    """One part. It depends only on the job, so it can run anywhere and any number of times."""
    tallies, values = zip(*kind_of(job.kind).compute(job), strict=True)
    kept = np.concatenate(values, axis=-1) if job.keep else None
    release_freed_memory()
    return Computed(job.part, functools.reduce(merge, tallies), kept, versions())


def _on_worker(job: Job) -> Computed:
    share_the_gpu()  # several workers may share one card
    return compute(job)


def on_threads(jobs: Iterator[Job], threads: int) -> Generator[Computed]:
    """Outcomes as they finish. Only a few jobs are in hand at once, whatever the study's size."""
    pool, running = futures.ThreadPoolExecutor(threads), set()
    try:
        with threadpool_limits(1, "blas"):
            while True:
                fresh = itertools.islice(jobs, 2 * threads - len(running))
                running |= {pool.submit(compute, job) for job in fresh}
                if not running:
                    return
                done, running = futures.wait(running, return_when=futures.FIRST_COMPLETED)
                yield from (future.result() for future in done)
    finally:
        pool.shutdown(cancel_futures=True)


def on_cluster(jobs: Iterator[Job], client: Any) -> Generator[Computed]:
    """Outcomes as they finish. Dask runs a lost worker's jobs again."""
    import distributed

    running = distributed.as_completed(loop=client.loop)
    try:
        while True:
            room = 4 * sum(client.nthreads().values()) + 16 - running.count()
            fresh = itertools.islice(jobs, max(room, 0))
            running.update([client.submit(_on_worker, job, pure=False) for job in fresh])
            if running.is_empty():
                return
            yield from (future.result() for future in running.next_batch())
    except distributed.KilledWorker as error:
        raise JelicitError(
            "Workers keep dying on one part of the study; give them more memory, or lower the "
            "chunk size, and run it again to resume."
        ) from error
    except (OSError, futures.CancelledError) as error:
        raise JelicitError(
            "The Dask scheduler was lost; start it again, and run the study again to resume."
        ) from error
    finally:
        running.clear()


@contextmanager
def connected(cluster: Any) -> Iterator[Any]:
    """A Dask client, from one or from a scheduler's address; None for None."""
    if cluster is None:
        yield None
        return
    try:
        import distributed
    except ImportError:
        raise JelicitError("A cluster needs Dask; run `pip install distributed`.") from None
    if isinstance(cluster, distributed.Client):
        yield cluster
        return
    try:
        client = distributed.Client(cluster, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, TypeError, ValueError) as error:
        raise JelicitError(
            f"Cannot reach a Dask scheduler at {cluster}: {error}; start `dask scheduler`, and "
            "give the address that it prints."
        ) from None
    with client:
        yield client
