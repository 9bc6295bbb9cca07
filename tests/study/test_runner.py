"""The summary does not depend on how the work is divided, interrupted or resumed."""

import json
import os
import socket
import subprocess
import sys
import threading
import time

import distributed
import pandas as pd
import pytest

import jelicit as je
from jelicit.cli import main
from jelicit.study import _workers

TOML = "truth = [17, 9, 5]\nnoise = 0.05\nreplicates = {}\n[factors]\nrounding = [0.01, 0.1]\n"


def parts(folder):
    return sorted(folder.glob("parts/*.json"))


def wait_for(condition):
    deadline = time.monotonic() + 400
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.fixture
def computed(monkeypatch):
    """The parts that are computed in this process."""
    seen, compute = [], _workers.compute
    monkeypatch.setattr(_workers, "compute", lambda job: seen.append(job.part) or compute(job))
    return seen


@pytest.fixture
def launch(tmp_path_factory):
    """Start `jelicit study` in a process of its own."""
    cache = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path_factory.getbasetemp() / "compiled")}

    def launch(folder, replicates, **environment):
        (folder / "study.toml").write_text(TOML.format(replicates))
        command = [sys.executable, "-m", "jelicit", "study", "study.toml", "--out", "out"]
        return subprocess.Popen(command, cwd=folder, env=cache | os.environ | environment)

    return launch


def test_a_run_resumes_with_only_what_is_missing(config, result, assert_same, computed, tmp_path):
    je.run_study(config, tmp_path)
    lost, damaged, *kept = parts(tmp_path)
    lost.unlink()
    damaged.write_text(damaged.read_text()[:100])
    computed.clear()
    assert_same(je.run_study(config | {"title": "A new title"}, tmp_path))
    assert (len(computed), len(kept)) == (2, 2)
    assert_same(je.load(tmp_path))
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "summary.csv"), result.summary)

    with pytest.raises(je.JelicitError, match="not kept"):
        je.load(tmp_path).replicates()
    je.run_study(config, tmp_path, keep_replicates=True)
    pd.testing.assert_frame_equal(je.load(tmp_path).replicates(), result.replicates())


def test_another_study_is_not_mixed_in(config, tmp_path):
    small = config | {"replicates": 2}
    je.run_study(small, tmp_path)
    before = (tmp_path / "summary.csv").read_bytes()
    for change in [{"seed": 1}, {"noise": 0.04}, {"factors": {"rounding": [0.1, 0.01]}}]:
        with pytest.raises(je.JelicitError, match=f"other {next(iter(change))}"):
            je.run_study(small | change, tmp_path)

    record = json.loads((tmp_path / "study.json").read_text())
    assert record["config"]["seed"] == 0
    record["versions"]["jax"] = "0.1"
    (tmp_path / "study.json").write_text(json.dumps(record))
    with pytest.raises(je.JelicitError, match=r"began with 0\.1"):
        je.run_study(small, tmp_path)
    (tmp_path / "study.json").unlink()
    with pytest.raises(je.JelicitError, match="no record"):
        je.run_study(small, tmp_path)
    assert (tmp_path / "summary.csv").read_bytes() == before


def test_the_command_writes_a_summary_whose_labels_stay_text(tmp_path, capsys):
    file, out = tmp_path / "study.toml", tmp_path / "new" / "out"
    file.write_text("truth = [17, 9, 5]\nreplicates = 9\n[factors.error]\n'=1+1' = {noise = 0.1}")
    assert main(["study", str(file), "--out", str(out)]) == 0
    assert "KL divergence" in capsys.readouterr().out
    assert set(pd.read_csv(out / "summary.csv").error) == {"'=1+1"}
    assert main(["study", str(file), "--out", str(out), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["factors"] == {"error": ["=1+1"]}
    assert je.load(out / "summary.json").table("kl").index.tolist() == ["=1+1"]
    for report in (file, out / "summary.csv", tmp_path / "absent" / "page.html"):
        assert main(["study", str(file), "--out", str(out), "--report", str(report)]) == 1
    assert main(["study", str(file), "--out", str(file)]) == 1
    assert "Cannot make the folder" in capsys.readouterr().err


def cluster_of_two(**options):
    return distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        protocol="tcp",
        dashboard_address="127.0.0.1:0",
        **options,
    )


def test_a_cluster_gives_the_same_summary(config, assert_same):
    with cluster_of_two(processes=False) as cluster:
        assert_same(je.run_study(config, client=cluster.scheduler_address))


def test_an_absent_scheduler_is_named(config, monkeypatch, tmp_path):
    monkeypatch.setattr(_workers, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(je.JelicitError, match="start `dask scheduler`"):
            je.run_study(config, tmp_path, client=f"tcp://127.0.0.1:{unused.getsockname()[1]}")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_same_summary(config, assert_same, tmp_path):
    config = config | {"replicates": 100_000}
    with cluster_of_two(processes=True) as cluster, cluster.get_client() as client:
        victim, at_death = next(iter(cluster.workers.values())), []

        def kill():
            wait_for(lambda: len(parts(tmp_path)) >= 8)
            victim.status = type(victim.status).closing_gracefully  # so that it is not restarted
            os.kill(victim.pid, 9)
            at_death.append(len(parts(tmp_path)))

        killer = threading.Thread(target=kill, daemon=True)
        killer.start()
        found = je.run_study(config, tmp_path, client=client)
        killer.join()
        assert len(client.nthreads()) == 1
    assert at_death[0] < len(parts(tmp_path))
    assert_same(found, je.run_study(config))


@pytest.mark.slow
def test_a_killed_run_resumes(config, assert_same, launch, tmp_path):
    with launch(tmp_path, 100_000) as process:
        try:
            wait_for(lambda: len(parts(tmp_path / "out")) >= 8 or process.poll() is not None)
        finally:
            process.kill()
    saved = {part: part.stat().st_mtime_ns for part in parts(tmp_path / "out")}
    with pytest.raises(je.JelicitError, match="no finished study"):
        je.load(tmp_path / "out")
    assert launch(tmp_path, 100_000).wait(400) == 0
    assert 8 <= len(saved) < len(parts(tmp_path / "out"))
    assert saved == {part: part.stat().st_mtime_ns for part in saved}
    assert_same(je.load(tmp_path / "out"), je.run_study(config | {"replicates": 100_000}))


@pytest.mark.slow
def test_two_devices_give_the_same_summary(assert_same, launch, tmp_path):
    assert launch(tmp_path, 5000, JAX_NUM_CPU_DEVICES="2", JAX_PLATFORMS="cpu").wait(400) == 0
    assert json.loads((tmp_path / "out" / "study.json").read_text())["part_size"] == 2 * 4096
    assert_same(je.load(tmp_path / "out"))


@pytest.mark.slow
def test_the_chunk_size_changes_nothing(config, assert_same):
    assert_same(je.run_study(config, chunk_size=333))
