"""One pass over the data, after which a fit never needs it again."""

import itertools
import operator
import threading
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from jelicit._core.arrays import Floats
from jelicit._core.errors import JelicitError
from jelicit._core.gpu_memory import share_the_gpu
from jelicit._core.progress import Progress
from jelicit._core.storage import StrPath
from jelicit._runtime.devices import DeviceChoice, check_device, core_count, gpu_pays
from jelicit._runtime.threads import map_threads
from jelicit.bliss._data.layout import Layout
from jelicit.bliss._data.moments import MAX_FACTOR_ROWS, Moments
from jelicit.bliss._data.netcdf import STATISTICS, write_netcdf
from jelicit.bliss._data.rows import Curves, Grids, Rows, Scalars, observed_rows

# Small data sets travel with their statistics, for leave-one-out scores and plots of the fit.
KEPT_ROWS, KEPT_VALUES = 2000, 1 << 22
_MAX_WORKERS, _WORKER_VALUES = 8, 1 << 24
_LARGEST_SQUARES = 1e280
_SECONDS_A_PRODUCT, _SECONDS_A_TRANSFER = 2.5e-11, 1e-9


@dataclass(frozen=True, eq=False)
class Statistics:
    """The sufficient statistics of observed rows. Add two with ``+``; pass one to `fit_bliss`.

    Attributes
    ----------
    n_gaps
        Missing points inside curves that were interpolated.
    rows
        The rows themselves if there are at most 2,000 (and four million values), else None.
    """

    layout: Layout
    moments: Moments
    n_gaps: int = 0
    rows: Floats | None = None

    @property
    def n(self) -> int:
        """The number of rows."""
        return round(self.moments.weight)

    def __add__(self, other: "Statistics") -> "Statistics":
        if not isinstance(other, Statistics):
            return NotImplemented
        if not self.layout.matches(other.layout):
            raise JelicitError(
                "These rows have other grids or covariates than the earlier ones; "
                "summarise all with the same grids, and the same names in the same order."
            )
        rows = None
        if self.rows is not None and other.rows is not None:
            rows = _kept(np.vstack([self.rows, other.rows]))
        return Statistics(
            self.layout, self.moments + other.moments, self.n_gaps + other.n_gaps, rows
        )

    def __radd__(self, other: int) -> "Statistics":
        return self if other == 0 else NotImplemented  # lets `sum` start

    def __repr__(self) -> str:
        return f"Statistics({self.n:,} rows, {self.layout.n_points:,} grid points)"

    def save(self, path: StrPath) -> None:
        """Write a versioned NetCDF file, atomically. `jelicit.load` reads it."""
        moments = self.moments
        arrays = {
            "mean": ("column", moments.mean),
            "spread": (("spread_row", "column"), moments.spread),
        }
        details = {"n": moments.weight, "factored": moments.factored, "n_gaps": self.n_gaps}
        write_netcdf(path, STATISTICS, self.layout, self.rows, arrays, details)


def restore_statistics(
    layout: Layout, arrays: Mapping[str, Floats], details: Mapping[str, Any]
) -> Statistics:
    """From what `Statistics.save` wrote."""
    moments = Moments(details["n"], arrays["mean"], arrays["spread"], details["factored"])
    return Statistics(layout, moments, details["n_gaps"], arrays.get("rows"))


def summarise(
    x: Curves,
    y: ArrayLike | None = None,
    grid: Grids = None,
    *,
    z: Scalars = None,
    progress: bool = False,
    device: DeviceChoice = "auto",
) -> Statistics:
    """Accumulate the sufficient statistics of a data set in one pass and bounded memory.

    Parameters
    ----------
    x
        Curves as for `fit_bliss`: arrays, memory maps, ``.npy`` paths or Dask arrays, whose
        partitions are summarised where they lie. Or, with `y` left out, any iterable of
        ``(x, y)`` or ``(x, y, z)`` batches.
    y, grid, z, device
        As for `fit_bliss`.
    progress
        Show a progress bar on standard error if the pass takes long.

    Examples
    --------
    >>> from jelicit.bliss import simulate
    >>> x, y, grid, *_ = simulate(n=300, p=20)
    >>> summarise(x[:100], y[:100], grid) + summarise(x[100:], y[100:], grid)
    Statistics(300 rows, 20 grid points)
    """
    check_device(device)
    if y is None:
        if z is not None or hasattr(x, "shape") or isinstance(x, str | Mapping):
            raise JelicitError("y is missing; give a response for each curve, or give batches.")
        return _summarise_chunks(_chunks_of_batches(x, grid), None, progress, device)
    rows = observed_rows(x, y, grid, z)
    if any(hasattr(part, "to_delayed") for part in rows.parts[: len(rows.layout.grids)]):
        return _summarise_partitions(rows, device)
    return _summarise_chunks(rows.chunks(), len(rows), progress, device)


def _chunks_of_batches(batches: Iterable[Any], grid: Grids) -> Iterator[Rows]:
    done, layout = 0, None
    for batch in batches if isinstance(batches, Iterable) else [None]:
        if not isinstance(batch, tuple | list) or len(batch) not in (2, 3) or batch[1] is None:
            raise JelicitError("y is missing; give y, or batches that are (x, y) or (x, y, z).")
        rows = observed_rows(batch[0], batch[1], grid, *batch[2:], first_row=done)
        layout = layout or rows.layout
        if not layout.matches(rows.layout):
            raise JelicitError(
                f"The batch at row {done + 1} has other covariates than the first; "
                "give every batch the same names in the same order."
            )
        done += len(rows)
        for chunk in rows.chunks():
            # An iterator may refill the same buffer while a worker still reads this chunk.
            yield replace(chunk, parts=tuple(np.array(part) for part in chunk.parts))


