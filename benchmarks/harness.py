"""Timing, and the row that a benchmark reports.

A suite is a module with ``run(quick: bool) -> Iterator[Row]``.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SHARED = Path(__file__).resolve().parents[2] / "shared"  # third-party data, if they are there

# A process inherits its parent's peak memory, so a small one goes in between.
_LAUNCHER = """
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print("\\n", usage.ru_maxrss)
sys.exit(status != 0)
"""


@dataclass(frozen=True)
class Timing[T]:
    """The first call, which compiles, and the best of the later ones."""

    first: float
    seconds: float
    cpu_seconds: float
    result: T


@dataclass(frozen=True)
class Row:
    """Our cost and a peer's for the same unit of work. A wrong answer has no ratio.

    `target` is the least ratio of the peer's seconds to ours that the project aims at. `peak_mb`
    is for work done in a process of its own.
    """

    name: str
    unit: str
    seconds: float
    correct: bool
    peer: str = ""
    peer_seconds: float | None = None
    first_call_extra: float | None = None
    target: float | None = None
    peak_mb: float | None = None

    @property
    def ratio(self) -> float | None:
        """How many times as fast as the peer."""
        return self.peer_seconds / self.seconds if self.peer_seconds and self.correct else None


def measure[T](function: Callable[[], T], repeats: int = 3) -> Timing[T]:
    """Call `function` once, then `repeats` more times. It must return finished NumPy values."""

    def once() -> tuple[float, float, T]:
        wall, cpu = time.perf_counter(), time.process_time()
        result = function()
        return time.perf_counter() - wall, time.process_time() - cpu, result

    first = once()
    best = min((once() for _ in range(repeats)), key=lambda run: run[0], default=first)
    return Timing(first[0], *best)


def megabytes(ru_maxrss: int) -> float:
    """A peak from `getrusage`, whose unit depends on the system."""
    return ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def run_python(arguments: list[Any], folder: Path) -> tuple[str, float]:
    """A new interpreter's output and peak megabytes. It keeps its compile cache in `folder`."""
    output = subprocess.check_output(
        [sys.executable, "-S", "-c", _LAUNCHER, sys.executable, *arguments],
        cwd=folder,
        env=os.environ | {"JAX_COMPILATION_CACHE_DIR": str(folder / "cache")},
        text=True,
    )
    text, _, peak = output.rstrip().rpartition("\n")
    return text, megabytes(int(peak))
