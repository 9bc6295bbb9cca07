"""R-hat and ESS on JAX's default device, where the draws of β on the grid are also made."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtri
from jax.scipy.stats import rankdata
from jaxtyping import Array, Float
from numpy.typing import NDArray

from jelicit._core.arrays import Floats
from jelicit._numerics.grids import cell_edges
from jelicit.bliss._posterior.diagnostics import of_scores
from jelicit.bliss._posterior.draws import Steps

WIDTH = 64  # quantities in one call, so that every grid shares a compiled program


def diagnose_on_gpu(values: Floats) -> Floats:
    """`rhat_and_ess`, as two rows."""
    return np.asarray(diagnose(_there(values)))


def diagnose_beta_on_gpu(steps: Steps, covariate: int, indices: NDArray[np.intp]) -> Floats:
    """`diagnose_on_gpu` for `Coefficient.draws_at_indices`, which never exist on the host."""
    grid = steps.layout.grids[covariate]
    edges, varies = cell_edges(grid), steps.varies[steps.layout.columns[covariate]]
    drawn = _there(
        (steps.start, steps.stop, steps.active & (steps.covariate == covariate), steps.height)
    )
    padded = np.pad(indices, (0, -len(indices) % WIDTH), mode="edge").reshape(-1, WIDTH)
    parts = [diagnose_beta(*drawn, grid[at], edges[at], edges[at + 1], varies[at]) for at in padded]
    return np.concatenate(parts, axis=1)[:, : len(indices)]


@jax.jit
def diagnose(values: Float[Array, "chain draw quantity"]) -> Float[Array, "2 quantity"]:
    """R-hat and ESS; NaN for a constant quantity."""
    chains, length, count = values.shape
    rows = jnp.moveaxis(values, -1, 0)
    halves = jnp.stack([rows[..., : length // 2], rows[..., -(length // 2) :]], axis=2)
    halves = halves.reshape(count, -1)
    distances = jnp.abs(halves - jnp.median(halves, axis=1, keepdims=True))
    ranks = rankdata(jnp.vstack([halves, distances]), axis=1)
    bulk, tails = jnp.split(ndtri((ranks - 3 / 8) / (halves.shape[1] + 1 / 4)), 2)
    found = jnp.stack(of_scores(jnp, jnp.fft, bulk, tails, chains))
    return jnp.where((values != values[0, 0]).any(axis=(0, 1)), found, jnp.nan)


@jax.jit
def diagnose_beta(
    start: Array, stop: Array, active: Array, height: Array, *cells: Float[Array, " point"]
) -> Float[Array, "2 point"]:
    """`cells` are the grid points, their cells' lower and upper edges, and whether they vary."""
    points, lower, upper, varies = cells
    # Cutting from each interval what earlier ones cover leaves their union in disjoint pieces.
    first, second = start[..., :, None], start[..., None, :]
    earlier = (second < first) | ((second == first) & np.tri(start.shape[-1], k=-1, dtype=bool))
    reach = jnp.where(earlier & active[..., None, :], stop[..., None, :], -jnp.inf).max(axis=-1)

    def overlap(low: Array) -> Array:
        lengths = jnp.minimum(stop[..., None], upper) - jnp.maximum(low[..., None], lower)
        return lengths.clip(0) * active[..., None]

    inside = (active[..., None] & (start[..., None] <= points) & (points <= stop[..., None])).any(
        -2
    )
    area = (overlap(start) * height[..., None]).sum(axis=-2)
    covered = overlap(jnp.maximum(start, reach)).sum(axis=-2)
    return diagnose(jnp.where(inside & varies & (covered > 0), area / covered, 0.0))


def _there[T](arrays: T) -> T:
    return jax.device_put(arrays, jax.local_devices()[0])
