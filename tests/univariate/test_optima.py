import json

import jax
import numpy as np
import pandas as pd
import pytest
from scipy import special

import jelicit as je
from jelicit.univariate import fit_family, screen

QUARTILES = [0.25, 0.5, 0.75]


def excess_over_scipy(cases, scipy_optimum):
    values, probs, weights = cases
    fits = je.fit_distributions(values, probs, 0, 1, weights, loss="shelf")
    assert len(fits) == 13
    excess = {}
    for family, fit in fits.items():
        assert fit.ok.all(), family
        if family == "quantile":
            continue
        ssq = (weights * (fit.cdf(values) - probs) ** 2).sum(axis=1)
        # Above a shape of about 1e7, SciPy's gamma is 1e-6 off in its far lower tail.
        exact = ~((fit.parameters[:, 0] > 1e7) & ("gamma" in family))
        np.testing.assert_allclose(fit.ssq[exact], ssq[exact], atol=1e-9, err_msg=family)
        np.testing.assert_allclose(fit.ssq, ssq, atol=1e-6, err_msg=family)
        excess[family] = ssq - [scipy_optimum(family, *case) for case in zip(*cases, strict=True)]
    return pd.DataFrame(excess)


def check(excess):
    assert excess.drop(columns="skewnormal").max().max() < 1e-9, excess.max()
    assert excess["skewnormal"].max() < 1e-6


def test_every_family_reaches_scipys_optimum_on_hard_cases(hard_cases, scipy_optimum):
    check(excess_over_scipy(hard_cases(60, 3, seed=0), scipy_optimum))


@pytest.mark.slow
@pytest.mark.parametrize(("count", "width"), [(400, 3), (300, 4), (100, 5), (30, 7), (8, 12)])
def test_every_family_reaches_scipys_optimum_on_many(count, width, hard_cases, scipy_optimum):
    check(excess_over_scipy(hard_cases(count, width, seed=width), scipy_optimum))


@pytest.mark.slow
def test_a_good_local_minimum_of_the_skew_normal_is_not_taken_for_the_best(scipy_optimum):
    case = np.array([[0.1, 0.25, 0.7, 0.75], [1 / 3, 0.443, 0.557, 2 / 3], [1, 1, 1, 1]])
    fit = je.fit_distributions(*case[:2], families="skewnormal", loss="shelf")["skewnormal"]
    assert fit.ssq < scipy_optimum("skewnormal", *case) + 1e-6


def test_reference_beta_optima(shared):
    table = pd.read_csv(shared / "reference/beta_optima.csv")
    values, probs = table[["v1", "v2", "v3"]].to_numpy(), table[["p1", "p2", "p3"]].to_numpy()
    fit = je.fit_beta(values, probs, loss="shelf")
    ssq = ((special.betainc(fit.alpha[:, None], fit.beta[:, None], values) - probs) ** 2).sum(1)
    assert np.all(ssq <= table.ssq + 1e-9)


@pytest.mark.slow
def test_no_family_fits_worse_than_shelf(shared):
    cases = json.loads((shared / "reference/shelf_fits.json").read_text())["fitdist"]
    compared = 0
    for df in (3, 5):
        group = [case for case in cases if case["tdf"] == df]
        keys = ("values", "probs", "lower", "upper", "weights")
        fits = je.fit_distributions(
            *([case[key] for case in group] for key in keys), df=df, loss="shelf"
        )
        for row, case in enumerate(group):
            for family, shelf in case["families"].items():
                fit = fits[family].at(row)
                assert fit.ok == (shelf is not None)
                if shelf is not None:
                    errors = fit.cdf(case["values"]) - case["probs"]
                    assert errors**2 @ case["weights"] <= shelf["ssq"] + 1e-6, (case["id"], family)
                    assert set(fit.params) == set(shelf) - {"ssq"}
                    compared += 1
    assert compared > 250


@pytest.mark.parametrize(
    ("values", "probs"),
    [
        ([0.1, 0.85], [0.0515, 0.10208]),
        ([0.05, 0.75], [0.95798, 0.96321]),
        ([1e-9, 0.2], [1e-6, 0.5]),
    ],
)
def test_two_judgements_are_met_exactly_however_odd(values, probs):
    np.testing.assert_allclose(je.fit_beta(values, probs).cdf(values), probs, rtol=1e-5)


def test_units_and_weights_scale_changes_nothing():
    values = np.array([2.0, 3.0, 5.0])
    units = np.array([1, 1e-12, 1e15])
    weights = np.outer([1, 1e-9, 1e9], [1, 2, 1])
    fits = je.fit_distributions(np.outer(units, values), QUARTILES, 0, 9 * units, weights)
    for fit in fits.values():
        np.testing.assert_allclose(fit.ssq / weights[:, 0], fit.ssq[0], atol=1e-10)
    assert len(set(fits.best)) == 1


@pytest.mark.slow
def test_the_core_is_differentiable_under_vmap_with_a_bad_member(float64):
    def shapes(values):
        return fit_family("beta", screen(values, np.array(QUARTILES))).params

    values = np.array([[0.22, 0.3, 0.35], [0.4, 0.3, 0.5], [0.001, 0.004, 0.005]])
    slopes = jax.jit(jax.vmap(jax.jacrev(shapes)))(values)
    assert np.isfinite(slopes).all()
    for row in (0, 2):
        steps = np.diag(1e-4 * values[row])
        ends = [je.fit_beta(values[row] + s * steps, QUARTILES).parameters for s in (1, -1)]
        np.testing.assert_allclose(
            slopes[row], (ends[0] - ends[1]).T / (2 * steps.sum(0)), rtol=1e-3
        )


@pytest.mark.slow
def test_few_evaluations_suffice_for_ordinary_judgements(float64):
    rng = np.random.default_rng(0)
    shapes = 10 ** rng.uniform(0, 4, (2, 256, 1))
    values = special.betaincinv(*shapes, QUARTILES + rng.normal(0, 0.03, (256, 3)))
    assert (
        fit_family(
            "beta", jax.jit(screen)(values, np.array(QUARTILES)), np.zeros(256), np.ones(256)
        ).steps.mean()
        < 4.5
    )
