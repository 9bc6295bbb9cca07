"""The regularised incomplete beta function, its derivatives and its inverse.

JAX's own has no derivative in the shapes and fails silently above about 1e6. This one costs the
same for all shapes: a continued fraction of fixed depth, or, near the centre of a concentrated
distribution, a uniform expansion about the normal.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero
from jax.typing import ArrayLike
from numpy.polynomial import polynomial

from jelicit._numerics.stirling import horner, log_curvature, stirling_remainder
from jelicit._runtime.edges import require_float64

_FRACTION_DEPTH = 12
_EXPANSION_ORDER = 16
_EXPANSION_FROM = 9.0  # ab / (a + b)
_EXPANSION_WITHIN = 4.0  # standard deviations

Partials = tuple[Array, Array, Array]


class _Kernel(NamedTuple):
    """x^a y^b / B(a, b), and the pieces of it that both methods share."""

    value: Array
    log_da: Array
    log_db: Array
    gap: Array  # (a + b) (mean − x)
    z: Array  # the signed root of the deviance
    shift_a: Array  # ∂I/∂z ∂z/∂a, over the kernel
    shift_b: Array


def _by_precision(array: Array, double: float, single: float) -> float:
    """Fits run in float64, but a prior's methods also run in a user's float32 program."""
    return single if array.dtype == jnp.float32 else double


def _tiny(array: Array) -> float:
    return _by_precision(array, 1e-300, 1e-36)


def _kernel(a: Array, b: Array, x: Array, y: Array) -> _Kernel:
    total = a + b
    over_a, over_b = 1 / a, 1 / b
    gap = a * y - b * x
    curve_a, slope_a = log_curvature(-gap * over_a, x * (total * over_a))
    curve_b, slope_b = log_curvature(gap * over_b, y * (total * over_b))
    z = -gap * jnp.sqrt(curve_a * over_a + curve_b * over_b)
    rest, rest_slope = stirling_remainder(jnp.stack([a, b, total]))
    height = jnp.sqrt(a * (b / total) / (2 * math.pi))
    shift_a, shift_b = -slope_a * over_a, slope_b * over_b
    value = height * jnp.exp(rest[2] - rest[0] - rest[1] - 0.5 * z * z)
    log_da = gap * shift_a + (0.5 * over_a * (b / total) + rest_slope[2] - rest_slope[0])
    log_db = gap * shift_b + (0.5 * over_b * (a / total) + rest_slope[2] - rest_slope[1])
    return _Kernel(value, log_da, log_db, gap, z, shift_a, shift_b)


def _continued_fraction(a: Array, b: Array, x: Array, y: Array, kernel: _Kernel) -> Partials:
    """The even part of the classical fraction (DLMF 8.17.22), summed from the bottom up."""
    # The fraction for the tail next to a limit is the faster one until a little past the mean.
    flip = kernel.gap < 4 * (x - y)
    gap = jnp.where(flip, -kernel.gap, kernel.gap)
    a, b = jnp.where(flip, b, a), jnp.where(flip, a, b)
    x, y = jnp.where(flip, y, x), jnp.where(flip, x, y)

    def level(below: Partials, m: Array) -> tuple[Partials, None]:
        tail, tail_da, tail_db = below
        u, v = 1 / (a + (2 * m - 1)), 1 / (a + (2 * m + 1))
        first, second = (a + (m - 1)) * u, (a + b + (m - 1)) * x * u
        third_db = m * x
        third = (b - m) * third_db
        share, reach = (a + m) * v, gap + 1 + m * (1 + y)
        over = 1 / (m + third * u + share * reach + tail)
        value = first * second * third * over
        top_da = third * u * (second * m * u + first * (x - second))
        top_db = first * (x * u * third + second * third_db)
        bottom_da = (m + 1) * v * v * reach + share * y - third * u * u + tail_da
        bottom_db = third_db * u - share * x + tail_db
        slopes = (top_da - value * bottom_da) * over, (top_db - value * bottom_db) * over
        return (value, *slopes), None

    zero = jnp.zeros_like(gap)
    depths = jnp.arange(_FRACTION_DEPTH, 0.0, -1.0)
    tail, tail_da, tail_db = lax.scan(level, (zero, zero, zero), depths, unroll=True)[0]
    v = 1 / (a + 1)
    over = 1 / (a * v * (gap + 1) + tail)
    log_da = -(v * v * (gap + 1) + a * v * y + tail_da) * over
    log_db = (a * v * x - tail_db) * over
    signed = jnp.where(flip, -over, over) * kernel.value
    return (
        jnp.where(flip, 1 + signed, signed),
        signed * (kernel.log_da + jnp.where(flip, log_db, log_da)),
        signed * (kernel.log_db + jnp.where(flip, log_da, log_db)),
    )


def _expansion_table(order: int) -> list[np.ndarray]:
    """Taylor coefficients in u of u / w(u), each a polynomial in the skew δ = (b − a) / (a + b).

    With x = mean + w · mean · (1 − mean) and u = z / √ν, w solves
    w w′ = u (1 + δ w − (1 − δ²) w² / 4).
    """

    def convolution(left: list[np.ndarray], right: list[np.ndarray], k: int, first: int) -> Any:
        total = np.zeros(order + 3)
        for i in range(first, k + 1):
            if i < len(left) and k - i < len(right):
                total += np.convolve(left[i], right[k - i])[: order + 3]
        return total

    one = np.eye(order + 3)[0]
    w = [0 * one, one]
    for k in range(2, order + 2):
        square = convolution(w, w, k - 1, 1)
        forcing = np.roll(w[k - 1], 1) - (square - np.roll(square, 2)) / 4
        w.append(forcing / (k + 1) - convolution(w, w, k + 1, 2) / 2)
    table = [one]
    for k in range(1, order + 1):
        table.append(-convolution(w[1:], table, k, 1))
    return [row[: k + 1] for k, row in enumerate(table)]


_TABLE = _expansion_table(_EXPANSION_ORDER)


def _expansion(a: Array, b: Array, kernel: _Kernel) -> Partials:
    """Temme's uniform expansion (DLMF 8.18.9), integrated term by term in powers of z."""
    p, q = a / (a + b), b / (a + b)
    over_size = jnp.minimum(1 / a + 1 / b, 1 / _EXPANSION_FROM)  # 1 / ν
    skew = q - p
    square = skew * skew
    z = jnp.clip(kernel.z, -2 * _EXPANSION_WITHIN, 2 * _EXPANSION_WITHIN)
    u = z * jnp.sqrt(over_size)

    def in_skew(coefficients: np.ndarray) -> Array | float:
        odd = (len(coefficients) - 1) % 2
        even_part = horner(coefficients[odd::2].tolist(), square)
        return even_part * skew if odd else even_part

    power = over_size
    moments: list[Array | float] = [0.0, 0.0]
    series = by_order = by_skew = jnp.zeros_like(u)
    for k in range(1, _EXPANSION_ORDER + 1):
        moment = power + (k - 1) * over_size * moments[-2]
        moments.append(moment)
        term = in_skew(_TABLE[k]) * moment
        series, by_order = series + term, by_order + (k + 1) * term
        by_skew = by_skew + in_skew(polynomial.polyder(_TABLE[k])) * moment
        power = power * u

    def partial(log_slope: Array, shift: Array, d_log_size: Array, d_skew: Array) -> Array:
        at_fixed_z = log_slope - kernel.gap * shift
        change = series * at_fixed_z - 0.5 * by_order * d_log_size + by_skew * d_skew
        return kernel.value * (shift - change)

    return (
        0.5 * lax.erfc(-z * math.sqrt(0.5)) - kernel.value * series,
        partial(kernel.log_da, kernel.shift_a, q / a, -2 * q / (a + b)),
        partial(kernel.log_db, kernel.shift_b, p / b, 2 * p / (a + b)),
    )


