"""Whether, where and how much β matters."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import jelicit as je
from jelicit.bliss import make_design, simulate


def with_steps(post, steps):
    """A fit whose every draw has the given (start, stop, height) arrays."""
    start, stop, height = (
        np.stack([np.broadcast_to(step[part], post.sigma_draws.shape) for step in steps], -1)
        for part in range(3)
    )
    made = replace(
        post.draws.steps,
        covariate=np.zeros(len(steps), int),
        **{"start": start, "stop": stop, "height": height * 1.0, "mean_height": height * 1.0},
        active=height != 0,
    )
    return replace(post, draws=replace(post.draws, steps=made))


def test_windows_have_the_chances_limits_and_effects_of_the_draws(post):
    rng, shape = np.random.default_rng(0), post.sigma_draws.shape
    start, there = rng.normal(0.2, 0.01, shape), rng.random(shape) < 0.8
    # Two intervals make the first window; a third, of the other sign, touches it.
    steps = [
        (start, 0.35, 2),
        (0.3, 0.4, 1),
        (0.4, 0.6, -3 * there),
        (0.8, 0.9, rng.random(shape) < 0.3),
    ]
    fit = with_steps(post, steps)
    table = fit.windows(level=0.9)
    assert table["sign"].tolist() == ["positive", "negative"]
    assert table["probability"].tolist() == pytest.approx([1, there.mean()])
    first = table.iloc[0]
    limits = np.quantile(start, [0.05, 0.5, 0.95])
    assert first[["start_lower", "start", "start_upper"]].tolist() == pytest.approx(limits)
    effects = first[["effect_upper", "effect", "effect_lower"]].tolist()
    assert effects == pytest.approx(2 * (0.35 - limits) + 0.1)
    assert table.loc[1, ["start", "stop", "effect"]].tolist() == pytest.approx([0.4, 0.6, -0.6])
    assert len(fit.windows(min_probability=0.25)) == 3
    assert [round(first, 1) for first, _ in fit.support()] == [0.2, 0.4]


def test_the_windows_of_a_fit_hold_the_true_steps():
    data = simulate(n=300, p=101, seed=3)
    post = je.fit_bliss(data.x, data.y, 900 + 800 * data.grid)
    table = post.windows(level=0.999)
    truth = {"start": [976, 1256, 1536], "stop": [1144, 1344, 1664], "effect": [0.63, 0.44, -0.24]}
    for name, values in truth.items():
        assert (table[f"{name}_lower"] < values).all()
        assert (table[f"{name}_upper"] > values).all()
    assert post.summary().startswith("P(any effect) > 0.99, from 0.78")
    assert pd.DataFrame(post.to_dict()["windows"]).equals(post.windows())


def test_an_effect_is_the_integral_of_each_draw(post):
    steps, cell = post.draws.steps, post.grid[1]
    low, high = 4.5 * cell, 20.5 * cell
    overlap = (np.minimum(steps.stop, high) - np.maximum(steps.start, low)).clip(0)
    np.testing.assert_allclose(post.effect(low, high), (overlap * steps.height).sum(-1), atol=1e-12)
    np.testing.assert_allclose(post.effect(0, 0.37) + post.effect(0.37, 1), post.effect(0, 1))
    with pytest.raises(je.JelicitError, match="runs from 0 to 1"):
        post.effect(152, 181)


def test_an_effect_of_unsure_place_is_not_denied(shared):
    table = pd.read_csv(shared / "data/curves/dti.csv").query("visit == 1")
    table = table.filter(regex="^pasat|^cca").dropna()
    post = je.fit_bliss(table.iloc[:, 1:], table["pasat"], np.arange(1, 94))
    assert post.effect_probability == pytest.approx(0.97, abs=0.025)
    assert post.summary().startswith("P(any effect) = 0.9")
    (window,) = post.windows().itertuples()
    assert (post.support(), window.sign) == ([], "positive")
    assert 30 < window.start < window.stop < 65


def test_the_likeliest_window_is_named_when_none_is_likely(post):
    first = np.random.default_rng(0).random(post.sigma_draws.shape) < 0.6
    split = with_steps(post, [(0.2, 0.3, first), (0.7, 0.8, ~first)])
    assert split.windows().empty
    assert (
        f"likeliest, at {first.mean():.2f}, is positive for t from 0.2 to 0.3." in split.summary()
    )


def test_noise_has_no_window(data):
    post = je.fit_bliss(data.x, np.random.default_rng(0).normal(size=80), data.grid)
    assert post.windows().empty
    assert post.effect_probability < 0.78
    assert "No window of β has a probability of 0.75 or more." in post.summary()


def test_stated_ranges_are_the_priors_central_90_percent(data):
    silent = je.PseudoData(data.x[:2], data.y[:2], 0.0)
    known = {"sigma_range": (2, 7), "length_range": (30, 80)}
    prior = je.elicited_prior(data.x, data.y, 365 * data.grid, experts=[silent], **known)
    assert np.quantile(prior.sigma_draws, [0.05, 0.95]) == pytest.approx([2, 7], rel=0.06)
    design = make_design(data.x, data.y, 365 * data.grid, **known)
    halves = stats.expon(float(design.least_half_length[0]), 1 / float(design.length_rate[0]))
    assert 2 * 365 * halves.ppf([0.05, 0.95]) == pytest.approx([30, 80])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sigma_range": 3}, "a lower and a higher"),
        ({"sigma_range": (0, 3)}, "positive number"),
        ({"length_range": (20, 60)}, "use its units"),
        ({"length_range": {"heat": (0.1, 0.2)}}, "no functional covariate 'heat'"),
        ({"expert_level": "same"}, "'own', 'shared'"),
    ],
)
def test_bad_knowledge_is_explained(data, options, message):
    with pytest.raises(je.JelicitError, match=message):
        je.fit_bliss(*data[:3], **options)
