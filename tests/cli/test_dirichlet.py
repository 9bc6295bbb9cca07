import csv
from pathlib import Path

import numpy as np
import pytest

PAPER = [16.622, 8.962, 4.798]
PANEL = """expert,category,q25,q50,q75
A,Good,0.50,0.55,0.60
A,Sequel,0.22,0.30,0.35
A,Dead,0.11,0.15,0.20
B,Dead,5,10,20
B,Good,40,60,70
B,Sequel,20,30,45
"""


@pytest.fixture
def panel(run):
    Path("panel.csv").write_text(PANEL)
    return Path("panel.csv")


def test_the_papers_example(run):
    (found,) = run("dirichlet", "intensive_care.csv", "--json").json
    assert found["categories"] == ["Good outcome", "Sequel", "Dead"]
    assert found["concentration"] == pytest.approx(PAPER, abs=1e-3)
    assert (found["n"], found["verdict"]) == (pytest.approx(30.382, abs=1e-3), "adequate")
    assert [row["elicited"] for row in found["feedback"][3:6]] == [0.22, 0.3, 0.35]
    shown = run("dirichlet", "intensive_care.csv")
    assert (shown.status, shown.err) == (0, "")
    assert "Dirichlet(16.62, 8.962, 4.798)" in shown.out
    assert "Verdict: adequate" in shown.out


@pytest.mark.parametrize(("rule", "n"), [("min", 20.936), ("max", 45.298), ("25", 25)])
def test_n_is_a_rule_or_a_number(rule, n, run):
    (found,) = run("dirichlet", "intensive_care.csv", "--n", rule, "--json").json
    assert found["n"] == pytest.approx(n, abs=0.1)


def test_means_can_be_left_unadjusted(run):
    (found,) = run("dirichlet", "intensive_care.csv", "--no-adjust-means", "--json").json
    assert sum(found["concentration"]) == pytest.approx(found["n"])
    assert found["n"] == pytest.approx(found["n_by_rule"]["opt"] * found["mean_sum"])


def test_a_faulty_expert_is_named_and_spoils_no_other(run, panel):
    panel.write_text(PANEL.replace("40,60,70", "40,30,70"))
    result = run("dirichlet", panel, "--json")
    good, bad = result.json
    assert good["concentration"] == pytest.approx(PAPER, abs=1e-3)
    assert (bad["expert"], bad["verdict"], bad["concentration"]) == ("B", "failed", None)
    assert result.status == 1
    assert result.err == f"jelicit: {bad['error']}\n"
    assert "panel.csv, line 6, column 'q50'" in result.err


def test_an_expert_without_uncertainty_is_a_finding(run, panel):
    panel.write_text(PANEL.replace("40,60,70", "60,60,60"))
    result = run("dirichlet", panel, "--json")
    assert [found["verdict"] for found in result.json] == ["adequate", "failed"]
    assert result.status == 0
    assert "panel.csv, line 6: B, Good: every quantile is 0.6" in result.err


def test_each_expert_gets_their_own_feedback(run, panel):
    _, second = run("dirichlet", panel, "--json").json
    elicited = {(row["category"], row["prob"]): row["elicited"] for row in second["feedback"]}
    assert (len(elicited), elicited["Dead", 0.75]) == (9, 0.2)
    assert second["categories"][np.argmax(second["concentration"])] == "Good"


@pytest.mark.parametrize("method", ["linear", "nearest", "log"])
def test_pools_are_weighted_by_name(method, run, panel):
    arguments = ("dirichlet", panel, "--pool", method, "--weights", "B=1,A=3")
    a, b, pooled = run(*arguments, "--json").json
    field = "concentration" if method == "log" else "mean"
    expected = np.average([a[field], b[field]], axis=0, weights=[3, 1])
    assert pooled[field] == pytest.approx(expected, abs=0.02 if method == "nearest" else 1e-9)
    assert (
        f"{'logarithmic' if method == 'log' else method} pool of 2 experts" in run(*arguments).out
    )


