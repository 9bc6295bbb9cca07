"""What every fitted or pooled distribution of one quantity offers."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from jelicit._core.arrays import Floats, Names, PerMember, Shape, as_count
from jelicit._core.result import Result, table
from jelicit._core.text import DataFrame, percent_label
from jelicit._core.tracing import Numbers, Seed, as_numbers, as_probs, is_traced, namespace
from jelicit._judgements import exports
from jelicit._judgements.exports import PYMC, STAN, Dialect, InNumPyro, literal, require_exportable
from jelicit._judgements.questions import FEEDBACK_PROBS
from jelicit._runtime.edges import edge

_NEGLIGIBLE = 1e-15


class Distribution(Result):
    """A distribution of one quantity, or a batch of them.

    Points and probabilities are laid out like judgements: shape (..., q), with leading axes that
    broadcast against the batch. A scalar gives one answer for each member.

    Every method describes the same distribution, which lies within the stated limits. Only under
    the loss "shelf" may a family reach past them; `feedback`, `sample` and `truncated()` then
    cut it.

    It is a pytree. Its functions and moments work under `jit`, `vmap` and `grad`, and otherwise
    compile nothing and return NumPy arrays.
    """

    @property
    def limits(self) -> tuple[Floats, Floats]:
        """The stated lower and upper limits."""
        raise NotImplementedError

    @property
    def labels(self) -> Names | None:
        """The names of the batch's members."""
        return None

    def _cdf(self, x: Floats) -> Floats: ...
    def _logpdf(self, x: Floats) -> Floats: ...
    def _quantile(self, p: Floats) -> Floats: ...
    def _moments(self) -> tuple[Floats, Floats]: ...

    def _integrated_moments(self) -> tuple[Floats, Floats]:
        """By tanh-sinh quadrature of the quantile function, which tolerates its infinite ends."""
        xp, t = namespace(*self.limits), np.linspace(-3.1, 3.1, 187)
        p = 1 / (1 + np.exp(-np.pi * np.sinh(t)))
        weight = np.cosh(t) * p * (1 - p)
        x = self._quantile(xp.asarray(p))
        x = xp.where(xp.isinf(x), x[..., len(t) // 2, None], x)
        mean = x @ weight / weight.sum()
        return mean, (x - mean[..., None]) ** 2 @ weight / weight.sum()

    @property
    def shape(self) -> Shape:
        """The shape of the batch."""
        return np.shape(self.limits[0])

    def cdf(self, x: ArrayLike) -> PerMember:
        """P(X ≤ x)."""
        return self._evaluate("_cdf", as_numbers(x, "x"), self.shape)

    def logpdf(self, x: ArrayLike) -> PerMember:
        """The log density."""
        return self._evaluate("_logpdf", as_numbers(x, "x"), self.shape)

    def pdf(self, x: ArrayLike) -> PerMember:
        """The density."""
        density = self.logpdf(x)
        return namespace(density).exp(density)

    def quantile(self, p: ArrayLike) -> PerMember:
        """The x with P(X ≤ x) = p."""
        return self._evaluate("_quantile", as_probs(p), self.shape)

    @property
    @np.errstate(all="ignore")
    def mean(self) -> PerMember:
        """The mean: infinite for a log-t family with one limit."""
        return self._settled()._moments()[0][()]

    @property
    @np.errstate(all="ignore")
    def variance(self) -> PerMember:
        """The variance: infinite for a log-t family with one limit."""
        return self._settled()._moments()[1][()]

    @property
    def sd(self) -> PerMember:
        """The standard deviation."""
        return self.variance**0.5

    @property
    def mass_outside(self) -> PerMember:
        """The probability that lies beyond the stated limits."""
        ends = self.cdf(namespace(*self.limits).stack(self.limits, axis=-1))
        return (ends[..., 0] + (1 - ends[..., 1]))[()]

    def truncated(self) -> "Distribution":
        """This distribution, given that the quantity lies within the stated limits."""
        return Truncated(self)

    def sample(self, size: int, seed: Seed = None) -> Floats:
        """Draws within the stated limits, shape (..., size). `seed` may be a JAX key."""
        uniform = self._chance(seed).uniform((*self.shape, as_count(size, "size")))
        return self.truncated().quantile(uniform)

    def feedback(self, probs: ArrayLike = FEEDBACK_PROBS) -> DataFrame:
        """Quantiles to put to the expert, within the stated limits."""
        probs = as_probs(probs).ravel()
        quantiles = self.truncated().quantile(probs)
        return table(self.shape, self.labels, {"prob": probs}, {"quantile": quantiles})

    def to_frame(self) -> DataFrame:
        """Moments and quantiles, a row for each member."""
        quantiles = np.moveaxis(self.quantile(FEEDBACK_PROBS), -1, 0)
        columns = {percent_label(p): q for p, q in zip(FEEDBACK_PROBS, quantiles, strict=True)}
        return table(self.shape, self.labels, {}, {"mean": self.mean, "sd": self.sd} | columns)

    @edge("the distribution's own `logpdf` and `sample`")
    def to_numpyro(self) -> InNumPyro:
        """A NumPyro distribution."""
        from jelicit._judgements.numpyro import Elicited

        require_exportable(self.shape, self.cdf(0.0))
        return self._own_numpyro() or Elicited(self, self._support.tolist())

    def to_scipy(self) -> Any:
        """A frozen SciPy distribution: SciPy's own, where it has the family."""
        from jelicit.univariate._scipy import Elicited

        if own := self._own_scipy():
            return own
        require_exportable(self.shape, self.cdf(0.0))
        lower, upper = self._support
        return Elicited(self, a=lower, b=upper, name="elicited")()

    def to_stan(self, name: str = "x") -> str:
        """A line for the model block of a Stan program."""
        require_exportable(self.shape, self.cdf(0.0), name)
        return self._own_statement(name, STAN) or self._statement(name, STAN)

    def to_pymc(self, name: str = "x") -> str:
        """A line for a PyMC model, with PyMC imported as ``pm``."""
        require_exportable(self.shape, self.cdf(0.0), name)
        return self._own_statement(name, PYMC) or self._statement(name, PYMC)

    # The distribution as one of a library's own families, where it is one.
    def _own_numpyro(self) -> "InNumPyro | None": ...
    def _own_scipy(self) -> Any: ...
    def _own_statement(self, name: str, dialect: Dialect, *cuts: float | None) -> str | None: ...

    @property
    def _support(self) -> Floats:
        return self.quantile([0.0, 1.0])

    def _term(self, x: str, dialect: Dialect) -> str:
        """The normalised log density as an expression, which holds on the support."""
        raise NotImplementedError

    def _code(self, x: str, dialect: Dialect, within: Iterable[float]) -> str:
        """`_term`, made to hold over all of a wider range."""
        term = self._term(x, dialect)
        for end, other, sign in zip(self._support, within, "><", strict=True):
            if end > other if sign == ">" else end < other:
                term = dialect.only_if.format(f"{x} {sign} {literal(end)}", term)
        return term

    def _statement(self, name: str, dialect: Dialect) -> str:
        if dialect is STAN:
            return f"target += {self._term(name, STAN)};"
        # A flat variable on the support carries the density, with a transform that keeps it there.
        ends = ", ".join(literal(end) if np.isfinite(end) else "None" for end in self._support)
        transform = f", default_transform=pm.distributions.transforms.Interval({ends})"
        options = f"initval={literal(self.quantile(0.5))}{transform * (ends != 'None, None')}"
        return (
            f'{name} = pm.Flat("{name}", {options}); '
            f'pm.Potential("{name}_prior", {self._term(name, PYMC)})'
        )


class Truncated(Distribution):
    """A distribution conditioned on its stated limits."""

    parent: Distribution

    @property
    def limits(self) -> tuple[Floats, Floats]:
        return self.parent.limits

    @property
    def labels(self) -> Names | None:
        return self.parent.labels

    def truncated(self) -> Distribution:
        return self

    def _identity(self) -> list[Numbers]:
        return self.parent._identity()

    def _window(self) -> tuple[Floats, Floats, Floats, Floats]:
        ends = namespace(*self.limits).stack(self.limits, axis=-1)
        cdf = self.parent._cdf(ends)
        return ends[..., :1], ends[..., 1:], cdf[..., :1], cdf[..., 1:] - cdf[..., :1]

    def _cdf(self, x: Floats) -> Floats:
        _, _, below, mass = self._window()
        return namespace(x).clip((self.parent._cdf(x) - below) / mass, 0.0, 1.0)

    def _logpdf(self, x: Floats) -> Floats:
        lower, upper, _, mass = self._window()
        xp = namespace(x)
        return xp.where((x < lower) | (x > upper), -np.inf, self.parent._logpdf(x) - xp.log(mass))

    def _quantile(self, p: Floats) -> Floats:
        lower, upper, below, mass = self._window()
        xp = namespace(p)
        reached = xp.where((p == 0) | (p == 1), p, xp.minimum(below + p * mass, 1.0))
        return xp.clip(self.parent._quantile(reached), lower, upper)

    def _moments(self) -> tuple[Floats, Floats]:
        whole, unchanged = self.parent._moments(), self.parent.mass_outside == 0
        if not is_traced(unchanged) and unchanged.all():
            return whole
        xp, (mean, variance) = namespace(*self.limits), self._integrated_moments()
        open_ended = xp.isinf(self._support).any(axis=-1)
        keep = [unchanged | (open_ended & ~xp.isfinite(moment)) for moment in whole]
        return xp.where(keep[0], whole[0], mean), xp.where(keep[1], whole[1], variance)

    def _term(self, x: str, dialect: Dialect) -> str:
        inner = self.parent._code(x, dialect, self._support)
        return exports.plus(inner, -math.log1p(-self.parent.mass_outside))

    def _statement(self, name: str, dialect: Dialect) -> str:
        if dialect is STAN:  # its variable may be declared wider than the limits
            return f"target += {self._code(name, STAN, self.parent._support)};"
        return super()._statement(name, dialect)

    @property
    def _is_whole(self) -> bool:
        return not np.any(self.parent.mass_outside > _NEGLIGIBLE)

    def _own_statement(self, name: str, dialect: Dialect, *cuts: float | None) -> str | None:
        pairs = zip(self._support, self.parent._support, strict=True)
        cuts = () if self._is_whole else tuple(None if end == own else end for end, own in pairs)
        return self.parent._own_statement(name, dialect, *cuts)

    def _own_numpyro(self) -> "InNumPyro | None":
        return self.parent._own_numpyro() if self._is_whole else None

    def _own_scipy(self) -> Any:
        from scipy import stats

        whole = self.parent._own_scipy()
        if self._is_whole or whole is None:
            return whole
        if whole.dist.name != "norm":
            return None
        mean, sd = whole.mean(), whole.std()
        return stats.truncnorm(*((limit - mean) / sd for limit in self.limits), mean, sd)

    def __repr__(self) -> str:
        return f"Truncated({self.parent!r})"
