"""The run of one fit: rounds that double until they pass, on chains that are tempered if stuck."""

import functools
import math
from collections.abc import Callable

import jax
import numpy as np
from jaxtyping import Array

from jelicit._core.progress import Progress
from jelicit.bliss._model.design import Design
from jelicit.bliss._sampler.kernel import BLOCK, MAX_RUNGS, BlissKernel, BlissState, Trace
from jelicit.bliss._sampler.lockstep import Sampling

WARMUP = 4 * BLOCK
_FIRST_ROUND, _KEPT_PER_ROUND = 1000, 2000
# Plain chains get this long, and go on only while they promise to be done within the limit.
# Tempering costs about ten times as much an iteration, so it is for chains that are stuck.
_PLAIN_TRIAL, _PLAIN_LIMIT = 4000, 200_000
# The hottest rung sees at most this many rows' worth of evidence.
_HOTTEST_ROWS, _HOTTEST_POWER = 1000.0, 0.3
_FIRST_RUNGS = 12
_RUNGS_PER_REJECTION = 2.0


class Chains:
    """Independent chains on one design."""

    def __init__(self, design: Design, key: Array, count: int) -> None:
        self._design = design
        self.state: BlissState = jax.device_get(_start(key, design, count))

    @property
    def n_rungs(self) -> int:
        """Temperatures in each chain's ladder."""
        return int(self.state.n_rungs[0])

    def run(self, blocks: int, thin: int, on_block: Callable[[], object]) -> Sampling[Trace]:
        """Advance every chain, and return each `thin`-th iteration as (chain, draw, ...) arrays."""
        kept = []
        for block in range(blocks):
            self.state, trace = yield self._design, self.state
            first = -(block * BLOCK + 1) % thin
            kept.append(Trace(*(field[:, first::thin].copy() for field in trace)))
            on_block()
        return _join(kept)

    def start_tempering(self, lowest_power: float) -> None:
        """Give each chain a geometric ladder, and warm it up afresh."""
        self._set_ladder(lowest_power ** np.linspace(0, 1, _FIRST_RUNGS))
        self.state = self.state._replace(i=np.zeros_like(self.state.i))

    def respace_ladder(self) -> None:
        """Place the rungs so that about half of all exchanges are accepted (Syed et al., 2022)."""
        count = self.n_rungs
        rejections = self.state.rejections.mean(axis=0)
        # The last rung has no neighbour, so its entry counts the iterations.
        barrier = np.append(0.0, np.cumsum(rejections[: count - 1] / rejections[-1] + 1e-6))
        rungs = int(np.clip(round(_RUNGS_PER_REJECTION * barrier[-1]) + 1, 2, MAX_RUNGS))
        spots = np.linspace(0, barrier[-1], rungs)
        self._set_ladder(np.exp(np.interp(spots, barrier, np.log(self.state.powers[0, :count]))))

    def _set_ladder(self, powers: np.ndarray) -> None:
        state = self.state
        padded = np.pad(powers, (0, MAX_RUNGS - len(powers)), mode="edge")
        gaps = np.abs(np.log(padded[:, None] / np.asarray(state.powers[0, : self.n_rungs])))
        self.state = state._replace(
            ladder=jax.tree.map(lambda leaf: leaf[:, gaps.argmin(axis=1)], state.ladder),
            powers=np.broadcast_to(padded, state.powers.shape),
            n_rungs=np.full_like(state.n_rungs, len(powers)),
            rejections=np.zeros_like(state.rejections),
        )


def sample_until[T](
    judge: Callable[[Trace, int], T | float],
    chains: Chains,
    rows: float,
    max_draws: int,
    progress: bool,
) -> Sampling[T]:
    """Sample until `judge`, given the draws and the iterations so far, returns a result.

    Otherwise it returns how many times too short the run seems. It sees the last two rounds only,
    so the share that is left out as burn-in grows with the run.
    """
    with Progress(desc="Sampling", total=0, delay=1, disable=not progress, leave=False) as bar:

        def run(length: int, thin: int = 1) -> Sampling[Trace]:
            blocks = math.ceil(length / BLOCK)
            bar.total += blocks * BLOCK
            return chains.run(blocks, thin, lambda: bar.update(BLOCK))

        yield from run(WARMUP)
        done, planned, thin, rounds = 0, _FIRST_ROUND, 1, list[Trace]()
        while True:
            length, last_thin = min(planned, max_draws - done), thin
            thin = planned // min(planned, _KEPT_PER_ROUND)
            rounds = [_select(trace, slice(None, None, thin // last_thin)) for trace in rounds[-1:]]
            rounds.append(_select((yield from run(length, thin)), slice(length // thin)))
            done += length
            found = judge(_join(rounds), done)
            if not isinstance(found, float):
                return found  # pyright: ignore[reportReturnType]

            planned *= len(rounds)
            stuck = done >= _PLAIN_TRIAL and done * found > _PLAIN_LIMIT
            if chains.n_rungs > 1:
                chains.respace_ladder()
            elif stuck and max_draws - done >= 2 * _FIRST_ROUND:
                bar.set_description("Sampling with tempering", refresh=False)
                chains.start_tempering(min(_HOTTEST_POWER, _HOTTEST_ROWS / max(rows, 1.0)))
                for _ in range(2):
                    yield from run(WARMUP)
                    chains.respace_ladder()
                planned, thin, rounds = _FIRST_ROUND, 1, []


def _select(trace: Trace, draws: slice) -> Trace:
    return Trace(*(field[:, draws] for field in trace))


def _join(traces: list[Trace]) -> Trace:
    return Trace(*(np.concatenate(fields, axis=1) for fields in zip(*traces, strict=True)))


@functools.partial(jax.jit, static_argnames="count")
def _start(key: Array, design: Design, count: int) -> BlissState:
    state = BlissKernel().init(jax.random.split(key, count), WARMUP, None, (design,), {})
    return state._replace(rng_key=jax.random.key_data(state.rng_key))
