"""The workshop as a facilitator uses it, in headless Chromium."""

import base64
import html
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect
from starlette.responses import HTMLResponse

import jelicit as je
from benchmarks.browser import server
from jelicit.bliss import simulate, summarise

PAPER = {"Good": [0.50, 0.55, 0.60], "Sequel": [0.22, 0.30, 0.35], "Dead": [0.11, 0.15, 0.20]}
QUARTILES = [0.25, 0.5, 0.75]
DATA = simulate(n=80, p=40, seed=1)

expect.set_options(timeout=60_000)


def shows(tab, selector, text):
    expect(tab.page.locator(selector)).to_contain_text(text)


def field(tab, name):
    return tab.page.locator(f"[name={name}]").input_value()


def figure_text(tab):
    tab.drawn()
    source = tab.page.locator("#figure img").get_attribute("src")
    return base64.b64decode(source.partition(",")[2]).decode()


def test_the_papers_example_from_start_to_report(open_tab, address, records, tmp_path):
    tab = open_tab(address)
    tab.start(list(PAPER), title="Intensive care", training="Practised on the town's population.")
    tab.type_quartiles(["0,50", "55%", ".6"])
    shows(tab, "#words", "Be(24.89, 20.41)")
    shows(tab, "#words", "1 in 10 chance that Good is below 0.45")
    assert "Fitted beta" in figure_text(tab)
    tab.accept_all({"Good": PAPER["Good"], "Dead": PAPER["Dead"], "Sequel": [0.2, 0.3, 0.4]})
    tab.press("Use this n")

    tab.tick("Sequel")
    tab.fill(rationale="Too wide, on <b>reflection</b>.")
    tab.press("Revise")
    assert field(tab, "quartiles2") == "0.4"
    tab.accept_all({"Sequel": PAPER["Sequel"]})
    shows(tab, ".check", "1.004")
    assert "√F(n)" in figure_text(tab)
    tab.press("Use this n")
    shows(tab, ".prior", "Di(16.62, 8.962, 4.798), n = 30.382")
    shows(tab, ".verdict", "Verdict: adequate")
    assert "Elicited beta" in figure_text(tab)
    tab.press("Accept")

    direct = je.fit_dirichlet(list(PAPER.values()), QUARTILES, list(PAPER))
    (saved,) = records.glob("*.json")
    for prior in (je.load(tab.download("Prior", tmp_path)), je.load(saved).prior):
        assert prior.concentration == pytest.approx(direct.concentration, rel=1e-9)
    tab.page.goto(tab.download("Report", tmp_path).as_uri())
    for words in (
        "the expert accepts the Dirichlet",
        "Di(16.62, 8.962, 4.798), n = 30.382",
        "Practised on the town's population.",
        "Judged Sequel: quartiles 0.2, 0.3, 0.4",
        "Too wide, on <b>reflection</b>.",
    ):
        assert words in tab.text()


@pytest.mark.slow
def test_pseudo_data_from_curves_to_the_file_that_bliss_reads(open_tab, address, tmp_path):
    curves = tmp_path / "curves.csv"
    header = ",".join(["y", *map(str, DATA.grid)])
    np.savetxt(curves, np.column_stack([DATA.y, DATA.x]), delimiter=",", header=header, comments="")
    tab = open_tab(f"{address}?page=pseudo-data")
    tab.fill(expert="Expert A", count=4)
    tab.press("Start")
    shows(tab, "[data-problem=curves]", "Choose a file")
    tab.upload("curves", curves)
    tab.press("Start")

    tab.fill(outcome="1,500", certainty="80")
    shows(tab, "[data-problem=outcome]", "write 1500 or 1.500")
    shows(tab, "[data-problem=certainty]", "write 0.8 or 80%")
    outcomes = [1.5, -0.5, 0.25, 2]
    for outcome in outcomes:
        tab.fill(outcome=outcome, certainty="80%")
        tab.press("Record the answer")
    tab.press("Undo")
    assert field(tab, "outcome") == "2"
    tab.press("Record the answer")
    tab.press("Show the implied prior")
    expect(tab.page.locator("#second_figure img")).to_be_visible()

    expert = je.PseudoData(DATA.x[[0, 26, 53, 79]], outcomes, 0.8)
    direct = je.elicited_prior(DATA.x, DATA.y, DATA.grid, experts=[expert])
    assert je.load(tab.download("Prior", tmp_path)).beta_mean == pytest.approx(direct.beta_mean)
    table = tab.download("Pseudo-data", tmp_path)
    (read,) = je.readers.read_pseudo_data(table, like=je.readers.open_curves(curves))
    assert (read.name, read.y.tolist(), set(read.certainty)) == ("Expert A", outcomes, {0.8})
    assert np.array_equal(read.x, expert.x)
    assert "Expert A expects -0.5 for curve 2" in tab.download("Report", tmp_path).read_text()


