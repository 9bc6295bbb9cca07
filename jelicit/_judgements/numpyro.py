"""Priors as NumPyro distributions."""

import math
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax import Array
from numpyro.distributions import constraints

from jelicit._core.arrays import Shape
from jelicit._core.tracing import Chance, float_info
from jelicit._numerics.standard import TWINS


class Elicited(dist.Distribution):
    """Any jelicit prior that NumPyro has no family for, through the prior's own methods."""

    pytree_aux_fields = ("source", "_support")

    def __init__(self, source: Any, ends: Sequence[float] | None = None) -> None:
        """`ends` are those of one quantity's support. Without them, `source` is on a simplex."""
        self.source = source
        self._support = constraints.simplex if ends is None else _between(*ends)
        super().__init__(source.shape, np.shape(source.mean)[len(source.shape) :])

    @property
    def support(self) -> Any:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self._support

    @property
    def mean(self) -> Array:
        return jnp.asarray(self.source.mean)

    @property
    def variance(self) -> Array:
        return jnp.asarray(self.source.sd**2)

    def log_prob(self, value: Any, intermediates: Any = None) -> Array:
        # A sampler that is rounded onto a pole at a limit would never leave it.
        density = self.source.logpdf(value)
        return jnp.where(density == jnp.inf, -jnp.inf, density)

    def cdf(self, value: Any) -> Array:
        return jnp.asarray(self.source.cdf(value))

    def icdf(self, q: Any) -> Array:
        return jnp.asarray(self.source.quantile(q))

    def sample(self, key: Any, sample_shape: Shape = ()) -> Array:
        if not self.event_shape:
            return self.icdf(Chance(key).uniform(sample_shape))
        draws = jnp.moveaxis(self.source.sample(math.prod(sample_shape), key), -2, 0)
        return jnp.maximum(draws, float_info(jnp).tiny).reshape(self.shape(sample_shape))


def _between(low: float, high: float) -> constraints.Constraint:
    if math.isinf(low):
        return constraints.real if math.isinf(high) else constraints.less_than(high)
    return constraints.greater_than(low) if math.isinf(high) else constraints.interval(low, high)


# NumPyro's own inverses of these need TensorFlow Probability.
class Beta(dist.Beta):
    def icdf(self, q: Any) -> Array:
        return TWINS["beta"].ppf(q, self.concentration1, self.concentration0, 0.0, 1.0)


class Gamma(dist.Gamma):
    def icdf(self, q: Any) -> Array:
        return TWINS["gamma"].ppf(q, self.concentration, 0.0, 1 / jnp.asarray(self.rate))


class StudentT(dist.StudentT):
    pytree_aux_fields = ("_freedom",)

    def __init__(self, df: float, loc: Any, scale: Any) -> None:
        self._freedom = df
        super().__init__(df, loc, scale)

    def cdf(self, value: Any) -> Array:  # NumPyro's has no derivative at the median
        return TWINS["t"].cdf(value, self._freedom, self.loc, self.scale)

    def icdf(self, q: Any) -> Array:
        return TWINS["t"].ppf(q, self._freedom, self.loc, self.scale)


NUMPYRO_FAMILIES = {
    "normal": dist.Normal,
    "lognormal": dist.LogNormal,
    "t": StudentT,
    "gamma": Gamma,
    "beta": Beta,
    "exponential": dist.Exponential,
}
