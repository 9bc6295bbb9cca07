"""Every choice that depends on the device."""

import math
import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Literal, NamedTuple

import jax

from jelicit._core.errors import JelicitError

DeviceChoice = Literal["auto", "cpu", "gpu"]


class Device(NamedTuple):
    """How work is divided on one kind of device."""

    is_host: bool  # the cores share the work as threads, and NumPy multiplies
    solver_lanes: Callable[[int], int]  # for so many problems
    chunk_rows: tuple[int, ...]  # the lengths of a chunk of fits, each compiled once
    most_chunks: int  # of one length, before the next is used
    study_judgements: int  # in one chunk of a Dirichlet study
    study_replicates: int  # in one chunk of a Bliss study

    @property
    def threads(self) -> int:
        """Calls to keep in hand: one a core, or one that runs and one that is prepared."""
        return core_count() if self.is_host else 2


CPU = Device(
    is_host=True,
    # Enough to fill the vector units, and few enough to stay busy and in cache.
    solver_lanes=lambda problems: max(8, min(problems // 32, 128)),
    chunk_rows=(256, 8192),
    most_chunks=8,
    study_judgements=9 * 4096,
    study_replicates=1,
)
ACCELERATOR = Device(
    is_host=False,
    solver_lanes=lambda problems: 1 << 17,
    chunk_rows=tuple(1 << power for power in range(8, 21)),
    most_chunks=1,
    study_judgements=9 << 18,
    study_replicates=256,
)


def device() -> Device:
    """The choices for JAX's default device."""
    return CPU if jax.default_backend() == "cpu" else ACCELERATOR


def check_device(choice: object) -> None:
    """Refuse a choice that is unknown, or a GPU that is not there."""
    if choice not in ("auto", "cpu", "gpu"):
        raise JelicitError(f"device is {choice!r}; use 'auto', 'cpu' or 'gpu'.")
    if choice == "gpu" and device().is_host:
        raise JelicitError(
            "JAX finds no GPU; use the device 'auto', or, with an NVIDIA card, install jelicit's "
            "`cuda` extra."
        )


def gpu_pays(core_seconds: float, tasks: int, gpu_seconds: float) -> bool:
    """Whether there is a GPU that would finish like tasks before this machine's cores."""
    return not device().is_host and core_seconds * math.ceil(tasks / core_count()) > gpu_seconds


def on_host() -> AbstractContextManager[object]:
    """Within this, the calling thread computes on the CPU even if there is an accelerator."""
    return jax.default_device(jax.local_devices(backend="cpu")[0])


def core_count() -> int:
    """The number of cores that this process may use."""
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1
