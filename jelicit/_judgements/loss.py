"""What every least-squares fit to judgements shares. Pure cores."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jelicit._core.tracing import Numbers, namespace
from jelicit._judgements.screen import ON_LIMIT, Loss, Screened
from jelicit._judgements.status import Status
from jelicit._judgements.tails import tails_of
from jelicit._numerics.small import total
from jelicit._numerics.solver import Solution

_LOGARITHMIC_BELOW = 0.15
_ROUGH_WEIGHT = 0.01


class Fitted(NamedTuple):
    """Parameters, shape (..., P), in the family's order; and the evaluations that they took."""

    params: Array
    ssq: Array
    status: Array
    steps: Array


class Targets(NamedTuple):
    """A row for each judgement: a value, its probability, and the root of its weight.

    The loss "tails" adds two guards, a little inside the outermost judgements. A guard's `probs` is
    the least probability that should lie beyond it.
    """

    values: Array
    probs: Array
    roots: Array


def judgements_first(judgements: Screened) -> list[Numbers]:
    """The values, probabilities and weights, shape (m, ...)."""
    return [namespace(x).moveaxis(x, -1, 0) for x in judgements[:3]]


def targets_of(judgements: Screened) -> Targets:
    """What the loss aims at, shape (rows, ...)."""
    values, probs, weights = judgements_first(judgements)
    if judgements.loss is Loss.SHELF:
        return Targets(values, probs, _root(weights))
    lower, upper = jnp.asarray(judgements.lower), jnp.asarray(judgements.upper)
    tails = tails_of(values, probs, weights, lower, upper)
    rough, beyond = tails.roughness, jnp.stack([tails.probs[0], 1 - tails.probs[1]])
    # "From one limit to the other" says that little is known, not that the limits are likeliest.
    gaps = jnp.maximum(tails.values[0] - lower, upper - tails.values[1])
    vague = (gaps < 1.001 * ON_LIMIT * (upper - lower)) & (rough > 0.99).all(axis=0)

    def to_rows(outer: Array) -> Array:
        return total(jnp.where(tails.rows, outer[:, None], 0.0))

    values += to_rows(vague * (tails.slackened - tails.values))
    roots = _root(weights) * _ROUGH_WEIGHT ** (to_rows(rough * ~vague) / 2)
    least = beyond - (1 - rough) * jnp.maximum(beyond - _LOGARITHMIC_BELOW, 0.0)
    guards = tails.slackened, least, _root(jnp.where(tails.rows, weights, 0.0).max(axis=1))
    return Targets(*map(jnp.concatenate, zip((values, probs, roots), guards, strict=True)))


def residuals(loss: Loss, cdf: Array, probs: Array, roots: Array, floor: float = 1e-11) -> Array:
    """From the CDF at each of the `Targets`. It cannot resolve a tail under `floor`."""
    if loss is Loss.SHELF:
        return roots * (cdf - probs)
    misses, guards = _errors(cdf, probs, floor)
    return roots * jnp.concatenate([misses, guards])


def cost(loss: Loss, cdf: Array, probs: Array, roots: Array) -> Array:
    """The sum of the squared `residuals`, without joining them, which XLA cannot vectorise."""
    if loss is Loss.SHELF:
        return total((roots * (cdf - probs)) ** 2)
    misses, guards = _errors(cdf, probs, 1e-11)
    return total((roots[:-2] * misses) ** 2) + total((roots[-2:] * guards) ** 2)


def _errors(cdf: Array, probs: Array, floor: float) -> tuple[Array, Array]:
    """Each judgement's miss, and each guard's shortfall, on a scale that turns logarithmic."""
    upper = np.array([0.0, 1.0]).reshape(2, *[1] * (cdf.ndim - 1))
    beyond, least = jnp.maximum(upper + (1 - 2 * upper) * cdf[-2:], 0.0), probs[-2:]
    low, least_low = (jnp.minimum(p, _LOGARITHMIC_BELOW) for p in (beyond, least))
    short = _LOGARITHMIC_BELOW * jnp.log((low + floor) / (least_low + floor))
    short += beyond - low - (least - least_low)
    return cdf[:-2] - probs[:-2], jnp.where(beyond < least, short, 0.0)


def least_stake(probs: Array, roots: Array) -> Array:
    """About the least that it costs to give up on one of the judgements, shape (m, N).

    A fit that costs well under this lies where the sum of squares is convex, so no other start
    can do better.
    """
    tail, weights = lax.stop_gradient((jnp.minimum(probs, 1 - probs), roots**2))
    heaviest = weights.max(axis=0)
    stake = jnp.where(weights * tail > 0, weights * tail**2, heaviest).min(axis=0)
    return jnp.maximum(stake, 1e-16 * heaviest)


def _root(weights: Array) -> Array:
    """The square root, with a finite derivative where a weight is zero."""
    return jnp.where(weights > 0, jnp.sqrt(jnp.where(weights > 0, weights, 1.0)), 0.0)


def as_fitted(solution: Solution, params: Array, batch: tuple[int, ...]) -> Fitted:
    """Put the batch first again, with NaN where the search failed."""
    found = solution.converged
    return Fitted(
        params=jnp.where(found, params, jnp.nan).T.reshape(*batch, -1),
        ssq=jnp.where(found, solution.ssq, jnp.nan).reshape(batch),
        status=jnp.where(found, int(Status.OK), int(Status.NOT_CONVERGED)).reshape(batch),
        steps=solution.steps.reshape(batch),
    )
