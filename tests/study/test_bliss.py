import numpy as np
import pytest

import jelicit as je
from jelicit.bliss import simulate
from jelicit.study import _curves

SMALL = {"kind": "bliss", "n": 40, "p": 41, "min_ess": 20, "max_draws": 1000, "replicates": 2}


def test_scores_match_new_curves_and_the_draws():
    data = simulate(n=40, p=41, seed=1)
    post = je.fit_bliss(data.x, data.y, data.grid, min_ess=20, max_draws=1000)
    found = _curves._measure(post, data, 0.9)

    def average(values):
        return np.trapezoid(1.0 * values, data.grid)

    new = simulate(n=100_000, p=41, seed=2).x
    errors = (post.predict(new) - 1 - average(new * data.beta)) / data.sigma
    assert found["prediction_rmse"] == pytest.approx((errors**2).mean(), rel=0.02)
    assert found["beta_rmse"] == pytest.approx(average((post.beta_mean - data.beta) ** 2))
    wrong = ((post.beta_draws != 0).mean(axis=(0, 1)) >= 0.5) != (data.beta != 0)
    assert found["support_error"] == pytest.approx(average(wrong))


@pytest.mark.slow
def test_sound_experts_help_and_wrong_ones_harm(tmp_path):
    panel = {"n_curves": 100, "rules": ["none", "naive"], "factors": {"belief": ["steps", "spiky"]}}
    result = je.run_study(SMALL | panel, tmp_path)
    errors = result.table("prediction_rmse")
    assert errors.loc["steps", "none"] == errors.loc["spiky", "none"]
    assert errors.loc["steps", "naive"] < errors.loc["steps", "none"] < errors.loc["spiky", "naive"]
    assert je.load(tmp_path).summary.equals(result.summary)


def test_a_fit_that_fails_is_counted(monkeypatch):
    def fail(*args, **options):
        raise np.linalg.LinAlgError

    monkeypatch.setattr(je.bliss, "fit_bliss_many", fail)
    result = je.run_study(SMALL)
    assert (result.table("failure_rate") == 1).all(axis=None)
    assert (result.table("beta_rmse", "failures") == 2).all(axis=None)


@pytest.mark.slow
def test_replicates_share_one_compiled_program(caplog):
    import jax

    config = SMALL | {"n_intervals": 3, "rules": ["capped"]}
    je.run_study(config)
    with caplog.at_level("DEBUG", "jax._src.dispatch"), jax.log_compiles():
        je.run_study(config | {"seed": 1, "factors": {"n_experts": [1, 5], "bias": [0, 1]}})
        jax.jit(lambda x: x + 1)(np.zeros(1))  # shows that a compilation would be seen
    assert caplog.text.count("Finished XLA compilation") == 1


@pytest.mark.slow
def test_ignoring_groups_harms_and_classes_can_be_studied(tmp_path):
    small = SMALL | {"n": 56, "p": 21, "n_intervals": 3, "rules": ["none"], "replicates": 8}
    grouped = {"group_size": 4, "group_sd": 4, "factors": {"random_intercepts": [True, False]}}
    errors = je.run_study(small | grouped, tmp_path / "groups").table("beta_rmse")["none"]
    assert errors.iloc[0] < 0.8 * errors.iloc[1]
    classes = {"family": "binomial", "signal_to_noise": 1, "replicates": 3}
    result = je.run_study(small | classes, tmp_path / "classes")
    assert result.table("failure_rate").to_numpy().max() == 0
    assert result.table("prediction_rmse").to_numpy().max() < 0.8  # no effect at all scores 1
