import json

import jax
import numpy as np
import pytest
from scipy import optimize, special

import jelicit as je
from benchmarks.peer import scipy_search
from jelicit import JelicitError
from jelicit.dirichlet import adequacy, adjust_marginals, compromise_n, simulate_judgements
from jelicit.univariate import Status, fit_family, screen

QUARTILES = [0.25, 0.5, 0.75]
TAILS = [0.05, 0.5, 0.95]
PRINTED = ([25.4, 6.51, 4.46], [20.8, 15.5, 23.6])


def ssq(concentration, values, probs):
    alpha = concentration[:, None]
    return ((special.betainc(alpha, alpha.sum() - alpha, values) - probs) ** 2).sum()


def test_the_papers_example_from_its_judgements(paper):
    assert paper.marginals.alpha == pytest.approx([24.889, 6.202, 4.601], abs=5e-4)
    assert paper.marginals.beta == pytest.approx([20.409, 14.734, 24.408], abs=5e-4)
    assert paper.n == pytest.approx(30.382, abs=5e-4)
    assert paper.concentration == pytest.approx([16.622, 8.962, 4.798], abs=5e-4)
    assert (round(paper.mean_sum, 3), paper.verdict) == (1.004, "adequate")


def test_the_papers_tables_from_its_printed_betas():
    prior = je.dirichlet_from_betas(*PRINTED, adjust_means=False, categories=list("GSD"))
    table_2 = {
        "max": (46.2, 0.001038),
        "min": (22.01, 0.001050),
        "median": (28.06, 0.000505),
        "mid": (34.105, 0.000499),
        "mean": (32.09, 0.000466),
        "opt": (30.975, 0.000461),
    }
    for rule, (n, criterion) in table_2.items():
        assert prior.n_by_rule[rule] == pytest.approx(n, abs=5e-4)
        assert je.dirichlet_from_betas(*PRINTED, rule, False).chosen_n == prior.n_by_rule[rule]
        assert prior.criterion(n) == pytest.approx(criterion, abs=5e-7)
    assert prior.concentration == pytest.approx([17.03, 9.162, 4.923], abs=1e-3)
    assert prior.n == pytest.approx(31.115, abs=5e-4)
    implied = prior.feedback()["implied"].round(2)
    assert implied["G"].tolist() == [0.49, 0.55, 0.61]
    assert implied["S"].tolist() == [0.24, 0.29, 0.35]
    adjusted = je.dirichlet_from_betas(*PRINTED)
    assert adjusted.n == pytest.approx(30.993, abs=5e-4)
    assert adjusted.concentration == pytest.approx([16.963, 9.126, 4.904], abs=5e-4)


def test_feedback_sets_the_elicited_beside_the_marginal_and_the_implied(paper, quartiles):
    table = paper.feedback()
    assert table.columns.tolist() == ["elicited", "marginal", "implied"]
    np.testing.assert_array_equal(table["elicited"], quartiles.ravel())
    np.testing.assert_allclose(table["implied"], paper.quantile(QUARTILES).ravel())
    deciles = paper.feedback([0.1, 0.5, 0.9]).loc["Good"]
    assert deciles["marginal"].round(2).tolist() == [0.45, 0.55, 0.64]
    np.testing.assert_array_equal(deciles["elicited"], [np.nan, 0.55, np.nan])


@pytest.mark.slow
def test_the_rules_agree_with_shelf(shared):
    for case in json.loads((shared / "reference/shelf_fits.json").read_text())["dirichlet"]:
        if case["k"] <= 4:
            for ours, theirs in {"min": "min", "mean": "mean", "mid": "med"}.items():
                prior = je.dirichlet_from_betas(*np.transpose(case["beta_shape1_shape2"]), ours)
                assert prior.concentration == pytest.approx(
                    case["dirichlet_alpha_by_n_fitted"][theirs]
                )


@pytest.mark.parametrize("rule", ["opt", "median", "judgements", "joint"])
def test_exact_experts_recover_their_dirichlet(rule, holders):
    values, truth = holders(50, 3, TAILS, imprecision=0)
    np.testing.assert_allclose(
        je.fit_dirichlet(values, TAILS, n=rule).concentration, truth, rtol=1e-7
    )


@pytest.mark.slow
@pytest.mark.parametrize("probs", [QUARTILES, TAILS])
def test_the_searches_reach_scipys_optimum_when_categories_disagree(probs, simulate):
    count, rng = 300, np.random.default_rng(0)
    means = np.minimum(rng.dirichlet([3] * 3, count) * rng.uniform(0.85, 1.15, (count, 1)), 0.95)
    sizes = 10 ** rng.uniform(0.8, 3, (count, 3))
    values = simulate(means * sizes, (1 - means) * sizes, probs)
    by_n, joint = (
        je.fit_dirichlet(values, probs, n=rule, loss="shelf") for rule in ("judgements", "joint")
    )
    for i, answers in enumerate(values):
        grid = [ssq(n * by_n.mean[i], answers, probs) for n in np.geomspace(0.1, 1e5, 300)]
        assert ssq(by_n.concentration[i], answers, probs) <= min(grid) + 1e-9

        def errors(logs, answers=answers):
            alpha = np.exp(logs)[:, None]
            return (special.betainc(alpha, alpha.sum() - alpha, answers) - probs).ravel()

        starts = np.log(np.outer([3, 10, 30, 100, 300, 1000], by_n.mean[i]))
        least = min(2 * optimize.least_squares(errors, x, method="lm").cost for x in starts)
        assert joint.ssq[i] <= least + 1e-9


