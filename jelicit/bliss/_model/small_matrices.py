"""Linear algebra that can run as one kernel: no LAPACK, and products written as sums."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

# XLA vectorises a sum over this few rows. Updating the whole matrix a row at a time is ten times
# slower from 20 rows on.
_PANEL = 10
_SQUARINGS = 5


def times(left: Float[Array, "a b"], right: Float[Array, "b c"]) -> Float[Array, "a c"]:
    """A small matrix product."""
    return (left[:, :, None] * right).sum(axis=1)


def eliminate(matrix: Float[Array, "m n"], count: int) -> tuple[Array, Array, Array]:
    """Cholesky elimination of the first `count` variables.

    Returns the Schur complement, the log determinant of the eliminated block, and the factor's
    rows in the remaining columns.
    """
    log_det, borders = jnp.zeros(()), []
    for start in range(0, count, _PANEL):
        size = min(_PANEL, count - start)
        rows, pivots = _factor_panel(matrix[:size])
        rows = rows[:, size:]
        matrix = matrix[size:, size:] - times(rows[:, : len(matrix) - size].T, rows)
        log_det += jnp.log(pivots).sum()
        borders.append(rows[:, count - start - size :])
    return matrix, log_det, jnp.vstack(borders)


def inverse_root(matrix: Float[Array, "m m"]) -> Float[Array, "m m"]:
    """R with RᵀR the inverse of a positive definite matrix."""
    return eliminate(jnp.hstack([matrix, jnp.eye(len(matrix))]), len(matrix))[2]


def largest_eigenvalue(correlation: Float[Array, "m m"]) -> Float[Array, ""]:
    """By repeated squaring: smooth, and within about 1% even where the top eigenvalues crowd."""

    def square(power: Array, _: None) -> tuple[Array, None]:
        return times(power, power) / ((power * power).sum() + 1e-30), None

    power, _ = jax.lax.scan(square, correlation, length=_SQUARINGS)
    return jnp.maximum((power * correlation).sum(), 1.0)


def _factor_panel(panel: Float[Array, "size n"]) -> tuple[Array, Array]:
    def step(rows: Array, index: Array) -> tuple[Array, Array]:
        above = (jax.lax.dynamic_index_in_dim(rows, index, 1) * rows).sum(axis=0)
        row = jax.lax.dynamic_index_in_dim(panel, index, keepdims=False) - above
        pivot = jax.lax.dynamic_index_in_dim(row, index, keepdims=False)
        return jax.lax.dynamic_update_index_in_dim(rows, row / jnp.sqrt(pivot), index, 0), pivot

    return jax.lax.scan(step, jnp.zeros_like(panel), jnp.arange(len(panel), dtype=jnp.uint32))