def test_slips_lose_nothing_and_two_tabs_do_not_overwrite(open_tab, address, records):
    name = '<img src="x"> $a$'
    tab = open_tab(address)
    tab.start([name, "b", "b"], title="../../Outside")
    shows(tab, "[data-problem=categories]", "3 different names")
    assert field(tab, "title") == "../../Outside"
    tab.start([name, "b", "c"])
    (saved,) = records.glob("*-outside.json")
    other = open_tab(tab.page.url)

    tab.type_quartiles([0.5, 0.4, "abc"])
    tab.fill(rationale="Kept")
    tab.press("Record the judgement")
    shows(tab, "[data-problem=quartiles1]", "below the lower quartile")
    shows(tab, "[data-problem=quartiles2]", "not a number")
    tab.open(tab.page.url)
    assert [field(tab, name) for name in ("quartiles2", "rationale")] == ["abc", "Kept"]
    tab.type_quartiles(PAPER["Good"])
    shows(tab, "#words", name)
    assert html.escape(name, quote=False) in figure_text(tab).replace("&quot;", '"')
    tab.page.get_by_role("button", name="Record the judgement").dblclick()
    tab.ready()

    other.page.get_by_role("button", name="b", exact=True).click()
    other.ready()
    other.tick("Roulette")
    for bin_, height in [(1, 2), (2, 4), (3, 3)]:
        other.page.locator(".bin").nth(bin_).locator(f"[data-height='{height}']").click()
    other.press("Record the judgement")
    shows(other, "#notice", "changed in another tab")
    assert list(je.load(saved).marginals) == [name]
    other.press("Record the judgement")
    marginals = je.load(saved).marginals
    assert [one.standing for one in marginals.values()] == ["shown", "shown"]
    assert marginals["b"].answer.amounts == (0, 2, 4, 3, 0, 0, 0, 0, 0, 0)


def test_a_panel_is_compared_and_pooled(open_tab, address, tmp_path):
    values = np.array([list(PAPER.values()), [[0.4, 0.5, 0.6], [0.2, 0.3, 0.4], [0.1, 0.2, 0.3]]])
    lines = [
        f"{expert};{category};{';'.join(f'{100 * value:g}' for value in row)}"
        for expert, rows in zip("AB", values, strict=True)
        for category, row in zip(PAPER, rows, strict=True)
    ]
    (table := tmp_path / "panel.csv").write_text("\n".join(["expert;category;LL;MED;UL", *lines]))
    tab = open_tab(f"{address}?page=panels")
    tab.upload("table", table)
    assert tab.text("[data-problem=table]").startswith("panel.csv")
    tab.page.get_by_text("If the file needs explaining").click()
    tab.fill(probs="25%, 0.5, 0.75")
    tab.press("Read again")
    tab.fill(weight0=-1)
    shows(tab, "[data-problem=weight0]", "0 or more")
    tab.fill(weight0=3)
    tab.tick("Logarithmic")

    direct = je.pool_dirichlets(je.fit_dirichlet(values, QUARTILES), [3, 1], "log")
    shows(tab, "#words", f"n = {direct.n:.5g}")
    assert "Pool" in figure_text(tab)
    pooled = je.load(tab.download("Pooled prior", tmp_path))
    assert pooled.concentration == pytest.approx(direct.concentration)
    assert "A = 3, B = 1" in tab.download("Report", tmp_path).read_text()


def test_killing_the_server_loses_no_step(open_tab, address, records):
    observed = summarise(DATA.x, DATA.y, DATA.grid)
    je.session.PseudoDataSession(observed, DATA.x[:3], records / "yield.json")
    with server(records) as (doomed, process):
        assert urlsplit(doomed).hostname == "127.0.0.1"
        tab = open_tab(f"{doomed}?record=yield")
        tab.fill(outcome=1.5, certainty=0.5)
        tab.press("Record the answer")
        process.kill()
        shows(tab, "#notice", "The server has stopped")
    tab.open(f"{address}?record=yield")
    assert "1 of 3 answered" in tab.text()


@pytest.mark.slow
def test_an_elicitation_of_proportions_goes_on_after_a_kill(open_tab, records):
    with server(records) as (address, _):
        tab = open_tab(address)
        tab.start(list(PAPER), title="Intensive care")
        tab.accept_all({"Good": PAPER["Good"], "Dead": PAPER["Dead"]})
        tab.type_quartiles([0.22, 0.3])
    with server(records, urlsplit(address).port):
        tab.open(address)
        assert "2 of 3 categories accepted" in tab.text()
        tab.page.get_by_role("link", name="Intensive care").click()
        tab.page.wait_for_url("**record=*")
        tab.ready()
        assert field(tab, "quartiles1") == "0.3"
        tab.accept_all({"Sequel": PAPER["Sequel"]})
        tab.press("Use this n")
        shows(tab, ".prior", "Di(16.62, 8.962, 4.798), n = 30.382")


def test_another_site_can_neither_connect_nor_frame(browser, address, serve, records):
    page = browser.new_page()
    page.goto(serve(HTMLResponse(f'<iframe src="{address}"></iframe>'), site=1))
    connect = """url => new Promise((resolve) => {
      const socket = new WebSocket(url);
      socket.onopen = () => resolve("open");
      socket.onerror = () => resolve("refused");
    })"""
    socket = f"{address.replace('http', 'ws')}websocket/"
    assert page.evaluate(connect, socket) == "refused"
    assert page.frames[1].locator("#state").count() == 0
    page.goto(f"{address}?page=panels")
    assert page.evaluate(connect, socket) == "open"
    page.close()
