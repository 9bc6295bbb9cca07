"""A tilted Dirichlet fitted to an expert's marginal judgements."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from jelicit._core.arrays import Floats, PerMember, Shape
from jelicit._core.forward import Forward
from jelicit._core.text import DataFrame, sentence
from jelicit._core.tracing import special
from jelicit._judgements.messages import name_of
from jelicit._judgements.screen import Screened
from jelicit._judgements.status import Status, describe
from jelicit._runtime.threads import map_threads
from jelicit.dirichlet._betas import FromBetas, quantile_table
from jelicit.dirichlet._dirichlet import Dirichlet
from jelicit.dirichlet._tilt_search import TOLERANCE, Found, find_tilt
from jelicit.dirichlet._tilted import TiltedDirichlet, check_size
from jelicit.univariate import BetaFit


class TiltedFit(TiltedDirichlet, FromBetas):
    """A tilted Dirichlet that has an expert's quantiles.

    Attributes
    ----------
    dirichlet : DirichletFit
        The Dirichlet fitted to the same judgements. The one that is tilted is wider.
    worst_miss : ndarray, shape (...)
        The most by which a stated probability is missed.
    eased : ndarray of bool, shape (...)
        Whether answers about on a limit were read as a tenth of the way to their medians, because
        no distribution has them as they stand.
    conflicts : ndarray of bool, shape (..., k, m)
        The judgements that no distribution has together, in a member that failed for that `reason`.
    """

    dirichlet: Dirichlet
    worst_miss: PerMember
    eased: PerMember
    conflicts: np.ndarray
    status: PerMember
    marginals = Forward[BetaFit](
        "dirichlet.marginals", "The betas of step II, and their judgements."
    )

    @classmethod
    def of(cls, fit: Any) -> "TiltedFit":
        """See `DirichletFit.tilted`."""
        check_size(len(fit.categories))
        betas, stated = fit.marginals, fit.marginals.judgements
        members = [index for index in np.ndindex(fit.shape) if fit.ok[index]]

        def search(index: Shape) -> Found:
            own = Screened(*(x[index] for x in betas.screened[:5]))
            return find_tilt(own, betas.parameters[index], fit.adjusted_mean[index])

        concentration, worst = np.full(betas.shape, np.nan), np.full(fit.shape, np.nan)
        steps = np.full((3, *betas.shape, betas.screened.values.shape[-1] + 2), np.nan)
        conflicts, status = np.zeros(stated.values.shape, bool), np.array(fit.status)
        eased = np.zeros(fit.shape, bool)
        for index, found in zip(members, map_threads(search, members), strict=True):
            worst[index], eased[index] = found.worst, found.aims.eased
            if found.worst <= TOLERANCE:
                concentration[index], centres, *rest = found.tilt
                steps[:, *index] = special().expit(centres), *rest
            else:
                status[index], conflicts[index] = (
                    Status.INCONSISTENT,
                    _missed(found, stated.probs[index]),
                )
        tilt = concentration, steps[0], steps[1], steps[2]
        return cls(
            fit.categories, fit.experts, *tilt, fit, worst[()], eased[()], conflicts, status[()]
        )

    def _reason(self, index: Shape) -> str:
        if self.status[index] != Status.INCONSISTENT:
            return super()._reason(index)
        stated = self.marginals.judgements[index]
        named = []
        for c, j in np.argwhere(self.conflicts[index]):
            category = " ".join(self.categories[c].split())
            named.append(f"P({category} ≤ {stated.values[c, j]:.12g}) = {stated.probs[c, j]:.3g}")
        return sentence(
            name_of(self.experts, index),
            f"proportions that sum to 1 leave no room for all of {', '.join(named)}; the nearest "
            f"prior found misses one by {self.worst_miss[index]:.2g}, so revise one or more",
        )

    @property
    def explanation(self) -> PerMember:
        """How near it comes to the judgements, or why it failed."""

        def message(i: Shape) -> str:
            if not np.asarray(self.ok)[i]:
                return self._reason(i)
            miss = np.ceil(1000 * self.worst_miss[i]) / 1000
            how = ", reading answers on a limit as roughly there" * bool(self.eased[i])
            return f"The tilted Dirichlet has every stated probability to within {miss:g}{how}."

        return describe(np.ones(self.shape, bool), message)

    def feedback(self, probs: ArrayLike | None = None) -> DataFrame:
        """Quantiles as elicited, under the Dirichlet and under the tilted Dirichlet."""
        return quantile_table(self, probs, dirichlet=self.dirichlet.quantile, tilted=self.quantile)

    def _columns(self) -> dict[str, PerMember]:
        shared = ("worst_miss", "reason")
        return super()._columns() | {n: np.asarray(getattr(self, n))[..., None] for n in shared}

    def __repr__(self) -> str:
        if self.shape:
            return f"TiltedFit({len(self.categories)} categories, {self._batch_summary()})"
        return super().__repr__().replace("TiltedDirichlet", "TiltedFit")


def _missed(found: Found, probs: Floats) -> np.ndarray:
    """Which of the judgements with these probabilities are missed by a good part of the worst."""
    aims = found.aims
    miss = np.where(aims.stated, abs(found.reached - aims.probs), 0.0)
    gaps = np.where(aims.stated[:, None], abs(aims.probs[:, None] - probs[..., None]), np.inf)
    gaps = np.nan_to_num(gaps, nan=np.inf)
    own = np.take_along_axis(miss, gaps.argmin(axis=-1), axis=-1)
    return (own > found.worst / 4) & (gaps.min(axis=-1) < 0.02)
