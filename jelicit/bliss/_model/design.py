"""From sufficient statistics to the standardised arrays that the model reads."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jelicit._core.arrays import Floats
from jelicit._core.errors import JelicitError
from jelicit.bliss._data.layout import Layout
from jelicit.bliss._data.moments import MAX_FACTOR_ROWS, Moments

# The intercept and scalar coefficients have this prior precision, in units of 1/σ².
VAGUE_PRECISION = 1e-8
# σ² is inverse gamma: 1/σ² made just proper. Its rate keeps σ² above the rounding error of the
# residual sum of squares, whose effect on the evidence grows with n.
NOISE_SHAPE, NOISE_RATE, NOISE_RATE_PER_ROW = 0.02, 1e-10, 1e-14
# With an unknown number of intervals, P(K) ∝ COUNT_DECAY ** K.
COUNT_DECAY = 0.8
AUTO_LENGTH_RATE = 25.0

# Shapes are rounded up, so that similar problems share a compiled program.
_FEWEST_SLOTS, _SLOT_BLOCK, _POINT_BLOCK = 3, 5, 1024


class Products(eqx.Module):
    """Cross-products of the curves' running integrals, at the cell edges.

    `values` is the matrix, flattened with `stride`; or, if two-dimensional, a factor of it.
    """

    values: Float[Array, "..."]
    stride: Int[Array, ""]


class Design(eqx.Module):
    """All that the model needs to know of the data and the prior, on the unit scale."""

    edges: Float[Array, " edge"]
    cells_per_unit: Float[Array, ""]
    search_steps: Int[Array, ""]  # bisections that make up for the unevenness of the grids
    observed: Products  # sets the prior's scales
    weighted: Products  # the likelihood's, with the intercept and scalars integrated out
    cross: Float[Array, " edge"]
    response_squares: Float[Array, ""]
    n_observed: Float[Array, ""]
    noise_shape: Float[Array, ""]
    noise_rate: Float[Array, ""]
    least_variance: Float[Array, ""]
    usable: Bool[Array, " slot"]
    covariate: Float[Array, " slot"]
    least_half_length: Float[Array, " slot"]
    length_rate: Float[Array, " slot"]
    count_log_prior: Float[Array, " slot+1"]
    prior: str = eqx.field(static=True)


@dataclass(frozen=True)
class Scaling:
    """What leads from the unit scale back to the user's. It depends on the observed rows alone."""

    centre: Floats
    inverse_scale: Floats  # zero for a constant column, whose coefficient is then zero

    @classmethod
    def of(cls, layout: Layout, observed: Moments) -> "Scaling":
        """One scale for each functional covariate, each scalar covariate, and the response."""
        deviation = np.sqrt(observed.sums_of_squares().clip(0) / observed.weight)
        varies = deviation > 8 * np.finfo(float).eps * np.abs(observed.mean)
        if not varies[-1]:
            raise JelicitError("The response is constant; give rows whose responses differ.")
        for name, columns in zip(layout.covariate_names, layout.columns, strict=True):
            if not varies[columns].any():
                raise JelicitError(f"All curves of {name} are the same; give curves that differ.")
            deviation[columns] = np.sqrt(np.mean(deviation[columns] ** 2))
        return cls(observed.mean, varies / np.where(varies, deviation, 1.0))


@dataclass(frozen=True)
class FixedEffects:
    """The intercept and scalar coefficients given the rest, on the unit scale.

    With w the coefficient of each grid point, they are normal with mean `of_response −
    of_curves @ w` and covariance σ² `root @ root.T`.
    """

    of_response: Floats
    of_curves: Floats
    root: Floats


def build_design(
    layout: Layout,
    observed: Moments,
    weighted: Moments,
    slots: Sequence[int],
    count_is_fixed: bool,
    prior: str,
) -> tuple[Design, Scaling, FixedEffects]:
    """Standardise, and integrate out the fixed effects. `slots` has a count for each covariate."""
    scaling = Scaling.of(layout, observed)
    points = layout.n_points
    widths = np.diff(layout.unit_edges)
    size = _POINT_BLOCK * math.ceil(points / _POINT_BLOCK) + 1
    factored = points > _POINT_BLOCK and observed.factored and weighted.factored

    def standardised(moments: Moments) -> Floats:
        if factored:
            return moments.spread * scaling.inverse_scale
        products = moments.products()
        products *= scaling.inverse_scale
        products *= scaling.inverse_scale[:, None]
        return products

    spread = standardised(weighted)
    offset = (weighted.mean - scaling.centre) * scaling.inverse_scale
    fixed = _integrate_out_fixed_effects(spread, offset, weighted.weight, points, factored)
    spread, effects = fixed
    response = spread.T @ spread[:, -1] if factored else spread[-1].copy()
    likelihood = _running_products(spread, widths, size, factored)
    del fixed, spread
    if weighted is observed and not layout.scalar_names:
        scales = likelihood
    else:
        scales = _running_products(standardised(observed), widths, size, factored)

    n_fixed = 1 + np.count_nonzero(scaling.inverse_scale[points:-1])
    scalars = {
        "response_squares": response[-1],
        "n_observed": observed.weight,
        "noise_shape": NOISE_SHAPE + max(weighted.weight - n_fixed, 0.0) / 2,
        "noise_rate": (NOISE_RATE + NOISE_RATE_PER_ROW * observed.weight) * observed.weight,
        "least_variance": 1e-14 * len(layout.grids) ** 2,
    }
    arrays = jax.tree.map(np.float64, scalars) | _slot_priors(layout, slots, count_is_fixed)
    arrays["edges"] = _padded(layout.unit_edges, size, len(layout.grids) + 1.0)
    arrays["cells_per_unit"] = np.float64(points / len(layout.grids))
    stray = np.abs(layout.unit_edges * arrays["cells_per_unit"] - np.arange(points + 1)).max()
    arrays["search_steps"] = np.int64((int(stray) + 1).bit_length() + 1)
    arrays["cross"] = _padded(np.append(0.0, np.cumsum(response[:points] * widths)), size)
    design = Design(observed=scales, weighted=likelihood, prior=prior, **_on_device(arrays))
    return design, scaling, effects


