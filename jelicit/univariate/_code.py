"""A family in the terms of Stan and PyMC."""

import math
from typing import NamedTuple

import numpy as np

from jelicit._core.arrays import PerMember
from jelicit._judgements.exports import STAN, Dialect, literal, plus

_STAN = {"t": "student_t", "skewnormal": "skew_normal"}

_PYMC = {
    "normal": ("Normal", "mu", "sigma"),
    "lognormal": ("LogNormal", "mu", "sigma"),
    "t": ("StudentT", "nu", "mu", "sigma"),
    "skewnormal": ("SkewNormal", "mu", "sigma", "alpha"),
    "gamma": ("Gamma", "alpha", "beta"),
    "weibull": ("Weibull", "alpha", "beta"),
    "beta": ("Beta", "alpha", "beta"),
    "exponential": ("Exponential", "lam"),
}


class StandardForm(NamedTuple):
    """(X − origin) / stretch, or its "log" or "logit" as the `link` says, is of a base family."""

    base: str
    arguments: tuple[PerMember, ...]
    origin: PerMember
    stretch: PerMember
    link: str

    @property
    def is_plain(self) -> bool:
        """Whether X itself is of the base family."""
        return not (np.any(self.origin) or np.any(self.stretch != 1) or self.link)

    def statement(self, name: str, dialect: Dialect, *cuts: float | None) -> str | None:
        """That X has this name, if the language has its family. It may be cut at two limits."""
        if not self.is_plain or (cuts and self.base == "skewnormal"):
            return None
        ends = ["" if cut is None else literal(cut) for cut in cuts]
        if dialect is STAN:
            within = f" T[{', '.join(ends)}]" if cuts else ""
            return (
                f"{name} ~ {_STAN.get(self.base, self.base)}({literal(*self.arguments)}){within};"
            )
        family = f"pm.{_PYMC[self.base][0]}"
        if not cuts:
            return f'{name} = {family}("{name}", {self._keywords()})'
        within = f"lower={ends[0] or None}, upper={ends[1] or None}"
        return f'{name} = pm.Truncated("{name}", {family}.dist({self._keywords()}), {within})'

    def log_density(self, x: str, dialect: Dialect) -> str:
        """That of X, as an expression."""
        y = f"{literal(self.origin)} - {x}" if self.stretch < 0 else plus(x, -self.origin)
        y = y if abs(self.stretch) == 1 else f"({y}) / {literal(self.stretch)}"
        logs = [dialect.log.format(y)] if self.link else []
        logs += [dialect.log.format(f"1 - ({y})")] if self.link == "logit" else []
        y = " - ".join(logs) or y
        if dialect is STAN:
            term = f"{_STAN.get(self.base, self.base)}_lpdf({y} | {literal(*self.arguments)})"
        else:
            term = f"pm.logp(pm.{_PYMC[self.base][0]}.dist({self._keywords()}), {y})"
        return plus(" - ".join([term, *logs]), -math.log(abs(self.stretch)))

    def _keywords(self) -> str:
        pairs = zip(_PYMC[self.base][1:], self.arguments, strict=True)
        return ", ".join(f"{keyword}={literal(value)}" for keyword, value in pairs)
