"""Pure least-squares fits of each family. They survive `jit`, `vmap` and `grad`."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jelicit._judgements.loss import (
    Fitted,
    as_fitted,
    judgements_first,
    least_stake,
    residuals,
    targets_of,
)
from jelicit._judgements.screen import Loss, Screened
from jelicit._judgements.status import Status
from jelicit._numerics.small import total
from jelicit._numerics.solver import Optimizer, least_squares
from jelicit.univariate._families import BOTH, FAMILIES
from jelicit.univariate._knots import fit_knots
from jelicit.univariate._models import parametrisation
from jelicit.univariate._starts import starting_lines

# A family that is cut to the limits keeps about this much, or its parameters would run away.
LEAST_MASS = 0.01
# With up to three judgements, guards and cuts make many fits poor and leave one minimum. The first
# start finds it, unless it ends above this. The skew normal has more minima.
_NOT_STUCK, _SKEW_NOT_STUCK = 0.01, 3e-4


def fit_family(
    family: str,
    judgements: Screened,
    lower: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    *,
    df: float = 3.0,
    optimizer: Optimizer | None = None,
) -> Fitted:
    """Fit one family by least squares. The core of `fit_distributions`.

    `judgements` comes from `screen`, and brings its loss and limits; `lower` and `upper` give the
    family others. `family`, `df` and `optimizer` are static. The parameters are differentiable in
    the values, probabilities and weights.
    """
    limits = {name: x for name, x in [("lower", lower), ("upper", upper)] if x is not None}
    judgements = judgements._replace(**limits)
    if family == "quantile":
        return fit_knots(judgements)
    base, df, side = base_of(family, df)
    return fit_base(base, df, optimizer, judgements, side)


def base_of(family: str, df: float) -> tuple[str, float, int]:
    """A family as the arguments `base`, `df` and `side` of `fit_base`."""
    base = FAMILIES[family].base
    return base, float(df) if base == "t" else 3.0, FAMILIES[family].side


@jax.jit(static_argnums=(0, 1, 2))
def fit_base(
    base: str, df: float, optimizer: Optimizer | None, judgements: Screened, side: ArrayLike
) -> Fitted:
    """One program for the families that share a base, and differ in their `Family.side`."""
    count, batch, loss = judgements.values.shape[-1], judgements.status.shape, judgements.loss
    cut = loss is Loss.TAILS and base != "beta"
    model = parametrisation(base, df, count, cut)
    values, probs, roots = (x.reshape(len(x), -1) for x in targets_of(judgements))
    side = BOTH if base == "beta" else side
    limits = (judgements.lower, judgements.upper, side)
    lower, upper, side = (jnp.broadcast_to(x, batch).ravel() for x in limits)

    needs = side > 0, (side < 0) | (side == BOTH)
    bounded = (~needs[0] | jnp.isfinite(lower)) & (~needs[1] | jnp.isfinite(upper))
    status = judgements.status.ravel()
    status = jnp.where((status == Status.OK) & ~bounded, int(Status.NEEDS_LIMIT), status)
    valid = status == Status.OK
    # The limits at which the family is cut. Any other is given a harmless place.
    cuts = jnp.stack([~needs[0] & jnp.isfinite(lower), ~needs[1] & jnp.isfinite(upper)])
    ends = jnp.where(cuts, jnp.stack([lower, upper]), values[0])

    def on_axis(values: Array) -> tuple[Array, Any]:
        """Where values lie on a probability plot, and what `cdf` takes for them."""
        values = jnp.concatenate([values, ends]) if cut else values
        above = jnp.where(valid & needs[0], values - lower, 1.0)
        below = jnp.where(valid & needs[1], upper - values, 1.0)
        distance = jnp.where(side == BOTH, above / below, above * below)
        points = jnp.where(side == 0, values, jnp.log(distance))
        if base == "beta":
            return points, (above / (above + below), below / (above + below))
        x = (distance if base == "gamma" else points,) * 2
        return points[: -2 if cut else None], (x, 1.0 * (side < 0), 1.0 * cuts)

    def cdf(natural: tuple[Array, ...], inputs: Any) -> tuple[Array, Array | None]:
        """The family's CDF as it will be used, and its mass within the limits if it is cut."""
        if base == "beta":
            return model.cdf(*natural, *inputs), None
        x, mirrored, cuts = inputs
        whole = mirrored + (1 - 2 * mirrored) * model.cdf(*natural, *x)
        if not cut:
            return whole, None
        under = cuts[0] * whole[-2]
        mass = jnp.maximum(jnp.where(cuts[1] > 0, whole[-1], 1.0) - under, 0.0) + 1e-300
        return (whole[:-2] - under) / mass, mass

    def residual(params: Array, data: Any) -> Array:
        fitted, mass = cdf(model.natural(*params), data[0])
        errors = residuals(loss, fitted, *data[1:])
        if mass is None:
            return errors
        lost = jnp.where(mass < LEAST_MASS, 0.1 * jnp.log(mass / LEAST_MASS), 0.0)
        return jnp.concatenate([errors, lost[None]])

    heaviest = jnp.where(valid, lax.stop_gradient(roots).max(axis=0), 1.0)
    (points, inputs), roots = on_axis(values), roots / heaviest
    lines = starting_lines(loss, count, lax.stop_gradient((points, probs, roots)), side < 0)
    starts, units = (jnp.stack(jnp.broadcast_arrays(*part), axis=1) for part in model.starts(lines))
    stake = least_stake(probs[:count], roots[:count])
    good_enough = model.certain_below * stake
    if loss is Loss.TAILS:
        few = total(1 * (roots[:count] > 0)) <= 3
        guarded = jnp.maximum(probs[:count].min(axis=0), 1 - probs[:count].max(axis=0)) <= 0.15
        enough = _SKEW_NOT_STUCK if base == "skewnormal" else _NOT_STUCK
        good_enough = jnp.where(few & (guarded | cuts.any(axis=0)), enough, good_enough)
    solution = least_squares(
        residual,
        jnp.where(valid, starts, jnp.nan),
        (inputs, probs, roots),
        units=units,
        scale=stake,
        good_enough=good_enough,
        optimizer=optimizer,
    )
    found = valid & solution.converged
    natural, ssq = (
        model.natural(*jnp.where(found, solution.params, 1.0)),
        solution.ssq * heaviest**2,
    )
    if loss is Loss.TAILS:
        values, probs, weights = (x.reshape(count, -1) for x in judgements_first(judgements))
        ssq = total(weights * (cdf(natural, on_axis(values)[1])[0] - probs) ** 2)
    params = jnp.stack(natural)
    found &= jnp.isfinite(total(0 * params))
    fitted = as_fitted(solution._replace(converged=found, ssq=ssq), params, batch)
    return fitted._replace(status=jnp.where(valid, fitted.status.ravel(), status).reshape(batch))
