"""Several experts' distributions as one."""

import math
from functools import cached_property

import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from jelicit._core.arrays import Floats, PerMember, Shape, as_count
from jelicit._core.errors import JelicitError
from jelicit._core.tracing import Numbers, Seed, is_traced, namespace, require, special
from jelicit._judgements.exports import STAN, Dialect, literal, plus
from jelicit._judgements.weights import pool_weights
from jelicit._numerics.roots import invert
from jelicit._numerics.tabulated import Tabulated, tabulate
from jelicit.univariate._distribution import Distribution, Truncated
from jelicit.univariate._fits import Fits

_LANDMARKS = 256


def pool(
    fits: Fits | Distribution,
    weights: ArrayLike | None = None,
    method: str = "linear",
    family: ArrayLike = "best",
) -> "LinearPool | LogPool":
    """Pool a batch of fits over its last axis, which is the experts'.

    Parameters
    ----------
    fits : Fits or Distribution, shape (..., experts)
    weights : array_like, shape (..., experts), optional
        Relative weights, equal by default. An expert of weight 0 is left out.
    method : {"linear", "log"}
        The weighted mean of the densities, or their normalised geometric mean.
    family : str or sequence of str
        The family to take from `Fits`, or one for each expert: by default, each expert's best.

    Examples
    --------
    >>> from jelicit import fit_distributions
    >>> fits = fit_distributions([[1, 2, 3], [3, 4, 5]], [0.25, 0.5, 0.75])
    >>> print(f"{pool(fits, family='normal').quantile(0.5):.3f}")
    3.000
    """
    if method not in ("linear", "log"):
        raise JelicitError(f"There is no pool {method!r}; choose 'linear' or 'log'.")
    members = fits.choose(family) if isinstance(fits, Fits) else fits
    if not isinstance(members, Distribution):
        raise JelicitError("`fits` is not a batch of fits; fit all the experts in one call.")
    source = members.parent if isinstance(members, Truncated) else members
    shares = pool_weights(weights, members.shape, source)
    if method == "linear":
        return LinearPool(members, shares)
    pooled = LogPool(members, shares)._settled()
    if not is_traced(pooled):
        _ = pooled._tables  # raises now if the experts rule each other out
    return pooled


class _Pool(Distribution):
    members: Distribution
    weights: Floats

    @property
    def shape(self) -> Shape:
        return self.weights.shape[:-1]

    def _counted(self, by_expert: Floats, otherwise: float) -> Floats:
        """Values of shape (..., experts, q), with those of weightless experts replaced."""
        xp = namespace(by_expert, self.weights)
        return xp.where(self.weights[..., None] > 0, by_expert, otherwise)

    def _identity(self) -> list[Numbers]:
        return [type(self).__name__, self.weights.astype(np.float32), *self.members._identity()]

    def _experts(self) -> list[tuple[float, Distribution]]:
        return [(float(w), self.members.at(e)) for e, w in enumerate(self.weights) if w > 0]

    def __repr__(self) -> str:
        batch = f", batch of shape {self.shape}" if self.shape else ""
        return f"{type(self).__name__}({self.weights.shape[-1]} experts{batch})"


