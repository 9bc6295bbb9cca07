"""Dirichlets fitted to all the judgements at once, as pure cores. Leading axes are a batch."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jelicit._judgements.loss import Fitted, as_fitted, least_stake, root
from jelicit._judgements.screen import Screened
from jelicit._judgements.status import Status
from jelicit._numerics.beta import beta_cdf
from jelicit._numerics.small import total
from jelicit._numerics.solver import Optimizer, Residual, Solution, least_squares
from jelicit.dirichlet._compromise import Marginals, compromise_n


@jax.jit(static_argnames="optimizer")
def search_n(
    judgements: Screened, marginals: Marginals, optimizer: Optimizer | None = None
) -> Fitted:
    """The n that best fits all judgements, shape (..., k, m), with the means held.

    This is the choice that the paper calls ideal. `params` has shape (..., 1).
    """
    starts = _log_n_starts(marginals)[:, None]
    mean = batch_last(marginals.mean, 1)
    solution = solve_set(_cdfs_at_n, judgements, starts, 1.0, mean, optimizer)
    return as_fitted(solution, jnp.exp(solution.params), marginals.mean_sum.shape)


@jax.jit(static_argnames="optimizer")
def fit_joint(
    judgements: Screened, marginals: Marginals, optimizer: Optimizer | None = None
) -> Fitted:
    """The concentration, shape (..., k), that best fits all judgements, shape (..., k, m)."""
    mean, log_n = batch_last(marginals.mean, 1), _log_n_starts(marginals)
    count = len(mean)
    # When the means do not sum to 1, a local minimum lets one category take the discrepancy.
    raw = mean / total(mean) * marginals.mean_sum.ravel()
    relieved = jnp.maximum(raw + 1 - total(raw), 0.1 * raw)
    one_gives = jnp.where(jnp.eye(count, dtype=bool)[..., None], relieved, raw)
    means = jnp.concatenate([jnp.broadcast_to(mean, (len(log_n), *mean.shape)), one_gives])
    others = jnp.log(batch_last(marginals.size, 1))
    log_n = jnp.concatenate([log_n, (total(others) - others) / (count - 1)])[:, None]
    starts = jnp.concatenate([jnp.log(means[:, :-1] / means[:, -1:]), log_n], axis=1)
    units = jnp.minimum(jnp.sqrt((1 / means[:, :-1] + 1 / means[:, -1:]) / jnp.exp(log_n)), 1.0)
    units = jnp.concatenate([units, jnp.ones_like(log_n)], axis=1)
    solution = solve_set(_joint_cdfs, judgements, starts, units, (), optimizer)
    return as_fitted(solution, _concentration(solution.params), marginals.mean_sum.shape)


def batch_last(array: Array, own_axes: int) -> Array:
    """Flatten the leading batch axes into one last axis, as the solver wants."""
    return jnp.moveaxis(array.reshape(-1, *array.shape[array.ndim - own_axes :]), 0, -1)


def solve_set(
    cdfs: Residual,
    judgements: Screened,
    starts: Array,
    units: Any,
    extra: Any,
    optimizer: Optimizer | None,
    coarseness: float = 1.0,
) -> Solution:
    """Least squares over a set's judgements. `cdfs` takes `(params, (values, extra))`."""
    values, probs, weights = (batch_last(array, 2) for array in judgements[:3])
    probs, weights = (array.reshape(-1, array.shape[-1]) for array in (probs, weights))
    valid = batch_last((judgements.status == Status.OK).all(axis=-1), 0)
    stake = least_stake(probs, weights)

    def residual(params: Array, data: Any) -> Array:
        inputs, probs, root_weights = data
        return root_weights * (cdfs(params, inputs).reshape(probs.shape) - probs)

    return least_squares(
        residual,
        jnp.where(valid, starts, jnp.nan),
        ((values, extra), probs, root(weights)),
        units=units,
        scale=coarseness * stake,
        good_enough=0.5 * stake,
        optimizer=optimizer,
    )


def _log_n_starts(marginals: Marginals) -> Array:
    """Local minima lie near the categories' own nᵢ, or below them all if the means clash."""
    rules = compromise_n(marginals)
    opt, least, most = (jnp.log(rules[name]).ravel() for name in ("opt", "min", "max"))
    return jnp.stack([opt, most, (opt + most) / 2, jnp.minimum(least - 1, (least + 1) / 2)])


def _cdfs_at_n(params: Array, inputs: Any) -> Array:
    values, mean = inputs
    n = jnp.exp(jnp.clip(params[0], -20.0, 60.0))
    return beta_cdf((n * mean)[:, None], (n * (1 - mean))[:, None], values, 1 - values)


def _concentration(params: Array) -> Array:
    odds = jnp.concatenate([jnp.exp(params[:-1]), jnp.ones_like(params[-1:])])
    return odds * (jnp.exp(jnp.clip(params[-1], -20.0, 60.0)) / total(odds))


def _joint_cdfs(params: Array, inputs: Any) -> Array:
    values, concentration = inputs[0], _concentration(params)[:, None]
    return beta_cdf(concentration, total(concentration) - concentration, values, 1 - values)
