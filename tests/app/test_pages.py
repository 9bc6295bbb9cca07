"""The pages' less travelled roads, without a browser."""

from pathlib import Path

import pytest

import jelicit as je
from jelicit.app._folder import Folder
from jelicit.app._form import Form, SlipsError, Upload
from jelicit.app._panels import PanelsPage
from jelicit.app._proportions import ProportionsPage
from jelicit.app._pseudo_data import PseudoDataPage
from jelicit.app._start import NewProportionsPage, NewPseudoDataPage
from jelicit.app._tab import Tab
from jelicit.cli import main
from jelicit.session import Session

EXAMPLES = Path(__file__).parents[2] / "examples"
PAPER = {"Good": [0.50, 0.55, 0.60], "Sequel": [0.22, 0.30, 0.35], "Dead": [0.11, 0.15, 0.20]}


def opened(page, **uploads):
    tab = Tab(lambda: page)
    tab.run("open", {})
    tab.uploads = {name: Upload(path.name, path) for name, path in uploads.items()}
    return tab


def do(tab, action, **fields):
    """Take a step that must succeed, and return all the text of the page."""
    reply = tab.run(action, fields)
    assert reply["ok"], reply
    live = tab.live({})[0]
    return tab.main("download?") + live.words + live.details


def judge(tab, values):
    return do(
        tab, "judge", method="quartiles", **{f"quartiles{i}": v for i, v in enumerate(values)}
    )


@pytest.fixture
def tab(tmp_path):
    return opened(ProportionsPage(Session(list(PAPER), tmp_path / "icu.json")))


@pytest.mark.parametrize(
    ("typed", "value"),
    [("0.55", 0.55), (" 0,55 ", 0.55), ("55 %", 0.55), ("0,5%", 0.005), ("1", 1)],
)
def test_proportions_as_people_type_them(typed, value):
    assert Form({"x": typed}).fraction("x") == value


@pytest.mark.parametrize("typed", ["", "55", "-0.1", "101%", "nan", "inf", "1e999", "0.5.", "1/2"])
def test_anything_else_is_a_slip_beside_its_field(typed):
    form = Form({"x": typed})
    form.fraction("x")
    with pytest.raises(SlipsError):
        form.check()
    assert list(form.problems) == ["x"]


def test_review_then_refusals_then_the_conservative_n(tab):
    for values in ([0.7, 0.75, 0.8], PAPER["Sequel"], PAPER["Dead"]):
        judge(tab, values)
        page = do(tab, "accept")
    assert "The means sum to 1.20" in page
    assert list(tab.run("revise", {})["problems"]) == ["revise"]
    do(tab, "revise", revise0=True)
    judge(tab, PAPER["Good"])
    do(tab, "accept")
    assert list(tab.run("choose", {"n": "stated", "stated": "-3"})["problems"]) == ["stated"]
    assert "Verdict: inadequate" in do(tab, "choose", n="stated", stated="300", adjust=True)
    assert "Refused: 300" in do(tab, "insist")
    assert "No Dirichlet is adequate" in do(tab, "give_up")
    assert "prior" not in tab.page.downloads()
    assert "Generalised Di(Good: 23.88, 19.66; " in do(tab, "generalise")
    do(tab, "undo")
    assert "has every stated probability" in do(tab, "tilt")
    do(tab, "undo")
    do(tab, "undo")
    assert "The conservative Dirichlet is used" in do(tab, "choose", n="min", adjust=True)
    assert b"is not put to the expert" in tab.download("report").body


def test_insisting_on_a_beta_and_taking_it_back(tab):
    assert b"Not concluded" in tab.download("report").body
    do(tab, "select", value="2")
    do(tab, "judge", method="tertiles", tertiles0="12%", tertiles1="15%", tertiles2="18%")
    assert "No Dirichlet is adequate" in do(tab, "insist", rationale="Two humps")
    assert "Be(" in do(opened(ProportionsPage(je.load(tab.page.path))), "note", note="Reopened")
    assert "another tab" in tab.run("undo", {})["notice"]
    assert b"Rationale: Two humps" in tab.download("report").body
    for _ in range(3):
        page = do(tab, "undo")
    assert 'name="tertiles2" value="0.18"' in page


def test_a_record_from_elsewhere_is_copied_in(tab, records, tmp_path):
    judge(tab, PAPER["Good"])
    start = opened(NewProportionsPage(Folder(records)), record=tab.page.path)
    assert start.run("upload_record", {})["go"].startswith("?record=")
    assert je.load(*records.glob("*.json")).entries == tab.page.record.entries
    start.uploads["record"] = Upload("mine.json", EXAMPLES / "curves.csv")
    assert start.run("upload_record", {})["problems"]["record"].startswith("mine.json is not")


def test_two_experts_on_other_curves_give_a_file_for_the_command(records, tmp_path, capsys):
    files = {"curves": EXAMPLES / "curves.csv", "shown": EXAMPLES / "new_curves.csv"}
    do(opened(NewPseudoDataPage(Folder(records)), **files), "start", count="12", expert="=1+1")
    tab = opened(PseudoDataPage(je.load(*records.glob("*.json"))))
    do(tab, "expect", outcome="2", certainty="0.5")
    assert "0 of 5 answered" in do(tab, "switch", who="B")
    do(tab, "expect", outcome="−1,5", certainty="1")
    (table := tmp_path / "experts.csv").write_bytes(tab.download("experts").body)
    experts = je.readers.read_pseudo_data(table)
    assert [(one.name, *one.y) for one in experts] == [("'=1+1", 2), ("B", -1.5)]
    assert main(["bliss", str(files["curves"]), "--experts", str(table)]) == 0
    assert "B" in capsys.readouterr().out


@pytest.mark.slow
def test_a_panel_on_one_quantity(tmp_path):
    tab = opened(PanelsPage(), table=EXAMPLES / "hospital_stay.csv")
    do(tab, "upload_table", kind="quantities")
    fits = je.fit_distributions(je.readers.read_judgements(tab.uploads["table"].path).judgements)
    (saved := tmp_path / "pool.json").write_bytes(tab.download("prior").body)
    assert je.load(saved).quantile(0.9) == pytest.approx(je.pool(fits).quantile(0.9))
    assert fits.best[0].encode() in tab.download("report").body


def test_a_panel_can_be_tilted(tmp_path):
    tab = opened(PanelsPage(), table=EXAMPLES / "intensive_care.csv")
    assert "tilt each Dirichlet" in do(tab, "upload_table", kind="proportions")
    assert "within 0.0" in do(tab, "upload_table", kind="proportions", tilted=True)
    (saved := tmp_path / "pool.json").write_bytes(tab.download("prior").body)
    assert je.load(saved).quantile(0.25) == pytest.approx([0.5, 0.22, 0.11], abs=0.005)
