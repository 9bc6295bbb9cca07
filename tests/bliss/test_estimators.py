import itertools

import arviz_stats
import numpy as np
import pytest
import xarray as xr
from arviz_stats.base import array_stats
from scipy.signal import lfilter

import jelicit as je
from jelicit.bliss import nearest_steps, rhat_and_ess, simulate


def least_distance(values, widths, count):
    """By trying every way to cut the grid into pieces, each a step or zero."""
    best = np.inf
    for cuts in itertools.product([False, True], repeat=len(values) - 1):
        pieces = np.split(np.arange(len(values)), np.flatnonzero(cuts) + 1)
        gains = sorted((widths[i] @ values[i]) ** 2 / widths[i].sum() for i in pieces)
        best = min(best, widths @ values**2 - sum(gains[::-1][:count]))
    return best


@pytest.mark.parametrize("seed", range(12))
def test_step_estimate_equals_brute_force(seed):
    rng = np.random.default_rng(seed)
    values, widths, count = rng.normal(size=9).cumsum(), rng.uniform(0.2, 2, 9), seed % 5
    steps = nearest_steps(values, widths, count)
    assert widths @ (values - steps) ** 2 == pytest.approx(least_distance(values, widths, count))
    assert sum(height != 0 for height, _ in itertools.groupby(steps)) <= count


@pytest.mark.parametrize("length", [200, 333])
def test_diagnostics_equal_arviz(length, post):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(4, length))
    columns = [lfilter([1], [1, -memory], noise) for memory in (-0.3, 0, 0.5, 0.9)]
    columns += [noise * (noise > 1), noise * [[1], [1], [1], [3]], noise + np.c_[[0, 0, 0, 0.2]]]
    draws = np.concatenate([np.stack(columns, axis=-1), post.beta_draws[:, :length]], axis=-1)
    draws = draws[..., draws.std(axis=(0, 1)) > 0]
    rhat, ess = rhat_and_ess(draws)
    assert rhat == pytest.approx(array_stats.rhat(draws, chain_axis=0, draw_axis=1), rel=1e-6)
    assert ess == pytest.approx(array_stats.ess(draws, chain_axis=0, draw_axis=1), rel=0.02)


def test_estimators_agree_with_the_draws(post):
    steps, grid, draws = post.draws.steps, post.grid, post.beta_draws
    points = np.random.default_rng(0).random(50)
    inside = (steps.start[..., None] <= points) & (points <= steps.stop[..., None])
    exact = (inside * steps.height[..., None]).sum(axis=2)
    np.testing.assert_allclose(post.beta.at(points), exact, atol=1e-12)
    assert np.array_equal(draws != 0, post.beta.at(grid) != 0)
    for index in (1, 4, 12, 20):
        cell = post.beta.at(grid[index] + np.linspace(-0.5, 0.5, 1001) * grid[1])
        average = cell.sum(axis=-1) / (cell != 0).sum(axis=-1).clip(1)
        np.testing.assert_allclose(draws[..., index], average * (cell[..., 500] != 0), atol=0.05)
    assert np.array_equal(post.beta.draws_at_indices(np.array([2, 7, 39])), draws[..., [2, 7, 39]])
    np.testing.assert_allclose(post.beta_mean, draws.mean(axis=(0, 1)), atol=0.05)
    assert (post.positive_probability <= post.support_probability).all()
    lower, upper = post.credible_band(0.8)
    assert ((draws >= lower - 1e-9) & (draws <= upper + 1e-9)).mean(axis=(0, 1)).min() >= 0.799
    edges, density, zero = post.marginal_density(limits=(draws.min() - 1, draws.max() + 1))
    assert np.diff(edges) @ density + zero == pytest.approx(1)
    for gamma in (0.1, 0.5, 0.99):
        listed = sum((grid >= first) & (grid <= last) for first, last in post.support(gamma))
        assert np.array_equal(listed, post.support_probability >= gamma)