def test_the_verdict_can_be_simulated(run):
    (found,) = run("dirichlet", "intensive_care.csv", "--simulations", 199, "--json").json
    assert 200 * found["p_value"] == pytest.approx(round(200 * found["p_value"]))
    assert found["verdict"] == "adequate"


def test_the_generalised_dirichlet_is_shown_beside_the_dirichlet(run):
    (found,) = run("dirichlet", "intensive_care.csv", "--generalised", "--json").json
    assert found["generalised"]["ssq"] < found["ssq"]
    assert sorted(found["generalised"]["order"]) == sorted(found["categories"])
    assert "Generalised Dirichlet" in run("dirichlet", "intensive_care.csv", "--generalised").out


def test_labels_in_csv_do_not_become_formulas(run, panel):
    text = PANEL.replace("A,", "=1+1,").replace("B,", "@B,").replace("Dead", "-dead;+2")
    panel.write_text(text)
    assert run("dirichlet", panel, "--pool", "log", "--out", "out.csv").status == 0
    rows = list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert [row["expert"] for row in rows[::3]] == ["'=1+1", "'@B", ""]
    assert rows[2]["category"] == "'-dead;'+2"
    assert [float(row["concentration"]) for row in rows[:3]] == pytest.approx(PAPER, abs=1e-3)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--n", "best"], ["no rule 'best'"]),
        (["--weights", "A=1,B=1"], ["--pool"]),
        (["--pool", "log", "--weights", "A=1"], ["leaves out 'B'"]),
        (["--pool", "log", "--weights", "A=1,B=1,C=1"], ["'C'"]),
        (["--pool", "log", "--weights", "1,2"], ["NAME=NUMBER"]),
        (["--pool", "log", "--weights", "A=0,B=0"], ["above 0"]),
        (["--probs", "0.05,0.5,0.95"], ["panel.csv, line 1", "contradicts"]),
    ],
)
def test_bad_options_get_one_line(options, words, run, panel):
    run("dirichlet", panel, *options).assert_refused(*words)


def test_experts_with_other_categories_are_not_pooled(run, panel):
    panel.write_text(PANEL.replace("B,Dead", "B,Died"))
    run("dirichlet", panel, "--pool", "log").assert_refused("line 5", "other categories")


def test_real_panels(run, shared):
    folder = shared / "data" / "judgements"
    result = run("dirichlet", folder / "tristan_proportions.csv", "--json")
    assert (result.status, result.err, len(result.json)) == (0, "", 72)
    for found in result.json:
        assert found["verdict"] in ("adequate", "review", "inadequate")
        assert sum(found["concentration"]) == pytest.approx(found["n"])
    assert "72 sets: " in run("dirichlet", folder / "tristan_proportions.csv").out
    unstated = folder / "modcmfitr_example.csv"
    run("dirichlet", unstated).assert_refused("'LL', 'MED', 'UL'", "--probs")
    assert len(run("dirichlet", unstated, "--probs", "2.5%,50%,97.5%", "--json").json) == 2


SKEWED = """expert,category,q05,q50,q95
A,a,0.02,0.10,0.50
A,b,0.25,0.30,0.35
A,c,0.15,0.58,0.70
B,a,0.55,0.60,0.70
B,b,0.55,0.60,0.70
B,c,0.01,0.05,0.20
"""


def test_a_poor_verdict_offers_the_tilted_dirichlet(run, panel):
    panel.write_text(SKEWED)
    assert "give --tilted" in run("dirichlet", panel).out
    options = ("--tilted", "--pool", "linear", "--weights", "A=1,B=0", "--out", "out.csv", "--json")
    met, conflict, pooled = run("dirichlet", panel, *options).json
    for row in met["feedback"]:
        assert row["tilted"] == pytest.approx(row["elicited"], abs=0.02)
    assert "P(a ≤ 0.55)" in conflict["tilted"]["reason"]
    assert pooled["mean"] == pytest.approx(met["tilted"]["mean"])
    assert "tilted_miss" in Path("out.csv").read_text()
    shown = run("dirichlet", panel, "--tilted", "--report", "out.html").out
    assert "no room" in shown
    assert "no room" in Path("out.html").read_text()
