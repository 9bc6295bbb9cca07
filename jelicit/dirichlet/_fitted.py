"""Priors fitted to an expert's marginal judgements, with the feedback of step V."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from jelicit._core.arrays import Floats, PerMember, as_rows
from jelicit._core.forward import Forward
from jelicit._core.result import table
from jelicit._core.text import DataFrame
from jelicit._core.tracing import namespace, pointwise, special
from jelicit._judgements.batch import map_screened
from jelicit._judgements.loss import judgements_first
from jelicit._judgements.screen import Screened
from jelicit._judgements.status import Status
from jelicit._runtime.edges import edge
from jelicit.dirichlet._adequacy import Adequacy, Cause, tested_points, within_slack
from jelicit.dirichlet._betas import FromBetas, quantile_table
from jelicit.dirichlet._calibrate import Calibration, calibrate
from jelicit.dirichlet._compromise import RULES, Marginals, criterion
from jelicit.dirichlet._dirichlet import Dirichlet
from jelicit.dirichlet._generalised import GeneralisedDirichlet, Order
from jelicit.dirichlet._generalised_search import generalised_adequacy
from jelicit.dirichlet._orders import GENERALISED_CORES, nearest_generalised
from jelicit.dirichlet._prior import Prior, brief
from jelicit.dirichlet._tilted_fit import TiltedFit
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
    chosen_n : ndarray, shape (...)
        The n that it gave.
    marginals : BetaFit, shape (..., k)
        The betas of step II, and their judgements.
    adjusted_mean : ndarray, shape (..., k)
        Their means after step III.
    evidence : Evidence
        The test behind `verdict`, which is about this Dirichlet however its n was chosen.
        `family_p_value` says whether any Dirichlet fits.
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
        """The sum of the concentration: `chosen_n`, unless the means were not adjusted."""
        total = self.concentration.sum(axis=-1)
        return namespace(total).where(abs(total / self.chosen_n - 1) < 1e-12, self.chosen_n, total)[
            ()
        ]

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
        return _ssq(self, self.marginals.screened)

    def criterion(self, n: ArrayLike) -> PerMember:
        """F(n): the sum of squared differences between elicited and implied SDs."""
        marginals = Marginals(self.adjusted_mean, self.sizes, self.mean_sum)
        return pointwise(lambda n: criterion(marginals, n), as_rows(n, "n"), self.shape)

    def feedback(self, probs: ArrayLike | None = None) -> DataFrame:
        """Quantiles as elicited, from each marginal beta, and as this Dirichlet implies them.

        There is a row for each judgement, or for each of `probs` if given.
        """
        alpha, beta = self.marginals.alpha[..., None], self.marginals.beta[..., None]
        marginal = partial(special().betaincinv, alpha, beta)
        return quantile_table(self, probs, marginal=marginal, implied=self.quantile)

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
        return calibrate(self, self.marginals, spread, rounding, level, simulations, seed)

    @edge(GENERALISED_CORES)
    def generalised(self, order: Order = None) -> "GeneralisedFit":
        """Fit a generalised Dirichlet to the same judgements. See `fit_generalised_dirichlet`."""
        mean = self.adjusted_mean / self.adjusted_mean.sum(axis=-1, keepdims=True)
        screened, marginals = self.marginals.screened, Marginals(mean, self.sizes, self.mean_sum)
        self.checked()
        fitted = nearest_generalised(self, screened, marginals, order, standardise=False)
        tested = nearest_generalised(self, screened, marginals, order, standardise=True)
        failed = np.isnan(fitted.alpha + tested.alpha)[..., 0]
        family, own = (self._test_of(prior, failed) for prior in (tested, fitted))
        itself = special().chdtrc(own.df + 2 * len(self.categories) - 2, own.blame.sum(axis=-1))
        test = family._replace(p_value=np.minimum(family.p_value, itself))._asdict()
        cause = np.where(self.evidence.cause == Cause.SUM, Cause.SUM, Cause.CATEGORY)[()]
        return GeneralisedFit(
            **vars(fitted),
            ssq=_ssq(fitted, screened),
            evidence=replace(self.evidence, **test, family_p_value=family.p_value, cause=cause),
            status=np.where(self.ok & failed, Status.NOT_CONVERGED, self.status)[()],
            dirichlet=self,
            tested=tested,
        ).checked()

    def _test_of(self, prior: GeneralisedDirichlet, failed: PerMember) -> Adequacy:
        betas = self.marginals
        points, rows = tested_points(betas.screened)
        cdf = np.moveaxis(prior.cdf(np.moveaxis(points, 0, -1)), -1, 0)
        cdf = within_slack(rows, judgements_first(betas.screened)[1], cdf)[0]
        cdf = np.where(failed[..., None, None], np.nan, np.moveaxis(cdf, 0, -1))
        inputs = (betas.judgements, betas.loss, cdf, self.evidence.imprecision)
        return map_screened(generalised_adequacy, *inputs, own_axes=1)

    @edge("`TiltedDirichlet`, which takes traced parameters")
    def tilted(self) -> "TiltedFit":
        """The distribution nearest to a Dirichlet that has the stated quantiles.

        Raises
        ------
        JelicitError
            If no distribution has them, naming those in conflict. A batch gives a `reason`.
        """
        return TiltedFit.of(self.checked()).checked()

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
        The nearest generalised Dirichlet by the verdict's measure, which gives `family_p_value`.
    """

    ssq: PerMember
    evidence: Evidence
    status: PerMember
    dirichlet: DirichletFit
    tested: GeneralisedDirichlet
    _family = "generalised Dirichlet"
    marginals = Forward[BetaFit](
        "dirichlet.marginals", "The betas of step II, and their judgements."
    )

    def feedback(self, probs: ArrayLike | None = None) -> DataFrame:
        """Quantiles as elicited, under the Dirichlet and under the generalised Dirichlet."""
        columns = {"dirichlet": self.dirichlet.quantile, "generalised": self.quantile}
        return quantile_table(self, probs, **columns)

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


def _ssq(prior: Prior, judgements: Screened) -> PerMember:
    values, probs, weights = judgements[:3]
    return (weights * (prior.cdf(values) - probs) ** 2).sum(axis=(-2, -1))
