"""Quantile functions as tables: the logit of a quantile against the probit of its probability.

One compiled program then serves every belief, and a quantile costs a look-up and a cubic.
"""

import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import interpolate, special

from jelicit._core.arrays import Floats

_REACH, _STEPS = 6.0, 2048
PROBITS = np.linspace(-_REACH, _REACH, _STEPS + 1)
_STEP = 2 * _REACH / _STEPS
_LARGEST_LOGIT = 700.0
_TRUSTED = 4.2  # a numerical CDF is not relied on beyond this probit


def table(logits: Floats) -> Floats:
    """Monotone cubics, shape (rows, steps, 4), through logits at `PROBITS`, a row each."""
    logits = np.clip(logits, -_LARGEST_LOGIT, _LARGEST_LOGIT)
    cubics = interpolate.PchipInterpolator(np.arange(_STEPS + 1), logits, axis=1).c
    return np.ascontiguousarray(cubics.transpose(2, 1, 0))


def look_up(cubics: Array, row: Any, probit: Array) -> Array:
    """The logits at these probits, each from its `row`. Beyond the table they go on straight."""
    place = (probit + _REACH) / _STEP
    step = jnp.clip(jnp.floor(place), 0, _STEPS - 1)
    first = 4 * (row * _STEPS + step.astype(jnp.int32))
    a, b, c, d = (jnp.take(cubics.ravel(), first + i, mode="clip") for i in range(4))
    t = jnp.clip(place - step, 0.0, 1.0)
    return ((a * t + b) * t + c) * t + d + (place - step - t) * (a + b + c)


def beta_logits(alpha: Floats, beta: Floats) -> Floats:
    """The logits of betas' quantiles at `PROBITS`, with the digits of both tails."""
    alpha, beta = np.reshape(alpha, (-1, 1)), np.reshape(beta, (-1, 1))
    x = special.betaincinv(alpha, beta, special.ndtr(PROBITS))
    y = special.betaincinv(beta, alpha, special.ndtr(-PROBITS))
    floor = math.exp(-_LARGEST_LOGIT)
    return np.log(np.maximum(x, floor)) - np.log(np.maximum(y, floor))


def inverted(cdf: Callable[[Floats], Floats], guess: Floats, rough: Any) -> Floats:
    """Logits at `PROBITS`, from smooth CDFs in the logit and a guess whose `rough` rows are off."""
    logits = guess.copy()
    for _ in range(3):
        tried = logits[:, ::8].copy()
        found = special.ndtri(cdf(tried))
        for row in np.flatnonzero(rough):
            logits[row] = _through(found[row], tried[row])
    return logits


def _through(probits: Floats, logits: Floats) -> Floats:
    probits = np.where(np.abs(probits) < _TRUSTED, probits, -np.inf)
    rising = probits > np.maximum.accumulate(np.append(-np.inf, probits[:-1])) + 1e-6
    curve = interpolate.PchipInterpolator(probits[rising], logits[rising])
    inside = np.clip(PROBITS, *probits[rising][[0, -1]])
    return curve(inside) + (PROBITS - inside) * curve(inside, 1)
