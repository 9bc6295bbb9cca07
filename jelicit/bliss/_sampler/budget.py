"""How long a fit may run: a budget of work by default, or the user's iterations and seconds."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Literal

Ending = Literal[
    "converged", "budget", "hopeless", "max_draws", "max_seconds", "interrupt", "restart"
]

# Counted in `core_seconds`, and not by a clock, so that the seed alone decides where a run ends.
_SECONDS_A_CHAIN = 27.0
_SECONDS_A_RESTART = 5.0  # a chain's share of compiling for more slots


class Budget:
    """What is left for one fit, over all of its attempts."""

    def __init__(
        self, max_draws: int | None, max_seconds: float | None, keeps_rounds: bool
    ) -> None:
        self.keeps_rounds = keeps_rounds  # whether Ctrl-C ends the fit with a result
        self.is_default = max_draws is None and max_seconds is None
        self._work = _SECONDS_A_CHAIN if self.is_default else math.inf
        self._max_draws = max_draws or math.inf
        self._deadline = monotonic() + (max_seconds or math.inf)
        self._halfway = monotonic() + (max_seconds or math.inf) / 2
        self._pace = 1.0  # seconds on the clock for one of work

    @property
    def may_restart(self) -> bool:
        """Whether enough of the work and of the time is left for an attempt with more slots."""
        return self._work > _SECONDS_A_CHAIN / 3 and monotonic() < self._halfway

    def charge_restart(self) -> None:
        """Allow for compiling, whether or not it is needed."""
        self._work -= _SECONDS_A_RESTART

    def iterations_left(self, done: int, cost: float) -> float:
        """For a chain that has made `done` iterations, at `cost` each."""
        by_clock = (self._deadline - monotonic()) / (cost * self._pace)
        return min(self._max_draws - done, self._work / cost, by_clock)

    def allows(self, wanted: int, done: int, cost: float, least: int) -> int:
        """The iterations to make next. Nothing but `max_draws` refuses the `least`."""
        # The pace varies, so the deadline is approached in halves.
        seconds = self._deadline - monotonic()
        by_clock = seconds / 2 / (cost * self._pace) if seconds > 0.2 else 0
        affordable = max(min(self._work / cost, by_clock), least)
        return int(min(wanted, self._max_draws - done, affordable))

    def limit(self, iterations: int) -> Ending:
        """Which limit keeps a chain from so many iterations."""
        if self.is_default:
            return "budget"
        return "max_draws" if iterations > self._max_draws else "max_seconds"

    @contextmanager
    def spending(self, iterations: int, cost: float) -> Iterator[None]:
        """Charge for the iterations made within, and learn how long they take."""
        began = monotonic()
        yield
        self._work -= iterations * cost
        self._pace = max(monotonic() - began, 1e-6) / (iterations * cost)
