from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure

import jelicit as je
from jelicit import plots
from tests.plots.conftest import AWKWARD, long_names
from tests.plots.layout import assert_tidy, drawn_text


def curves(ax):
    return {one.get_label().replace("\n", " "): one.get_ydata() for one in ax.lines}


def test_the_heat_map_leaves_the_point_mass_to_its_ribbon(comparison):
    post = comparison.posterior
    ax = plots.heat_map(post, Figure(), limits=(-1, 1))
    mesh, ribbon = ax.collections
    heights = np.diff(np.asarray(mesh.get_coordinates())[:, 0, 1])
    np.testing.assert_allclose(heights @ mesh.get_array().data, (post.beta_draws != 0).mean((0, 1)))
    thickest = ribbon.get_paths()[0].vertices[:, 1].max()
    assert thickest == pytest.approx(0.044 * (post.beta_draws == 0).mean((0, 1)).max())
    assert ax.get_xlim() == (900, 1700)


def test_a_comparison_adds_the_posters_four_curves(comparison):
    ax = plots.heat_map(comparison, Figure())
    drawn = curves(ax)
    for label, fit in [
        ("What each expert believes", comparison.beliefs[AWKWARD[0]]),
        ("Pooled prior mean", comparison.pooled_prior),
        ("Posterior mean", comparison.posterior),
        ("Posterior mean without experts", comparison.without_experts),
    ]:
        np.testing.assert_array_equal(drawn[label], fit.beta_mean)
        assert ax.get_ylim()[0] < fit.beta_mean.min() < fit.beta_mean.max() < ax.get_ylim()[1]
    assert_tidy(ax.figure)


def test_twenty_experts_are_named_as_typed(comparison):
    extra = dict.fromkeys(long_names(18, "person"), comparison.pooled_prior)
    ax = plots.influence(replace(comparison, beliefs=comparison.beliefs | extra), Figure())
    assert len({text.get_text() for text in ax.get_legend().get_texts()}) == 23
    assert_tidy(ax.figure)
    assert set(AWKWARD[:2]) <= set(drawn_text(ax.figure))


def test_the_band_and_the_support_are_the_posteriors(comparison):
    post = comparison.posterior
    ax = plots.coefficient(post, Figure(), level=0.5)
    np.testing.assert_array_equal(curves(ax)["Step estimate"], post.step_estimate)
    highest = ax.collections[0].get_paths()[0].vertices[:, 1].max()
    assert highest == pytest.approx(np.quantile(post.beta_draws, 0.75, axis=(0, 1)).max())
    ax = plots.support(post, Figure(), gamma=0.8)
    np.testing.assert_array_equal(ax.patches[0].get_data().values, post.support_probability)
    bars = np.array(ax.collections[0].get_segments())[..., 0]
    np.testing.assert_allclose(bars, post.support(0.8), atol=10.01)  # half a cell


def test_predictions_are_for_the_kept_or_the_given_rows(comparison, data):
    post = comparison.posterior
    x, y = plots.predicted(post, Figure()).lines[0].get_data()
    np.testing.assert_allclose([x, y], [post.predict(data.x), data.y])
    ax = plots.predicted(post, Figure(), x=data.x[:5], y=data.y[:5])
    error = np.sqrt(np.mean((x - y)[:5] ** 2))
    assert ax.get_legend().get_title().get_text() == f"RMSE {error:.3g}"


def test_windows_are_marked_on_the_curves(comparison, data):
    post = comparison.posterior
    ax = plots.windows(post, Figure(), label="$nm", curve=AWKWARD[1], response=AWKWARD[0])
    table = post.windows()
    shaded = [(patch.get_x(), patch.get_x() + patch.get_width()) for patch in ax.patches]
    np.testing.assert_allclose(shaded, table[["start", "stop"]])
    lowest = ax.collections[0].get_segments()[0]
    np.testing.assert_array_equal(lowest[:, 1], data.x[data.y.argmin()])
    assert_tidy(ax.figure)


def test_residuals_name_their_outliers(comparison, data):
    post = comparison.posterior
    left, right = plots.residuals(
        replace(post, record=replace(post.record, outliers=(6,))), Figure()
    )
    np.testing.assert_allclose(left.lines[0].get_ydata(), data.y - post.predict(data.x))
    scores, errors = right.lines[0].get_data()
    assert np.polyfit(scores, errors, 1)[0] == pytest.approx(data.sigma, rel=0.2)
    assert [text.get_text() for text in left.texts] == ["Row 7"]
    assert_tidy(left.figure)


def test_ranks_are_flat_despite_ties_and_show_a_stray_chain(comparison):
    post = comparison.posterior
    mostly_zero = post.grid[post.support_probability.argmin()]
    shares = [one.get_ydata() for one in plots.ranks(post, Figure(), quantity=mostly_zero).lines]
    np.testing.assert_allclose(shares[:2], 10, atol=5)
    sigma = post.sigma_draws + np.array([[0], [1]])
    stray = replace(post, draws=replace(post.draws, sigma=sigma))
    assert plots.ranks(stray, Figure()).lines[1].get_ydata()[-1] == pytest.approx(20)
    draw, value = plots.trace(stray, Figure()).lines[1].get_data()
    np.testing.assert_array_equal(value, sigma[1, draw])
    assert_tidy(plots.figure(plots.chains, post))


def test_an_unconverged_fit_says_so(comparison):
    post = comparison.posterior
    short = replace(post, diagnostics=replace(post.diagnostics, min_ess=1e9))
    assert plots.coefficient(short, Figure()).get_title("right") == "Not converged"
    assert plots.coefficient(post, Figure()).get_title("right") == ""


def test_wrong_input_is_refused_with_a_remedy(comparison, data):
    post = comparison.posterior
    for call, words in [
        (lambda: plots.influence(post, Figure()), "compare_experts"),
        (lambda: plots.heat_map(post, Figure(), truth=[1, 2]), "41 numbers"),
        (lambda: plots.heat_map(post, Figure(), limits=(1, 1)), "a lower and a higher"),
        (lambda: plots.support(post, Figure(), covariate="heat"), "no functional covariate"),
        (lambda: plots.trace(post, Figure(), quantity=5.0), "from 900 to 1700"),
        (lambda: plots.predicted(post, Figure(), x=data.x), "together"),
        (lambda: plots.predicted(post, Figure(), x=data.x, y=[1]), "one row of each"),
        (lambda: plots.predicted(replace(post, rows=None), Figure()), "did not keep"),
    ]:
        with pytest.raises(je.JelicitError, match=words):
            call()
