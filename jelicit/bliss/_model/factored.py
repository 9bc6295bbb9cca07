"""The evidence of many candidate intervals given the others, at a cost in K² rather than K³.

The heights' prior precision here is a `ridge` times the identity. That is the adaptive prior
exactly, and near enough to the published one to propose from.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jelicit._runtime.compile import once
from jelicit.bliss._model.design import Design
from jelicit.bliss._model.evidence import Gram, evidence_of, normal_equations
from jelicit.bliss._model.predictors import (
    Taps,
    all_products,
    end_taps,
    interval_taps,
    least_squares,
    product,
    with_response,
    with_slot,
)
from jelicit.bliss._model.running import Products
from jelicit.bliss._model.small_matrices import solve_bordered, times


class Factored(NamedTuple):
    """The solved normal equations. An inactive slot's row and column of `root` are zero."""

    taps: Taps
    root: Float[Array, "slot slot"]  # R, with RᵀR the inverse of the heights' posterior precision
    explained: Float[Array, " slot"]  # R times the cross-products with the response
    log_gain: Float[Array, ""]  # log det (posterior ÷ prior precision)
    ridge: Float[Array, ""]


def factor(design: Design, gram: Gram, active: Bool[Array, " slot"], ridge: Array) -> Factored:
    """Solve the equations afresh."""
    equations = normal_equations(design, gram, active, ridge * jnp.eye(len(active)))
    log_det, _, root, explained = solve_bordered(equations)
    return Factored(
        gram.taps, root * active, explained, log_det - len(active) * jnp.log(ridge), ridge
    )


def factored_evidence(design: Design, fit: Factored) -> Float[Array, ""]:
    """The log evidence of the intervals in `fit`."""
    return evidence_of(design, fit.log_gain, _residual(design, fit), jnp.bool(True))


@jax.jit
def without(fit: Factored, slot: Int[Array, ""]) -> Factored:
    """Empty a slot, if it is not empty: reflect its column onto its own row, and drop both."""
    here = jnp.arange(len(fit.root)) == slot
    column = jax.lax.dynamic_index_in_dim(fit.root, slot, 1, False, allow_negative_indices=False)
    own = jax.lax.dynamic_index_in_dim(column, slot, 0, False, allow_negative_indices=False)
    squares = (column**2).sum()
    length = jnp.copysign(jnp.sqrt(squares), own)
    mirror = once(column + here * length)
    both = jnp.column_stack([fit.root, fit.explained])
    shares = (mirror[:, None] * both).sum(axis=0) / jnp.where(
        squares > 0, squares + length * own, 1
    )
    shares = once(shares)
    both = jnp.where(here[:, None] | jnp.append(here, False), 0.0, both - mirror[:, None] * shares)
    log_gain = fit.log_gain + jnp.where(squares > 0, jnp.log(squares * fit.ridge), 0.0)
    return fit._replace(root=both[:, :-1], explained=both[:, -1], log_gain=log_gain)


@jax.jit
def with_interval(
    design: Design, fit: Factored, slot: Int[Array, ""], ends: Float[Array, "2"], on: Array
) -> Factored:
    """Put an interval in an empty slot, if `on`."""
    here = (jnp.arange(len(fit.root)) == slot) & on
    new, _ = interval_taps(design, design.covariate[slot], ends)
    shared, cross = _regress(design, fit, new.at(None))
    precision = _precision(fit, product(design.weighted, new, new) - (shared**2).sum())
    precision = once(precision)
    row = once((here - (shared * fit.root).sum(axis=0)) / jnp.sqrt(precision))
    return Factored(
        with_slot(fit.taps, here, new),
        jnp.where(here[:, None], row, fit.root),
        jnp.where(here, cross / jnp.sqrt(precision), fit.explained),
        fit.log_gain + jnp.where(on, jnp.log(precision / fit.ridge), 0.0),
        fit.ridge,
    )


