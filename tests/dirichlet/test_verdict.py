import numpy as np
import pytest
from scipy import optimize, special, stats

import jelicit as je
from jelicit import JelicitError

QUARTILES = [0.25, 0.5, 0.75]
TAILS = [0.05, 0.5, 0.95]
TERTILES = [1 / 3, 0.5, 2 / 3]


@pytest.mark.parametrize("probs", [QUARTILES, TAILS, TERTILES])
def test_the_verdict_rejects_three_to_seven_percent_of_true_holders(probs, holders):
    fit = je.fit_dirichlet(holders(3000, 3, probs)[0], probs)
    assert (
        0.03 <= np.mean(fit.verdict == "inadequate") <= np.mean(fit.verdict != "adequate") <= 0.07
    )


@pytest.mark.parametrize("probs", [QUARTILES, TAILS])
@pytest.mark.slow
def test_p_values_are_uniform_if_the_second_of_two_categories_is_derived(probs, holders):
    values = holders(2000, 2, probs)[0]
    values[:, 1] = 1 - values[:, 0, ::-1]
    p_values = je.fit_dirichlet(values, probs).p_value
    assert 0.03 <= np.mean(p_values <= 0.05) <= 0.07
    assert stats.kstest(p_values, "uniform").statistic < 0.05


@pytest.mark.slow
@pytest.mark.parametrize("imprecision", [0.02, 0.05, 0.08])
@pytest.mark.parametrize(
    ("count", "probs"), [(2, TAILS), (4, QUARTILES), (8, [0.1, *QUARTILES, 0.9])]
)
def test_its_size_holds_for_other_questions(count, probs, imprecision, holders):
    values = holders(3000, count, probs, imprecision)[0]
    size = np.mean(je.fit_dirichlet(values, probs, imprecision=imprecision).p_value <= 0.05)
    print(count, probs, imprecision, size)
    # Errors that would put five answers out of order are lessened by sorting them.
    assert (0.005 if len(probs) == 5 and imprecision == 0.08 else 0.03) <= size <= 0.07


@pytest.mark.slow
@pytest.mark.parametrize(
    ("probs", "rounding", "least", "most"),
    [
        (QUARTILES, None, 0.03, 0.07),
        (TERTILES, 0.01, 0.03, 0.07),
        # A unit as large as the SDs leaves n poorly known, and the size only roughly right.
        (TAILS, 0.05, 0.01, 0.07),
        (QUARTILES, 0.05, 0.03, 0.1),
    ],
)
def test_the_size_of_the_simulated_verdict(probs, rounding, least, most, holders):
    values = holders(1500, 3, probs)[0]
    values = values if rounding is None else np.round(values / rounding) * rounding
    fit = je.fit_dirichlet(values, probs)
    # Experts under one seed share their simulated errors, so one seed would be one sample.
    checks = [fit[i::30].calibrate(rounding=rounding, simulations=99, seed=i) for i in range(30)]
    p_values = np.concatenate([check.p_value for check in checks])
    size = np.mean(p_values[~np.isnan(p_values)] <= 0.05)
    print(probs, rounding, size)
    assert least <= size <= most


def test_the_statistic_is_the_least_over_all_dirichlets(holders):
    values, truth = holders(8, 3, TAILS)
    z = special.ndtri(TAILS)
    sd = 0.1 * np.sqrt(np.multiply(TAILS, TAILS[::-1])) / stats.norm.pdf(z)

    def errors(logs, answers):
        alpha = np.exp(logs)[:, None]
        return (
            (special.ndtri(special.betainc(alpha, alpha.sum() - alpha, answers)) - z) / sd
        ).ravel()

    least = [
        2 * optimize.least_squares(errors, np.log(t), args=(v,)).cost
        for v, t in zip(values, truth, strict=True)
    ]
    least = least / np.sqrt(1 - np.divide(least, 3 * ((z / sd) ** 2).sum()))
    np.testing.assert_allclose(je.fit_dirichlet(values, TAILS).evidence.statistic, least, rtol=0.05)


def test_simulation_agrees_with_the_approximation_and_is_repeatable(holders):
    fit = je.fit_dirichlet(holders(6, 3, QUARTILES)[0], QUARTILES)
    simulated = fit.calibrate()
    np.testing.assert_allclose(simulated.p_value, fit.p_value, atol=0.06)
    assert fit[4].calibrate().p_value == simulated.p_value[4]
    assert fit[4].calibrate(seed=1).p_value != simulated.p_value[4]
    assert fit[4].calibrate(0.01).verdict == "inadequate"


@pytest.mark.parametrize("ratio", [1 / 12, 12])
def test_the_category_that_is_too_sure_or_too_vague_is_named(ratio, simulate):
    means, sizes = np.tile([0.5, 0.3, 0.2], (200, 1)), 60 * np.array([1, ratio, 1])
    fit = je.fit_dirichlet(simulate(means * sizes, (1 - means) * sizes, TAILS), TAILS, list("abc"))
    assert np.mean(fit.p_value < 0.05) > 0.95
    assert np.mean(fit.culprit == "b") > 0.95
    simulated = fit[0].calibrate()
    assert (simulated.verdict, simulated.category_p_values[1]) == ("inadequate", 1 / 1001)
    assert "comes from b" in simulated.explanation


def test_means_far_from_summing_to_one_go_to_review(quartiles):
    fit = je.fit_dirichlet([quartiles * 1.15, quartiles * 0.85, quartiles], QUARTILES)
    assert fit.verdict.tolist() == ["review", "review", "adequate"]
    assert "1.15" in fit.explanation[0]


def test_a_stated_n_is_tested_as_stated(quartiles):
    fit = je.fit_dirichlet([quartiles] * 3, QUARTILES, n=[3, 30, 300])
    assert fit.verdict.tolist() == ["inadequate", "adequate", "inadequate"]
    assert fit.calibrate(simulations=99).verdict.tolist() == fit.verdict.tolist()


def test_too_few_simulations_to_ever_reject_are_refused(paper):
    with pytest.raises(JelicitError, match="from 19 to"):
        paper.calibrate(simulations=10)


def test_a_verdict_is_about_the_prior_however_its_n_was_chosen():
    values = [[0.51, 0.55, 0.59], [0.24, 0.30, 0.36], [0.11, 0.15, 0.20]]
    best, surest = (je.fit_dirichlet(values, QUARTILES, n=rule) for rule in ("opt", "max"))
    typed = je.fit_dirichlet(values, QUARTILES, n=float(surest.n))
    assert (best.verdict, surest.verdict, typed.verdict) == ("adequate", "inadequate", "inadequate")
    assert surest.p_value == pytest.approx(typed.p_value)
    assert surest.family_p_value == pytest.approx(best.family_p_value)
    assert surest.culprit == "the choice of n"
    assert "Another Dirichlet would fit" in surest.explanation


def test_the_sum_of_the_means_is_blamed_when_it_is_the_cause():
    means = 1.08 * np.array([[0.5], [0.3], [0.2]])
    fit = je.fit_dirichlet(special.betaincinv(2000 * means, 2000 * (1 - means), TAILS), TAILS)
    assert (fit.verdict, fit.culprit) == ("inadequate", "the sum of the means")
    assert "(1.080)" in fit.explanation