def test_every_tristan_set_gets_a_verdict(tristan):
    fits = [je.fit_dirichlet(values, TAILS) for values in tristan.values()]
    assert sum(fit.ok.sum() for fit in fits) == 72
    assert {v for fit in fits for v in fit.verdict} == {"adequate", "review", "inadequate"}
    assert all(np.isfinite(fit.concentration).all() for fit in fits)


def test_one_bad_expert_spoils_no_other(paper, quartiles):
    bad = quartiles.copy()
    bad[1, 0] = 0.4
    panel = je.fit_dirichlet([bad, quartiles], QUARTILES, paper.categories, experts=["A", "B"])
    assert panel.verdict.tolist() == ["failed", "adequate"]
    assert panel.status[0] == Status.UNORDERED
    assert panel.reason[0].startswith("A, Sequel: the quantiles are out of order")
    np.testing.assert_allclose(panel[1].concentration, paper.concentration)
    assert panel.feedback().loc["B"].equals(panel[1].feedback())
    assert panel.update([1, 2, 3]).concentration[1] == pytest.approx(
        paper.update([1, 2, 3]).concentration
    )
    assert np.isnan(panel.calibrate(simulations=19).p_value).tolist() == [True, False]
    with pytest.raises(JelicitError, match=r"A, Sequel.*weight 0"):
        je.pool_dirichlets(panel)
    assert je.pool_dirichlets(panel, [0, 1]).mean == pytest.approx(paper.mean)
    with pytest.raises(JelicitError, match="failed"):
        panel[0].to_stan()


def test_ragged_categories_and_the_order_of_categories(paper, quartiles):
    ragged = je.fit_dirichlet(
        [*quartiles[:2], quartiles[2, :2]], [QUARTILES, QUARTILES, QUARTILES[:2]]
    )
    assert (len(ragged.feedback()), ragged.evidence.df) == (8, 5)
    reverse = je.fit_dirichlet(quartiles[::-1], QUARTILES)
    assert reverse.concentration[::-1] == pytest.approx(paper.concentration)
    assert reverse.p_value == pytest.approx(paper.p_value)


def test_scaled_betas_are_refused(paper, quartiles):
    assert je.dirichlet_from_betas(je.fit_beta(quartiles, QUARTILES)).p_value == paper.p_value
    with pytest.raises(JelicitError, match=r"limits 0 and 0\.8 is not a marginal"):
        je.dirichlet_from_betas(je.fit_beta(quartiles, QUARTILES, upper=0.8))
    with pytest.raises(JelicitError, match="limits 0 and 100"):
        je.fit_dirichlet(je.Judgements.from_quartiles(100 * quartiles, lower=0, upper=100))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"n": "best"}, "no rule"),
        ({"n": -3}, "positive"),
        ({"categories": ["a", "b"]}, "3 different names"),
        ({"categories": ["a", "a", "b"]}, "3 different names"),
        ({"imprecision": 5}, "such as 0.05"),
        ({"level": 5}, "such as 0.05"),
        ({"values": [0.1, 0.2, 0.3]}, "needs 2 to"),
    ],
)
def test_bad_arguments_name_the_remedy(options, words, quartiles):
    with pytest.raises(JelicitError, match=words):
        je.fit_dirichlet(**{"values": quartiles, "probs": QUARTILES} | options)


def test_bad_shapes_are_named():
    with pytest.raises(JelicitError, match="category 2: a shape"):
        je.dirichlet_from_betas([1, -1, 2], [3, 3, 3])


@pytest.mark.slow
def test_the_cores_compose_under_vmap_as_the_edge_does(float64):
    def expert(key):
        values = simulate_judgements(key, np.array([12.0, 6.0, 3.0]), np.array(TAILS))
        judgements = screen(values, np.array(TAILS))
        marginals = adjust_marginals(*fit_family("beta", judgements).params.T)
        n = compromise_n(marginals)["opt"]
        return values, n, adequacy(judgements, marginals.mean, n).p_value

    values, n, p_value = jax.jit(jax.vmap(expert))(jax.random.split(jax.random.key(0), 40))
    edge = je.fit_dirichlet(values, TAILS)
    np.testing.assert_allclose(n, edge.n, rtol=1e-8)
    np.testing.assert_allclose(p_value, edge.family_p_value, rtol=1e-6)


def test_the_search_for_n_reaches_scipys_optimum_of_the_default_loss(simulate):
    sizes, means = (
        10 ** np.random.default_rng(0).uniform(1, 2.5, (12, 3)),
        np.array([0.5, 0.3, 0.2]),
    )
    values = simulate(means * sizes, (1 - means) * sizes, TAILS)
    fit = je.fit_dirichlet(values, TAILS, n="judgements")
    cases = zip(values, fit.mean, fit.n_by_rule["min"], strict=True)
    expected = [scipy_search(own, np.array(TAILS), mean, start) for own, mean, start in cases]
    np.testing.assert_allclose(fit.n, expected, rtol=1e-3)
