"""The inverse of a rising function, in NumPy or JAX."""

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jelicit._core.tracing import Numbers, namespace


def invert(cdf: Callable[[Numbers], Numbers], p: Numbers, low: Numbers, high: Numbers) -> Numbers:
    """Bisect on the bits of a float, which finds x to the last digit at any scale."""
    xp = namespace(p, low, high)
    real, whole = xp.zeros(()).dtype, xp.zeros((), f"i{xp.zeros(()).itemsize}").dtype

    def reorder(bits: Numbers) -> Numbers:  # between floats' bits and integers in the same order
        return xp.where(bits < 0, xp.iinfo(whole).min - xp.minimum(bits, -1), bits)

    def halve(ends: tuple[Numbers, Numbers]) -> tuple[Numbers, Numbers]:
        left, right = ends
        middle = (left >> 1) + (right >> 1) + (left & right & 1)
        short = cdf(reorder(middle).view(real)) < p
        return xp.where(short, middle, left), xp.where(short, right, middle)

    unknown = xp.isnan(p + 0 * xp.sign(low) + 0 * xp.sign(high))
    left, right = (reorder(xp.where(unknown, 0.0, end).view(whole)) for end in (low, high))
    if xp is np:
        while np.any(left + 1 < right):
            left, right = halve((left, right))
    else:
        right = lax.fori_loop(0, 8 * whole.itemsize, lambda _, ends: halve(ends), (left, right))[1]
    x = with_slopes(cdf, p, reorder(right).view(real))
    return xp.where(unknown, np.nan, xp.where(p == 0, low, xp.where(p == 1, high, x)))


def with_slopes(cdf: Callable[[Numbers], Numbers], p: Numbers, x: Numbers) -> Numbers:
    """`x`, which solves cdf(x) = p, with the derivatives of the implicit function theorem."""
    if namespace(x) is np:
        return x

    def divide(linear: Callable[[Array], Array], change: Array) -> Array:
        density = linear(jnp.ones_like(change))
        return change * jnp.where((density > 0) & (density < jnp.inf), 1 / density, 0.0)

    return lax.custom_root(lambda x: cdf(x) - p, lax.stop_gradient(x), lambda _, x: x, divide)
