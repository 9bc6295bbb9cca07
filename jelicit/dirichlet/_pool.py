"""Several experts' Dirichlets as one prior."""

from functools import partial

import jax.numpy as jnp
from numpy.typing import ArrayLike

from jelicit._core.arrays import Floats, Shape, as_labels
from jelicit._core.errors import JelicitError
from jelicit._core.tracing import Chance, namespace, require, special
from jelicit._judgements.exports import STAN, InNumPyro, literal
from jelicit._judgements.judgements import Categories, as_categories
from jelicit._judgements.weights import pool_weights
from jelicit._numerics.dirichlet import concentration_with, dirichlet_logpdf, expected_logs
from jelicit._runtime.edges import edge
from jelicit.dirichlet._dirichlet import Dirichlet
from jelicit.dirichlet._prior import Prior, as_shapes, brief


def pool_dirichlets(
    panel: Dirichlet, weights: ArrayLike | None = None, method: str = "linear"
) -> "Dirichlet | DirichletMixture":
    """Pool a batch of Dirichlets over its last axis, which is the experts'.

    Parameters
    ----------
    panel : Dirichlet, shape (..., experts)
    weights : array_like, shape (..., experts), optional
        Relative weights, equal by default. An expert of weight 0 is left out.
    method : {"linear", "nearest", "log"}
        The mixture; the one Dirichlet nearest to the mixture; or the logarithmic pool, which is
        the Dirichlet with the weighted mean concentration.

    Examples
    --------
    >>> pool_dirichlets(Dirichlet([[2, 3, 5], [8, 1, 1]]), method="log")
    Dirichlet([5, 2, 3])
    """
    if method not in ("linear", "nearest", "log"):
        raise JelicitError(f"There is no pool {method!r}; choose 'linear', 'nearest' or 'log'.")
    if not isinstance(panel, Dirichlet):
        raise JelicitError("`panel` is not a batch of Dirichlets; fit all the experts in one call.")
    shares = pool_weights(weights, panel.shape, panel)
    xp = namespace(shares, panel.concentration)
    concentration = xp.where(shares[..., None] > 0, panel.concentration, 1.0)
    if method == "log":
        return Dirichlet((shares[..., None] * concentration).sum(axis=-2), panel.categories)
    mixture = DirichletMixture(concentration, shares, panel.categories)
    return mixture.nearest() if method == "nearest" else mixture


class DirichletMixture(Prior):
    """A mixture of Dirichlets, or a batch of them. See `Prior` for its methods.

    Parameters
    ----------
    concentration : array_like, shape (..., components, k)
    weights : array_like, shape (..., components), optional
    """

    concentration: Floats
    weights: Floats

    def __init__(
        self,
        concentration: ArrayLike,
        weights: ArrayLike | None = None,
        categories: Categories = None,
        experts: ArrayLike | None = None,
    ) -> None:
        concentration = as_shapes(concentration, "concentration")
        require(concentration > 0, "A component of the mixture is NaN; leave out the failed fit.")
        vars(self).update(
            concentration=concentration,
            weights=pool_weights(weights, concentration.shape[:-1]),
            categories=as_categories(categories, concentration.shape[-1]),
            experts=as_labels(experts, concentration.shape[:-2], "experts"),
        )

    @property
    def shape(self) -> Shape:
        return self.weights.shape[:-1]

    @property
    def components(self) -> Dirichlet:
        """The Dirichlets that are mixed, as a batch."""
        return Dirichlet(self.concentration, self.categories)

    @property
    def mean(self) -> Floats:
        return (self.weights[..., None] * self.components.mean).sum(axis=-2)

    def update(self, counts: ArrayLike) -> "DirichletMixture":
        """The posterior after multinomial counts. Components that predicted them gain weight."""
        counts = self._counts(counts)
        shares = self._evaluate("_log_shares", counts, ())
        weights = namespace(shares).exp(shares - shares.max(axis=-1, keepdims=True))
        posterior = self.concentration + counts[..., None, :]
        experts = self._experts_for(weights.shape[:-1])
        return DirichletMixture(posterior, weights, self.categories, experts)

    @edge("the mixture itself")
    def nearest(self) -> Dirichlet:
        """The Dirichlet with the least Kullback–Leibler divergence from this mixture."""
        target = (self.weights[..., None] * expected_logs(self.concentration)).sum(axis=-2)
        return Dirichlet(concentration_with(target), self.categories, self.experts)

    def _log_shares(self, counts: Floats) -> Floats:
        evidence = self.components._log_evidence(counts[..., None, :])
        return namespace(counts).log(self.weights) + evidence

    def _log_evidence(self, counts: Floats) -> Floats:
        return special(counts).logsumexp(self._log_shares(counts), axis=-1)

    def _second_moments(self) -> Floats:
        parts = self.components
        each = parts.covariance + parts.mean[..., None] * parts.mean[..., None, :]
        return (self.weights[..., None, None] * each).sum(axis=-3)

    def _cdf(self, x: Floats) -> Floats:
        each = self.components._cdf(namespace(x).atleast_2d(x)[..., None, :, :])
        return namespace(x).minimum((self.weights[..., None, None] * each).sum(axis=-3), 1.0)

    def _logpdf(self, proportions: Floats) -> Floats:
        each = dirichlet_logpdf(self.concentration, proportions[..., None, :])
        return special(each).logsumexp(each, axis=-1, b=self.weights)

    def _sample(self, chance: Chance, size: int) -> Floats:
        edges, uniform = self.weights.cumsum(axis=-1), chance.uniform((*self.shape, size))
        xp = namespace(edges, uniform)
        find = xp.vectorize(partial(xp.searchsorted, side="right"), signature="(c),(s)->(s)")
        chosen = find(edges / edges[..., -1:], uniform)
        concentration = xp.take_along_axis(self.concentration, chosen[..., None], axis=-2)
        return Dirichlet(concentration)._sample(chance, 1)[..., 0, :]

    def _counted(self) -> list[tuple[str, str]]:
        pairs = zip(self.weights, self.concentration, strict=True)
        return [(literal(weight), f"[{literal(*row)}]") for weight, row in pairs if weight > 0]

    def _stan(self, name: str) -> str:
        terms = (f"log({w}) + dirichlet_lpdf({name} | {row}')" for w, row in self._counted())
        return f"target += {STAN.log_sum_exp.format(', '.join(terms))};"

    def _pymc(self, name: str) -> str:
        weights, rows = map(", ".join, zip(*self._counted(), strict=True))
        return (
            f'{name} = pm.Mixture("{name}", w=[{weights}], '
            f"comp_dists=pm.Dirichlet.dist(a=[{rows}]), "
            "default_transform=pm.distributions.transforms.simplex)"
        )

    def to_numpyro(self) -> InNumPyro:
        import numpyro.distributions as dist

        shares = dist.CategoricalProbs(jnp.asarray(self.weights))
        return dist.MixtureSameFamily(shares, self.components.to_numpyro())

    def __repr__(self) -> str:
        batch = f"batch of shape {self.shape}" if self.shape else f"mean={brief(self.mean)}"
        return f"DirichletMixture({self.weights.shape[-1]} components, {batch})"