@jax.jit
def evidence_between(
    design: Design, fit: Factored, covariate: Array, ends: Float[Array, "2 m"]
) -> Float[Array, " m*m"]:
    """The log evidence with one more interval, from each end of one list to each of the other."""
    count = ends.shape[1]
    if design.stretches is not None:  # then an interval is more than a difference of its ends
        pairs = jnp.minimum(ends[0, :, None], ends[1]), jnp.maximum(ends[0, :, None], ends[1])
        return _evidence_of_each(design, fit, covariate, jnp.stack(pairs, axis=-1).reshape(-1, 2))
    taps = end_taps(design, covariate, ends.ravel())
    shared, cross = _regress(design, fit, taps)

    def differences(values: Array) -> Array:
        return values[..., :count, None] - values[..., None, count:]

    def squares(products: Products) -> Array:
        own = product(products, taps, taps)
        between = all_products(products, taps.at(slice(count)), taps.at(slice(count, None)))
        return own[:count, None] + own[count:] - 2 * between

    # Flat arrays, held in memory, let XLA vectorise the logarithms on a CPU.
    observed, unexplained, cross = (
        once(values.ravel())
        for values in (
            squares(design.observed),
            squares(design.weighted) - (differences(shared) ** 2).sum(axis=0),
            differences(cross),
        )
    )
    least = least_squares(design, taps.cell[:, 0])
    varies = observed > once(jnp.maximum(least[:count, None], least[count:]).ravel())
    prior = fit.ridge / design.n_observed * observed  # for the predictor before it is scaled
    precision = jnp.maximum(unexplained, 0.0) + prior
    residual = _residual(design, fit) - cross**2 / precision
    return once(evidence_of(design, fit.log_gain + jnp.log(precision / prior), residual, varies))


def evidence_of_pairs(
    design: Design, fit: Factored, covariate: Array, ends: Float[Array, "2 m 2"]
) -> Float[Array, " m"]:
    """The log evidence with two more intervals, for each of several pairs."""
    count = ends.shape[1]
    first, second = slice(count), slice(count, None)
    taps, scale = interval_taps(design, covariate, ends.reshape(-1, 2))
    shared, cross = _regress(design, fit, taps)
    own = product(design.weighted, taps, taps) - (shared**2).sum(axis=0)
    between = product(design.weighted, taps.at(first), taps.at(second))
    between -= (shared[:, first] * shared[:, second]).sum(axis=0)

    of_first = _precision(fit, own[first])
    slope = between / of_first
    of_second = _precision(fit, own[second] - slope * between)
    explained = (
        cross[first] ** 2 / of_first + (cross[second] - slope * cross[first]) ** 2 / of_second
    )
    log_gain = fit.log_gain + jnp.log(of_first * of_second / fit.ridge**2)
    varies = (scale[first] > 0) & (scale[second] > 0)
    return evidence_of(design, log_gain, _residual(design, fit) - explained, varies)


def _evidence_of_each(design: Design, fit: Factored, covariate: Array, ends: Array) -> Array:
    taps, scale = interval_taps(design, covariate, ends)
    shared, cross = _regress(design, fit, taps)
    precision = _precision(fit, product(design.weighted, taps, taps) - (shared**2).sum(axis=0))
    log_gain = fit.log_gain + jnp.log(precision / fit.ridge)
    return evidence_of(design, log_gain, _residual(design, fit) - cross**2 / precision, scale > 0)


def _regress(design: Design, fit: Factored, taps: Taps) -> tuple[Array, Array]:
    """What `fit` explains of each predictor, and the rest's cross-product with the response."""
    shared = once(times(fit.root, all_products(design.weighted, fit.taps, taps)))
    return shared, once(with_response(design, taps) - (fit.explained[:, None] * shared).sum(axis=0))


def _precision(fit: Factored, unexplained_squares: Array) -> Array:
    return jnp.maximum(unexplained_squares, 0.0) + fit.ridge


def _residual(design: Design, fit: Factored) -> Array:
    return once(design.response_squares - (fit.explained**2).sum())
