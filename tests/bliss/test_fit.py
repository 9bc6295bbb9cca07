import json

import jax
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator

import jelicit as je
from jelicit.bliss import fit_bliss_many, make_design, simulate, summarise
from jelicit.sklearn import BlissRegressor


def distance(first, second):
    return np.linalg.norm(first - second) / np.linalg.norm(second)


def test_the_seed_fixes_the_draws(data, post):
    assert np.array_equal(je.fit_bliss(summarise(*data[:3])).beta_draws, post.beta_draws)
    assert not np.array_equal(je.fit_bliss(*data[:3], seed=1).sigma_draws, post.sigma_draws)
    assert not jax.config.jax_enable_x64


@pytest.mark.parametrize(("a", "b", "c"), [(1e-6, 1e5, 800.0), (37.0, -0.01, 1e-9)])
def test_units_do_not_matter(data, post, a, b, c):
    x = a * (data.x + 1e4 * np.cos(data.grid))
    other = je.fit_bliss(x, b * (data.y - 300), c * (data.grid + 9))
    assert distance(other.beta_mean * a * c / b, post.beta_mean) < 0.05
    assert np.abs(other.support_probability - post.support_probability).max() < 0.08
    np.testing.assert_allclose(other.predict(x) / b + 300, post.predict(data.x), atol=0.02)
    assert other.sigma_draws.mean() / abs(b) == pytest.approx(post.sigma_draws.mean(), rel=0.01)


def test_rescaling_by_powers_of_two_repeats_every_draw(data, post):
    other = je.fit_bliss(4 * data.x, data.y / 8, 2 * data.grid)
    np.testing.assert_allclose(other.beta_draws * 64, post.beta_draws, atol=1e-9)


def test_scalars_and_two_covariates_on_uneven_grids():
    rng = np.random.default_rng(0)
    first, second = simulate(n=1500, p=60, seed=1), simulate(n=1500, p=25, seed=2)
    grids = {"nir": 900 + 800 * np.sort(rng.random(60)), "heat": np.linspace(0, 24, 25)}
    betas = {"nir": 0.004 * (abs(grids["nir"] - 1200) < 100), "heat": -0.2 * (grids["heat"] > 15)}
    x = {"nir": first.x, "heat": second.x + 20}
    z = pd.DataFrame({"age": rng.normal(50, 9, 1500) + 5 * first.x[:, 20], "same": 1.0})
    y = sum(np.trapezoid(x[name] * betas[name], grids[name]) for name in x) + 0.1 * z["age"] + 7
    post = je.fit_bliss(x, y + rng.normal(0, 0.1, 1500), grids, z=z, max_intervals=5)
    assert post.converged
    for name, beta in betas.items():
        assert distance(post.coefficients[name].mean, beta) < 0.1
    assert post.scalar_draws.mean(axis=(0, 1)) == pytest.approx([0.1, 0], abs=0.002)
    assert post.intercept_draws.mean() == pytest.approx(7, abs=0.5)
    swapped = post.predict({"heat": x["heat"], "nir": x["nir"]}, z[["same", "age"]])
    assert np.abs(swapped - y).max() < 0.06
    assert "beta_heat" in post.to_datatree()["posterior"]
    with pytest.raises(je.JelicitError, match=r"post.coefficients\['nir'\]"):
        _ = post.beta_mean
    with pytest.raises(je.JelicitError, match="age, same"):
        post.predict(x)


def test_scalar_intervals_equal_least_squares_when_the_curves_say_little():
    rng = np.random.default_rng(1)
    x, z = np.outer(rng.normal(size=14), [1, 1, 1]), rng.normal(3, 2, (14, 4))
    y = z @ [1, 0, -2, 3] + 30 * x[:, 0] + rng.normal(size=14)
    post = je.fit_bliss(x, y, [0, 1, 2], z=z, n_intervals=1, min_ess=4000)
    columns = np.column_stack([z, np.ones(14), x[:, 0]])
    estimate, (residual,), *_ = np.linalg.lstsq(columns, y)
    # 14 − 6 degrees of freedom, less one because the height's prior has the tail σ / height².
    spread = np.sqrt(np.diag(np.linalg.inv(columns.T @ columns)) * residual / 7)[:4]
    assert post.scalar_draws.mean(axis=(0, 1)) == pytest.approx(estimate[:4], abs=0.02)
    assert post.scalar_draws.std(axis=(0, 1)) == pytest.approx(spread * stats.t(7).std(), rel=0.05)


