"""The page of a study."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from markupsafe import Markup

from jelicit import plots
from jelicit._core.text import counted, shown
from jelicit._workflow.standings import caveats, headline_score, score_rows, standing
from jelicit.plots.limits import MAX_STUDY_PANELS
from jelicit.report._blocks import Block, Cell, facts, section, table
from jelicit.report._figures import figure
from jelicit.report._page import Page
from jelicit.study import StudyResult

_ROWS_A_SCORE = 60


def page_of(result: StudyResult) -> Page:
    """Which rule does best on each score, then each score's figure and table."""
    scores = [name for name in result.scores if (result.summary["score"] == name).any()]
    cells = int(np.prod([len(levels) for levels in result.factors.values()]))
    standings = {score: standing(result, score) for score in scores}
    ranked = [score for score in scores if standings[score].get("Nearest to ideal")]
    headline = None
    if ranked:
        score = headline_score(ranked)
        nearest = standings[score]["Nearest to ideal"]
        headline = f"{result.scores[score].description}: the best rule is most often {nearest}."
    finding = [
        headline,
        f"The study ran {counted(len(result.rules), 'rule')} on {counted(cells, 'combination')} of "
        f"levels, with {counted(result.config['replicates'], 'simulated replicate')} of each.",
        table(standings.values()),
        caveats(result, bool(ranked)),
    ]
    body = [
        *(_score(result, score) for score in scores),
        section("Design", facts(result.factors)),
        section("Settings", facts(dict(_flattened(result.config)))),
        section("Computed with", facts(result.versions)),
    ]
    kind = f"{result.kind.capitalize()} study"
    return Page(result.title or kind, finding, body, subtitle=kind if result.title else "")


def _score(result: StudyResult, score: str) -> Block:
    description, ideal = result.scores[score]
    estimates, errors = result.table(score), result.table(score, "mcse")
    values, spreads = estimates.to_numpy(float), errors.to_numpy(float)
    if (values == values[0, 0]).all() and not spreads.any():
        return section(score, f"{description}: {shown(values[0, 0])} throughout.")
    where = _held(result.factors)
    caption = f"{description}. Bars span two Monte Carlo errors each way."
    caption += "" if ideal is None else f" The dotted line is the ideal, {ideal:g}."
    if where:
        caption += f" Held at {', '.join(f'{name} = {shown(x)}' for name, x in where.items())}."
    cell = Markup("{} <small>{}</small>").format
    rows = score_rows(result, score, _ROWS_A_SCORE, lambda *parts: Cell(cell(*parts), numeric=True))
    return section(
        score,
        figure(plots.study, result, score=score, where=where, caption=caption),
        table(rows, "Estimates, with the Monte Carlo error in brackets.", total=len(estimates)),
    )


def _held(factors: Mapping[str, list[Any]]) -> dict[str, Any]:
    """The middle level of each factor for which a figure has no room."""
    held, panels = {}, 1
    for name in sorted(factors, key=lambda name: -len(factors[name]))[1:]:
        if panels * len(factors[name]) <= MAX_STUDY_PANELS:
            panels *= len(factors[name])
        else:
            held[name] = factors[name][(len(factors[name]) - 1) // 2]
    return held


def _flattened(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in config.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value
