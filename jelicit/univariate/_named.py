"""A named family with its parameters, whole: it may reach past the stated limits."""

from typing import Any

import numpy as np

from jelicit._core.arrays import Floats
from jelicit._core.tracing import Numbers, namespace, special
from jelicit._judgements.exports import Dialect, InNumPyro
from jelicit._numerics.standard import scipy_family
from jelicit.univariate._code import StandardForm
from jelicit.univariate._distribution import Distribution
from jelicit.univariate._families import BOTH, FAMILIES, Family


class Named(Distribution):
    """`parameters` has shape (..., P), in the order of the family's."""

    family: str
    parameters: Floats
    df: float
    lower: Floats
    upper: Floats

    @property
    def limits(self) -> tuple[Floats, Floats]:
        return self.lower, self.upper

    @property
    def _kind(self) -> Family:
        return FAMILIES[self.family]

    def _base(self, *points: Numbers) -> tuple[Any, tuple[Numbers, ...]]:
        """A SciPy family or its twin, and its arguments."""
        first, *rest = (column[..., None] for column in unstacked(self.parameters))
        match self._kind.base:
            case "normal":
                name, arguments = "norm", (first, *rest)
            case "t":
                name, arguments = "t", (self.df, first, *rest)
            case "skewnormal":
                name, arguments = "skewnorm", (rest[1], first, rest[0])
            case "gamma":
                name, arguments = "gamma", (first, 0.0, 1 / rest[0])
            case "weibull":
                name, arguments = "gumbel_l", (namespace(first).log(rest[0]), 1 / first)
            case "exponential":
                name, arguments = "expon", (0.0, 1 / first)
            case _:
                width = self.upper - self.lower
                name, arguments = "beta", (first, *rest, self.lower[..., None], width[..., None])
        return scipy_family(name, first, *points), arguments

    def _distances(self, x: Numbers) -> list[Numbers]:
        """From each limit that the family is measured from."""
        distances = x - self.lower[..., None], self.upper[..., None] - x
        return [d for d, used in zip(distances, self._kind.limited, strict=True) if used]

    def _on_base(self, method: str, x: Numbers) -> tuple[Numbers, Numbers]:
        """A method of the base family at the image of x, and the log of dx over a step there."""
        xp, (base, arguments), stretch = namespace(x), self._base(x), 0.0
        if self._kind.logarithmic:
            distances = self._distances(x)
            logs = [xp.where(d <= 0, -np.inf, xp.log(xp.where(d <= 0, 1.0, d))) for d in distances]
            x = stretch = logs[0]
            if self._kind.side == BOTH:
                x, stretch = x - logs[1], x + logs[1] - xp.log(self.upper - self.lower)[..., None]
        elif self._kind.side in (1, -1):
            x = self._distances(x)[0]
        if xp is np and self.family == "skewnormal":  # SciPy's fails to broadcast at infinity
            x, *arguments = np.broadcast_arrays(x, *arguments)
        return getattr(base, method)(x, *arguments), xp.where(abs(x) == np.inf, np.inf, stretch)

    def _cdf(self, x: Numbers) -> Numbers:
        return self._on_base("sf" if self._kind.side < 0 else "cdf", x)[0]

    def _logpdf(self, x: Numbers) -> Numbers:
        density, stretch = self._on_base("logpdf", x)
        fitted = self.parameters[..., :1] == self.parameters[..., :1]
        return namespace(x).where((stretch == np.inf) & fitted, -np.inf, density - stretch)

    def _quantile(self, p: Numbers) -> Numbers:
        xp, side, (base, arguments) = namespace(p), self._kind.side, self._base(p)
        point = (base.isf if side < 0 else base.ppf)(p, *arguments)
        if self.family == "logitnormal":
            lower, upper = (limit[..., None] for limit in self.limits)
            gap = (upper - lower) * special(p).expit(xp.where(point < 0, point, -point))
            return xp.where(point < 0, lower + gap, upper - gap)
        return self._placed(xp.exp(point) if self._kind.logarithmic else point)

    def _placed(self, distance: Numbers) -> Numbers:
        if self._kind.side not in (1, -1):
            return distance
        return self._origin[..., None] + self._kind.side * distance

    @property
    def _origin(self) -> Numbers:
        return {0: 0.0, -1: self.upper}.get(self._kind.side, self.lower)

    def _moments(self) -> tuple[Numbers, Numbers]:
        xp, (base, arguments) = namespace(self.parameters), self._base()
        if self.family == "logitnormal":
            return self._integrated_moments()
        if not self._kind.logarithmic:
            mean, variance = base.stats(*arguments)
        elif self._kind.base == "t":
            mean = variance = arguments[-1] * np.inf
        else:
            location, scale = arguments
            shift, spread = scale**2 / 2, scale**2
            if self.family == "weibull":
                shift, twice = (special(scale).gammaln(1 + n * scale) for n in (1, 2))
                spread = xp.where(scale < 1e-5, spread * np.pi**2 / 6, twice - 2 * shift)
            mean = xp.exp(location + shift)
            variance = xp.expm1(spread) * mean**2
        return self._placed(mean)[..., 0], variance[..., 0]

    @property
    def _form(self) -> StandardForm:
        kind, arguments = self._kind, unstacked(self.parameters)
        if kind.side == BOTH:
            link = "logit" if kind.logarithmic else ""
            return StandardForm(kind.base, arguments, self.lower, self.upper - self.lower, link)
        base = "lognormal" if kind.logarithmic and kind.base == "normal" else kind.base
        arguments = (self.df, *arguments) if base == "t" else arguments
        link = "log" if self.family.endswith("logt") else ""
        return StandardForm(base, arguments, self._origin, kind.side or 1, link)

    def _term(self, x: str, dialect: Dialect) -> str:
        return self._form.log_density(x, dialect)

    def _own_statement(self, name: str, dialect: Dialect, *cuts: float | None) -> str | None:
        return self._form.statement(name, dialect, *cuts)

    def _own_numpyro(self) -> "InNumPyro | None":
        from jelicit._judgements.numpyro import NUMPYRO_FAMILIES

        own = NUMPYRO_FAMILIES.get(self._form.base) if self._form.is_plain else None
        return own and own(*self._form.arguments)

    def _own_scipy(self) -> Any:
        from scipy import stats

        (base, arguments), side = self._base(), self._kind.side
        *shapes, location, scale = (x[..., 0][()] if np.ndim(x) else x for x in arguments)
        if self.family == "lognormal":
            return stats.lognorm(scale, self.lower[()], np.exp(location))
        if self.family == "weibull":
            return stats.weibull_min(1 / scale, self.lower[()], np.exp(location))
        if side < 0 or self._kind.logarithmic:
            return None
        return base(*shapes, self.lower[()] if side else location, scale)


def unstacked(parameters: Numbers) -> tuple[Numbers, ...]:
    """Each parameter, for every member."""
    return tuple(parameters[..., column][()] for column in range(parameters.shape[-1]))
