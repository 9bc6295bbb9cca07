from concurrent.futures import ThreadPoolExecutor

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.path import Path
from scipy import stats

import jelicit as je
from jelicit import plots, report
from tests.plots.conftest import AWKWARD, PROBS, QUARTILES, long_names
from tests.plots.layout import assert_tidy, drawn_text


def line(ax, label):
    return next(one for one in ax.lines if one.get_label().startswith(label)).get_data()


def test_a_density_and_a_cdf_are_those_of_the_fit(crowd):
    truth = stats.gamma(3, scale=2)
    ax = plots.density(crowd.at(0), Figure(), label="Stay (days)")
    x, y = line(ax, "Fitted gamma")
    np.testing.assert_allclose(y, truth.pdf(x), atol=1e-4)
    assert [bar.get_width() * bar.get_height() for bar in ax.patches] == pytest.approx([0.25] * 2)
    assert ax.get_xlabel() == "Stay (days)"
    assert truth.cdf(ax.get_xlim()[1]) > 0.995
    ax = plots.cdf(crowd.at(0), Figure())
    x, y = line(ax, "Fitted gamma")
    np.testing.assert_allclose(y, truth.cdf(x), atol=1e-6)
    np.testing.assert_allclose(line(ax, "Judgements"), [truth.ppf(PROBS), PROBS])


def test_the_best_family_comes_first(crowd):
    ax = plots.families(crowd.at(0), Figure())
    names = [text.get_text().split()[0] for text in ax.get_legend().get_texts()]
    assert names == ["gamma", "lognormal", "Judgements"]


def test_a_pool_is_drawn_as_the_mean_of_its_experts(crowd):
    ax = plots.experts(je.pool(crowd, crowd.ok), Figure(), kind="cdf")
    x, y = line(ax, "Linear pool")
    experts = [np.interp(x, *one.get_data()) for one in ax.lines[:-1]]
    assert len(experts) == 19
    np.testing.assert_allclose(y, np.mean(experts, axis=0), atol=2e-3)
    assert_tidy(ax.figure)
    assert set(AWKWARD[:2]) <= set(drawn_text(ax.figure))


def test_intervals_name_every_expert_and_the_one_who_failed(crowd):
    ax = plots.intervals(crowd, Figure())
    assert line(ax, "Median")[0][0] == pytest.approx(stats.gamma.median(3, scale=2))
    assert len({text.get_text() for text in ax.get_yticklabels()}) == 20
    assert [(text.get_text(), text.get_position()[1]) for text in ax.texts] == [("not fitted", 3)]
    assert_tidy(ax.figure)


def test_marginals_set_each_beta_beside_the_dirichlets(prior):
    axes = plots.marginals(prior, Figure())
    for ax, d, shapes, values in zip(
        axes, prior.concentration, prior.marginals.parameters, QUARTILES, strict=True
    ):
        for label, beta in [("Dirichlet", (d, prior.n - d)), ("Elicited", shapes)]:
            x, y = line(ax, label)
            np.testing.assert_allclose(y, stats.beta.pdf(x, *beta), atol=2e-3)
        np.testing.assert_allclose(line(ax, "Judgements")[0], values)
    assert {*AWKWARD[:2], "Séquelles & “more”"} <= set(drawn_text(axes[0].figure))


def test_percent_changes_both_scales_so_that_the_area_stays_one(prior):
    ax = plots.marginals(prior, Figure(), percent=True)[0]
    assert ax.xaxis.get_major_formatter()(0.25, 0) == "25"
    assert ax.yaxis.get_major_formatter()(4.0, 0) == "0.04"


def test_the_criterion_is_least_at_the_optimal_rule(prior):
    ax = plots.criterion(prior, Figure())
    n, height = ax.lines[0].get_data()
    assert n[height.argmin()] == pytest.approx(30.382, abs=1e-3)
    for rule, value in prior.n_by_rule.items():
        assert np.ravel(line(ax, f"{rule}:")) == pytest.approx([value, np.interp(value, n, height)])
    assert_tidy(ax.figure)


@pytest.mark.parametrize("concentration", [[17, 9, 5], [3000, 20, 900]])
def test_ternary_regions_hold_their_probability(concentration):
    ax = plots.ternary(je.Dirichlet(concentration, long_names(3, "category")), Figure())
    top, _, right = stats.dirichlet.rvs(concentration, 4000, random_state=1).T
    points = np.column_stack([right + top / 2, top * np.sqrt(3) / 2])
    for path, share in zip(ax.collections[0].get_paths(), [0.5, 0.3, 0.15], strict=True):
        rings = [Path(ring).contains_points(points) for ring in path.to_polygons()]
        assert np.logical_xor.reduce(rings).mean() == pytest.approx(share, abs=0.03)
    assert_tidy(ax.figure)


