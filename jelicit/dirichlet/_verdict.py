"""The test of a prior against its judgements, and the verdict in words."""

from functools import cached_property

import numpy as np

from jelicit._core.arrays import Names, PerMember, Shape
from jelicit._core.forward import Forward
from jelicit._core.result import Result
from jelicit._judgements.status import describe
from jelicit.dirichlet._adequacy import Verdict, verdict_code

_VERDICTS = np.array([verdict.name.lower() for verdict in Verdict])


class Evidence(Result):
    """The test behind a verdict.

    Attributes
    ----------
    mean_sum : ndarray, shape (...)
        r, the sum of the marginal betas' means.
    statistic, df, p_value : ndarray, shape (...)
        The misfit in units of the expert's imprecision, and how unusual it is.
    blame : ndarray, shape (..., k)
        Each category's part in the misfit.
    imprecision : ndarray, shape (...)
    """

    mean_sum: PerMember
    statistic: PerMember
    df: PerMember
    p_value: PerMember
    blame: PerMember
    imprecision: PerMember
    level: float

    @property
    def shape(self) -> Shape:
        return self.blame.shape[:-1]


class Judged:
    """A verdict from evidence."""

    categories: tuple[str, ...]
    evidence: Evidence
    _family = "a Dirichlet"
    mean_sum = Forward[PerMember](
        "evidence.mean_sum", "r, the sum of the marginal betas' means before adjustment."
    )
    p_value = Forward[PerMember](
        "evidence.p_value",
        "How often an expert of this imprecision, who held such a prior, would misfit so much.",
    )

    @cached_property
    def verdict(self) -> PerMember:
        """One of "adequate", "review" (r outside [0.9, 1.1]), "inadequate" and "failed"."""
        return _text(_VERDICTS[verdict_code(self.mean_sum, self.p_value, self.evidence.level)])

    @cached_property
    def culprit(self) -> PerMember:
        """The category that causes most of the misfit; empty for a failed fit."""
        worst = np.where(np.isnan(self.p_value), -1, self.evidence.blame.argmax(axis=-1))
        return _text(np.array([*self.categories, ""])[worst])

    @cached_property
    def explanation(self) -> PerMember:
        """The verdict's evidence, in a sentence; empty for a failed fit."""
        verdicts, culprits = np.asarray(self.verdict), np.asarray(self.culprit)

        def message(i: Shape) -> str:
            if verdicts[i] == "review":
                return (
                    f"The means sum to {self.mean_sum[i]:.3f}, outside 0.9 to 1.1; review the "
                    "judgements with the expert."
                )
            p = self.p_value[i]
            test = "p < 0.001" if p < 0.001 else f"p = {p:.2g}"
            expert = f"an expert who holds {self._family} and judges probabilities to about"
            expert += f" ±{self.evidence.imprecision[i]:.3g} ({test})"
            if verdicts[i] == "adequate":
                return f"The misfit is usual for {expert}."
            return f"The misfit is too large for {expert}; most of it comes from {culprits[i]}."

        return describe(verdicts != "failed", message)


def _text(names: Names) -> PerMember:
    return names if names.ndim else str(names)
