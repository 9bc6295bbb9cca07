"""Compile for an H100, with no card, the programs that jelicit would run on one, and count.

It needs the extra `cuda`. Nothing is executed, so these are counts and not times. The programs
are found by making ordinary calls while JAX seems to have a GPU and every program returns zeros.
"""

import importlib
import json as json_text
import os
import pkgutil
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any
from unittest.mock import patch

import cyclopts
import jax
import numpy as np
from jax.experimental import topologies

import jelicit as je
from benchmarks.hlo import count_launches
from jelicit._runtime.compile import Compiled
from jelicit.bliss._sampler.plans import wide_plan

MOST_BLISS_LAUNCHES = 800
_DEPTH = wide_plan(slots=10, chains=32).nuts_depth
# Inside the loops over draws and thinning: NUTS's doublings, leapfrog steps and U-turn checks.
_NUTS_TRIPS = (_DEPTH, (2**_DEPTH - 1) / _DEPTH, _DEPTH - 1)
_SAMPLER, _TEN_SLOTS = "advance_fits", "Bliss, one fit, ten slots"
_COMPUTING = ("_judgements", "_numerics", "bliss", "dirichlet", "study", "univariate")
_ON_HOST = "_start"

Program = tuple[str, Any, tuple[Any, ...], dict[str, Any]]


def _workloads() -> dict[str, Callable[[], object]]:
    probs = [0.25, 0.5, 0.75]
    paper = np.array([[0.50, 0.55, 0.60], [0.22, 0.30, 0.35], [0.11, 0.15, 0.20]])
    many = partial(np.resize, paper)
    small, large = je.bliss.simulate(100, 50), je.bliss.simulate(4096, 500)
    cases = [{"x": small.x, "y": small.y, "grid": small.grid, "n_intervals": 3}] * 1024
    fit = je.fit_dirichlet(paper, probs)
    study = {"truth": [17, 9, 5], "noise": 0.05, "replicates": 1 << 18, "rules": ["opt"]}
    return {
        _TEN_SLOTS: lambda: je.fit_bliss(*small[:3], device="gpu", max_draws=1000),
        "Bliss, 1,024 fits, three slots": lambda: list(
            je.bliss.fit_bliss_many(cases, max_draws=125)
        ),
        "The pass over curves": lambda: je.bliss.summarise(*large[:3], device="gpu"),
        "A million beta fits": lambda: je.fit_beta(many((1 << 20, 3)), probs),
        "Dirichlets": lambda: je.fit_dirichlet(many((8192, 3, 3)), probs),
        "A calibrated verdict": lambda: fit.calibrate(),
        "A generalised Dirichlet": lambda: fit.generalised(),
        "A study": lambda: je.run_study(study),
    }


def programs_of(workload: Callable[[], object]) -> list[Program]:
    """Each distinct program that a call gives to the GPU, with its arguments."""
    found: dict[str, Program] = {}

    def stand_in(name: str, jitted: Any, *args: Any, **kwargs: Any) -> Any:
        leaves = jax.tree.leaves((args, kwargs))
        if _is_tracing() or name == _ON_HOST:
            return jitted(*args, **kwargs)
        key = str([name, *(getattr(leaf, "shape", None) for leaf in leaves)])
        found.setdefault(key, (name, jitted, args, kwargs))
        shapes = jitted.eval_shape(*args, **kwargs)
        zeros = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)
        return (args[2], zeros[1]) if name == _SAMPLER else zeros  # the chains stay as they were

    def for_compiled(self: Compiled, *args: Any) -> Any:
        function = partial(self._function, *args[: self._static])
        return stand_in(_name_of(function), jax.jit(function), *args[self._static :])

    for module in pkgutil.walk_packages(je.__path__, "jelicit."):
        if module.name.split(".")[1] in _COMPUTING:
            importlib.import_module(module.name)
    with ExitStack() as stack, warnings.catch_warnings(action="ignore"):
        stack.enter_context(patch.object(jax, "default_backend", lambda: "gpu"))
        stack.enter_context(patch.object(Compiled, "__call__", for_compiled))
        for module in [m for name, m in sys.modules.items() if name.startswith("jelicit.")]:
            for name, value in list(vars(module).items()):
                if isinstance(value, type(jax.jit(abs))):
                    stack.enter_context(patch.object(module, name, partial(stand_in, name, value)))
        with suppress(je.JelicitError):  # zeros are not a valid result
            workload()
    return list(found.values())


