"""The likelihood of a set of intervals, with every other parameter integrated out.

Everything here may run as one kernel (`Compiled`), so products are written as sums.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jelicit._runtime.compile import kept_apart
from jelicit.bliss._model.correction import Given, correct
from jelicit.bliss._model.design import Design
from jelicit.bliss._model.predictors import Taps, all_products, interval_taps, with_response
from jelicit.bliss._model.small_matrices import (
    largest_eigenvalue,
    log_det_and_residual,
    solve_bordered,
)

_PUBLISHED_RIDGE = 5.0
corrected = kept_apart(correct)


class Gram(NamedTuple):
    """Cross-products of the intervals' predictors, each scaled to unit observed variance."""

    taps: Taps
    scale: Float[Array, " slot"]  # zero for an interval on which the curves do not vary
    weighted: Float[Array, "slot slot"]
    observed: Float[Array, "slot slot"] | None  # only the published prior reads it
    cross: Float[Array, " slot"]


def build_gram(design: Design, ends: Float[Array, "slot 2"]) -> Gram:
    """The cross-products of all intervals: look-ups whose number depends on neither n nor p."""
    taps, scale = interval_taps(design, design.covariate, ends)
    observed = all_products(design.observed, taps, taps) if design.prior == "published" else None
    weighted = all_products(design.weighted, taps, taps)
    return Gram(taps, scale, weighted, observed, with_response(design, taps))


def height_precision(
    design: Design, gram: Gram, active: Bool[Array, " slot"], tau: Float[Array, ""]
) -> tuple[Float[Array, "slot slot"], Float[Array, ""]]:
    """The prior precision of the heights in units of 1/σ², and its log determinant.

    Rows of inactive slots are those of the identity.
    """
    identity = jnp.eye(len(active))
    if gram.observed is None:
        return identity * jnp.where(active, tau**-2, 1.0), -2 * active.sum() * jnp.log(tau)
    correlation = _correlation(design, gram.observed, active)
    precision = correlation + identity * jnp.where(
        active, height_ridge(design, gram, active, tau), 1.0
    )
    return precision, log_det_and_residual(jnp.pad(precision, (0, 1)))[0]


def height_ridge(design: Design, gram: Gram, active: Array, tau: Array) -> Float[Array, ""]:
    """The part of `height_precision` that is a multiple of the identity: most of it, or all."""
    if gram.observed is None:
        return tau**-2
    return _PUBLISHED_RIDGE * largest_eigenvalue(_correlation(design, gram.observed, active))


def normal_equations(
    design: Design, gram: Gram, active: Bool[Array, " slot"], precision: Float[Array, "slot slot"]
) -> Float[Array, "slot+1 slot+1"]:
    """The heights' posterior precision, given their prior one, bordered by the response."""
    inner = jnp.where(active[:, None] & active, gram.weighted, 0.0) + precision
    cross = jnp.where(active, gram.cross, 0.0)
    border = jnp.append(cross, design.response_squares)
    return jnp.vstack([jnp.column_stack([inner, cross]), border])


def log_evidence(
    design: Design, gram: Gram, active: Bool[Array, " slot"], tau: Float[Array, ""]
) -> Float[Array, ""]:
    """log p(data | intervals, τ), less its value with no interval."""
    precision, prior_log_det = height_precision(design, gram, active, tau)
    log_det, residual = log_det_and_residual(normal_equations(design, gram, active, precision))
    return evidence_of(
        design, log_det - prior_log_det, residual, jnp.all((gram.scale > 0) | ~active)
    )


def true_log_evidence(design: Design, gram: Gram, active: Array, tau: Array) -> Float[Array, ""]:
    """`log_evidence` or, if the design is a surrogate, the true density at its latent state."""
    if design.correction is None:
        return log_evidence(design, gram, active, tau)
    given, evidence = given_intervals(design, gram, active, tau)
    value = evidence + corrected(design.correction, given, design.latent).total
    return jnp.where(jnp.isfinite(value), value, -jnp.inf)


def given_intervals(design: Design, gram: Gram, active: Array, tau: Array) -> tuple[Given, Array]:
    """A surrogate's posterior given the intervals, and their evidence, with σ free or known."""
    assert design.correction is not None
    precision, prior_log_det = height_precision(design, gram, active, tau)
    equations = normal_equations(design, gram, active, precision)
    log_det, residual, root, explained = solve_bordered(equations)
    varies = jnp.all((gram.scale > 0) | ~active)
    free = evidence_of(design, log_det - prior_log_det, residual, varies)
    known = ((explained**2).sum() - log_det + prior_log_det) / 2
    noise = design.noise_shape, noise_rate(design, residual)
    given = Given(*gram.taps, active, root, explained, *noise)
    return given, jnp.where(design.correction.has_sigma | ~varies, free, known)


def evidence_of(design: Design, log_gain: Array, residual_squares: Array, varies: Array) -> Array:
    """`log_evidence`, from log det (posterior ÷ prior precision) and the penalised residual.

    It is impossible unless the curves vary on every interval.
    """
    kept = noise_rate(design, residual_squares) / noise_rate(design, design.response_squares)
    value = -log_gain / 2 - design.noise_shape * jnp.log(kept)
    return jnp.where(jnp.isfinite(value) & varies, value, -jnp.inf)


def noise_rate(design: Design, residual_squares: Array) -> Array:
    """The rate of the inverse-gamma posterior of σ²."""
    return design.noise_rate + jnp.maximum(residual_squares, 0.0) / 2


def _correlation(design: Design, observed: Array, active: Array) -> Float[Array, "slot slot"]:
    return jnp.where(active[:, None] & active, observed / design.n_observed, 0.0)
