"""Whole processes: the first with an empty compile cache, the later ones with it filled."""

import json
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import SHARED, Row, measure, run_python

ROOT = Path(__file__).parent.parent
DATA = SHARED / "data"
PAPER_OPTIMUM = [16.622, 8.962, 4.798]


def run(quick: bool) -> Iterator[Row]:
    """Each command on a small input, and on real or large ones."""
    examples = ROOT / "examples"
    yield _command("jelicit --help", ["--help"], lambda text: "dirichlet" in text, 0.3)
    yield _command(
        "jelicit dirichlet, the paper's example",
        ["dirichlet", examples / "intensive_care.csv", "--json"],
        lambda text: np.allclose(json.loads(text)[0]["concentration"], PAPER_OPTIMUM, atol=1e-3),
        budget=3,
    )
    if quick:
        return
    yield _command(
        "jelicit fit, three experts",
        ["fit", examples / "hospital_stay.csv", "--json"],
        lambda text: all(answer["ssq"] < 0.01 for answer in json.loads(text)),
    )
    yield _command(
        "jelicit bliss --report, the example",
        ["bliss", examples / "curves.csv", "--json", "--report", "report.html"],
        _converged,
    )
    if not DATA.is_dir():
        print(f"Skipping real data: there is no {DATA}.", file=sys.stderr)
        return
    yield _command(
        "jelicit dirichlet, 72 Tristan sets",
        ["dirichlet", DATA / "judgements" / "tristan_proportions.csv", "--json"],
        lambda text: sum(fit["error"] is None for fit in json.loads(text)) == 72,
    )
    arguments = ["bliss", DATA / "curves" / "gasoline.csv", "--json"]
    yield _command("jelicit bliss, gasoline", arguments, _converged, budget=8)


def _converged(text: str) -> bool:
    return json.loads(text)["converged"]


def _command(
    name: str, arguments: list[Any], check: Callable[[str], bool], budget: float | None = None
) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        timing = measure(lambda: run_python(["-m", "jelicit", *arguments], Path(folder)), 2)
    output, peak = timing.result
    extra = max(timing.first - timing.seconds, 0.0)
    target = 1 if budget else None
    return Row(
        name, "process", timing.seconds, check(output), "budget", budget, extra, target, peak
    )
