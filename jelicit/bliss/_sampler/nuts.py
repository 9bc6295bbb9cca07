"""One NUTS trajectory over all interval ends, under a metric that follows the chain.

No fixed mass matrix suits this posterior: slots swap roles, and one end may be known a thousand
times better than the next. So an anchor is drawn around the current point, the Gauss–Newton
curvature at the anchor gives the metric, and NUTS samples the ends given the anchor. That is a
Gibbs step in a larger space, and so is exact.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int
from numpyro.handlers import block
from numpyro.infer import hmc_util
from numpyro.infer.util import log_density

from jelicit.bliss._model.design import Design
from jelicit.bliss._model.evidence import build_gram, height_precision, normal_equations
from jelicit.bliss._model.model import bliss_model, from_ends, to_ends
from jelicit.bliss._model.predictors import Taps, all_products, locate
from jelicit.bliss._model.small_matrices import inverse_root, solve_bordered, times
from jelicit.bliss._sampler.moves import Intervals

_STEP_SIZE = 0.5


class Trajectory(NamedTuple):
    """What NUTS reports of one trajectory."""

    acceptance_rate: Float[Array, ""]
    n_steps: Int[Array, ""]
    diverging: Bool[Array, ""]


def nuts_step(
    key: Array, design: Design, old: Intervals, reach: Array, noise: Array, depth: int = 3
) -> tuple[Intervals, Trajectory]:
    """Move the active intervals.

    `reach` is the anchor's typical distance: the nearer, the truer the metric and the shorter the
    move. `noise` is a guess at σ², which only shapes the metric. Neither may depend on `old`.
    """
    slots = len(old.active)
    normal_key, tree_key = jax.random.split(key)
    normals = jax.random.normal(normal_key, (4 * slots + 1,))
    distance = reach * jnp.exp(0.7 * normals[-1])
    moving = jnp.tile(old.active, 2)
    start = jnp.concatenate(from_ends(design, old.ends))
    anchor = start + distance * normals[: 2 * slots]
    curvature = _curvature(design, anchor, old.active, jnp.exp(old.log_tau)) / noise
    root = inverse_root(curvature + jnp.eye(2 * slots) / distance**2) * moving

    def position(whitened: Array) -> Array:
        return start + (whitened[:, None] * root).sum(axis=0)

    def potential(whitened: Array) -> Array:
        point = position(whitened)
        centre, extent = _fold(point)
        sites = {"centre": centre, "extent": extent, "tau": jnp.exp(old.log_tau)}
        with block():  # hides these sites from any model that the user is running
            density, _ = log_density(bliss_model, (design, old.active), {}, sites)
        return (((point - anchor) / distance) ** 2).sum() / 2 - density

    origin = jnp.zeros(2 * slots)
    momentum = normals[2 * slots : -1] * moving
    state = hmc_util.IntegratorState(origin, momentum, *jax.value_and_grad(potential)(origin))
    kinetic = hmc_util.euclidean_kinetic_energy
    _, leapfrog = hmc_util.velocity_verlet(potential, kinetic)
    inputs = leapfrog, kinetic, state, jnp.ones(2 * slots), _STEP_SIZE, tree_key
    tree = hmc_util.build_tree(*inputs, max_tree_depth=depth)
    ends = to_ends(design, *_fold(position(tree.z_proposal)))
    ends = jnp.where(jnp.isfinite(ends).all(), ends, old.ends)
    rate = jnp.nan_to_num(tree.sum_accept_probs / tree.num_proposals)
    return old._replace(ends=ends), Trajectory(rate, tree.num_proposals, tree.diverging)


def _fold(point: Float[Array, " 2*slot"]) -> tuple[Array, Array]:
    """Reflect centres into [0, 1] and extents at 0, so that trajectories bounce off the limits."""
    centre, extent = jnp.split(point, 2)
    return jnp.abs(centre - 2 * jnp.round(centre / 2)), jnp.abs(extent)


def _curvature(design: Design, point: Array, active: Bool[Array, " slot"], tau: Array) -> Array:
    """σ² times the Fisher information of centres and extents, with the heights profiled out."""
    # Reflecting the metric with the point keeps the move exact.
    (centre, extent), mirrors = jax.jvp(_fold, (point,), (jnp.ones_like(point),))
    ends = to_ends(design, centre, extent)
    gram = build_gram(design, ends)
    precision, _ = height_precision(design, gram, active, tau)
    _, _, root, explained = solve_bordered(normal_equations(design, gram, active, precision))
    heights = (root * explained[:, None]).sum(axis=0)

    # The fit changes with an end as the curve's value in that cell does.
    _, width, _ = locate(design, design.covariate[:, None], ends)
    rate = ((ends > 0) & (ends < 1)) * (heights * gram.scale)[:, None] / width
    cells = gram.taps.cell[:, :2].T.reshape(-1, 1)
    slopes = Taps(cells, rate.T.reshape(-1, 1, 1) * jnp.array([-1.0, 1.0]))
    shared = times(root * active, all_products(design.weighted, gram.taps, slopes))
    of_ends = all_products(design.weighted, slopes, slopes) - times(shared.T, shared)

    def to_sites(rows: Array) -> Array:
        low, high = jnp.split(rows, 2)
        return jnp.vstack([high - low, high + low]) * jnp.concatenate(mirrors)[:, None]

    return to_sites(to_sites(of_ends).T)
