"""Array types, and users' arguments as checked arrays. Readers use this, so it loads no JAX."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jelicit._core.errors import JelicitError

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Names = NDArray[np.str_]
Shape = tuple[int, ...]
# What a result has for each member: an array shaped like its batch, or one plain value.
PerMember = Any
# What NumPy takes between square brackets.
Index = Any


def as_floats(values: Any, name: str, keep: bool = False) -> Floats:
    """`values` as a float64 array. With `keep`, an array of real numbers is not converted."""
    if np.ma.isMaskedArray(values):
        values = np.ma.filled(values.astype(float), np.nan)
    try:
        if hasattr(values, "iloc") and np.asarray(values).dtype == object:
            values = values.to_numpy(dtype=float, na_value=np.nan)
        array = np.asarray(values)
        if array.dtype.kind in "cmM":
            raise TypeError(f"it holds {array.dtype}")
        return array if keep and array.dtype.kind in "fiub" else np.asarray(array, np.float64)
    except (TypeError, ValueError) as error:
        cause = f"{name} is not a table of real numbers ({str(error).partition('.')[0]})"
        raise JelicitError(f"{cause}; correct it.") from None


def as_rows(data: Any, name: str) -> Floats:
    """As `as_floats`, padding rows of unequal length with NaN."""
    try:
        return as_floats(data, name)
    except JelicitError:
        if not isinstance(data, list | tuple) or any(map(np.isscalar, data)):
            raise
        rows = [as_rows(row, name) for row in data]
        if len({(row.ndim, row.shape[:-1]) for row in rows}) > 1:
            raise
    padded = np.full((len(rows), *rows[0].shape[:-1], max(r.shape[-1] for r in rows)), np.nan)
    for target, row in zip(padded, rows, strict=True):
        target[..., : row.shape[-1]] = row
    return padded


def as_count(count: Any, name: str, least: int = 0, most: float = math.inf) -> int:
    """A whole number, checked."""
    whole = isinstance(count, Integral) and not isinstance(count, bool)
    if not (whole and least <= int(count) <= most):
        limit = f" to {most:,}" if most < math.inf else ""
        raise JelicitError(f"{name} is {count!r}; give a whole number from {least}{limit}.")
    return int(count)


def as_level(level: object, example: float) -> float:
    """The level of a test or of an interval, checked."""
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise JelicitError(f"level is {level!r}; give a probability such as {example}.")
    return float(level)


def as_labels(labels: ArrayLike | None, shape: Shape, name: str) -> Names | None:
    """Names as an array of text shaped like a batch."""
    return None if labels is None else broadcast(np.array(labels, dtype=str), shape, name)


def as_shaped(data: ArrayLike, shape: Shape, name: str) -> Floats:
    """Numbers of this shape, or one for all, that no later change of `data` reaches."""
    return broadcast(as_rows(data, name).copy(), shape, name)


def broadcast(array: NDArray[Any], shape: Shape, name: str) -> NDArray[Any]:
    """Broadcast an argument, or say what shape it should have."""
    try:
        return np.broadcast_to(array, shape)
    except ValueError:
        raise JelicitError(
            f"`{name}` has shape {array.shape}; give one value, or an array of shape {shape}."
        ) from None


def shapes_clash(first: Shape, second: Shape) -> bool:
    """Whether two shapes do not broadcast."""
    return any(i != j and i > 1 < j for i, j in zip(first[::-1], second[::-1], strict=False))
