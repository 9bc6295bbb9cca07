"""One pass over the data, after which a fit never needs it again."""

import itertools
import operator
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from jelicit._core.arrays import Floats
from jelicit._core.errors import JelicitError
from jelicit._core.gpu_memory import share_the_gpu
from jelicit._core.progress import Progress
from jelicit._core.storage import StrPath
from jelicit._core.text import counted
from jelicit._runtime.devices import DeviceChoice, check_device, core_count, gpu_pays
from jelicit._runtime.threads import map_threads
from jelicit.bliss._data.beside import Roles
from jelicit.bliss._data.layout import Layout
from jelicit.bliss._data.moments import MAX_FACTOR_ROWS, Moments
from jelicit.bliss._data.netcdf import STATISTICS, write_netcdf
from jelicit.bliss._data.rows import Curves, Grids, Rows, observed_rows
from jelicit.bliss._data.scalars import Scalars
from jelicit.bliss._data.sums import Sums
from jelicit.bliss._data.wild import may_hold_wild, refuse_wild

# Small data sets travel with their statistics, for leave-one-out scores and plots of the fit.
KEPT_ROWS, KEPT_VALUES = 2000, 1 << 22
_MAX_WORKERS, _WORKER_VALUES = 8, 1 << 24
_EXTREMES = 10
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
    # Of many rows, the few with the most extreme responses, by position, to be checked as outliers.
    extremes: Mapping[int, Floats] = field(default_factory=dict)

    @property
    def n(self) -> int:
        """The number of rows."""
        return round(self.moments.weight)

    @property
    def suspects(self) -> Mapping[int, Floats]:
        """The rows that can be checked against a fit, by position."""
        return self.extremes if self.rows is None else dict(enumerate(self.rows))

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
        moments = self.moments + other.moments
        later = {self.n + position: row for position, row in other.suspects.items()}
        extremes = (
            _most_extreme({**self.suspects, **later}, moments.mean[-1]) if rows is None else {}
        )
        return Statistics(self.layout, moments, self.n_gaps + other.n_gaps, rows, extremes)

    def __radd__(self, other: int) -> "Statistics":
        return self if other == 0 else NotImplemented  # lets `sum` start

    def __repr__(self) -> str:
        return f"Statistics({self.n:,} rows, {self.layout.n_points:,} grid points)"

    def save(self, path: StrPath, rows: bool = False) -> None:
        """Write a versioned NetCDF file, atomically. `jelicit.load` reads it.

        It holds the mean row and the cross-products; and the observed rows only with `rows`.
        """
        moments = self.moments
        if self.n < 3 and not rows:
            raise JelicitError(
                f"The statistics of {counted(self.n, 'row')} give those rows away; add more, or "
                "pass rows=True."
            )
        if moments.factored and not rows:
            moments = replace(moments, spread=moments.factor())
        arrays = {
            "mean": ("column", moments.mean),
            "spread": (("spread_row", "column"), moments.spread),
        }
        details = {"n": moments.weight, "factored": moments.factored, "n_gaps": self.n_gaps}
        write_netcdf(path, STATISTICS, self.layout, self.rows if rows else None, arrays, details)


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
        return summarise_chunks(chunks_of_batches(x, grid, z), None, progress, device)
    return summarise_rows(observed_rows(x, y, grid, z), progress, device)


def summarise_rows(rows: Rows, progress: bool, device: DeviceChoice) -> Statistics:
    """Dask's partitions are summarised where they lie."""
    if any(hasattr(part, "to_delayed") for part in rows.parts[: len(rows.layout.grids)]):
        return _summarise_partitions(rows, device)
    return summarise_chunks(rows.chunks(), len(rows), progress, device)


def chunks_of_batches(
    batches: Any, grid: Grids, z: Scalars = None, roles: Roles | None = None
) -> Iterator[Rows]:
    """The rows of an iterable of ``(x, y)`` or ``(x, y, z)``, each chunk a copy."""
    if z is not None or hasattr(batches, "shape") or isinstance(batches, str | Mapping):
        raise JelicitError("y is missing; give a response for each curve, or give batches.")
    done, layout = 0, None
    for batch in batches if isinstance(batches, Iterable) else [None]:
        if not isinstance(batch, tuple | list) or len(batch) not in (2, 3) or batch[1] is None:
            raise JelicitError("y is missing; give y, or batches that are (x, y) or (x, y, z).")
        x, y, z = (*batch, None)[:3]
        rows = observed_rows(x, y, grid, z, roles, done, layout)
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


