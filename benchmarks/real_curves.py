"""Bliss with its defaults on real curves, which are third-party data kept beside the checkout."""

import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import GridSearchCV, KFold

import jelicit as je
from benchmarks.harness import SHARED, Row, measure

_SEEDS = range(9)

Curves = tuple[np.ndarray, np.ndarray, np.ndarray]


def run(quick: bool) -> Iterator[Row]:
    """Effective samples on R bliss's data, then each real set against tuned PLS."""
    if not (SHARED / "reference").is_dir():
        print("Skipped: the real curves are not in ../shared.", file=sys.stderr)
        return
    yield from _effective_samples()
    if not quick:
        curves = _read("data/curves/tecator.csv")
        fits = _over_seeds(curves)
        seconds = [fit.cpu_seconds for fit in fits]
        name = f"Tecator, all rows, nine seeds, {min(seconds):.1f} to {max(seconds):.1f} s"
        right = all(fit.result.converged for fit in fits)
        yield Row(name, "fit, CPU time", float(np.median(seconds)), right, "budget", 15, target=1)
    for name, curves in _sets().items():
        yield _against_pls(name, curves, folds=1 if quick or name == "Soil" else 5)
        if quick:
            return


def tuned_pls() -> GridSearchCV:
    """PLS with its number of components chosen by five-fold cross-validation."""
    folds = KFold(5, shuffle=True, random_state=0)
    sizes = {"n_components": range(1, 21)}
    return GridSearchCV(
        PLSRegression(scale=False), sizes, scoring="neg_mean_squared_error", cv=folds
    )


def _effective_samples() -> Iterator[Row]:
    """The least ESS of any quantity. Warm-up and diagnostics count in the time."""
    curves = _read("reference/r_bliss_data.csv")
    for least in (400, 4000):
        fits = _over_seeds(curves, prior="published", n_intervals=3, min_ess=least)
        costs = [fit.cpu_seconds / fit.result.diagnostics.least_ess for fit in fits]
        name = f"R bliss's data, K = 3, published prior, min_ess = {least:,}, nine seeds"
        right = all(fit.result.converged for fit in fits)
        yield Row(
            name,
            "least ESS, CPU time",
            float(np.median(costs)),
            right,
            "budget",
            1 / 5000,
            target=1,
        )


def _over_seeds(curves: Curves, **options: Any) -> list[Any]:
    je.fit_bliss(*curves, max_draws=20, **options)  # compiles
    return [measure(partial(je.fit_bliss, *curves, seed=seed, **options), 0) for seed in _SEEDS]


def _against_pls(name: str, curves: Curves, folds: int) -> Row:
    """The median time over the folds, and the error on their held-out rows."""
    x, y, grid = curves
    for slots in (10, 20) if name == "Soil" else (10,):
        je.fit_bliss(*curves, max_intervals=slots, max_draws=20)  # compiles
    fits, peers, errors = [], [], []
    for train, test in list(KFold(5, shuffle=True, random_state=0).split(x))[:folds]:
        fits.append(measure(partial(je.fit_bliss, x[train], y[train], grid), 0))
        peers.append(measure(partial(tuned_pls().fit, x[train], y[train]), 0))
        errors.append([one[-1].result.predict(x[test]).ravel() - y[test] for one in (fits, peers)])
    ours, theirs = np.sqrt(np.mean(np.concatenate(errors, axis=1) ** 2, axis=1))
    converged = sum(fit.result.converged for fit in fits)
    return Row(
        f"{name}, {len(y)} × {len(grid)}: RMSE {ours:.4g}, {converged} of {folds} converged",
        "fit, CPU time",
        float(np.median([fit.cpu_seconds for fit in fits])),
        bool(ours < 1.2 * theirs),
        f"tuned PLS, RMSE {theirs:.4g}",
        float(np.median([peer.cpu_seconds for peer in peers])),
    )


def _sets() -> dict[str, Curves]:
    names = ("gasoline", "tecator", "biscuit", "soil", "bike")
    sets = {name.title(): _read(f"data/curves/{name}.csv") for name in names}
    dti = pd.read_csv(SHARED / "data/curves/dti.csv").query("visit == 1")
    dti = dti.filter(regex="^pasat|^cca").dropna().to_numpy(float)
    sets["DTI, first visits"] = dti[:, 1:], dti[:, 0], np.arange(1.0, dti.shape[1])
    rain = pd.read_csv(SHARED / "data/curves/daily_rain.csv").to_numpy(float)[:, 1:]
    rain = rain[np.isfinite(rain).all(axis=1)]
    june = rain[:, 151:181].sum(axis=1)
    noise = np.random.default_rng(0).normal(0, june.std() / 2, len(june))
    sets["Daily rain, simulated response"] = rain, june + noise, np.arange(1.0, 366)
    return sets


def _read(name: str) -> Curves:
    table = pd.read_csv(SHARED / name)
    values = table.to_numpy(float)
    return values[:, 1:], values[:, 0], table.columns[1:].to_numpy(float)
