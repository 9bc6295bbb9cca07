"""What every prior on a set of proportions offers."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from jelicit._core import tracing
from jelicit._core.arrays import Floats, Index, Names, PerMember, Shape, as_count, shapes_clash
from jelicit._core.errors import JelicitError
from jelicit._core.result import Result, table
from jelicit._core.text import DataFrame, listed
from jelicit._core.tracing import Chance, Seed, as_numbers, as_probs, is_traced, namespace
from jelicit._judgements.exports import InNumPyro, require_exportable
from jelicit._judgements.questions import FEEDBACK_PROBS
from jelicit._numerics.roots import invert
from jelicit._runtime.edges import edge


class Prior(Result):
    """A distribution of k proportions that sum to 1, or a batch of them.

    It is a pytree. Its functions, moments, draws and `update` work under `jit`, `vmap` and `grad`.
    """

    categories: tuple[str, ...]
    experts: Names | None

    @property
    def mean(self) -> Floats:
        """The expected proportions, shape (..., k)."""
        raise NotImplementedError

    def _second_moments(self) -> Floats: ...
    def _cdf(self, x: Floats) -> Floats: ...
    def _logpdf(self, proportions: Floats) -> Floats: ...

    def _log_evidence(self, counts: Floats) -> Floats:
        """log E[Π πᵢ^countᵢ]."""
        raise NotImplementedError

    def _sample(self, chance: Chance, size: int) -> Floats: ...

    def _parameters(self) -> list[Floats]: ...

    def _identity(self) -> list[Any]:
        # In single precision, so that a fit's last digits do not change its draws.
        with np.errstate(over="ignore"):
            return [*self.categories, *(x.astype(np.float32) for x in self._parameters())]

    def _quantile(self, p: Floats) -> Floats:
        p = p + 0 * self.mean[..., None]
        return invert(self._cdf, p, 0.0, 1.0)

    @property
    def covariance(self) -> Floats:
        """The covariance of the proportions, shape (..., k, k)."""
        return self._second_moments() - self.mean[..., None] * self.mean[..., None, :]

    @property
    def sd(self) -> Floats:
        """The standard deviation of each proportion, shape (..., k)."""
        return self.covariance.diagonal(axis1=-2, axis2=-1).clip(0.0) ** 0.5

    def cdf(self, x: ArrayLike) -> Floats:
        """Each proportion's own CDF, at points that broadcast to (..., k, q)."""
        return self._evaluate("_cdf", as_numbers(x, "x"), (*self.shape, len(self.categories)))

    def quantile(self, p: ArrayLike) -> Floats:
        """Each proportion's own quantiles, at probabilities that broadcast to (..., k, q)."""
        return self._evaluate("_quantile", as_probs(p), (*self.shape, len(self.categories)))

    def logpdf(self, proportions: ArrayLike) -> PerMember:
        """The joint log density, at points of shape (..., k) that broadcast against the batch."""
        x = self._by_category(proportions, "proportions")
        slack = 1e-6 if x.dtype == np.float64 else 1e-4
        outside = (x < 0).any(axis=-1) | (abs(x.sum(axis=-1) - 1) > slack)
        density = self._evaluate("_logpdf", x, ())
        return namespace(density).where(outside, -np.inf, density)[()]

    def sample(self, size: int, seed: Seed = None) -> Floats:
        """Draws of the proportions, shape (..., size, k). `seed` may be a JAX key."""
        return self._settled()._sample(self._chance(seed), as_count(size, "size"))

    def predictive_pmf(self, counts: ArrayLike, log: bool = False) -> PerMember:
        """The prior probability of multinomial counts, shape (..., k), given their total."""
        counts = self._counts(counts)
        gammaln = tracing.special(counts).gammaln
        ways = gammaln(counts.sum(axis=-1) + 1) - gammaln(counts + 1).sum(axis=-1)
        log_pmf = ways + self._evaluate("_log_evidence", counts, ())
        return log_pmf if log else namespace(log_pmf).exp(log_pmf)

    def sample_counts(self, total: int, size: int, seed: Seed = None) -> Floats:
        """Prior predictive counts among `total` future cases, shape (..., size, k).

        They are whole numbers held as floats, so that a failed member of a batch can be NaN.
        """
        chance = self._chance(seed)
        proportions = self._settled()._sample(chance, as_count(size, "size"))
        known = namespace(proportions).nan_to_num(proportions)
        return chance.multinomial(as_count(total, "total"), known) + 0 * proportions

    def feedback(self, probs: ArrayLike = FEEDBACK_PROBS) -> DataFrame:
        """Each proportion's quantiles, to put to the expert."""
        probs = as_probs(probs).ravel()
        levels = {"category": self.categories, "prob": probs}
        return table(self.shape, self.experts, levels, {"quantile": self.quantile(probs)})

    def to_frame(self) -> DataFrame:
        """A row for each member and category."""
        return table(self.shape, self.experts, {"category": self.categories}, self._columns())

    def _columns(self) -> dict[str, Floats]:
        return {"mean": self.mean, "sd": self.sd}

    @edge("the prior's own `logpdf` and `sample`")
    def to_numpyro(self) -> InNumPyro:
        """A NumPyro distribution. A batch stays a batch."""
        from jelicit._judgements.numpyro import Elicited

        require_exportable((), np.asarray(self.mean))
        return Elicited(self)

    def to_scipy(self) -> Any:
        """A frozen SciPy distribution. SciPy has only the Dirichlet."""
        raise JelicitError(f"SciPy has no family for {self!r}; use its own methods, or NumPyro.")

    def to_stan(self, name: str = "theta") -> str:
        """A line for the model block of a Stan program that declares a simplex `name`."""
        require_exportable(self.shape, self.mean, name)
        return self._stan(name)

    def to_pymc(self, name: str = "theta") -> str:
        """A line for a PyMC model, with PyMC imported as ``pm``."""
        require_exportable(self.shape, self.mean, name)
        return self._pymc(name)

    def _stan(self, name: str) -> str: ...
    def _pymc(self, name: str) -> str: ...

    def __getitem__(self, index: Index) -> Self:
        return self.at(index)

    def _by_category(self, data: Any, name: str) -> Floats:
        """An array (..., k), from one or from a mapping or Series keyed by category."""
        if hasattr(data, "keys") and not all(isinstance(key, int) for key in data.keys()):  # noqa: SIM118
            keyed = {str(key): data[key] for key in data.keys()}  # noqa: SIM118
            if set(keyed) != set(self.categories):
                raise JelicitError(
                    f"`{name}` names {list(keyed)}; name the categories {list(self.categories)}."
                )
            data = [as_numbers(keyed[key], name) for key in self.categories]
            data = namespace(*data).stack(data, axis=-1)
        array = as_numbers(data, name)
        count = len(self.categories)
        if array.shape[-1:] != (count,) or shapes_clash(array.shape[:-1], self.shape):
            raise JelicitError(
                f"`{name}` has shape {array.shape}; give one for each category, in a shape that "
                f"broadcasts with {self.mean.shape}."
            )
        return array

    def _counts(self, counts: ArrayLike) -> Floats:
        counts = self._by_category(counts, "counts")
        whole = (counts >= 0) & (counts < np.inf) & (counts == counts.round())
        tracing.require(whole, "A count is negative, missing or fractional; give whole numbers.")
        return counts

    def _experts_for(self, batch: Shape) -> Names | None:
        return None if self.experts is None else np.broadcast_to(self.experts, batch)


def as_shapes(data: ArrayLike, name: str) -> Floats:
    """Positive, finite parameters of shape (..., k). A batch may hold NaN for failed members."""
    array = as_numbers(data, name)
    if is_traced(array):
        return array
    array = np.atleast_1d(array).copy()
    failed = np.isnan(array).all(axis=-1, keepdims=True) & (array.ndim > 1)
    bad = ~((array > 0) & (array < np.inf)) & ~failed
    if bad.any():
        raise JelicitError(f"`{name}` holds {array[bad][0]:g}; give positive, finite numbers.")
    return array


def brief(numbers: Floats) -> str:
    """Numbers for a short `repr`."""
    if is_traced(numbers):
        return "traced"
    return f"[{listed(numbers) if len(numbers) <= 10 else listed(numbers[:8]) + ', ...'}]"
