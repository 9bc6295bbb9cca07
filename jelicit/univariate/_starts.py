"""Starting points: straight lines through the judgements on a probability plot."""

import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jelicit._judgements.loss import cost
from jelicit._judgements.screen import Loss
from jelicit._numerics.small import total
from jelicit._numerics.special import normal_pdf, probit

_MAX_LINES = 8


class Lines(NamedTuple):
    """Normal distributions, shape (starts, N), the most promising first. NaN where none is."""

    centre: Array
    spread: Array
    judgements: tuple[Array, Array, Array]


def starting_lines(loss: Loss, count: int, targets: tuple[Array, ...], mirrored: Array) -> Lines:
    """The regression of probits on the first `count` of `Targets`, and lines through pairs of them.

    A local minimum fits some judgements and gives up on the rest, so it lies near the line
    through two of those that it fits.
    """
    points, probs, roots = (x[:count] for x in targets)
    probs, weights = jnp.where(mirrored, 1 - probs, probs), roots**2
    z, pull = _probits_and_pull(probs, weights)
    inside = pull > 0
    middle, z_middle = total(pull * points), total(pull * z)
    offset = points - middle
    reach = jnp.abs(offset).max(axis=0)  # keeps squares in range, whatever the units
    spread = reach * total(pull * (offset / reach) ** 2) / total(pull * offset / reach * z)

    i, j = _pairs(len(points))
    pair_spread = (points[j] - points[i]) / (z[j] - z[i])
    usable = inside[i] & inside[j] & (pair_spread > 0) & (pair_spread < jnp.inf)
    pair_spread = jnp.where(usable, pair_spread, jnp.nan)
    spread = jnp.concatenate([spread[None], pair_spread])
    centre = jnp.concatenate([middle[None], points[i]])
    centre -= spread * jnp.concatenate([z_middle[None], z[i]])

    at, aims, aimed_roots = (x[:, None] for x in targets)
    fitted = 0.5 + jnp.where(mirrored, -0.5, 0.5) * lax.erf((at - centre) / (spread * math.sqrt(2)))
    misfit = cost(loss, fitted, aims, aimed_roots)
    misfit = jnp.where(jnp.isnan(misfit), jnp.inf, misfit)
    index = jnp.arange(len(misfit))[:, None]

    def take_best(misfit: Array, _: None) -> tuple[Array, list[Array]]:
        least = misfit.min(axis=0)
        chosen = index == jnp.where(misfit == least, index, len(misfit)).min(axis=0)
        line = (total(jnp.where(chosen, part, 0.0)) for part in (centre, spread))
        line = [jnp.where(least < jnp.inf, part, jnp.nan) for part in line]
        return jnp.where(chosen, jnp.inf, misfit), line

    centre, spread = lax.scan(take_best, misfit, length=min(len(misfit), _MAX_LINES))[1]
    return Lines(centre, spread, (points, probs, weights))


def half_normal_bend(points: Array, probs: Array, weights: Array) -> Array:
    """How the probability plot bends: 0 for a normal, ±1 for a half normal and its mirror."""
    z, pull = _probits_and_pull(probs, weights)
    z, points = z - total(pull * z), points - total(pull * points)
    points = points / jnp.abs(points).max(axis=0)

    def bend(curve: Array, basis: Array) -> Array:
        slope = total(pull * curve * z) / total(pull * z * z)
        return total(pull * (curve / slope - z) * basis)

    square = z * z - total(pull * z * z) - z * total(pull * z**3) / total(pull * z * z)
    seen = bend(points, square)
    half = probit(jnp.where(seen > 0, 1 + probs, probs) / 2)
    ratio = seen / jnp.abs(bend(half, square))
    return jnp.where(jnp.isfinite(ratio), ratio, 0.0)


def _probits_and_pull(probs: Array, weights: Array) -> tuple[Array, Array]:
    """Probits, and regression weights that sum to 1 and favour the middle, as the fit does."""
    z = probit(probs)
    pull = jnp.where((probs > 0) & (probs < 1), weights * normal_pdf(z), 0.0)
    return z, pull / total(pull)


def _pairs(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Every pair of a few judgements; of many, the neighbours and a few longer strides."""
    i, j = np.triu_indices(count, 1)
    stride = j - i
    keep = (count <= 8) | (stride == 1) | ((stride & (stride - 1) == 0) & (2 * i % stride == 0))
    return i[keep], j[keep]
