"""Compile for an H100, with no card, the programs that jelicit would run on one, and count.

It needs the extra `cuda`. Nothing is executed, so these are counts and not times. The programs
are found by making ordinary calls while JAX seems to have a GPU and every program returns zeros.
"""

import os
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

os.environ.setdefault("JAX_SKIP_CUDA_CONSTRAINTS_CHECK", "1")

import jax
import numpy as np

import jelicit as je
from jelicit.bliss._sampler.nuts import MAX_TREE_DEPTH

MOST_BLISS_LAUNCHES = 800
# Inside the loops over draws and thinning: NUTS's doublings, leapfrog steps and U-turn checks.
_NUTS_TRIPS = (MAX_TREE_DEPTH, (2**MAX_TREE_DEPTH - 1) / MAX_TREE_DEPTH, MAX_TREE_DEPTH - 1)
_SAMPLER, _TEN_SLOTS = "advance_fits", "Bliss, one fit, ten slots"

Program = tuple[str, Any, tuple[Any, ...], dict[str, Any]]


def _workloads() -> dict[str, Callable[[], object]]:
    probs = [0.25, 0.5, 0.75]
    paper = np.array([[0.50, 0.55, 0.60], [0.22, 0.30, 0.35], [0.11, 0.15, 0.20]])
    many = partial(np.resize, paper)
    small, large = je.bliss.simulate(100, 50), je.bliss.simulate(4096, 500)
    cases = [{"x": small.x, "y": small.y, "grid": small.grid, "n_intervals": 3}] * 1024
    study = {"truth": [17, 9, 5], "noise": 0.05, "replicates": 1 << 18, "rules": ["opt"]}
    return {
        _TEN_SLOTS: lambda: je.fit_bliss(*small[:3], device="gpu", max_draws=1000),
        "Bliss, 1,024 fits, three slots": lambda: list(
            je.bliss.fit_bliss_many(cases, max_draws=125)
        ),
        "The pass over curves": lambda: je.bliss.summarise(*large[:3], device="gpu"),
        "A million beta fits": lambda: je.fit_beta(many((1 << 20, 3)), probs),
        "Every family": lambda: je.fit_distributions(many((8192, 3)), probs, 0, 1),
        "Dirichlets": lambda: je.fit_dirichlet(many((8192, 3, 3)), probs),
        "A study": lambda: je.run_study(study),
    }


def programs_of(workload: Callable[[], object]) -> list[Program]:
    """Each distinct program that a call gives to the GPU, with its arguments."""
    found: dict[str, Program] = {}

    def stand_in(name: str, jitted: Any, *args: Any, **kwargs: Any) -> Any:
        leaves = jax.tree.leaves((args, kwargs))
        if not jax.core.trace_ctx.is_top_level() or any(
            isinstance(x, jax.core.Tracer) for x in leaves
        ):
            return jitted(*args, **kwargs)
        if name in _ON_HOST:
            return jitted(*args, **kwargs)
        key = str([name, *(getattr(x, "shape", None) for x in leaves)])
        found.setdefault(key, (name, jitted, args, kwargs))
        shapes = jitted.eval_shape(*args, **kwargs)
        return jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)

    with ExitStack() as stack:
        pass
    return list(found.values())
