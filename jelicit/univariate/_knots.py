"""The `quantile` family: a rising spline from the normal score to the value. NumPy or JAX.

Between the outer judgements the spline follows the log or logit of the distance from the limits,
softened so that an answer next to a limit does not drag its neighbours' stretch there. Beyond
them each tail is lognormal towards a limit, and otherwise normal.
"""

from typing import NamedTuple

import numpy as np

from jelicit._core.tracing import Numbers, namespace, special
from jelicit._judgements.loss import Fitted
from jelicit._judgements.screen import Screened
from jelicit._judgements.status import Status
from jelicit._judgements.tails import SLACK, in_order, tails_of
from jelicit._numerics.spline import Spline, knot_slopes

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(24)
_FAR = 9.0  # normal scores beyond the outer judgements


class Knots(NamedTuple):
    """Values, their normal scores and the spline's slopes, shape (..., m); the others (..., 1)."""

    values: Numbers
    scores: Numbers
    slopes: Numbers
    lower: Numbers
    upper: Numbers
    centre: Numbers

    @classmethod
    def of(cls, parameters: Numbers) -> "Knots":
        """From the fields in a row."""
        xp = namespace(parameters)
        return cls(*xp.split(parameters[..., :-3], 3, -1), *xp.split(parameters[..., -3:], 3, -1))

    @property
    def pulls(self) -> tuple[Numbers, Numbers]:
        """One over the centre's distance from each softened limit; 0 where there is none."""
        below, above = self.centre - self.lower, self.upper - self.centre
        return 1 / below / (1 + SLACK), 1 / above / (1 + SLACK)

    def link(self, x: Numbers) -> tuple[Numbers, Numbers]:
        """The spline's axis at x, and dx over a step along it."""
        (down, up), offset = self.pulls, x - self.centre
        stretch = (1 + down * offset) * (1 - up * offset)
        return _bent(offset / (1 - up * offset), down + up), stretch

    @property
    def spline(self) -> Spline:
        return Spline.through(self.scores, self.link(self.values)[0], self.slopes)

    @property
    def tails(self) -> list[tuple[Numbers, Numbers, Numbers]]:
        """Each tail's start, dx/dz there, and one over its signed distance from the limit."""
        slopes = self.slopes * self.link(self.values)[1]
        ends = [(np.s_[..., :1], self.lower), (np.s_[..., -1:], self.upper)]
        return [(self.values[at], slopes[at], 1 / (self.values[at] - limit)) for at, limit in ends]

    def score(self, x: Numbers) -> tuple[Numbers, Numbers]:
        """The normal score of a point strictly inside the support, and log dx/dz."""
        xp, (first, last) = namespace(x, self.values), self.tails
        within = xp.where(x < first[0], first[0], xp.where(x > last[0], last[0], x))
        y, stretch = self.link(within)
        z, slope = self.spline.inverse(y)
        log_slope = xp.log(slope * stretch)
        for (start, scale, pull), beyond in [(first, x < first[0]), (last, x > last[0])]:
            far = _bent(xp.where(beyond, x - start, 0.0), pull)
            z, log_slope = z + far / scale, log_slope + far * pull
        return z, log_slope

    def value(self, z: Numbers) -> Numbers:
        """The point with a finite normal score."""
        xp, (down, up) = namespace(z, self.values), self.pulls
        low, high = self.scores[..., :1], self.scores[..., -1:]
        within = xp.where(z < low, low, xp.where(z > high, high, z))
        odds = _unbent(self.spline.at(within), down + up)
        x = self.centre + odds / (1 + up * odds)
        for (_, scale, pull), beyond in zip(self.tails, (z < low, z > high), strict=True):
            x += _unbent(xp.where(beyond, z - within, 0.0) * scale, pull)
        return xp.clip(x, self.lower, self.upper)

    def moments(self) -> tuple[Numbers, Numbers]:
        """By Gauss–Legendre quadrature over each piece."""
        xp, edges = namespace(self.values), self.spline.x[..., 1:]
        edges = xp.concatenate([edges[..., :1] - _FAR, edges, edges[..., -1:] + _FAR], axis=-1)
        half = xp.diff(edges)[..., None] / 2
        z = edges[..., :-1, None] + half * (1 + _NODES)
        z, mass = (a.reshape(*a.shape[:-2], -1) for a in (z, half * _WEIGHTS * xp.exp(-z * z / 2)))
        mass, offset = mass / mass.sum(axis=-1, keepdims=True), self.value(z) - self.centre
        shift = (mass * offset).sum(axis=-1, keepdims=True)
        return (self.centre + shift)[..., 0], (mass * (offset - shift) ** 2).sum(axis=-1)


def fit_knots(judgements: Screened) -> Fitted:
    """`params` holds the fields of `Knots`."""
    xp, status = namespace(*judgements[:3]), judgements.status
    x, p, real, lower, upper = in_order(judgements)
    rows = (xp.moveaxis(a, -1, 0) for a in (x, p, 1.0 * real))
    centre = tails_of(*rows, lower[..., 0], upper[..., 0]).median[..., None]
    knots = Knots(x, special(p).ndtri(p), None, lower, upper, centre)
    y, stretch = knots.link(x)
    # A steeper start would pile a tail's probability up against its limit.
    first, last = x == x[..., :1], x == x[..., -1:]
    room = xp.where(first, x - lower, xp.where(last, upper - x, np.inf))
    steepest = xp.where(room < np.inf, room, 1.0) * xp.maximum(abs(knots.scores), 1.0) / stretch
    slopes = xp.minimum(knot_slopes(knots.scores, y), xp.where(room < np.inf, steepest, np.inf))
    knots = knots._replace(slopes=slopes)

    values, probs, weights = judgements[:3]
    ok, inside = status == Status.OK, (weights > 0) & (values > lower) & (values < upper)
    cdf = special(p).ndtr(knots.score(xp.where(inside, values, centre))[0])
    ssq = xp.where(inside, weights * (cdf - probs) ** 2, 0.0).sum(axis=-1)
    params = xp.where(ok[..., None], xp.concatenate(knots, axis=-1), np.nan)
    return Fitted(params, xp.where(ok, ssq, np.nan), status, 0 * status)


def _bent(distance: Numbers, pull: Numbers) -> Numbers:
    """log(1 + pull · distance) / pull, which is the distance itself where there is no pull."""
    xp = namespace(distance, pull)
    safe = xp.where(pull == 0, 1.0, pull)
    return xp.where(pull == 0, distance, xp.log1p(pull * distance) / safe)


def _unbent(bent: Numbers, pull: Numbers) -> Numbers:
    xp = namespace(bent, pull)
    return xp.where(pull == 0, bent, xp.expm1(pull * bent) / xp.where(pull == 0, 1.0, pull))
