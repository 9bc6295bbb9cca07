"""The likelihood of a set of intervals, with every other parameter integrated out.

Everything here may run as one kernel (`Compiled`), so products are written as sums.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jelicit.bliss._model.design import Design, Products
from jelicit.bliss._model.small_matrices import eliminate, largest_eigenvalue

_PUBLISHED_RIDGE = 5.0


class Taps(NamedTuple):
    """A predictor, as a weighted sum of the running integral at a few cell edges."""

    edge: Int[Array, "... tap"]
    weight: Float[Array, "... tap"]


class Gram(NamedTuple):
    """Cross-products of the intervals' predictors, each scaled to unit observed variance."""

    taps: Taps
    scale: Float[Array, " slot"]  # zero for an interval on which the curves do not vary
    weighted: Float[Array, "slot slot"]
    observed: Float[Array, "slot slot"] | None  # only the published prior reads it
    cross: Float[Array, " slot"]


def locate(design: Design, position: Float[Array, "..."]) -> tuple[Array, Array, Array]:
    """The cell that holds each position on the common line, its width, and how far along."""
    cell = jnp.zeros(position.shape, jnp.int32)
    last = design.weighted.stride - 2
    steps = (len(design.edges) - 2).bit_length()

    def bisect(step: Array, cell: Array) -> Array:
        probe = jnp.minimum(cell + (jnp.int32(1 << (steps - 1)) >> step), last)
        return jnp.where(_take(design.edges, probe) <= position, probe, cell)

    cell = jax.lax.fori_loop(jnp.int32(0), jnp.int32(steps), bisect, cell)
    start = _take(design.edges, cell)
    width = _take(design.edges, cell + 1) - start
    return cell, width, (position - start) / width


def interval_taps(
    design: Design, covariate: Float[Array, "..."], ends: Float[Array, "... 2"]
) -> tuple[Taps, Float[Array, "..."]]:
    """The integral of a curve between two ends, and the factor that gives it unit variance."""
    cell, _, along = locate(design, covariate[..., None] + jnp.clip(ends, 0.0, 1.0))
    sign = jnp.array([-1.0, 1.0])
    edge = jnp.concatenate([cell, cell + 1], axis=-1)
    taps = Taps(edge, jnp.concatenate([sign * (1 - along), sign * along], axis=-1))
    variance = product(design.observed, taps, taps) / design.n_observed
    varies = variance > design.least_variance
    scale = varies / jnp.sqrt(jnp.where(varies, variance, 1.0))
    return Taps(edge, taps.weight * scale[..., None]), scale


def product(products: Products, first: Taps, second: Taps) -> Float[Array, "..."]:
    """The cross-product of two predictors; leading axes broadcast."""
    if products.values.ndim == 2:
        left, right = (
            (_take(products.values, taps.edge) * taps.weight[..., None]).sum(axis=-2)
            for taps in (first, second)
        )
        return (left * right).sum(axis=-1)
    index = first.edge[..., :, None] * products.stride + second.edge[..., None, :]
    inner = (_take(products.values, index) * second.weight[..., None, :]).sum(axis=-1)
    return (inner * first.weight).sum(axis=-1)


def all_products(products: Products, first: Taps, second: Taps) -> Float[Array, "first second"]:
    """The cross-product of each predictor in one list with each in another."""
    return product(products, Taps(first.edge[:, None], first.weight[:, None]), second)


def with_response(design: Design, taps: Taps) -> Float[Array, "..."]:
    """The cross-product of predictors with the response."""
    return (_take(design.cross, taps.edge) * taps.weight).sum(axis=-1)


def build_gram(design: Design, ends: Float[Array, "slot 2"]) -> Gram:
    """The cross-products of all intervals: look-ups whose number depends on neither n nor p."""
    taps, scale = interval_taps(design, design.covariate, ends)
    observed = all_products(design.observed, taps, taps) if design.prior == "published" else None
    weighted = all_products(design.weighted, taps, taps)
    return Gram(taps, scale, weighted, observed, with_response(design, taps))


def update_gram(design: Design, gram: Gram, slot: Int[Array, ""], ends: Float[Array, "2"]) -> Gram:
    """`gram` after one interval has moved to `ends`."""
    new, scale = interval_taps(design, design.covariate[slot], ends)
    here = jnp.arange(len(gram.scale)) == slot
    taps = Taps(*(jnp.where(here[:, None], *pair) for pair in zip(new, gram.taps, strict=True)))

    def replaced(matrix: Array, products: Products) -> Array:
        row = jax.lax.optimization_barrier(product(products, new, taps))
        return jnp.where(here[:, None], row, jnp.where(here, row[:, None], matrix))

    return Gram(
        taps,
        jnp.where(here, scale, gram.scale),
        replaced(gram.weighted, design.weighted),
        None if gram.observed is None else replaced(gram.observed, design.observed),
        jnp.where(here, with_response(design, new), gram.cross),
    )


def height_precision(
    design: Design, gram: Gram, active: Bool[Array, " slot"], tau: Float[Array, ""]
) -> tuple[Float[Array, "slot slot"], Float[Array, ""]]:
    """The prior precision of the heights in units of 1/σ², and its log determinant.

    Rows of inactive slots are those of the identity.
    """
    identity = jnp.eye(len(active))
    if gram.observed is None:
        return identity * jnp.where(active, tau**-2, 1.0), -2 * active.sum() * jnp.log(tau)
    both = active[:, None] & active
    correlation = jnp.where(both, gram.observed / design.n_observed, 0.0)
    ridge = _PUBLISHED_RIDGE * largest_eigenvalue(correlation)
    precision = correlation + identity * jnp.where(active, ridge, 1.0)
    return precision, eliminate(precision, len(active))[1]


def normal_equations(
    design: Design, gram: Gram, active: Bool[Array, " slot"], tau: Float[Array, ""]
) -> tuple[Float[Array, "slot+1 slot+1"], Float[Array, ""]]:
    """The heights' posterior precision, bordered by the response; and the prior's log det."""
    precision, log_det = height_precision(design, gram, active, tau)
    inner = jnp.where(active[:, None] & active, gram.weighted, 0.0) + precision
    cross = jnp.where(active, gram.cross, 0.0)
    border = jnp.append(cross, design.response_squares)
    return jnp.vstack([jnp.column_stack([inner, cross]), border]), log_det


def log_evidence(
    design: Design, gram: Gram, active: Bool[Array, " slot"], tau: Float[Array, ""]
) -> Float[Array, ""]:
    """log p(data | intervals, τ), less its value with no interval."""
    equations, prior_log_det = normal_equations(design, gram, active, tau)
    rest, log_det, _ = eliminate(equations, len(active))
    kept = noise_rate(design, rest[-1, -1]) / noise_rate(design, design.response_squares)
    value = (prior_log_det - log_det) / 2 - design.noise_shape * jnp.log(kept)
    possible = jnp.isfinite(value) & jnp.all((gram.scale > 0) | ~active)
    return jnp.where(possible, value, -jnp.inf)


def noise_rate(design: Design, residual_squares: Float[Array, ""]) -> Float[Array, ""]:
    """The rate of the inverse-gamma posterior of σ²."""
    return design.noise_rate + jnp.maximum(residual_squares, 0.0) / 2


def _take(values: Array, index: Array) -> Array:
    return values.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)
