"""Zapata-Vázquez, O'Hagan and Bastos (2014): three tables and two figures, by two routes."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import jelicit as je
from jelicit import plots
from jelicit.dirichlet import DirichletFit
from jelicit.report import Cell, facts, section, table
from paper_repro import differences, printed, tables
from paper_repro.differences import Comparison
from paper_repro.output import Part, figure
from paper_repro.printed import Key

BETAS, JUDGEMENTS = "From the printed betas", "From the judgements"
_CAPTIONS = {
    "Table 1": "The beta fitted to each proportion.",
    "Table 2": "Each rule's n, the SDs that it implies, and the criterion F(n).",
    "Table 3": "The marginals that the optimal n implies. The paper's upper half repeats Table 1.",
}

Routes = dict[str, dict[Key, Comparison]]


def reproduce(folder: Path) -> Part:
    """Write the tables and figures, and compare every number with print."""
    priors = {BETAS: tables.from_printed_betas(), JUDGEMENTS: tables.from_judgements()}
    routes = {
        BETAS: differences.compare_betas_route(tables.numbers(priors[BETAS])),
        JUDGEMENTS: differences.compare_judgements_route(tables.numbers(priors[JUDGEMENTS])),
    }
    failures = [
        f"{', '.join(key)}: printed {printed.NUMBERS[key]}, but {found.value:.6g} {route.lower()}."
        for route, compared in routes.items()
        for key, found in compared.items()
        if found.causes is None
    ]
    first = "Figure 1. The elicited quartiles with the printed and the least-squares betas. "
    first += "The paper shows the first two."
    second = "Figure 2. √F(n) against n, with the n of each rule."
    body = section(
        "Zapata-Vázquez, O'Hagan and Bastos (2014)",
        "Eliciting expert judgements about a set of proportions, Journal of Applied Statistics, "
        "section 3.4. Each number is computed twice: from the betas that the paper prints, with "
        "its means unadjusted, and from the expert's quartiles, with jelicit's defaults.",
        table(_outcomes(priors), "The elicited Dirichlet.", figures=5),
        figure(folder / "figure1.png", _draw_betas, priors, caption=first),
        table(_fits(priors), "The judgements, and how closely each beta fits them.", figures=3),
        figure(folder / "figure2.png", _draw_criteria, priors, caption=second),
        section("Causes of the differences", facts(differences.CAUSES)),
        *(section(name, _table(folder, name, routes)) for name in _CAPTIONS),
    )
    same = [sum(found.causes == () for found in routes[route].values()) for route in routes]
    finding = (
        f"Zapata-Vázquez et al.: of {len(printed.NUMBERS)} printed numbers, {same[0]} reproduce "
        f"from the printed betas and {same[1]} from the raw judgements. "
    )
    finding += (
        "Some differences are unexplained." if failures else "Every difference has a known cause."
    )
    return Part(finding, body, failures)


def _table(folder: Path, name: str, routes: Routes) -> str:
    shown, exact = [], []
    for key in (key for key in printed.NUMBERS if key[0] == name):
        text = printed.NUMBERS[key]
        row: dict[str, Any] = {"Row": key[1], "Column": key[2], "Printed": Cell(text, "", True)}
        record: dict[str, Any] = {"row": key[1], "column": key[2], "printed": text}
        for (route, compared), source in zip(routes.items(), ("betas", "judgements"), strict=True):
            value, causes = compared[key]
            tone = "bad" if causes is None else "warn" if causes else ""
            cause = "UNEXPLAINED" if causes is None else ", ".join(causes)
            row[f"From {source}"] = Cell(f"{value:.{differences.decimals(text) + 1}f}", tone, True)
            row["Cause" if route == BETAS else "Causes"] = cause
            record |= {f"from_{source}": value, f"from_{source}_cause": cause}
        shown.append(row)
        exact.append(record)
    pd.DataFrame(exact).to_csv(folder / f"{name.lower().replace(' ', '')}.csv", index=False)
    return table(shown, f"{_CAPTIONS[name]} Numbers in bold do not round to the printed one.")


def _outcomes(priors: dict[str, DirichletFit]) -> list[dict[str, Any]]:
    names = printed.CATEGORIES
    paper = [float(printed.NUMBERS["Table 3", "d", name]) for name in names]
    adjusted = je.dirichlet_from_betas(printed.ALPHA, printed.BETA)
    fits = {BETAS: priors[BETAS], f"{BETAS}, adjusted": adjusted, JUDGEMENTS: priors[JUDGEMENTS]}
    rows = {"Printed": (paper, float(printed.NUMBERS["Table 2", "opt", "n"]))}
    rows |= {route: (fit.concentration.tolist(), fit.chosen_n) for route, fit in fits.items()}
    return [
        {"Route": route, **dict(zip(names, d, strict=True)), "Their sum": sum(d), "n": n}
        for route, (d, n) in rows.items()
    ]


def _fits(priors: dict[str, DirichletFit]) -> list[dict[str, Any]]:
    misfit = [
        ((prior.marginals.cdf(printed.QUARTILES) - printed.PROBS) ** 2).sum(axis=-1)
        for prior in priors.values()
    ]
    rows = zip(printed.CATEGORIES, printed.QUARTILES, *misfit, strict=True)
    headings = ("Category", "Quartiles", "Sum of squares, printed beta", "Sum of squares, ours")
    return [dict(zip(headings, row, strict=True)) for row in rows]


def _draw_betas(priors: dict[str, DirichletFit], ax: Figure) -> None:
    ax.set(size_inches=(7.2, 6.0), layout_engine="constrained")
    x = np.linspace(0, 0.8, 400)
    for index, one in enumerate(ax.subplots(3)):
        paper, ours = (prior.marginals.at(index) for prior in priors.values())
        plots.density(ours, one, label=f"Proportion: {printed.CATEGORIES[index].lower()}")
        one.lines[0].set_label(f"Ours: Be({ours.alpha:.3f}, {ours.beta:.3f})")
        name = f"Printed: Be({paper.alpha:g}, {paper.beta:g})"
        one.plot(x, paper.pdf(x), color=plots.COLOURS[1], ls="--", label=name)
        one.set_xlim(0, 0.8)
        one.legend(loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False, fontsize="small")


def _draw_criteria(priors: dict[str, DirichletFit], ax: Figure) -> None:
    ax.set(size_inches=(7.2, 5.6), layout_engine="constrained")
    for (route, prior), one in zip(priors.items(), ax.subplots(2), strict=True):
        plots.criterion(prior, one).set_title(route, fontsize="medium")