def test_prediction_integrates_each_draw(post, data):
    fine = (np.arange(39 * 100) + 0.5) / (39 * 100)
    curves = data.x[:3, np.round(fine * 39).astype(int)]
    expected = post.intercept_draws[..., None] + post.beta.at(fine) @ curves.T / len(fine)
    np.testing.assert_allclose(post.predict_draws(data.x[:3]), expected, atol=0.03)
    np.testing.assert_allclose(post.predict(data.x[:3]), expected.mean(axis=(0, 1)), atol=0.01)


def test_prediction_intervals_cover():
    data = simulate(n=2300, p=40, seed=6)
    table = je.fit_bliss(data.x[:300], data.y[:300], data.grid).predict_intervals(
        data.x[300:], level=0.9
    )
    truth = 1 + np.trapezoid(data.x[300:] * data.beta, data.grid)
    assert 0.86 < ((table["lower"] < data.y[300:]) & (data.y[300:] < table["upper"])).mean() < 0.94
    assert ((table["mean_lower"] < truth) & (truth < table["mean_upper"])).mean() > 0.75


def test_prediction_on_another_grid(post):
    def curve(t):
        return np.sin(5 * t)[None]

    expected = post.predict(curve(post.grid))
    finer = np.linspace(-0.1, 1.2, 301)
    assert post.predict(curve(finer), grid=finer) == pytest.approx(expected, abs=1e-3)
    with pytest.warns(UserWarning, match="end values are held"):
        coarse = post.predict(curve(post.grid[::2]), grid=post.grid[::2])
    assert coarse == pytest.approx(expected, abs=0.02)
    with pytest.raises(je.JelicitError, match="the fit needs 0 to 1"):
        post.predict(curve(post.grid[:30]), grid=post.grid[:30])


def test_bic_and_loo_prefer_the_true_number_of_intervals():
    data = simulate(n=200, p=40, signal_to_noise=20, seed=7)
    fits = [je.fit_bliss(*data[:3], n_intervals=k, max_draws=1000) for k in (1, 3, 5)]
    assert np.argmin([fit.bic for fit in fits]) == 1
    scores = [fit.loo().elpd for fit in fits]
    assert scores[1] > scores[0] + 50
    assert scores[1] / 200 == pytest.approx(-np.log(2 * np.pi * np.e * data.sigma**2) / 2, abs=0.15)


def test_arviz_reads_the_datatree(post, tmp_path):
    tree = post.to_datatree()
    assert tree["posterior"]["beta"].dims == ("chain", "draw", "grid")
    table = arviz_stats.summary(tree, var_names=["sigma", "beta"], round_to="none")
    assert table["r_hat"].max() <= 1.01
    assert table["ess_bulk"].min() >= 400
    assert arviz_stats.loo(tree).elpd == pytest.approx(post.loo().elpd, abs=0.5)
    tree.to_netcdf(tmp_path / "tree.nc", engine="h5netcdf")
    with pytest.raises(je.JelicitError, match="not a jelicit"):
        je.load(tmp_path / "tree.nc")


def test_a_saved_fit_reloads_whole(data, experts, tmp_path):
    post = je.fit_bliss(*data[:3], experts=experts)
    post.save(tmp_path / "fit.nc", rows=True)
    loaded = je.load(tmp_path / "fit.nc")
    assert loaded.predict_intervals(data.x).equals(post.predict_intervals(data.x))
    assert loaded.to_dict() == post.to_dict()
    assert loaded.to_datatree().identical(post.to_datatree())


def test_newer_and_damaged_files_are_refused(post, tmp_path):
    post.save(tmp_path / "fit.nc")
    stored = xr.load_dataset(tmp_path / "fit.nc", engine="h5netcdf")
    stored.assign_attrs(format_version=4).to_netcdf(tmp_path / "new.nc", engine="h5netcdf")
    with pytest.raises(je.JelicitError, match="upgrade jelicit"):
        je.load(tmp_path / "new.nc")
    (tmp_path / "cut.nc").write_bytes((tmp_path / "fit.nc").read_bytes()[:50_000])
    with pytest.raises(je.JelicitError, match="damaged"):
        je.load(tmp_path / "cut.nc")
