import json

import numpy as np
import pytest
from scipy import stats

import jelicit as je
from jelicit import JelicitError
from jelicit.univariate import FAMILIES, FamilyFit, Fits, Status

QUARTILES = [0.25, 0.5, 0.75]
PROBS = [1e-4, 0.05, 0.5, 0.9, 0.9999]


def stated(family, parameters, lower=None, upper=None):
    """A batch with known parameters."""
    parameters = np.array(parameters, float)
    zero = np.zeros(parameters.shape[:-1], int)
    judgements = je.Judgements(np.ones((*zero.shape, 1)), [0.5], lower=lower, upper=upper)
    return FamilyFit(
        family, parameters, 0.0 * zero, zero + Status.OK, zero, 3.0, judgements, "shelf"
    )


def test_linear_pools_agree_with_shelf(shared):
    for case in json.loads((shared / "reference/shelf_fits.json").read_text())["linear_pools"]:
        experts, limits = case["experts"], (case["lower"], case["upper"])
        padding = [np.nan] * (8 - len(case["probs"])) * (len(case["probs"]) > 3)  # a width in use
        values = [e["values"] + padding for e in experts]
        fits = je.fit_distributions(values, case["probs"] + padding, *limits, loss="shelf")
        for name, quantiles in case["pool_quantiles_by_family"].items():
            expected = case["pool_cdf_at_those_quantiles"][name]
            families = [e["best"] if name == "best" else name for e in experts]
            theirs = [
                stated(
                    f,
                    [[e["families"][f][n] for n in FAMILIES[f].parameters] for e in experts],
                    *limits,
                )
                for f in dict.fromkeys(families)
            ]
            same_fits = je.pool(Fits(tuple(theirs)), case["expert_weights"], family=families)
            np.testing.assert_allclose(same_fits.cdf(quantiles), expected, atol=1e-9)
            np.testing.assert_allclose(same_fits.quantile(expected), quantiles, rtol=1e-7)
            if "skewnormal" not in families:  # SHELF stops short of that family's optimum
                ours = je.pool(fits, case["expert_weights"], family=families)
                np.testing.assert_allclose(ours.cdf(quantiles), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("family", "parameters", "limits", "exact"),
    [
        ("normal", [[0, 1], [4, 1]], (), stats.norm(3, 1)),
        ("normal", [[0, 1e-3], [400, 1e-3]], (), stats.norm(300, 1e-3)),
        ("normal", [[5e12, 1e11], [1e12, 1e11]], (), stats.norm(2e12, 1e11)),
        ("beta", [[0.2, 0.1], [0.04, 0.3]], (0, 1), stats.beta(0.08, 0.25)),
        ("beta", [[400, 4], [4, 4000]], (0, 1), stats.beta(103, 3001)),
        ("gamma", [[0.4, 1], [0.8, 5]], (2,), stats.gamma(0.7, 2, 0.25)),
        ("lognormal", [[0, 1.5], [2, 1.5]], (0,), stats.lognorm(1.5, scale=np.exp(1.5))),
        ("t", [[1, 2], [1, 2]], (), stats.t(3, 1, 2)),
    ],
)
def test_log_pools_match_their_closed_forms(family, parameters, limits, exact):
    pooled = je.pool(stated(family, parameters, *limits), [1, 3], "log")
    x = exact.ppf(PROBS[:-1])
    np.testing.assert_allclose(pooled.cdf(x), PROBS[:-1], atol=2e-6)
    np.testing.assert_allclose(exact.cdf(pooled.quantile(PROBS[:-1])), PROBS[:-1], atol=2e-6)
    np.testing.assert_allclose(pooled.logpdf(x), exact.logpdf(x), atol=1e-4)
    assert (pooled.mean, pooled.sd) == pytest.approx((exact.mean(), exact.std()), rel=1e-3)


def test_a_log_pool_of_log_ts_keeps_its_heavy_tail():
    members = stated("logt", [[1, 0.8], [1, 0.8]], 0)
    pooled, x = je.pool(members, method="log"), [0.01, 3.0, 1e4]
    np.testing.assert_allclose(pooled.cdf(x), members.cdf(x)[0], atol=2e-6)
    assert pooled.mean == np.inf


@pytest.mark.parametrize("method", ["linear", "log"])
def test_leading_axes_are_a_batch_of_pools(method):
    members = stated("normal", [[[0, 1], [4, 2]], [[7, 1], [8, 3]]])
    pooled, alone = je.pool(members, [1, 2], method), je.pool(members.at(1), [1, 2], method)
    np.testing.assert_allclose(pooled.quantile(PROBS)[1], alone.quantile(PROBS))
    assert pooled.sd[1] == pytest.approx(alone.sd)
    assert pooled.sample(5, seed=0).shape == (2, 5)


@pytest.mark.parametrize("method", ["linear", "log"])
def test_a_failed_expert_is_never_dropped_silently(method):
    fits = je.fit_distributions([[1, 2, 3], [3, 2, 1]], QUARTILES)
    with pytest.raises(JelicitError, match=r"Row 1.*out of order.*weight 0"):
        je.pool(fits, method=method)
    assert je.pool(fits, [1, 0], method).quantile(QUARTILES) == pytest.approx([1, 2, 3], abs=1e-4)


def test_impossible_pools_are_explained():
    apart = stated("beta", [[2, 2], [2, 2]], [0, 5], [1, 6])
    with pytest.raises(JelicitError, match="no value in common"):
        je.pool(apart, method="log")
    with pytest.raises(JelicitError, match="not all 0"):
        je.pool(apart, [0, 0])
    with pytest.raises(JelicitError, match="batch of experts"):
        je.pool(apart.at(0))
