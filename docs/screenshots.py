"""Take the screenshots of workshop.md: `python -m docs.screenshots`, from the project's root."""

import io
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import cyclopts
import numpy as np
import pandas as pd
from PIL import Image
from scipy import stats

from benchmarks.browser import LAPTOP, PROJECTOR, Tab, chromium, server

ROOT = Path(__file__).parent.parent
IN_THE_MANUAL = ("judgement", "roulette", "choice", "feedback", "panel", "pseudo-data")
PAPER = {"Good outcome": [0.5, 0.55, 0.6], "Dead": [0.11, 0.15, 0.2], "Sequel": [0.22, 0.3, 0.35]}


def main(size: Literal["laptop", "projector"] = "laptop", every_page: Path | None = None) -> None:
    """Play the workshop in Chromium.

    Parameters
    ----------
    size
        1366 × 768 or 1920 × 1080.
    every_page
        Write every page to this folder, in place of the manual's few.
    """
    folder = every_page or ROOT / "docs" / "images"
    folder.mkdir(parents=True, exist_ok=True)
    with (
        TemporaryDirectory() as scratch,
        server(Path(scratch)) as (address, _),
        chromium() as browser,
    ):
        tab = Tab(browser, address, LAPTOP if size == "laptop" else PROJECTOR)
        for name in _tour(tab, address, Path(scratch)):
            if tab.page.locator("#figure").count():
                tab.drawn()
            if every_page or name in IN_THE_MANUAL:
                tab.page.mouse.move(0, 0)
                image = Image.open(io.BytesIO(tab.page.screenshot())).convert("RGB")
                small = image.quantize(128, Image.Quantize.FASTOCTREE)
                small.save(folder / f"workshop-{name}.png", optimize=True)
        assert not tab.faults, tab.faults


def _tour(tab: Tab, address: str, scratch: Path) -> Iterator[str]:
    tab.start(["Good outcome", "Sequel", "Dead"], title="A new antibiotic in intensive care")
    tab.type_quartiles(PAPER["Good outcome"])
    yield "judgement"
    tab.press("Record the judgement")
    yield "response"
    tab.press("Accept")
    tab.tick("Roulette")
    tab.fill(chips1=2, chips2=4, chips3=3, chips4=1)
    yield "roulette"
    tab.tick("Quartiles")
    tab.accept_all({"Sequel": [0.4, 0.5, 0.6], "Dead": PAPER["Dead"]})
    yield "review"
    tab.tick("Sequel")
    tab.press("Revise")
    tab.accept_all({"Sequel": PAPER["Sequel"]})
    yield "choice"
    tab.press("Use this n")
    yield "feedback"
    tab.press("Insist")
    yield "refused"
    tab.press("Tilted Dirichlet")
    yield "tilted"
    tab.press("Undo")
    tab.press("Generalised")
    yield "generalised"
    tab.press("Accept")
    yield "conclusion"
    tab.open(address)
    yield "start"

    tab.open(f"{address}?page=panels")
    _simulated_panel().to_csv(scratch / "simulated_panel.csv", index=False)
    tab.upload("table", scratch / "simulated_panel.csv")
    yield "panel"
    tab.tick("tilt each Dirichlet")
    tab.press("Read again")
    yield "tilted-panel"
    tab.tick("Single quantities")
    tab.upload("table", ROOT / "examples" / "hospital_stay.csv")
    yield "quantity"

    tab.open(f"{address}?page=pseudo-data")
    tab.upload("curves", ROOT / "examples" / "curves.csv")
    tab.fill(title="Simulated curves", expert="Simulated A", count=24)
    yield "curves"
    tab.press("Start")
    tab.fill(outcome=1, certainty="80%")
    yield "curve"
    outcomes = pd.read_csv(ROOT / "examples" / "curves.csv")["y"].to_numpy()
    for row in np.linspace(0, len(outcomes) - 1, 24).round().astype(int)[:22]:
        tab.fill(outcome=f"{outcomes[row]:.1f}", certainty="80%")
        tab.press("Record the answer")
    tab.press("Show the implied prior")
    tab.page.locator("#second_figure img").wait_for()
    yield "pseudo-data"


def _simulated_panel() -> pd.DataFrame:
    rng, rows = np.random.default_rng(1), []
    for expert in "ABCDEF":
        means, n = rng.dirichlet([22, 12, 6]), rng.uniform(15, 60)
        for category, mean in zip(["Good outcome", "Sequel", "Dead"], means, strict=True):
            own = n * rng.lognormal(0, 0.6)
            quartiles = stats.beta(own * mean, own * (1 - mean)).ppf([0.25, 0.5, 0.75])
            rows.append([f"Simulated {expert}", category, *quartiles.round(2)])
    return pd.DataFrame(rows, columns=pd.Index(["expert", "category", "q25", "q50", "q75"]))


if __name__ == "__main__":
    cyclopts.run(main)