def _integrate_out_fixed_effects(
    spread: Floats, offset: Floats, weight: float, points: int, factored: bool
) -> tuple[Floats, FixedEffects]:
    """Take the regression on the intercept and scalars out of the weighted cross-products."""
    scalars = slice(points, -1)
    # The intercept's prior is flat to any positive weight, so centring has removed it already.
    with_scalars = spread[:, scalars].T @ spread if factored else spread[scalars].copy()
    precision = with_scalars[:, scalars] + VAGUE_PRECISION * np.eye(len(with_scalars))
    values, vectors = np.linalg.eigh(precision)
    root = vectors / np.sqrt(values.clip(VAGUE_PRECISION))
    explained = root.T @ with_scalars
    slopes = root @ explained
    if factored:
        spread = np.vstack([spread - spread[:, scalars] @ slopes, VAGUE_PRECISION**0.5 * slopes])
    elif len(explained):
        spread -= explained.T @ explained

    intercept = (offset - offset[scalars] @ slopes) * (weight > 0)
    regression = np.vstack([intercept, slopes])
    first_row = [(weight + VAGUE_PRECISION) ** -0.5, -offset[scalars] @ root]
    joint_root = np.block([first_row, [np.zeros((len(root), 1)), root]])
    return spread, FixedEffects(regression[:, -1], regression[:, :points], joint_root)


def _running_products(spread: Floats, widths: Floats, size: int, factored: bool) -> Products:
    points = len(widths)
    if factored:
        block = MAX_FACTOR_ROWS // 2
        values = np.zeros((size, block * max(math.ceil(len(spread) / block), 1)))
        values[1 : points + 1, : len(spread)] = np.cumsum(spread[:, :points] * widths, axis=1).T
    else:
        values = _aligned_zeros(size**2)
        matrix = values[: (points + 1) ** 2].reshape(points + 1, points + 1)[1:, 1:]
        np.multiply(spread[:points, :points], widths, out=matrix)
        matrix *= widths[:, None]
        np.cumsum(matrix, axis=0, out=matrix)
        np.cumsum(matrix, axis=1, out=matrix)
    return Products(*_on_device((values, np.uint32(points + 1))))


def _slot_priors(layout: Layout, slots: Sequence[int], fixed: bool) -> dict[str, np.ndarray]:
    total = sum(slots)
    size = _FEWEST_SLOTS if total <= _FEWEST_SLOTS else _SLOT_BLOCK * math.ceil(total / _SLOT_BLOCK)
    covariate = _padded(np.repeat(np.arange(len(slots)), slots), size)
    spacing = np.array([np.median(np.diff(grid)) for grid in layout.grids]) / layout.spans
    rates = 5.0 * np.array(slots) if fixed else np.full(len(slots), AUTO_LENGTH_RATE)
    counts = np.arange(total + 1)
    if fixed:
        log_prior = np.where(counts == total, 0.0, -np.inf)
    else:
        arrangements = np.array([math.comb(total, count) for count in counts], dtype=float)
        log_prior = np.log(COUNT_DECAY**counts / (COUNT_DECAY**counts).sum() / arrangements)
    return {
        "usable": np.arange(size) < total,
        "covariate": covariate.astype(float),
        "least_half_length": spacing[covariate] / 2,
        "length_rate": rates[covariate],
        "count_log_prior": _padded(log_prior, size + 1, -np.inf),
    }


def _padded(values: np.ndarray, size: int, fill: float = 0) -> np.ndarray:
    return np.pad(values, (0, size - len(values)), constant_values=fill)


def _aligned_zeros(size: int) -> Floats:
    """XLA adopts an aligned array without a copy, so padding that is never touched is free."""
    values = np.zeros(size + 8)
    return values[-values.ctypes.data % 64 // 8 :][:size]


def _on_device(arrays: Any) -> Any:
    return jax.device_put(arrays, may_alias=True)
