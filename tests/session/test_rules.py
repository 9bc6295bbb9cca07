"""The procedure of section 3.2 of the paper."""

import numpy as np
import pytest
from scipy import stats

import jelicit as je
from jelicit.session import Answer, Session, preview


def kinds(session):
    return [entry.kind for entry in session.entries]


def test_the_papers_example(judged, paper):
    assert judged.stage == "compromise"
    feedback = judged.choose_n(rationale="It matches the SDs best.")
    judged.accept(rationale="Close enough.")

    direct = je.fit_dirichlet(list(paper.values()), [0.25, 0.5, 0.75])
    assert judged.prior.concentration == pytest.approx(direct.concentration, rel=1e-9)
    assert judged.prior.concentration == pytest.approx([16.622, 8.962, 4.798], abs=1e-3)
    assert judged.prior.categories == ("Good", "Sequel", "Dead")
    assert kinds(judged) == [
        "start",
        *["judgement", "feedback", "response"] * 3,
        *["mean_check", "choice", "feedback", "response", "conclusion"],
    ]
    assert judged.entries[-2].details["rationale"] == "Close enough."
    assert judged.entries[-3].details["words"] == feedback.words
    implied = stats.beta(16.622, 30.382 - 16.622).ppf([0.25, 0.5, 0.75])
    assert [row["fitted"] for row in feedback.rows[:3]] == pytest.approx(implied, abs=1e-4)
    assert "less sure" in feedback.words[0]
    assert "surer" in feedback.words[1]


def test_revising_at_step_v_returns_to_step_ii(judged):
    judged.choose_n()
    judged.revise("Sequel", rationale="Too wide.")
    assert (judged.stage, judged.fit, judged.proposal) == ("marginals", None, None)
    assert judged.marginals["Good"].standing == "accepted"
    judged.judge("Sequel", [0.25, 0.30, 0.35])
    judged.accept("Sequel")
    assert judged.stage == "compromise"
    assert judged.fit.marginals.judgements.values[1].tolist() == [0.25, 0.30, 0.35]


def test_insisting_on_a_marginal_ends_it(session, paper):
    session.judge("Dead", paper["Dead"])
    session.insist("Dead", rationale="Two humps.")
    assert session.conclusion == "no Dirichlet is adequate"
    assert not session.can_generalise
    with pytest.raises(je.JelicitError, match="no prior"):
        session.prior  # noqa: B018
    with pytest.raises(je.JelicitError, match="is over"):
        session.judge("Good", paper["Good"])


def test_insisting_at_step_v_allows_another_n_first(judged):
    with pytest.raises(je.JelicitError, match="refused no n"):
        judged.give_up()
    judged.choose_n()
    judged.insist()
    assert (judged.stage, judged.conclusion) == ("compromise", None)
    with pytest.raises(je.JelicitError, match=r"refused n = 30\.382 already"):
        judged.choose_n("opt")
    judged.choose_n(35)
    judged.insist()
    assert judged.refused == pytest.approx([30.382, 35], abs=1e-3)
    judged.give_up()
    assert judged.conclusion == "no Dirichlet is adequate"
    judged.undo()
    judged.choose_n("mean")
    judged.accept()
    assert judged.prior.n == pytest.approx(judged.fit.sizes.mean())


def test_an_n_that_gives_no_numbers_is_refused(judged):
    with pytest.raises(je.JelicitError, match="not finite"):
        judged.choose_n(1e300)
    assert je.load(judged.path).stage == "compromise"


def test_the_conservative_n_skips_feedback(judged):
    assert judged.choose_n("min") is None
    assert kinds(judged)[-2:] == ["choice", "conclusion"]
    assert judged.prior.n == pytest.approx(6.202 + 14.734, abs=2e-3)


@pytest.mark.parametrize("good", [[0.30, 0.35, 0.40], [0.65, 0.70, 0.75]])
def test_means_far_from_one_go_to_review(judged, paper, good):
    judged.revise("Good")
    judged.judge("Good", good)
    judged.accept("Good")
    assert judged.stage == "review"
    for forbidden in (judged.choose_n, lambda: judged.choose_n("min"), judged.generalise):
        with pytest.raises(je.JelicitError, match="far from summing to 1"):
            forbidden()
    judged.insist()
    assert (judged.outcome, judged.can_generalise) == ("none", False)
    judged.undo()
    judged.revise("Good")
    judged.judge("Good", paper["Good"])
    judged.accept("Good")
    assert judged.stage == "compromise"


