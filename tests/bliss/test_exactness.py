"""The sampler against numerical integration of the posterior, written from the raw rows."""

import jax
import numpy as np
import pandas as pd
import pytest
from numpyro.infer import MCMC, NUTS
from numpyro.infer.util import log_density
from scipy import stats

import jelicit as je
from jelicit.bliss import bliss_model, make_design, simulate, simulate_experts
from jelicit.bliss._model.model import log_prior, to_ends
from jelicit.bliss._model.small_matrices import eliminate, inverse_root
from jelicit.bliss._sampler.drivers import finish
from jelicit.bliss._sampler.moves import Intervals
from jelicit.bliss._sampler.nuts import nuts_step
from jelicit.bliss._sampler.run import Chains


def predictors(x, grid, centre, half_length):
    edges = np.r_[grid[0], (grid[1:] + grid[:-1]) / 2, grid[-1]]
    low, high = (centre - half_length)[..., None], (centre + half_length)[..., None]
    return (np.minimum(edges[1:], high) - np.maximum(edges[:-1], low)).clip(0) @ x.T


def integrate_one_interval(data, prior, pseudo=None, with_observed=True, may_be_absent=False):
    """Mean of β, α and E log σ by quadrature over the centre, the half-length and τ."""
    x, y, w = data.x, data.y, np.full(len(data.y), float(with_observed))
    n, grid = len(y), data.grid
    if pseudo is not None:
        x, y, w = np.vstack([x, pseudo.x]), np.r_[y, pseudo.y], np.r_[w, pseudo.certainty]
    middles = (np.arange(380) + 0.5) / 380
    extent = -np.log1p(-middles) / (25 if may_be_absent else 5)
    centre, half = (a.ravel() for a in np.meshgrid(middles, grid[1] / 2 + extent))
    u = predictors(x, grid, centre, half)
    scale = u[:, :n].std(axis=1)
    u = (u - (u @ w / w.sum())[:, None]) / scale[:, None]
    y = y - y @ w / w.sum()
    taus = np.tan(np.pi / 2 * (np.arange(60) + 0.5) / 60)
    ridge = taus[:, None] ** -2.0 if prior == "adaptive" else np.array([[6.0]])
    precision, cross, shape = u**2 @ w + ridge, u @ (w * y), 0.02 + (w.sum() - 1) / 2
    residual = y**2 @ w - cross**2 / precision
    mass = np.sqrt(ridge / precision) * (residual / (y**2 @ w)) ** -shape
    absent = mass.size / 0.8 * may_be_absent
    mass, absent = mass / (mass.sum() + absent), absent / (mass.sum() + absent)
    inside = np.abs(grid - centre[:, None]) <= half[:, None]
    log_rate = (mass * np.log(residual / 2)).sum() + absent * np.log(y**2 @ w / 2)
    return (
        (mass * cross / precision / scale).sum(axis=0) @ inside,
        mass.sum(axis=0) @ inside,
        (log_rate - stats.loggamma(shape).mean()) / 2,
        absent,
    )


def assert_matches(post, expected):
    mean, support, log_sigma, _ = expected
    assert np.linalg.norm(post.beta_mean - mean) < 0.04 * np.linalg.norm(mean)
    assert np.abs(post.support_probability - support).max() < 0.025
    assert np.log(post.sigma_draws).mean() == pytest.approx(log_sigma, abs=0.015)


@pytest.fixture(scope="module")
def weak():
    beta = 2.0 * (np.abs(np.linspace(0, 1, 20) - 0.4) < 0.15)
    return simulate(n=25, p=20, shape=beta, signal_to_noise=0.6, seed=3)


@pytest.fixture(scope="module")
def pseudo(weak):
    (expert,) = simulate_experts(weak, n_experts=1, n_curves=24, belief=np.roll(weak.beta, 3))
    return je.PseudoData(expert.x + 0.3, expert.y, np.linspace(0.1, 0.9, 24))


@pytest.mark.parametrize("prior", ["adaptive", "published"])
@pytest.mark.parametrize("weighted", [False, True])
def test_one_interval_matches_quadrature(weak, pseudo, prior, weighted, path):
    experts = [pseudo] if weighted else []
    post = je.fit_bliss(
        *weak[:3],
        experts=experts,
        n_intervals=1,
        prior=prior,
        expert_level="shared",
        min_ess=5000,
        **path,
    )
    assert_matches(post, integrate_one_interval(weak, prior, *experts))


def test_elicited_prior_matches_quadrature(weak, pseudo):
    post = je.elicited_prior(
        *weak[:3], experts=[pseudo], n_intervals=1, expert_level="shared", min_ess=5000
    )
    assert_matches(post, integrate_one_interval(weak, "adaptive", pseudo, with_observed=False))


def test_probability_of_no_interval_matches_quadrature(path):
    data = simulate(n=25, p=20, signal_to_noise=0.4, seed=5)
    expected = integrate_one_interval(data, "adaptive", may_be_absent=True)
    post = je.fit_bliss(*data[:3], max_intervals=1, min_ess=5000, **path)
    assert 0.05 < expected[3] < 0.95
    assert post.n_intervals_probability[0] == pytest.approx(expected[3], abs=0.02)
    assert np.abs(post.support_probability - expected[1]).max() < 0.025


