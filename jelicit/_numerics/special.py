"""Distribution functions that JAX lacks, or has without usable derivatives."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jelicit._numerics.beta import beta_cdf
from jelicit._numerics.stirling import horner

_NODES, _WEIGHTS = (array[10:].tolist() for array in np.polynomial.legendre.leggauss(20))


def normal_cdf(z: Array) -> Array:
    """The standard normal distribution function."""
    return 0.5 * lax.erfc(-z * math.sqrt(0.5))


def normal_pdf(z: Array) -> Array:
    """The standard normal density."""
    return jnp.exp(-0.5 * z * z) / math.sqrt(2 * math.pi)


def probit(probs: Array) -> Array:
    """The standard normal quantile, finite at 0 and 1."""
    return math.sqrt(2) * lax.erf_inv(jnp.clip(2 * probs - 1, -1 + 1e-15, 1 - 1e-15))


def student_t_cdf(df: float, t: Array) -> Array:
    """Student's distribution function, with a derivative in t that holds at the median too."""
    log_height = math.lgamma((df + 1) / 2) - math.lgamma(df / 2) - 0.5 * math.log(df * math.pi)

    @jax.custom_jvp
    def cdf(t: Array) -> Array:
        cos2 = df / (df + t * t)
        if df != int(df) or df > 30:
            tail = beta_cdf(jnp.asarray(df / 2), jnp.asarray(0.5), cos2, t * t / (df + t * t)) / 2
            return jnp.where(t > 0, 1 - tail, tail)
        # Whole degrees of freedom have a finite series (Abramowitz and Stegun 26.7.3–4).
        odd = int(df) % 2
        ratios = [(2 * i - 1 + odd) / (2 * i + odd) for i in range(1, int(df) // 2)]
        series = horner(np.cumprod([float(df > 1), *ratios]).tolist(), cos2)
        tangent = t / math.sqrt(df)
        if odd:
            return 0.5 + (jnp.arctan(tangent) + tangent * cos2 * series) / math.pi
        return 0.5 + 0.5 * tangent * jnp.sqrt(cos2) * series

    def density(t: Array) -> Array:
        cos2 = df / (df + t * t)
        whole = df == int(df) and df <= 30
        power = jnp.sqrt(cos2) ** (int(df) + 1) if whole else cos2 ** ((df + 1) / 2)
        return math.exp(log_height) * power

    cdf.defjvps(lambda tangent, _, t: tangent * density(t))
    far = float(jnp.finfo(t.dtype).max) ** (1 / 3)
    return cdf(jnp.clip(t, -far, far))


@jax.custom_jvp
def skew_normal_cdf(slant: Array, z: Array) -> Array:
    """Φ(z) − 2 T(z, slant), with Owen's T reflected to a slant below 1 and integrated."""
    size, height = jnp.abs(slant), jnp.abs(z)
    steep = size > 1
    width = jnp.where(steep, 1 / size, size)
    exponent = -0.5 * jnp.where(steep, size * height, height) ** 2
    integral = 0.0
    for node, weight in zip(_NODES, _WEIGHTS, strict=True):
        stretch = 1 + (node * width) ** 2
        integral += weight / stretch * jnp.exp(exponent * stretch)
    integral *= width / (2 * math.pi)
    near, far = normal_cdf(-height), normal_cdf(-size * height)
    owen = jnp.where(steep, (near + far) / 2 - near * far - integral, integral)
    return jnp.where(z > 0, 1 - near, near) - 2 * jnp.sign(slant) * owen


@skew_normal_cdf.defjvp
def _skew_normal_cdf_jvp(
    primals: tuple[Array, Array], tangents: tuple[Array, Array]
) -> tuple[Array, Array]:
    slant, z = primals
    stretch = 1 + slant * slant
    d_slant = -jnp.exp(-0.5 * z * z * stretch) / (math.pi * stretch)
    d_z = 2 * normal_pdf(z) * normal_cdf(slant * z)
    return skew_normal_cdf(slant, z), d_slant * tangents[0] + d_z * tangents[1]
