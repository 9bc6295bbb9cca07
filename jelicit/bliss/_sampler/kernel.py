"""The transition kernel: relocation and its kin, exchanges between temperatures, then NUTS."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int
from numpyro.infer.mcmc import MCMCKernel

from jelicit._core.tracing import Numbers
from jelicit.bliss._model.design import Design
from jelicit.bliss._model.evidence import build_gram, height_precision, noise_rate
from jelicit.bliss._model.model import from_ends
from jelicit.bliss._sampler.moves import Intervals, score, sweep
from jelicit.bliss._sampler.nuts import Trajectory, nuts_step

MAX_RUNGS = 32
BLOCK = 125  # iterations in one compiled call; short, so that Ctrl-C is prompt
_ANNEALED_SHARE = 0.7
_TARGET_ACCEPTANCE = 0.7


class BlissState(NamedTuple):
    """One chain: a ladder of replicas at falling powers of the evidence. Rung 0 is the sample."""

    z: dict[str, Array]
    i: Int[Array, ""]
    rng_key: Array
    ladder: Intervals
    powers: Float[Array, " rung"]
    n_rungs: Int[Array, ""]
    rejections: Float[Array, " rung"]  # summed chances of refusing an exchange with the next rung
    num_warmup: Int[Array, ""]
    reach: Float[Array, ""]
    noise: Float[Array, ""]
    trajectory: Trajectory


class Trace(NamedTuple):
    """What is recorded of each iteration, on the unit scale."""

    ends: Numbers
    active: Numbers
    tau: Numbers
    scale: Numbers
    gram: Numbers
    cross: Numbers
    prior_precision: Numbers
    acceptance_rate: Numbers
    n_steps: Numbers


class BlissKernel(MCMCKernel):
    """Samples `bliss_model`, and which of its slots are active, under `numpyro.infer.MCMC`.

    The one model argument is a design from `make_design`. Run it in float64.
    """

    @property
    def sample_field(self) -> str:
        """The field of the state that holds the sites."""
        return "z"

    def init(
        self, rng_key: Array, num_warmup: Any, init_params: Any, model_args: Any, model_kwargs: Any
    ) -> BlissState:
        """Start with scattered intervals. `init_params` is not used."""
        if jnp.ndim(jax.random.key_data(rng_key)) > 1:
            return jax.vmap(lambda key: self.init(key, num_warmup, None, model_args, {}))(rng_key)
        design: Design = model_args[0]
        start_key, rng_key = jax.random.split(rng_key)
        centre = jax.random.uniform(start_key, design.usable.shape)
        half_length = design.least_half_length + 1 / design.length_rate
        ends = centre[:, None] + jnp.array([-1.0, 1.0]) * half_length[:, None]
        start = Intervals(ends, design.usable & jnp.isinf(design.count_log_prior[0]), jnp.zeros(()))
        return BlissState(
            z=_sites(design, start),
            i=jnp.int64(0),
            rng_key=rng_key,
            ladder=jax.tree.map(lambda leaf: jnp.repeat(leaf[None], MAX_RUNGS, axis=0), start),
            powers=jnp.ones(MAX_RUNGS),
            n_rungs=jnp.int64(1),
            rejections=jnp.zeros(MAX_RUNGS),
            num_warmup=jnp.int64(num_warmup),
            reach=jnp.float64(0.005),
            noise=jnp.float64(1),
            trajectory=Trajectory(jnp.float64(_TARGET_ACCEPTANCE), jnp.int64(0)),
        )

    def sample(self, state: BlissState, model_args: Any, model_kwargs: Any) -> BlissState:
        """One iteration. Warm-up first anneals from the prior, then tunes NUTS."""
        rng_key, sweep_key, swap_key, nuts_key = jax.random.split(state.rng_key, 4)
        heat = jnp.maximum(1 - state.i / (_ANNEALED_SHARE * state.num_warmup + 1e-9), 0.0)
        design, powers = _with_noise(model_args[0], heat), state.powers

        def sweep_rung(rung: Array, carry: tuple[Intervals, Array]) -> tuple[Intervals, Array]:
            start = score(design, rung_of(carry[0], rung))
            end = sweep(
                jax.random.fold_in(sweep_key, rung), design, start, powers[rung], state.noise
            )
            return _with_rung(carry, rung, (end.intervals, end.log_evidence))

        carry = jax.lax.fori_loop(
            0, state.n_rungs, sweep_rung, (state.ladder, jnp.zeros(MAX_RUNGS))
        )
        source, rejections = _exchange_rungs(swap_key, state, powers, carry[1])
        ladder, evidence = jax.tree.map(lambda leaf: leaf[source], carry)

        cold, trajectory = jax.lax.cond(
            heat == 0,
            lambda cold: nuts_step(nuts_key, design, cold, state.reach, state.noise),
            lambda cold: (cold, state.trajectory),
            rung_of(ladder, 0),
        )
        tuning = state.i < state.num_warmup
        reach = state.reach * jnp.exp(0.2 * (trajectory.acceptance_rate - _TARGET_ACCEPTANCE))
        unexplained = jnp.exp(-jnp.maximum(evidence[0], 0.0) / design.noise_shape)
        noise = noise_rate(design, design.response_squares) * unexplained / design.noise_shape
        return state._replace(
            z=_sites(design, cold),
            i=state.i + 1,
            rng_key=rng_key,
            ladder=_with_rung(ladder, 0, cold),
            rejections=state.rejections + rejections,
            reach=jnp.where(tuning, jnp.minimum(reach, 0.05), state.reach),
            noise=jnp.where(tuning, noise, state.noise),
            trajectory=trajectory,
        )


def advance(design: Design, state: BlissState) -> tuple[BlissState, Trace]:
    """One block of iterations of one chain: pure, and free of host callbacks."""

    def iterate(state: BlissState, _: None) -> tuple[BlissState, Trace]:
        state = BlissKernel().sample(state, (design,), {})
        ends, active, log_tau = rung_of(state.ladder, 0)
        gram, tau = build_gram(design, ends), jnp.exp(log_tau)
        precision = height_precision(design, gram, active, tau)[0]
        parts = (gram.scale, gram.weighted, gram.cross, precision)
        return state, Trace(ends, active, tau, *parts, *state.trajectory)

    state = state._replace(rng_key=jax.random.wrap_key_data(state.rng_key))
    state, trace = jax.lax.scan(iterate, state, length=BLOCK)
    return state._replace(rng_key=jax.random.key_data(state.rng_key)), trace


def rung_of(ladder: Intervals, rung: Array | int) -> Intervals:
    """One replica of a ladder."""
    return jax.tree.map(lambda leaf: leaf[rung], ladder)


def _with_rung(ladder: Any, rung: Array | int, replica: Any) -> Any:
    return jax.tree.map(
        lambda old, new: jax.lax.dynamic_update_index_in_dim(old, new, rung, 0), ladder, replica
    )


def _with_noise(design: Design, heat: Array) -> Design:
    """The design as if noise were added to y: enough to drown it at heat 1, none at heat 0.

    Unlike a power of the evidence, this keeps the cost of an interval, so that chains meet the
    sparsest fit first. The heat falls fastest at the end, where few data sets still feel it.
    """
    drowning = design.noise_rate + design.response_squares * (1 + design.noise_shape) / 20
    rate = design.noise_rate * (drowning / design.noise_rate) ** (heat * (2 - heat))
    return eqx.tree_at(lambda old: old.noise_rate, design, rate)


def _exchange_rungs(
    key: Array, state: BlissState, powers: Array, evidence: Array
) -> tuple[Int[Array, " rung"], Float[Array, " rung"]]:
    """Offer even and odd neighbours an exchange in turn, which keeps replicas moving one way."""
    rung = jnp.arange(MAX_RUNGS)
    log_ratio = (powers - jnp.roll(powers, -1)) * (jnp.roll(evidence, -1) - evidence)
    chance = jnp.nan_to_num(jnp.exp(jnp.minimum(log_ratio, 0.0))) * (rung + 1 < state.n_rungs)
    up = ((rung + state.i) % 2 == 0) & (jax.random.uniform(key, chance.shape) < chance)
    return rung + up - jnp.roll(up, 1).astype(int), 1 - chance


def _sites(design: Design, intervals: Intervals) -> dict[str, Array]:
    centre, extent = from_ends(design, intervals.ends)
    tau = jnp.exp(intervals.log_tau)
    return {"centre": centre, "extent": extent, "tau": tau, "active": intervals.active}
