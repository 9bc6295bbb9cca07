import itertools

import jax
import numpy as np
import pytest
from scipy import optimize, special, stats

import jelicit as je
from jelicit import JelicitError
from jelicit.univariate import Status

TAILS = np.array([0.05, 0.5, 0.95])
NAMES = ["a", "b", "c"]
SKEWED = np.array([[0.02, 0.1, 0.5], [0.25, 0.3, 0.35], [0.15, 0.58, 0.7]])
# The first two are each above 0.6 half of the time, and the third is then never large.
CONFLICT = np.array([[0.55, 0.6, 0.7], [0.55, 0.6, 0.7], [0.01, 0.05, 0.2]])


@pytest.fixture(scope="module")
def tilted():
    return je.fit_dirichlet(SKEWED, TAILS, NAMES).tilted()


def misses(prior, values, size=20_000):
    draws = prior.sample(size, seed=0)[..., None]
    return abs((draws <= values.clip(1e-6, 1 - 1e-6)[..., None, :, :]).mean(axis=-3) - TAILS)


def log_kernel(prior, points):
    """The density of the docstring, less the Dirichlet's."""
    scores = (special.logit(prior.values) - special.logit(points)[..., None]) / prior.widths
    return (prior.heights * special.expit(scores)).sum(axis=(-2, -1))


def least_possible_miss(values):
    """A linear program over the boxes that the judgements cut the simplex into."""
    edges, rows = np.pad(values, [(0, 0), (1, 1)], constant_values=(0, 1)), range(len(values))
    boxes = np.array(list(itertools.product(range(4), repeat=len(values))))
    boxes = boxes[(edges[rows, boxes].sum(1) < 1 - 1e-9) & (edges[rows, boxes + 1].sum(1) > 1)]
    below = (boxes[..., None] <= np.arange(3)).reshape(len(boxes), -1).T
    probs, slack = np.tile(TAILS, len(values)), -np.ones((len(below), 1))
    bounds = np.block([[1.0 * below, slack], [-1.0 * below, slack]]), np.r_[probs, -probs]
    last = np.eye(len(boxes) + 1)[-1]
    return optimize.linprog(last, *bounds, [1 - last], [1]).fun


def test_it_has_the_quantiles_that_no_dirichlet_has(tilted):
    assert tilted.dirichlet.verdict != "adequate"
    assert "tilted Dirichlet" in tilted.dirichlet.explanation
    assert misses(tilted, SKEWED).max() < 0.012
    np.testing.assert_allclose(tilted.cdf(SKEWED), [TAILS] * 3, atol=tilted.worst_miss + 0.003)
    np.testing.assert_allclose(tilted.feedback()["tilted"], SKEWED.ravel(), atol=0.02)


@pytest.mark.slow
def test_every_tristan_set_of_four_is_met(tristan):
    values = tristan["vent_location"]
    assert misses(je.fit_dirichlet(values, TAILS).tilted(), values).max() < 0.02


def test_moments_evidence_and_update_match_importance_sampling(tilted):
    counts, rng = np.array([9, 3, 2]), np.random.default_rng(0)
    points = rng.dirichlet(tilted.concentration, 1_000_000)
    weights = np.exp(log_kernel(tilted, points))
    log_density = stats.dirichlet.logpdf(points[:5].T, tilted.concentration)
    expected = log_density + np.log(weights[:5] / weights.mean())
    np.testing.assert_allclose(tilted.logpdf(points[:5]), expected, atol=0.02)
    after = weights * stats.multinomial.pmf(counts, 14, points)
    assert tilted.predictive_pmf(counts) == pytest.approx(after.sum() / weights.sum(), rel=0.03)
    for prior, mass in [(tilted, weights), (tilted.update(counts), after)]:
        np.testing.assert_allclose(prior.mean, mass @ points / mass.sum(), atol=0.003)
        covariance = np.cov(points.T, aweights=mass)
        np.testing.assert_allclose(prior.covariance, covariance, atol=5e-4)
        np.testing.assert_allclose(prior.sample(20_000, seed=1).mean(0), prior.mean, atol=0.004)


@pytest.mark.parametrize("concentration", [[2, 3, 5], [0.05, 0.02], [4e6, 1, 2e5, 30], [0.7] * 30])
def test_with_no_tilt_it_is_the_dirichlet(concentration):
    plain, probs = je.Dirichlet(concentration), [0.1, 0.5, 0.9]
    prior = je.TiltedDirichlet(concentration, [0.5], [1.0], [0.0])
    np.testing.assert_allclose(prior.sd, plain.sd, rtol=0.03)
    quantiles = plain.quantile(probs)
    np.testing.assert_allclose(prior.cdf(quantiles), plain.cdf(quantiles), atol=0.008)
    assert prior.logpdf(plain.mean) == pytest.approx(plain.logpdf(plain.mean), abs=0.02)


def test_judgements_in_conflict_are_named():
    assert least_possible_miss(CONFLICT) > 0.3
    with pytest.raises(JelicitError, match=r"no room for all of P\(a ≤ 0.55\).*P\(b ≤ 0.55\)"):
        je.fit_dirichlet(CONFLICT, TAILS, NAMES).tilted()


def test_a_batch_names_its_failures_and_spoils_no_other(tilted):
    values = [CONFLICT, SKEWED, SKEWED[:, ::-1]]
    batch = je.fit_dirichlet(values, TAILS, NAMES, experts=list("ABC")).tilted()
    assert batch.status.tolist() == [Status.INCONSISTENT, Status.OK, Status.UNORDERED]
    assert batch.conflicts[0].any(axis=-1).tolist() == [True, True, False]
    assert batch.reason[0].startswith("A: proportions that sum to 1")
    np.testing.assert_allclose(batch.mean[1], tilted.mean, atol=1e-6)
    assert np.isnan(batch.sample(3, seed=0)[[0, 2]]).all()
    np.testing.assert_allclose(je.pool_dirichlets(batch, [0, 1, 0]).mean, tilted.mean, atol=1e-6)


