"""Simulated yields on a few years of real rain. With FULL_SIZE=1 these are the manual's figures."""

import time
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import jelicit as je
from tests.bliss.conftest import FULL_SIZE

DAYS = np.arange(1.0, 366)


def harvest(rain, replicate, effect=0.12):
    """One or two windows of 20 to 61 days, R² from 0.5 to 0.85, and 13 to 25 observed years."""
    rng, beta = np.random.default_rng([15, replicate]), np.zeros(365)
    for _ in range(rng.choice([1, 1, 2])):
        length = rng.integers(20, 62)
        start = rng.integers(30, 300 - length)
        beta[start : start + length] += rng.choice([-1, 1])
    x = rng.permutation(rain)
    sigma = 0.12 * (x @ beta).std() * np.sqrt(1 / rng.uniform(0.5, 0.85) - 1)
    mean = 50 + effect * x @ beta
    y = mean + rng.normal(0, sigma, len(x))
    return SimpleNamespace(
        x=x, y=y, mean=mean, beta=effect * beta, sigma=sigma, n=rng.integers(13, 26)
    )


def fit(case, function=je.fit_bliss, **options):
    return function(case.x[: case.n], case.y[: case.n], DAYS, **options)


def test_few_years_are_not_interpolated(rain):
    june = 0.12 * rain[:18, 151:181].sum(axis=1)
    noise = np.random.default_rng(0).normal(0, 0.5 * june.std(), 18)
    post = je.fit_bliss(rain[:18], june + noise, DAYS)
    assert post.converged
    assert len(post.n_intervals_probability) == 5
    assert np.median(post.sigma_draws) == pytest.approx(noise.std(), rel=0.25)
    (window,) = post.windows().itertuples()
    assert window.start_lower < 151.5 < window.start_upper
    assert window.effect_lower < 0.12 * 30 < window.effect_upper


@pytest.mark.slow
def test_intervals_cover_and_noise_has_no_window(rain):
    rows = []
    for replicate in range(100 if FULL_SIZE else 40):
        case, began = harvest(rain, replicate), time.process_time()
        post = fit(case)
        seconds = time.process_time() - began
        limits = post.predict_intervals(case.x[case.n :], level=0.9)
        new = case.y[case.n :]
        low, high = np.quantile(post.sigma_draws, [0.05, 0.95])
        noise = fit(harvest(rain, replicate, effect=0))
        rows.append(
            {
                "converged": post.converged and noise.converged,
                "responses": ((limits["lower"] < new) & (new < limits["upper"])).mean(),
                "sigma": low < case.sigma < high,
                "window": not post.windows().empty,
                "false window": not noise.windows().empty,
                "CPU seconds": seconds,
            }
        )
    table = pd.DataFrame(rows).astype(float)
    print(table.describe().round(3), table["CPU seconds"].nlargest(5))
    assert table["converged"].all()
    assert 0.85 <= table["responses"].mean() <= 0.95
    assert table["sigma"].mean() >= 0.8
    assert table["false window"].mean() <= 0.05


@pytest.mark.slow
def test_fallible_experts(rain):
    """Each simulated expert judges 20 other years, with certainty 0.8."""
    errors, flags = [], []
    for replicate in range(100 if FULL_SIZE else 12):
        case = harvest(rain, replicate)
        x, mean, right = (values[-20:] for values in (case.x, case.mean, case.y))
        answers = {
            "right": right,
            "exact": mean,
            "high": right + 2 * case.y.std(),
            "opposite": right - 2 * (mean - mean.mean()),
            "elsewhere": right - mean + 50 + x @ np.roll(case.beta, 120),
        }
        found = {
            name: fit(case, je.compare_experts, experts=[je.PseudoData(x, y, 0.8)])
            for name, y in answers.items()
        }
        fits = {name: one.posterior for name, one in found.items()}
        fits["none"] = found["right"].without_experts
        errors.append(
            {
                k: np.mean((v.predict(case.x) - case.mean) ** 2) ** 0.5 / case.sigma
                for k, v in fits.items()
            }
        )
        flags.append({name: one.table["flagged"].item() for name, one in found.items()})
    error, flagged = pd.DataFrame(errors).mean(), pd.DataFrame(flags).mean()
    print(pd.DataFrame({"error in σ": error, "flagged": flagged}).round(3))
    assert error["high"] < 1.2 * error["right"]
    assert error[["right", "exact"]].max() < 0.8 * error["none"]
    # Twelve replicates are too few to judge each kind of expert alone.
    wrong = flagged[["opposite", "elsewhere"]]
    assert (wrong.min() if FULL_SIZE else wrong.mean()) > 0.5
    assert flagged[["right", "exact"]].mean() < 0.08