def test_with_no_information_every_move_keeps_the_prior(weak, pseudo, path):
    silent = je.PseudoData(pseudo.x, pseudo.y, 0.0)
    post = je.elicited_prior(*weak[:3], experts=[silent], max_intervals=10, min_ess=4000, **path)
    decay = 0.8 ** np.arange(11)
    assert post.n_intervals_probability == pytest.approx(decay / decay.sum(), abs=0.02)
    steps, rng = post.draws.steps, np.random.default_rng(0)
    centre, half = rng.random(10**5), weak.grid[1] / 2 + rng.exponential(1 / 25, 10**5)
    start, stop = (centre - half).clip(0), (centre + half).clip(max=1)
    for ours, exact in [(steps.start, start), (steps.stop - steps.start, stop - start)]:
        assert stats.ks_2samp(ours[steps.active], exact).statistic < 0.015
    freedom = 1 + (post.beta.count_draws - 1).clip(0) * (40 - 25) / 8
    ranks = 2 * stats.t(freedom).cdf(post.draws.tau) - 1
    assert stats.kstest(ranks.ravel(), "uniform").statistic < 0.04
    assert np.isfinite(post.beta_draws).all()
    assert not post.beta_mean.any()


@pytest.mark.parametrize("prior", ["adaptive", pytest.param("published", marks=pytest.mark.slow)])
def test_many_intervals_match_importance_sampling(prior, path):
    """Draws from the prior, weighted by dense algebra, on curves smooth enough to favour pairs."""
    grid, rng, size = np.linspace(0, 1, 20), np.random.default_rng(0), 200_000
    beta = 3.0 * (np.abs(grid - 0.5) < 0.06) - 1.0 * (np.abs(grid - 0.5) < 0.18)
    x, y, *_ = simulate(n=15, p=20, shape=beta, curves="smooth", signal_to_noise=3, seed=1)
    counts = np.arange(11 if prior == "adaptive" else 6)
    chances = 0.8**counts / (0.8**counts).sum()
    y, masses, supports = y - y.mean(), [chances[0]], [np.zeros(20)]
    for count in counts[1:]:
        centre = rng.random((size // count, count))
        half = grid[1] / 2 + rng.exponential(1 / 25, centre.shape)
        u = stats.zscore(predictors(x, grid, centre, half), axis=-1)
        gram, cross = u @ u.mT, u @ y
        if prior == "adaptive":
            precision = np.eye(count) / rng.standard_t(2 * count - 1, (len(u), 1, 1)) ** 2
        else:
            precision = (gram + 5 * np.linalg.eigvalsh(gram)[:, -1:, None] * np.eye(count)) / 15
        explained = np.vecdot(cross, np.linalg.solve(gram + precision, cross[..., None])[..., 0])
        log_gain = np.linalg.slogdet(gram + precision)[1] - np.linalg.slogdet(precision)[1]
        weights = chances[count] * np.exp(-log_gain / 2) * (1 - explained / (y @ y)) ** -7.02
        inside = (np.abs(grid - centre[..., None]) <= half[..., None]).any(axis=1)
        masses.append(weights.mean())
        supports.append(weights @ inside / len(u))
    options = {"prior": prior, "max_intervals": int(counts[-1]), "min_ess": 15_000}
    post = je.fit_bliss(x, y, grid, **options, **path)
    # The sampled chance of no interval has a standard error of 0.005.
    assert post.n_intervals_probability == pytest.approx(np.divide(masses, sum(masses)), abs=0.02)
    assert post.support_probability == pytest.approx(sum(supports) / sum(masses), abs=0.025)


@pytest.mark.slow
def test_the_gpus_path_matches_importance_sampling(as_if_gpu):
    test_many_intervals_match_importance_sampling("adaptive", as_if_gpu)


@pytest.mark.slow
def test_tempering_leaves_the_posterior_unchanged(weak, float64, path):
    chains = Chains(make_design(*weak[:3], n_intervals=1), jax.random.key(0), 4, path["device"])
    chains.start_tempering(0.01)
    finish(chains.run(250, 1))
    chains.respace_ladder()
    ends = finish(chains.run(2000, 1)).ends[:, :, 0]
    support = ((ends[..., :1] <= weak.grid) & (weak.grid <= ends[..., 1:])).mean(axis=(0, 1))
    assert chains.n_rungs > 1
    assert np.abs(support - integrate_one_interval(weak, "adaptive")[1]).max() < 0.03


@pytest.mark.parametrize("size", [1, 10, 23])
def test_elimination_matches_lapack(size, float64):
    rows = np.random.default_rng(size).normal(size=(40, size + 1))
    matrix = rows.T @ rows
    rest, log_det, _ = jax.jit(eliminate, static_argnums=1)(matrix, size)
    root = np.asarray(jax.jit(inverse_root)(matrix))
    assert root.T @ root == pytest.approx(np.linalg.inv(matrix))
    assert rest.item() == pytest.approx(1 / np.linalg.inv(matrix)[-1, -1])
    assert float(log_det) == pytest.approx(np.linalg.slogdet(matrix[:-1, :-1])[1])


@pytest.mark.parametrize("prior", ["adaptive", "published"])
@pytest.mark.parametrize("p", [30, 1100])  # cross-products, and their factor
def test_model_density_matches_dense_algebra(prior, p, float64):
    data, rng = simulate(n=40, p=p, seed=4), np.random.default_rng(0)
    z = rng.normal(size=(40, 2))
    expert = je.PseudoData(rng.normal(size=(6, p)), rng.normal(size=6), 0.5, z=np.ones((6, 2)))
    design = make_design(
        *data[:3], z=z, experts=[expert], n_intervals=5, prior=prior, expert_level="shared"
    )
    sites = {"centre": rng.random(5), "extent": rng.exponential(0.1, 5), "tau": 1.7}

    @jax.jit
    def evaluate(design):
        density, trace = log_density(bliss_model, (design,), {}, sites)
        ends = to_ends(design, sites["centre"], sites["extent"])
        of_moves = log_prior(design, ends, design.usable, np.log(1.7))
        return density, trace["evidence"]["fn"].log_factor, of_moves

    density, evidence, prior_of_moves = evaluate(design)
    u = predictors(
        np.vstack([data.x, expert.x]),
        data.grid,
        sites["centre"],
        data.grid[1] / 2 + sites["extent"],
    ).T
    u /= u[:40].std(axis=0)
    correlation = np.corrcoef(u[:40].T)
    ridge = 5 * np.linalg.eigvalsh(correlation)[-1] * np.eye(5)
    precision = np.eye(5) / 1.7**2 if prior == "adaptive" else correlation + ridge
    root = np.sqrt(np.r_[np.ones(40), expert.certainty])[:, None]
    fixed = root * np.column_stack([np.ones(46), np.vstack([z, expert.z])])
    rest = root * np.column_stack([u, np.r_[data.y, expert.y]])
    rest -= fixed @ np.linalg.lstsq(fixed, rest)[0]
    u, y = rest[:, :-1], rest[:, -1]
    covariance = np.eye(46) + u @ np.linalg.solve(precision, u.T)
    kept = y @ np.linalg.solve(covariance, y) / (y @ y)
    expected = -np.linalg.slogdet(covariance)[1] / 2 - (0.02 + (43 - 3) / 2) * np.log(kept)
    assert float(evidence) == pytest.approx(expected, abs=1e-5)
    jacobian = np.log(1.7) - 5 * np.log(2)
    assert float(prior_of_moves) == pytest.approx(float(density - evidence) + jacobian)


def test_published_prior_matches_r_bliss(shared, shared_curves):
    reference = pd.read_csv(shared / "reference/r_bliss_posterior.csv")
    curves = shared_curves("reference/r_bliss_data.csv")
    post = je.fit_bliss(*curves, prior="published", n_intervals=3)
    assert post.converged
    error = np.linalg.norm(post.beta_mean - reference["beta_mean"])
    assert error < 0.15 * np.linalg.norm(reference["beta_mean"])
    assert np.abs(post.support_probability - reference["support_probability"]).max() < 0.12


def support_of(sites, grid):
    half = grid[1] / 2 + np.asarray(sites["extent"])[:, :1]
    return (np.abs(grid - np.asarray(sites["centre"])[:, :1]) <= half).mean(axis=0)


@pytest.mark.slow
def test_nuts_alone_samples_the_public_model(weak, float64):
    kernel = NUTS(bliss_model, max_tree_depth=6)
    mcmc = MCMC(kernel, num_warmup=500, num_samples=20_000, progress_bar=False)
    mcmc.run(jax.random.key(0), make_design(*weak[:3], n_intervals=1))
    expected = integrate_one_interval(weak, "adaptive")[1]
    assert np.abs(support_of(mcmc.get_samples(), weak.grid) - expected).max() < 0.05


@pytest.mark.slow
def test_nuts_alone_is_exact_at_the_limits(float64):
    beta = 2.0 * (np.linspace(0, 1, 20) < 0.1)
    data = simulate(n=25, p=20, shape=beta, signal_to_noise=3, seed=3)
    design = make_design(*data[:3], n_intervals=1, prior="published")
    start = Intervals(np.tile([0.0, 0.1], (3, 1)), design.usable, 0.0)

    def step(old, key):
        new, _ = nuts_step(key, design, old, 0.1, 0.4)
        return new, new.ends[0]

    ends = np.asarray(jax.lax.scan(step, start, jax.random.split(jax.random.key(0), 200_000))[1])
    support = ((ends[:, :1] <= data.grid) & (data.grid <= ends[:, 1:])).mean(axis=0)
    assert np.abs(support - integrate_one_interval(data, "published")[1]).max() < 0.02
