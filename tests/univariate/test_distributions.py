import json

import jax
import numpy as np
import pytest
from scipy import integrate, stats

import jelicit as je
from jelicit import JelicitError
from jelicit.univariate import FAMILIES

QUARTILES = [0.25, 0.5, 0.75]
TEN = [name for name in FAMILIES if name != "exponential"]
PROBS = np.array([0.01, 0.2, 0.5, 0.9, 0.999])


@pytest.fixture(scope="module")
def panel():
    values = [[14, 18, 23], [20, 26, 29], [12, 15, 21]]
    return je.fit_distributions(
        je.Judgements.from_quartiles(values, lower=10, upper=40, labels=list("ABC"))
    )


@pytest.fixture(
    scope="module", params=[*TEN, "exponential", "truncated", "linear", "log", "cut pool"]
)
def distribution(request, panel):
    match request.param:
        case "exponential":
            return je.fit_distributions(14, 0.5, 10, 40)["best"]
        case "truncated":
            return panel["t"].at(0).truncated()
        case "linear" | "log":
            return je.pool(panel, [1, 2, 3], request.param)
        case "cut pool":
            return je.pool(panel, family="normal").truncated()
    return panel[request.param].at(0)


def test_density_cdf_and_quantiles_agree(distribution):
    x = distribution.quantile(PROBS)
    np.testing.assert_allclose(distribution.cdf(x), PROBS, atol=1e-9)
    assert integrate.quad(distribution.pdf, x[1], x[3])[0] == pytest.approx(0.7, abs=2e-6)


def test_moments_match_quadrature_of_the_quantiles(distribution):
    if np.isinf(distribution.mean):  # a tail this heavy adds ever more to the mean
        assert np.abs(distribution.quantile([1e-9, 1 - 1e-9])).max() > 1e18
        return
    z = np.linspace(-7.5, 7.5, 601)
    x, weight = distribution.quantile(stats.norm.cdf(z)), stats.norm.pdf(z) / 40
    assert distribution.mean == pytest.approx(x @ weight, rel=1e-4)
    assert distribution.variance == pytest.approx((x - x @ weight) ** 2 @ weight, rel=1e-3)


def test_feedback_and_samples_respect_the_limits(distribution):
    draws, feedback = distribution.sample(2000, seed=0), distribution.feedback([1e-9, 1 - 1e-9])
    assert min(draws.min(), feedback["quantile"].min()) >= 10
    assert max(draws.max(), feedback["quantile"].max()) <= 40
    assert stats.kstest(draws, distribution.truncated().cdf).pvalue > 0.001


def test_numpyro_export_has_the_same_density_and_draws(distribution, float64):
    exported, x = distribution.to_numpyro(), distribution.quantile(PROBS)
    log_density, draws = jax.jit(
        lambda x, key: (exported.log_prob(x), exported.sample(key, (1000,)))
    )(x, jax.random.key(0))
    np.testing.assert_allclose(log_density, distribution.logpdf(x), atol=1e-6)
    assert stats.kstest(np.asarray(draws), distribution.cdf).pvalue > 0.001


def test_saving_and_loading_keeps_everything(distribution, tmp_path):
    distribution.save(tmp_path / "prior.json")
    json.loads((tmp_path / "prior.json").read_text(), parse_constant=pytest.fail)
    loaded = je.load(tmp_path / "prior.json")
    assert repr(loaded) == repr(distribution)
    assert loaded.to_frame().equals(distribution.to_frame())
    np.testing.assert_array_equal(loaded.quantile(PROBS), distribution.quantile(PROBS))


def test_every_fit_and_pool_exports_to_scipy(panel):
    for fit in [*(fit.at(0) for fit in panel.values()), je.pool(panel)]:
        frozen = fit.to_scipy()
        assert (frozen.cdf(17), frozen.mean()) == pytest.approx((fit.cdf(17), fit.mean))
    np.testing.assert_allclose(panel["beta"].to_scipy().cdf(17), panel["beta"].cdf(17))


def test_exports_refuse_batches_and_odd_names(panel):
    with pytest.raises(JelicitError, match="choose one member"):
        panel["normal"].to_stan()
    with pytest.raises(JelicitError, match="cannot name"):
        panel["normal"].at(0).to_pymc('x"); print("')


def test_best_does_not_reward_a_spare_parameter():
    fits = je.fit_distributions([1, 2, 3.2], QUARTILES)
    assert fits["skewnormal"].ssq < 1e-12 < fits["best"].ssq
    probs = np.array([0.05, 0.25, 0.4, 0.6, 0.75, 0.95])
    noisy = stats.norm.ppf(probs + np.random.default_rng(0).normal(0, 0.01, (200, 6)))
    fits = je.fit_distributions(np.vstack([stats.skewnorm.ppf(probs, 4), noisy]), probs)
    assert fits.best[0] == "skewnormal"
    assert np.mean(fits.best[1:] == "skewnormal") < 0.1


def test_a_batch_reports_each_member_as_if_alone(panel, tmp_path):
    assert panel["best"].quantile(PROBS)[1] == pytest.approx(panel.at(1)["best"].quantile(PROBS))
    frame = panel.to_frame()
    assert frame.loc["B"].query("best").index.tolist() == [panel.best[1]]
    assert panel.feedback().loc[("C", 0.5), "beta"] == panel["beta"].quantile(0.5)[2]
    panel.save(tmp_path / "fits.json")
    assert je.load(tmp_path / "fits.json").to_frame().equals(frame)


def test_labels_stay_text_in_a_notebook():
    fit = je.fit_beta(je.Judgements.from_quartiles([[0.1, 0.2, 0.3]], labels=["<b>A</b>"]))
    assert "&lt;b&gt;A" in fit._repr_html_()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda text: text.replace('"format_version": 2', '"format_version": 3'), "upgrade"),
        (lambda text: text.replace('"parameters"', '"other"'), "damaged"),
        (lambda text: text[:-30], "is not a"),
    ],
)
def test_unreadable_files_are_explained(change, words, panel, tmp_path):
    path = tmp_path / "prior.json"
    panel["beta"].save(path)
    path.write_text(change(path.read_text()))
    with pytest.raises(JelicitError, match=words):
        je.load(path)
