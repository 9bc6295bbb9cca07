"""The run of one fit: rounds that grow until they pass, or until the budget is spent."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Literal, NamedTuple

import jax
import numpy as np
from jaxtyping import Array

from jelicit._core.progress import Progress
from jelicit._runtime.devices import DeviceChoice
from jelicit.bliss._model.design import Design
from jelicit.bliss._sampler.budget import Budget, Ending
from jelicit.bliss._sampler.kernel import Chain, start
from jelicit.bliss._sampler.plans import core_seconds
from jelicit.bliss._sampler.requests import Request, Sampling
from jelicit.bliss._sampler.trace import Trace

WARMUP, _FIRST_ROUND = 250, 1000
_RETUNING = 50
_FEWEST_ITERATIONS = 100  # however short the time
# Plain chains get this long, and go on only while they promise to be done within the limit.
# Tempering costs about ten times as much an iteration, so it is for chains that are stuck.
_PLAIN_TRIAL, _PLAIN_LIMIT = 4000, 200_000
# The hottest rung sees at most this many rows' worth of evidence.
_HOTTEST_ROWS, _HOTTEST_POWER = 1000.0, 0.3
_FIRST_RUNGS, _MOST_RUNGS = 12, 32
_RUNGS_PER_REJECTION = 2.0


class Chains:
    """Independent chains on one design."""

    def __init__(
        self, design: Design, key: Array, count: int, device: DeviceChoice = "cpu"
    ) -> None:
        self._design = design
        self._device: DeviceChoice = device
        self.state: Chain = jax.tree.map(np.asarray, _start(key, design, count))
        self.on_gpu = False

    @property
    def n_rungs(self) -> int:
        """Temperatures in each chain's ladder."""
        return int(self.state.n_rungs[0])

    @property
    def cost(self) -> float:
        """About how long one core takes for an iteration of one chain."""
        return core_seconds(self._design) * self.n_rungs

    def run(
        self, draws: int, thin: int, report: Callable[[float], object] = lambda _: None
    ) -> Sampling[Trace]:
        """Advance every chain, and return each `thin`-th iteration as (chain, draw, ...) arrays."""
        request = Request(self._design, self.state, draws, thin, self._device, report)
        self.state, trace, self.on_gpu = yield request
        return trace

    @property
    def can_temper(self) -> bool:
        """A corrected chain has one latent state, which its rungs could not share."""
        return self._design.correction is None

    def move_to(self, design: Design, anneal: bool = False) -> None:
        """Go on from where the chains are, on another design with as many slots."""
        count = len(self.state.i)
        latent = jax.tree.map(lambda leaf: np.repeat([leaf], count, axis=0), design.latent)
        done = WARMUP if latent else 0 if anneal else WARMUP - _RETUNING
        self.state = self.state._replace(i=np.full_like(self.state.i, done), latent=latent)
        self._design = replace(design, latent=None)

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
        rungs = int(np.clip(round(_RUNGS_PER_REJECTION * barrier[-1]) + 1, 2, _MOST_RUNGS))
        spots = np.linspace(0, barrier[-1], rungs)
        self._set_ladder(np.exp(np.interp(spots, barrier, np.log(self.state.powers[0, :count]))))

    def _set_ladder(self, powers: np.ndarray) -> None:
        state = self.state
        padded = np.pad(powers, (0, _MOST_RUNGS - len(powers)), mode="edge")
        gaps = np.abs(np.log(padded[:, None] / np.asarray(state.powers[0, : self.n_rungs])))
        self.state = state._replace(
            ladder=jax.tree.map(lambda leaf: leaf[:, gaps.argmin(axis=1)], state.ladder),
            powers=np.tile(padded, (len(state.i), 1)),
            n_rungs=np.full_like(state.n_rungs, len(powers)),
            rejections=np.zeros((len(state.i), _MOST_RUNGS)),
        )


class Round[T](NamedTuple):
    """What a judge makes of the draws so far."""

    shortfalls: list[float]  # for each kind of quantity, how many times too short the run seems
    conclude: Callable[[Ending, int, int], T]  # given the iterations and the temperatures