def test_constant_columns_and_duplicate_rows(data):
    x = data.x.copy()
    x[:, 22:30] = 0.1
    post = je.fit_bliss(np.vstack([x, x[:20]]), np.r_[data.y, data.y[:20]], data.grid)
    assert post.converged
    assert not post.support_probability[22:30].any()
    assert not post.step_estimate[22:30].any()
    assert post.predict(data.x) == pytest.approx(post.predict(x))


@pytest.mark.slow
def test_far_fewer_rows_than_grid_points():
    data = simulate(n=40, p=1500, signal_to_noise=20, seed=1)
    post = je.fit_bliss(*data[:3], n_intervals=3)
    assert post.converged
    assert distance(post.beta_mean, data.beta) < 0.6
    assert np.size(make_design(*data[:3]).weighted.values) < 1500**2 / 8


def test_data_without_noise(data):
    y = np.trapezoid(data.x * data.beta, data.grid)
    post = je.fit_bliss(data.x, y, data.grid)
    assert post.converged
    assert distance(post.beta_mean, data.beta) < 1e-3


def test_the_cap_is_reported_everywhere(data):
    post = je.fit_bliss(*data[:3], max_draws=50)
    assert post.beta_draws.shape == (4, 50, 40)
    assert not post.converged
    assert "NOT CONVERGED" in post.summary()
    assert "NOT CONVERGED" in repr(post)
    assert json.loads(json.dumps(post.to_dict(), allow_nan=False))["converged"] is False


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: {"x": d.x.T}, "transpose"),
        (lambda d: {"x": d.x[0]}, "a row an observation"),
        (lambda d: {"x": np.full(d.x.shape, "a")}, "not a table of real numbers"),
        (lambda d: {"x": np.ones(d.x.shape)}, "All curves of x are the same"),
        (lambda d: {"x": "absent.npy"}, "Cannot read absent.npy"),
        (lambda d: {"y": d.y[1:]}, "80 rows and y has 79"),
        (lambda d: {"y": None}, "y is missing"),
        (lambda d: {"y": np.full(80, 0.1)}, "response is constant"),
        (lambda d: {"x": d.x[:2], "y": d.y[:2]}, "at least 3"),
        (lambda d: {"grid": d.grid[::-1]}, "increasing"),
        (lambda d: {"grid": None}, "grid is missing"),
        (lambda d: {"n_intervals": 0}, "'auto' or a whole number"),
        (lambda d: {"n_intervals": "all"}, "'auto' or a whole number"),
        (lambda d: {"n_intervals": 500}, "limit is 60"),
        (lambda d: {"prior": "flat"}, "'published'"),
        (lambda d: {"experts": [je.PseudoData(d.x[:3, 1:], d.y[:3], 1)]}, "Expert 1: x has 39"),
    ],
)
def test_bad_input_is_explained(data, change, message):
    with pytest.raises(je.JelicitError, match=message):
        je.fit_bliss(**{"x": data.x, "y": data.y, "grid": data.grid} | change(data))


def test_another_data_set_does_not_recompile(post, caplog):
    other = simulate(n=3000, p=170, seed=9)
    with jax.log_compiles():
        je.fit_bliss(*other[:3], n_intervals=7, max_draws=100)
    assert not [record for record in caplog.records if "Compiling" in record.getMessage()]


def test_many_fits_equal_single_ones_in_order(data):
    cases = [{"y": data.y, "min_ess": 3000}, {"y": -data.y, "max_draws": 20}, {"y": data.y**2}] * 2
    shared = {"x": data.x, "grid": data.grid, "n_intervals": 2}
    for case, post in zip(cases, fit_bliss_many(iter(cases), **shared), strict=True):
        assert np.array_equal(post.beta_draws, je.fit_bliss(**shared, **case).beta_draws)
    assert list(fit_bliss_many([])) == []
    with pytest.raises(je.JelicitError, match=r"Case 2: .* constant"):
        list(fit_bliss_many([cases[1], {"y": 0 * data.y}], **shared))


def test_regressor_cross_validates(data):
    regressor = BlissRegressor(data.grid)
    assert cross_val_score(regressor, data.x, data.y, cv=2).mean() > 0.6
    regressor.fit(data.x, data.y)
    assert regressor.predict(data.x) == pytest.approx(
        data.x @ regressor.coef_ + regressor.intercept_
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "options", [{"max_draws": 100, "max_intervals": 5}, pytest.param({}, marks=pytest.mark.slow)]
)
@pytest.mark.slow
def test_regressor_passes_the_estimator_checks(options):
    # Weighted and repeated rows have one design but for rounding, which a long chain amplifies.
    random = {"check_sample_weight_equivalence_on_dense_data": "Monte Carlo error"}
    results = check_estimator(
        BlissRegressor(**options), expected_failed_checks={} if options else random, on_fail=None
    )
    assert [result for result in results if result["status"] == "failed"] == []
