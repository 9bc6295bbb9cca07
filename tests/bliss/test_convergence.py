"""Long statistical checks of the defaults. With FULL_SIZE=1 they are those of the manual."""

import itertools

import numpy as np
import pytest
from scipy import stats
from sklearn.model_selection import KFold

import jelicit as je
from jelicit.bliss import fit_bliss_many, simulate
from tests.bliss.conftest import FULL_SIZE

CASES = list(
    itertools.product(
        [30, 1000, 100_000],
        [50, 1000],
        ["steps", "smooth", "spiky", "zero"],
        ["rough", "smooth"],
        [1, 100],
    )
)
# Every seventh has every level of every factor.
CHOSEN = CASES if FULL_SIZE else CASES[::7]
LATER_SEEDS = range(1, 10 if FULL_SIZE else 4)


@pytest.mark.slow
@pytest.mark.parametrize("case", CHOSEN, ids=lambda case: "-".join(map(str, case)))
def test_defaults_converge(case):
    post = je.fit_bliss(*simulate(*case, seed=CASES.index(case))[:3])
    print(case, post.summary().splitlines()[1], f"({post.record.n_temperatures} temperatures)")
    assert post.converged


@pytest.mark.slow
def test_the_gpus_path_needs_no_more_iterations(as_if_gpu):
    """No run is shorter than 1,000 iterations, so it is enough that most cases end there."""
    ended = []
    for case in CASES if FULL_SIZE else [case for case in CHOSEN if case[1] == 50]:
        data = simulate(*case, seed=CASES.index(case))
        post = je.fit_bliss(*data[:3], max_draws=1000, **as_if_gpu)
        print(case, post.summary().splitlines()[1])
        ended.append(post.converged)
    assert np.mean(ended) > 0.5


@pytest.mark.parametrize(
    "n_intervals", ["auto", *(pytest.param(k, marks=pytest.mark.slow) for k in (3, 5))]
)
@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in LATER_SEEDS)]
)
def test_all_chains_find_three_steps_in_much_data(seed, n_intervals):
    data = simulate(n=100_000, p=100, seed=seed)
    post = je.fit_bliss(*data[:3], n_intervals=n_intervals, seed=seed)
    assert post.converged
    errors = np.linalg.norm(post.beta_draws.mean(axis=1) - data.beta, axis=1)
    assert errors.max() < 0.02 * np.linalg.norm(data.beta)


@pytest.mark.parametrize(
    ("name", "limit"),
    [("gasoline", 0.258), pytest.param("tecator", 1.05 * 2.56, marks=pytest.mark.slow)],
)
def test_spectra_are_predicted_as_well_as_by_pls(shared_curves, name, limit):
    x, y, grid = shared_curves(f"data/curves/{name}.csv")
    errors = []
    folds = list(KFold(5, shuffle=True, random_state=0).split(x))
    for train, test in folds if FULL_SIZE or name == "gasoline" else folds[:1]:
        post = je.fit_bliss(x[train], y[train], grid)
        assert post.converged
        errors.extend(post.predict(x[test]) - y[test])
    print(name, np.sqrt(np.mean(np.square(errors))))
    assert np.sqrt(np.mean(np.square(errors))) <= limit


@pytest.mark.slow
def test_simulation_based_calibration(path):
    """Ranks of values drawn from the prior are uniform among the posterior draws."""
    n, p, points = 40, 30, [2, 9, 15, 24]
    replicates, bins = (300, 10) if FULL_SIZE else (75, 5)
    cases, truths, jitters, ranks = [], [], [], []
    for replicate in range(replicates):
        rng = np.random.default_rng([1, replicate])
        x, _, grid, *_ = simulate(n, p, seed=replicate)
        count = rng.choice(11, p=0.8 ** np.arange(11) / (0.8 ** np.arange(11)).sum())
        centre = rng.random((count, 1))
        half = grid[1] / 2 + rng.exponential(1 / 25, (count, 1))
        edges = np.r_[0, (grid[1:] + grid[:-1]) / 2, 1]
        overlap = np.minimum(edges[1:], centre + half) - np.maximum(edges[:-1], centre - half)
        u = x @ overlap.clip(0).T
        # The prior is flat in μ and log σ, so any fixed values of them calibrate.
        sigma = np.exp(rng.normal())
        heights = rng.normal(0, sigma * abs(rng.standard_cauchy()), count) / u.std(axis=0)
        y = rng.normal() + u @ heights + rng.normal(0, sigma, n)
        cases.append({"x": x, "y": y, "grid": grid, "seed": replicate})
        truths.append([*(heights @ (np.abs(grid[points] - centre) <= half)), sigma, count])
        jitters.append(rng.random(len(points) + 2))
    # Ranks need a few dozen effective draws, and on a CPU the GPU's path is slow.
    options = {"max_draws": 250} if path["device"] == "gpu" else {"max_draws": 16_000}
    posts = fit_bliss_many(cases, max_intervals=10, **options, **path)
    for post, truth, jitter in zip(posts, truths, jitters, strict=True):
        draws = np.dstack([post.beta_draws[..., points], post.sigma_draws, post.beta.count_draws])
        below, tied = ((compare(draws, truth)).mean(axis=(0, 1)) for compare in (np.less, np.equal))
        ranks.append(below + jitter * tied)
    counts = [np.histogram(column, bins, (0, 1))[0] for column in np.transpose(ranks)]
    chances = stats.chisquare(counts, axis=1).pvalue
    print("p-values for β at four points, σ and K:", chances.round(3))
    assert chances.min() > 0.01 / len(chances)
