"""What every least-squares fit to judgements shares. Pure cores."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jelicit._judgements.status import Status
from jelicit._numerics.solver import Solution


class Fitted(NamedTuple):
    """Parameters, shape (..., P), in the family's order; and the evaluations that they took."""

    params: Array
    ssq: Array
    status: Array
    steps: Array


def least_stake(probs: Array, weights: Array) -> Array:
    """About the least that it costs to give up on one of the judgements, shape (m, N).

    A fit that costs well under this lies where the sum of squares is convex, so no other start
    can do better.
    """
    tail = jnp.minimum(probs, 1 - probs)
    heaviest = weights.max(axis=0)
    stake = jnp.where(weights * tail > 0, weights * tail**2, heaviest).min(axis=0)
    return jnp.maximum(stake, 1e-16 * heaviest)


def root(weights: Array) -> Array:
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
