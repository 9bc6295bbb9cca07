import numpy as np
import pandas as pd
import pytest

import jelicit as je
from jelicit.bliss import expert_sensitivity, make_design, simulate, simulate_experts


def error(post, data):
    return np.linalg.norm(post.beta_mean - data.beta) / np.linalg.norm(data.beta)


@pytest.mark.parametrize(
    ("weighting", "n", "factors"),
    [
        ("naive", 50, [1, 1, 1]),
        ("tuned", 12, [2 / 1.7, 4 / 1.5, 0.5 / 1.2]),
        ("capped", 12, [1 / 1.7, 1 / 1.5, 0.5 / 1.2]),
    ],
)
def test_weights_follow_the_formula(weighting, n, factors):
    certainties = [np.array([1.0, 0.5]), np.array([0.3]), np.linspace(0, 1, 8)]
    dependence = [[1, 0.5, 0.2], [0.5, 1, 0], [0.2, 0, 1]]
    weights = je.expert_weights(certainties, n, dependence, weighting)
    for weight, certainty, factor in zip(weights, certainties, factors, strict=True):
        assert weight == pytest.approx(certainty * factor)


def test_default_weights_never_outweigh_the_data():
    rng = np.random.default_rng(0)
    for _ in range(100):
        certainties = [rng.random(rng.integers(1, 40)) for _ in range(rng.integers(1, 8))]
        n = rng.integers(1, 100)
        weights = je.expert_weights(certainties, n, rng.random())
        assert sum(map(np.sum, weights)) <= n
        assert all((w <= c).all() for w, c in zip(weights, certainties, strict=True))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[0.5], [0.2, 80]], 5), "Expert 2 has certainty 80 in row 2"),
        (([[np.nan]], 5), "certainty nan in row 1"),
        (([[1], [1]], 5, [[0, 1.5], [1.5, 0]]), "row 1, column 2 is 1.5"),
        (([[1], [1]], 5, [[0, 0.5], [0, 0]]), "across the diagonal"),
        (([[1], [1]], 5, np.eye(3)), "2 × 2"),
        (([[1]], 5, None, "best"), "'capped'"),
    ],
)
def test_bad_weights_are_named(arguments, message):
    with pytest.raises(je.JelicitError, match=message):
        je.expert_weights(*arguments)


def test_certainty_zero_equals_no_expert(data, experts, post):
    silent = je.PseudoData(experts[0].x, experts[0].y + 50, 0.0)
    assert np.array_equal(je.fit_bliss(*data[:3], experts=[silent]).beta_draws, post.beta_draws)


@pytest.mark.slow
def test_a_row_twice_at_half_weight_equals_it_once(data, experts):
    x, y = experts[0].x, experts[0].y
    once, twice = je.PseudoData(x, y, 1.0), je.PseudoData(np.vstack([x, x]), np.r_[y, y], 0.5)
    first, second = (make_design(*data[:3], experts=[expert]) for expert in (once, twice))
    for part in (lambda d: d.weighted.values, lambda d: d.cross, lambda d: d.noise_shape):
        np.testing.assert_allclose(np.asarray(part(first)), np.asarray(part(second)), atol=1e-12)
    first, second = (je.fit_bliss(*data[:3], experts=[e], min_ess=2000) for e in (once, twice))
    assert np.linalg.norm(first.beta_mean - second.beta_mean) < 0.05 * np.linalg.norm(data.beta)


def test_dependence_is_matched_by_name(data, experts):
    panel = [je.PseudoData(experts[0].x, experts[0].y, 1.0, name=name) for name in "ABC"]
    matrix = pd.DataFrame([[1, 1, 0], [1, 1, 0], [0, 0, 1]], index=[*"CBA"], columns=[*"CBA"])
    fit = je.fit_bliss(*data[:3], experts=panel, dependence=matrix, max_draws=20)
    assert [expert.weight for expert in fit.record.experts] == [10, 5, 5]


def test_much_data_overrule_a_confident_wrong_expert():
    data = simulate(n=10_000, p=40, seed=2)
    wrong = simulate_experts(data, 1, n_curves=20, certainty=1.0, belief=-data.beta)
    assert error(je.fit_bliss(*data[:3], experts=wrong), data) < 0.1
    tuned = je.fit_bliss(*data[:3], experts=wrong, weighting="tuned", n_intervals=5, max_draws=1000)
    assert error(tuned, data) > 0.5


@pytest.mark.parametrize("seed", range(3))
def test_a_good_expert_helps_few_data(seed):
    data = simulate(n=20, p=40, seed=seed)
    good = simulate_experts(data, 1, n_curves=20, certainty=1.0, seed=100 + seed)
    assert error(je.fit_bliss(*data[:3], experts=good), data) < error(je.fit_bliss(*data[:3]), data)


def test_comparison_finds_the_expert_in_conflict(data, experts, post):
    high = je.PseudoData(experts[1].x[:7], experts[1].y[:7] + 10 * data.sigma, 0.5, name="high")
    panel = [experts[0], high]
    found = je.compare_experts(*data[:3], experts=panel)
    assert found.table["share"].tolist() == pytest.approx([8 / 91.5, 3.5 / 91.5])
    assert found.table.loc["simulated 1", "conflict"] < 2 < 6 < found.table.loc["high", "bias"]
    assert np.array_equal(found.without_experts.beta_draws, post.beta_draws)
    alone = je.elicited_prior(*data[:3], experts=panel, expert="high")
    assert np.array_equal(found.priors["high"].beta_mean, alone.beta_mean)
    assert found.pooled_prior.record.total_weight == pytest.approx(11.5)


def test_sensitivity_grows_away_from_the_chosen_weight(data):
    wrong = simulate_experts(data, belief=-data.beta)
    table = expert_sensitivity(*data[:3], experts=wrong, factors=[0, 0.25]).table
    assert table["share"].tolist() == pytest.approx([0, 4 / 84, 16 / 96])
    assert table["change"].is_monotonic_decreasing
    assert table["sigma"].is_monotonic_increasing
