import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jelicit as je
from jelicit import readers
from jelicit.cli import main
from tests.cli.conftest import EXAMPLES


@pytest.fixture(scope="module")
def saved_fit(tmp_path_factory):
    path = tmp_path_factory.mktemp("bliss") / "fit.nc"
    assert main(["bliss", str(EXAMPLES / "curves.csv"), "--out", str(path)]) == 0
    return path


def test_the_example_finds_its_three_steps(saved_fit):
    np.testing.assert_allclose(
        je.load(saved_fit).support(), [(0.1, 0.3), (0.45, 0.55), (0.8, 0.95)], atol=0.051
    )


def test_experts_are_weighed_with_their_dependence(run):
    result = run(
        "bliss", "curves.csv", "--experts", "pseudo_data.csv", "--dependence", "dependence.csv",
        "--json",
    )  # fmt: skip
    assert (result.status, result.err, result.json["converged"]) == (0, "", True)
    weights = {expert["name"]: expert["weight"] for expert in result.json["experts"]}
    assert weights == pytest.approx({"simulated 1": 8 * 0.8 / 1.3, "simulated 2": 8 * 0.5 / 1.3})


def test_an_unconverged_fit_is_written_and_reported(run):
    result = run("bliss", "curves.csv", "--max-draws", 20, "--out", "fit.nc")
    assert result.status == 3
    assert "NOT CONVERGED" in result.out
    assert "--max-draws" in result.err
    predicted = run("predict", "fit.nc", "new_curves.csv", "--json")
    assert (predicted.status, len(predicted.json)) == (3, 5)
    assert "did not converge" in predicted.err


def test_names_and_scalars_carry_to_pseudo_data_and_predictions(run):
    for name in ("curves.csv", "pseudo_data.csv", "new_curves.csv"):
        table = pd.read_csv(name).assign(dose=lambda table: np.arange(len(table)) % 3)
        if "y" in table:
            table["yield"] = table.pop("y") + 2 * table["dose"]
        table.to_csv(f"dosed_{name}", index=False)
    options = ("--response", "yield", "--scalars", "dose", "--json", "--out", "fit.nc")
    result = run("bliss", "dosed_curves.csv", "--experts", "dosed_pseudo_data.csv", *options)
    assert result.json["scalars"]["dose"]["median"] == pytest.approx(2, abs=0.1)
    assert len(run("predict", "fit.nc", "dosed_new_curves.csv", "--json").json) == 5
    run("predict", "fit.nc", "new_curves.csv").assert_refused("new_curves.csv", "'dose'")


def test_predictions_are_the_librarys(run, saved_fit):
    x = readers.read_curves("new_curves.csv", with_response=False).x
    expected = je.load(saved_fit).predict_intervals(x, level=0.8)
    found = pd.DataFrame(run("predict", saved_fit, "new_curves.csv", "--level", 0.8, "--json").json)
    assert found.pop("id").tolist() == ["s81", "s82", "s83", "s84", "s85"]
    pd.testing.assert_frame_equal(found, expected)
    assert run("predict", saved_fit, "new_curves.csv").out.split()[:2] == ["id", "mean"]


def test_predictions_do_not_depend_on_the_layout(run, saved_fit):
    wide = pd.read_csv("new_curves.csv").replace("s81", "=s81")
    wide.melt("id", var_name="t").to_csv("long.csv", index=False)
    np.save("bare.npy", wide.iloc[:, :0:-1])
    expected = [row["mean"] for row in run("predict", saved_fit, "new_curves.csv", "--json").json]
    assert run("predict", saved_fit, "long.csv", "--out", "out.csv").out == ""
    rows = list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert rows[0]["id"] == "'=s81"
    assert [float(row["mean"]) for row in rows] == pytest.approx(expected)
    run("predict", saved_fit, "bare.npy").assert_refused("only numbered", "--grid")
    bare = run("predict", saved_fit, "bare.npy", "--grid", "1,0", "--json").json
    assert [row["mean"] for row in bare] == pytest.approx(expected)


def test_predict_refuses_what_it_cannot_use(run, saved_fit):
    Path("short.csv").write_text("0,0.25,0.5\n1,2,3\n")
    run("predict", saved_fit, "short.csv").assert_refused("short.csv", "grid")
    run("predict", saved_fit, "new_curves.csv", "--level", 95).assert_refused("--level")
    run("predict", "curves.csv", "new_curves.csv").assert_refused("curves.csv")
    run("predict", "absent.nc", "new_curves.csv").assert_refused("absent.nc")
    Path("cut.nc").write_bytes(saved_fit.read_bytes()[:5000])
    run("predict", "cut.nc", "new_curves.csv").assert_refused("cut.nc", "damaged")
    je.Dirichlet([1, 2]).save("prior.json")
    run("predict", "prior.json", "new_curves.csv").assert_refused("not a Bliss fit")


