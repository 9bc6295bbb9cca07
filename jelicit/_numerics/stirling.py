"""Differences that cancel catastrophically at large shapes unless taken analytically."""

import math

import jax.numpy as jnp
from jax import Array

_SHIFT = 8
_REMAINDER = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360)


def horner(coefficients: tuple[float, ...] | list[float], x: Array) -> Array | float:
    """A polynomial with constant coefficients, lowest power first."""
    total = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return total


def stirling_remainder(a: Array) -> tuple[Array, Array]:
    """log Γ(a) − (a − ½) log a + a − ½ log 2π, and its derivative."""
    small = a < _SHIFT
    inverse = 1 / jnp.where(small, a + _SHIFT, a)
    square = inverse * inverse
    slope = square * horner([-(2 * i + 1) * c for i, c in enumerate(_REMAINDER)], square)

    a = jnp.where(small, a, 1.0)
    product = _steps(a)
    product_slope = (2 * a + 7) * horner([720.0, 504.0, 84.0, 4.0], a * (a + 7))
    log_ratio = -jnp.log(a * inverse)
    shift = (a - 0.5) * log_ratio - jnp.log(product * (square * square) ** 2) - _SHIFT
    shift_slope = log_ratio + 0.5 * (1 / a - inverse) - product_slope / product
    value = _series(inverse) + jnp.where(small, shift, 0.0)
    return value, slope + jnp.where(small, shift_slope, 0.0)


def log_curvature(excess: Array, ratio: Array) -> tuple[Array, Array]:
    """2 (e − log(1 + e)) / e² and log(1 + e) / e, given both e and the ratio 1 + e."""
    near = jnp.abs(excess) < 0.1
    inverse = 1 / jnp.where(near, 2 + excess, excess)
    s = jnp.where(near, excess * inverse, 0.0)  # log(1 + e) = 2 atanh(s)
    tail = horner([1 / 3, 1 / 5, 1 / 7, 1 / 9, 1 / 11], s * s)
    series = 2 * inverse * (1 - 2 * s * inverse * tail)
    slope = jnp.log(ratio) * inverse
    return (
        jnp.where(near, series, 2 * (1 - slope) * inverse),
        jnp.where(near, 1 - 0.5 * excess * series, slope),
    )


def log_gamma(a: Array) -> Array:
    """log Γ(a) for a > 0, with two logarithms and one division where XLA's own has many."""
    small = a < _SHIFT
    shifted = jnp.where(small, a + _SHIFT, a)
    product = jnp.where(small, _steps(jnp.where(small, a, 1.0)), 1.0)
    leading = (shifted - 0.5) * jnp.log(shifted) - shifted + 0.5 * math.log(2 * math.pi)
    return leading + _series(1 / shifted) - jnp.log(product)


def log_rising(a: Array, s: Array) -> Array:
    """log Γ(a + s) − log Γ(a), up to multiples of 2πi, for Re a, Re s > 0."""
    shifted = a + _SHIFT
    stirling = (shifted + s - 0.5) * jnp.log1p(s / shifted) + s * (jnp.log(shifted) - 1)
    remainders = _series(1 / (shifted + s)) - _series(1 / shifted)
    return stirling + remainders - jnp.log(_steps(a + s) / _steps(a))


def _series(inverse: Array) -> Array:
    return inverse * horner(_REMAINDER, inverse * inverse)


def _steps(a: Array) -> Array:
    """Γ(a + 8) / Γ(a) = a (a + 1) ... (a + 7), with the factors paired from the outside in."""
    pair = a * (a + 7)
    return pair * (pair + 6) * (pair + 10) * (pair + 12)
