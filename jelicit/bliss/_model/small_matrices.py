"""Linear algebra that can run as one kernel: no LAPACK, and products written as sums."""

from functools import partial
from typing import Any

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


@partial(jax.jit, static_argnums=1)
def eliminate(matrix: Float[Array, "m n"], count: int) -> tuple[Array, Array, Array]:
    """Cholesky elimination of the first `count` variables.

    Returns the Schur complement, the log determinant of the eliminated block, and the factor's
    rows in the remaining columns.
    """
    return jax.lax.platform_dependent(
        matrix, cpu=partial(_by_panels, count=count), default=partial(_by_rows, count=count)
    )


def inverse_root(matrix: Float[Array, "m m"]) -> Float[Array, "m m"]:
    """R with RᵀR the inverse of a positive definite matrix."""
    return eliminate(jnp.hstack([matrix, jnp.eye(len(matrix))]), len(matrix))[2]


def solve_bordered(equations: Float[Array, "m+1 m+1"]) -> tuple[Array, Array, Array, Array]:
    """For [[A, c], [cᵀ, s]]: log det A, s − cᵀA⁻¹c, R with RᵀR = A⁻¹, and R c."""
    size = len(equations) - 1
    rest, log_det, rows = eliminate(jnp.hstack([equations, jnp.eye(size + 1, size)]), size)
    return log_det, rest[0, 0], rows[:, 1:], rows[:, 0]


@jax.custom_jvp
def log_det_and_residual(equations: Float[Array, "m+1 m+1"]) -> tuple[Array, Array]:
    """The first two results of `solve_bordered`, with derivatives that need no second pass."""
    rest, log_det, _ = eliminate(equations, len(equations) - 1)
    return log_det, rest[0, 0]


@log_det_and_residual.defjvp
def _derivatives(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Any, Any]:
    log_det, residual, root, explained = solve_bordered(*primals)
    (change,) = tangents
    weights = jnp.append((root * explained[:, None]).sum(axis=0), -1.0)
    of_log_det = (times(root.T, root) * change[:-1, :-1]).sum()
    return (log_det, residual), (of_log_det, (weights[:, None] * weights * change).sum())


def largest_eigenvalue(correlation: Float[Array, "m m"]) -> Float[Array, ""]:
    """By repeated squaring: smooth, and within about 1% even where the top eigenvalues crowd."""

    def square(power: Array, _: None) -> tuple[Array, None]:
        return times(power, power) / ((power * power).sum() + 1e-30), None

    power, _ = jax.lax.scan(square, correlation, length=_SQUARINGS, unroll=True)
    return jnp.maximum((power * correlation).sum(), 1.0)


def _by_rows(matrix: Array, count: int) -> tuple[Array, Array, Array]:
    """A launch for each variable, at the most."""
    rows = jnp.arange(len(matrix))[:, None]

    def step(matrix: Array, index: Array) -> tuple[Array, None]:
        row = jax.lax.dynamic_index_in_dim(matrix, index, keepdims=False)
        factors = row[: len(matrix), None] / jax.lax.dynamic_index_in_dim(row, index)
        return jnp.where(rows > index, matrix - factors * row, matrix), None

    matrix, _ = jax.lax.scan(step, matrix, jnp.arange(count, dtype=jnp.uint32), unroll=True)
    pivots = matrix.diagonal()[:count]
    factor = matrix[:count, count:] / jnp.sqrt(pivots)[:, None]
    return matrix[count:, count:], jnp.log(pivots).sum(), factor


def _by_panels(matrix: Array, count: int) -> tuple[Array, Array, Array]:
    log_det, borders = jnp.zeros(()), []
    for start in range(0, count, _PANEL):
        size = min(_PANEL, count - start)
        rows, pivots = _factor_panel(matrix[:size])
        rows = rows[:, size:]
        matrix = matrix[size:, size:] - times(rows[:, : len(matrix) - size].T, rows)
        log_det += jnp.log(pivots).sum()
        borders.append(rows[:, count - start - size :])
    return matrix, log_det, jnp.vstack(borders)


def _factor_panel(panel: Float[Array, "size n"]) -> tuple[Array, Array]:
    def step(rows: Array, index: Array) -> tuple[Array, Array]:
        above = (jax.lax.dynamic_index_in_dim(rows, index, 1) * rows).sum(axis=0)
        row = jax.lax.dynamic_index_in_dim(panel, index, keepdims=False) - above
        pivot = jax.lax.dynamic_index_in_dim(row, index, keepdims=False)
        return jax.lax.dynamic_update_index_in_dim(rows, row / jnp.sqrt(pivot), index, 0), pivot

    return jax.lax.scan(step, jnp.zeros_like(panel), jnp.arange(len(panel), dtype=jnp.uint32))
