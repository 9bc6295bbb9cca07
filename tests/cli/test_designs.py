"""Real designs from a file: several curves, factors, subjects, classes and missing ends."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jelicit as je
from jelicit import readers
from jelicit.bliss import simulate

SMALL = ("--max-intervals", 1)


@pytest.fixture
def visits(run):
    first, second = (simulate(56, 12, group_size=4, seed=seed) for seed in (1, 2))
    table = pd.DataFrame({"scan id": range(100, 156), "Subject": [f"s{i // 4}" for i in range(56)]})
    table = table.assign(sex=["F", "M"] * 28, score=first.y, ill=np.where(first.y > 1, "yes", "no"))
    curves = [
        pd.DataFrame(data.x).add_prefix(name) for name, data in [("a_", first), ("b_", second)]
    ]
    table = pd.concat([table, *curves], axis="columns")
    table.loc[5, ["b_0", "b_1"]] = table.loc[0, "score"] = np.nan
    table.to_csv("visits.csv", index=False, na_rep="NA")
    return table


def test_one_command_fits_two_curves_a_factor_and_subjects(run, visits):
    model = ("bliss", "visits.csv", "--response", "score", "--prefix", "a,b", "--scalars", "sex")
    refusal = run(*model).err.splitlines()[-1]
    assert "1 without score, and 1 with a curve that stops short" in refusal
    assert "--incomplete cut to keep the range that all share, b from 2 to 11" in refusal

    result = run(
        *model, *SMALL, "--incomplete", "cut", "--out", "fit.nc", "--cv", "--report", "r.html"
    )
    assert result.status == 0
    assert "each Subject has a random intercept" in result.out
    assert "Tuned ridge" in result.out
    assert "keep each Subject together" in Path("r.html").read_text()
    x = {name: visits.filter(like=f"{name}_").to_numpy() for name in "ab"}
    z, groups = visits[["sex"]], visits["Subject"]
    options = {"z": z, "groups": groups, "incomplete": "cut", "max_intervals": 1}
    post = je.fit_bliss(x, visits["score"], np.arange(12), **options)
    predicted = pd.DataFrame(run("predict", "fit.nc", "visits.csv", "--json").json)
    assert predicted["mean"].to_numpy() == pytest.approx(
        post.predict(x, z, groups=groups), abs=1e-6
    )

    visits.drop(columns="Subject").rename(columns=str.upper).to_csv("new.csv", index=False)
    new = run("predict", "fit.nc", "new.csv", "--json")
    assert "every curve is of a new group" in new.err
    assert pd.DataFrame(new.json)["mean"].to_numpy() == pytest.approx(post.predict(x, z), abs=1e-6)


def test_words_are_classes_and_groups_can_be_declined(run, visits):
    model = ("--response", "ill", "--prefix", "a", "--groups", "none", *SMALL)
    found = run("bliss", "visits.csv", *model, "--json", "--cv").json
    assert found["family"] == "binomial"
    assert found["notes"] == [
        "The response has two values, so it is taken as binomial: the chance of yes rather than no."
    ]
    scores = found["cross_validation"]
    assert scores["bliss"]["log_loss"] < scores["mean"]["log_loss"]


@pytest.mark.parametrize("form", ["wide", "long", "arrays"])
def test_every_layout_gives_the_columns_beside_the_curves(form):
    wide = pd.DataFrame({"id": list("abcd"), "patient": list("ppqq"), "y": [1, 0, 4, 2]})
    wide = wide.assign(
        arm=["None", "drug", "Drug.", "None"], site=[10, 2, 2, 10], days=[1, 2, 3, 4]
    )
    x = np.arange(8.0).reshape(4, 2) ** 2
    source = {
        "wide": wide.join(pd.DataFrame(x, columns=["1", "2"])),
        "long": wide.loc[wide.index.repeat(2)].assign(time=[1, 2] * 4, value=x.ravel()),
        "arrays": {"x": x, **{name: np.array(column.tolist()) for name, column in wide.items()}},
    }[form]
    read = readers.read_curves(source, scalars="arm", factors="site", exposure="days")
    assert read.z.to_dict("list") == {
        "arm": ["None", "drug", "drug", "None"],
        "site": ["10", "2", "2", "10"],
    }
    assert list(read.z["site"].cat.categories) == ["2", "10"]
    assert (read.beside["groups"], list(read.beside["exposure"])) == (list("ppqq"), [1, 2, 3, 4])


def test_numbers_with_units_are_not_taken_for_a_factor():
    table = pd.DataFrame(
        {"y": [1, 2, 4], "mass": ["12 kg", "14 kg", "9 kg"], "1": 0, "2": [1, 5, 2]}
    )
    with pytest.raises(je.JelicitError, match="12 kg"):
        readers.read_curves(table, scalars="mass")


@pytest.mark.slow
def test_the_standard_analyses_of_the_tracts(run, shared):
    file = shared / "data/curves/dti.csv"
    case = run("bliss", file, "--response", "case", "--prefix", "cca", "--json").json
    assert (case["family"], case["converged"], case["total_weight"]) == (
        "binomial",
        True,
        pytest.approx(142),
    )
    assert [window["sign"] for window in case["windows"]] == ["negative"]
    model = (
        "--response",
        "pasat",
        "--prefix",
        "cca,rcst",
        "--scalars",
        "sex",
        "--incomplete",
        "cut",
    )
    pasat = run("bliss", file, *model, "--json").json
    assert (pasat["converged"], pasat["n_observed"]) == (True, 340)
    scores = pd.read_csv(file).groupby("subject")["pasat"]
    freedom = (scores.count() - 1).clip(0)
    within = np.sqrt((scores.var() * freedom).sum() / freedom.sum())
    assert pasat["sigma"]["median"] == pytest.approx(within, rel=0.05)
