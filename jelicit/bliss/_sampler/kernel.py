"""The transition kernel: a sweep of moves, exchanges between temperatures, then NUTS."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int
from numpyro.infer.mcmc import MCMCKernel

from jelicit._runtime.devices import device
from jelicit._runtime.edges import require_float64
from jelicit.bliss._model.correction import Latent
from jelicit.bliss._model.design import Design
from jelicit.bliss._model.evidence import height_ridge, log_evidence, noise_rate
from jelicit.bliss._model.model import bliss_model, from_ends
from jelicit.bliss._sampler.latent import refresh
from jelicit.bliss._sampler.moves import Intervals, score
from jelicit.bliss._sampler.nuts import Trajectory, nuts_step
from jelicit.bliss._sampler.plans import Plan, either, narrow_plan, wide_plan
from jelicit.bliss._sampler.sweep import Guesses, sweep

_ANNEALED_SHARE = 0.7
_TARGET_ACCEPTANCE = 0.7


class Chain(NamedTuple):
    """A ladder of replicas at falling powers of the evidence. Rung 0 is the sample.

    A chain that is not tempered has that rung alone.
    """

    i: Int[Array, ""]
    key_data: Array
    ladder: Intervals
    powers: Float[Array, " rung"]
    n_rungs: Int[Array, ""]
    rejections: Float[Array, " rung"]  # summed chances of refusing an exchange with the next rung
    num_warmup: Int[Array, ""]
    reach: Float[Array, ""]
    guesses: Guesses
    trajectory: Trajectory
    latent: Latent | None = None


class BlissState(NamedTuple):
    """A chain, with the fields that NumPyro reads."""

    z: dict[str, Array]
    rng_key: Array
    diverging: Bool[Array, ""]
    accept_prob: Float[Array, ""]
    num_steps: Int[Array, ""]
    chain: Chain


class BlissKernel(MCMCKernel):
    """Samples `bliss_model`, and which of its slots are active, under `numpyro.infer.MCMC`.

    The one model argument is a design from `make_design`. Run it in float64. Its extra fields
    ``diverging``, ``accept_prob`` and ``num_steps`` are those of the latest NUTS trajectory.
    """

    @property
    def model(self) -> Callable[..., None]:
        """`bliss_model`."""
        return bliss_model

    @property
    def sample_field(self) -> str:
        """The field of the state that holds the sites."""
        return "z"

    @property
    def default_fields(self) -> tuple[str, ...]:  # pyright: ignore[reportIncompatibleMethodOverride]
        """The fields that are always collected."""
        return "z", "diverging"

    def init(
        self, rng_key: Array, num_warmup: Any, init_params: Any, model_args: Any, model_kwargs: Any
    ) -> BlissState:
        """Start with scattered intervals. `init_params` is not used."""
        require_float64(0.0)
        design = _design(model_args, model_kwargs)

        def begin(key: Array) -> BlissState:
            return _for_numpyro(design, start(key, design, num_warmup), key)

        return (jax.vmap(begin) if _is_batch(rng_key) else begin)(rng_key)

    def sample(self, state: BlissState, model_args: Any, model_kwargs: Any) -> BlissState:
        """One iteration. Warm-up first anneals from the prior, then tunes NUTS."""
        design = _design(model_args, model_kwargs)
        slots = len(design.usable)
        plan = narrow_plan(slots) if device().is_host else wide_plan(slots, state.chain.i.size)
        plan = plan._replace(is_vmapped=plan.is_vmapped or _is_batch(state.rng_key))

        def step(state: BlissState) -> BlissState:
            rng_key, key = jax.random.split(state.rng_key)
            chain = state.chain._replace(key_data=jax.random.key_data(key))
            return _for_numpyro(design, iterate(plan, design, chain), rng_key)

        return (jax.vmap(step) if _is_batch(state.rng_key) else step)(state)


def start(key: Array, design: Design, num_warmup: int) -> Chain:
    """A chain whose intervals are scattered, and off unless their number is fixed."""
    start_key, key = jax.random.split(key)
    centre = jax.random.uniform(start_key, design.usable.shape)
    half_length = design.least_half_length + 1 / design.length_rate
    ends = centre[:, None] + jnp.array([-1.0, 1.0]) * half_length[:, None]
    active = design.usable & jnp.isinf(design.count_log_prior[0])
    return Chain(
        i=jnp.int64(0),
        key_data=jax.random.key_data(key),
        ladder=Intervals(ends[None], active[None], jnp.zeros(1)),
        powers=jnp.ones(1),
        n_rungs=jnp.int64(1),
        rejections=jnp.zeros(1),
        num_warmup=jnp.int64(num_warmup),
        reach=jnp.float64(0.005),
        guesses=Guesses(jnp.float64(1), jnp.float64(5)),
        trajectory=Trajectory(jnp.float64(_TARGET_ACCEPTANCE), jnp.int64(0), jnp.bool(False)),
    )


def iterate(plan: Plan, design: Design, chain: Chain) -> Chain:
    """One iteration of one chain."""
    key, sweep_key, swap_key, nuts_key = jax.random.split(
        jax.random.wrap_key_data(chain.key_data), 4
    )
    heat = jnp.maximum(1 - chain.i / (_ANNEALED_SHARE * chain.num_warmup + 1e-9), 0.0)
    design = replace(_with_noise(design, heat), latent=chain.latent)

    def swept(rung: Array | int) -> tuple[Intervals, Guesses, Array]:
        key, old = jax.random.fold_in(sweep_key, rung), rung_of(chain.ladder, rung)
        new = sweep(key, design, plan, old, chain.powers[rung], chain.guesses, chain.i)
        unexplained = jnp.exp(-jnp.maximum(new.log_evidence, 0.0) / design.noise_shape)
        noise = noise_rate(design, design.response_squares) * unexplained / design.noise_shape
        ridge = height_ridge(design, new.gram, new.intervals.active, jnp.float64(1))
        guesses = Guesses(noise, 0.9 * chain.guesses.ridge + 0.1 * ridge)
        return new.intervals, guesses, new.log_evidence

    ladder, guesses, evidence = _each_rung(swept, plan, chain)
    if len(chain.powers) > 1:
        source, rejections = _exchange_rungs(swap_key, chain, evidence)
        ladder, chain = rung_of(ladder, source), chain._replace(rejections=rejections)

    def with_nuts() -> tuple[Intervals, Trajectory, Array]:
        cold, trajectory = nuts_step(
            nuts_key, design, unmoved[0], chain.reach, chain.guesses.noise, plan.nuts_depth
        )
        if design.correction is not None:
            cold = _checked(jax.random.fold_in(swap_key, 0), design, unmoved[0], cold)
        miss = trajectory.acceptance_rate - _TARGET_ACCEPTANCE
        return cold, trajectory, jnp.minimum(chain.reach * jnp.exp(0.4 * miss), 0.05)

    unmoved = rung_of(ladder, 0), chain.trajectory, chain.reach
    is_due = (heat == 0) & (chain.i % plan.nuts_every == 0)
    cold, trajectory, reach = plan.unless(~is_due, with_nuts, unmoved)
    tuning = chain.i < chain.num_warmup
    if design.correction is not None:
        chain = chain._replace(latent=refresh(jax.random.fold_in(swap_key, 1), design, cold))
    return chain._replace(
        i=chain.i + 1,
        key_data=jax.random.key_data(key),
        ladder=with_row(ladder, 0, cold),
        reach=jnp.where(tuning, reach, chain.reach),
        guesses=either(tuning, rung_of(guesses, 0), chain.guesses),
        trajectory=trajectory,
    )


def _checked(key: Array, design: Design, old: Intervals, new: Intervals) -> Intervals:
    """NUTS is reversible on the surrogate, so its move is a proposal for the true density."""

    def log_ratio(intervals: Intervals) -> Array:
        scored = score(design, intervals)
        tau = jnp.exp(intervals.log_tau)
        return scored.log_evidence - log_evidence(design, scored.gram, intervals.active, tau)

    before, after = jax.lax.map(log_ratio, jax.tree.map(lambda *two: jnp.stack(two), old, new))
    return either(jnp.log(jax.random.uniform(key)) < after - before, new, old)


def rung_of[T](ladder: T, rung: Array | int) -> T:
    """One replica of a ladder."""
    return jax.tree.map(lambda leaf: leaf[rung], ladder)


def _each_rung(swept: Callable[[Array | int], Any], plan: Plan, chain: Chain) -> Any:
    """Stack the results for each rung. A CPU takes them in turn, and skips those not in use."""
    size = len(chain.powers)
    if size == 1:
        return jax.tree.map(lambda leaf: leaf[None], swept(0))
    if plan.is_vmapped:
        return jax.vmap(swept)(jnp.arange(size))
    unused = chain.ladder, Guesses(jnp.ones(size), jnp.ones(size)), jnp.zeros(size)
    return jax.lax.fori_loop(
        0, chain.n_rungs, lambda rung, stack: with_row(stack, rung, swept(rung)), unused
    )


def with_row[T](stack: T, index: Array | int, row: T) -> T:
    """A stack of pytrees, such as a ladder, with one of them replaced."""
    return jax.tree.map(
        lambda old, new: jax.lax.dynamic_update_index_in_dim(old, new, index, 0), stack, row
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
    key: Array, chain: Chain, evidence: Array
) -> tuple[Int[Array, " rung"], Float[Array, " rung"]]:
    """Offer even and odd neighbours an exchange in turn, which keeps replicas moving one way."""
    rung, powers = jnp.arange(len(chain.powers)), chain.powers
    log_ratio = (powers - jnp.roll(powers, -1)) * (jnp.roll(evidence, -1) - evidence)
    chance = jnp.nan_to_num(jnp.exp(jnp.minimum(log_ratio, 0.0))) * (rung + 1 < chain.n_rungs)
    up = ((rung + chain.i) % 2 == 0) & (jax.random.uniform(key, chance.shape) < chance)
    return rung + up - jnp.roll(up, 1).astype(int), chain.rejections + 1 - chance


def _for_numpyro(design: Design, chain: Chain, rng_key: Array) -> BlissState:
    ends, active, log_tau = rung_of(chain.ladder, 0)
    centre, extent = from_ends(design, ends)
    sites = {"centre": centre, "extent": extent, "tau": jnp.exp(log_tau), "active": active * 1}
    rate, steps, diverging = chain.trajectory
    return BlissState(sites, rng_key, diverging, rate, steps, chain)


def _design(model_args: Any, model_kwargs: Any) -> Design:
    return model_args[0] if model_args else model_kwargs["design"]


def _is_batch(key: Array) -> bool:
    return jnp.ndim(jax.random.key_data(key)) > 1
