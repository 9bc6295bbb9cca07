"""An accelerator gives the CPU's results. Each side runs this file in a process of its own."""

import os
import subprocess
import sys

import jax
import numpy as np
import pytest
from scipy import special

import jelicit as je
from benchmarks.gpu import has_gpu
from jelicit.bliss import fit_bliss_many, simulate, summarise


def results(device):
    probs = np.array([0.25, 0.5, 0.75])
    reached = np.sort(probs + np.random.default_rng(0).normal(0, 0.03, (3000, 3, 3)))
    values = special.betaincinv([[17], [9], [5]], [[14], [22], [26]], reached)
    fits = je.fit_distributions(values[:200, 0], probs, 0, 1)
    data, large = simulate(60, 20), simulate(5000, 60)
    cases = ({"seed": seed} for seed in range(8))
    curves = {"x": data.x, "y": data.y, "grid": data.grid, "n_intervals": 2, "device": device}
    many = fit_bliss_many(cases, **curves)
    return {
        "beta": je.fit_beta(values, probs).alpha,
        "families": 1e-3 + np.array([fits[name].ssq for name in fits]),
        "dirichlet": je.fit_dirichlet(values, probs, n="judgements").concentration,
        "products": summarise(*large[:3], device=device).moments.products(),
        "one Bliss fit": je.fit_bliss(**curves, min_ess=4000).beta_mean,
        "many Bliss fits": np.mean([post.beta_mean for post in many], axis=0),
    }


@pytest.mark.parametrize(
    "device",
    [pytest.param("gpu", marks=pytest.mark.gpu), pytest.param("layout", marks=pytest.mark.slow)],
)
def test_results_equal_the_cpus(device, tmp_path):
    """The layout case takes every accelerator branch of the code, but computes on the CPU."""
    if device == "gpu" and not has_gpu():
        pytest.skip("JAX finds no GPU")
    for side in (device, "cpu"):
        environment = os.environ | {"JAX_PLATFORMS": "cuda,cpu" if side == "gpu" else "cpu"}
        subprocess.run([sys.executable, __file__, side], cwd=tmp_path, env=environment, check=True)
    with np.load(tmp_path / f"{device}.npz") as ours, np.load(tmp_path / "cpu.npz") as expected:
        for name in expected:
            if "Bliss" in name:  # rounding sends chains apart, so they agree only in distribution
                distance = np.linalg.norm(ours[name] - expected[name])
                assert distance < 0.06 * np.linalg.norm(expected[name]), name
            else:
                np.testing.assert_allclose(ours[name], expected[name], rtol=1e-5, err_msg=name)


if __name__ == "__main__":
    if sys.argv[1] == "layout":
        jax.default_backend = lambda: "gpu"
    np.savez(sys.argv[1], **results("cpu" if sys.argv[1] == "cpu" else "gpu"))
