"""Several experts' priors on proportions as one."""

from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from jelicit._core.arrays import Floats, Shape, as_labels
from jelicit._core.errors import JelicitError
from jelicit._core.tracing import Chance, Numbers, is_traced, namespace, require, special
from jelicit._judgements.exports import PYMC, STAN, InNumPyro, literal, plus
from jelicit._judgements.judgements import Categories, as_categories
from jelicit._judgements.weights import pool_weights
from jelicit.dirichlet._dirichlet import Dirichlet
from jelicit.dirichlet._prior import Prior, as_shapes, brief
from jelicit.dirichlet._tilted import TiltedDirichlet, flat_in_pymc


def pool_dirichlets(
    panel: Dirichlet | TiltedDirichlet, weights: ArrayLike | None = None, method: str = "linear"
) -> "Dirichlet | DirichletMixture | TiltedDirichlet | TiltedMixture":
    """Pool a batch of Dirichlets, or of tilted ones, over its last axis, which is the experts'.

    Parameters
    ----------
    panel : Dirichlet or TiltedDirichlet, shape (..., experts)
    weights : array_like, shape (..., experts), optional
        Relative weights, equal by default. An expert of weight 0 is left out.
    method : {"linear", "nearest", "log"}
        The mixture; the Dirichlet with the mixture's means and about its SDs; or the logarithmic
        pool, which has the weighted mean of the concentrations, and of any tilts.

    Examples
    --------
    >>> pool_dirichlets(Dirichlet([[2, 3, 5], [8, 1, 1]]), method="log")
    Dirichlet([5, 2, 3])
    """
    if method not in ("linear", "nearest", "log"):
        raise JelicitError(f"There is no pool {method!r}; choose 'linear', 'nearest' or 'log'.")
    if not isinstance(panel, Dirichlet | TiltedDirichlet):
        raise JelicitError("`panel` is not a batch of Dirichlets; fit all the experts in one call.")
    shares, names = pool_weights(weights, panel.shape, panel), panel.categories
    xp, counts = namespace(shares, panel.concentration), shares[..., None] > 0
    concentration = xp.where(counts, panel.concentration, 1.0)
    mean = (shares[..., None] * concentration).sum(axis=-2)
    if isinstance(panel, Dirichlet):
        if method == "log":
            return Dirichlet(mean, names)
        mixture = DirichletMixture(concentration, shares, names)
    else:
        steps = [(panel.values, 0.5), (panel.widths, 1.0), (panel.heights, 0.0)]
        steps = [xp.where(counts[..., None], *pair) for pair in steps]
        if method == "log":
            steps[2] = shares[..., None, None] * steps[2]
            values, widths, heights = (x.swapaxes(-3, -2).reshape(*mean.shape, -1) for x in steps)
            return TiltedDirichlet(mean, values, widths, heights, names)
        components = TiltedDirichlet(concentration, *steps, categories=names)
        mixture = TiltedMixture(names, None, components, shares)
    return mixture.nearest() if method == "nearest" else mixture


