"""A batch of any size through a few compiled programs."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from jelicit._runtime.devices import core_count, device
from jelicit._runtime.threads import map_threads


def map_chunks[R](function: Callable[..., R], *arrays: NDArray[Any], cost: int = 1) -> R:
    """Apply a compiled function to rows, and return its pytree of results as NumPy arrays.

    Chunks have one of a few lengths, so that few programs are compiled, and are padded with rows
    of NaN, which `function` should pass over cheaply. `cost` is about how many ordinary fits one
    row amounts to.
    """
    rows, lengths = len(arrays[0]), device().chunk_rows
    workers = core_count() if device().is_host else 1
    length = next((n for n in lengths if rows * cost <= device().most_chunks * n), lengths[-1])
    length = max(length // cost, 1)
    count = max(-(-rows // length), 1)
    if count > 1 or length * cost > lengths[0]:
        count = -(-count // workers) * workers  # an equal share for every core
    bounds = np.linspace(0, rows, count + 1).round().astype(int)

    def run(chunk: int) -> Any:
        begin, end = bounds[chunk : chunk + 2]
        padded = [np.empty((length, *array.shape[1:])) for array in arrays]
        for target, array in zip(padded, arrays, strict=True):
            target[: end - begin], target[end - begin :] = array[begin:end], np.nan
        return jax.tree.map(lambda result: np.asarray(result)[: end - begin], function(*padded))

    return jax.tree.map(lambda *parts: np.concatenate(parts), *map_threads(run, range(count)))
