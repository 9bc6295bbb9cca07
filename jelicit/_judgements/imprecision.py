"""How far an expert's probabilities may be off.

An imprecise expert who is asked for the p quantile gives the one at a probability whose probit
is off by a normal error. That error is worth `imprecision` in probability at the median, and
less towards the tails, as √(p (1 − p)).
"""

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from jelicit._core.arrays import Floats, as_shaped
from jelicit._core.errors import JelicitError
from jelicit._numerics.special import normal_pdf

MAX_SIMULATIONS = 1_000_000


def probit_sd(probs: Array, z: Array, imprecision: ArrayLike) -> Array:
    """The SD of the error in z, the probit of `probs`."""
    return 2 * jnp.sqrt(probs * (1 - probs)) / normal_pdf(z) * jnp.asarray(imprecision)


def as_imprecision(imprecision: ArrayLike, batch: tuple[int, ...]) -> Floats:
    """The imprecision of each expert, checked."""
    array = as_shaped(imprecision, batch, "imprecision")
    if not np.all((array > 0) & (array <= 0.5)):
        raise JelicitError(
            "`imprecision` is an error in probability; give a number above 0 and at most 0.5, "
            "such as 0.05."
        )
    return array
