"""Run each suite in a fresh process, print a table and write JSON."""

import json
import multiprocessing
import os
import platform
import sys
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from pathlib import Path
from typing import Literal

import cyclopts

from benchmarks.table import run_suite

SUITES = ("elicitation", "study", "bliss", "families", "real_curves", "cli", "app")


def main(
    *suites: str,
    quick: bool = False,
    device: Literal["cpu", "cuda"] = "cpu",
    out: Path | None = None,
) -> None:
    """Measure jelicit against its peers.

    Parameters
    ----------
    suites
        Which suites to run; all, by default.
    quick
        Use small sizes, to see that everything works.
    device
        Where JAX computes.
    out
        Also write the results to this JSON file.
    """
    if unknown := set(suites) - set(SUITES):
        sys.exit(f"There is no suite {unknown.pop()}; choose from {', '.join(SUITES)}.")
    os.environ["JAX_PLATFORMS"] = "cuda,cpu" if device == "cuda" else "cpu"
    os.environ.pop("JAX_COMPILATION_CACHE_DIR", None)
    results = []
    for suite in suites or SUITES:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            results.append(pool.submit(run_suite, suite, quick).result())
    packages = ("jelicit", "jax", "numpyro", "optax", "numpy", "scipy")
    setting = {
        "processor": _processor(),
        "cores": os.cpu_count(),
        "python": platform.python_version(),
        **{name: version(name) for name in packages},
    }
    print("\n" + ", ".join(f"{name} {value}" for name, value in setting.items()))
    if out:
        out.write_text(
            json.dumps({"setting": setting, "quick": quick, "suites": results}, indent=1)
        )
    if not all(row["correct"] for result in results for row in result["rows"]):
        sys.exit("An answer was wrong.")


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    return names[0] if names else platform.processor()


if __name__ == "__main__":
    cyclopts.run(main)
