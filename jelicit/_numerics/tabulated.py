"""The CDF, quantiles and moments of a density that is known only up to a constant.

The support is mapped onto the whole line, where tails and poles at a limit decay smoothly. The
log density is interpolated linearly there, between knots that gather where it bends.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jelicit._core.arrays import Floats
from jelicit._core.tracing import Numbers, float_info, namespace, special
from jelicit._numerics.roots import with_slopes

_PANEL_ERROR, _FOR_MOMENTS = 2e-10, 0.02
_MAX_KNOTS = 100_000
_TRACED_KNOTS, _TRACED_PASSES = 16_384, 5

Level = Callable[[Numbers], tuple[Numbers, Numbers]]


class _Axis(NamedTuple):
    lower: Numbers
    upper: Numbers
    centre: Numbers
    scale: Numbers

    def forward(self, x: Numbers) -> Numbers:
        xp = namespace(x)
        above, below = xp.log(self._distances(xp.clip(x, self.lower, self.upper)))
        return xp.where(self._free, xp.arcsinh((x - self.centre) / self.scale), above - below)

    def backward(self, t: Numbers) -> Numbers:
        xp, has_lower, has_upper = namespace(t), self.lower > -np.inf, self.upper < np.inf
        gap = (self.upper - self.lower) / (1 + xp.exp(xp.abs(t)))
        within = xp.where(t < 0, self.lower + gap, self.upper - gap)
        beside = xp.where(has_lower, self.lower + xp.exp(t), self.upper - xp.exp(-t))
        bounded = xp.where(has_lower & has_upper, within, beside)
        return xp.where(self._free, self.centre + self.scale * xp.sinh(t), bounded)

    def log_stretch(self, x: Numbers) -> Numbers:
        """log dx/dt."""
        xp, width = namespace(x), self.upper - self.lower
        bounded = xp.log(self._distances(x)).sum(0) - xp.log(xp.where(width < np.inf, width, 1))
        return xp.where(self._free, xp.log(xp.hypot(self.scale, x - self.centre)), bounded)

    @property
    def _free(self) -> Numbers:
        return (self.lower == -np.inf) & (self.upper == np.inf)

    def _distances(self, x: Numbers) -> Numbers:
        xp = namespace(x)
        above = xp.where(self.lower > -np.inf, x - self.lower, 1.0)
        return xp.stack([above, xp.where(self.upper < np.inf, self.upper - x, 1.0)])


class Tabulated(NamedTuple):
    """A density that is exponential on each panel. The outer two panels run on for ever."""

    axis: _Axis
    knots: Numbers
    log_density: Numbers
    slopes: Numbers
    mass: Numbers
    below: Numbers
    log_mass: Numbers

    def _anchor(self, edges: Numbers, x: Numbers) -> list[Numbers]:
        """The denser end of the panel that holds x, with its density, CDF and the panel's slope."""
        xp = namespace(x)
        panel = xp.searchsorted(edges, x)
        slope = xp.take(self.slopes, panel)
        knot = xp.where(slope > 0, panel, panel - 1)
        place, level, below = (xp.take(a, knot) for a in (self.knots, self.log_density, self.below))
        return [place, xp.exp(level), below, slope]

    def cdf(self, x: Numbers) -> Numbers:
        xp, axis = namespace(x), self.axis
        outside = (x <= axis.lower) | (x >= axis.upper)
        t = axis.forward(xp.where(outside, axis.backward(self.knots[len(self.knots) // 2]), x))
        knot, density, below, slope = self._anchor(self.knots, t)
        inside = xp.clip(below + density * xp.expm1(slope * (t - knot)) / slope, 0.0, 1.0)
        return xp.where(outside, x >= axis.upper, inside)

    def quantile(self, p: Numbers) -> Numbers:
        xp = namespace(p)
        knot, density, below, slope = self._anchor(self.below, p)
        t = knot + xp.log1p(xp.maximum((p - below) * slope / density, -1.0)) / slope
        x = self.axis.backward(xp.where(p == 0, -np.inf, xp.where(p == 1, np.inf, t)))
        return with_slopes(self.cdf, p, x)

    def moments(self) -> Numbers:
        """The mean and variance; infinite where an open tail falls too slowly."""
        xp, t = namespace(self.knots), self.knots
        nodes, weights = np.polynomial.legendre.leggauss(4)
        half = xp.diff(t)[:, None] / 2
        x = self.axis.backward(t[:-1, None] + half * (1 + nodes)).ravel()
        # Far in a tail the mass underflows where its share of the variance does not.
        level = self.log_density[:-1, None] + self.slopes[1:-1, None] * half * (1 + nodes)
        root = (xp.exp(level / 2) * np.sqrt(weights)).ravel()
        widths = xp.repeat(half[:, 0], len(nodes))
        # The outer panels count as points at their ends.
        x = xp.concatenate([x, self.axis.backward(xp.stack([t[0], t[-1]]))])
        root = xp.concatenate([root, xp.ones(2)])
        widths = xp.concatenate([widths, self.mass[:1], self.mass[-1:]])
        widths /= widths @ root**2
        mean = widths @ (root**2 * x)
        left = xp.where(self.axis.lower == -np.inf, self.slopes[0], np.inf)
        right = xp.where(self.axis.upper == np.inf, -self.slopes[-1], np.inf)
        spread = widths @ (root * (x - mean)) ** 2
        variance = xp.where(xp.minimum(left, right) > 2 + 1e-6, spread, np.inf)
        mean += xp.where(right < 1 + 1e-6, np.inf, 0) - xp.where(left < 1 + 1e-6, np.inf, 0)
        return xp.stack([mean, variance])


def tabulate(
    log_density: Callable[[Numbers], Numbers], landmarks: Numbers, support: Numbers
) -> Tabulated:
    """Tabulate a density on a support, whose ends are held fixed by any derivative.

    `landmarks` are points that span its features. Those that are not finite are passed over.
    """
    xp = namespace(landmarks)
    if xp is jnp:
        landmarks, support = lax.stop_gradient((landmarks, support))
    finite = xp.where(xp.isinf(landmarks), np.nan, landmarks)
    quartiles = xp.nanquantile(finite, xp.array([0.25, 0.5, 0.75]))
    axis = _Axis(support[0], support[1], quartiles[1], quartiles[2] - quartiles[0])
    # Next to a limit that is not 0, floats are too coarse to show the density's slope.
    coarseness = max(1e-12, 50 * float_info(xp).eps)

    def evaluate(t: Numbers) -> tuple[Numbers, Numbers]:
        x = axis.backward(t)
        level = log_density(x) + axis.log_stretch(x)
        resolved = xp.minimum(x - axis.lower, axis.upper - x) > coarseness * xp.abs(x)
        return axis.forward(x), xp.where(resolved & xp.isfinite(level), level, np.nan)

    t = xp.concatenate([axis.forward(landmarks), np.sinh(np.linspace(-6, 6, 97))])
    t, level = (_add_knots if xp is np else _move_knots)(evaluate, axis, t)
    widths = xp.diff(t)
    slopes = xp.diff(level) / xp.where(widths > 0, widths, 1.0)
    slopes = xp.where(xp.abs(slopes) < 1e-12, 1e-12, slopes)
    # Rounding can merge the last knots, so the outer slopes are taken over a little more.
    ends = np.array([0, -1])
    inner = xp.searchsorted(t, t[ends] + np.array([0.5, -0.5])) - np.array([0, 1])
    inner = inner.clip(0, len(t) - 1)
    first, last = (level[ends] - level[inner]) / (t[ends] - t[inner])
    slopes = xp.concatenate([xp.maximum(first, 1e-6)[None], slopes, xp.minimum(last, -1e-6)[None]])
    widths, outer = xp.pad(widths, 1, constant_values=1e12), xp.pad(level, 1, mode="edge")
    peak = xp.maximum(outer[1:], outer[:-1]) - level.max()
    mass = xp.exp(peak) * -xp.expm1(-xp.abs(slopes) * widths) / xp.abs(slopes)
    log_mass, mass = xp.log(mass.sum()) + level.max(), mass / mass.sum()
    return Tabulated(axis, t, level - log_mass, slopes, mass, xp.cumsum(mass[:-1]), log_mass)


def _panel_errors(evaluate: Level, axis: _Axis, t: Numbers, level: Numbers) -> tuple[Numbers, ...]:
    """Each panel's middle, the level there, and the log of its share of the error.

    That is the error in the mass or, more loosely, in a moment, which a far tail can decide.
    """
    xp = namespace(t)
    middle, middle_level = evaluate((t[1:] + t[:-1]) / 2)
    bend = xp.abs(middle_level - (level[1:] + level[:-1]) / 2)
    most = xp.fmax(middle_level, xp.maximum(level[1:], level[:-1])) + xp.log(xp.diff(t))
    reach = xp.abs(axis.backward(t) - axis.backward(middle[xp.argmax(most)]))
    reach = xp.log(xp.maximum(reach[1:], reach[:-1]) + float_info(xp).tiny)
    shares = special(t).log_softmax if xp is np else jax.nn.log_softmax
    share = xp.maximum(shares(most + reach), shares(most + 2 * reach)) + np.log(_FOR_MOMENTS)
    share = xp.fmax(shares(most), share)
    return middle, middle_level, share + xp.log(xp.maximum(bend, xp.diff(t) ** 2 / 50))


def _add_knots(evaluate: Level, axis: _Axis, t: Floats) -> tuple[Floats, Floats]:
    """Halve panels until each is accurate."""
    t, level = evaluate(np.unique(t[np.abs(t) < 250].round(9)))
    t, level = t[~np.isnan(level)], level[~np.isnan(level)]
    t, first = np.unique(t, return_index=True)
    level = level[first]
    while len(t) < _MAX_KNOTS:
        middle, middle_level, error = _panel_errors(evaluate, axis, t, level)
        split = (error > np.log(_PANEL_ERROR)) & (middle > t[:-1]) & (middle < t[1:])
        if not split.any():
            break
        places = np.flatnonzero(split) + 1
        t = np.insert(t, places, middle[split])
        level = np.insert(level, places, middle_level[split])
    return t, level


def _move_knots(evaluate: Level, axis: _Axis, t: Array) -> tuple[Array, Array]:
    """Share a fixed number of knots out by the panels' errors, since a trace cannot add any."""
    t = jnp.sort(jnp.clip(jnp.nan_to_num(t), -250, 250))
    known = ~jnp.isnan(lax.stop_gradient(evaluate(t)[1]))
    t = jnp.clip(t, jnp.where(known, t, 250).min(), jnp.where(known, t, -250).max())

    def spread(t: Array, shares: Array) -> Array:
        total = jnp.append(0.0, jnp.cumsum(shares * (jnp.diff(t) > 0)))
        inner = jnp.interp(jnp.linspace(0, total[-1], _TRACED_KNOTS)[1:-1], total, t)
        return jnp.concatenate([t[:1], lax.cummax(inner), t[-1:]])

    def improve(_: int, t: Array) -> Array:
        # A panel's error goes with the cube of its width.
        shares = jnp.nan_to_num(jnp.exp(_panel_errors(evaluate, axis, t, evaluate(t)[1])[2] / 3))
        return lax.stop_gradient(spread(t, shares + 0.02 * shares.mean()))

    t = lax.fori_loop(0, _TRACED_PASSES, improve, spread(t, jnp.ones(len(t) - 1)))
    return t, evaluate(t)[1]
