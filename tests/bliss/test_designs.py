"""Factors, weights, incomplete rows and transformed spectra: each is a plain fit in disguise."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import savgol_filter
from sklearn.linear_model import RidgeCV

import jelicit as je
from jelicit.bliss import make_design, simulate, summarise

SHORT = {"max_draws": 100, "max_intervals": 3}


def same_draws(first, second):
    return np.allclose(first.beta_draws, second.beta_draws, atol=1e-6)


@pytest.fixture(scope="module")
def site(data):
    return np.array(["north", "East", "south", "north"] * 20)


@pytest.fixture(scope="module")
def ragged(data):
    """Three curves start late, one ends early, one has a gap, and two rows lack y."""
    x, y = data.x.copy(), data.y.copy()
    x[[3, 4], :2], x[5, :5], x[6, -3:], x[7, 20] = np.nan, np.nan, np.nan, np.nan
    x[8, :9], y[[8, 9]] = np.nan, np.nan
    return x, y


@pytest.mark.parametrize("form", ["text", "categorical", "codes", "dict", "array", "case"])
def test_a_factor_is_its_indicators(data, site, form):
    z = {
        "text": pd.DataFrame({"site": site}),
        "categorical": pd.Series(site, name="site", dtype="category"),
        "codes": {"site": pd.Categorical(np.unique(site, return_inverse=True)[1] * 5)},
        "dict": {"site": site.tolist()},
        "array": site,
        "case": {"site": [*site[:-1], " NORTH"]},
    }[form]
    y = data.y + 2.0 * (site == "south")
    post = je.fit_bliss(data.x, y, data.grid, z=z, **SHORT)
    indicators = np.column_stack([site == "north", site == "south"])
    plain = je.fit_bliss(data.x, y, data.grid, z=indicators, **SHORT)
    assert np.array_equal(post.scalar_draws, plain.scalar_draws)
    assert np.array_equal(post.predict(data.x, z), plain.predict(data.x, indicators))


def test_a_factor_is_saved_named_and_checked(data, site, tmp_path):
    post = je.fit_bliss(*data[:3], z={"site": site, "age": np.arange(80) % 7}, **SHORT)
    post.save(tmp_path / "fit.nc")
    post = je.load(tmp_path / "fit.nc")
    assert post.scalar_names == ("site[north]", "site[south]", "age")
    assert "site: south, against East" in post.summary()
    east, south = post.predict(data.x[[0, 0]], {"age": [1, 1], "site": ["East", "south"]})
    assert south - east == pytest.approx(post.draws.mean_effects[2])
    with pytest.raises(je.JelicitError, match=r"site is 'west', .* only 'East'"):
        post.predict(data.x[:1], {"age": [1], "site": ["west"]})


def test_numeric_headers_are_the_grid(data):
    frame = pd.DataFrame(data.x, columns=[f"{900 + 2 * j}" for j in range(40)])
    post = je.fit_bliss(frame.iloc[:, ::-1], data.y, **SHORT)
    assert same_draws(post, je.fit_bliss(data.x, data.y, 900 + 2 * np.arange(40), **SHORT))
    assert np.allclose(post.predict(frame.sample(frac=1, axis=1)), post.predict(data.x))


def test_a_whole_weight_repeats_its_row(data, float64):
    weights = np.arange(80) % 3
    rows = np.repeat(np.arange(80), weights)
    weighted = make_design(*data[:3], weights=weights)
    repeated = make_design(data.x[rows], data.y[rows], data.grid)
    for part in ("cross", "noise_shape", "response_squares", "tau_freedom"):
        assert np.allclose(getattr(weighted, part), getattr(repeated, part))
    assert np.allclose(weighted.observed.values, repeated.observed.values)


def test_a_refusal_counts_the_rows_and_offers_each_way(data, ragged):
    with pytest.raises(je.JelicitError) as refusal:
        je.fit_bliss(*ragged, np.arange(40))
    assert str(refusal.value).startswith("Row 4 (counting from 1): x at 0 is missing")
    assert "Of 80 rows: 2 without a response, and 4 with a curve" in str(refusal.value)
    assert "'drop' to keep the 74 complete rows" in str(refusal.value)
    assert "x from 5 to 36" in str(refusal.value)


@pytest.mark.parametrize("in_batches", [False, True])
def test_dropping_and_cutting_match_doing_so_by_hand(data, ragged, in_batches, tmp_path):
    (x, y), grid = ragged, data.grid

    def fit(incomplete):
        batches = ((x[start : start + 7], y[start : start + 7]) for start in range(0, 80, 7))
        given = (batches, None) if in_batches else (x, y)
        return je.fit_bliss(*given, grid, incomplete=incomplete, **SHORT)

    whole, answered = np.r_[:3, 7, 10:80], np.r_[:8, 10:80]
    assert same_draws(fit("drop"), je.fit_bliss(x[whole], y[whole], grid, **SHORT))
    cut, by_hand = fit("cut"), je.fit_bliss(x[answered, 5:37], y[answered], grid[5:37], **SHORT)
    assert same_draws(cut, by_hand)
    assert (cut.record.n_observed, cut.record.n_gaps) == (78, 1)
    cut.save(tmp_path / "fit.nc")
    predicted = je.load(tmp_path / "fit.nc").predict(x[:8])
    assert np.allclose(predicted, by_hand.predict(x[:8, 5:37]))


def test_an_outlier_keeps_its_row_number_when_others_are_left_out(data, ragged):
    x, y = ragged
    post = je.fit_bliss(x, y + 9 * (np.arange(80) == 30), data.grid, incomplete="drop", **SHORT)
    assert tuple(post.record.outliers) == (30,)


def test_smooth_curves_are_completed_closely_in_fit_and_prediction(tmp_path):
    data = simulate(n=300, p=40, curves="smooth", seed=3)
    x = data.x.copy()
    x[:50, :4] = np.nan
    post = je.fit_bliss(x, data.y, data.grid, incomplete="complete", **SHORT)
    assert np.std(post.rows[:50, :4] - data.x[:50, :4]) < 0.1  # the curves' SD is 1
    post.save(tmp_path / "fit.nc")
    assert np.allclose(
        je.load(tmp_path / "fit.nc").predict(x[:50]), post.predict(post.rows[:50, :-1])
    )


def test_completion_of_real_tracts_is_as_good_as_tuned_ridge(shared):
    tracts = pd.read_csv(shared / "data/curves/dti.csv").filter(like="rcst").dropna().to_numpy()
    x = tracts.copy()
    x[-80:, :4] = np.nan
    post = je.fit_bliss(x, np.arange(len(x)), np.arange(55), incomplete="complete", **SHORT)
    ridge = RidgeCV(np.logspace(-6, 2, 17)).fit(tracts[:-80, 4:], tracts[:-80, :4])
    guesses = post.rows[-80:, :4], ridge.predict(tracts[-80:, 4:]), tracts[-80:, 4:5]
    ours, tuned, held = (np.sqrt(np.mean((guess - tracts[-80:, :4]) ** 2)) for guess in guesses)
    assert ours < min(1.1 * tuned, held)


def test_spectra_are_transformed_in_the_fit_its_experts_and_its_file(data, experts, tmp_path):
    def by_hand(x):
        x = (x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, ddof=1, keepdims=True)
        return savgol_filter(x, 7, 2, deriv=1, delta=1 / 39)

    post = je.fit_bliss(
        *data[:3], experts=experts, snv=True, derivative=1, derivative_points=7, **SHORT
    )
    treated = [je.PseudoData(by_hand(one.x), one.y, one.certainty) for one in experts]
    plain = je.fit_bliss(by_hand(data.x), data.y, data.grid, experts=treated, **SHORT)
    assert same_draws(post, plain)
    post.save(tmp_path / "fit.nc")
    post = je.load(tmp_path / "fit.nc")
    assert np.allclose(post.predict(3 * data.x + 5), plain.predict(by_hand(data.x)))
    assert "standard normal variate, then first Savitzky–Golay" in post.summary()


def test_many_transformed_rows_match_few():
    x, y, grid, *_ = simulate(n=30_000, p=160, seed=5)
    x[17, :3] = np.nan
    post = je.fit_bliss(x, y, grid, derivative=1, incomplete="drop", weights=2, **SHORT)
    kept = np.arange(len(y)) != 17
    slopes = savgol_filter(x[kept], 11, 2, deriv=1, delta=1 / 159)
    assert post.draws.centre[:-1] == pytest.approx(slopes.mean(axis=0))
    assert post.record.total_weight == pytest.approx(2 * 29_999)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"family": "logit"}, "family is 'logit'"),
        ({"family": "poisson"}, "Row 1 .* whole counts"),
        ({"family": "binomial"}, "Row 1 .* two classes"),
        ({"trials": 0.5}, "trials is 0.5"),
        ({"exposure": -1}, "not its logarithm"),
        ({"family": "student", "exposure": 2}, "exposure is for the poisson family"),
        ({"weights": [1, 2]}, "weights has 2 values for 80 rows"),
        ({"weights": -1}, "weights is -1"),
        ({"groups": "subject"}, "z has no such column"),
        ({"groups": ["a", None] * 40}, "Row 2 .* groups is missing. Of 80 rows: 40 without"),
        ({"derivative": 3}, "derivative is 3"),
        ({"derivative": 1, "derivative_points": 41}, "x has 40"),
        ({"z": {"allele": ["Aa", "AA"] * 40}}, "differ only in case"),
        ({"z": {"age": [*map(str, range(79)), "old"]}}, "The scalar age"),
        ({"y": ["a", "b", "c", "d"] * 20}, "give numbers, or two classes"),
        ({"y": [0, 1] * 40, "sigma_range": (1, 2)}, "has no σ"),
    ],
)
def test_a_wrong_design_is_refused_with_its_cause(data, options, words):
    with pytest.raises(je.JelicitError, match=words):
        je.fit_bliss(**{"x": data.x, "y": data.y, "grid": data.grid} | options)


def test_two_classes_are_never_fitted_as_gaussian_for_want_of_rows():
    x, y, grid, *_ = simulate(n=45_000, p=100, family="binomial")
    with pytest.raises(je.JelicitError, match="need the rows"):
        je.fit_bliss(summarise(x, y, grid))
    with pytest.raises(je.JelicitError, match="only once"):
        je.fit_bliss(iter([(x, y), (x, y)]), grid=grid)
