"""A generalised Dirichlet fitted to marginal judgements in a given order, as pure cores.

Judgements have shape (..., k, m), with the categories in the order of their turns. Parameters
have shape (..., 2 (k − 1)): every alpha, then every beta. Their `ssq` is the whole loss. With
`standardise`, errors are measured as the verdict measures them, in units of the imprecision.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jelicit._judgements.loss import (
    Fitted,
    Targets,
    as_fitted,
    judgements_first,
    residuals,
    targets_of,
)
from jelicit._judgements.screen import Screened
from jelicit._numerics.sticks import marginal_cdf, matched_cdf
from jelicit.dirichlet import _adequacy
from jelicit.dirichlet._compromise import Marginals, compromise_n
from jelicit.dirichlet._search import batch_last, rows_first, solve_set

# Marginal judgements say little about a late turn, and least squares may want its share known
# exactly. No data could move such a prior, so a turn's n is held below this multiple of max nᵢ.
MOST_CERTAINTY = 20.0
_CDF_ACCURACY = 1e-7


@jax.jit
def sketch_generalised(
    judgements: Screened, marginals: Marginals, standardise: ArrayLike = False
) -> Fitted:
    """A quick fit that treats each marginal as the beta with its mean and variance."""
    mean, size = batch_last(marginals.mean, 1), batch_last(marginals.size, 1)
    left = jnp.cumsum(mean[::-1], axis=0)[::-1][1:]
    rules = compromise_n(marginals)
    common = (jnp.broadcast_to(rules[rule].ravel(), left.shape) for rule in ("opt", "min", "max"))
    starts = jnp.stack([jnp.concatenate([n * mean[:-1], n * left]) for n in (size[:-1], *common)])
    return _fit(matched_cdf, judgements, marginals, starts, standardise)


@jax.jit
def fit_generalised(
    judgements: Screened, marginals: Marginals, start: Array, standardise: ArrayLike = False
) -> Fitted:
    """The least-squares fit with exact marginals, from a start such as `sketch_generalised`'s."""
    return _fit(marginal_cdf, judgements, marginals, batch_last(start, 1)[None], standardise)


@jax.jit
def generalised_adequacy(
    judgements: Screened, cdf: Array, imprecision: ArrayLike
) -> _adequacy.Adequacy:
    """As `adequacy`, from the marginal CDFs at the judgements of a standardised fit.

    A category's blame is its own squared errors.
    """
    judgements = _adequacy.without_repeats(judgements)
    spread = jnp.asarray(imprecision)[..., None, None]
    error, _, counted = _adequacy.standardised_errors(_resolved(cdf), *judgements[1:3], spread)
    blame = (error**2).sum(axis=-1)
    statistic = _adequacy.unshrunk(blame.sum(axis=-1), judgements, imprecision)
    df = counted.sum(axis=(-2, -1)) - 2 * (blame.shape[-1] - 1)
    return _adequacy.Adequacy(statistic, df, _adequacy.chi_squared_tail(statistic, df), blame)


def _fit(
    cdf: Callable[..., Array],
    judgements: Screened,
    marginals: Marginals,
    starts: Array,
    standardise: ArrayLike,
) -> Fitted:
    most = MOST_CERTAINTY * marginals.size.max(axis=-1).ravel()
    alpha, beta = jnp.split(starts, 2, axis=1)
    slack = jnp.maximum(1 / (alpha + beta) - 1 / most, 0.5 / most)
    unit = jnp.minimum(jnp.sqrt(1 / alpha + 1 / beta), 1.0)
    points, rows = _adequacy.tested_points(judgements)
    fitted, counted = targets_of(judgements), 1.0 * (judgements_first(judgements)[2] > 0)
    unguarded = jnp.zeros_like(fitted.roots).at[: len(counted)].set(counted)
    targets = Targets(
        jnp.where(standardise, points, fitted.values),
        fitted.probs,
        jnp.where(standardise, unguarded, fitted.roots),
    )

    def errors(params: Array, data: Any) -> Array:
        (values, probs, roots), (rows, most, standardise) = data
        at = _resolved(cdf(*_shapes(params, most), values.swapaxes(0, 1)).swapaxes(0, 1))
        stated = probs[: len(counted)]
        nearest = _adequacy.within_slack(rows, stated, at)[0]
        tested = stated + _adequacy.standardised_errors(nearest, stated, 1.0, 1.0)[0]
        at = jnp.where(standardise > 0, at.at[: len(counted)].set(tested), at)
        return residuals(judgements.loss, at, probs, roots)

    starts = jnp.concatenate([jnp.log(alpha / beta), -jnp.log(slack)], axis=1)
    units = jnp.concatenate([unit, jnp.ones_like(unit)], axis=1)
    rows = [rows_first(1.0 * side) for side in rows]
    extra = rows, most, jnp.where(standardise, 1.0, 0 * most)
    solution = solve_set(errors, judgements, targets, starts, units, extra, None, coarseness=1e4)
    params = jnp.concatenate(_shapes(solution.params, most))
    return as_fitted(solution, params, marginals.mean_sum.shape)


def _shapes(params: Array, most: Array) -> tuple[Array, Array]:
    log_odds, log_n = jnp.split(params, 2)
    n = 1 / (jnp.exp(-log_n) + 1 / most)
    return n * jax.nn.sigmoid(log_odds), n * jax.nn.sigmoid(-log_odds)


def _resolved(cdf: Array) -> Array:
    return _CDF_ACCURACY + (1 - 2 * _CDF_ACCURACY) * cdf
