"""The test of a prior against its judgements, and the verdict in words."""

from functools import cached_property

import numpy as np

from jelicit._core.arrays import Names, PerMember, Shape
from jelicit._core.forward import Forward
from jelicit._core.result import Result
from jelicit._judgements.status import describe
from jelicit.dirichlet._adequacy import Cause, Verdict, verdict_code

_VERDICTS = np.array([verdict.name.lower() for verdict in Verdict])
_CAUSES = {Cause.SUM: "the sum of the means", Cause.N: "the choice of n"}


class Evidence(Result):
    """The test behind a verdict.

    Attributes
    ----------
    mean_sum : ndarray, shape (...)
        r, the sum of the marginal betas' means.
    statistic, df, family_p_value : ndarray, shape (...)
        The least misfit of any prior of this family, in units of the expert's imprecision, and how
        unusual it is.
    p_value : ndarray, shape (...)
        How unusual the misfit of the prior itself is. It is never above `family_p_value`.
    blame : ndarray, shape (..., k)
        Each category's part in the misfit.
    imprecision : ndarray, shape (...)
    cause : ndarray, shape (...)
        0 if a category is to blame, 1 if the sum of the means is, and 2 if n is.
    """

    mean_sum: PerMember
    statistic: PerMember
    df: PerMember
    p_value: PerMember
    blame: PerMember
    imprecision: PerMember
    level: float
    family_p_value: PerMember
    cause: PerMember

    @property
    def shape(self) -> Shape:
        return self.blame.shape[:-1]


class Judged:
    """A verdict from evidence."""

    categories: tuple[str, ...]
    evidence: Evidence
    _family = "Dirichlet"
    mean_sum = Forward[PerMember](
        "evidence.mean_sum", "r, the sum of the marginal betas' means before adjustment."
    )
    p_value = Forward[PerMember](
        "evidence.p_value",
        "How often an expert of this imprecision, who held this prior, would misfit so much.",
    )
    family_p_value = Forward[PerMember](
        "evidence.family_p_value", "The same for the nearest prior of the family: whether any fits."
    )

    @cached_property
    def verdict(self) -> PerMember:
        """One of "adequate", "review" (r outside [0.9, 1.1]), "inadequate" and "failed"."""
        return _text(_VERDICTS[verdict_code(self.mean_sum, self.p_value, self.evidence.level)])

    @cached_property
    def culprit(self) -> PerMember:
        """What causes most of the misfit: a category, "the sum of the means" or "the choice of n".

        It is empty for a failed fit.
        """
        cause, count = self.evidence.cause, len(self.categories)
        worst = np.where(cause == Cause.CATEGORY, self.evidence.blame.argmax(-1), count + cause - 1)
        names = np.array([*self.categories, *_CAUSES.values(), ""])
        return _text(names[np.where(np.isnan(self.p_value), -1, worst)])

    @cached_property
    def explanation(self) -> PerMember:
        """The verdict's evidence, in a few sentences; empty for a failed fit."""
        verdicts, culprits = np.asarray(self.verdict), np.asarray(self.culprit)

        def message(i: Shape) -> str:
            if verdicts[i] == "review":
                return (
                    f"The means sum to {self.mean_sum[i]:.3f}, outside 0.9 to 1.1; review the "
                    "judgements with the expert. If they stand, try the tilted Dirichlet."
                )
            judges = f"{self._family} and judges probabilities to about"
            judges += f" ±{self.evidence.imprecision[i]:.3g} ({_test(self.p_value[i])})"
            if verdicts[i] == "adequate":
                return f"The misfit is usual for an expert who holds a {judges}."
            total = f" ({self.mean_sum[i]:.3f})" if self.evidence.cause[i] == Cause.SUM else ""
            family = self.family_p_value[i]
            others = "Another {} would fit" if family > self.evidence.level else "No other {} fits"
            return (
                f"The misfit is too large for an expert who holds this {judges}; most of it comes "
                f"from {culprits[i]}{total}. {others.format(self._family)} ({_test(family)}). To "
                "keep the stated quantiles, use the tilted Dirichlet."
            )

        return describe(verdicts != "failed", message)


def _test(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.2g}"


def _text(names: Names) -> PerMember:
    return names if names.ndim else str(names)