@jax.jit
def betainc_partials(a: Array, b: Array, x: Array, y: Array) -> tuple[Array, Array, Array, Array]:
    """I_x(a, b), its derivatives in a, in b and in logit x. The caller supplies y = 1 − x."""
    a, b = jnp.broadcast_arrays(a, b)
    edge = (x < _tiny(x)) | (y < _tiny(x))
    limit = jnp.where(x < y, 0.0, 1.0)
    x, y = jnp.where(edge, 0.5, x), jnp.where(edge, 0.5, y)
    kernel = _kernel(a, b, x, y)
    central = (a * b > _EXPANSION_FROM * (a + b)) & (jnp.abs(kernel.z) < _EXPANSION_WITHIN)
    unused = (kernel.z,) * 3
    near = lax.cond(central.any(), lambda: _expansion(a, b, kernel), lambda: unused)
    far = lax.cond(central.all(), lambda: unused, lambda: _continued_fraction(a, b, x, y, kernel))
    value, da, db = (jnp.where(central, *pair) for pair in zip(near, far, strict=True))
    value = jnp.where(edge, limit, jnp.clip(value, 0.0, 1.0))
    da, db, dx = (jnp.where(edge, 0.0, slope) for slope in (da, db, kernel.value))
    return value, da, db, dx


@jax.custom_jvp
def beta_cdf(a: Array, b: Array, x: Array, y: Array) -> Array:
    """I_x(a, b) with no checks, given y = 1 − x too, so that neither tail loses digits."""
    return betainc_partials(a, b, x, y)[0]


def _beta_cdf_jvp(primals: tuple[Array, ...], tangents: tuple[Any, ...]) -> tuple[Array, Array]:
    value, da, db, d_logit = betainc_partials(*primals)
    x, y = (jnp.maximum(side, _tiny(side)) for side in primals[2:])
    slopes = (da, db, d_logit / x, -d_logit / y)
    pairs = zip(slopes, tangents, strict=True)
    terms = [slope * tangent for slope, tangent in pairs if not isinstance(tangent, SymbolicZero)]
    return value, sum(terms[1:], terms[0]) if terms else jnp.zeros_like(value)


