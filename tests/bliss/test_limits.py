"""How a run ends, what it says of itself, and on which device it is made."""

from dataclasses import replace

import jax
import numpy as np
import pytest

import jelicit as je
from jelicit._runtime import chunks, devices
from jelicit.bliss import Diagnostics, fit_bliss_many, simulate, summarise
from jelicit.bliss._posterior.convergence import Look, probe_rows
from jelicit.bliss._sampler import budget, drivers, run


def test_the_default_budget_ends_a_run_reproducibly(data, monkeypatch, tmp_path):
    monkeypatch.setattr(budget, "_SECONDS_A_CHAIN", 0.4)
    first, second = (je.fit_bliss(*data[:3], min_ess=10_000) for _ in range(2))
    assert (first.record.ending, first.converged) == ("budget", False)
    assert 1000 < first.record.iterations < 2000
    assert np.array_equal(first.beta_draws, second.beta_draws)
    assert "budget of work ran out. A longer run should do: set max_draws" in first.summary()
    first.save(tmp_path / "fit.nc")
    assert je.load(tmp_path / "fit.nc").summary() == first.summary()
    assert je.fit_bliss(*data[:3], min_ess=10**6, max_draws=2500).record.iterations == 2500


def test_a_hopeless_run_stops_early(data, monkeypatch):
    monkeypatch.setattr(budget, "_SECONDS_A_CHAIN", 5.0)
    post = je.fit_bliss(*data[:3], min_ess=10**6)
    assert (post.record.ending, post.record.iterations) == ("hopeless", 8000)


def test_max_seconds_follows_the_clock(data, post, monkeypatch):
    clock, real = [0.0], drivers._answer

    def a_millisecond_an_iteration(requests, *rest):
        clock[0] += requests[0].draws * requests[0].thin / 1000
        return real(requests, *rest)

    monkeypatch.setattr(drivers, "_answer", a_millisecond_an_iteration)
    monkeypatch.setattr(budget, "monotonic", lambda: clock[0])
    short = je.fit_bliss(*data[:3], min_ess=10**6, max_seconds=2.5)
    assert short.record.ending == "max_seconds"
    assert 2.2 < clock[0] <= 2.5
    assert je.fit_bliss(*data[:3], max_seconds=1e-6).record.iterations == 100


def test_ctrl_c_keeps_the_last_finished_round(data, post, monkeypatch):
    real = drivers._answer

    def interrupted_after(iterations):
        def answer(requests, *rest):
            if requests[0].chains.i[0] >= run.WARMUP + iterations:
                raise KeyboardInterrupt
            return real(requests, *rest)

        monkeypatch.setattr(drivers, "_answer", answer)

    interrupted_after(1000)
    with pytest.warns(UserWarning, match="Interrupted"):
        kept = je.fit_bliss(*data[:3], min_ess=10**5)
    assert (kept.record.ending, kept.record.iterations) == ("interrupt", 1000)
    assert np.array_equal(kept.beta_draws, post.beta_draws)
    with pytest.raises(KeyboardInterrupt):
        list(fit_bliss_many([{"x": summarise(*data[:3]), "min_ess": 10**5}]))
    interrupted_after(0)
    with pytest.raises(KeyboardInterrupt):
        je.fit_bliss(*data[:3])


@pytest.mark.parametrize(
    ("rhat", "fixed", "remedy"),
    [
        (1.02, False, "set max_draws to 30000"),
        (1.5, True, "n_intervals at auto"),
        (1.5, False, "raise chains"),
    ],
)
def test_each_quantity_has_its_own_verdict(post, rhat, fixed, remedy):
    worse = post.diagnostics.rhat["beta"].copy()
    worse[[4, 5, 6, 30]] = rhat
    diagnostics = Diagnostics(post.diagnostics.rhat | {"beta": worse}, post.diagnostics.ess, 400)
    record = replace(post.record, iterations=8000, ending="budget", count_is_fixed=fixed)
    split = replace(post, diagnostics=diagnostics, record=record)
    findings, grid = split.to_dict(), post.grid
    assert findings["converged_by_quantity"] == {"beta": False, "fitted": True, "sigma": True}
    assert findings["disagreements"] == {"x": [(grid[4], grid[6]), (grid[30], grid[30])]}
    for words in ("Predictions: converged", "within 0.10256 to 0.15385, 0.76923.", remedy):
        assert words in split.summary()


def test_diagnostics_on_the_device_equal_the_hosts(data, post, float64):
    there = Look(post.draws, probe_rows(summarise(*data[:3])), 400, on_gpu=True).whole
    for name in ("beta", "fitted", "sigma"):
        assert there.rhat[name] == pytest.approx(post.diagnostics.rhat[name], 1e-6, nan_ok=True)
        assert there.ess[name] == pytest.approx(post.diagnostics.ess[name], 1e-3, nan_ok=True)


def test_cross_products_on_the_device_equal_the_hosts(as_if_gpu):
    x, y, grid, *_ = simulate(5000, 30)
    x[4000, 7] = np.nan
    batches = [(x[start : start + 1300], y[start : start + 1300]) for start in range(0, 5000, 1300)]
    ours, theirs = (summarise(batches, grid=grid, device=device) for device in ("gpu", "cpu"))
    assert (ours.n, ours.n_gaps) == (5000, 1)
    assert ours.moments.products() == pytest.approx(theirs.moments.products())


def test_auto_takes_a_gpu_for_work_that_the_cores_would_take_longer(monkeypatch):
    assert not devices.gpu_pays(1e-3, 1000, 3e-3)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    for cores, expected in [(2, True), (64, False)]:
        monkeypatch.setattr(devices, "core_count", lambda cores=cores: cores)
        assert devices.gpu_pays(2e-4, 64, 3e-3) is expected


@pytest.mark.parametrize("rows", [8192, 8193, 65_537, (1 << 20) + 1])
def test_padding_on_a_gpu_is_under_twice_the_work(rows, as_if_gpu):
    lengths = []
    chunks.map_chunks(lambda chunk: lengths.append(len(chunk)) or chunk, np.zeros(rows))
    assert rows <= sum(lengths) < 2 * rows


@pytest.mark.slow
def test_designs_go_to_the_device_once_in_batches_of_bounded_bytes(as_if_gpu, monkeypatch):
    uploads, real = [], jax.device_put

    def counted(tree, *args, **options):
        if isinstance(tree, je.bliss.Design):
            uploads.append(len(tree.usable))
        return real(tree, *args, **options)

    monkeypatch.setattr(jax, "device_put", counted)
    monkeypatch.setattr(drivers, "MOST_BYTES", 1)
    monkeypatch.setattr(drivers, "core_count", lambda: 2)
    sets = [simulate(60, 20, seed=seed) for seed in range(4)]
    cases = [{"x": one.x, "y": one.y, "grid": one.grid, "n_intervals": 2} for one in sets]
    posts = list(fit_bliss_many(cases, max_draws=500, **as_if_gpu))
    assert uploads == [2, 2]
    for case, post in zip(cases, posts, strict=True):
        assert post.record.device == "gpu"
        expected = je.fit_bliss(**case, min_ess=3000, device="cpu").support_probability
        assert post.support_probability == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"device": "tpu"}, "use 'auto', 'cpu' or 'gpu'"),
        ({"max_seconds": 0}, "seconds above 0"),
        ({"device": "gpu"}, "`cuda` extra"),
    ],
)
def test_bad_limits_and_devices_are_explained(data, options, message, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "cpu")
    with pytest.raises(je.JelicitError, match=message):
        je.fit_bliss(*data[:3], **options)
