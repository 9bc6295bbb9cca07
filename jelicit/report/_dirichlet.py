"""The page on sets of proportions: one expert, a panel, or every set of a file."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from jelicit import plots
from jelicit._core.text import counted, listed
from jelicit._workflow import findings
from jelicit._workflow.batches import SetFits
from jelicit._workflow.panels import Member, Pool, SetSurvey
from jelicit.dirichlet import DirichletFit, GeneralisedFit, Prior, TiltedFit
from jelicit.plots.limits import MAX_CATEGORY_PANELS
from jelicit.report import _blocks
from jelicit.report._blocks import DETAILED_UP_TO, IN_FULL_UP_TO, MAX_ROWS, Block, Cell, Tone
from jelicit.report._elicitation import SHARED, closing, drawn_panels, left_out
from jelicit.report._figures import figure
from jelicit.report._page import Page
from jelicit.report._prior import fit_blocks, prior_page

_TONES: dict[str, Tone] = {"review": "warn", "adequate": "good"}


def page_of(
    result: Prior | SetSurvey, percent: bool = False, source: Mapping[str, Any] | None = None
) -> Page:
    """The verdicts, then each panel, then each expert, those in most trouble first."""
    if not isinstance(result, SetSurvey | DirichletFit | GeneralisedFit | TiltedFit):
        return prior_page(result, percent)
    survey = result if isinstance(result, SetSurvey) else SetSurvey.of(result, percent)
    members, fitted, source = survey.members, survey.fitted, source or {}
    verdicts = list(map(findings.verdict_of, members))
    present = [verdict for verdict in findings.VERDICTS if verdict in verdicts] or ["failed"]

    if len(members) == len(fitted) == 1 and not survey.pools:
        finding = [findings.VERDICTS[present[0]][0], *findings.set_statement(fitted[0])]
        body = [_blocks.section(fitted[0].name or "The prior", *fit_blocks(fitted[0], True))]
    else:
        finding = [f"{counted(len(members), 'set')} of proportions: {findings.tally(verdicts)}."]
        finding += [findings.VERDICTS[verdict][1] for verdict in present]
        ranked = sorted(fitted, key=lambda member: present.index(findings.verdict_of(member)))
        drawn = set(map(id, ranked[:DETAILED_UP_TO]))
        each = [
            _blocks.section(
                m.name, *findings.set_statement(m), *fit_blocks(m, len(fitted) <= IN_FULL_UP_TO)
            )
            for m in fitted
            if id(m) in drawn
        ]
        is_tilted = any(member.batch.tilted for member in fitted)
        body = [
            _blocks.section(
                "Verdicts",
                _blocks.table(map(_verdict_cells, members[:MAX_ROWS]), total=len(members)),
            ),
            _blocks.section("Conflicts", *findings.conflicts(survey)[:MAX_ROWS]),
            *drawn_panels(survey, "tilted Dirichlet" if is_tilted else "Dirichlet", _panel),
            _blocks.section(
                "Each set", left_out(len(fitted), "sets, the worst verdicts first,"), *each
            ),
        ]

    asked = sum(len(member.batch.fit.categories) for member in fitted)
    judgements = _blocks.table(islice(_judgements(fitted), MAX_ROWS), total=asked, shared=SHARED)
    body += closing(survey, judgements, source, _settings(fitted[0]) if fitted else {})
    tone = _TONES.get(present[0], "bad")
    return Page("Dirichlet elicitation", finding, body, tone, source.get("File", ""))


def _verdict_cells(member: Member[SetFits]) -> dict[str, Any]:
    row = member.cells("Set") | findings.verdict_row(member)
    parameters = None if member.reason else listed(member.batch.fit.concentration[member.index], 3)
    verdict = Cell(row["Verdict"], _TONES.get(row["Verdict"], "bad"))
    return row | {"Verdict": verdict, "Parameters": parameters}


def _panel(members: list[Member[SetFits]], pool: Pool | None, caption: str) -> Iterator[Block]:
    fits, percent = members[0].batch.fit, all(member.percent for member in members)
    rows, names = [member.index for member in members], [member.expert for member in members]
    panel = members[0].batch.priors(rows, names)
    # Each figure must fit on a printed page.
    step = MAX_CATEGORY_PANELS if len(rows) <= 3 else 4 * max(1, 8 // int(1.9 + 0.15 * len(rows)))
    options = {"pool": pool and pool.prior, "percent": percent, "caption": caption}
    for first in range(0, min(len(fits.categories), MAX_CATEGORY_PANELS), step):
        part = fits.categories[first : first + step]
        yield figure(plots.proportions, panel, categories=part, **options)
    yield pool and _blocks.table(
        findings.category_rows(pool.prior, percent), f"The {findings.pool_name(pool)}."
    )


def _judgements(fitted: Sequence[Member[SetFits]]) -> Iterator[dict[str, Any]]:
    for member in fitted:
        fits, scale = member.batch.fit, 100 if member.percent else 1
        for position, category in enumerate(fits.categories):
            own = findings.stated_cells(fits.marginals.judgements[member.index, position], scale)
            own["Elicited"] += "\N{NO-BREAK SPACE}%" * member.percent
            yield member.cells("Set") | {"Category": category, **own}


def _settings(member: Member[SetFits]) -> dict[str, Any]:
    fits, simulated = member.batch.fit, np.max(getattr(member.batch.test, "simulations", 0))
    return {
        "Loss": fits.marginals.loss,
        "Rule for n": fits.rule,
        "Means scaled to sum to 1": np.allclose(fits.adjusted_mean[fits.ok].sum(-1), 1, rtol=1e-9),
        "Imprecision": np.unique(fits.evidence.imprecision)[:20],
        "Level of the test": fits.evidence.level,
        "Verdict by": f"{simulated:,} simulated experts" if simulated else "χ² approximation",
    }
