"""Data as they come: uneven scales, slips, labels, idle columns; and what a file gives away."""

import warnings

import jax
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import jelicit as je
from jelicit.bliss import FarCurveWarning, make_design, simulate, summarise
from jelicit.bliss._model.evidence import build_gram
from tests.bliss.test_exactness import predictors


def test_a_logarithmic_grid_is_searched_evenly(shared_curves):
    post = je.fit_bliss(*shared_curves("faults/log_grid.csv"))
    assert post.converged
    assert np.median(post.sigma_draws) == pytest.approx(0.1, rel=0.15)
    assert (post.support()[0][0], post.support()[-1][1]) == pytest.approx((16, 89), rel=0.02)


PROFILES = {
    "falling": lambda t: -10 * t,
    "rising": lambda t: 10 * (t - 1),
    "peak": lambda t: -20 * np.abs(t - 0.5),
    "trough": lambda t: 20 * np.abs(t - 0.5) - 10,
}


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("p", [60, 1100])  # cross-products, and their factor
def test_intervals_are_exact_at_any_amplitude(profile, p, float64):
    data, rng = simulate(n=50, p=p, seed=1), np.random.default_rng(0)
    x = data.x * 10 ** PROFILES[profile](data.grid)
    design = make_design(x, data.y, data.grid)
    for _ in range(20):
        centre, half = rng.random(10), data.grid[1] + rng.exponential(0.05, 10)
        gram = jax.jit(build_gram)(design, np.c_[centre - half, centre + half])
        expected = np.corrcoef(predictors(x, data.grid, centre, half), data.y)
        np.testing.assert_allclose(np.asarray(gram.weighted) / 50, expected[:-1, :-1], atol=1e-4)
        np.testing.assert_allclose(np.asarray(gram.cross) / 50, expected[-1, :-1], atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("profile", ["falling", "peak"])
def test_a_window_is_found_where_the_curves_are_faintest(profile):
    data, rng = simulate(n=200, p=101, seed=1), np.random.default_rng(2)
    x = data.x * 10 ** PROFILES[profile](data.grid)
    signal = x[:, 85:92].sum(axis=1)
    post = je.fit_bliss(x, signal / signal.std() + rng.normal(0, 0.1, 200), data.grid)
    assert post.converged
    assert np.median(post.sigma_draws) == pytest.approx(0.1, rel=0.15)
    assert post.windows()["start"].tolist() == pytest.approx([0.845], abs=0.005)
    assert np.std(post.predict(x) - signal / signal.std()) < 0.03


@pytest.mark.parametrize("n", [15, 300, 60_000])
@pytest.mark.parametrize("count", [1, 3])
def test_a_wild_cell_is_named(n, count):
    x, y, grid, *_ = simulate(n, 41, seed=1)
    x[n - 4, 8], x[n - count + 1 :, 9] = 1e9, -1e9
    with pytest.raises(je.JelicitError, match=rf"Row {n - 3} .*x at 0.2 is 1e\+09.*NaN"):
        summarise(x, y, grid)


@pytest.mark.parametrize("n", [5, 50, 5000])
def test_sparse_skewed_and_unevenly_scaled_curves_are_not_wild(n):
    rng = np.random.default_rng(n)
    showers = rng.gamma(0.5, 10, (n, 200)) * (rng.random((n, 200)) < 0.02)
    odd_column = rng.normal(size=(n, 200)) * np.where(np.arange(200) == 9, 1e6, 1)
    for x in (showers, rng.lognormal(0, 2, (n, 200)), odd_column):
        assert summarise(x, rng.normal(size=n), np.arange(200)).n == n


def test_pandas_rows_are_matched_by_label(data):
    x = pd.DataFrame(data.x, [f"s{row}" for row in range(80)])
    y, z = pd.Series(data.y, x.index), pd.Series(np.arange(80.0), x.index, name="age")
    expected = summarise(data.x, data.y, data.grid, z=z.to_numpy()).rows
    for parts in [
        (x, y.sample(frac=1, random_state=0), z[::-1]),
        (x.reset_index(drop=True), y.reset_index(drop=True)[::-1], {"age": z.to_numpy()}),
        (x, y.reset_index(drop=True), {"age": z[::-1]}),
        (data.x, y, z[::-1]),
    ]:
        assert np.array_equal(summarise(*parts[:2], data.grid, z=parts[2]).rows, expected)
    expert = je.PseudoData(x, y[::-1], z[::-1] / 80)
    assert np.array_equal([expert.y, expert.certainty], [data.y, np.arange(80) / 80])
    with pytest.raises(je.JelicitError, match="different row labels"):
        summarise(x, y.rename({"s0": "other"}), data.grid)


def test_a_scalar_that_others_determine_is_left_out(data):
    arm = np.arange(80) % 3
    z = pd.get_dummies(pd.Series(arm).map(dict(enumerate("abc"))), dtype=float)
    post = je.fit_bliss(data.x, data.y + arm, data.grid, z=z)
    assert post.scalar_draws.mean(axis=(0, 1)) == pytest.approx([-2, -1, 0], abs=0.15)
    assert post.intercept_draws.mean() == pytest.approx(3, abs=0.15)
    assert post.intercept_draws.std() < 0.1
    assert "The scalars before c determine it, so it is left out" in post.summary()
    celsius = np.random.default_rng(0).normal(15, 5, 80)
    z = {"C": celsius, "F": (1.8 * celsius + 32).round(1)}
    assert "before F nearly determine it" in je.fit_bliss(*data[:3], z=z, max_draws=20).summary()


def test_a_far_curve_is_warned_of(post, data):
    new = simulate(n=500, p=40, seed=9).x
    with warnings.catch_warnings(action="error"):
        post.predict(new)
    assert np.median(post.distance(new)) == pytest.approx(1, abs=0.1)
    new[2] *= 100
    for predict in (post.predict, post.predict_draws, post.predict_intervals):
        with pytest.warns(FarCurveWarning, match="Curve 3 is .* extrapolation"):
            predict(new[:5])


def test_a_far_observed_curve_is_named(data):
    x = data.x.copy()
    x[11] *= 100
    z = {"age": np.r_[np.arange(79.0), 1e9]}
    summary = je.fit_bliss(x, data.y, data.grid, z=z, max_draws=20).summary()
    assert "curve of x in row 12 " in summary
    assert "scalar age in row 80 " in summary


@pytest.mark.parametrize("n", [80, 30_000])
def test_an_outlier_that_triples_sigma_is_named(n, post):
    assert (post.record.outliers, post.record.notes) == ((), ())
    x, y, grid, _, sigma, _ = simulate(n, 40, seed=2)
    y[n - 9] += sigma * (8 * n) ** 0.5
    halves = summarise(x[:50], y[:50], grid) + summarise(x[50:], y[50:], grid)
    fit = je.fit_bliss(halves)
    assert fit.record.outliers == (n - 9,)
    assert f"An outlier: the response in row {n - 8} " in fit.summary()


@pytest.mark.parametrize("n", [12, 300])
def test_saved_files_hold_no_row(n, post, tmp_path):
    x, y, grid, *_ = simulate(n, 40, seed=2)
    x[:, :5] = 0
    rows = np.c_[x, y]
    summarise(x, y, grid).save(tmp_path / "statistics.nc")
    stored = xr.load_dataset(tmp_path / "statistics.nc", engine="h5netcdf")
    assert set(stored) == {"grid", "mean", "spread"}
    # Other rows with the same mean and cross-products give the same file.
    basis = np.linalg.qr(np.c_[np.ones(n), np.random.default_rng(0).normal(size=(n, n - 1))])[0]
    others = rows.mean(axis=0) + basis[:, 1:] @ basis[:, :0:-1].T @ rows
    summarise(others[:, :-1], others[:, -1], grid).save(tmp_path / "others.nc")
    spread = je.load(tmp_path / "others.nc").moments.spread
    np.testing.assert_allclose(np.abs(spread), np.abs(stored["spread"]), atol=1e-7)

    summarise(x, y, grid).save(tmp_path / "statistics.nc", rows=True)
    assert np.array_equal(je.load(tmp_path / "statistics.nc").rows, rows)
    post.save(tmp_path / "fit.nc")
    assert je.load(tmp_path / "fit.nc").rows is None
    with pytest.raises(je.JelicitError, match="give those rows away"):
        summarise(x[:2], y[:2], grid).save(tmp_path / "two.nc")