class Run[T]:
    """Samples until the `judge` is content, and can be concluded after any round."""

    def __init__(
        self,
        chains: Chains,
        judge: Callable[[Trace], Round[T]],
        budget: Budget,
        kept_draws: int,
        bar: Progress,
    ) -> None:
        self._chains, self._judge, self._budget, self._bar = chains, judge, budget, bar
        self._kept_draws = kept_draws
        self._done = 0
        self._latest: tuple[Round[T], int, int] | None = None

    def until_converged(self, rows: float) -> Sampling[T]:
        """Plain chains and then, if they are stuck and the budget allows, tempered ones."""
        chains, budget = self._chains, self._budget
        try:
            yield from self._advance(2, WARMUP // 2)
            ending = yield from self._rounds()
            if ending == "stuck":
                self._bar.set_description("Sampling with tempering", refresh=False)
                chains.start_tempering(min(_HOTTEST_POWER, _HOTTEST_ROWS / max(rows, 1.0)))
                for _ in range(2):
                    yield from self._advance(2, WARMUP // 2)
                    chains.respace_ladder()
                ending = yield from self._rounds()
        except KeyboardInterrupt:
            if self._latest is None or not budget.keeps_rounds:
                raise
            ending = "interrupt"
        assert self._latest is not None
        assert ending != "stuck"
        found, iterations, rungs = self._latest
        return found.conclude(ending, iterations, rungs)

    def _rounds(self) -> Sampling[Ending | Literal["stuck"]]:
        """Judge at 1,000, 1,500, 2,000, 3,000, … iterations, skipping those that seem too soon."""
        chains, budget = self._chains, self._budget
        rival, traces = self._latest, list[Trace]()
        length, thin, goal = 0, 1, _FIRST_ROUND  # iterations since warm-up
        while True:
            reachable = min(goal, length + budget.iterations_left(self._done, chains.cost))
            while reachable > thin * self._kept_draws:
                traces = [Trace.join(traces).select(slice(1, None, 2))] if traces else []
                thin *= 2
            while length < goal:
                least = 0 if length else _FEWEST_ITERATIONS
                draws = budget.allows(goal - length, self._done, chains.cost, least) // thin
                if not draws:
                    break
                traces.append((yield from self._advance(draws, thin)))
                length += draws * thin
                self._done += draws * thin
            # A longer run leaves out more of its start.
            burn_in = length // 8 // thin if length > _PLAIN_TRIAL else 0
            found = self._judge(Trace.join(traces).select(slice(burn_in, None)))
            worst = max(found.shortfalls)
            is_best = rival is None or worst < max(rival[0].shortfalls)
            self._latest = (found, self._done, chains.n_rungs) if is_best else rival
            if worst <= 1:
                return "converged"
            left = budget.iterations_left(self._done, chains.cost)
            if length + thin <= goal or left < thin:
                return budget.limit(self._done + thin)
            if length >= _PLAIN_TRIAL and (ending := self._give_up(found, length, left)):
                return ending
            if chains.n_rungs > 1:
                chains.respace_ladder()
            while goal < length * np.clip(0.8 * worst, 1.1, 2.4):
                goal = _next_goal(goal)

    def _give_up(
        self, found: Round[T], length: int, left: float
    ) -> Ending | Literal["stuck"] | None:
        """Whether the chains need far more iterations than they may have."""
        chains, budget = self._chains, self._budget
        needed = [length * shortfall for shortfall in found.shortfalls if shortfall > 1]
        if chains.n_rungs == 1 and chains.can_temper and max(needed) > _PLAIN_LIMIT:
            left_if_tempered = budget.iterations_left(self._done, chains.cost * _FIRST_RUNGS)
            if left_if_tempered >= 4 * _FIRST_ROUND:
                return "stuck"
        return "hopeless" if budget.is_default and min(needed) > 3 * (length + left) else None

    def _advance(self, draws: int, thin: int) -> Sampling[Trace]:
        self._bar.total += draws * thin
        with self._budget.spending(draws * thin, self._chains.cost):
            return (yield from self._chains.run(draws, thin, self._bar.update))


def _next_goal(goal: int) -> int:
    return goal * 4 // 3 if goal % 3 == 0 else goal * 3 // 2


@functools.partial(jax.jit, static_argnames="count")
def _start(key: Array, design: Design, count: int) -> Chain:
    return jax.vmap(lambda key: start(key, design, WARMUP))(jax.random.split(key, count))