beta_cdf.defjvp(_beta_cdf_jvp, symbolic_zeros=True)


def gamma_cdf(shape: Array, x: Array) -> Array:
    """The regularised lower incomplete gamma function, as a limit of the beta's."""
    far = _by_precision(x, 2.0**100, 2.0**60)
    return beta_cdf(shape, jnp.asarray(far), jnp.minimum(x / far, 1e-8), jnp.ones_like(x))


def gamma_quantile(shape: Array, p: Array) -> Array:
    """The inverse of `gamma_cdf`, for p strictly between 0 and 1."""
    far = _by_precision(p, 2.0**100, 2.0**60)
    return far * jnp.exp(beta_logit_quantile(shape, jnp.asarray(far), p))


def _checked(a: ArrayLike, b: ArrayLike, x: ArrayLike) -> tuple[Array, Array, Array, Array]:
    require_float64(a, b, x)
    a, b, x = (jnp.asarray(array, float) for array in (a, b, x))
    shapes_valid = (a > 0) & (b > 0) & jnp.isfinite(a + b)
    valid = shapes_valid & (x >= 0) & (x <= 1)
    a, b = jnp.where(shapes_valid, a, 1.0), jnp.where(shapes_valid, b, 1.0)
    return a, b, jnp.where(valid, x, 0.5), valid


@jax.jit
def betainc(a: ArrayLike, b: ArrayLike, x: ArrayLike) -> Array:
    """The regularised incomplete beta function I_x(a, b), differentiable in every argument.

    Arguments broadcast and must be float64. The result is NaN outside a, b > 0 and 0 ≤ x ≤ 1.
    """
    a, b, x, valid = _checked(a, b, x)
    return jnp.where(valid, beta_cdf(a, b, x, 1 - x), jnp.nan)


@jax.custom_jvp
def _logit_quantile(a: Array, b: Array, p: Array) -> Array:
    """Newton's method on log I in logit x, which is concave, so that it cannot cycle."""
    centre = jnp.log(a / b)
    spread = jnp.sqrt(1 / a + 1 / b)
    z = 4.91 * (p**0.14 - (1 - p) ** 0.14)  # Tukey's approximate normal quantile
    start = centre + jnp.minimum(z * spread + (z * z + 2) / 6 * (1 / b - 1 / a), 3 * spread)
    lowest = math.log(_tiny(p)) + 1

    def improve(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        t, done, count = state
        value, _, _, slope = betainc_partials(a, b, jax.nn.sigmoid(t), jax.nn.sigmoid(-t))
        error = jnp.log(p / value)
        # Where the tail underflows, go halfway back to the centre.
        step = jnp.where((value > 0) & (slope > 0), error * value / slope, (centre - t) / 2)
        reach = 4 * spread + 2 * jnp.abs(t - centre)
        moved = jnp.clip(t + jnp.clip(step, -reach, reach), lowest, -lowest)
        settled = jnp.abs(error) < _by_precision(p, 1e-7, 1e-4)
        settled |= jnp.abs(moved - t) <= _by_precision(p, 1e-15, 5e-7) * jnp.abs(t)
        return jnp.where(done, t, moved), done | settled, count + 1

    start = jnp.clip(start, lowest, -lowest)
    state = (start, jnp.zeros(start.shape, bool), jnp.asarray(0))
    t, _, _ = lax.while_loop(lambda s: ~s[1].all() & (s[2] < 100), improve, state)
    return jnp.where(jnp.abs(t) >= -lowest, t * jnp.inf, t)


@_logit_quantile.defjvp
def _logit_quantile_jvp(
    primals: tuple[Array, ...], tangents: tuple[Array, ...]
) -> tuple[Array, Array]:
    t = _logit_quantile(*primals)
    _, da, db, slope = betainc_partials(*primals[:2], jax.nn.sigmoid(t), jax.nn.sigmoid(-t))
    over = 1 / jnp.where(slope > 0, slope, jnp.inf)
    return t, (tangents[2] - da * tangents[0] - db * tangents[1]) * over


def beta_logit_quantile(a: Array, b: Array, p: Array) -> Array:
    """The logit of a quantile, with no checks, for p strictly between 0 and 1."""
    flip = p > 0.5
    t = _logit_quantile(jnp.where(flip, b, a), jnp.where(flip, a, b), jnp.where(flip, 1 - p, p))
    return jnp.where(flip, -t, t)


@jax.jit
def betaincinv(a: ArrayLike, b: ArrayLike, p: ArrayLike) -> Array:
    """The x with I_x(a, b) = p, differentiable in every argument. See `betainc`."""
    a, b, p, valid = _checked(a, b, p)
    inside = (p > 0) & (p < 1)
    x = jnp.where(inside, jax.nn.sigmoid(beta_logit_quantile(a, b, jnp.where(inside, p, 0.5))), p)
    return jnp.where(valid, x, jnp.nan)
