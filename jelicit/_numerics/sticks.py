"""The marginals of a generalised Dirichlet, as pure cores.

Category i takes a beta share Zᵢ of what the earlier ones leave, so its proportion is a product
of independent betas. Shapes are (k − 1, ...), in the order in which the stick is broken.
"""

import math

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jelicit._numerics.beta import beta_cdf
from jelicit._numerics.stirling import log_rising

_TERMS, _AVERAGED = 26, 10
_BINOMIAL_TAIL = np.cumsum([math.comb(_AVERAGED, i) for i in range(_AVERAGED)])[::-1]
_EULER = np.concatenate([[0.5], np.ones(_TERMS - 1), _BINOMIAL_TAIL / 2**_AVERAGED])
_EULER *= (-1.0) ** np.arange(len(_EULER))


def _over_factors(own: Array, passed: Array) -> Array:
    """For each category, the sum of its own term and of the terms of those before it."""
    zero = jnp.zeros_like(own[:1])
    return jnp.concatenate([own, zero]) + jnp.concatenate([zero, jnp.cumsum(passed, axis=0)])


def matched_betas(alpha: Array, beta: Array) -> tuple[Array, Array]:
    """The beta with each marginal's mean and variance, shape (k, ...). Exact for a Dirichlet."""
    size = alpha + beta
    log_mean = -_over_factors(jnp.log1p(beta / alpha), jnp.log1p(alpha / beta))
    spread = _over_factors(
        jnp.log1p(beta / (alpha * (size + 1))), jnp.log1p(alpha / (beta * (size + 1)))
    )
    mean, rest = jnp.exp(log_mean), -jnp.expm1(log_mean)
    n = jnp.maximum(rest / (mean * jnp.expm1(spread)) - 1, 1e-12)
    return n * mean, n * rest


def matched_cdf(alpha: Array, beta: Array, x: Array) -> Array:
    """A quick approximation to `marginal_cdf`."""
    a, b = matched_betas(alpha, beta)
    return beta_cdf(a[:, None], b[:, None], x, 1 - x)


def marginal_cdf(alpha: Array, beta: Array, x: Array) -> Array:
    """Each category's CDF at x of shape (k, m, ...), strictly between 0 and 1.

    E[πˢ] is a product of gamma ratios, and is the Laplace transform of −log π. It is inverted by
    Abate and Whitt's Fourier series with Euler summation.
    """
    size = alpha + beta

    def cumulants(a: Array, b: Array) -> Array:  # about the mean and variance of −log Be(a, b)
        gap = b / (a * size)
        mean = jnp.log1p(b / (a + 0.5)) + gap
        return jnp.stack([mean, gap * (1 + 1 / a + 1 / size)], axis=1)

    both = _over_factors(cumulants(alpha, beta), cumulants(beta, alpha))
    mean, variance = both[:, :1], both[:, 1:]
    # The lower tail of −log π is light, so the series can start just below its bulk.
    depth = -jnp.log(x)
    origin = jnp.maximum(jnp.minimum(depth, mean) - 6 * jnp.sqrt(variance), 0.0)
    origin = lax.stop_gradient(origin)
    # The aliasing error is exp(−damping), and rounding errors grow by exp(damping / 2).
    damping = 9.0 if x.dtype == jnp.float32 else 18.0
    nodes = (damping / 2 + 1j * math.pi * np.arange(len(_EULER))).reshape(-1, *[1] * x.ndim)
    s = nodes / (depth - origin)

    count = len(alpha)
    category, factor = (index[:-1] for index in np.tril_indices(count + 1))
    own = factor + count * (category == factor)
    a, b = (jnp.concatenate(pair)[own][:, None] for pair in ([beta, alpha], [alpha, beta]))
    # E[Zˢ] = Γ(a + s) Γ(a + b) / Γ(a) Γ(a + b + s) is symmetric in b and s. Rising by the
    # smaller of the two avoids cancellation.
    at = s[:, category]
    swap = jnp.abs(at) > b
    smaller, larger = jnp.where(swap, b, at), jnp.where(swap, at, b)
    log_moments = log_rising(a, smaller) - log_rising(a + larger, smaller)
    log_moment = jnp.zeros_like(s).at[:, category].add(log_moments)
    terms = jnp.real(jnp.exp(log_moment + s * origin + damping / 2) / nodes)
    return jnp.clip(1 - jnp.tensordot(_EULER, terms, 1), 0.0, 1.0)
