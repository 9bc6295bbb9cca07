"""Cross-products of intervals' predictors, by look-ups whose number depends on neither n nor p."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jelicit._runtime.compile import kept_apart, once
from jelicit.bliss._model.design import Design
from jelicit.bliss._model.running import Products, Stretches


class Taps(NamedTuple):
    """A predictor, as a weighted sum of the running integral at both edges of a few cells."""

    cell: Int[Array, "... end"]
    weight: Float[Array, "... end 2"]

    def at(self, *index: object) -> "Taps":
        """Index the leading axes."""
        return Taps(self.cell[index], self.weight[index])


@jax.jit
def locate(design: Design, covariate: Array, position: Array) -> tuple[Array, Array, Array]:
    """The cell that holds each position, cut to the domain; its width; and how far along.

    Positions count grid points, so cells are alike but for the two halves at the ends.
    """
    last = _take(design.last_cell, covariate)
    points = jnp.clip(position, 0.0, 1.0) * last
    cell = jax.lax.stop_gradient(jnp.floor(points + 0.5))
    start, stop = jnp.maximum(cell - 0.5, 0.0), jnp.minimum(cell + 0.5, last)
    cell = once(_take(design.first_cell, covariate) + jnp.minimum(cell.astype(jnp.uint32), last))
    return cell, (stop - start) / last, once((points - start) / (stop - start))


def end_taps(design: Design, covariate: Array, position: Float[Array, "..."]) -> Taps:
    """The running integral of a curve up to each position."""
    cell, _, along = locate(design, covariate, position[..., None])
    return Taps(cell, jnp.stack([1 - along, along], axis=-1))


@jax.jit
def interval_taps(
    design: Design, covariate: Float[Array, "..."], ends: Float[Array, "... 2"]
) -> tuple[Taps, Float[Array, "..."]]:
    """The integral of a curve between two ends, and the factor that gives it unit variance."""
    cell, _, along = locate(design, covariate[..., None], ends)
    taps = Taps(cell, jnp.stack([1 - along, along], axis=-1) * np.array([[-1.0], [1.0]]))
    if design.stretches is not None:
        taps = _across(design.stretches, taps)
    squares = product(design.observed, taps, taps)
    varies = squares > least_squares(design, cell).max(axis=-1)
    scale = varies * jnp.sqrt(design.n_observed / jnp.where(varies, squares, 1.0))
    return Taps(taps.cell, taps.weight * scale[..., None, None]), scale


def least_squares(design: Design, cell: Array) -> Array:
    """The sum of squares above which a predictor with an end there is more than rounding error."""
    return _take(design.least_squares, cell)


def _across(stretches: Stretches, taps: Taps) -> Taps:
    """Add the whole stretches between the two ends. Each stretch's integral starts from zero."""
    first, last = jnp.unstack(_take(stretches.number, taps.cell), axis=-1)
    span = stretches.first_span + first * stretches.count + last
    weight = jnp.where(
        _take(stretches.is_first, taps.cell)[..., None] & np.array([True, False]), 0.0, taps.weight
    )
    whole = jnp.broadcast_to(np.array([1.0, 0.0]), (*span.shape, 1, 2))
    cell = jnp.concatenate([taps.cell, span[..., None]], axis=-1)
    return Taps(cell, jnp.concatenate([weight, whole], axis=-2))


@jax.custom_jvp
def product(products: Products, first: Taps, second: Taps) -> Float[Array, "..."]:
    """The cross-product of two predictors; leading axes broadcast."""
    return _product(products, first, second)


@product.defjvp
def _derivative(
    primals: tuple[Products, Taps, Taps], tangents: tuple[Any, Taps, Taps]
) -> tuple[Array, Array]:
    products, first, second = primals
    of_first, of_second = (
        _by_edge(products, first.cell, second),
        _by_edge(products, second.cell, first),
    )
    change = of_first * tangents[1].weight + of_second * tangents[2].weight
    return _summed(of_first * first.weight), change.sum(axis=(-2, -1))


def all_products(products: Products, first: Taps, second: Taps) -> Float[Array, "first second"]:
    """The cross-product of each predictor in one list with each in another."""
    return product(products, first.at(slice(None), None), second)


def with_response(design: Design, taps: Taps) -> Float[Array, "..."]:
    """The cross-product of predictors with the response."""
    edges = taps.cell[..., None] + np.arange(2, dtype=np.uint32)
    return _summed(_take(design.cross, edges) * taps.weight)


def with_slot(taps: Taps, here: Bool[Array, " slot"], new: Taps) -> Taps:
    """`taps` with `new` in one slot."""
    return Taps(
        jnp.where(here[:, None], new.cell, taps.cell),
        jnp.where(here[:, None, None], new.weight, taps.weight),
    )


@jax.jit
def _summed(terms: Float[Array, "... end 2"]) -> Float[Array, "..."]:
    """Written out, since a reduction is a launch of its own on a GPU, and a slow loop on a CPU."""
    first, *others = (terms[..., end, side] for end in range(terms.shape[-2]) for side in (0, 1))
    return sum(others, first)


def _take(values: Array, index: Array) -> Array:
    return values.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _edge_products(products: Products, cell: Array, taps: Taps) -> Float[Array, "... end 2"]:
    """The cross-product of a predictor with the running integral at both edges of some cells."""
    edges = cell[..., None] + np.arange(2, dtype=np.uint32)
    if products.values.ndim == 2:
        return (_take(products.values, edges) * _factor(products, taps)[..., None, None, :]).sum(
            axis=-1
        )
    index = edges[..., None] * products.stride + taps.cell[..., None, None, :]
    axes = jax.lax.GatherDimensionNumbers((index.ndim,), (), (0,))
    values = jax.lax.gather(products.values, index[..., None], axes, (2,), mode="promise_in_bounds")
    return _summed(values * taps.weight[..., None, None, :, :])


def _factor(products: Products, taps: Taps) -> Float[Array, "... row"]:
    rows = _take(products.values, taps.cell[..., None] + np.arange(2, dtype=np.uint32))
    return (rows * taps.weight[..., None]).sum(axis=(-3, -2))


_by_edge = kept_apart(_edge_products)


@kept_apart
def _product(products: Products, first: Taps, second: Taps) -> Array:
    if products.values.ndim == 2:
        return (_factor(products, first) * _factor(products, second)).sum(axis=-1)
    return _summed(first.weight * _edge_products(products, first.cell, second))
