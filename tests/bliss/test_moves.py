"""The parts of the sampler: its fast algebra against the model's density, and NUTS."""

import os
import subprocess
import sys

import arviz_base
import jax
import numpy as np
import pytest
from numpyro.infer import MCMC

import jelicit as je
from jelicit._numerics.grids import cell_edges
from jelicit.bliss import BlissKernel, make_design, simulate, summarise
from jelicit.bliss._data.layout import from_unit
from jelicit.bliss._model import factored, small_matrices
from jelicit.bliss._model.predictors import locate
from jelicit.bliss._sampler.moves import Intervals, score
from jelicit.bliss._sampler.nuts import nuts_step
from tests.bliss.test_exactness import integrate_one_interval, support_of


@pytest.mark.parametrize("p", [30, 1100])  # cross-products, and their factor
def test_candidates_have_the_models_evidence(p, float64):
    data, rng = simulate(n=40, p=p, seed=4), np.random.default_rng(0)
    expert = je.PseudoData(rng.normal(size=(6, p)), rng.normal(size=6), 0.5)
    design = make_design(*data[:3], experts=[expert], max_intervals=5)
    ends, tau = np.sort(rng.uniform(-0.1, 1.1, (5, 2))), 1.7
    lists, pairs = np.array([[0.1, 0.4], [0.5, 1.2]]), np.sort(rng.random((2, 3, 2)))

    @jax.jit
    def fast(design):
        active = np.array([1, 1, 1, 0, 1], bool)
        gram = score(design, Intervals(ends, active, 0.0)).gram
        fit = factored.factor(design, gram, active, tau**-2)
        fit = factored.without(factored.without(factored.without(fit, 0), 1), 3)
        filled = factored.with_interval(design, fit, 1, pairs[0, 0], np.True_)
        return (
            factored.factored_evidence(design, filled),
            factored.evidence_between(design, fit, np.uint32(0), lists),
            factored.evidence_of_pairs(design, fit, np.uint32(0), pairs),
        )

    def exact(*new):
        changed = np.vstack([*new, *ends[len(new) :]])
        active = np.array([1, len(new) > 1, 1, 0, 1], bool)
        return float(score(design, Intervals(changed, active, np.log(tau))).log_evidence)

    one, between, of_pairs = fast(design)
    assert float(one) == pytest.approx(exact(pairs[0, 0]))
    assert np.asarray(between) == pytest.approx([exact([a, b]) for a in lists[0] for b in lists[1]])
    assert np.asarray(of_pairs) == pytest.approx([exact(*pair) for pair in pairs.swapaxes(0, 1)])


@pytest.mark.parametrize("seed", range(6))
def test_positions_count_the_points_of_uneven_grids(seed, float64):
    rng = np.random.default_rng(seed)
    grids = [np.cumsum(rng.random(rng.integers(2, 400)) + 1e-2) for _ in range(seed % 2 + 1)]
    statistics = summarise([rng.normal(size=(5, len(g))) for g in grids], rng.normal(size=5), grids)
    positions, edges = np.r_[0, 1, rng.uniform(-0.1, 1.1, 5000)], cell_edges(grids[-1])
    cell, _, along = locate(make_design(statistics), np.uint32(len(grids) - 1), positions)
    cell = np.asarray(cell) - statistics.layout.columns[-1].start
    found = edges[cell] + np.asarray(along) * np.diff(edges)[cell]
    assert found == pytest.approx(from_unit(grids[-1], positions.clip(0, 1)))


def test_the_gpus_elimination_equals_the_cpus(float64):
    rows = np.random.default_rng(0).normal(size=(40, 15))
    matrix = np.hstack([rows.T @ rows, np.eye(15)])
    ways = small_matrices._by_rows, small_matrices._by_panels
    for ours, theirs in zip(
        *(jax.jit(way, static_argnums=1)(matrix, 13) for way in ways), strict=True
    ):
        np.testing.assert_allclose(ours, theirs, atol=1e-10)


def test_nuts_moves_the_intervals(data, post, float64):
    assert post.draws.n_steps.mean() > 3
    assert 0.5 < post.draws.acceptance_rate.mean() < 0.99
    design = make_design(*data[:3], n_intervals=3)
    old = Intervals(np.array([[0.1, 0.3], [0.45, 0.55], [0.8, 0.95]]), design.usable, 0.0)
    step = jax.jit(lambda key: nuts_step(key, design, old, 0.03, 0.2)[0].ends)
    jumps = np.abs([step(jax.random.key(seed)) - old.ends for seed in range(40)])
    assert np.median(jumps, axis=0).min() > 0.002


@pytest.mark.slow
def test_numpyro_runs_the_kernel(float64, capsys):
    beta = 2.0 * (np.abs(np.linspace(0, 1, 20) - 0.4) < 0.15)
    weak = simulate(n=25, p=20, shape=beta, signal_to_noise=0.6, seed=3)
    options = {"num_chains": 2, "chain_method": "vectorized", "progress_bar": False}
    mcmc = MCMC(BlissKernel(), num_warmup=250, num_samples=4000, **options)
    mcmc.run(jax.random.key(0), make_design(*weak[:3], n_intervals=1), extra_fields=["num_steps"])
    expected = integrate_one_interval(weak, "adaptive")[1]
    assert np.abs(support_of(mcmc.get_samples(), weak.grid) - expected).max() < 0.03
    mcmc.print_summary()
    assert "centre[0]" in capsys.readouterr().out
    tree = arviz_base.from_numpyro(mcmc)
    assert dict(tree["posterior"]["centre"].sizes) == {"chain": 2, "draw": 4000, "slot": 3}
    assert tree["sample_stats"]["n_steps"].mean() > 1


@pytest.mark.slow
def test_xla_emits_the_sampler_as_one_kernel():
    """Otherwise a fit is three times slower, and only XLA's log says so."""
    fit = "import jelicit as je; je.fit_bliss(*je.bliss.simulate()[:3], max_draws=20)"
    logs = {"TF_CPP_MIN_LOG_LEVEL": "0", "TF_CPP_VMODULE": "thunk_emitter=5"}
    environment = os.environ | logs | {"JAX_ENABLE_COMPILATION_CACHE": "0"}
    log = subprocess.run(
        [sys.executable, "-c", fit], env=environment, capture_output=True, check=True
    )
    assert b"thunk_emitter" in log.stderr
    assert b"as a call thunk" not in log.stderr
