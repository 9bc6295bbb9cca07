import numpy as np
import pytest

import jelicit as je

VALUES = np.array([[0.50, 0.55, 0.60], [0.22, 0.30, 0.35], [0.11, 0.15, 0.20]])
PROBS = np.tile([0.25, 0.5, 0.75], (3, 1))


def differences(values, probs, which, **options):
    """Central differences of refits, shape (quantities, k, m)."""
    steps = 1e-4 * np.multiply.outer([1, -1], np.eye(values.size).reshape(-1, *values.shape))
    fit = je.fit_dirichlet(values + steps * (which == 0), probs + steps * (which == 1), **options)
    up, down = np.concatenate([fit.n[..., None], fit.mean, fit.concentration], axis=-1)
    return ((up - down) / 2e-4).T.reshape(-1, *values.shape)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"adjust_means": False, "weights": [1, 3, 0.5]},
        *(
            pytest.param({"n": n}, marks=pytest.mark.slow)
            for n in ("min", "median", "judgements", "joint", 25.0)
        ),
    ],
    ids=str,
)
@pytest.mark.slow
def test_derivatives_match_differences_of_refits(options):
    found = je.dirichlet_sensitivity(VALUES, PROBS, simulations=0, **options)
    for which, slopes in enumerate([found.by_value, found.by_prob]):
        expected = differences(VALUES, PROBS, which, **options)
        scale = np.abs(expected).max(axis=(1, 2), keepdims=True) + 1e-6
        np.testing.assert_allclose(slopes / scale, expected / scale, atol=1e-3)


def test_the_spread_of_refits_is_that_of_the_derivatives_when_errors_are_small():
    found = je.dirichlet_sensitivity(VALUES[:, ::-1], PROBS[:, ::-1], imprecision=0.005)
    spread = found.spread()
    np.testing.assert_allclose(spread.sd, spread.linear_sd, rtol=0.06)
    np.testing.assert_allclose((spread.lower + spread.upper) / 2, spread.estimate, rtol=0.003)
    np.testing.assert_allclose(found.to_frame().share.groupby("quantity").sum(), 1)


@pytest.mark.slow
def test_an_answer_that_is_left_out_moves_nothing():
    values = np.where(VALUES == 0.11, 0.0, VALUES)
    found = je.dirichlet_sensitivity(values, PROBS, simulations=10, loss="shelf")
    assert (found.by_value == 0).all(axis=0).tolist() == (values == 0).tolist()
    assert np.isfinite(found.spread()).all(axis=None)


def test_a_batch_is_refused():
    with pytest.raises(je.JelicitError, match="one expert"):
        je.dirichlet_sensitivity([VALUES, VALUES], PROBS)
