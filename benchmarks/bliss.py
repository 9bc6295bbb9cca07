"""Bliss against tuned PLS and NumPy's XᵀX, on simulated curves."""

import io
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
from arviz_stats.base import array_stats  # pyright: ignore[reportPrivateImportUsage]
from matplotlib.figure import Figure

import jelicit as je
from benchmarks.harness import Row, measure, run_python
from benchmarks.real_curves import tuned_pls
from jelicit.bliss import (
    Simulated,
    Statistics,
    fit_bliss_many,
    rhat_and_ess,
    simulate,
    simulate_experts,
    summarise,
)

_FIT_FROM_FILES = "import jelicit, numpy; jelicit.fit_bliss('x.npy', **numpy.load('rest.npz'))"
# Steps as wide as the smooth curves' correlation, which is where chains mix worst.
_NARROW_STEPS = np.repeat([0, 3, 0, 0, 4, 0, 0, -2, 0, 0], 50).astype(float)


def run(quick: bool) -> Iterator[Row]:
    """Scaling, whole fits, the pass over the data, then what is done with a fit."""
    yield from _step_cost(quick)
    yield from _whole_fits(quick)
    yield from _many_fits(quick)
    yield from _large_data(quick, "steps", "rough", 5)
    yield from _large_data(quick, _NARROW_STEPS[:: 5 if quick else 1], "smooth", 4)
    yield from _after_the_fit(quick)


def _right(post: je.BlissPosterior, data: Simulated, tolerance: float) -> bool:
    error = np.linalg.norm(post.beta_mean - data.beta) / np.linalg.norm(data.beta)
    return post.converged and bool(error < tolerance)


