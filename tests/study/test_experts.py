"""What simulated experts believe, and how they misreport it."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats

import jelicit as je
from jelicit.study._beliefs import belief_of
from jelicit.study._truths import check_truth

ALPHA, QUARTILES = np.array([[17.0], [9.0], [5.0]]), np.array([0.25, 0.5, 0.75])
EXACT = special.betaincinv(ALPHA, 31 - ALPHA, QUARTILES)
LOGITS = special.logit(EXACT)
MEDIANS = LOGITS[:, 1:2]
CORRELATION = [[1, 0.6, 0], [0.6, 1, -0.2], [0, -0.2, 1]]


def answers(distortions=None, **settings):
    config = {"truth": [17, 9, 5], "replicates": 4000} | settings
    return je.study.simulated_judgements(config, distortions=distortions).squeeze()


@pytest.mark.parametrize(
    ("settings", "logits"),
    [
        ({}, LOGITS),
        ({"overconfidence": 2}, MEDIANS + (LOGITS - MEDIANS) / 2),
        ({"bias": 0.3}, LOGITS + np.array([[0.3], [0], [0]])),
        ({"bias": [0, -1, 2]}, LOGITS + np.array([[0], [-1], [2]])),
        ({"anchoring": 0.25}, LOGITS + (special.logit(1 / 3) - MEDIANS) / 4),
        ({"anchoring": 1, "anchor": 0.5, "overconfidence": 0.5}, 2 * (LOGITS - MEDIANS)),
        ({"rounding": 0.05}, special.logit(np.round(EXACT * 20) / 20)),
    ],
)
def test_systematic_errors(settings, logits):
    np.testing.assert_allclose(answers(**settings)[7], special.expit(logits), atol=1e-9)


def test_noise_is_an_error_in_probability():
    reached = special.betainc(ALPHA, 31 - ALPHA, answers(noise=0.03))
    expected = np.tile(0.06 * np.sqrt(QUARTILES * (1 - QUARTILES)), (3, 1))
    np.testing.assert_allclose(reached.std(axis=0), expected, rtol=0.05)
    assert np.abs(np.corrcoef(reached.reshape(-1, 9).T) - np.eye(9)).max() < 0.06


def test_each_category_has_its_own_location_and_width():
    logits = special.logit(answers(location_noise=0.2, confidence_noise=0.4))
    np.testing.assert_allclose(logits[..., 1].std(axis=0), 0.2, rtol=0.05)
    np.testing.assert_allclose(np.log(np.ptp(logits, axis=-1)).std(axis=0), 0.4, rtol=0.05)


def test_composed_errors_leave_ordered_proportions():
    harsh = {"noise": 0.5, "location_noise": 3, "confidence_noise": 2, "medians_sum_to_one": True}
    np.testing.assert_allclose(answers(**harsh)[..., 1].sum(axis=-1), 1)
    values = answers(**harsh, rounding=0.05)
    assert (np.diff(values) >= 0).all()
    assert (values.min(), values.max()) == (0, 1)
    np.testing.assert_allclose(values * 20, np.round(values * 20), atol=1e-12)


def test_a_replicate_depends_only_on_the_seed_and_its_index():
    few = answers(noise=0.05, replicates=10)
    np.testing.assert_array_equal(few, answers(noise=0.05, replicates=5000)[:10])
    assert not np.allclose(few, answers(noise=0.05, replicates=10, seed=1))


def test_a_users_distortion_composes_and_is_shared_in_a_panel():
    def jolt(key, values, probs, amount):
        return values.at[2].multiply(jnp.exp(amount * jax.random.normal(key)))

    panel = {"panel_size": 2, "shared": 0.6, "noise": 0.01, "replicates": 8000}
    values = answers({"jolt": jolt}, jolt=0.2, **panel)[..., 1]
    assert np.log(values[:, 0, 2]).std() == pytest.approx(0.2, rel=0.05)
    for category in (0, 2):
        assert np.corrcoef(values[..., category].T)[0, 1] == pytest.approx(0.6, abs=0.04)


def logistic_normal_draws(rng, size):
    covariance = np.outer([0.3, 0.5, 0.9], [0.3, 0.5, 0.9]) * CORRELATION
    logs = rng.multivariate_normal(np.log([0.5, 0.3, 0.2]), covariance, size)
    draws = special.softmax(logs, axis=1)
    contrast = np.array([[1, 0, -1], [0, 1, -1]])
    ratios = stats.multivariate_normal(np.log([2.5, 1.5]), contrast @ covariance @ contrast.T)
    return draws, ratios.logpdf(logs @ contrast.T) - np.log(draws).sum(axis=1)


@pytest.mark.parametrize(
    "truth",
    [
        pytest.param(
            je.GeneralisedDirichlet([25, 0.8], [20, 3], order=[1, 2, 0]), id="generalised"
        ),
        pytest.param(je.DirichletMixture([[60, 9, 5], [8, 30, 6]], [2, 1]), id="mixture"),
        pytest.param(
            {"family": "logistic-normal", "centre": [0.5, 0.3, 0.2], "sd": [0.3, 0.5, 0.9]}
            | {"correlation": CORRELATION},
            id="logistic-normal",
        ),
    ],
)
def test_beliefs_match_plain_simulation(truth, float64):
    rng, size = np.random.default_rng(0), 200_000
    if isinstance(truth, dict):
        draws, log_density = logistic_normal_draws(rng, size)
    else:
        draws = truth.sample(size, rng)
        log_density = truth.logpdf(draws)
    probs = np.array([0.02, 0.5, 0.9])
    reached = (draws[..., None] < answers(truth=truth, probs=probs)[0]).mean(axis=0)
    np.testing.assert_allclose(reached, np.tile(probs, (3, 1)), atol=0.004)

    belief = belief_of(check_truth(truth))
    np.testing.assert_allclose(belief.mean, draws.mean(axis=0), atol=2e-3)
    np.testing.assert_allclose(belief.expected_logs, np.log(draws).mean(axis=0), atol=0.01)
    assert belief.entropy == pytest.approx(-log_density.mean(), abs=0.01)
    ours = jax.jit(type(belief.joint).draw)(belief.joint, rng.standard_normal((3, size)))
    np.testing.assert_allclose(np.cov(ours), np.cov(draws.T), atol=4e-4)
    np.testing.assert_allclose(np.mean(ours, axis=1), draws.mean(axis=0), atol=2e-3)