def test_ten_categories_and_twenty_experts_stay_tidy():
    concentration = np.random.default_rng(0).gamma(np.arange(1, 11), 2, (20, 10))
    panel = je.Dirichlet(concentration, long_names(10, "category"), long_names(20, "person"))
    assert_tidy(plots.figure(plots.marginals, panel[0]))
    pool = je.pool_dirichlets(panel)
    axes = plots.proportions(panel, Figure(), pool=pool)
    d, n = concentration[:, 4], concentration.sum(axis=1)
    np.testing.assert_allclose(line(axes[4], "Median")[0][:-1], stats.beta.median(d, n - d))
    assert_tidy(axes[0].figure)


@pytest.mark.parametrize("concentration", [[0.01, 0.01, 1e-4], [1e8, 2e8, 1]])
@pytest.mark.filterwarnings("error")
def test_extreme_priors_get_usable_scales(concentration):
    figure = plots.figure(plots.marginals, je.Dirichlet(concentration))
    assert all(0 <= ax.get_xlim()[0] < ax.get_xlim()[1] <= 1 for ax in figure.axes)
    assert all(np.isfinite(ax.lines[0].get_ydata()).all() for ax in figure.axes)
    assert_tidy(figure)


def test_given_axes_are_used_and_nothing_global_changes(prior):
    import matplotlib.pyplot as plt

    before = plt.get_fignums(), mpl.rcParams.copy()
    figure = Figure((5, 4))
    first, *others = figure.subplots(4)
    assert plots.marginals(prior, first) is first
    assert list(plots.marginals(prior, others)) == others
    assert (len(figure.axes), *figure.get_size_inches()) == (4, 5, 4)
    with ThreadPoolExecutor(3) as threads:
        drawings = set(threads.map(lambda _: report.svg(plots.criterion, prior), range(3)))
    assert len(drawings) == 1
    assert (plt.get_fignums(), mpl.rcParams.copy()) == before


def test_without_axes_pyplot_gets_the_figure(prior):
    import matplotlib.pyplot as plt

    figure = plots.criterion(prior).figure
    assert figure is plt.gcf()
    plt.close(figure)


def test_wrong_input_is_refused_with_a_remedy(prior, crowd):
    for call, words in [
        (lambda: plots.density(crowd, Figure()), "plot one member"),
        (lambda: plots.density(crowd.at(3), Figure()), "every quantile is 7"),
        (lambda: plots.density(prior, Figure()), "a fit of one quantity"),
        (lambda: plots.families(crowd.at(0), Figure(), kind="pdf"), "'density' or 'cdf'"),
        (lambda: plots.experts(crowd.at([3]), Figure()), "No expert could be fitted"),
        (lambda: plots.ternary(je.Dirichlet([1, 2]), Figure()), "three categories"),
        (lambda: plots.criterion(je.Dirichlet([1, 2]), Figure()), "fit_dirichlet"),
        (lambda: plots.marginals(prior, Figure().subplots(2)), "needs 3 axes"),
        (lambda: plots.marginals(prior, Figure(), categories="x"), "no category 'x'"),
        (lambda: plots.marginals(je.Dirichlet(np.ones(31)), Figure()), "choose some"),
        (lambda: plots.proportions(je.Dirichlet(np.ones((201, 2))), Figure()), "up to 200"),
    ]:
        with pytest.raises(je.JelicitError, match=words):
            call()


def test_a_quantity_that_spans_orders_of_magnitude_gets_a_log_axis(crowd):
    wide = je.fit_distributions([[1e-5, 1e-2, 10]] * 2, [0.05, 0.5, 0.95], 0, families="lognormal")
    ax = plots.density(wide.at(0), Figure())
    x, y = line(ax, "Fitted lognormal")
    np.testing.assert_allclose(y, stats.norm.pdf(np.log10(x), -2, 3 / stats.norm.ppf(0.95)), 1e-4)
    assert ax.get_xscale() == plots.intervals(wide, Figure()).get_xscale() == "log"
    assert plots.density(crowd.at(0), Figure()).get_xscale() == "linear"
