"""Running sums of the cross-products of blocks of rows, on the host or on a GPU."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jelicit._core.arrays import Floats

_LARGEST_SQUARES = 1e280


class Sums:
    """One worker's sums. A last column of ones counts the rows and sums them."""

    def __init__(self, width: int, on_gpu: bool) -> None:
        self._sums: Any = np.zeros((width + 1, width + 1))
        self._buffer, self._on_gpu = np.empty((0, width + 1)), on_gpu

    def space_for(self, rows: int) -> Floats:
        """Where to write the next rows."""
        if len(self._buffer) < rows:
            self._buffer = np.empty((rows, len(self._sums)))
        self._buffer[:rows, -1] = 1
        return self._buffer[:rows, :-1]

    def add(self, rows: int) -> Floats | None:
        """Add the rows written, and return their sums of squares; or None, if not all finite."""
        if self._on_gpu:
            # Zeros fill a short block to one of a few lengths, so that few programs are compiled.
            block = self._buffer[: 1 << (rows - 1).bit_length()]
            block[rows:] = 0
            self._sums, squares = plus_on_gpu(
                self._sums, jax.device_put(block, jax.local_devices()[0])
            )
            squares = np.asarray(squares)
            return squares if _is_finite(squares) else None
        with np.errstate(invalid="ignore", over="ignore"):
            products = self._buffer[:rows].T @ self._buffer[:rows]
        if not _is_finite(products.diagonal()):
            return None
        self._sums += products
        return products.diagonal()

    def total(self) -> Floats:
        """The sums, on the host."""
        return np.require(self._sums, requirements="W")


@partial(jax.jit, donate_argnums=0)
def plus_on_gpu(sums: Array, block: Array) -> tuple[Array, Array]:
    """`sums` with a block's cross-products if they are finite, and their diagonal."""
    products = block.T @ block
    return jnp.where(_is_finite(products.diagonal()), sums + products, sums), products.diagonal()


def _is_finite(squares: Any) -> Any:
    return (squares < _LARGEST_SQUARES).all()
