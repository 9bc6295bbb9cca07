"""Scores against SciPy, quadrature and plain simulation."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import jelicit as je
from benchmarks.study import same_experts, same_means, scipy_study
from jelicit.study._scores import multinomial
from jelicit.study._tally import figures, merge, tally

QUARTILES = [0.25, 0.5, 0.75]


def test_error_free_experts_recover_the_truth():
    truths = [[17, 9, 5], [1, 1, 1], [0.3, 0.5, 4], [2e4, 5e3, 40], [500, 0.8, 3]]
    questions = [QUARTILES, [0.05, 0.5, 0.95], [0.1, 0.4, 0.8]]
    factors = {"truth": {str(truth): truth for truth in truths}, "probs": questions}
    result = je.run_study({"replicates": 2, "factors": factors})
    for score in ("log_n_rmse", "mean_rmse", "kl", "posterior_kl", "failure_rate"):
        assert result.table(score).to_numpy().max() < 1e-6, score
    assert (result.table("adequate_rate") == 1).all(axis=None)


@pytest.mark.slow
@pytest.mark.parametrize(("categories", "judgements"), [(2, 2), (12, 7)])
def test_other_sizes_recover_the_truth(categories, judgements):
    truth, probs = np.geomspace(0.7, 40, categories), np.linspace(0.1, 0.9, judgements)
    result = je.run_study({"truth": truth, "probs": probs, "replicates": 2000})
    for score in ("log_n_rmse", "mean_rmse", "kl", "hellinger", "posterior_kl"):
        assert result.table(score).to_numpy().max() < 1e-6, score
    np.testing.assert_allclose(result.table("posterior_coverage"), 0.9, atol=0.025)


@pytest.mark.slow
def test_a_logistic_normal_belief_has_the_scores_that_are_defined():
    normal = {"family": "logistic-normal", "centre": [0.5, 0.3, 0.2], "sd": [0.3, 0.3, 0.6]}
    truths = {"normal": normal, "dirichlet": [17, 9, 5]}
    result = je.run_study({"factors": {"truth": truths}}, keep_replicates=True)
    assert result.table("hellinger").index.tolist() == ["dirichlet"]
    assert result.replicates().groupby("truth").hellinger.count().tolist() == [70_000, 0]
    logs = np.random.default_rng(0).normal(np.log(normal["centre"]), normal["sd"], (100_000, 3))
    draws = special.softmax(logs, axis=1)
    fit = je.fit_dirichlet(np.quantile(draws, QUARTILES, axis=0).T, QUARTILES)
    covered = np.abs(special.betainc(fit.concentration, fit.n - fit.concentration, draws) - 0.5)
    assert result.table("coverage").iloc[0, 0] == pytest.approx((covered < 0.45).mean(), abs=0.012)


@pytest.mark.slow
def test_the_manual_shows_what_its_worked_study_gives():
    root = Path(__file__).parents[2]
    config = tomllib.loads((root / "examples" / "robustness.toml").read_text(encoding="utf-8"))
    config["truth"] = config["factors"].pop("truth")["intensive care"]
    found = je.run_study(config | {"scores": ["kl"]}).table("kl")
    manual = (root / "docs" / "studies.md").read_text(encoding="utf-8").replace("*", "")
    for error in config["factors"]["error"]:
        own = found.loc[error]
        losses = own.loc[["5-50-95%", "5-50-95%, SHELF's loss"], ["opt", "judgements"]]
        for row in (own.loc["quartiles"], losses.to_numpy().T.ravel()):
            assert f"| {error} | {' | '.join(f'{value:.3f}' for value in row)} |" in manual


def test_intervals_from_the_truth_have_their_level():
    result = je.run_study({"truth": [3, 9, 1], "interval": 0.8, "replicates": 8000})
    for score in ("coverage", "posterior_coverage"):
        error = result.table(score) - 0.8
        assert (error.abs() < 4 * result.table(score, "mcse")).all(axis=None)
    # The posterior's expected variance is the prior's, times n / (n + N).
    expected = np.sqrt(je.Dirichlet([3, 9, 1]).covariance.diagonal().mean() * 13 / 43)
    assert result.table("posterior_rmse")["opt"].item() == pytest.approx(expected, rel=0.03)


def test_the_study_agrees_with_a_loop_over_scipy():
    ours = je.run_study({"truth": [17, 9, 5], "noise": 0.05, "rounding": 0.01})
    assert same_experts(20)
    assert same_means(ours, scipy_study(300))


def test_each_replicate_is_what_fit_dirichlet_gives(config, result):
    values = je.study.simulated_judgements(config, {"rounding": 0.1})[:200, 0]
    fit = je.fit_dirichlet(values, QUARTILES)
    rows = result.replicates().query("rounding == 0.1 and replicate < 200")
    assert 0 < fit.ok.sum() < 200
    for rule, n in fit.n_by_rule.items():
        np.testing.assert_allclose(rows[rows.rule == rule].log_n_bias, np.log(n / 31), atol=1e-7)
    opt = rows[rows.rule == "opt"]
    assert (opt.inadequate_rate == 1).tolist() == (fit.verdict == "inadequate").tolist()
    assert opt.failure_rate.tolist() == (~fit.ok).tolist()


def test_the_summary_is_that_of_the_replicates(result):
    rows = result.replicates()
    summary = result.summary.set_index(["rounding", "rule", "score"])
    kl = rows.pivot(index=["rounding", "replicate"], columns="rule", values="kl").loc[0.1]
    found, gap = summary.loc[0.1, "max", "kl"], kl["max"] - kl["opt"]
    assert found.failures == kl["max"].isna().sum() > 0
    expected = [kl["max"].mean(), kl["max"].sem(), gap.mean(), gap.sem(), 5000]
    assert found.iloc[:5].tolist() == pytest.approx(expected, rel=1e-10)
    assert summary.loc[0.1, "max", "failure_rate"].estimate == pytest.approx(found.failures / 5000)
    squares = rows.query("rounding == 0.01 and rule == 'min'").log_n_rmse ** 2
    assert summary.loc[0.01, "min", "log_n_rmse"].estimate == pytest.approx(squares.mean() ** 0.5)


def test_standard_errors_match_the_spread_of_repeated_studies():
    rng = np.random.default_rng(0)
    errors = rng.normal(size=(2000, 1, 500)) + rng.normal(size=(2000, 2, 500)) * [[0.3], [0.9]]
    values = np.where(rng.random(errors.shape) < 0.1, np.nan, errors**2)
    totals = merge(tally(values[..., :70], 0), tally(values[..., 70:], 0))
    np.testing.assert_allclose(totals, tally(values, 0), atol=1e-9)
    for rooted in (False, True):
        found = {name: x[:, 1] for name, x in figures(totals, [rooted] * 2000).items()}
        assert found["mcse"].mean() == pytest.approx(found["estimate"].std(), rel=0.06)
        assert found["difference_mcse"].mean() == pytest.approx(found["difference"].std(), rel=0.06)


def test_a_level_at_which_every_fit_fails_says_so(tmp_path):
    je.run_study({"truth": [1700, 900, 500], "rounding": 0.5, "replicates": 10}, tmp_path)
    summary = pd.read_csv(tmp_path / "summary.csv").set_index("score")
    assert (summary.loc["failure_rate"].estimate == 1).all()
    assert summary.loc["kl"].estimate.isna().all()
    assert (summary.loc["kl"].failures == 10).all()


@pytest.mark.parametrize("size", [0, 1, 30, 5000, 1_000_000])
def test_counts_are_binomial_quantiles(size, float64):
    rng = np.random.default_rng(size)
    proportions, uniforms = rng.dirichlet([0.2, 0.5, 1], 200).T, rng.random((2, 200))
    counts = np.asarray(multinomial(np.array(size, float), proportions, uniforms))
    first = stats.binom.ppf(uniforms[0], size, proportions[0])
    second = stats.binom.ppf(uniforms[1], size - first, proportions[1] / proportions[1:].sum(0))
    np.testing.assert_array_equal(counts, [first, second, size - first - second])


@pytest.mark.slow
@pytest.mark.parametrize(
    "truth",
    [
        je.GeneralisedDirichlet([25, 6], [20, 3], order=[1, 2, 0]),
        je.DirichletMixture([[20, 9, 5], [8, 9, 6]], [2, 1]),
    ],
    ids=["generalised", "mixture"],
)
def test_distances_from_other_beliefs_match_plain_simulation(truth):
    result = je.run_study({"truth": truth, "replicates": 20_000})
    ours = result.summary.query("rule == 'opt'").set_index("score").estimate
    fit = je.fit_dirichlet(truth.quantile(QUARTILES), QUARTILES)
    draws = truth.sample(400_000, 0)
    log_ratio = truth.logpdf(draws) - stats.dirichlet.logpdf(draws.T, fit.concentration)
    assert ours["kl"] == pytest.approx(log_ratio.mean(), abs=0.003)
    cdf = special.betainc(fit.concentration, fit.n - fit.concentration, draws)
    assert ours["coverage"] == pytest.approx((np.abs(cdf - 0.5) < 0.45).mean(), abs=0.006)
    assert ours["mean_bias_1"] == pytest.approx(fit.mean[0] - draws[:, 0].mean(), abs=1e-3)
    if isinstance(truth, je.DirichletMixture):
        assert "hellinger" not in ours
        return
    assert ours["hellinger"] ** 2 == pytest.approx(1 - np.exp(-log_ratio / 2).mean(), abs=0.002)
    counts = np.random.default_rng(0).multinomial(30, draws)
    after = truth.update(counts).logpdf(draws) - fit.update(counts).logpdf(draws)
    assert ours["posterior_kl"] == pytest.approx(after.mean(), abs=0.003)


@pytest.mark.slow
def test_a_panel_is_scored_by_its_logarithmic_pool():
    config = {"truth": [17, 9, 5], "noise": 0.05, "rounding": 0.1, "panel_size": 4}
    config |= {"replicates": 50, "rules": ["opt", "joint"]}
    rows = je.run_study(config, keep_replicates=True).replicates()
    for rule in config["rules"]:
        fit = je.fit_dirichlet(je.study.simulated_judgements(config), QUARTILES, n=rule)
        n = np.ma.masked_invalid(fit.n).mean(axis=1).filled(np.nan)
        np.testing.assert_allclose(rows[rows.rule == rule].log_n_bias, np.log(n / 31), atol=1e-6)
        np.testing.assert_allclose(rows[rows.rule == rule].failure_rate, 1 - fit.ok.mean(axis=1))


@pytest.mark.parametrize("loss", ["tails", "shelf"])
@pytest.mark.slow
def test_each_rule_has_the_verdict_of_its_own_prior_under_the_studys_loss(loss):
    probs, rules = [0.05, 0.5, 0.95], ["opt", "max"]
    config = {"replicates": 200, "probs": probs, "noise": 0.05, "confidence_noise": 0.2}
    config |= {"truth": [17, 9, 5], "rules": rules, "loss": loss, "scores": ["inadequate_rate"]}
    values = je.study.simulated_judgements(config)
    fits = [je.fit_dirichlet(values, probs, n=rule, loss=loss) for rule in rules]
    expected = [np.mean(fit.verdict == "inadequate") for fit in fits]
    assert je.run_study(config).summary["estimate"].tolist() == pytest.approx(expected)
    assert expected[0] < expected[1]
