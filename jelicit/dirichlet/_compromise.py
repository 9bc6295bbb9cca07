"""Steps III and IV of Zapata-Vázquez et al. (2014), as pure cores. Leading axes are a batch."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jelicit._core.tracing import Numbers
from jelicit._numerics.small import in_order
from jelicit._runtime.edges import require_float64

RULES = ("opt", "min", "max", "mid", "mean", "median")


class Marginals(NamedTuple):
    """Marginal betas as means and sizes nᵢ, shape (..., k), and r, the sum of the raw means."""

    mean: Numbers
    size: Numbers
    mean_sum: Numbers

    @property
    def variance(self) -> Numbers:
        return self.mean * (1 - self.mean) / (self.size + 1)


def adjust_marginals(
    alpha: ArrayLike, beta: ArrayLike, adjust_means: ArrayLike = True
) -> Marginals:
    """Scale the betas' means to sum to 1, keeping each nᵢ (equation 4)."""
    require_float64(alpha, beta)
    size = jnp.add(alpha, beta)
    mean = alpha / size
    mean_sum = mean.sum(axis=-1)
    return Marginals(mean / jnp.where(adjust_means, mean_sum, 1.0)[..., None], size, mean_sum)


def compromise_n(marginals: Marginals) -> dict[str, Array]:
    """The value of n under each of `RULES`. "opt" is equation 6, which minimises F(n)."""
    size, variance = marginals.size, marginals.variance
    least, most = size.min(axis=-1), size.max(axis=-1)
    # Equation 6 is a weighted mean of √(nᵢ + 1); taking out the 1 keeps the digits of a small n.
    root = jnp.sqrt(size + 1)
    excess = (variance * root * size / (root + 1)).sum(axis=-1) / (variance * root).sum(axis=-1)
    ordered = in_order(jnp.moveaxis(size, -1, 0))
    return {
        "opt": excess * (excess + 2),
        "min": least,
        "max": most,
        "mid": (least + most) / 2,
        "mean": size.mean(axis=-1),
        "median": (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2 + 0 * most,
    }


def criterion(marginals: Marginals, n: Numbers) -> Numbers:
    """F(n), the squared distance between elicited and implied SDs, for n of shape (..., q).

    It takes NumPy or JAX arrays.
    """
    ratio = (marginals.size[..., None] + 1) / (n[..., None, :] + 1)
    return (marginals.variance[..., None] * (1 - ratio**0.5) ** 2).sum(axis=-2)
