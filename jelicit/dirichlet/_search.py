"""Dirichlets fitted to all the judgements at once, as pure cores. Leading axes are a batch."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jelicit._judgements.loss import (
    Fitted,
    Targets,
    as_fitted,
    judgements_first,
    least_stake,
    residuals,
    targets_of,
)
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
    solution = _fit_dirichlet(_shapes_at_n, judgements, starts, 1.0, mean, optimizer)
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
    solution = _fit_dirichlet(_joint_shapes, judgements, starts, units, (), optimizer)
    return as_fitted(solution, _concentration(solution.params), marginals.mean_sum.shape)


def batch_last(array: Array, own_axes: int) -> Array:
    """Flatten the leading batch axes into one last axis, as the solver wants."""
    return jnp.moveaxis(array.reshape(-1, *array.shape[array.ndim - own_axes :]), 0, -1)


def solve_set(
    errors: Residual,
    judgements: Screened,
    targets: Targets,
    starts: Array,
    units: Any,
    extra: Any,
    optimizer: Optimizer | None,
    coarseness: float = 1.0,
) -> Solution:
    """Least squares over a set's judgements.

    `errors` takes `(params, (targets, extra))`, with targets of shape (rows, k, N).
    """
    targets, count = Targets(*map(rows_first, targets)), judgements.values.shape[-1]
    valid = batch_last((judgements.status == Status.OK).all(axis=-1), 0)
    stake = least_stake(*(x[:count].reshape(-1, x.shape[-1]) for x in targets[1:]))

    def residual(params: Array, data: Any) -> Array:
        each = errors(params, data)
        return each.reshape(-1, *each.shape[2:])

    return least_squares(
        residual,
        jnp.where(valid, starts, jnp.nan),
        (targets, extra),
        units=units,
        scale=coarseness * stake,
        good_enough=0.5 * stake,
        optimizer=optimizer,
    )


def rows_first(array: Array) -> Array:
    """From (rows, ..., k) to (rows, k, N)."""
    return array.reshape(len(array), -1, array.shape[-1]).swapaxes(1, 2)


def _fit_dirichlet(
    shapes: Callable[[Array, Any], tuple[Array, Array]], judgements: Screened, *search: Any
) -> Solution:
    """`solve_set`, for the marginal betas that `shapes(params, extra)` gives."""

    def cdf(params: Array, extra: Any, values: Array) -> Array:
        return beta_cdf(*shapes(params, extra), values, 1 - values)

    def errors(params: Array, data: Any) -> Array:
        (values, *aims), extra = data
        return residuals(judgements.loss, cdf(params, extra, values), *aims)

    solution = solve_set(errors, judgements, targets_of(judgements), *search)
    values, probs, weights = map(rows_first, judgements_first(judgements))
    fitted = cdf(jnp.where(solution.converged, solution.params, 1.0), search[2], values)
    return solution._replace(ssq=(weights * (fitted - probs) ** 2).sum(axis=(0, 1)))


def _log_n_starts(marginals: Marginals) -> Array:
    """Local minima lie near the categories' own nᵢ, or below them all if the means clash."""
    rules = compromise_n(marginals)
    opt, least, most = (jnp.log(rules[name]).ravel() for name in ("opt", "min", "max"))
    return jnp.stack([opt, most, (opt + most) / 2, jnp.minimum(least - 1, (least + 1) / 2)])


def _shapes_at_n(params: Array, mean: Array) -> tuple[Array, Array]:
    n = jnp.exp(jnp.clip(params[0], -20.0, 60.0))
    return n * mean, n * (1 - mean)


def _concentration(params: Array) -> Array:
    odds = jnp.concatenate([jnp.exp(params[:-1]), jnp.ones_like(params[-1:])])
    return odds * (jnp.exp(jnp.clip(params[-1], -20.0, 60.0)) / total(odds))


def _joint_shapes(params: Array, _: Any) -> tuple[Array, Array]:
    concentration = _concentration(params)
    return concentration, total(concentration) - concentration
