"""SciPy's families in JAX, with the same names and arguments, and derivatives in all of them."""

import functools
import math
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy import stats
from jax.scipy.special import gammaln, ndtri, xlog1py, xlogy

from jelicit._core.tracing import Numbers, namespace
from jelicit._numerics.beta import beta_cdf, beta_logit_quantile, gamma_cdf, gamma_quantile
from jelicit._numerics.dirichlet import log_beta
from jelicit._numerics.roots import invert, with_slopes
from jelicit._numerics.special import normal_cdf, skew_normal_cdf, student_t_cdf


class Standard(NamedTuple):
    """A family with location 0 and scale 1. Its functions take the shapes, then a point inside."""

    log_density: Callable[..., Array]
    below: Callable[..., Array]
    inverse: Callable[..., Array]
    moments: Callable[..., tuple[Any, Any]]
    support: tuple[float, float] = (-math.inf, math.inf)

    def logpdf(self, x: Numbers, *arguments: Numbers) -> Array:
        density, scale = self._at(self.log_density, -jnp.inf, -jnp.inf, x, *arguments)
        return density - jnp.log(scale)

    def cdf(self, x: Numbers, *arguments: Numbers) -> Array:
        return self._at(self.below, 0.0, 1.0, x, *arguments)[0]

    def sf(self, x: Numbers, *arguments: Numbers) -> Array:
        return 1 - self.cdf(x, *arguments)

    def ppf(self, p: Numbers, *arguments: Numbers) -> Array:
        failed, (*shapes, location, scale) = _harmless(arguments)
        inside, (low, high) = (p > 0) & (p < 1), self.support
        p, inner = jnp.asarray(p, float), jnp.where(inside, p, 0.5) + jnp.zeros(failed.shape)
        fixed = (x if isinstance(x, float) else lax.stop_gradient(x) for x in (*shapes, inner))
        z = with_slopes(functools.partial(self.below, *shapes), inner, self.inverse(*fixed))
        low, high = (end if math.isinf(end) else location + scale * end for end in (low, high))
        outer = jnp.where(p == 0, low, jnp.where(p == 1, high, jnp.nan))
        return jnp.where(failed, jnp.nan, jnp.where(inside, location + scale * z, outer))

    def isf(self, p: Numbers, *arguments: Numbers) -> Array:
        return self.ppf(1 - p, *arguments)

    def stats(self, *arguments: Numbers) -> tuple[Array, Array]:
        *shapes, location, scale = arguments
        mean, variance = self.moments(*shapes)
        return location + scale * mean, scale**2 * variance

    def _at(
        self, function: Callable[..., Array], under: float, over: float, *arguments: Numbers
    ) -> tuple[Array, Array]:
        """The function at the first argument, or its value outside the support; and the scale."""
        failed, (*shapes, location, scale) = _harmless(arguments[1:])
        x, (low, high) = jnp.asarray(arguments[0], float), self.support
        z = (x - location) / scale
        before, beyond = (z < low) | (z == -jnp.inf), (z > high) | (z == jnp.inf)
        z = (jnp.where(before | beyond, location + scale / 2, x) - location) / scale
        value = jnp.where(before, under, jnp.where(beyond, over, function(*shapes, z)))
        return jnp.where(failed, jnp.nan, value), scale


def scipy_family(name: str, *arrays: Numbers) -> Any:
    """A family by SciPy's name: SciPy's own for NumPy arrays, and its twin for JAX's."""
    on_host = namespace(*arrays) is np
    return getattr(import_module("scipy.stats"), name) if on_host else TWINS[name]


def _harmless(arguments: Sequence[Numbers]) -> tuple[Array, list[Any]]:
    """Where a fit failed, and arguments without its NaN, which would reach the others' gradients.

    Python's floats stay static, as the t's degrees of freedom must.
    """
    failed = ~jnp.isfinite(sum(arguments))
    return failed, [x if type(x) is float else jnp.where(failed, 1.0, x) for x in arguments]


def _t_quantile(df: float, p: Array) -> Array:
    tail = jnp.minimum(2 * jnp.minimum(p, 1 - p), 1 - jnp.finfo(p.dtype).epsneg)
    logit = beta_logit_quantile(jnp.asarray(df / 2), jnp.asarray(0.5), tail)
    return jnp.sign(p - 0.5) * math.sqrt(df) * jnp.exp(-logit / 2)


def _skew_moments(slant: Array) -> tuple[Array, Array]:
    mean = math.sqrt(2 / math.pi) * slant / jnp.hypot(1, slant)
    return mean, 1 - mean**2


_HALF = (0.0, math.inf)
TWINS = {
    "norm": Standard(stats.norm.logpdf, normal_cdf, ndtri, lambda: (0.0, 1.0)),
    "t": Standard(
        lambda df, z: stats.t.logpdf(z, df),
        student_t_cdf,
        _t_quantile,
        lambda df: (0.0 if df > 1 else math.inf, df / (df - 2) if df > 2 else math.inf),
    ),
    "gumbel_l": Standard(
        lambda z: z - jnp.exp(z),
        lambda z: -jnp.expm1(-jnp.exp(jnp.minimum(z, 10.0))),
        lambda p: jnp.log(-jnp.log1p(-p)),
        lambda: (-np.euler_gamma, math.pi**2 / 6),
    ),
    "skewnorm": Standard(
        lambda slant, z: math.log(2) + stats.norm.logpdf(z) + stats.norm.logcdf(slant * z),
        skew_normal_cdf,
        lambda slant, p: invert(functools.partial(skew_normal_cdf, slant), p, -40.0, 40.0),
        _skew_moments,
    ),
    "gamma": Standard(
        lambda a, z: xlogy(a - 1, z) - z - gammaln(a),
        gamma_cdf,
        gamma_quantile,
        lambda a: (a, a),
        _HALF,
    ),
    "expon": Standard(
        jnp.negative, lambda z: -jnp.expm1(-z), lambda p: -jnp.log1p(-p), lambda: (1, 1), _HALF
    ),
    "beta": Standard(
        lambda a, b, z: xlogy(a - 1, z) + xlog1py(b - 1, -z) - log_beta(jnp.stack([a, b], -1)),
        lambda a, b, z: beta_cdf(a, b, z, 1 - z),
        lambda a, b, p: jax.nn.sigmoid(beta_logit_quantile(a, b, p)),
        lambda a, b: (a / (a + b), a * b / ((a + b) ** 2 * (a + b + 1))),
        (0.0, 1.0),
    ),
}
