"""With the defaults, a prior says what the expert said."""

import re

import jax
import numpy as np
import pytest
from scipy import integrate, special, stats

import jelicit as je
from benchmarks.elicitation import mixed_judgements, skewed_tails
from benchmarks.peer import cost, scipy_fit

TAILS, QUARTILES = [0.05, 0.5, 0.95], [0.25, 0.5, 0.75]
FIVE = (0.05, 0.25, 0.5, 0.75, 0.95)


@pytest.fixture(scope="module")
def cooke(shared):
    """Every untied answer, by the probabilities asked for."""
    answers = {}
    for file in sorted((shared / "data/cooke").glob("*.dtt")):
        first, *lines = file.read_text("latin-1").splitlines()
        probs = tuple(int(x) / 100 for x in first.split("QU=")[-1].split())
        for found in filter(None, (re.search(r"(?i)(UNI|LOG)\s+(-?\d.*)", x[30:]) for x in lines)):
            values = np.array(found[2].split()[: len(probs)], float)
            if (np.diff(values) > 0).all() and (abs(values + 995) > 5).all():
                answers.setdefault(probs, []).append(values)
    return {probs: np.array(values) for probs, values in answers.items()}


@pytest.mark.parametrize("lower", [None, 0])
@pytest.mark.parametrize(
    "probs",
    [(0.05, 0.5, 0.95), (0.1, 0.5, 0.9), FIVE],
)
@pytest.mark.slow
def test_best_keeps_every_interval_of_the_real_panels(probs, lower, cooke):
    values, width = cooke[probs], len(probs)
    values = values if lower is None else values[values[:, 0] > 0]
    assert len(values) > 50
    best, chosen = je.fit_distributions(values, probs, lower)["best"], [0, width // 2, -1]
    sides, stated = np.diff(best.quantile(np.array(probs)[chosen])), np.diff(values[:, chosen])
    assert (abs(sides.sum(axis=1) / stated.sum(axis=1) - 1.05) < 0.3).all()
    assert (sides > stated / 2).all()
    assert np.isfinite(best.mean).all()


def test_few_tristan_betas_lose_half_their_interval(tristan):
    values = np.concatenate([one.reshape(-1, 3) for one in tristan.values()])
    values = values[(np.diff(values) > 0).all(axis=1)]
    widths = {
        x: np.ptp(je.fit_beta(values, TAILS, loss=x).quantile(TAILS), 1) for x in ("tails", "shelf")
    }
    lost = {loss: np.mean(width < np.ptp(values, 1) / 2) for loss, width in widths.items()}
    assert lost["tails"] < 0.02 < lost["shelf"]


@pytest.mark.parametrize(
    ("values", "probs", "limits"),
    [
        ([40, 50, 400], TAILS, (0,)),
        ([200, 880, 900], TAILS, (0,)),
        ([0, 70, 75], TAILS, (0,)),
        ([12, 30, 48], QUARTILES, (10, 60)),
        ([1, 3, 5], QUARTILES, (0, 20)),
        ([4, 90, 210], TAILS, (0, 255)),
        ([1e-10, 1e-5, 0.5], TAILS, (0, 1)),
        ([1000200000, 1000500000, 1000900000], TAILS, (0,)),
    ],
)
def test_best_honours_awkward_answers(values, probs, limits):
    best = je.fit_distributions(values, probs, *limits)["best"]
    assert best.quantile(probs) == pytest.approx(values, abs=0.04 * np.ptp(values))
    assert np.isfinite(best.mean)
    assert best.mass_outside == 0


@pytest.mark.parametrize("draw", [mixed_judgements, skewed_tails])
@pytest.mark.parametrize("count", [18, pytest.param(300, marks=pytest.mark.slow)])
def test_every_family_reaches_scipys_optimum_of_the_default_loss(draw, count):
    values, probs = draw(count)
    fits = je.fit_distributions(values, probs, 0, 1)
    for family in set(fits) - {"quantile"}:
        for row, case in enumerate(zip(values, probs, strict=True)):
            fit, least = fits[family].at(row), scipy_fit(family, *case)[1]
            # The skew normal's valleys are followed until the gain is slight.
            slack = 2e-5 + 1e-3 * least if family == "skewnormal" else 1e-7 + 1e-3 * least
            assert cost(fit.cdf, *case, cut=fit.mass_cut) <= least + slack, (family, case)
            assert fit.ssq == pytest.approx(((fit.cdf(case[0]) - case[1]) ** 2).sum(), abs=1e-7)


def test_ordinary_quartiles_are_fitted_alike_by_both_losses():
    rng = np.random.default_rng(0)
    values = special.betaincinv(
        *10 ** rng.uniform(0, 3, (2, 200, 1)), QUARTILES + rng.normal(0, 0.02, (200, 3))
    )
    tails, shelf = (je.fit_beta(values, QUARTILES, loss=x).parameters for x in ("tails", "shelf"))
    np.testing.assert_allclose(tails, shelf, rtol=1e-6)


@pytest.mark.parametrize("limits", [(), (0,), (None, 1), (0, 1)])
def test_the_quantile_family_passes_through_every_judgement(limits, hard_cases):
    values, probs, _ = hard_cases(40, 7, seed=1)
    fit = je.fit_distributions(values, probs, *limits, families="quantile")["quantile"]
    untied = (np.diff(values) > 0).all(axis=1)
    np.testing.assert_allclose(fit.cdf(values)[untied], probs[untied], atol=1e-6)
    assert np.isfinite(fit.sd).all()
    one, (low, high) = fit.at(1), values[1, [1, -2]]
    mass = integrate.quad(one.pdf, low, high, points=values[1, 2:-2], limit=200)[0]
    assert mass == pytest.approx(probs[1, -2] - probs[1, 1], abs=1e-6)


def test_a_quantile_on_a_limit_counts_as_one_next_to_it():
    rest = [[0.2, 0.3, 0.45], [0.4, 0.6, 0.75]]
    on, near = (je.fit_dirichlet([[x, 0.08, 0.25], *rest], TAILS) for x in (0, 1e-6))
    assert on.concentration == pytest.approx(near.concentration, rel=0.01)
    assert (on.verdict, on.p_value) == (near.verdict, pytest.approx(near.p_value, abs=0.01))
    assert "just inside" in on.notes


def test_a_pool_is_one_distribution_within_its_limits():
    values = [[0.01, 0.05, 0.6], [0.3, 0.9, 0.99]]
    pooled = je.pool(je.fit_distributions(values, QUARTILES, 0, 1, families="t"))
    exported = np.asarray(pooled.to_numpyro().sample(jax.random.key(0), (2000,)))
    for draws in (exported, pooled.sample(2000, seed=0)):
        assert 0 <= draws.min() <= draws.max() <= 1
        assert stats.kstest(draws, pooled.cdf).pvalue > 0.001


def test_the_log_pool_of_identical_wide_lognormals_is_that_lognormal():
    fits = je.fit_distributions([[1e-5, 1, 1e5]] * 2, TAILS, 0, families="lognormal")
    pooled, one = je.pool(fits, method="log"), fits["lognormal"].at(0)
    assert (pooled.mean, pooled.sd) == pytest.approx((one.mean, one.sd), rel=1e-3)


@pytest.mark.parametrize("seed", [0, jax.random.key(0)], ids=["integer", "key"])
def test_two_priors_with_one_seed_are_independent(seed):
    fits = je.fit_distributions([[1, 2, 4], [10, 30, 35]], QUARTILES, 0)
    priors = [fits["gamma"].at(0), fits["gamma"].at(1), fits["lognormal"].at(0), je.pool(fits)]
    draws = [prior.sample(2000, seed) for prior in priors]
    draws += [je.Dirichlet(x).sample(2000, seed)[:, 0] for x in ([2, 3], [2.1, 3])]
    assert abs(stats.spearmanr(draws, axis=1).statistic - np.eye(6)).max() < 0.08
    np.testing.assert_array_equal(draws[0], fits["gamma"].at(0).sample(2000, seed))


def test_an_unknown_loss_is_refused():
    with pytest.raises(je.JelicitError, match="choose 'tails' or 'shelf'"):
        je.fit_beta([0.1, 0.2, 0.3], TAILS, loss="squares")
