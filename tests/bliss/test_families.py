"""Classes, counts and groups as a user meets them. Small fits share compiled programs."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn.linear_model import RidgeCV
from sklearn.utils.estimator_checks import check_estimator

import jelicit as je
from jelicit import plots
from jelicit.bliss import cross_validate, simulate, simulate_experts
from jelicit.bliss._model.families import FAMILIES
from jelicit.bliss._surrogate import surrogate
from jelicit.bliss._surrogate.profile import Profile
from jelicit.sklearn import BlissClassifier
from tests.bliss.conftest import FULL_SIZE
from tests.plots.layout import assert_tidy

SMALL = {"max_intervals": 3}
SUBJECTS = np.array([f"s{row // 4}" for row in range(56)])


@pytest.fixture(scope="module")
def classes():
    return simulate(n=56, p=21, family="binomial", signal_to_noise=2, seed=1)


@pytest.fixture(scope="module")
def classified(classes):
    labels = np.array(["control", "patient"])[classes.y.astype(int)]
    return je.fit_bliss(classes.x, labels, classes.grid, **SMALL)


@pytest.fixture(scope="module")
def visits():
    return simulate(n=56, p=21, group_size=4, group_sd=3, seed=2)


@pytest.fixture(scope="module")
def grouped(visits):
    return je.fit_bliss(*visits[:3], groups=pd.Series(SUBJECTS, name="subject"), **SMALL)


@pytest.fixture(scope="module")
def dti(shared):
    return pd.read_csv(shared / "data/curves/dti.csv")


def test_likelihoods_match_scipy():
    rng = np.random.default_rng(0)
    eta, size = rng.normal(0, 2, 50), rng.integers(1, 9, 50).astype(float)
    y = rng.binomial(size.astype(int), 0.4).astype(float)
    mean = size * np.exp(eta)
    expected = {
        "gaussian": stats.norm.logpdf(y, eta, 0.5),
        "student": stats.t.logpdf(y, 4, eta, 0.5),
        "binomial": stats.binom.logpmf(y, size, special.expit(eta)),
        "poisson": stats.nbinom.logpmf(y, 4, 4 / (4 + mean)),
    }
    for name, values in expected.items():
        assert FAMILIES[name].log_likelihood(y, size, eta, 0.5) == pytest.approx(values)
    plain = FAMILIES["poisson"].log_likelihood(y, size, eta, 0.0)
    assert plain == pytest.approx(stats.poisson.logpmf(y, mean), abs=1e-3)


def test_two_values_are_binomial_and_the_summary_says_so(classes, classified):
    assert (classified.family, classified.converged) == ("binomial", True)
    assert "taken as binomial: the chance of patient rather than control" in classified.summary()
    assert "σ" not in classified.summary()
    chances = classified.predict(classes.x)
    assert 0 < chances.min() < 0.2 < 0.8 < chances.max() < 1
    assert chances == pytest.approx(classified.predict_draws(classes.x).mean(axis=(0, 1)))
    assert classified.predict(classes.x, trials=10) == pytest.approx(10 * chances)
    coded = je.fit_bliss(classes.x, 1 + classes.y, classes.grid, **SMALL)
    assert coded.predict(classes.x) == pytest.approx(chances, abs=0.03)
    assert coded.loo().elpd == pytest.approx(coded.loo(classes.x, 1 + classes.y).elpd)


def test_separated_classes_give_a_finite_answer(classes):
    y = classes.x[:, 4:8].sum(axis=1) > 0
    post = je.fit_bliss(classes.x, y, classes.grid, **SMALL)
    assert post.converged
    assert np.abs(post.draws.regression(classes.x)).max() < 150
    assert ((post.predict(classes.x) > 0.5) == y).mean() > 0.95
    assert post.support_probability[5:7].min() > 0.9


def test_a_response_of_the_subject_counts_once(classes):
    rows = np.repeat(np.arange(28), [1, 3] * 14)
    post = je.fit_bliss(classes.x[rows], classes.y[rows], classes.grid, groups=rows, **SMALL)
    once = je.fit_bliss(classes.x[:28], classes.y[:28], classes.grid, **SMALL)
    assert "each group counts once" in post.summary()
    assert post.predict(classes.x) == pytest.approx(once.predict(classes.x), abs=0.04)
    assert post.loo().elpd == pytest.approx(once.loo().elpd, abs=0.7)


def test_known_groups_are_predicted_closely_and_new_ones_widely(visits, grouped):
    assert "56 rows share 14 values of subject" in grouped.summary()
    assert "SD of subject intercepts" in grouped.summary()
    known = grouped.predict_intervals(visits.x, groups=SUBJECTS)
    new = grouped.predict_intervals(visits.x)
    assert np.std(known["mean"] - visits.y) < 1.2 * visits.sigma < np.std(new["mean"] - visits.y)
    assert (new["upper"] - new["lower"]).mean() > 2 * (known["upper"] - known["lower"]).mean()
    unseen = grouped.predict(visits.x[:2], groups=["s0", "someone else"])
    assert unseen == pytest.approx([known["mean"][0], new["mean"][1]])


@pytest.mark.slow
def test_a_few_repeats_change_little():
    data, groups = simulate(n=56, p=21, seed=3), np.r_[0, 0, 1, 1, 2:54]
    post = je.fit_bliss(*data[:3], groups=groups, **SMALL)
    assert post.converged
    plain = je.fit_bliss(*data[:3], **SMALL)
    assert post.predict(data.x) == pytest.approx(plain.predict(data.x), abs=data.sigma / 2)


def test_a_skewed_spread_has_its_true_quantiles():
    """The logarithm of a gamma variable has one long tail and one very short."""
    for shape in (1, 3, 1e5):
        found = Profile.of(lambda at, shape=shape: shape * at - np.exp(at), shape)
        levels = np.array([0.05, 0.5, 0.95])
        assert stats.gamma.cdf(found.quantile(levels), shape) == pytest.approx(levels, abs=0.01)


def test_fits_are_saved_whole(classes, classified, visits, grouped, tmp_path):
    for post, x, rows in [(classified, classes.x, {}), (grouped, visits.x, {"groups": SUBJECTS})]:
        post.save(tmp_path / "fit.nc", rows=True)
        loaded = je.load(tmp_path / "fit.nc")
        assert loaded.to_dict() == post.to_dict()
        assert loaded.predict_intervals(x, **rows).equals(post.predict_intervals(x, **rows))
        assert loaded.loo().elpd == post.loo().elpd
    assert loaded.to_datatree().posterior["group_effect"].sel(group="s3").values == pytest.approx(
        grouped.group_draws["s3"]
    )


def test_plots_and_reports_suit_the_model(classified, grouped, tmp_path):
    for post, words in [(classified, "log odds"), (grouped, "SD of subject intercepts")]:
        assert_tidy(plots.predicted(post).figure)
        assert_tidy(plots.residuals(post)[0].figure)
        je.report.write_report(post, tmp_path / "page.html")
        assert words in (tmp_path / "page.html").read_text()


def test_the_classifier_gives_the_posteriors_chances(classes, classified):
    labels = np.array(["control", "patient"])[classes.y.astype(int)]
    model = BlissClassifier(classes.grid, **SMALL).fit(classes.x, labels)
    assert model.predict_proba(classes.x)[:, 1] == pytest.approx(classified.predict(classes.x))
    assert model.score(classes.x, labels) > 0.75


def test_cross_validation_matches_fits_by_hand(data):
    found = cross_validate(*data[:3], folds=4)
    table, rows = found.table, found.predictions
    errors = {"bliss": [], "ridge": [], "mean": []}
    for fold in range(4):
        held = (rows["fold"] == fold).to_numpy()
        x, y = data.x[~held], data.y[~held]
        errors["bliss"] += list(je.fit_bliss(x, y, data.grid).predict(data.x[held]) - data.y[held])
        ridge = RidgeCV(np.logspace(-3, 3, 13)).fit(x, y)
        errors["ridge"] += list(ridge.predict(data.x[held]) - data.y[held])
        errors["mean"] += list(y.mean() - data.y[held])
    for name, tolerance in {"bliss": 0.02, "ridge": 0.1, "mean": 1e-9}.items():
        expected = np.sqrt(np.mean(np.square(errors[name])))
        assert table.loc[name, "rmse"] == pytest.approx(expected, rel=tolerance)
    assert table["coverage"].between(0.8, 0.98).all()


def test_folds_keep_a_group_together(visits):
    found = cross_validate(*visits[:3], SUBJECTS, folds=3, **SMALL)
    assert (found.predictions.groupby(SUBJECTS)["fold"].nunique() == 1).all()
    assert "keep each group together" in repr(found)


@pytest.mark.slow
def test_experts_help_with_classes_and_a_wrong_one_is_flagged(classes):
    options = {"n_experts": 1, "n_curves": 30, "noise": 0.3, "family": "binomial"}
    (right,) = simulate_experts(classes, **options)
    (wrong,) = simulate_experts(classes, belief=-classes.beta, **options)
    x, y = classes.x[:30], classes.y[:30]
    found = [
        je.compare_experts(x, y, classes.grid, experts=[one], **SMALL) for one in (right, wrong)
    ]
    assert [one.table["flagged"].item() for one in found] == [False, True]
    fits = found[0].posterior, found[0].without_experts
    helped, alone = (np.linalg.norm(fit.beta_mean - classes.beta) for fit in fits)
    assert helped < alone
    belief = je.WindowBelief(0.6, 0.75, [1.9, 2.0, 2.1])
    effect = je.fit_bliss(x, y, classes.grid, experts=[belief], **SMALL).effect(0.6, 0.75)
    assert np.quantile(effect, [0.25, 0.5, 0.75]) == pytest.approx([1.9, 2.0, 2.1], abs=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["binomial", *(["student", "poisson"] if FULL_SIZE else [])])
def test_a_sample_of_the_rows_corrects_as_all_of_them_do(family, monkeypatch):
    """Events are rare, and counts overdispersed, so that the surrogate alone is not enough."""
    rng, (x, *_, grid) = np.random.default_rng(0), simulate(n=6000, p=21)[:3]
    eta = 0.8 * x[:, 5:10].mean(axis=1) - 5
    y = {
        "binomial": rng.binomial(1, special.expit(eta)),
        "student": 0.1 * eta + rng.exponential(size=6000),
        "poisson": rng.poisson(np.exp(eta + 1) * rng.gamma(0.5, 2, 6000)),
    }[family]
    options = {"family": family, "min_ess": 2500, "max_draws": 12_000, **SMALL}
    fits = [je.fit_bliss(x, y, grid, **options)]
    monkeypatch.setattr(surrogate, "KEPT_ROWS", 6000)
    fits.append(je.fit_bliss(x, y, grid, **options))
    sampled, exact = (
        np.dstack([fit.effect(0, 0.5), fit.intercept_draws, *fit.draws.spreads.values()])
        for fit in fits
    )
    deciles = [np.quantile(draws, [0.1, 0.5, 0.9], axis=(0, 1)) for draws in (sampled, exact)]
    print(family, ((deciles[0] - deciles[1]) / exact.std(axis=(0, 1))).round(2))
    assert (np.abs(deciles[0] - deciles[1]) < 0.15 * exact.std(axis=(0, 1))).all()


@pytest.mark.slow
def test_scores_permuted_between_subjects_rarely_show_a_window(dti):
    """Each subject takes another's mean score, and their own changes in a random order."""
    dti, count = dti.dropna(subset="pasat"), 20 if FULL_SIZE else 4
    visits, scores = list(dti.groupby("subject").indices.values()), dti["pasat"].to_numpy()

    def permuted(seed):
        rng, y = np.random.default_rng(seed), np.empty(len(dti))
        for rows, other in zip(visits, rng.permutation(len(visits)), strict=True):
            changes = rng.permutation(scores[rows] - scores[rows].mean())
            y[rows] = scores[visits[other]].mean() + changes
        return {"y": y, "seed": seed}

    tracts = {
        name: dti.filter(like=name).rename(columns=lambda c: c.split("_")[1])
        for name in ("cca", "rcst")
    }
    fits = je.bliss.fit_bliss_many(
        map(permuted, range(count)),
        x=tracts,
        z=dti[["sex"]],
        groups=dti["subject"],
        incomplete="cut",
    )
    found = [(len(post.windows()) > 0, post.converged) for post in fits]
    print(np.sum(found, axis=0), "of", count)
    assert sum(window for window, _ in found) <= max(count // 10, 1)
    assert all(converged for _, converged in found)


@pytest.mark.slow
def test_counts_of_bicycles_are_covered(shared_curves):
    found = cross_validate(*shared_curves("data/curves/bike.csv"), family="poisson")
    print(found)
    assert found.converged
    assert 0.85 <= found.table.loc["bliss", "coverage"] <= 0.95
    assert found.table.loc["bliss", "rmse"] < 0.8 * found.table.loc["mean", "rmse"]


@pytest.mark.slow
def test_an_outlier_barely_moves_a_student_fit(shared_curves):
    x, y, grid = shared_curves("data/curves/bike.csv")
    moved = y + 10 * y.std() * (np.arange(len(y)) == 7)
    before, after = (je.fit_bliss(x, one, grid, family="student").windows() for one in (y, moved))
    assert list(after["sign"]) == list(before["sign"]) == ["negative", "positive", "positive"]
    assert np.abs(after[["start", "stop"]] - before[["start", "stop"]]).max(axis=None) < 0.5
    assert after["effect"].to_numpy() == pytest.approx(before["effect"], rel=0.1)


@pytest.mark.slow
def test_the_gpus_path_gives_the_same_posterior(classes, classified, as_if_gpu):
    post = je.fit_bliss(*classes[:3], **SMALL, **as_if_gpu)
    assert (post.record.device, post.converged) == ("gpu", True)
    assert post.predict(classes.x) == pytest.approx(classified.predict(classes.x), abs=0.04)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_classifier_passes_the_estimator_checks():
    # That check wants equal draws to 1e-7. Weights are tested against plain NUTS instead.
    random = {"check_sample_weight_equivalence_on_dense_data": "Monte Carlo error"}
    model = BlissClassifier(max_draws=100, **SMALL)
    results = check_estimator(model, expected_failed_checks=random, on_fail=None)
    assert [
        (one["check_name"], one["exception"]) for one in results if one["status"] == "failed"
    ] == []
