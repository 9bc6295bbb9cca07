"""What every prior's lines of Stan and PyMC share."""

import keyword
import re
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from jelicit._core.arrays import Shape
from jelicit._core.errors import JelicitError
from jelicit._core.tracing import Numbers, require

if TYPE_CHECKING:
    import numpyro

type InNumPyro = "numpyro.distributions.Distribution"


class Dialect(NamedTuple):
    """How a language spells the parts of a log density."""

    log: str
    log_sum_exp: str
    only_if: str
    log1p: str
    sqrt: str
    square: str
    lesser: str
    greater: str
    expit: str


STAN = Dialect(
    "log({})",
    "log_sum_exp({{{}}})",
    "({} ? {} : negative_infinity())",
    "log1p({})",
    "sqrt({})",
    "square({})",
    "fmin({}, {})",
    "fmax({}, {})",
    "inv_logit({})",
)
PYMC = Dialect(
    "pm.math.log({})",
    "pm.math.logsumexp(pm.math.stack([{}]))",
    'pm.math.switch({}, {}, -float("inf"))',
    "pm.math.log(1 + {})",
    "pm.math.sqrt({})",
    "pm.math.sqr({})",
    "pm.math.minimum({}, {})",
    "pm.math.maximum({}, {})",
    "pm.math.sigmoid({})",
)


def require_exportable(shape: Shape, numbers: Numbers, name: str = "x") -> None:
    """Refuse a batch, a fit that failed, and a name that could not stand in code."""
    if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) or keyword.iskeyword(name):
        raise JelicitError(f"{name!r} cannot name a variable; use letters, digits and underscores.")
    if shape:
        raise JelicitError(f"This is a batch of shape {shape}; choose one member with `.at(i)`.")
    require(numbers == numbers, "This fit failed, so there is nothing to export; see its `reason`.")


def literal(*values: float | np.ndarray) -> str:
    """Floats that read back exactly, separated by commas."""
    return ", ".join(repr(float(value)) for value in values)


def plus(expression: str, constant: float) -> str:
    """An expression with a constant added."""
    sign = "+" if constant > 0 else "-"
    return f"{expression} {sign} {literal(abs(constant))}" if constant else expression