class LinearPool(_Pool):
    """A weighted mixture of the experts' distributions. See `Distribution` for its methods."""

    @property
    def limits(self) -> tuple[Floats, Floats]:
        lower, upper = self._outermost(*(limit[..., None] for limit in self.members.limits))
        return lower[..., 0][()], upper[..., 0][()]

    def _outermost(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        return self._counted(low, np.inf).min(axis=-2), self._counted(high, -np.inf).max(axis=-2)

    def truncated(self) -> Distribution:
        """The pool of the experts' distributions, each within that expert's limits."""
        return LinearPool(self.members.truncated(), self.weights)

    def _average(self, by_expert: Floats) -> Floats:
        return (self.weights[..., None] * self._counted(by_expert, 0.0)).sum(axis=-2)

    def _cdf(self, x: Floats) -> Floats:
        return namespace(x).minimum(self._average(self.members._cdf(x[..., None, :])), 1.0)

    def _logpdf(self, x: Floats) -> Floats:
        terms = self._counted(self.members._logpdf(x[..., None, :]), 0.0)
        return special(x).logsumexp(terms, axis=-2, b=self.weights[..., None])

    def _quantile(self, p: Floats) -> Floats:
        each = self.members._quantile(p[..., None, :])
        return invert(self._cdf, p, *self._outermost(each, each))

    def _moments(self) -> tuple[Floats, Floats]:
        means, variances = (moment[..., None] for moment in self.members._moments())
        mean = self._average(means)
        variance = self._average(variances + (means - mean[..., None]) ** 2)
        return mean[..., 0], namespace(mean).where(abs(mean) < np.inf, variance, np.inf)[..., 0]

    def sample(self, size: int, seed: Seed = None) -> Floats:
        if isinstance(seed, Array) or is_traced(self):
            return super().sample(size, seed)
        rng, size = self._chance(seed).rng, as_count(size, "size")
        draws, members = np.empty((*self.shape, size)), self.members.truncated()
        for index in np.ndindex(self.shape):
            counts = rng.multinomial(size, self.weights[index])
            parts = [members.at((*index, e)).sample(n, rng) for e, n in enumerate(counts) if n]
            draws[index] = rng.permutation(np.concatenate([[], *parts]))
        return draws

    def _term(self, x: str, dialect: Dialect) -> str:
        within = (-np.inf, np.inf) if dialect is STAN else self._support
        terms = (plus(one._code(x, dialect, within), math.log(w)) for w, one in self._experts())
        return dialect.log_sum_exp.format(", ".join(terms))


class LogPool(_Pool):
    """The normalised, weighted geometric mean of the experts' densities.

    Its CDF is integrated numerically, to about 1e-6. See `Distribution` for its methods.
    """

    @property
    def limits(self) -> tuple[Floats, Floats]:
        return self._shared(namespace(*self.members.limits).stack(self.members.limits, axis=-1))

    def _shared(self, ends: Floats) -> tuple[Floats, Floats]:
        """The intersection of the experts' ranges, which have shape (..., experts, 2)."""
        lower = self._counted(ends, -np.inf)[..., 0].max(axis=-1)
        return lower, self._counted(ends, np.inf)[..., 1].min(axis=-1)

    def _unnormalised(self, x: Floats) -> Floats:
        terms = self._counted(self.members._logpdf(x[..., None, :]), 0.0)
        return (self.weights[..., None] * terms).sum(axis=-2)

    @property
    def _tables(self) -> list[Tabulated]:
        """One for each member of the batch. A traced one may not outlive its transformation."""
        return self._tabulate() if is_traced(self.weights) else self._kept_tables

    @cached_property
    def _kept_tables(self) -> list[Tabulated]:
        return self._tabulate()

    def _tabulate(self) -> list[Tabulated]:
        xp, (lower, upper) = namespace(self.weights), self.limits
        landmarks = self.members.quantile(1 / (1 + np.exp(np.linspace(-30, 30, 61))))
        landmarks = self._counted(landmarks, np.nan).reshape(*self.shape, -1)
        if landmarks.shape[-1] > _LANDMARKS:  # each costs a density of every expert
            finite = xp.where(xp.isinf(landmarks), np.nan, landmarks)
            levels = np.linspace(0, 1, _LANDMARKS)
            landmarks = xp.moveaxis(xp.nanquantile(finite, levels, -1, method="nearest"), 0, -1)
        support = xp.stack(self._shared(self.members._support), axis=-1)
        require(
            xp.maximum(lower, support[..., 0]) < xp.minimum(upper, support[..., 1]),
            "The experts' ranges have no value in common, so their logarithmic pool is empty; use "
            "the linear pool, or widen their limits.",
        )
        with np.errstate(all="ignore"):
            return [
                tabulate(self.at(i)._unnormalised, landmarks[i], support[i])
                for i in np.ndindex(self.shape)
            ]

    def _each(self, method: str, x: Floats) -> Floats:
        xp, tables = namespace(x), self._tables
        x = xp.broadcast_to(x, np.broadcast_shapes(x.shape, (*self.shape, 1)))
        owners = np.broadcast_to(np.arange(len(tables)).reshape(self.shape), x.shape[:-1])
        order = np.argsort(owners, axis=None, kind="stable")
        own = xp.split(x.reshape(owners.size, -1)[order], len(tables))
        found = [getattr(table, method)(rows) for table, rows in zip(tables, own, strict=True)]
        return xp.concatenate(found)[np.argsort(order)].reshape(x.shape)

    def _cdf(self, x: Floats) -> Floats:
        return self._each("cdf", x)

    def _quantile(self, p: Floats) -> Floats:
        return self._each("quantile", p)

    @property
    def log_normaliser(self) -> PerMember:
        """The log of the integral of the geometric mean: 0 if the experts agree, else less."""
        masses = [table.log_mass for table in self._settled()._tables]
        return namespace(*masses).array(masses).reshape(self.shape)[()]

    def _logpdf(self, x: Floats) -> Floats:
        return self._unnormalised(x) - self.log_normaliser[..., None]

    def _moments(self) -> tuple[Floats, Floats]:
        each = [table.moments() for table in self._tables]
        moments = namespace(*each).stack(each).reshape(*self.shape, 2)
        return moments[..., 0], moments[..., 1]

    def _term(self, x: str, dialect: Dialect) -> str:
        codes = ((w, one._code(x, dialect, self._support)) for w, one in self._experts())
        return plus(" + ".join(f"{literal(w)} * ({c})" for w, c in codes), -self.log_normaliser)
