"""Bliss beyond the Gaussian family, against its Gaussian fit and NumPy's XᵀX."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import jelicit as je
from benchmarks.harness import Row, measure, run_python
from jelicit.bliss import simulate

_FIT_FROM_FILES = "import jelicit, numpy; jelicit.fit_bliss('x.npy', **numpy.load('rest.npz'))"
_BATCH = 50_000


def run(quick: bool) -> Iterator[Row]:
    """Small fits, then a million binary responses."""
    yield from _small_fits(quick)
    yield from _many_classes(quick)


def _median_fit(seeds: range, groups: Any = None, **model: Any) -> tuple[float, float, bool]:
    """The median seconds over data sets, the first call's extra, and whether all converged."""
    sets = [simulate(200, 100, signal_to_noise=1, seed=seed, **model) for seed in seeds]
    options = {"family": model.get("family", "gaussian"), "groups": groups}
    fits = [measure(partial(je.fit_bliss, *data[:3], **options), 1) for data in sets]
    seconds = float(np.median([fit.seconds for fit in fits]))
    return seconds, fits[0].first - fits[0].seconds, all(fit.result.converged for fit in fits)


def _small_fits(quick: bool) -> Iterator[Row]:
    seeds = range(1 if quick else 5)
    gaussian, *_ = _median_fit(seeds)
    models: dict[str, dict[str, Any]] = {"Binary": {"family": "binomial"}}
    if not quick:
        models |= {"Student": {"family": "student"}, "Poisson": {"family": "poisson"}}
        models["Grouped"] = {"group_size": 4, "groups": np.arange(200) // 4}
        models["Grouped binary"] = models["Grouped"] | models["Binary"]
    for name, model in models.items():
        seconds, extra, right = _median_fit(seeds, **model)
        target = 1 / 5 if name == "Binary" else None
        name = f"{name} fit, n = 200, p = 100"
        yield Row(name, "fit", seconds, right, "a Gaussian fit", gaussian, extra, target=target)


def _many_classes(quick: bool) -> Iterator[Row]:
    n, p = (_BATCH, 100) if quick else (1_000_000, 500)
    model: dict[str, Any] = {"family": "binomial", "signal_to_noise": 1}
    truth = simulate(1, p, **model)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "x.npy"
        x, y = np.lib.format.open_memmap(path, "w+", float, (n, p)), np.empty(n)
        for start in range(0, n, _BATCH):
            rows = slice(start, start + _BATCH)
            x[rows], y[rows], *_ = simulate(_BATCH, p, seed=start + 1, **model)
        x.flush()
        np.savez(Path(folder) / "rest.npz", y=y, grid=truth.grid)
        limit = measure(lambda: x.T @ x, repeats=2)
        fit = measure(partial(je.fit_bliss, path, y, truth.grid), repeats=1)
        error = np.linalg.norm(fit.result.beta_mean - truth.beta) / np.linalg.norm(truth.beta)
        yield Row(
            f"Binary fit from a .npy file, n = {n:,}, p = {p}",
            "fit",
            fit.seconds,
            fit.result.converged and bool(error < 0.3),
            "NumPy XᵀX",
            limit.seconds,
            fit.first - fit.seconds,
            target=None if quick else 1 / 15,
            peak_mb=None if quick else run_python(["-c", _FIT_FROM_FILES], Path(folder))[1],
        )
