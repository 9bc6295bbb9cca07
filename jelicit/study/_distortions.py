"""How simulated experts misreport, as pure cores. Judgements have shape (k, m, experts)."""

import hashlib
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jelicit._core.errors import JelicitError
from jelicit._judgements.imprecision import probit_sd
from jelicit._numerics.small import in_order, total
from jelicit._numerics.special import probit
from jelicit._runtime.edges import in_float64
from jelicit.study._quantiles import look_up


@dataclass(frozen=True)
class Distortion:
    """A user's function. Equal computations are equal, so a worker compiles each only once."""

    name: str
    fingerprint: str
    function: Callable[..., Array] = field(compare=False)

    @staticmethod
    @in_float64
    def of(name: str, function: Any, shapes: Sequence[tuple[int, int]]) -> "Distortion":
        """Trace the function for judgements of each shape, to check it and to identify it."""
        digest = hashlib.sha256()
        for shape in shapes:
            arguments = (jax.random.key(0), np.zeros(shape), np.zeros(shape[1]), np.zeros(()))
            try:
                # JAX would reuse an earlier trace, and miss a change in a global that is read.
                traced = jax.make_jaxpr(lambda *given: function(*given))(*arguments)
            except Exception as error:
                cause = str(error).strip().partition("\n")[0]
                raise JelicitError(
                    f"JAX cannot trace the distortion {name!r} ({cause}); write it with "
                    "jax.numpy, as f(key, values, probs, amount)."
                ) from error
            if [getattr(result, "shape", None) for result in traced.out_avals] != [shape]:
                raise JelicitError(
                    f"The distortion {name!r} returns {traced.out_avals}; return one array of "
                    f"the shape of its values, {shape}."
                )
            digest.update(re.sub(r"0x[0-9a-f]+", "", str(traced)).encode())
            with np.printoptions(threshold=10**9, precision=17):
                digest.update(repr(_constants(traced)).encode())
        return Distortion(name, digest.hexdigest()[:16], function)


def _constants(traced: Any) -> list[Any]:
    """The arrays that a computation holds, which its text leaves out."""
    found = [np.asarray(c) if _is_data(c) else repr(c) for c in getattr(traced, "consts", ())]
    for equation in getattr(traced, "eqns", ()):
        found += [np.asarray(v.val) for v in equation.invars if hasattr(v, "val")]
        for inner in jax.tree.leaves(equation.params):
            found += _constants(inner)
    return found


def _is_data(constant: Any) -> bool:
    return not jnp.issubdtype(jnp.result_type(constant), jax.dtypes.prng_key)


def normal_count(categories: int, judgements: int) -> int:
    """How many standard normals `misjudge` takes for each expert."""
    return categories * (judgements + 2)


def misjudge(quantiles: Array, probs: Array, amounts: Mapping[str, Any], normals: Array) -> Array:
    """Quantiles with errors in probability, and then in their location and spread.

    The latter act on the logit scale, so that the answers stay between 0 and 1.
    """
    count = len(quantiles)
    normals = normals.reshape(-1, count, normals.shape[-1])
    z = probit(probs)[:, None, None]
    z += probit_sd(probs[:, None, None], z, amounts["noise"]) * normals[2:]
    logits = look_up(quantiles, jnp.arange(count, dtype=jnp.int32)[:, None], in_order(z))

    median = _median(logits, probs)
    width = jnp.exp(amounts["confidence_noise"] * normals[0]) / amounts["overconfidence"]
    moved = median + amounts["location_noise"] * normals[1] + amounts["bias"][:, None]
    moved += amounts["anchoring"] * (_logit(amounts["anchor"])[:, None] - moved)
    return jax.nn.sigmoid(moved + width * (logits - median)).swapaxes(0, 1)


def tidy(values: Array, probs: Array, amounts: Mapping[str, Any]) -> Array:
    """What an expert does last: put the answers in order, make the medians sum to 1, and round."""
    values = in_order(jnp.clip(values, 0.0, 1.0).swapaxes(0, 1))

    def summing_to_one() -> Array:
        logits = _logit(jnp.clip(values, 1e-300, 1 - 1e-16))
        logit = _median(logits, probs)
        median = jax.nn.sigmoid(logit)
        return jax.nn.sigmoid(logits - logit + _logit(median / total(median)))

    values = jax.lax.cond(amounts["medians_sum_to_one"] > 0, summing_to_one, lambda: values)
    unit = amounts["rounding"]
    rounded = jnp.minimum(jnp.round(values / unit) * unit, 1.0)
    rounded = jnp.where(rounded > 1 - 1e-12, 1.0, rounded)
    return jnp.where(unit > 0, rounded, values).swapaxes(0, 1)


def _median(logits: Array, probs: Array) -> Array:
    """Interpolated against the probits, where the median itself is not asked for."""
    shares = jax.vmap(jnp.interp, (None, None, 0))(0.0, probit(probs), jnp.eye(len(probs)))
    return total(shares[:, None, None] * logits)


def _logit(x: Array) -> Array:
    return jnp.log(x / (1 - x))
