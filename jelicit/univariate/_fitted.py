"""One family, fitted to one set of judgements or to a batch."""

from functools import cached_property
from typing import Any

import numpy as np

from jelicit._core.arrays import Floats, Names, PerMember, Shape
from jelicit._core.result import table
from jelicit._core.text import DataFrame, sentence
from jelicit._core.tracing import Numbers, is_traced, namespace
from jelicit._judgements.batch import map_screened
from jelicit._judgements.exports import Dialect, InNumPyro, require_exportable
from jelicit._judgements.judgements import Judgements
from jelicit._judgements.messages import fault, limit_note, name_of
from jelicit._judgements.screen import Screened, screen
from jelicit._judgements.status import Fallible, describe
from jelicit._numerics.standard import scipy_family
from jelicit._runtime.edges import edge
from jelicit.univariate._code import StandardForm
from jelicit.univariate._distribution import Distribution
from jelicit.univariate._families import FAMILIES


class FamilyFit(Distribution, Fallible):
    """A least-squares fit of one family. See `Distribution` for its methods.

    Attributes
    ----------
    parameters : ndarray, shape (..., P)
        In the order of `params`; NaN where the fit failed.
    ssq, status, limit_rule : ndarray, shape (...)
        The weighted sum of squares, a `Status` and a `LimitRule`.
    df : float
        Degrees of freedom, if this is a t family.
    """

    family: str
    parameters: Floats
    ssq: PerMember
    status: PerMember
    limit_rule: PerMember
    df: float
    judgements: Judgements

    @property
    def params(self) -> dict[str, PerMember]:
        """The parameters by name."""
        family = FAMILIES[self.family]
        named = dict(zip(family.parameters, _unstacked(self.parameters), strict=True))
        return named | ({"df": self.df} if family.base == "t" else {})

    @property
    def limits(self) -> tuple[Numbers, Numbers]:
        return self.judgements.lower, self.judgements.upper

    @property
    def labels(self) -> Names | None:
        return self.judgements.labels

    def _reason(self, index: Shape) -> str:
        clause = fault(self.status[index], self.judgements[index])
        return sentence(name_of(self.labels, index), clause)

    @cached_property
    def screened(self) -> Screened:
        """The judgements as fitted, after the rule for answers on a limit. Padding weighs 0."""
        j = self.judgements
        if is_traced(j):
            return screen(j.values, j.probs, j.weights, j.lower, j.upper, j.rounding)
        return map_screened(lambda screened: screened, j)

    @cached_property
    def notes(self) -> PerMember:
        """What became of each member's answers on a limit; empty if there were none."""
        return describe(
            self.ok & (self.limit_rule > 0),
            lambda i: sentence("", limit_note(self.limit_rule[i], self.judgements[i])),
        )

    def _base(self, *points: Numbers) -> tuple[Any, tuple[Numbers, ...], Numbers]:
        """A SciPy family or its twin, its arguments, and the limit from which it is measured."""
        family, (lower, upper) = FAMILIES[self.family], (limit[..., None] for limit in self.limits)
        first, *rest = (column[..., None] for column in _unstacked(self.parameters))
        match family.base:
            case "normal":
                name, arguments = "norm", (first, *rest)
            case "t":
                name, arguments = "t", (self.df, first, *rest)
            case "skewnormal":
                name, arguments = "skewnorm", (rest[1], first, rest[0])
            case "gamma":
                name, arguments = "gamma", (first, 0.0, 1 / rest[0])
            case "exponential":
                name, arguments = "expon", (0.0, 1 / first)
            case _:
                name, arguments = "beta", (first, *rest, lower, upper - lower)
        origin = {0: 0.0, 1: lower, -1: upper}[family.side]
        return scipy_family(name, first, *points), arguments, origin

    def _on_base(self, method: str, x: Numbers) -> tuple[Numbers, Numbers]:
        """A method of the base family at the image of x, and that image."""
        family, (base, arguments, origin) = FAMILIES[self.family], self._base(x)
        point = (family.side or 1) * (x - origin)
        if family.logarithmic:
            xp = namespace(point)
            point = xp.where(point <= 0, -np.inf, xp.log(xp.where(point <= 0, 1.0, point)))
        return getattr(base, method)(point, *arguments), point

    def _cdf(self, x: Numbers) -> Numbers:
        return self._on_base("sf" if FAMILIES[self.family].side < 0 else "cdf", x)[0]

    def _logpdf(self, x: Numbers) -> Numbers:
        density, point = self._on_base("logpdf", x)
        density = density - point if FAMILIES[self.family].logarithmic else density
        return namespace(x).where((abs(point) == np.inf) & self.ok[..., None], -np.inf, density)

    def _quantile(self, p: Numbers) -> Numbers:
        family, (base, arguments, origin) = FAMILIES[self.family], self._base(p)
        point = (base.isf if family.side < 0 else base.ppf)(p, *arguments)
        distance = namespace(p).exp(point) if family.logarithmic else point
        return origin + (family.side or 1) * distance

    def _moments(self) -> tuple[Numbers, Numbers]:
        family, (base, arguments, origin) = FAMILIES[self.family], self._base()
        mean, variance = base.stats(*arguments)
        if family.logarithmic and family.base == "t":
            mean = variance = arguments[-1] * np.inf
        elif family.logarithmic:
            xp = namespace(mean)
            mean = xp.exp(mean + variance / 2)
            variance = xp.expm1(variance) * mean**2
        return (origin + (family.side or 1) * mean)[..., 0], variance[..., 0]

    @property
    def _form(self) -> StandardForm:
        family, (lower, upper) = FAMILIES[self.family], self.limits
        arguments = _unstacked(self.parameters)
        if self.family == "beta":
            return StandardForm("beta", arguments, lower, upper - lower, False)
        base = "lognormal" if family.logarithmic and family.base == "normal" else family.base
        arguments = (self.df, *arguments) if base == "t" else arguments
        origin = {0: 0.0, 1: lower, -1: upper}[family.side]
        return StandardForm(base, arguments, origin, family.side or 1, self.family.endswith("logt"))

    def _term(self, x: str, dialect: Dialect) -> str:
        return self._form.log_density(x, dialect)

    def _statement(self, name: str, dialect: Dialect) -> str:
        form = self._form
        return form.statement(name, dialect) if form.is_plain else super()._statement(name, dialect)

    @edge("the distribution's own `logpdf` and `sample`")
    def to_numpyro(self) -> InNumPyro:
        from jelicit._judgements.numpyro import NUMPYRO_FAMILIES

        if not (self._form.is_plain and self._form.base in NUMPYRO_FAMILIES):
            return super().to_numpyro()
        require_exportable((), self.parameters)
        return NUMPYRO_FAMILIES[self._form.base](*self._form.arguments)

    def to_scipy(self) -> Any:
        from scipy import stats

        family, (base, arguments, _) = FAMILIES[self.family], self._base()
        if family.side < 0 or self.family == "logt":
            return super().to_scipy()
        *shapes, location, scale = (x[..., 0][()] if np.ndim(x) else x for x in arguments)
        if self.family == "lognormal":
            return stats.lognorm(scale, self.limits[0][()], np.exp(location))
        return base(*shapes, self.limits[0][()] if family.side else location, scale)

    def to_frame(self) -> DataFrame:
        """Parameters, sum of squares and any failure, a row for each member."""
        columns = self.params | {"ssq": self.ssq, "notes": self.notes, "reason": self.reason}
        return table(self.shape, self.labels, {}, columns)

    def __repr__(self) -> str:
        if self.shape:
            return f"{self.family}({self._batch_summary()})"
        shown = self.params | {"ssq": self.ssq}
        return f"{self.family}({', '.join(f'{name}={x:.5g}' for name, x in shown.items())})"


class BetaFit(FamilyFit):
    """A fitted beta distribution."""

    @property
    def alpha(self) -> PerMember:
        """The first shape, for each member of the batch."""
        return self.parameters[..., 0][()]

    @property
    def beta(self) -> PerMember:
        """The second shape, for each member of the batch."""
        return self.parameters[..., 1][()]


def _unstacked(parameters: Numbers) -> tuple[Numbers, ...]:
    return tuple(parameters[..., column][()] for column in range(parameters.shape[-1]))