def _is_tracing() -> bool:
    return isinstance(jax.lax.iota(np.int32, 1), jax.core.Tracer)  # pyright: ignore


def _name_of(function: Any) -> str:
    while isinstance(function, partial):
        function = function.func
    return function.__name__


def compile_for_h100(jitted: Any, args: Any, kwargs: Any) -> Any:
    """Only the shapes and types of the arrays are used."""
    target = Path(__file__).with_name("h100.txtpb").read_text()
    card = topologies.get_topology_desc(platform="cuda", target_config=target, topology="1x1x1")
    mesh = jax.sharding.Mesh(np.array(card.devices), "card")
    there = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec())

    def shape_of(leaf: Any) -> Any:
        if not isinstance(leaf, np.ndarray | jax.Array):
            return leaf
        return jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=there)

    args, kwargs = jax.tree.map(shape_of, (args, kwargs))
    # What is compiled for an absent card cannot be read back from a cache.
    with jax.enable_x64(True), warnings.catch_warnings(action="ignore"):
        return jitted.lower(*args, **kwargs).compile()


def _rows() -> Iterator[dict[str, Any]]:
    seen = set()
    for work, workload in _workloads().items():
        for name, jitted, args, kwargs in programs_of(workload):
            if name in seen and name != _SAMPLER:  # its first size and family stand for the rest
                continue
            seen.add(name)
            compiled = compile_for_h100(jitted, args, kwargs)
            text, memory = compiled.as_text(), compiled.memory_analysis()
            inner = _NUTS_TRIPS if name == _SAMPLER else (1,) * 8
            fixed, with_a_trip = (count_launches(text, (trips, 1, *inner)) for trips in (0, 1))
            passed, returned = memory.argument_size_in_bytes, memory.output_size_in_bytes
            yield {
                "work": work,
                "program": name.lstrip("_"),
                "launches": round(fixed),
                "launches_a_trip": round(with_a_trip - fixed),
                "bytes_in": passed,
                "bytes_out": returned,
                "peak_bytes": passed
                + returned
                + memory.temp_size_in_bytes
                - memory.alias_size_in_bytes,
            }


def main(*, json: bool = False) -> None:
    """Count the kernel launches, transfers and memory of each program that runs on a GPU.

    Parameters
    ----------
    json
        Print one JSON object, whose `bliss_iteration` is the launches of an iteration at ten slots.
    """
    if not any(plugin.name.startswith("xla_cuda") for plugin in entry_points(group="jax_plugins")):
        sys.exit("Compiling for a GPU needs JAX's CUDA plugin; install jelicit's `cuda` extra.")
    os.environ.setdefault("JAX_SKIP_CUDA_CONSTRAINTS_CHECK", "1")
    rows = list(_rows())
    iteration = next(
        row["launches_a_trip"]
        for row in rows
        if (row["work"], row["program"]) == (_TEN_SLOTS, _SAMPLER)
    )
    if json:
        print(json_text.dumps({"bliss_iteration": iteration, "programs": rows}, indent=1))
    else:
        print("| Work | Program | Launches | And a trip of its loop | MB in | MB out | Peak MB |")
        print("|---" * 7 + "|")
        for work, program, *counts, passed, returned, peak in (row.values() for row in rows):
            sizes = [f"{size / 1e6:,.1f}" for size in (passed, returned, peak)]
            print("|", " | ".join([work, program, *map(str, counts), *sizes]), "|")
        print(f"\nA Bliss iteration at ten slots is {iteration} launches. These are not times.")
    if iteration > MOST_BLISS_LAUNCHES:
        sys.exit(f"A Bliss iteration should be at most {MOST_BLISS_LAUNCHES} launches.")


if __name__ == "__main__":
    cyclopts.run(main)