def test_the_generalised_dirichlet_when_no_n_will_do(judged):
    judged.choose_n()
    judged.insist()
    judged.give_up()
    judged.generalise()
    judged.insist()
    assert judged.outcome == "none"
    judged.undo()
    judged.accept()
    assert judged.outcome == "generalised"
    assert je.load(judged.path).prior.alpha == pytest.approx(judged.fit.generalised().alpha)


def test_each_category_can_be_asked_in_its_own_way(session):
    session.judge("Good", tertiles=[0.52, 0.55, 0.58])
    session.judge("Sequel", chips=[0, 2, 4, 3, 1, 0, 0, 0, 0, 0])
    session.judge("Dead", values=[0.08, 0.25], probs=[0.1, 0.9])
    for category in session.categories:
        session.accept(category)
    shown = [marginal.feedback.fit.parameters for marginal in session.marginals.values()]
    assert session.fit.marginals.parameters == pytest.approx(np.array(shown), rel=1e-6)
    assert stats.beta(*shown[2]).cdf([0.08, 0.25]) == pytest.approx([0.1, 0.9])
    assert len(session.choose_n().rows) == 3 + 3 + 2


@pytest.mark.parametrize(
    ("slip", "words"),
    [
        (lambda s: s.judge("Alive", [0.1, 0.2, 0.3]), "no category 'Alive'"),
        (lambda s: s.judge("Dead", [0.3, 0.2, 0.4]), "out of order"),
        (lambda s: s.judge("Dead", [11, 15, 20]), "divide percentages"),
        (lambda s: s.judge("Dead", [0.1, 0.2]), "give three"),
        (lambda s: s.judge("Dead", [0.1, np.nan, 0.3]), "finite"),
        (lambda s: s.judge("Dead", [0.2, 0.2, 0.2]), "no uncertainty"),
        (lambda s: s.judge("Dead", chips=[9] + [0] * 9), "one bin"),
        (lambda s: s.judge("Dead", [0.1, 0.2, 0.3], chips=[1, 2]), "chips and quartiles"),
        (lambda s: s.judge("Good", [0.1, 0.2, 0.3]), "revises it first"),
        (lambda s: s.accept("Dead"), "No beta"),
        (lambda s: s.accept(), "not the time"),
        (lambda s: s.revise(), "No category"),
        (lambda s: s.revise("Dead"), "none to revise"),
        (lambda s: s.choose_n(), "not the time"),
        (lambda s: s.choose_n(np.nan), "positive number"),
        (lambda s: s.amend(venue="Here"), "no 'venue'"),
        (lambda s: s.note("x" * 30_000), "at most"),
    ],
)
def test_a_slip_changes_nothing(session, paper, slip, words):
    session.judge("Good", paper["Good"])
    entries, saved = session.entries, session.path.read_bytes()
    with pytest.raises(je.JelicitError, match=words):
        slip(session)
    assert (session.entries, session.path.read_bytes()) == (entries, saved)


@pytest.mark.parametrize("categories", ["ab", ["a"], ["a", " a "], ["a", ""]])
def test_categories_are_two_or_more_distinct_names(categories, tmp_path):
    with pytest.raises(je.JelicitError):
        Session(categories, tmp_path / "record.json")
    assert not (tmp_path / "record.json").exists()


@pytest.mark.parametrize(
    "quartiles",
    [[0.22, 0.30, 0.35], [0.0004, 0.001, 0.002], [0.997, 0.998, 0.999], [0.4999, 0.5, 0.5001]],
)
def test_words_give_the_percentiles_with_enough_decimals(quartiles):
    feedback = preview(Answer.of(quartiles))
    said = [float(word.strip(",.")) for word in feedback.words[0].split() if word[:2] == "0."]
    low, high = stats.beta(*feedback.fit.parameters).ppf([0.1, 0.9])
    assert said == pytest.approx([low, high], abs=(high - low) / 15)


def test_the_tilted_dirichlet_is_offered_recorded_and_concluded(session):
    values, probs = [[0.02, 0.1, 0.5], [0.25, 0.3, 0.35], [0.15, 0.58, 0.7]], [0.05, 0.5, 0.95]
    for category, own in zip(session.categories, values, strict=True):
        session.judge(category, values=own, probs=probs)
        session.accept(category)
    assert session.fit.verdict != "adequate"
    session.tilt()
    session.accept()
    reopened = je.load(session.path)
    assert (reopened.outcome, reopened.loss) == ("tilted", "tails")
    np.testing.assert_allclose(reopened.prior.cdf(values), [probs] * 3, atol=0.02)
    np.testing.assert_array_equal(reopened.prior.heights, session.prior.heights)
