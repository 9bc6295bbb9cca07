import numpy as np
import pytest
from scipy import integrate, special, stats

import jelicit as je
from jelicit import JelicitError

TAILS = [0.05, 0.5, 0.95]
TRUTH = je.GeneralisedDirichlet([60, 3], [140, 4], ["c", "a", "b"], list("abc"))


def test_marginals_match_quadrature_and_the_dirichlets():
    rng = np.random.default_rng(0)
    alpha, beta = 10 ** rng.uniform(-0.5, 2.5, (2, 12, 2))
    prior = je.GeneralisedDirichlet(alpha, beta)
    found = prior.cdf(prior.mean[..., None])[:, 1, 0]
    for a, b, x, cdf in zip(alpha, beta, prior.mean[:, 1], found, strict=True):

        def given_rest(u, a=a, b=b, x=x):
            return special.betainc(a[1], b[1], min(x / special.betaincinv(b[0], a[0], u), 1))

        sure = special.betainc(b[0], a[0], x)
        assert cdf == pytest.approx(sure + integrate.quad(given_rest, sure, 1)[0], abs=1e-5)

    d = 10 ** rng.uniform(-1, 4, (20, 3))
    same = je.GeneralisedDirichlet(d[:, :2], np.c_[d[:, 1] + d[:, 2], d[:, 2]])
    x = je.Dirichlet(d).quantile([0.01, 0.5, 0.99])
    np.testing.assert_allclose(same.cdf(x), je.Dirichlet(d).cdf(x), atol=1e-5)


def test_conditional_judgements_give_the_betas_of_each_turn():
    values = stats.beta.ppf(TAILS, [[60], [3]], [[140], [4]])
    batch = je.generalised_from_conditionals([values, values[:, ::-1]], TAILS, list("cab"))
    np.testing.assert_allclose([batch[0].alpha, batch[0].beta], [TRUTH.alpha, TRUTH.beta])
    assert batch.reason[1].startswith("Row 1, c: the quantiles are out of order")


@pytest.mark.slow
def test_marginal_judgements_give_back_the_prior_and_its_order(quartiles, tmp_path):
    values = TRUTH.quantile(TAILS)
    fit = je.fit_generalised_dirichlet([values, values[:, ::-1], quartiles], TAILS, list("abc"))
    assert fit.order[0].tolist() == [2, 0, 1]
    np.testing.assert_allclose([fit.alpha[0], fit.beta[0]], [TRUTH.alpha, TRUTH.beta], rtol=1e-3)
    assert fit[0].compare()["verdict"].tolist() == ["inadequate", "adequate"]
    np.testing.assert_allclose(fit[0].feedback()["generalised"], values.ravel(), atol=1e-5)
    assert fit.verdict[1] == "failed"
    assert "out of order" in fit.reason[1]
    assert fit.ssq[2] == pytest.approx(((fit[2].cdf(quartiles) - TAILS) ** 2).sum(), abs=1e-7)
    assert fit.ssq[2] < je.fit_dirichlet(quartiles, TAILS, n="joint").ssq
    fit.save(tmp_path / "prior.json")
    assert je.load(tmp_path / "prior.json").compare().equals(fit.compare())

    stated = fit.dirichlet[0].generalised(["a", "b", "c"])
    assert (stated.order.tolist(), stated.verdict) == ([0, 1, 2], "inadequate")
    with pytest.raises(JelicitError, match="once"):
        fit.dirichlet.generalised(["a", "a", "c"])


@pytest.mark.slow
def test_it_fits_every_tristan_set_at_least_as_well_as_any_dirichlet(tristan):
    for values in (tristan["vent_location"], tristan["eruption"]):
        joint = je.fit_dirichlet(values, TAILS, n="joint")
        assert np.all(joint.generalised().ssq <= joint.ssq + 1e-6)


@pytest.mark.slow
def test_the_order_of_six_categories_is_found():
    n = np.array([400, 8, 150, 30, 12])
    share = np.array([0.2, 0.2, 0.3, 0.3, 0.4])
    truth = je.GeneralisedDirichlet(n * share, n * (1 - share), [3, 0, 5, 1, 2, 4])
    assert je.fit_generalised_dirichlet(truth.quantile(TAILS), TAILS).ssq < 1e-5


@pytest.mark.slow
def test_its_verdict_rejects_at_most_seven_percent_of_true_holders(simulate):
    flat = np.ones((400, 3))
    values = TRUTH.quantile(simulate(flat, flat, TAILS))
    assert 0.02 <= np.mean(je.fit_generalised_dirichlet(values, TAILS).p_value <= 0.05) <= 0.07
