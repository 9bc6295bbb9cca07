"""Results under `jit`, `vmap` and `grad`. On the host they use SciPy, which is the oracle here."""

import pickle

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import jelicit as je

PROBS = np.array([0.02, 0.3, 0.5, 0.9])
QUANTILES = np.array([[0.51, 0.55, 0.65], [0.25, 0.3, 0.42], [0.12, 0.15, 0.24]])
POINT = np.array([0.45, 0.25, 0.3])
both_precisions = pytest.mark.parametrize(
    ("x64", "tolerance"), [(False, 1e-3), pytest.param(True, 3e-5, marks=pytest.mark.slow)]
)


def assert_slopes(function, tree, step=1e-5, rtol=2e-3):
    """A gradient in the parameters equals the host's difference along a random direction."""
    rng = np.random.default_rng(0)
    varied, fixed = eqx.partition(tree, parameters_of(tree))
    direction = jax.tree.map(lambda leaf: leaf * rng.uniform(0.5, 1, np.shape(leaf)), varied)

    def along(t):
        return function(eqx.combine(jax.tree.map(lambda a, b: a + t * b, varied, direction), fixed))

    difference = (along(step) - along(-step)) / (2 * step)
    np.testing.assert_allclose(jax.jit(jax.jacrev(along))(0.0), difference, rtol, atol=1e-4)


def parameters_of(tree):
    names = ("parameters", "concentration", "alpha", "beta")
    return jax.tree.map_with_path(lambda path, _: getattr(path[-1], "name", "") in names, tree)


@both_precisions
def test_a_distribution_is_an_argument_of_jit(distribution, x64, tolerance):
    x = distribution.quantile(PROBS)

    def everything(d, key):
        return d.logpdf(x), d.cdf(x), d.quantile(PROBS), d.mean, d.sd, d.sample(500, key)

    with jax.enable_x64(x64):
        *found, draws = jax.device_get(jax.jit(everything)(distribution, jax.random.key(0)))
    for ours, expected in zip(found, everything(distribution, 0), strict=False):
        np.testing.assert_allclose(ours, expected, tolerance, tolerance)
    assert draws.dtype == (np.float64 if x64 else np.float32)
    assert stats.kstest(np.asarray(draws), distribution.truncated().cdf).pvalue > 0.001


def test_a_distribution_has_true_slopes_in_its_points(distribution):
    def slopes(x, p):
        return jax.grad(distribution.cdf)(x), jax.grad(distribution.quantile)(p)

    x = distribution.quantile(PROBS)
    of_cdf, of_quantile = jax.jit(jax.vmap(slopes))(x, PROBS)
    np.testing.assert_allclose(of_cdf, distribution.pdf(x), rtol=5e-3)
    np.testing.assert_allclose(of_quantile, 1 / distribution.pdf(x), rtol=5e-3)


def test_a_distribution_has_true_slopes_in_its_parameters(distribution, float64):
    x = distribution.quantile(0.4)
    assert_slopes(lambda d: jnp.array([d.logpdf(x), d.cdf(x), d.quantile(0.7)]), distribution)


@both_precisions
def test_a_prior_is_an_argument_of_jit(prior, x64, tolerance):
    def everything(p, key):
        functions = p.logpdf(POINT), p.cdf(POINT), p.quantile(PROBS), p.predictive_pmf([2, 0, 1])
        draws = p.sample(2000, key), p.sample_counts(10, 2000, key)
        return *functions, p.covariance, p.update([1, 2, 3]).mean, *draws

    with jax.enable_x64(x64):
        *found, draws, counts = jax.device_get(jax.jit(everything)(prior, jax.random.key(0)))
    for ours, expected in zip(found, everything(prior, 0), strict=False):
        np.testing.assert_allclose(ours, expected, tolerance, 3 * tolerance)
    np.testing.assert_allclose([draws.mean(0), draws.std(0)], [prior.mean, prior.sd], atol=0.015)
    np.testing.assert_allclose(counts.mean(0), 10 * prior.mean, atol=0.2)


def test_a_prior_has_true_slopes_in_its_parameters(prior, float64):
    def values(p):
        return jnp.array([p.logpdf(POINT), p.cdf(0.4)[1], p.quantile(0.7)[2]])

    assert_slopes(values, prior, step=1e-3)


def test_draws_have_slopes_in_the_parameters():
    def mean(alpha):
        return je.Dirichlet(alpha).sample(20_000, jax.random.key(0))[:, 0].mean()

    slopes = jax.grad(mean)(jnp.array([2.0, 3.0, 5.0]))
    np.testing.assert_allclose(slopes, [0.08, -0.02, -0.02], atol=0.002)


def test_vmap_goes_over_the_experts_and_keeps_their_names(quartile_panel):
    medians, posterior = jax.vmap(lambda one: (one.quantile(0.5), one.update([1, 2])))(
        quartile_panel
    )
    np.testing.assert_allclose(medians, quartile_panel.quantile(0.5), rtol=1e-4)
    np.testing.assert_allclose(posterior.mean, quartile_panel.update([1, 2]).mean, rtol=1e-5)
    reversed_panel = jax.jit(lambda fit: jax.tree.map(lambda x: x[::-1], fit))(quartile_panel)
    assert reversed_panel.experts.tolist() == ["C", "B", "A"]
    assert reversed_panel.verdict[1] == "failed"
    assert "B, category 1: the quantiles are out of order" in reversed_panel.reason[1]


