import numpy as np
import pandas as pd
import pytest
from scipy import stats

import jelicit as je
from jelicit.bliss import expert_sensitivity, make_design, simulate, simulate_experts


def error(post, data):
    return np.linalg.norm(post.beta_mean - data.beta) / np.linalg.norm(data.beta)


@pytest.mark.parametrize(
    ("weighting", "n", "factors"),
    [
        ("naive", 50, [1, 1, 1]),
        ("tuned", 12, [2 / 1.7, 4 / 1.5, 0.5 / 1.2]),
        ("capped", 12, [1 / 1.7, 1 / 1.5, 4 / 7 / 1.2]),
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


def test_a_good_expert_helps_few_data():
    ratios = []
    for seed in range(5):
        data = simulate(n=20, p=40, seed=seed)
        good = simulate_experts(data, 1, n_curves=20, certainty=1.0, seed=100 + seed)
        helped, alone = je.fit_bliss(*data[:3], experts=good), je.fit_bliss(*data[:3])
        ratios.append(error(helped, data) / error(alone, data))
    # The answers are as noisy as the data, so now and then they do not help.
    assert np.mean(ratios) < 0.85
    assert max(ratios) < 1.1


def test_comparison_finds_the_expert_in_conflict(data, experts, post):
    high = je.PseudoData(experts[1].x[:7], experts[1].y[:7] + 10 * data.sigma, 0.5, name="high")
    panel = [experts[0], high]
    found = je.compare_experts(*data[:3], experts=panel)
    assert found.table["share"].tolist() == pytest.approx([8 / 91.5, 3.5 / 91.5])
    assert found.table.loc["simulated 1", "conflict"] < 0.95 < 6 < found.table.loc["high", "bias"]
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


def test_certainty_zero_counts_for_nothing_under_the_default_weighting(data, experts):
    sure = np.full(20, 0.8)
    (alone,) = je.expert_weights([sure], 18)
    crowded = je.expert_weights([np.r_[sure, np.zeros(7)], *[np.zeros(20)] * 4], 18, 0.5)
    assert alone.sum() == pytest.approx(14.4)
    assert np.array_equal(crowded[0][:20], alone)

    x, y = experts[0].x, experts[0].y
    padded = je.PseudoData(np.vstack([x, x]), np.r_[y, y + 99], np.repeat([0.8, 0], 10), "A")
    panel = [padded, je.PseudoData(x, -y, 0.0, "B")]
    found = je.compare_experts(*data[:3], experts=panel, dependence=0.5)
    expected = je.compare_experts(*data[:3], experts=[je.PseudoData(x, y, 0.8, "A")])
    assert np.array_equal(found.posterior.beta_draws, expected.posterior.beta_draws)
    pd.testing.assert_series_equal(found.table.loc["A"], expected.table.loc["A"])
    assert (found.table.loc["B", "weight"], found.table.loc["B", "flagged"]) == (0, False)


def test_offsets_match_a_random_intercept_in_dense_algebra(data, float64):
    panel = [
        je.PseudoData(one.x, one.y + shift, np.linspace(0.1, 1, 10))
        for one, shift in zip(simulate_experts(data), [3, -1], strict=True)
    ]
    design = make_design(*data[:3], experts=panel)
    y = np.concatenate([data.y, *(one.y for one in panel)]) / data.y.std()
    weights = np.concatenate([np.ones(80), *(one.certainty for one in panel)])
    member = np.repeat([-1, 0, 1], [80, 10, 10])[:, None] == [0, 1]
    precision = np.linalg.inv(np.diag(1 / weights) + 20**2 * member @ member.T)
    centred = y - precision.sum(axis=0) @ y / precision.sum()
    assert float(design.response_squares) == pytest.approx(centred @ precision @ centred)
    assert float(design.noise_shape) == pytest.approx(0.02 + (weights.sum() - 1) / 2)


def test_an_expert_off_the_level_does_no_harm(data):
    (right,) = simulate_experts(data, 1, n_curves=40, seed=2)
    high = je.PseudoData(right.x, right.y + 2 * data.y.std(), 0.8)
    plain, own = (je.fit_bliss(*data[:3], experts=[one]) for one in (right, high))
    assert np.abs(own.predict(data.x) - plain.predict(data.x)).max() < 0.1 * data.sigma
    assert own.record.experts[0].offset == pytest.approx(2 * data.y.std(), abs=0.4 * data.sigma)
    shared = je.compare_experts(*data[:3], experts=[high], expert_level="shared")
    assert np.mean(shared.posterior.predict(data.x) - plain.predict(data.x)) > data.sigma
    assert shared.table["flagged"].all()


def test_an_expert_without_noise_does_not_shrink_sigma(data):
    exact = simulate_experts(data, 1, n_curves=80, certainty=1.0, noise=0.0)
    post = je.fit_bliss(*data[:3], experts=exact)
    noise = data.y - 1 - np.trapezoid(data.x * data.beta, data.grid)
    assert np.median(post.sigma_draws) == pytest.approx(noise.std(), rel=0.04)
    assert np.log(post.sigma_draws).std() == pytest.approx(160**-0.5, rel=0.15)


def test_beliefs_are_shown_at_face_value_and_each_expert_is_left_out(data):
    right, _ = simulate_experts(data, n_curves=40, certainty=0.02, noise=0.5)
    _, wrong = simulate_experts(data, n_curves=40, belief=-data.beta)
    found = je.compare_experts(*data[:3], experts=[right, wrong])
    assert error(found.beliefs[right.name], data) < 0.35
    assert error(found.priors[right.name], data) > 0.7
    assert found.table["flagged"].tolist() == [False, True]
    alone = je.fit_bliss(*data[:3], experts=[right])
    row = found.left_out.loc[wrong.name]
    assert (row["sigma"], row["windows"]) == (np.median(alone.sigma_draws), len(alone.windows()))
    assert row["change"] > 10 * found.left_out.loc[right.name, "change"]


def test_a_belief_alone_gives_back_its_quartiles(data):
    belief = je.WindowBelief(0.6, 0.75, [4.6, 5.0, 5.4], name="A", rise=2)
    prior = je.elicited_prior(*data[:3], experts=[belief], min_ess=2000)
    quartiles = np.quantile(2 * prior.effect(0.6, 0.75), [0.25, 0.5, 0.75])
    assert np.diff(quartiles) == pytest.approx([0.4, 0.4], rel=0.12)
    assert quartiles[1] == pytest.approx(5, abs=0.25)


def test_a_belief_updates_as_a_normal_observation_of_the_effect(data):
    """The posterior without it, reweighted by its likelihood, is the posterior with it."""
    effects = je.fit_bliss(*data[:3], min_ess=4000).effect(0.1, 0.3).ravel()
    mean, sd = effects.mean() + effects.std(), effects.std()
    weights = stats.norm.pdf(mean, effects, sd)
    centre = np.average(effects, weights=weights)
    spread = np.average((effects - centre) ** 2, weights=weights) ** 0.5
    belief = je.WindowBelief(0.1, 0.3, stats.norm.ppf([0.25, 0.5, 0.75], mean, sd), name="A")
    post = je.fit_bliss(*data[:3], experts=[belief], min_ess=4000)
    assert post.effect(0.1, 0.3).mean() == pytest.approx(centre, abs=0.1 * sd)
    assert post.effect(0.1, 0.3).std() == pytest.approx(spread, rel=0.08)
    assert 40 < post.record.experts[0].weight < 120  # it is about as sure as the 80 curves


def test_one_expert_gives_beliefs_and_rows(data, experts):
    rows = je.PseudoData(experts[0].x, experts[0].y, 0.8, "A")
    panel = [rows, je.WindowBelief(0.1, 0.3, [0.5, 0.6, 0.7], "A")]
    panel.append(je.WindowBelief(0.45, 0.55, [-0.5, -0.4, -0.3], "B"))
    table = je.compare_experts(*data[:3], experts=panel, max_draws=500).table
    assert table[["n_rows", "n_beliefs"]].to_numpy().tolist() == [[10, 1], [0, 1]]
    assert table["flagged"].tolist() == [False, True]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((0.1, 0.3, [1, 2]), "three increasing"),
        ((0.1, 0.3, [3, 2, 1]), "three increasing"),
        ((0.1, 0.3, [1, 2, 50]), "no normal distribution"),
        ((0.3, 0.1, [1, 2, 3]), "a later stop"),
        (
            (152, 181, [1, 2, 3], "A"),
            "Expert A: The range is 152.0 to 181.0, and x runs from 0 to 1",
        ),
    ],
)
def test_a_bad_belief_is_explained(data, arguments, message):
    with pytest.raises(je.JelicitError, match=message):
        je.fit_bliss(*data[:3], experts=[je.WindowBelief(*arguments)])
