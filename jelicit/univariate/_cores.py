"""Pure least-squares fits of each family. They survive `jit`, `vmap` and `grad`."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jelicit._judgements.loss import Fitted, as_fitted, least_stake, root
from jelicit._judgements.screen import Screened
from jelicit._judgements.status import Status
from jelicit._numerics.small import total
from jelicit._numerics.solver import Optimizer, least_squares
from jelicit.univariate._families import FAMILIES
from jelicit.univariate._models import parametrisation
from jelicit.univariate._starts import starting_lines


def fit_family(
    family: str,
    judgements: Screened,
    lower: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    *,
    df: float = 3.0,
    optimizer: Optimizer | None = None,
) -> Fitted:
    """Minimise Σ w (F(value) − prob)² for one family. The core of `fit_distributions`.

    `judgements` comes from `screen`, and brings its limits; `lower` and `upper` give the family
    others. `family`, `df` and `optimizer` are static. The parameters are differentiable in the
    values, probabilities and weights.
    """
    base, df, side = base_of(family, df)
    limits = {name: x for name, x in [("lower", lower), ("upper", upper)] if x is not None}
    return fit_base(base, df, optimizer, judgements._replace(**limits), side)


def base_of(family: str, df: float) -> tuple[str, float, int]:
    """A family as the arguments `base`, `df` and `side` of `fit_base`."""
    base = FAMILIES[family].base
    return base, float(df) if base == "t" else 3.0, FAMILIES[family].side


@jax.jit(static_argnums=(0, 1, 2))
def fit_base(
    base: str, df: float, optimizer: Optimizer | None, judgements: Screened, side: ArrayLike
) -> Fitted:
    """One program for the families that share a base: `side` is 0, or ±1 for a limit's side."""
    model, batch = parametrisation(base, df, judgements.values.shape[-1]), judgements.status.shape
    values, probs, weights = (x.reshape(-1, x.shape[-1]).T for x in judgements[:3])
    limits = (judgements.lower, judgements.upper, side)
    lower, upper, side = (jnp.broadcast_to(x, batch).ravel() for x in limits)

    needs = (side > 0) | (base == "beta"), (side < 0) | (base == "beta")
    bounded = (~needs[0] | jnp.isfinite(lower)) & (~needs[1] | jnp.isfinite(upper))
    status = judgements.status.ravel()
    status = jnp.where((status == Status.OK) & ~bounded, int(Status.NEEDS_LIMIT), status)
    valid = status == Status.OK
    above = jnp.where(valid & needs[0], values - lower, 1.0)
    below = jnp.where(valid & needs[1], upper - values, 1.0)
    probs = jnp.where(side < 0, 1 - probs, probs)
    if base == "beta":
        points, x = jnp.log(above / below), (above / (above + below), below / (above + below))
    else:
        points = jnp.where(side == 0, values, jnp.log(above * below))
        x = (above * below if base == "gamma" else points,) * 2

    heaviest = jnp.where(valid, lax.stop_gradient(weights).max(axis=0), 1.0)
    weights = weights / heaviest
    lines = starting_lines(*lax.stop_gradient((points, probs, weights)))
    starts, units = (jnp.stack(jnp.broadcast_arrays(*part), axis=1) for part in model.starts(lines))

    def residual(params: Array, data: Any) -> Array:
        x, probs, root_weights = data
        return root_weights * (model.cdf(*model.natural(*params), *x) - probs)

    stake = least_stake(probs, weights)
    solution = least_squares(
        residual,
        jnp.where(valid, starts, jnp.nan),
        (x, probs, root(weights)),
        units=units,
        scale=stake,
        good_enough=model.certain_below * stake,
        optimizer=optimizer,
    )
    found = valid & solution.converged
    params = jnp.stack(model.natural(*jnp.where(found, solution.params, 1.0)))
    found &= jnp.isfinite(total(0 * params))
    solution = solution._replace(converged=found, ssq=solution.ssq * heaviest)
    fitted = as_fitted(solution, params, batch)
    return fitted._replace(status=jnp.where(valid, fitted.status.ravel(), status).reshape(batch))
