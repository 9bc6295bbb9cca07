"""Priors fitted to an expert's marginal judgements, with the feedback of step V."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from jelicit._core.arrays import Floats, PerMember, as_rows
from jelicit._core.forward import Forward
from jelicit._core.result import table
from jelicit._core.text import DataFrame
from jelicit._core.tracing import as_probs, pointwise, special
from jelicit._judgements.batch import map_screened
from jelicit._judgements.status import Status
from jelicit._runtime.edges import edge
from jelicit.dirichlet._betas import FromBetas
from jelicit.dirichlet._calibrate import Calibration, calibrate
from jelicit.dirichlet._compromise import RULES, Marginals, criterion
from jelicit.dirichlet._dirichlet import Dirichlet
from jelicit.dirichlet._generalised import GeneralisedDirichlet, Order
from jelicit.dirichlet._generalised_search import generalised_adequacy
from jelicit.dirichlet._orders import GENERALISED_CORES, nearest_generalised
from jelicit.dirichlet._prior import brief
from jelicit.dirichlet._verdict import Evidence, Judged
from jelicit.univariate import BetaFit


class DirichletFit(Dirichlet, Judged, FromBetas):
    """An elicited Dirichlet, or a batch of them. ``prior[i]`` is one expert's.

    Attributes
    ----------
    concentration : ndarray, shape (..., k)
        NaN for a member that failed; see `status` and `reason`.
    rule : str
        How n was chosen: a rule's name, "stated" or "joint".
    marginals : BetaFit, shape (..., k)
        The betas of step II, and their judgements.
    adjusted_mean : ndarray, shape (..., k)
        Their means after step III.
    evidence : Evidence
        The test behind `verdict`. It asks whether any Dirichlet fits, so it is the same under
        every rule for n; a stated n is tested as stated.
    """

    rule: str
    chosen_n: PerMember
    rule_values: Floats
    marginals: BetaFit
    adjusted_mean: Floats
    evidence: Evidence
    status: PerMember

    @property
    def n(self) -> PerMember:
        """The compromise n. The concentration sums to it, unless the means were not adjusted."""
        return self.chosen_n

    @property
    def sizes(self) -> Floats:
        """Each category's own nᵢ, shape (..., k)."""
        return self.marginals.alpha + self.marginals.beta

    @property
    def n_by_rule(self) -> dict[str, PerMember]:
        """The n that each closed-form rule gives."""
        return dict(zip(RULES, np.moveaxis(self.rule_values, -1, 0), strict=True))

    @cached_property
    def ssq(self) -> PerMember:
        """The sum of squares of this Dirichlet's marginals over all the judgements."""
        values, probs, weights = self.marginals.screened[:3]
        return (weights * (self.cdf(values) - probs) ** 2).sum(axis=(-2, -1))

    def criterion(self, n: ArrayLike) -> PerMember:
        """F(n): the sum of squared differences between elicited and implied SDs."""
        marginals = Marginals(self.adjusted_mean, self.sizes, self.mean_sum)
        return pointwise(lambda n: criterion(marginals, n), as_rows(n, "n"), self.shape)

    def feedback(self, probs: ArrayLike | None = None) -> DataFrame:
        """Quantiles as elicited, from each marginal beta, and as this Dirichlet implies them.

        There is a row for each judgement, or for each of `probs` if given. As in the paper, the
        implied marginal is Be(dᵢ, n − dᵢ).
        """
        alpha, beta = self.marginals.alpha[..., None], self.marginals.beta[..., None]
        d, n = self.concentration[..., None], np.asarray(self.n)[..., None, None]
        inverse = special().betaincinv
        marginal, implied = partial(inverse, alpha, beta), partial(inverse, d, n - d)
        return _quantile_table(self, probs, marginal=marginal, implied=implied)

    @edge("the core `jelicit.dirichlet.simulate_judgements`")
    def calibrate(
        self,
        imprecision: ArrayLike | None = None,
        *,
        rounding: float | None = None,
        level: float | None = None,
        simulations: int = 1000,
        seed: int | Array = 0,
    ) -> Calibration:
        """The verdict by simulation, in place of the χ² approximation.

        Simulated experts who hold this Dirichlet answer the same questions and are fitted in the
        same way. The p-value is the share of them who misfit at least as much.

        Parameters
        ----------
        imprecision, level : optional
            As for `fit_dirichlet`, and by default as given there.
        rounding : float, optional
            The unit to which the expert rounds proportions, such as 0.05.
        simulations : int
            Simulated experts for each real one.
        seed : int or JAX key
        """
        spread = self.evidence.imprecision if imprecision is None else imprecision
        level = self.evidence.level if level is None else level
        stated = np.where(self.ok & (self.rule == "stated"), self.n, np.nan)
        return calibrate(self, self.marginals, stated, spread, rounding, level, simulations, seed)

    @edge(GENERALISED_CORES)
    def generalised(self, order: Order = None) -> "GeneralisedFit":
        """Fit a generalised Dirichlet to the same judgements. See `fit_generalised_dirichlet`."""
        mean = self.adjusted_mean / self.adjusted_mean.sum(axis=-1, keepdims=True)
        screened, marginals = self.marginals.screened, Marginals(mean, self.sizes, self.mean_sum)
        self.checked()
        fitted, ssq = nearest_generalised(self, screened, marginals, order, standardise=False)
        tested, _ = nearest_generalised(self, screened, marginals, order, standardise=True)
        failed = np.isnan(ssq + tested.alpha[..., 0])
        cdf = np.where(failed[..., None, None], np.nan, tested.cdf(screened.values))
        inputs = (self.marginals.judgements, cdf, self.evidence.imprecision)
        test = map_screened(generalised_adequacy, *inputs, own_axes=1)
        return GeneralisedFit(
            **vars(fitted),
            ssq=ssq,
            evidence=replace(self.evidence, **test._asdict()),
            status=np.where(self.ok & failed, Status.NOT_CONVERGED, self.status)[()],
            dirichlet=self,
            tested=tested,
        ).checked()

    def _columns(self) -> dict[str, PerMember]:
        raw_mean = self.marginals.alpha / self.sizes
        shared = ("n", "mean_sum", "p_value", "verdict", "reason")
        return super()._columns() | {
            "marginal_alpha": self.marginals.alpha,
            "marginal_beta": self.marginals.beta,
            "marginal_mean": raw_mean,
            "marginal_sd": np.sqrt(Marginals(raw_mean, self.sizes, None).variance),
            "marginal_n": self.sizes,
            **{name: np.asarray(getattr(self, name))[..., None] for name in shared},
        }

    def __repr__(self) -> str:
        if self.shape:
            return f"DirichletFit({len(self.categories)} categories, {self._batch_summary()})"
        return f"DirichletFit({brief(self.concentration)}, n={self.n:.5g}, {self.verdict})"


