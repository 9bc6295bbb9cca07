import csv
from pathlib import Path

import pytest
from scipy import stats

Z = stats.norm.ppf(0.95)
NORMALS = f"expert,q05,q50,q95\nA,{10 - Z},10,{10 + Z}\nB,{14 - Z},14,{14 + Z}\n"


@pytest.fixture
def normals(run):
    Path("normals.csv").write_text(NORMALS)
    return Path("normals.csv")


def test_known_distributions_are_recovered(run, normals):
    first, second = run("fit", normals, "--quantiles", "0.25", "--json").json
    assert (first["expert"], first["best"], first["lower"]) == ("A", "normal", None)
    assert second["parameters"] == pytest.approx({"mean": 14, "sd": 1})
    assert second["quantiles"] == pytest.approx({"25%": stats.norm.ppf(0.25, 14)})
    assert set(first["fits"]) == {"normal", "t", "skewnormal", "quantile"}


def test_limits_come_from_the_file_or_the_options(run):
    first = run("fit", "hospital_stay.csv", "--json").json[0]
    assert (first["lower"], first["upper"], len(first["fits"])) == (0, 60, 13)
    options = ("--lower", -1, "--families", "gamma", "--json")
    first = run("fit", "hospital_stay.csv", *options).json[0]
    assert (first["lower"], first["upper"], list(first["fits"])) == (-1, 60, ["gamma"])
    assert "simulated 2, Days in hospital: the best" in run("fit", "hospital_stay.csv").out


def test_pools(run, normals):
    options = ("--weights", "B=3,A=1", "--quantiles", "0.5", "--json")
    geometric = run("fit", normals, "--pool", "log", *options).json[-1]
    assert geometric["quantiles"]["50%"] == pytest.approx(13, abs=1e-4)
    median = run("fit", normals, "--pool", "linear", *options).json[-1]["quantiles"]["50%"]
    assert stats.norm.cdf(median, [10, 14]) @ [0.25, 0.75] == pytest.approx(0.5)
    assert "linear pool of 2" in run("fit", normals, "--pool", "linear").out


def test_percentages_are_not_pooled_with_fractions(run, normals):
    normals.write_text("expert,q05,q50,q95\nA,10%,20%,30%\nB,0.1,0.2,0.3\n")
    run("fit", normals, "--pool", "linear").assert_refused("line 3", "use one scale")


def test_a_value_beyond_a_limit_is_a_fault_of_that_expert_alone(run, normals):
    result = run("fit", normals, "--lower", 9, "--families", "normal", "--json", "--out", "a.csv")
    assert [found["best"] for found in result.json] == [None, "normal"]
    assert result.status == 1
    assert "normals.csv, line 2: A: the value 8.35514637305 lies outside" in result.err
    failed, fitted = csv.DictReader(Path("a.csv").read_text().splitlines())
    assert (failed["family"], failed["50%"], fitted["error"]) == ("failed", "", "")
    assert float(fitted["50%"]) == pytest.approx(14)


def test_chips_in_one_bin_say_what_to_ask_next(run, normals):
    normals.write_text(",(0-1],(1-2],(2-3]\nA,0,9,0\n")
    run("fit", normals, "--families", "normal").assert_refused("line 2: A", "narrower bins")


@pytest.mark.parametrize(
    ("options", "word"),
    [
        (["--families", "cauchy"], "no family 'cauchy'"),
        (["--quantiles", "5,50"], "--quantiles"),
        (["--lower", 3, "--upper", 2], "--lower"),
    ],
)
def test_bad_options_get_one_line(options, word, run, normals):
    run("fit", normals, *options).assert_refused(word)


@pytest.mark.parametrize(
    ("name", "probs", "fitted", "total"),
    [
        ("shelf_layout_probs", None, 2, 2),
        ("shelf_layout_quartiles", None, 2, 2),
        ("shelf_layout_chips", None, 2, 2),
        ("tristan_proportions", None, 180, 180),
        ("modcmfitr_example", "0.025,0.5,0.975", 6, 6),
        ("elicitr_four_point_synthetic", "0.05,0.5,0.95", 12, 18),
        ("replicats_idea_three_point", "0.05,0.5,0.95", 1246, 1250),
    ],
)
def test_real_tables(name, probs, fitted, total, run, shared):
    path = shared / "data" / "judgements" / f"{name}.csv"
    result = run(
        "fit", path, "--families", "normal", "--json", *(["--probs", probs] if probs else [])
    )
    assert (result.status, len(result.json)) == (0, total)
    assert sum(found["error"] is None for found in result.json) == fitted


def test_the_default_keeps_a_skewed_tail_that_shelfs_loss_gives_up(run, normals):
    normals.write_text("expert,q05,q50,q95\nA,40,50,400\n")
    tails, shelf = (
        run("fit", normals, "--lower", 0, "--json", *loss).json[0]["quantiles"]["95%"]
        for loss in ([], ["--loss", "shelf"])
    )
    assert (tails, shelf) == (pytest.approx(400), pytest.approx(63, abs=1))


@pytest.mark.parametrize(
    "values",
    [(2031, 2032, 2033), (0.99997, 0.99998, 0.99999), (1700000100, 1700000200, 1700000300)],
)
def test_a_row_has_the_digits_that_tell_its_numbers_apart(values, run, normals):
    normals.write_text("expert,q05,q50,q95\nA,{},{},{}\n".format(*values))
    rows = run("fit", normals).out.replace(",", "").splitlines()
    row = next(row for row in rows if row.split()[:1] == ["normal"])
    assert [value for value in values if str(value) not in row] == []