def _summarise_chunks(
    chunks: Iterator[Rows], total: int | None, progress: bool, device: DeviceChoice
) -> Statistics:
    head: list[Rows] = []
    count = 0
    for chunk in chunks:
        head.append(chunk)
        count += len(chunk)
        if count > MAX_FACTOR_ROWS and not _few(count, chunk.layout.width):
            break
    else:
        return _summarise_few(head)
    with Progress(total=total, unit=" rows", delay=1, disable=not progress, leave=False) as bar:
        return _summarise_many(head[0], itertools.chain(head, chunks), bar, device)


def _summarise_few(chunks: list[Rows]) -> Statistics:
    if not chunks:
        raise JelicitError("There are no rows; give curves and their responses.")
    values, gaps = zip(*(chunk.read() for chunk in chunks), strict=True)
    rows = np.vstack(values)
    moments = Moments.of_rows(rows, np.ones(len(rows)))
    return Statistics(chunks[0].layout, moments, sum(gaps), _kept(rows))


def _summarise_many(
    first: Rows, chunks: Iterator[Rows], bar: Progress, device: DeviceChoice
) -> Statistics:
    """Each worker centres a chunk while it is in cache and multiplies it on its own core."""
    width = first.layout.width
    sample = replace(first, parts=tuple(part[:63] for part in first.parts)).read()[0]
    shift = np.median(sample, axis=0)  # removes any large offset before squaring
    # For each value, a core's share of the multiplying against the transfer to a GPU.
    on_gpu = device == "gpu" or (
        device == "auto"
        and gpu_pays(_SECONDS_A_PRODUCT * width / core_count(), 1, _SECONDS_A_TRANSFER)
    )
    lock, stop = threading.Lock(), threading.Event()

    def take() -> Rows | None:
        with lock:
            chunk = None if stop.is_set() else next(chunks, None)
            bar.update(len(chunk) if chunk else 0)
            return chunk

    def work(_: int) -> tuple[Floats, int]:
        sums: Any = np.zeros((width + 1, width + 1))
        gaps, buffer = 0, np.ones((0, width + 1))

        def add(rows: int) -> bool:
            nonlocal sums
            if not on_gpu:
                sums, finite = _plus_on_host(sums, buffer[:rows])
                return finite
            # Zeros fill a short block to one of a few lengths, so that few programs are compiled.
            length = min(1 << (rows - 1).bit_length(), len(buffer))
            buffer[rows:length] = 0
            sums, finite = plus_on_gpu(
                sums, jax.device_put(buffer[:length], jax.local_devices()[0])
            )
            return bool(finite)

        try:
            while chunk := take():
                if len(buffer) < len(chunk):
                    buffer = np.empty((len(chunk), width + 1))
                block = buffer[: len(chunk)]
                block[:, -1] = 1  # counts and sums
                chunk.read_into(block, shift)
                if not add(len(chunk)):
                    values, filled = chunk.read()
                    block[:, :-1], gaps = values - shift, gaps + filled
                    add(len(chunk))
        finally:
            stop.set()
        return np.array(sums), gaps

    workers = max(1, min(core_count(), _MAX_WORKERS, _WORKER_VALUES // width**2))
    with threadpool_limits(core_count() // workers, "blas"):
        results = map_threads(work, range(workers), on_exit=stop.set)
    sums = reduce(operator.iadd, (sums for sums, _ in results))
    count, mean = sums[-1, -1], sums[-1, :-1] / sums[-1, -1]
    products = sums[:-1, :-1] - np.outer(count * mean, mean)
    moments = Moments(float(count), shift + mean, products, factored=False)
    return Statistics(first.layout, moments, sum(gaps for _, gaps in results))


def _plus_on_host(sums: Floats, block: Floats) -> tuple[Floats, bool]:
    """`sums` with a block's cross-products added if they are finite, and whether they were."""
    with np.errstate(invalid="ignore", over="ignore"):
        products = block.T @ block
    finite = bool(products.diagonal().max() < _LARGEST_SQUARES)
    return (np.add(sums, products, out=sums) if finite else sums), finite


@partial(jax.jit, donate_argnums=0)
def plus_on_gpu(sums: Array, block: Array) -> tuple[Array, Array]:
    """`_plus_on_host`, with the sums left on the device."""
    products = block.T @ block
    finite = (products.diagonal() < _LARGEST_SQUARES).all()
    return jnp.where(finite, sums + products, sums), finite


def _summarise_partitions(rows: Rows, device: DeviceChoice) -> Statistics:
    import dask.array as da
    from dask.delayed import delayed

    sizes = next(part for part in rows.parts if hasattr(part, "to_delayed")).chunks[0]
    blocks = [da.asarray(part).rechunk((sizes, -1)).to_delayed().ravel() for part in rows.parts]
    starts = itertools.accumulate(sizes, initial=0)
    tasks = [
        delayed(_summarise_partition)(delayed(rows.layout, traverse=False), start, device, *parts)
        for start, size, *parts in zip(starts, sizes, *blocks, strict=False)
        if size
    ]
    if not tasks:
        return _summarise_few([])
    while len(tasks) > 1:
        tasks = [delayed(sum)(tasks[start : start + 4]) for start in range(0, len(tasks), 4)]
    return tasks[0].compute()


def _summarise_partition(
    layout: Layout, first_row: int, device: DeviceChoice, *parts: Any
) -> Statistics:
    share_the_gpu()
    return _summarise_chunks(Rows(layout, parts, first_row).chunks(), None, False, device)


def _few(count: int, width: int) -> bool:
    return count <= KEPT_ROWS and count * width <= KEPT_VALUES


def _kept(rows: Floats) -> Floats | None:
    return rows if _few(*rows.shape) else None