@pytest.fixture(scope="module")
def quartile_panel():
    values = [[[0.2, 0.3], [0.7, 0.8]], [[0.5, 0.4], [0.5, 0.6]], [[0.6, 0.7], [0.3, 0.4]]]
    return je.fit_dirichlet(values, [0.25, 0.75], experts=list("ABC"))


@pytest.mark.slow
def test_each_member_keeps_its_own_family_under_vmap(panel):
    chosen = panel.choose(["gamma", "normal", "beta"])
    found = jax.vmap(lambda one: one.cdf(20.0))(chosen)
    np.testing.assert_allclose(found, chosen.cdf(20.0), rtol=1e-4)


def test_a_failed_member_spoils_no_gradient():
    fit = je.fit_beta([[0.2, 0.3], [0.5, 0.4]], [0.25, 0.75])
    slope = jax.grad(lambda x: fit.cdf(x)[0])(0.25)
    assert slope == pytest.approx(fit.pdf(0.25)[0], rel=1e-4)


@pytest.mark.parametrize("make_key", [jax.random.key, jax.random.PRNGKey])
def test_a_key_is_a_seed_on_the_host_too(make_key, panel):
    for result in (panel["gamma"].at(0), je.pool(panel), je.Dirichlet([2, 3, 5])):
        draws = result.sample(50, make_key(1))
        assert isinstance(draws, np.ndarray)
        np.testing.assert_array_equal(draws, result.sample(50, make_key(1)))
        assert not np.allclose(draws, result.sample(50, make_key(2)))


@pytest.mark.slow
def test_a_traced_integer_is_a_seed():
    prior = je.Dirichlet([2, 3, 5])
    draws = jax.vmap(lambda seed: prior.sample(4, seed))(jnp.arange(2))
    np.testing.assert_allclose(draws[1], prior.sample(4, jax.random.key(1)), rtol=1e-5)


@pytest.mark.parametrize(
    "run",
    [
        lambda seed: je.bliss.simulate(5, 4, seed=seed).y,
        lambda seed: je.bliss.simulate_experts(je.bliss.simulate(5, 4), seed=seed)[0].y,
        lambda seed: je.fit_dirichlet(QUANTILES, PROBS[1:]).calibrate(0.2, seed=seed).p_value,
        pytest.param(
            lambda seed: je.study.dirichlet_sensitivity(QUANTILES, PROBS[1:], seed=seed).refits,
            marks=pytest.mark.slow,
        ),
    ],
    ids=["curves", "experts", "calibration", "sensitivity"],
)
def test_a_key_seeds_work_on_the_host(run):
    first, again, other = (run(jax.random.key(seed)) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_bliss_fit_records_a_number_that_stands_for_its_key(tmp_path):
    data = je.bliss.simulate(40, 12)[:3]
    post = je.fit_bliss(*data, n_intervals=2, seed=jax.random.key(1))
    post.save(tmp_path / "fit.nc")
    again = je.fit_bliss(*data, n_intervals=2, seed=je.load(tmp_path / "fit.nc").record.seed)
    np.testing.assert_array_equal(again.sigma_draws, post.sigma_draws)


def test_misfit_and_status_can_be_traced(panel, float64):
    prior = je.fit_dirichlet(QUANTILES, PROBS[1:])
    stated = stats.beta(prior.concentration, prior.n - prior.concentration).cdf(QUANTILES.T).T
    ssq, ok = jax.jit(lambda prior, fits: (prior.ssq, fits.ok))(prior, panel)
    assert ssq == pytest.approx(((stated - PROBS[1:]) ** 2).sum())
    assert ok.tolist() == [True] * 3
    with pytest.raises(je.JelicitError, match="chosen before the transformation"):
        jax.jit(lambda fits: fits.best)(panel)


def test_the_numpyro_export_has_true_slopes_and_pickles(distribution):
    exported, x = (
        pickle.loads(pickle.dumps(distribution.to_numpyro())),
        distribution.quantile(PROBS),
    )

    def slopes(d, x, p):
        return jax.grad(d.cdf)(x), jax.grad(d.icdf)(p)

    of_cdf, of_icdf = jax.jit(jax.vmap(slopes, (None, 0, 0)))(exported, x, PROBS)
    np.testing.assert_allclose(of_cdf, distribution.pdf(x), rtol=5e-3)
    np.testing.assert_allclose(of_icdf, 1 / distribution.pdf(x), rtol=5e-3)


def test_results_pickle(prior):
    exported = pickle.loads(pickle.dumps(prior.to_numpyro()))
    assert exported.log_prob(POINT) == pytest.approx(prior.logpdf(POINT), rel=1e-4)
    assert pickle.loads(pickle.dumps(prior)).to_frame().equals(prior.to_frame())
