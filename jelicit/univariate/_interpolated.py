"""The `quantile` family as a distribution."""

import math

import numpy as np

from jelicit._core.arrays import Floats
from jelicit._core.tracing import Numbers, namespace, special
from jelicit._judgements.exports import Dialect, literal, plus
from jelicit.univariate._distribution import Distribution
from jelicit.univariate._knots import Knots

_LOG_ROOT_TAU = math.log(math.tau) / 2


class Interpolated(Distribution):
    """`parameters` holds the fields of `Knots` in a row."""

    parameters: Floats

    @property
    def limits(self) -> tuple[Floats, Floats]:
        knots = Knots.of(self.parameters)
        return knots.lower[..., 0], knots.upper[..., 0]

    def _score(self, x: Numbers) -> tuple[Numbers, Numbers, Numbers]:
        knots = Knots.of(self.parameters)
        outside = (x <= knots.lower) | (x >= knots.upper)
        return outside, *knots.score(namespace(x).where(outside, knots.centre, x))

    def _cdf(self, x: Numbers) -> Numbers:
        (outside, z, _), above = self._score(x), x > Knots.of(self.parameters).centre
        return namespace(x).where(outside, above, special(x).ndtr(z))

    def _logpdf(self, x: Numbers) -> Numbers:
        outside, z, log_slope = self._score(x)
        return namespace(x).where(outside, -np.inf, -z * z / 2 - _LOG_ROOT_TAU - log_slope)

    def _quantile(self, p: Numbers) -> Numbers:
        xp, knots = namespace(p), Knots.of(self.parameters)
        x = knots.value(special(p).ndtri(xp.where((p == 0) | (p == 1), 0.5, p)))
        return xp.where(p == 0, knots.lower, xp.where(p == 1, knots.upper, x))

    def _moments(self) -> tuple[Numbers, Numbers]:
        return Knots.of(self.parameters).moments()

    def _term(self, x: str, dialect: Dialect) -> str:
        """Every piece adds its share of the normal score and of log dx/dz, so none is a branch."""
        knots, log = Knots.of(self.parameters), dialect.log.format
        spline, ends = knots.spline, knots.values[[0, -1]]

        def held(expression: str, low: float, high: float) -> str:
            for bound, form in [(low, dialect.greater), (high, dialect.lesser)]:
                expression = (
                    form.format(expression, literal(bound)) if abs(bound) < np.inf else expression
                )
            return expression

        def bent(distance: str, pull: float) -> str:
            return (
                f"{dialect.log1p.format(times(pull, distance))} / {literal(pull)}"
                if pull
                else distance
            )

        def times(factor: float, expression: str) -> str:
            return f"{literal(factor)} * {expression}"

        (down,), (up,) = knots.pulls
        offset = f"({plus(held(x, *ends), -knots.centre[0])})"
        y = bent(f"{offset} / (1 - {times(up, offset)})" if up else offset, down + up)
        scores = [literal(spline.x[0])]
        slopes = [literal(math.log(spline.slope[0]) + _LOG_ROOT_TAU)]
        slopes += [dialect.log1p.format(times(pull, offset)) for pull in (down, -up) if pull]
        pieces = spline.y[1:], spline.y[2:], spline.slope[1:], spline.bend[1:]
        for start, stop, slope, bend in zip(*pieces, strict=False):
            if stop > start:
                run = f"({plus(held(y, start, stop), -start)})"
                growth = f"1 + {times(2 * bend / slope**2, run)}"
                scores.append(f"{times(2 / slope, run)} / (1 + {dialect.sqrt.format(growth)})")
                slopes.append(times(0.5, log(growth)))
        for ((start,), (scale,), (pull,)), side in zip(knots.tails, (-1, 1), strict=True):
            far = bent(f"({plus(held(x, *sorted([start, side * np.inf])), -start)})", pull)
            scores.append(times(1 / scale, far))
            slopes += [times(pull, far)] if pull else []
        return f"-0.5 * {dialect.square.format(' + '.join(scores))} - ({' + '.join(slopes)})"
