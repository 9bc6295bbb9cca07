"""Pure checks on judgements, and the rule for answers on a limit."""

from enum import StrEnum
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jelicit._core.errors import JelicitError
from jelicit._judgements.status import LimitRule, Status
from jelicit._runtime.edges import require_float64

# An answer this near to a limit, as a share of the range, is on it.
ON_LIMIT = 1e-6


@jax.tree_util.register_static
class Loss(StrEnum):
    """What a fit minimises. It is static under JAX's transformations."""

    TAILS = "tails"
    SHELF = "shelf"

    @classmethod
    def _missing_(cls, value: object) -> None:
        raise JelicitError(f"There is no loss {value!r}; choose 'tails' or 'shelf'.")


class Screened(NamedTuple):
    """Judgements ready to fit, shape (..., m), with their limits, shape (...), and their loss.

    Those left out have zero weight and valid values.
    """

    values: Array
    probs: Array
    weights: Array
    status: Array
    limit_rule: Array
    lower: ArrayLike = 0.0
    upper: ArrayLike = 1.0
    loss: Loss = Loss.TAILS


def screen(
    values: ArrayLike,
    probs: ArrayLike,
    weights: ArrayLike = 1.0,
    lower: ArrayLike = 0.0,
    upper: ArrayLike = 1.0,
    rounding: ArrayLike = jnp.nan,
    loss: str = "tails",
) -> Screened:
    """Check judgements of shape (..., m), and deal with answers on a limit. A pure core.

    A quantile on a limit moves inside by half of `rounding` or, if that is NaN, by a millionth of
    the range. Under the loss "shelf" it is dropped if the rest identify a fit, and NaN stands for
    0.01. Limits may be infinite. Every core that takes the result follows its `loss`.
    """
    require_float64(values, probs)
    loss = Loss(loss)
    lower, upper, rounding = (jnp.asarray(x, float)[..., None] for x in (lower, upper, rounding))
    values, probs, weights, *_ = jnp.broadcast_arrays(values, probs, weights, lower, upper)
    given = ~(jnp.isnan(values) & jnp.isnan(probs))
    at_lower, at_upper = values == lower, values == upper
    crossed = (values[..., None] < values[..., None, :]) & (probs[..., None] > probs[..., None, :])
    faults = {
        Status.BAD_LIMITS: ~(lower < upper) | (rounding <= 0),
        Status.MISSING: given & (~jnp.isfinite(values) | jnp.isnan(probs)),
        Status.BAD_PROBABILITY: (probs < 0) | (probs > 1),
        Status.BAD_WEIGHT: given & ~((weights >= 0) & (weights < jnp.inf)),
        Status.OUTSIDE_LIMITS: (values < lower) | (values > upper),
        Status.UNORDERED: crossed.any(axis=-1),
    }

    counted = given & (weights > 0)
    on_limit = at_lower | at_upper
    rounded = counted & on_limit & (probs > 0) & (probs < 1)
    move = ~_identifies(values, probs, counted & ~on_limit)[..., None] | (loss is Loss.TAILS)
    # Never move an answer past its neighbour, or the middle of the range.
    room = jnp.where(at_lower.any(-1, keepdims=True), values - lower, jnp.inf)
    room = jnp.minimum(room, jnp.where(at_upper.any(-1, keepdims=True), upper - values, jnp.inf))
    room = jnp.where(counted & ~on_limit, room, jnp.inf).min(axis=-1, keepdims=True)
    unit = 0.01 if loss is Loss.SHELF else 2 * _hair(values, room, lower, upper)
    unit = jnp.where(jnp.isnan(rounding), unit, rounding)
    nudge = jnp.minimum(jnp.minimum(unit, room), (upper - lower) / 2) / 2
    values = jnp.where(rounded, values + jnp.where(at_lower, nudge, -nudge), values)
    used = counted & (~on_limit | (rounded & move))
    faults[Status.TOO_FEW] = ~_identifies(values, probs, used)[..., None]

    status = jnp.zeros(values.shape[:-1], jnp.int32)
    for code, fault in reversed(faults.items()):
        status = jnp.where(fault.any(axis=-1), int(code), status)
    used &= ((status == Status.OK) | (status == Status.TOO_FEW))[..., None]
    rule = jnp.where(move[..., 0], int(LimitRule.MOVED), int(LimitRule.DROPPED))
    filler = jnp.where(used, values, -jnp.inf).max(axis=-1, keepdims=True)
    return Screened(
        values=jnp.where(used, values, jnp.where(jnp.isfinite(filler), filler, 0.5)),
        probs=jnp.where(used, probs, 0.5),
        weights=jnp.where(used, weights, 0.0),
        status=status,
        limit_rule=jnp.where(rounded.any(axis=-1), rule, 0).astype(jnp.int32),
        lower=jnp.broadcast_to(lower[..., 0], status.shape),
        upper=jnp.broadcast_to(upper[..., 0], status.shape),
        loss=loss,
    )


def _hair(values: Array, room: Array, lower: Array, upper: Array) -> Array:
    """A step from a limit that is negligible beside the other answers, yet not lost to rounding."""
    values = jax.lax.stop_gradient(values)
    span = jnp.nanmax(values, -1, keepdims=True) - jnp.nanmin(values, -1, keepdims=True)
    span = jnp.where(upper - lower < jnp.inf, upper - lower, jnp.where(span > 0, span, 1.0))
    return jnp.maximum(jnp.minimum(ON_LIMIT * span, 1e-4 * room), 1e-13 * jnp.abs(values))


def _identifies(values: Array, probs: Array, used: Array) -> Array:
    """Whether two judgements differ in value and in probability, with neither at 0 or 1."""
    used = used & (probs > 0) & (probs < 1)

    def varies(array: Array) -> Array:
        return jnp.where(used, array, -jnp.inf).max(-1) > jnp.where(used, array, jnp.inf).min(-1)

    return varies(values) & varies(probs)