class GeneralisedFit(GeneralisedDirichlet, Judged, FromBetas):
    """A generalised Dirichlet fitted to marginal judgements, with a verdict of its own.

    Attributes
    ----------
    ssq : ndarray, shape (...)
        The sum of squares over all the judgements.
    dirichlet : DirichletFit
        The Dirichlet fitted to the same judgements.
    tested : GeneralisedDirichlet
        The verdict asks whether any generalised Dirichlet fits, and this is the nearest by its
        measure. It heeds the tails more than least squares does.
    """

    ssq: PerMember
    evidence: Evidence
    status: PerMember
    dirichlet: DirichletFit
    tested: GeneralisedDirichlet
    _family = "a generalised Dirichlet"
    marginals = Forward[BetaFit](
        "dirichlet.marginals", "The betas of step II, and their judgements."
    )

    def feedback(self, probs: ArrayLike | None = None) -> DataFrame:
        """Quantiles as elicited, under the Dirichlet and under the generalised Dirichlet."""
        columns = {"dirichlet": self.dirichlet.quantile, "generalised": self.quantile}
        return _quantile_table(self, probs, **columns)

    def compare(self) -> DataFrame:
        """The sum of squares and the verdict of both priors."""
        names = ("ssq", "p_value", "verdict", "culprit")
        columns = {n: np.stack([getattr(self.dirichlet, n), getattr(self, n)], -1) for n in names}
        return table(self.shape, self.experts, {"prior": ["Dirichlet", "generalised"]}, columns)

    def _columns(self) -> dict[str, PerMember]:
        shared = ("ssq", "p_value", "verdict", "reason")
        return super()._columns() | {n: np.asarray(getattr(self, n))[..., None] for n in shared}

    def __repr__(self) -> str:
        if self.shape:
            return f"GeneralisedFit({len(self.categories)} categories, {self._batch_summary()})"
        return f"GeneralisedFit({self._summary()}, {self.verdict})"


def _quantile_table(
    fit: DirichletFit | GeneralisedFit,
    probs: ArrayLike | None,
    **quantiles: Callable[[Floats], Floats],
) -> DataFrame:
    """Elicited values beside columns of quantiles, at the elicited probabilities or at `probs`."""
    j = fit.marginals.judgements
    if probs is None:
        asked, elicited = j.probs, j.values
    else:
        asked = as_probs(probs).ravel()
        same = np.abs(j.probs[..., None, :] - asked[:, None]) < 1e-9
        elicited = np.fmax.reduce(np.where(same, j.values[..., None, :], np.nan), axis=-1)
    columns = {"prob": asked, "elicited": elicited} | {n: q(asked) for n, q in quantiles.items()}
    levels = {"category": fit.categories, "judgement": range(asked.shape[-1])}
    frame = table(fit.shape, fit.experts, levels, columns).dropna(subset="prob")
    return frame.droplevel("judgement").set_index("prob", append=True)
