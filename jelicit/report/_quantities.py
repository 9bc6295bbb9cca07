"""The page on single quantities: one expert, a panel, or every answer of a file."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from jelicit import plots
from jelicit._core.text import counted, joined, listed
from jelicit._workflow import findings
from jelicit._workflow.batches import QuantityFits
from jelicit._workflow.panels import Member, Pool, QuantitySurvey
from jelicit.plots.limits import MOST_STYLES
from jelicit.report._blocks import DETAILED_UP_TO, IN_FULL_UP_TO, MAX_ROWS, Block, section, table
from jelicit.report._elicitation import SHARED, closing, drawn_panels, export_lines, left_out
from jelicit.report._figures import figure
from jelicit.report._page import Page
from jelicit.univariate import Distribution, FamilyFit, Fits

_RESPECT = "Quantiles respect the stated limits."


def page_of(
    result: Fits | Distribution | QuantitySurvey,
    label: str = "Value",
    source: Mapping[str, Any] | None = None,
) -> Page:
    """The fits, then each panel, then each answer."""
    survey = result if isinstance(result, QuantitySurvey) else QuantitySurvey.of(result)
    source, title, fitted = source or {}, "Fitted distributions", survey.fitted
    if not fitted:
        body = closing(survey, None, source, {})
        return Page(title, ["No answer could be fitted."], body, "bad", source.get("File", ""))

    one_quantity = len({member.question for member in fitted}) == 1 < len(survey.members)
    in_full = len(fitted) <= IN_FULL_UP_TO
    each = [
        section((m.expert if one_quantity else m.name) or "The fit", *_details(m, label, in_full))
        for m in fitted[:DETAILED_UP_TO]
    ]
    panels = [*drawn_panels(survey, "fit", functools.partial(_panel, label))]
    panels.append(section("Pools", table(findings.quantity_pool_rows(survey))))
    if len(fitted) == 1:
        fit, row = _chosen(fitted[0]), findings.chosen_row(fitted[0])
        finding = [f"The fitted {fit.family} has {findings.centre_words(fit)}."]
        finding.append(f"{_described(fit, row)}.")
        body = [*each, *panels]
    else:
        counts = findings.tally(member.batch.families[member.index] for member in fitted)
        finding = [f"{len(fitted):,} answers were fitted. The families chosen: {counts}."]
        rows = (member.cells() | findings.chosen_row(member) for member in fitted[:MAX_ROWS])
        overview = section("Fits", table(rows, _RESPECT, total=len(fitted), shared=SHARED))
        body = [overview, *panels, section("Each answer", left_out(len(fitted), "answers"), *each)]
    for pool in [pool for pool in survey.pools if not pool.reason][:IN_FULL_UP_TO]:
        name = f"The {findings.POOL_NAMES[pool.method]}"
        subject = f"{name} of {joined(*pool.question)}" if any(pool.question) else name
        finding.append(f"{subject} has {findings.centre_words(pool.prior)}.")
    if failures := len(survey.reasons):
        finding.append(f"Not fitted: {counted(failures, 'answer')}; the reasons are below.")

    tried, fits = [m for m in survey.members if m.batch is not None], fitted[0].batch.fit
    inputs = table(map(_judgements, tried[:MAX_ROWS]), figures=12, total=len(tried), shared=SHARED)
    settings = {
        "Loss": fits.fits[0].loss,
        "Families": list(fits),
        "Degrees of freedom of t": fits.fits[0].df,
    }
    body += closing(survey, inputs, source, settings)
    return Page(title, finding, body, "warn" if survey.reasons else "", source.get("File", ""))


def _chosen(member: Member[QuantityFits]) -> FamilyFit:
    return member.batch.fit[member.batch.families[member.index]].at(member.index)


def _described(fit: FamilyFit, row: Mapping[str, Any]) -> str:
    if fit.family == "quantile":
        return "It is a smooth curve through every judgement"
    return f"Parameters: {row['Parameters']}" + ", cut to the limits" * bool(row["Mass cut"])


def _axis(member: Member[QuantityFits], label: str) -> str:
    return (member.question.quantity or member.question.set or label) + " (%)" * member.percent


def _details(member: Member[QuantityFits], label: str, in_full: bool) -> list[Block]:
    fit, label, row = _chosen(member), _axis(member, label), findings.chosen_row(member)
    caption = f"The {fit.family} fit. {_described(fit, row)}. "
    caption += f"Its sum of squares is {round(fit.ssq, 12):.2g}."
    blocks = [fit.notes, figure(plots.density, fit, label=label, caption=caption)]
    if not in_full:
        return blocks
    fits = member.batch.fit.at(member.index)
    return [
        *blocks,
        figure(plots.families, fits, label=label, caption="Each family against the judgements."),
        table(findings.rival_rows(member), _RESPECT),
        f"The {fit.family} fit in Stan and PyMC:",
        export_lines(fit),
    ]


def _panel(
    label: str, members: list[Member[QuantityFits]], pool: Pool | None, caption: str
) -> list[Block]:
    chosen = members[0].batch.chosen([member.index for member in members])
    options = {"pool": pool and pool.prior, "names": [member.expert for member in members]}
    drawn = [plots.experts, plots.intervals][len(members) > MOST_STYLES :]
    label = _axis(members[0], label)
    return [figure(plot, chosen, caption=caption, label=label, **options) for plot in drawn]


def _judgements(member: Member[QuantityFits]) -> dict[str, Any]:
    own = member.batch.fit.judgements[member.index]
    weights = {"Weights": listed(own.weights) if (own.weights != 1).any() else None}
    limits = {"Lower": own.lower, "Upper": own.upper}
    limits = {name: float(x) if np.isfinite(x) else None for name, x in limits.items()}
    return member.cells() | findings.stated_cells(own) | weights | limits
