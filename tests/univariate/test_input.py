import jax
import numpy as np
import pytest

import jelicit as je
from jelicit import JelicitError, Judgements
from jelicit.univariate import LimitRule, Status

QUARTILES = [0.25, 0.5, 0.75]
TAILS = [0.05, 0.5, 0.95]
GOOD = [0.2, 0.3, 0.45]
BAD = [
    ([0.3, 0.2, 0.5], QUARTILES, Status.UNORDERED, "out of order"),
    ([0.2, np.nan, 0.5], QUARTILES, Status.MISSING, "missing"),
    ([0.2, 0.3, np.inf], QUARTILES, Status.MISSING, "infinite"),
    ([20, 30, 45], QUARTILES, Status.OUTSIDE_LIMITS, "divide percentages"),
    (GOOD, [25, 50, 75], Status.BAD_PROBABILITY, "not percentages"),
    ([0.3, 0.3, 0.3], QUARTILES, Status.TOO_FEW, "quantile is 0.3"),
    ([0, 0, 0], QUARTILES, Status.TOO_FEW, "quantile is 0"),
    ([np.nan] * 3, [np.nan] * 3, Status.TOO_FEW, "no judgements"),
    (GOOD, [0.5, 0.5, 0.5], Status.TOO_FEW, "two different"),
]


@pytest.mark.parametrize(("values", "probs", "status", "words"), BAD)
def test_a_single_bad_input_raises_and_a_batch_names_it(values, probs, status, words):
    with pytest.raises(JelicitError, match=words) as error:
        je.fit_beta(values, probs)
    assert "\n" not in str(error.value)
    fit = je.fit_beta([GOOD, values, GOOD], [QUARTILES, probs, QUARTILES])
    assert fit.status.tolist() == [Status.OK, status, Status.OK]
    assert fit.reason[1].startswith("Row 1: ")
    assert np.isnan(fit.alpha[1])
    assert fit.alpha[0] == fit.alpha[2] == je.fit_beta(GOOD, QUARTILES).alpha


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: je.fit_beta([0.1, 0.2], QUARTILES), "one probability for each value"),
        (lambda: je.fit_beta(np.ones((4, 3)), np.ones((2, 3))), "shape"),
        (lambda: je.fit_beta(["a", "b", "c"], QUARTILES), "not a table of real numbers"),
        (lambda: je.fit_beta(GOOD), "`probs` is missing"),
        (lambda: je.fit_beta([], []), "give 1 to 128"),
        (lambda: je.fit_beta(GOOD, QUARTILES, weights=[1, -1, 1]), "finite weights"),
        (lambda: je.fit_beta(GOOD, QUARTILES, weights=[1, 1]), "`weights` has shape"),
        (lambda: je.fit_beta(GOOD, QUARTILES, lower=1, upper=0), "not in order"),
        (lambda: je.fit_distributions(GOOD, QUARTILES, df=0), "positive"),
        (lambda: je.fit_distributions(GOOD, QUARTILES, families=["cauchy"]), "no family"),
        (lambda: je.fit_distributions(GOOD, QUARTILES, families=["gamma"]), "finite one"),
        (lambda: je.fit_distributions(GOOD, QUARTILES)["gamma"], "give the limits"),
        (lambda: je.fit_distributions([3], [0.5]), "second quantile"),
        (lambda: je.fit_beta(GOOD, QUARTILES).quantile(95), "not percentages"),
        (lambda: Judgements.from_chips([1, 2], [0, 1]), "one more edge"),
    ],
)
def test_bad_arguments_name_the_remedy(call, words):
    with pytest.raises(JelicitError, match=words):
        call()


def test_edges_return_numpy_shaped_like_the_batch_and_leave_precision_alone():
    fit = je.fit_beta(np.tile(GOOD, (2, 4, 1)), QUARTILES)
    assert fit.alpha.shape == fit.ssq.shape == fit.status.shape == (2, 4)
    assert type(fit.alpha) is np.ndarray
    assert fit.alpha.dtype == np.float64
    assert je.fit_beta(np.empty((0, 3)), QUARTILES).alpha.shape == (0,)
    assert not jax.config.read("jax_enable_x64")