class _Mixture(Prior):
    """Its `components` are a batch whose last axis the `weights` run along."""

    @property
    def _parts(self) -> tuple[Any, Floats]:
        return self.components, self.weights  # pyright: ignore[reportAttributeAccessIssue]

    @property
    def shape(self) -> Shape:
        return self._parts[1].shape[:-1]

    @property
    def mean(self) -> Floats:
        parts, weights = self._parts
        return (weights[..., None] * parts.mean).sum(axis=-2)

    def nearest(self) -> Dirichlet:
        """The Dirichlet with this mixture's means, and the n that best matches its SDs."""
        mean, sd = self.mean, self.sd
        widest = (mean * (1 - mean)) ** 0.5
        n = ((widest * widest).sum(axis=-1) / (widest * sd).sum(axis=-1)) ** 2 - 1
        return Dirichlet(n[..., None] * mean, self.categories, self.experts)

    def _updated(self, counts: ArrayLike) -> tuple[Any, Floats, Any]:
        """The posterior's components, weights and experts."""
        counts = self._counts(counts)
        shares = self._evaluate("_log_shares", counts, ())
        weights = namespace(shares).exp(
            shares - special(shares).logsumexp(shares, -1, keepdims=True)
        )
        posterior = self._parts[0].update(counts[..., None, :])
        return posterior, weights, self._experts_for(weights.shape[:-1])

    def _parameters(self) -> list[Floats]:
        return [*self._parts[0]._parameters(), self._parts[1]]

    def _log_shares(self, counts: Floats) -> Floats:
        parts, weights = self._parts
        return namespace(counts).log(weights) + parts._log_evidence(counts[..., None, :])

    def _log_evidence(self, counts: Floats) -> Floats:
        return special(counts).logsumexp(self._log_shares(counts), axis=-1)

    def _second_moments(self) -> Floats:
        parts, weights = self._parts
        each = parts.covariance + parts.mean[..., None] * parts.mean[..., None, :]
        return (weights[..., None, None] * each).sum(axis=-3)

    def _cdf(self, x: Floats) -> Floats:
        parts, weights = self._parts
        each = parts._cdf(namespace(x).atleast_2d(x)[..., None, :, :])
        return namespace(x).minimum((weights[..., None, None] * each).sum(axis=-3), 1.0)

    def _logpdf(self, proportions: Floats) -> Floats:
        parts, weights = self._parts
        each = parts._logpdf(proportions[..., None, :])
        return special(each).logsumexp(each, axis=-1, b=weights)

    def _chosen(self, chance: Chance, size: int) -> Numbers:
        """The component of each draw, shape (..., size)."""
        edges, uniform = self._parts[1].cumsum(axis=-1), chance.uniform((*self.shape, size))
        xp = namespace(edges, uniform)
        find = xp.vectorize(partial(xp.searchsorted, side="right"), signature="(c),(s)->(s)")
        return find(edges / edges[..., -1:], uniform)

    def __repr__(self) -> str:
        batch = f"batch of shape {self.shape}" if self.shape else f"mean={brief(self.mean)}"
        return f"{type(self).__name__}({self._parts[1].shape[-1]} components, {batch})"


class DirichletMixture(_Mixture):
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
    def components(self) -> Dirichlet:
        """The Dirichlets that are mixed, as a batch."""
        return Dirichlet(self.concentration, self.categories)

    def update(self, counts: ArrayLike) -> "DirichletMixture":
        """The posterior after multinomial counts. Components that predicted them gain weight."""
        parts, weights, experts = self._updated(counts)
        return DirichletMixture(parts.concentration, weights, self.categories, experts)

    def _sample(self, chance: Chance, size: int) -> Floats:
        chosen = self._chosen(chance, size)[..., None]
        concentration = namespace(chosen).take_along_axis(self.concentration, chosen, axis=-2)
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


class TiltedMixture(_Mixture):
    """The linear pool of tilted Dirichlets. See `Prior` for its methods."""

    components: TiltedDirichlet
    weights: Floats

    def update(self, counts: ArrayLike) -> "TiltedMixture":
        """The posterior after multinomial counts. Components that predicted them gain weight."""
        parts, weights, experts = self._updated(counts)
        return TiltedMixture(self.categories, experts, parts, weights)

    def _sample(self, chance: Chance, size: int) -> Floats:
        chosen = self._chosen(chance, size)
        if is_traced(chosen, self):
            each = self.components._sample(chance, size)
            return jnp.take_along_axis(each, chosen[..., None, :, None], axis=-3)[..., 0, :, :]  # pyright: ignore[reportReturnType]
        draws = np.empty((*chosen.shape, len(self.categories)))
        for *index, part in np.ndindex(self.weights.shape):
            if (own := chosen[*index] == part).any():
                draws[*index, own] = self.components.at((*index, part))._sample(chance, own.sum())
        return draws

    def _term(self, name: str, dialect: Any) -> str:
        counted = ((self.components.at(i), w) for i, w in enumerate(self.weights) if w > 0)
        terms = (plus(part._term(name, dialect), np.log(w)) for part, w in counted)
        return dialect.log_sum_exp.format(", ".join(terms))

    def _stan(self, name: str) -> str:
        return f"target += {self._term(name, STAN)};"

    def _pymc(self, name: str) -> str:
        return flat_in_pymc(name, len(self.categories), self._term(name, PYMC))