@pytest.mark.slow
def test_simulated_answers_are_met_unless_they_conflict():
    """Many have a 5% point about on 0, and medians that are far from summing to 1."""
    count, rng, wrongly_refused = 150, np.random.default_rng(150), 0
    for categories in rng.integers(3, 6, count):
        medians = (rng.dirichlet([0.6] * categories) * rng.uniform(0.7, 1.4)).clip(1e-4, 0.97)
        sides = [-1, 0, 1] * rng.uniform(0.3, [4, 1, 2.5], (categories, 3))
        values = special.expit(special.logit(medians)[:, None] + sides)
        values[rng.random(categories) < 0.4, 0] = 1e-6
        prior = je.fit_dirichlet([values], TAILS).tilted()[0]
        if prior.ok and not prior.eased:
            assert misses(prior, values).max() < prior.worst_miss + 0.015
        wrongly_refused += not prior.ok and least_possible_miss(values) < 1e-9
    # Some are possible only with much of their probability in a sliver.
    assert wrongly_refused <= count // 50


def test_pools_of_tilted_priors(tilted):
    panel = je.fit_dirichlet([SKEWED, SKEWED[::-1]], TAILS, NAMES).tilted()
    linear, nearest, log = (
        je.pool_dirichlets(panel, [3, 1], m) for m in ("linear", "nearest", "log")
    )
    np.testing.assert_allclose([linear.mean, nearest.mean], [[0.75, 0.25] @ panel.mean] * 2)
    np.testing.assert_allclose(linear.sample(20_000, seed=0).mean(0), linear.mean, atol=0.005)
    points = tilted.sample(4, seed=0)[:, None]
    assert np.ptp(log.logpdf(points)[:, 0] - panel.logpdf(points) @ [0.75, 0.25]) < 1e-9
    counts, posterior = [5, 2, 1], linear.update([5, 2, 1])
    bayes = linear.logpdf(points) + stats.multinomial.logpmf(counts, 8, points)
    np.testing.assert_allclose(
        posterior.logpdf(points), bayes - linear.predictive_pmf(counts, True)
    )


def test_it_saves_and_loads(tilted, tmp_path):
    for prior in (tilted, tilted.update([1, 2, 3]), je.pool_dirichlets(tilted.at(None))):
        prior.save(tmp_path / "prior.json")
        loaded = je.load(tmp_path / "prior.json")
        assert repr(loaded) == repr(prior)
        assert loaded.to_frame().equals(prior.to_frame())
        np.testing.assert_array_equal(loaded.sample(5, seed=0), prior.sample(5, seed=0))


def test_nuts_on_its_export_finds_the_posterior(tilted):
    import numpyro
    from numpyro.infer import MCMC, NUTS

    counts, exported = np.array([9, 3, 2]), tilted.to_numpyro()

    def model():
        theta = numpyro.sample("theta", exported)
        numpyro.sample("counts", numpyro.distributions.Multinomial(14, theta), obs=counts)

    mcmc = MCMC(NUTS(model), num_warmup=500, num_samples=6000, progress_bar=False)
    mcmc.run(jax.random.key(0))
    draws, posterior = np.asarray(mcmc.get_samples()["theta"]), tilted.update(counts)
    np.testing.assert_allclose(
        [draws.mean(0), draws.std(0)], [posterior.mean, posterior.sd], atol=0.02
    )


@pytest.mark.slow
@pytest.mark.parametrize("x64", [False, True])
def test_it_is_an_argument_of_jit_and_grad(x64, tilted):
    def everything(prior, key):
        mean = prior.update([1, 2, 3]).mean
        return prior.logpdf(SKEWED[:, 1] / 0.98), prior.cdf(SKEWED), mean, prior.sample(4000, key)

    def mean(concentration):
        return je.TiltedDirichlet(concentration, tilted.values, tilted.widths, tilted.heights).mean

    with jax.enable_x64(x64):
        *found, draws = jax.device_get(jax.jit(everything)(tilted, jax.random.key(0)))
        slopes = jax.jit(jax.jacfwd(mean))(tilted.concentration)
    for ours, expected in zip(found, everything(tilted, 0), strict=False):
        np.testing.assert_allclose(ours, expected, atol=0.005)
    np.testing.assert_allclose(draws.mean(axis=0), tilted.mean, atol=0.01)
    points = tilted.sample(100_000, seed=0)
    np.testing.assert_allclose(slopes, np.cov(points.T, np.log(points).T)[:3, 3:], atol=0.004)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (([1] * 31, [0.5], [1], [0]), "up to 30 categories"),
        (([1, 1], [1.5], [1], [0]), "strictly between"),
        (([1, 1], np.full((3, 2), 0.5), [1], [0]), "the shape"),
        (([1, 1], [0.5] * 1001, [1], [0]), "1,000 steps"),
    ],
)
def test_bad_parameters_name_the_remedy(arguments, words):
    with pytest.raises(JelicitError, match=words):
        je.TiltedDirichlet(*arguments)


@pytest.mark.slow
def test_it_traces_in_one_precision_after_the_other(tilted):
    programs = [jax.jit(lambda prior: prior.mean) for _ in range(2)]
    for x64, program in zip([True, False], programs, strict=True):
        with jax.enable_x64(x64):
            np.testing.assert_allclose(program(tilted), tilted.mean, atol=0.003)