def test_a_batch_of_another_size_compiles_nothing(caplog):
    je.fit_beta(GOOD, QUARTILES)
    with jax.log_compiles():
        je.fit_beta(np.tile(GOOD[:2], (77, 1)), QUARTILES[:2])
    assert "Compiling" not in caplog.text


def test_ragged_rows_and_their_order_change_nothing():
    fit = je.fit_beta([GOOD[::-1], GOOD[:2]], [QUARTILES[::-1], QUARTILES[:2]])
    alone = [je.fit_beta(GOOD[:m], QUARTILES[:m]).alpha for m in (3, 2)]
    np.testing.assert_allclose(fit.alpha, alone, rtol=1e-7)


def test_under_shelfs_loss_answers_on_a_limit_are_dropped_or_moved_and_recorded():
    fit = je.fit_beta([[0, 0.05, 0.3], [0, 0.55, 1], [0, 0.02, 0.02], GOOD], TAILS, loss="shelf")
    assert fit.limit_rule.tolist() == [LimitRule.DROPPED, *[LimitRule.MOVED] * 2, LimitRule.NONE]
    assert fit.alpha[0] == pytest.approx(je.fit_beta([0.05, 0.3], TAILS[1:]).alpha)
    np.testing.assert_allclose(
        fit.screened.values[1:3], [[0.025, 0.55, 0.975], [0.005, 0.02, 0.02]]
    )
    assert "Left out the 5% point at 0" in fit.notes[0]
    assert "0.025" in fit.notes[1]
    assert fit.notes[3] == ""
    stated = je.fit_beta(Judgements([0, 55, 100], TAILS, upper=100, rounding=1))
    np.testing.assert_allclose(stated.screened.values, [0.5, 55, 99.5])


def test_a_tie_is_fitted_at_the_mean_of_its_probabilities():
    assert je.fit_beta([0.05, 0.05, 0.25], TAILS).cdf([0.05, 0.25]) == pytest.approx([0.275, 0.95])


def test_the_elicitation_methods():
    assert Judgements.from_tertiles(GOOD).probs == pytest.approx([1 / 3, 1 / 2, 2 / 3])
    assert Judgements.from_idea(GOOD).probs == pytest.approx(TAILS)
    four_point = Judgements.from_idea([GOOD, GOOD], confidence=[80, 0.5])
    np.testing.assert_allclose(four_point.probs, [[0.1, 0.5, 0.9], QUARTILES])


def test_chips_that_identify_nothing_name_the_expert_and_what_to_ask():
    chips = [[1, 3, 4, 2, 0], [0, 0, 9, 0, 0], [0, 4, 5, 0, 0], [0] * 5]
    judgements = Judgements.from_chips(chips, np.linspace(0, 100, 6), labels=list("ABCD"))
    fits = je.fit_distributions(judgements)
    assert fits.ok.tolist() == [True, False, False, False]
    assert fits["beta"].at(0).cdf([20, 40, 60]) == pytest.approx([0.1, 0.4, 0.8], abs=0.03)
    assert fits.notes[0] == ""
    assert fits.reason[1].startswith(
        "B: all the probability (every chip) is in one bin, from 40 to 60"
    )
    assert "two bins" in fits.reason[2]
    assert "no judgements or chips" in fits.reason[3]


def test_a_lone_judgement_gives_the_exponential():
    fits = je.fit_distributions([[14], [12, 14, 19]], [[0.5], QUARTILES], lower=10)
    assert fits.best[0] == "exponential" != fits.best[1]
    assert fits["exponential"].params["rate"][0] == pytest.approx(np.log(2) / 4)
    assert fits["best"].quantile(0.75)[0] == pytest.approx(18)
    assert je.fit_distributions(14, 0.5, lower=10).best == "exponential"
