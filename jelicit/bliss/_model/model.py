"""The collapsed Bliss model, in NumPyro."""

from typing import Any

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jaxtyping import Array, Bool, Float

from jelicit._runtime.edges import require_float64
from jelicit.bliss._model.design import Design
from jelicit.bliss._model.evidence import build_gram, log_evidence


def bliss_model(design: Design, active: Bool[Array, " slot"] | None = None) -> None:
    """The Bliss model with the intercept, scalar coefficients, heights and σ² integrated out.

    Its sites are ``centre`` and ``extent``, one value a slot, and ``tau``, the scale of the
    heights under the adaptive prior. Slot k covers ``centre ± (least half-length + extent)`` of
    the unit domain, on which the grid points are evenly spaced.
    The factor ``evidence`` is the collapsed, weighted likelihood.

    Parameters
    ----------
    design
        From `make_design`.
    active
        Which slots hold an interval; all, by default. `BlissKernel` samples it.
    """
    require_float64(0.0)
    active = design.usable if active is None else active
    with numpyro.plate("slot", len(active)):
        centre = jnp.asarray(numpyro.sample("centre", _centre_prior()))
        extent = jnp.asarray(numpyro.sample("extent", _extent_prior(design)))
    tau = jnp.asarray(numpyro.sample("tau", _tau_prior(design, active.sum())))
    gram = build_gram(design, to_ends(design, centre, extent))
    numpyro.factor("evidence", log_evidence(design, gram, active, tau))


def to_ends(design: Design, centre: Array, extent: Array) -> Float[Array, "slot 2"]:
    """The ends of each interval, before they are cut to the domain."""
    half_length = design.least_half_length + extent
    return jnp.stack([centre - half_length, centre + half_length], axis=-1)


def from_ends(design: Design, ends: Float[Array, "slot 2"]) -> tuple[Array, Array]:
    """The model's ``centre`` and ``extent``."""
    low, high = ends[..., 0], ends[..., 1]
    return (low + high) / 2, (high - low) / 2 - design.least_half_length


def interval_log_prior(
    design: Design, low: Array, high: Array, slot: Array | slice = slice(None)
) -> Float[Array, "..."]:
    """The prior density of each slot's two ends, or of many candidates for one `slot`."""
    centre, extent = (low + high) / 2, (high - low) / 2 - design.least_half_length[slot]
    density = _centre_prior().log_prob(centre) + _extent_prior(design, slot).log_prob(extent)
    inside = (centre >= 0) & (centre <= 1) & (extent >= 0)
    return jnp.where(inside, density - jnp.log(2.0), -jnp.inf)


def log_prior(design: Design, ends: Array, active: Array, log_tau: Array) -> Float[Array, ""]:
    """The prior density of the active intervals' ends, of which slots are active, and of log τ."""
    intervals = jnp.where(active, interval_log_prior(design, *ends.T), 0.0).sum()
    return intervals + count_and_tau_log_prior(design, active.sum(), log_tau)


def count_and_tau_log_prior(design: Design, count: Array, log_tau: Array) -> Array:
    """The prior density of log τ and one choice of `count` active slots."""
    tau = _tau_prior(design, count).log_prob(jnp.exp(log_tau)) + log_tau
    return design.count_log_prior[count] + tau


def _tau_prior(design: Design, count: Array) -> dist.Distribution:
    return _HalfT(design.tau_freedom[count], design.tau_log_peak[count])


def _centre_prior() -> dist.Distribution:
    return dist.Uniform(0.0, 1.0, validate_args=False)


def _extent_prior(design: Design, slot: Array | slice = slice(None)) -> dist.Distribution:
    return dist.Exponential(design.length_rate[slot], validate_args=False)


class _HalfT(dist.Distribution):
    """Half of a Student t. NumPyro's would compute its normaliser again in every move."""

    support = dist.constraints.positive  # pyright: ignore
    pytree_data_fields = ("freedom", "log_peak")

    def __init__(self, freedom: Array, log_peak: Array) -> None:
        self.freedom, self.log_peak = freedom, log_peak
        super().__init__(validate_args=False)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Array:
        return jnp.abs(jax.random.t(key, self.freedom, sample_shape))

    def log_prob(self, value: Any, intermediates: Any = None) -> Array:
        return self.log_peak - (self.freedom + 1) / 2 * jnp.log1p(value**2 / self.freedom)