def _batches(n: int, p: int, *model: Any) -> Iterator[Simulated]:
    size = min(n, 50_000)
    return (simulate(size, p, *model, seed=100 + seed) for seed in range(n // size))


def _step_cost(quick: bool) -> Iterator[Row]:
    def per_step(n: int) -> tuple[float, bool]:
        batches = ((batch.x, batch.y) for batch in _batches(n, 100))
        statistics = summarise(batches, grid=np.linspace(0, 1, 100))
        draws = 500 if quick else 8000
        options: dict[str, Any] = {"n_intervals": 3, "min_ess": 10**9, "max_draws": draws // 2}
        fit = measure(partial(je.fit_bliss, statistics, **options), repeats=1 if quick else 5)
        record = fit.result.record
        right = record.n_temperatures == 1 and fit.result.diagnostics.worst_rhat < 1.1
        return fit.seconds / (4 * record.iterations), right

    n = 10_000 if quick else 1_000_000
    (small, small_right), (large, large_right) = per_step(100), per_step(n)
    name = f"Sampler iteration, n = {n:,}"
    yield Row(
        name, "iteration", large, small_right and large_right, "n = 100", small, target=1 / 1.2
    )


def _whole_fits(quick: bool) -> Iterator[Row]:
    for n, p in [(100, 50)] if quick else [(100, 50), (100, 5000), (10_000, 1000)]:
        data = simulate(n + 1000, p, seed=3)
        x, y, new = data.x[:n], data.y[:n], data.x[n:]
        search = tuned_pls()
        pls = measure(partial(search.fit, x, y), repeats=0)
        fit = measure(partial(je.fit_bliss, x, y, data.grid), repeats=1)
        ours, theirs = (np.std(model.predict(new) - data.y[n:]) for model in (fit.result, search))
        right = fit.result.converged and bool(ours < 1.05 * theirs)
        name = f"Default fit, n = {n:,}, p = {p:,}"
        yield Row(
            name, "fit", fit.seconds, right, "tuned PLS", pls.seconds, fit.first - fit.seconds
        )
    if quick:
        return
    data = simulate(1000, 100, seed=4)
    for count in (1, 100):
        fit = measure(partial(je.fit_bliss, *data[:3], experts=simulate_experts(data, count)), 1)
        name = f"Default fit, n = 1,000, p = 100, simulated experts: {count}"
        yield Row(name, "fit", fit.seconds, _right(fit.result, data, 0.3))
    parts = [simulate(1000, 100, seed=seed) for seed in (5, 6, 7)]
    curves, y = [part.x for part in parts], sum(part.y for part in parts)
    fit = measure(partial(je.fit_bliss, curves, y, data.grid), repeats=1)
    name = "Default fit, n = 1,000, three covariates"
    yield Row(
        name, "fit", fit.seconds, fit.result.converged, first_call_extra=fit.first - fit.seconds
    )


def _many_fits(quick: bool) -> Iterator[Row]:
    """On a GPU the peer is the same call on this machine's CPU; on a CPU, a loop of single fits."""
    on_gpu = jax.default_backend() != "cpu"
    sets = [simulate(100, 50, seed=seed) for seed in range(4 if quick else 1000 if on_gpu else 40)]
    cases = [{"x": data.x, "y": data.y, "grid": data.grid, "n_intervals": 3} for data in sets]
    ours = measure(lambda: [post.converged for post in fit_bliss_many(cases)], 1)
    if on_gpu:
        peer = measure(lambda: [post.converged for post in fit_bliss_many(cases, device="cpu")], 0)
    else:
        peer = measure(lambda: [je.fit_bliss(**case).converged for case in cases], 0)
    yield Row(
        f"{len(cases):,} fits, n = 100, p = 50, K = 3",
        "fit",
        ours.seconds / len(cases),
        all(ours.result),
        "this machine's CPU" if on_gpu else "a loop of fit_bliss",
        peer.seconds / len(cases),
        target=20 if on_gpu else None,
    )


def _large_data(quick: bool, *model: Any) -> Iterator[Row]:
    """`model` is the shape, the curves and the signal-to-noise of `simulate`."""
    n, p = (50_000, 100) if quick else (1_000_000, 500)
    small = simulate(1000, p, *model, seed=8)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "x.npy"
        x, y = np.lib.format.open_memmap(path, "w+", float, (n, p)), np.empty(n)
        for number, batch in enumerate(_batches(n, p, *model)):
            rows = slice(number * len(batch.y), (number + 1) * len(batch.y))
            x[rows], y[rows] = batch.x, batch.y
        x.flush()
        np.savez(Path(folder) / "rest.npz", y=y, grid=small.grid)
        limit = measure(lambda: x.T @ x, repeats=2)
        one_pass = measure(partial(summarise, path, y, small.grid), repeats=2)
        yield Row(
            f"Pass over a .npy file of {model[1]} curves, n = {n:,}, p = {p}",
            "pass",
            one_pass.seconds,
            _agrees(one_pass.result, limit.result),
            "NumPy XᵀX",
            limit.seconds,
            target=1 / 1.3,
        )
        base = measure(partial(je.fit_bliss, *small[:3]), repeats=2)
        fits = [
            measure(partial(je.fit_bliss, path, y, small.grid, seed=seed), 0) for seed in range(5)
        ]
        seconds = [fit.seconds for fit in fits]
        yield Row(
            f"Default fit from that file, five seeds, {min(seconds):.1f} to {max(seconds):.1f} s",
            "fit",
            float(np.median(seconds)),
            all(_right(fit.result, small, 0.3) for fit in fits),
            "the fit at n = 1,000 + 3 XᵀX",
            base.seconds + 3 * limit.seconds,
            target=1,
            peak_mb=run_python(["-c", _FIT_FROM_FILES], Path(folder))[1],
        )


def _agrees(statistics: Statistics, products: np.ndarray) -> bool:
    mean = statistics.moments.mean
    uncentred = statistics.moments.products() + statistics.n * np.outer(mean, mean)
    return np.allclose(uncentred[:-1, :-1], products, atol=1e-9 * statistics.n)


def _after_the_fit(quick: bool) -> Iterator[Row]:
    data = simulate(2000 if quick else 100_000, 500, seed=9)
    post = je.fit_bliss(data.x[:1000], data.y[:1000], data.grid)
    weights = np.ones(500)
    limit = measure(lambda: (data.x - weights) @ weights)
    means = measure(partial(post.predict, data.x))
    right = bool(np.std(means.result - data.y) < 1.1 * data.sigma)
    name, count = "Prediction, p = 500", len(data.y)
    yield Row(name, "curve", means.seconds / count, right, "NumPy (X − m) b", limit.seconds / count)

    table = measure(partial(post.predict_intervals, data.x[-1000:]), repeats=1)
    covered = table.result["lower"].lt(data.y[-1000:]) & table.result["upper"].gt(data.y[-1000:])
    yield Row(
        "Prediction with intervals", "curve", table.seconds / 1000, 0.9 < covered.mean() < 0.98
    )

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "fit.nc"
        trip = measure(lambda: post.save(path) or je.load(path))
        same = np.array_equal(trip.result.beta_mean, post.beta_mean)
        yield Row(
            "Save and load", "fit", trip.seconds, same, first_call_extra=trip.first - trip.seconds
        )
        every = measure(lambda: je.load(path).to_dict())
        yield Row("Load, and every estimator", "fit", every.seconds, every.result == post.to_dict())

    def draw(plot: Any) -> int:
        figure = Figure()
        plot(figure.subplots())
        figure.savefig(picture := io.BytesIO(), format="png")
        return picture.tell()

    bare = measure(partial(draw, lambda ax: ax.imshow(post.beta_draws[0, :100], aspect="auto")))
    heat = measure(partial(draw, lambda ax: je.plots.heat_map(post, ax=ax)))
    drawn = heat.result > 2 * draw(lambda ax: None)
    yield Row("Heat map, to PNG", "figure", heat.seconds, drawn, "a bare imshow", bare.seconds)

    columns = post.beta_draws[..., post.support_probability > 0]
    arviz = measure(
        lambda: [
            f(columns, chain_axis=0, draw_axis=1) for f in (array_stats.rhat, array_stats.ess)
        ],
        0,
    )
    ours = measure(partial(rhat_and_ess, columns))
    same = np.allclose(ours.result[0], arviz.result[0], equal_nan=True)
    yield Row("R-hat and ESS of β(t)", "fit", ours.seconds, same, "ArviZ", arviz.seconds)
