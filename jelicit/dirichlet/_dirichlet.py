"""The Dirichlet distribution as a result."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from jelicit._core.arrays import Floats, PerMember, Shape, as_labels
from jelicit._core.tracing import Chance, Numbers, is_traced, namespace, special
from jelicit._judgements.exports import InNumPyro, literal, require_exportable
from jelicit._judgements.judgements import Categories, as_categories
from jelicit._numerics.dirichlet import dirichlet_logpdf, log_beta
from jelicit._numerics.standard import TWINS
from jelicit.dirichlet._prior import Prior, as_shapes, brief


class Dirichlet(Prior):
    """A Dirichlet distribution, or a batch of them. See `Prior` for its methods.

    Parameters
    ----------
    concentration : array_like, shape (..., k)
    experts : array_like of str, shape (...), optional

    Examples
    --------
    >>> Dirichlet([2, 3, 5]).update([1, 0, 9])
    Dirichlet([3, 3, 14])
    """

    concentration: Floats

    def __init__(
        self,
        concentration: ArrayLike,
        categories: Categories = None,
        experts: ArrayLike | None = None,
    ) -> None:
        concentration = as_shapes(concentration, "concentration")
        vars(self).update(
            concentration=concentration,
            categories=as_categories(categories, concentration.shape[-1]),
            experts=as_labels(experts, concentration.shape[:-1], "experts"),
        )

    @property
    def shape(self) -> Shape:
        return self.concentration.shape[:-1]

    @property
    def n(self) -> PerMember:
        """The equivalent sample size."""
        return self.concentration.sum(axis=-1)

    @property
    def mean(self) -> Floats:
        return self.concentration / self.concentration.sum(axis=-1, keepdims=True)

    @property
    def covariance(self) -> Floats:
        mean, total = self.mean[..., None], self.concentration.sum(axis=-1)[..., None, None]
        return mean * (np.eye(len(self.categories)) - mean.swapaxes(-1, -2)) / (total + 1)

    @property
    def sd(self) -> Floats:
        total = self.concentration.sum(axis=-1, keepdims=True)
        return (self.mean * (1 - self.mean) / (total + 1)) ** 0.5

    def update(self, counts: ArrayLike) -> "Dirichlet":
        """The posterior after multinomial counts: shape (..., k), or a mapping by category."""
        posterior = self.concentration + self._counts(counts)
        return Dirichlet(posterior, self.categories, self._experts_for(posterior.shape[:-1]))

    def _parameters(self) -> list[Floats]:
        return [self.concentration]

    def _marginal_shapes(self) -> tuple[Floats, Floats]:
        alpha = self.concentration[..., None]
        return alpha, alpha.sum(axis=-2, keepdims=True) - alpha

    def _cdf(self, x: Floats) -> Numbers:
        if namespace(x) is jnp:
            return TWINS["beta"].cdf(x, *self._marginal_shapes(), 0.0, 1.0)
        return special().betainc(*self._marginal_shapes(), x.clip(0.0, 1.0))

    def _quantile(self, p: Floats) -> Numbers:
        if namespace(p) is jnp:
            return TWINS["beta"].ppf(p, *self._marginal_shapes(), 0.0, 1.0)
        return special().betaincinv(*self._marginal_shapes(), p)

    def _logpdf(self, proportions: Floats) -> Floats:
        return dirichlet_logpdf(self.concentration, proportions)

    def _log_evidence(self, counts: Floats) -> Floats:
        return log_beta(self.concentration + counts) - log_beta(self.concentration)

    def _sample(self, chance: Chance, size: int) -> Numbers:
        shape = (*self.shape, size, len(self.categories))
        logs = chance.log_gamma(self.concentration[..., None, :], shape)
        return (jax.nn if is_traced(logs) else special()).softmax(logs, axis=-1)

    def _columns(self) -> dict[str, Floats]:
        return {"concentration": self.concentration} | super()._columns()

    def _stan(self, name: str) -> str:
        return f"{name} ~ dirichlet([{literal(*self.concentration)}]');"

    def _pymc(self, name: str) -> str:
        return f'{name} = pm.Dirichlet("{name}", a=[{literal(*self.concentration)}])'

    def to_numpyro(self) -> InNumPyro:
        import numpyro.distributions as dist

        require_exportable((), self.concentration)
        return dist.Dirichlet(jnp.asarray(self.concentration))

    def to_scipy(self) -> Any:
        from scipy import stats

        require_exportable(self.shape, self.concentration)
        return stats.dirichlet(self.concentration)

    def __repr__(self) -> str:
        if self.shape:
            return f"Dirichlet(batch of shape {self.shape}, {len(self.categories)} categories)"
        return f"Dirichlet({brief(self.concentration)})"
