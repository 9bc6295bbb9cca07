"""One family, fitted to one set of judgements or to a batch."""

from functools import cached_property
from typing import Any

import numpy as np

from jelicit._core.arrays import Floats, Names, PerMember, Shape
from jelicit._core.result import table
from jelicit._core.text import DataFrame, joined, listed, named, sentence
from jelicit._core.tracing import Numbers, is_traced
from jelicit._judgements.batch import map_screened
from jelicit._judgements.exports import Dialect, InNumPyro
from jelicit._judgements.judgements import Judgements
from jelicit._judgements.messages import fault, limit_note, name_of
from jelicit._judgements.screen import Screened, screen
from jelicit._judgements.status import Fallible, describe
from jelicit.univariate._distribution import Distribution
from jelicit.univariate._families import FAMILIES
from jelicit.univariate._interpolated import Interpolated
from jelicit.univariate._named import Named, unstacked


class FamilyFit(Distribution, Fallible):
    """A least-squares fit of one family. See `Distribution` for its methods.

    Attributes
    ----------
    parameters : ndarray, shape (..., P)
        In the order of `params`; NaN where the fit failed. The "quantile" family has no `params`,
        and keeps its spline here.
    ssq, status, limit_rule : ndarray, shape (...)
        Σ w (F(value) − prob)² under either loss, a `Status` and a `LimitRule`.
    df : float
        Degrees of freedom, if this is a t family.
    loss : str
        What was minimised. Under "tails" the family is cut to the limits.
    """

    family: str
    parameters: Floats
    ssq: PerMember
    status: PerMember
    limit_rule: PerMember
    df: float
    judgements: Judgements
    loss: str

    @property
    def params(self) -> dict[str, PerMember]:
        """The parameters by name."""
        family = FAMILIES[self.family]
        found = dict(zip(family.parameters, unstacked(self.parameters), strict=False))
        return found | ({"df": self.df} if family.base == "t" else {})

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
            return screen(j.values, j.probs, j.weights, j.lower, j.upper, j.rounding, self.loss)
        return map_screened(lambda screened: screened, j, self.loss)

    @cached_property
    def notes(self) -> PerMember:
        """What became of each member's answers on a limit; empty if there were none."""
        return describe(
            self.ok & (self.limit_rule > 0),
            lambda i: sentence("", limit_note(self.limit_rule[i], self.judgements[i])),
        )

    @property
    def _whole(self) -> Distribution:
        if self.family == "quantile":
            return Interpolated(self.parameters)
        return Named(self.family, self.parameters, self.df, *self.limits)

    @property
    def _used(self) -> Distribution:
        if self.loss == "shelf" or self.family == "quantile":
            return self._whole
        pairs = zip(FAMILIES[self.family].limited, self.limits, strict=True)
        passed = (limit for heeded, limit in pairs if not heeded)
        cut = any(is_traced(limit) or np.isfinite(limit).any() for limit in passed)
        return self._whole.truncated() if cut else self._whole

    @property
    def mass_cut(self) -> PerMember:
        """The share of the family with these `params` that the stated limits cut off."""
        return self._whole.mass_outside

    def truncated(self) -> Distribution:
        return super().truncated() if self.loss == "shelf" else self

    def _identity(self) -> list[Numbers]:
        j = self.judgements
        return [f"{self.family} {self.loss} {self.df}", j.values, j.probs, j.lower, j.upper]

    def _cdf(self, x: Numbers) -> Numbers:
        return self._used._cdf(x)

    def _logpdf(self, x: Numbers) -> Numbers:
        return self._used._logpdf(x)

    def _quantile(self, p: Numbers) -> Numbers:
        return self._used._quantile(p)

    def _moments(self) -> tuple[Numbers, Numbers]:
        return self._used._moments()

    def _term(self, x: str, dialect: Dialect) -> str:
        return self._used._term(x, dialect)

    def _statement(self, name: str, dialect: Dialect) -> str:
        return self._used._statement(name, dialect)

    def _own_statement(self, name: str, dialect: Dialect, *cuts: float | None) -> str | None:
        return self._used._own_statement(name, dialect, *cuts)

    def _own_numpyro(self) -> "InNumPyro | None":
        return self._used._own_numpyro()

    def _own_scipy(self) -> Any:
        return self._used._own_scipy()

    def to_frame(self) -> DataFrame:
        """Parameters, sum of squares and any failure, a row for each member."""
        columns = self.params | {"ssq": self.ssq, "notes": self.notes, "reason": self.reason}
        return table(self.shape, self.labels, {}, columns)

    def __repr__(self) -> str:
        if self.shape:
            return f"{self.family}({self._batch_summary()})"
        if is_traced(self):
            return f"{self.family}(traced)"
        cut = self.loss == "tails" and self.mass_cut >= 0.0005
        parts = [named(self.params, 5), f"cut to [{listed(self.limits, 10)}]" * bool(cut)]
        return f"{self.family}({joined(*parts, f'ssq={self.ssq:.5g}')})"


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
