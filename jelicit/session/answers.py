"""What an expert says about one proportion, in the form in which it was asked."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from jelicit._core.arrays import as_rows
from jelicit._core.errors import JelicitError
from jelicit._judgements.judgements import Judgements

POINT_NAMES = {
    "quartiles": ("lower quartile", "median", "upper quartile"),
    "tertiles": ("lower tertile", "median", "upper tertile"),
}


@dataclass(frozen=True)
class Answer:
    """Judgements about one proportion.

    Attributes
    ----------
    method : {"quartiles", "tertiles", "quantiles", "chips"}
    values : tuple of float
        The proportions named, or the edges of the bins.
    amounts : tuple of float
        The probabilities of "quantiles", or the chips in each bin.
    """

    method: str
    values: tuple[float, ...]
    amounts: tuple[float, ...] = ()

    @classmethod
    def of(
        cls,
        quartiles: ArrayLike | None = None,
        *,
        tertiles: ArrayLike | None = None,
        values: ArrayLike | None = None,
        probs: ArrayLike | None = None,
        chips: ArrayLike | None = None,
        edges: ArrayLike | None = None,
    ) -> Self:
        """Give `quartiles`; `tertiles`; `values` with their `probs`; or `chips`.

        Without `edges`, the chips' bins divide 0 to 1 equally.
        """
        given = {name for name, value in locals().items() if value is not None} - {"cls"}
        if given == {"quartiles"}:
            return cls("quartiles", _numbers(quartiles, "quartiles"))
        if given == {"tertiles"}:
            return cls("tertiles", _numbers(tertiles, "tertiles"))
        if given == {"values", "probs"}:
            return cls("quantiles", _numbers(values, "values"), _numbers(probs, "probs"))
        if given - {"edges"} == {"chips"}:
            counts = _numbers(chips, "chips")
            edges = np.arange(len(counts) + 1) / len(counts) if edges is None else edges
            return cls("chips", _numbers(edges, "edges"), counts)
        raise JelicitError(
            f"Got {' and '.join(sorted(given)) or 'no judgement'}; give `quartiles`, `tertiles`, "
            "`values` with `probs`, or `chips`."
        )

    @property
    def judgements(self) -> Judgements:
        """The statements P(proportion ≤ value) = prob, on the limits 0 and 1."""
        limits: dict[str, Any] = {"lower": 0.0, "upper": 1.0}
        if self.method in POINT_NAMES and len(self.values) != 3:
            names = ", ".join(POINT_NAMES[self.method])
            raise JelicitError(f"Got {len(self.values)} {self.method}; give three: {names}.")
        match self.method:
            case "quartiles":
                return Judgements.from_quartiles(self.values, **limits)
            case "tertiles":
                return Judgements.from_tertiles(self.values, **limits)
            case "quantiles":
                return Judgements(self.values, self.amounts, **limits)
            case "chips":
                return Judgements.from_chips(self.amounts, self.values, **limits)
        raise JelicitError(f"There is no method {self.method!r}; use `Answer.of`.")

    def __str__(self) -> str:
        if self.method in POINT_NAMES:
            return f"{self.method} {', '.join(f'{value:.12g}' for value in self.values)}"
        if self.method == "quantiles":
            pairs = zip(self.values, self.amounts, strict=True)
            return ", ".join(f"P(≤ {value:.12g}) = {prob:g}" for value, prob in pairs)
        counts = " ".join(f"{count:g}" for count in self.amounts)
        return f"chips {counts} in bins from {self.values[0]:.12g} to {self.values[-1]:.12g}"


def stacked(answers: Sequence[Answer]) -> Judgements:
    """A row of judgements for each answer."""
    rows = [answer.judgements for answer in answers]
    values, probs = [row.values.tolist() for row in rows], [row.probs.tolist() for row in rows]
    return Judgements(values, probs, lower=0.0, upper=1.0)


def _numbers(data: ArrayLike | None, name: str) -> tuple[float, ...]:
    array = as_rows(data, name)
    if array.ndim != 1 or not array.size or not np.isfinite(array).all():
        raise JelicitError(f"`{name}` is not one row of finite numbers; give such a row.")
    return tuple(array.tolist())
