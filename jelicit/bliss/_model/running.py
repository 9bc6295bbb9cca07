"""Cross-products of the curves' running integrals, from which any interval's are look-ups.

An interval's integral is a difference of two running ones, which loses everything where the curves
are far fainter than before. So the running integral starts afresh in each such stretch, and further
rows hold the integrals over whole stretches.
"""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array, Bool, Float, Int
from scipy.ndimage import maximum_filter1d

from jelicit._core.arrays import Floats
from jelicit.bliss._data.moments import MAX_FACTOR_ROWS

POINT_BLOCK = 1024  # sizes are rounded up, so that similar problems share a compiled program
_FAINT, _MOST_STRETCHES = 1e-5, 12
_ROUNDING = 1e-14  # of a variance, relative to that of the running integral


class Products(eqx.Module):
    """`values` is the matrix, flattened with `stride`; or, if two-dimensional, a factor of it."""

    values: Float[Array, "..."]
    stride: Int[Array, ""]


class Stretches(eqx.Module):
    """Where the running integral starts afresh, for each cell."""

    number: Int[Array, " edge"]
    is_first: Bool[Array, " edge"]
    count: Int[Array, ""]
    first_span: Int[Array, ""]  # the row of the integral from stretch i to j is this + i count + j


@dataclass(frozen=True)
class Running:
    """The plan of the running integral, for cells of some widths on the unit scale."""

    widths: Floats
    bounds: list[int]  # of the stretches
    amplitude: Floats  # the standard deviation of each cell's integral

    @classmethod
    def of(cls, widths: Floats, deviation: Floats) -> "Running":
        """A stretch ends where the curves become faint beside its integral so far."""
        amplitude = widths * deviation
        # A lone faint point, as where spectra are pinned to a baseline, needs no stretch.
        nearby, bounds = maximum_filter1d(amplitude, 3), [0]
        while len(bounds) < _MOST_STRETCHES:
            rest = slice(bounds[-1], None)
            faint = (amplitude[rest] > 0) & (nearby[rest] < _FAINT * amplitude[rest].cumsum())
            if not faint.any():
                break
            bounds.append(bounds[-1] + int(faint.argmax()))
        return cls(widths, [*bounds, len(widths)], amplitude)

    @property
    def rows(self) -> int:
        """One for each cell edge and, with several stretches, for each pair of them."""
        count = len(self.bounds) - 1
        return len(self.widths) + 1 + (count**2 + 1) * (count > 1)

    @property
    def size(self) -> int:
        """`rows`, rounded up."""
        return POINT_BLOCK * math.ceil((self.rows - 1) / POINT_BLOCK) + 1

    def of_columns(self, values: Floats) -> Floats:
        """The running integrals of an array whose first axis is the grid, padded to `size`."""
        running = np.zeros((self.size, *values.shape[1:]))
        running[1 : len(values) + 1] = (values.T * self.widths).T
        self._accumulate(running)
        return running

    def products(self, spread: Floats, factored: bool) -> Products:
        """From the cross-products of the rows, or a factor of them."""
        points = len(self.widths)
        if factored:
            padding = -max(len(spread), 1) % (MAX_FACTOR_ROWS // 2) + (not len(spread))
            values = self.of_columns(np.pad(spread[:, :points], ((0, padding), (0, 0))).T)
        else:
            values = _aligned_zeros(self.size**2)
            matrix = values[: self.rows**2].reshape(self.rows, self.rows)
            cells = matrix[1 : points + 1, 1 : points + 1]
            np.multiply(spread[:points, :points], self.widths, out=cells)
            cells *= self.widths[:, None]
            self._accumulate(matrix)
            self._accumulate(matrix.T)
        return Products(*on_device((values, np.uint32(self.rows))))

    def least_variance(self) -> Floats:
        """For each cell, the variance that an interval ending there needs to exceed rounding."""
        parts = np.split(self.amplitude, self.bounds[1:-1])
        return _ROUNDING * np.concatenate([part.cumsum() for part in parts]) ** 2

    def stretches(self) -> Stretches | None:
        """None if there is one, which makes for a faster program."""
        if len(self.bounds) == 2:
            return None
        cells = np.arange(self.size)
        number = np.searchsorted(self.bounds[1:-1], cells, side="right").astype(np.uint32)
        count, first_span = np.uint32(len(self.bounds) - 1), np.uint32(len(self.widths) + 1)
        return Stretches(*on_device((number, np.isin(cells, self.bounds[:-1]), count, first_span)))

    def _accumulate(self, values: Floats) -> None:
        """In place, along the first axis, whose row c + 1 holds cell c."""
        for start, stop in itertools.pairwise(self.bounds):
            np.cumsum(values[start + 1 : stop + 1], axis=0, out=values[start + 1 : stop + 1])
        count = len(self.bounds) - 1
        for first, last in itertools.combinations(range(count), 2):
            totals = values[self.bounds[first + 1 : last + 1]]
            values[len(self.widths) + 1 + first * count + last] = totals.sum(axis=0)


def on_device(arrays: Any) -> Any:
    """JAX arrays, which may share memory with the NumPy ones."""
    return jax.device_put(arrays, may_alias=True)


def _aligned_zeros(size: int) -> Floats:
    """XLA adopts an aligned array without a copy, so padding that is never touched is free."""
    values = np.zeros(size + 8)
    return values[-values.ctypes.data % 64 // 8 :][:size]
