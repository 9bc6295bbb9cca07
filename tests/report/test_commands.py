import subprocess
import sys
from pathlib import Path

import pytest

from tests.report.conftest import Read

PANEL = """expert,category,q25,q50,q75
<b>A</b>,$x$,50,55,60
<b>A</b>,Rest,40,45,50
B,Rest,20,30,40
B,$x$,60,70,80
C,$x$,50,50,50
C,Rest,40,45,50
"""


def test_dirichlet_reports_every_expert_in_the_files_units(run, tmp_path):
    (tmp_path / "panel.csv").write_text(PANEL)
    command = ("dirichlet", tmp_path / "panel.csv", "--pool", "log", "--json")
    result = run(*command, "--report", "out.html")
    assert (result.status, result.json) == (0, run(*command).json)
    read = Read(Path("out.html"))
    assert read.parts[2] == "3 sets of proportions: 2 adequate, 1 failed."
    assert {"<b>A</b>", "$x$", "60, 70, 80\N{NO-BREAK SPACE}%"} <= set(read.parts)
    assert f"{result.json[-1]['concentration'][0]:.4g}" in read.parts
    assert "panel.csv, line 6" in read.text
    assert str(tmp_path) not in read.text


def test_fit_reports_the_pool_that_it_prints(run):
    options = ("--families", "gamma", "--pool", "linear", "--json", "--report", "out.html")
    pool = run("fit", "hospital_stay.csv", *options).json[-1]
    median = pool["quantiles"]["50%"]
    assert f"pool of Days in hospital has median {median:.4g}," in Read(Path("out.html")).text


@pytest.mark.parametrize("command", ["fit", "dirichlet"])
def test_a_file_with_nothing_to_fit_still_gets_its_reasons(run, command):
    Path("gaps.csv").write_text("category,q25,q50,q75\na,0.5,0.5,0.5\nb,0.5,0.5,0.5\n")
    assert run(command, "gaps.csv", "--report", "out.html").status == 1
    assert "every quantile is 0.5" in Read(Path("out.html")).text


def test_bliss_and_predict_report_what_they_print(run):
    options = (
        "--experts",
        "pseudo_data.csv",
        "--min-ess",
        100,
        "--chains",
        2,
        "--out",
        "fit.nc",
        "--json",
    )
    found = run("bliss", "curves.csv", *options, "--report", "fit.html").json
    read = Read(Path("fit.html"))
    window = found["windows"][0]
    assert read.parts[2].startswith("P(any effect) > 0.99")
    assert f"positive for t from {window['start']:.2g} to {window['stop']:.2g}" in read.parts[3]
    assert {"Conflict", "simulated 2", f"{found['sigma']['median']:.4g}"} <= set(read.parts)
    assert read.images == 8
    rows = run("predict", "fit.nc", "new_curves.csv", "--json", "--report", "new.html").json
    assert {f"{row['upper']:.6g}" for row in rows} <= set(Read(Path("new.html")).parts)


@pytest.mark.parametrize("command", [["dirichlet"], ["fit"], ["bliss"], ["predict", "fit.nc"]])
def test_the_path_is_checked_before_the_input_is_read(run, command):
    Path("bad.csv").write_text("not a table")
    run(*command, "bad.csv", "--report", "missing/out.html").assert_refused("Cannot write")
    run(*command, "bad.csv", "--report", "bad.csv").assert_refused("also an input")
    run(*command, "bad.csv", "--report", "a", "--out", "./a").assert_refused("its own file")


def test_matplotlib_loads_only_for_a_report_and_pyplot_never(run, tmp_path):
    script = """
import sys
from jelicit.cli import main
command = ["fit", "hospital_stay.csv", "--families", "normal"]
assert main(command) == 0
assert not {"matplotlib", "jinja2"} & set(sys.modules)
assert main([*command, "--report", "out.html"]) == 0
assert "matplotlib" in sys.modules and "matplotlib.pyplot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120, capture_output=True)
    assert (tmp_path / "out.html").exists()
