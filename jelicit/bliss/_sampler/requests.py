"""What a fit asks of whatever runs its chains, and what it gets back."""

from collections.abc import Callable, Generator
from typing import NamedTuple

import jax
import numpy as np

from jelicit._runtime.devices import DeviceChoice
from jelicit.bliss._model.design import Design
from jelicit.bliss._sampler.kernel import Chain
from jelicit.bliss._sampler.trace import Trace


class Request(NamedTuple):
    """So many draws of each chain, each after `thin` iterations."""

    design: Design
    chains: Chain  # with a leading axis of chains, as in the reply
    draws: int
    thin: int
    device: DeviceChoice
    report: Callable[[float], object]  # is told of iterations as they are done


class Reply(NamedTuple):
    """The chains after those iterations, and the draws."""

    chains: Chain
    trace: Trace
    on_gpu: bool


type Sampling[T] = Generator[Request, Reply, T]


def stacked[T](trees: list[T]) -> T:
    """Like pytrees as one, on the host."""
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)
