"""From sufficient statistics to the standardised arrays that the model reads."""

from typing import NamedTuple

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jelicit._core.arrays import Floats
from jelicit.bliss._data.layout import Layout
from jelicit.bliss._data.moments import Moments
from jelicit.bliss._model.correction import Correction, Latent
from jelicit.bliss._model.priors import InitialPrior, noise_floor
from jelicit.bliss._model.running import POINT_BLOCK, Products, Running, Stretches, on_device
from jelicit.bliss._model.scaling import FixedEffects, Scaling, integrate_out_fixed_effects


class Design(eqx.Module):
    """All that the model needs to know of the data and the prior, on the unit scale."""

    first_cell: Int[Array, " slot"]  # of each covariate, of which there are no more than slots
    last_cell: Int[Array, " slot"]  # counted from the first
    stretches: Stretches | None
    observed: Products  # sets the prior's scales
    weighted: Products  # the likelihood's, with the intercept and scalars integrated out
    cross: Float[Array, " edge"]
    least_squares: Float[Array, " edge"]  # that an interval ending in each cell needs to vary
    response_squares: Float[Array, ""]
    n_observed: Float[Array, ""]
    noise_shape: Float[Array, ""]
    noise_rate: Float[Array, ""]
    usable: Bool[Array, " slot"]
    covariate: Int[Array, " slot"]
    least_half_length: Float[Array, " slot"]
    length_rate: Float[Array, " slot"]
    count_log_prior: Float[Array, " slot+1"]
    tau_freedom: Float[Array, " slot+1"]
    tau_log_peak: Float[Array, " slot+1"]  # the log density at zero
    prior: str = eqx.field(static=True)
    # With these, the rest is a Gaussian surrogate. A chain sets the latent state for its moves.
    correction: Correction | None = None
    latent: Latent | None = None


class Likelihood(NamedTuple):
    """The weighted rows, and how many rows' worth they say of σ."""

    moments: Moments
    weight: float


def running_of(layout: Layout, scaling: Scaling) -> Running:
    """The plan of the running integral on the unit scale."""
    widths = layout.widths / np.repeat(layout.spans, [len(grid) for grid in layout.grids])
    return Running.of(widths, (scaling.deviation * scaling.inverse_scale)[: layout.n_points])


def build_design(
    layout: Layout, observed: Moments, scaling: Scaling, likelihood: Likelihood, prior: InitialPrior
) -> tuple[Design, FixedEffects]:
    """Standardise, and integrate out the fixed effects."""
    weighted, points, inverse = likelihood.moments, layout.n_points, scaling.inverse_scale
    sizes = np.array([len(grid) for grid in layout.grids])
    running = running_of(layout, scaling)
    factored = points > POINT_BLOCK and observed.factored and weighted.factored

    def standardised(moments: Moments) -> Floats:
        scaled = moments.scaled(inverse)
        return scaled.products() if scaled.factored and not factored else scaled.spread

    offset = (weighted.mean - scaling.centre) * inverse
    spread, effects = integrate_out_fixed_effects(
        standardised(weighted), offset, weighted.weight, points, factored
    )
    response = spread.T @ spread[:, -1] if factored else spread[-1].copy()
    products = running.products(spread, factored)
    del spread
    is_same = weighted is observed and not layout.scalar_names
    scales = products if is_same else running.products(standardised(observed), factored)

    n_fixed = 1 + np.count_nonzero(inverse[points:-1])
    shape, rate = prior.noise()
    scalars = {
        "response_squares": response[-1],
        "n_observed": observed.weight,
        "noise_shape": shape + max(likelihood.weight - n_fixed, 0.0) / 2,
        "noise_rate": rate * inverse[-1] ** 2 + noise_floor(observed.weight),
    }
    arrays = jax.tree.map(np.float64, scalars) | prior.of_slots(layout)
    padding = 0, len(arrays["usable"]) - len(sizes)
    arrays["first_cell"] = np.pad(sizes.cumsum() - sizes, padding).astype(np.uint32)
    arrays["last_cell"] = np.pad(sizes - 1, padding).astype(np.uint32)
    arrays["cross"] = running.of_columns(response[:points])
    least = observed.weight * running.least_variance()
    arrays["least_squares"] = np.pad(least, (0, running.size - points))
    parts = {"observed": scales, "weighted": products, "stretches": running.stretches()}
    return Design(prior=prior.heights, **parts, **on_device(arrays)), effects