def summarise_chunks(
    chunks: Iterator[Rows], total: int | None, progress: bool, device: DeviceChoice
) -> Statistics:
    """`summarise`, for chunks of one layout."""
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
        return _summarise_many(head, itertools.chain(head, chunks), bar, device)


def _summarise_few(chunks: list[Rows]) -> Statistics:
    if not chunks:
        raise JelicitError("There are no rows; give curves and their responses.")
    values, gaps = zip(*(chunk.read() for chunk in chunks), strict=True)
    rows = np.vstack(values)
    places = [(chunk, row) for chunk in chunks for row in range(len(chunk))]
    refuse_wild(chunks[0].layout, rows, lambda row: Rows.name(*places[row]))
    moments = Moments.of_rows(rows, np.ones(len(rows)))
    extremes = {} if _few(*rows.shape) else _most_extreme(dict(enumerate(rows)), moments.mean[-1])
    return Statistics(chunks[0].layout, moments, sum(gaps), _kept(rows), extremes)


def _summarise_many(
    head: list[Rows], chunks: Iterator[Rows], bar: Progress, device: DeviceChoice
) -> Statistics:
    """Each worker centres a chunk while it is in cache and multiplies it on its own core."""
    layout, width = head[0].layout, head[0].layout.width
    starts = (replace(one, parts=tuple(part[:63] for part in one.parts)) for one in head[:63])
    sample = np.vstack([start.read()[0] for start in starts])[:63]
    shift = np.median(sample, axis=0)  # removes any large offset before squaring
    # For each value, a core's share of the multiplying against the transfer to a GPU.
    on_gpu = device == "gpu" or (
        device == "auto"
        and gpu_pays(_SECONDS_A_PRODUCT * width / core_count(), 1, _SECONDS_A_TRANSFER)
    )

    def work(own: Iterator[Rows]) -> tuple[Floats, int, dict[int, Floats]]:
        sums, gaps, extremes = Sums(width, on_gpu), 0, dict[int, Floats]()
        for chunk in own:
            bar.update(len(chunk))
            block = sums.space_for(len(chunk))
            chunk.read_into(block, shift)
            if (squares := sums.add(len(chunk))) is None:
                values, filled = chunk.read()
                block[:], gaps = values - shift, gaps + filled
                squares = sums.add(len(chunk))
            if squares is not None and may_hold_wild(layout, squares, len(chunk)):
                refuse_wild(layout, block + shift, chunk.name, sample)
            first = chunk.first_row - head[0].first_row
            farthest = np.argpartition(-np.abs(block[:, -1]), min(_EXTREMES, len(block) - 1))
            extremes |= {first + int(row): block[row] + shift for row in farthest[:_EXTREMES]}
            extremes = _most_extreme(extremes, shift[-1])
        return sums.total(), gaps, extremes

    totals, gaps, extremes = zip(*shared_out(work, chunks, width), strict=True)
    sums = reduce(operator.iadd, totals)
    count, mean = sums[-1, -1], sums[-1, :-1] / sums[-1, -1]
    products = sums[:-1, :-1] - np.outer(count * mean, mean)
    moments = Moments(float(count), shift + mean, products, factored=False)
    farthest = _most_extreme(reduce(operator.or_, extremes), shift[-1])
    return Statistics(layout, moments, sum(gaps), extremes=farthest)


def shared_out[T, R](work: Callable[[Iterator[T]], R], items: Iterator[T], width: int) -> list[R]:
    """Let a worker on each core take chunks, as far as their cross-products fit in memory."""
    lock, stop = threading.Lock(), threading.Event()

    def take() -> T | None:
        with lock:
            return None if stop.is_set() else next(items, None)

    def run(_: int) -> R:
        try:
            return work(iter(take, None))
        finally:
            stop.set()

    workers = max(1, min(core_count(), _MAX_WORKERS, _WORKER_VALUES // width**2))
    with threadpool_limits(core_count() // workers, "blas"):
        return map_threads(run, range(workers), stop.set)


def _most_extreme(rows: Mapping[int, Floats], usual: float) -> dict[int, Floats]:
    ranked = sorted(rows, key=lambda position: -abs(rows[position][-1] - usual))
    return {position: rows[position].copy() for position in ranked[:_EXTREMES]}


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
    return summarise_chunks(Rows(layout, parts, first_row).chunks(), None, False, device)


def _few(count: int, width: int) -> bool:
    return count <= KEPT_ROWS and count * width <= KEPT_VALUES


def _kept(rows: Floats) -> Floats | None:
    return rows if _few(*rows.shape) else None
