import itertools

import jax
import numpy as np
import pytest
from scipy import optimize, stats

import jelicit as je
from jelicit import JelicitError

NAMES = ["a", "b", "c"]
PANEL = je.Dirichlet([[8, 3, 2], [2, 6, 5]], NAMES)
PRIORS = {
    "dirichlet": je.Dirichlet([8, 3, 2], NAMES),
    "mixture": je.pool_dirichlets(PANEL, [1, 3]),
    "generalised": je.GeneralisedDirichlet([20, 2], [45, 1.5], ["c", "a", "b"], NAMES),
}
POINT = np.array([0.45, 0.25, 0.3])
each_prior = pytest.mark.parametrize("prior", PRIORS.values(), ids=PRIORS)


@pytest.fixture(scope="module")
def simplex():
    """Gauss–Legendre nodes and weights on the simplex."""
    nodes, weights = np.polynomial.legendre.leggauss(150)
    u, v = (axis.ravel() for axis in np.meshgrid(nodes / 2 + 0.5, nodes / 2 + 0.5))
    return np.c_[u, (1 - u) * v, (1 - u) * (1 - v)], np.outer(weights, weights).ravel() * (
        1 - u
    ) / 4


@each_prior
def test_moments_evidence_and_update_match_quadrature_of_the_density(prior, simplex):
    points, weights = simplex
    mass, counts = weights * np.exp(prior.logpdf(points)), [4, 0, 7]
    assert mass.sum() == pytest.approx(1, abs=1e-5)
    np.testing.assert_allclose(prior.mean, mass @ points, atol=1e-5)
    np.testing.assert_allclose(prior.covariance, np.cov(points.T, aweights=mass, ddof=0), atol=1e-5)
    joint = mass * stats.multinomial.pmf(counts, 11, points)
    assert prior.predictive_pmf(counts) == pytest.approx(joint.sum(), rel=1e-4)
    posterior = prior.update({"c": 7, "a": 4, "b": 0})
    assert type(posterior) is type(prior)
    bayes = prior.logpdf(POINT) + stats.multinomial.logpmf(counts, 11, POINT) - np.log(joint.sum())
    assert posterior.logpdf(POINT) == pytest.approx(bayes, abs=1e-4)


@each_prior
def test_draws_follow_the_marginals_and_the_predictive(prior):
    quantiles = prior.quantile([0.1, 0.5, 0.99])
    np.testing.assert_allclose(prior.cdf(quantiles), [[0.1, 0.5, 0.99]] * 3, atol=1e-7)
    below = (prior.sample(40_000, seed=0)[..., None] < quantiles).mean(axis=0)
    np.testing.assert_allclose(below, [[0.1, 0.5, 0.99]] * 3, atol=0.008)
    outcomes = np.array([c for c in itertools.product(range(4), repeat=3) if sum(c) == 3])
    seen = (prior.sample_counts(3, 40_000, seed=0)[:, None] == outcomes).all(axis=-1).mean(axis=0)
    np.testing.assert_allclose(seen, prior.predictive_pmf(outcomes), atol=0.008)


@each_prior
def test_numpyro_export(prior, float64):
    exported = prior.to_numpyro()
    assert jax.jit(exported.log_prob)(POINT) == pytest.approx(prior.logpdf(POINT), abs=1e-6)
    np.testing.assert_allclose(exported.mean, prior.mean)
    draws = jax.jit(lambda key: exported.sample(key, (4000,)))(jax.random.key(0))
    np.testing.assert_allclose(np.std(draws, axis=0), prior.sd, rtol=0.05)


def test_scipy_export():
    assert PRIORS["dirichlet"].to_scipy().logpdf(POINT) == pytest.approx(
        PRIORS["dirichlet"].logpdf(POINT)
    )
    with pytest.raises(JelicitError, match="SciPy has no"):
        PRIORS["mixture"].to_scipy()


def test_everything_saves_and_loads(paper, tmp_path):
    conditional = je.generalised_from_conditionals([[0.2, 0.3], [0.5, 0.6]], [0.25, 0.75])
    routed = je.dirichlet_from_variance([[0.5, 0.5]] * 2, [0.01, 1.0])
    for result in [
        *PRIORS.values(),
        PANEL,
        paper,
        paper.calibrate(simulations=19),
        conditional,
        routed,
    ]:
        result.save(tmp_path / "prior.json")
        loaded = je.load(tmp_path / "prior.json")
        assert (type(loaded), repr(loaded)) == (type(result), repr(result))
        assert loaded.to_frame().equals(result.to_frame())
        assert "<table" in loaded._repr_html_()
        assert len(repr(result)) < 120


@each_prior
def test_a_batch_of_counts_gives_a_batch_of_posteriors(prior):
    counts = np.array([[1, 2, 3], [9, 0, 0]])
    batch, alone = prior.update(counts), prior.update(counts[1])
    np.testing.assert_allclose(batch.covariance[1], alone.covariance)
    np.testing.assert_allclose(batch.cdf([0.2, 0.4])[1], batch.at(1).cdf([0.2, 0.4]))
    np.testing.assert_allclose(batch.sample(4000, 0)[1].mean(axis=0), alone.mean, atol=0.01)


@pytest.mark.parametrize(
    "counts", [[1, 2], [1, -2, 3], [1, 2.5, 3], [1, np.nan, 3], {"a": 1, "z": 2}]
)
def test_bad_counts_are_refused(counts):
    with pytest.raises(JelicitError, match="count"):
        PRIORS["dirichlet"].update(counts)


def test_tiny_concentrations_still_sample():
    draws = je.Dirichlet([1e-4, 3e-4]).sample(4000, seed=0)
    assert draws.mean(axis=0) == pytest.approx([0.25, 0.75], abs=0.02)


def test_the_log_pool_is_the_geometric_mean():
    pooled, points = je.pool_dirichlets(PANEL, [1, 3], "log"), [[POINT], [POINT[::-1]]]
    gaps = pooled.logpdf(points)[:, 0] - PANEL.logpdf(points) @ [0.25, 0.75]
    assert gaps[0] == pytest.approx(gaps[1])


def test_the_nearest_dirichlet_has_the_mixtures_means_and_about_its_sds():
    panel = je.Dirichlet([[20, 30, 50], [0.001, 50, 50]])
    mixture, nearest = (je.pool_dirichlets(panel, [99, 1], x) for x in ("linear", "nearest"))
    assert nearest.mean == pytest.approx([0.198, 0.302, 0.5], abs=1e-5)
    best = optimize.minimize_scalar(
        lambda n: ((stats.dirichlet.var(n * mixture.mean) ** 0.5 - mixture.sd) ** 2).sum(),
        bounds=(1, 200),
    )
    assert nearest.n == pytest.approx(best.x, rel=1e-4)


def test_the_nearest_dirichlet_keeps_the_means_at_any_scale():
    panels = 10 ** np.random.default_rng(0).uniform(-2, 5, (500, 3, 4))
    panels[::2] = panels[::2, :1]
    nearest = je.pool_dirichlets(je.Dirichlet(panels), method="nearest").concentration
    np.testing.assert_allclose(je.Dirichlet(nearest).mean, je.Dirichlet(panels).mean.mean(axis=1))
    np.testing.assert_allclose(nearest[::2], panels[::2, 0], rtol=1e-5)
