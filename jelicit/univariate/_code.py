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
    "beta": ("Beta", "alpha", "beta"),
    "exponential": ("Exponential", "lam"),
}


class StandardForm(NamedTuple):
    """X = origin + stretch · Y, or origin + stretch · exp(Y), with Y from a standard family."""

    base: str
    arguments: tuple[PerMember, ...]
    origin: PerMember
    stretch: PerMember
    exponentiated: bool

    @property
    def is_plain(self) -> bool:
        """Whether X is Y itself."""
        return not (np.any(self.origin) or np.any(self.stretch != 1) or self.exponentiated)

    def statement(self, name: str, dialect: Dialect) -> str:
        """That Y has this name."""
        if dialect is STAN:
            return f"{name} ~ {_STAN.get(self.base, self.base)}({literal(*self.arguments)});"
        return f'{name} = pm.{_PYMC[self.base][0]}("{name}", {self._keywords()})'

    def log_density(self, x: str, dialect: Dialect) -> str:
        """That of X, as an expression."""
        y = f"{literal(self.origin)} - {x}" if self.stretch < 0 else plus(x, -self.origin)
        y = y if abs(self.stretch) == 1 else f"({y}) / {literal(self.stretch)}"
        y = dialect.log.format(y) if self.exponentiated else y
        if dialect is STAN:
            term = f"{_STAN.get(self.base, self.base)}_lpdf({y} | {literal(*self.arguments)})"
        else:
            term = f"pm.logp(pm.{_PYMC[self.base][0]}.dist({self._keywords()}), {y})"
        return f"{term} - {y}" if self.exponentiated else plus(term, -math.log(abs(self.stretch)))

    def _keywords(self) -> str:
        pairs = zip(_PYMC[self.base][1:], self.arguments, strict=True)
        return ", ".join(f"{keyword}={literal(value)}" for keyword, value in pairs)