def test_a_fit_from_a_newer_release_is_refused(run, saved_fit):
    import h5py

    Path("newer.nc").write_bytes(saved_fit.read_bytes())
    with h5py.File("newer.nc", "r+") as file:
        file.attrs["format_version"] = 99
    run("predict", "newer.nc", "new_curves.csv").assert_refused("version 99", "upgrade")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--dependence", "0.5"], ["--experts"]),
        (["--experts", "pseudo_data.csv", "--dependence", "1.5"], ["from 0 to 1"]),
        (["--experts", "pseudo_data.csv", "--dependence", "-0.5"], ["from 0 to 1"]),
        (["--experts", "curves.csv"], ["curves.csv, line 1", "certainty"]),
        (["--n-intervals", "0"], ["n_intervals"]),
        (["--out", "absent/fit.nc"], ["Cannot write absent/fit.nc"]),
        (["--out", "./curves.csv"], ["also an input"]),
    ],
)
def test_bad_options_get_one_line(options, words, run):
    run("bliss", "curves.csv", *options).assert_refused(*words)


def test_bad_data_leave_an_earlier_fit_alone(run):
    Path("fit.nc").write_text("earlier")
    Path("flat.csv").write_text("y,1,2\n5,1,2\n5,3,4\n5,0,1\n")
    run("bliss", "flat.csv", "--out", "fit.nc").assert_refused("flat.csv", "5 on every row")
    assert Path("fit.nc").read_text() == "earlier"


def test_too_fine_a_grid_is_refused(run):
    np.save("fine.npy", np.random.default_rng(0).normal(size=(5, 9001)))
    result = run("bliss", "fine.npy", "--response", 1, "--grid", "0,1")
    result.assert_refused("fine.npy", "9,000 grid points", "GB")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gasoline", "tecator", "bliss_data1"])
def test_real_spectra_converge(name, run, shared):
    result = run("bliss", shared / "data" / "curves" / f"{name}.csv", "--json")
    assert (result.status, result.json["converged"]) == (0, True)


def test_rows_are_saved_only_on_request(run, saved_fit):
    assert je.load(saved_fit).rows is None
    assert run("bliss", "curves.csv", "--out", "fit.nc", "--keep-rows").status == 0
    assert je.load("fit.nc").rows.shape == (80, 42)
    run("bliss", "curves.csv", "--keep-rows").assert_refused("--out")


def test_a_far_curve_is_named_by_its_identifier(run, saved_fit):
    table = pd.read_csv("new_curves.csv")
    table.iloc[2, 1:] *= 100
    table.to_csv("far.csv", index=False)
    result = run("predict", saved_fit, "far.csv", "--report", "far.html")
    assert (result.status, result.err.count("\n")) == (0, 1)
    assert "Curve s83 is" in result.err
    assert "extrapolation" in Path("far.html").read_text()


def test_what_is_known_reaches_the_fit(run):
    known = ("--sigma-range", 0.1, 0.5, "--length-range", 0.05, 0.3, "--expert-level", "shared")
    found = run("bliss", "curves.csv", "--json", *known).json
    assert (found["sigma_range"], found["length_ranges"]) == ([0.1, 0.5], [[0.05, 0.3]])
    assert found["expert_level"] == "shared"


def test_the_report_uses_the_files_names(run):
    long = pd.read_csv("curves.csv").melt(["id", "y"], var_name="week", value_name="moisture")
    long.rename(columns={"y": "harvest"}).to_csv("long.csv", index=False)
    assert run("bliss", "long.csv", "--response", "harvest", "--report", "out.html").status == 0
    assert "positive for week from" in Path("out.html").read_text()
    stream = readers.open_curves("long.csv", response="harvest")
    assert (stream.grid_name, stream.curve_name) == ("week", "moisture")


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("day_1,day_2", ("day", None)),
        ("900 nm,902 nm", ("nm", None)),
        ("cca_1,cca_2", (None, "cca")),
        ("X900,X902", (None, None)),
    ],
)
def test_wide_headers_name_the_axes(header, names, tmp_path):
    (tmp_path / "wide.csv").write_text(f"y,{header}\n1,2,3\n2,5,4\n")
    stream = readers.open_curves(tmp_path / "wide.csv")
    assert (stream.grid_name, stream.curve_name) == names


def test_beliefs_are_given_on_the_command_line(run):
    beliefs = ("--belief", 0.1, 0.3, 0.5, 0.6, 0.7, "--belief", 0.8, 0.95, -0.3, -0.2, -0.1)
    found = run("bliss", "curves.csv", "--json", *beliefs).json["experts"]
    assert [(one["name"], one["n_beliefs"]) for one in found] == [("Belief 1", 1), ("Belief 2", 1)]
    run("bliss", "curves.csv", "--belief", 0.1, 0.3, 3, 2, 1).assert_refused("three increasing")
