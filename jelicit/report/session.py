"""The report of a whole elicitation: its conclusion, each step, and the record in full."""

from collections.abc import Iterable, Mapping
from typing import Any

from markupsafe import Markup

from jelicit import plots
from jelicit._core.text import counted, listed, listed_apart
from jelicit._workflow.findings import judgement_on, mean_sum_line
from jelicit.dirichlet import DirichletFit
from jelicit.plots.session import draw_betas, draw_curve, draw_recorded_prior
from jelicit.report._blocks import Block, Cell, Tone, facts, section, table
from jelicit.report._elicitation import export_lines
from jelicit.report._figures import figure
from jelicit.report._page import Page
from jelicit.report._prior import marginal_figures
from jelicit.report._templates import render
from jelicit.session import Entry, PseudoDataSession, Record, Session
from jelicit.session.history import RULE_NAMES, prior_name

_MOST_BETAS = 12
_STANDINGS = {"shown": "no response yet", "revising": "being revised", "insisted": "refused"}


def page_of(record: Session | PseudoDataSession) -> Page:
    """The page of a record, finished or not."""
    context = record.context
    parts = _proportions(record) if isinstance(record, Session) else _pseudo_data(record)
    finding, body, tone = parts
    first, last = (record.entries[end].time.replace("T", " ") for end in (0, -1))
    about = {name.capitalize(): text for name, text in context.items() if name != "title"}
    about |= {"Loss": getattr(record, "loss", None), "Began": first, "Last entry": last}
    opening = section("Context and training", facts(about))
    history = section("The record", render("session.html", entries=record.entries))
    title = context["title"] or "An elicitation"
    subtitle = f"A recorded elicitation of {record.subject}"
    return Page(title, finding, [opening, *body, history], tone, subtitle)


def _proportions(session: Session) -> tuple[list[Block], list[Block], Tone]:
    fit, proposal, conclusion = session.fit, session.proposal, session.conclusion
    opening = f"Conclusion: {conclusion}." if conclusion else f"Not concluded: {session.status}."
    finding: list[Block] = [opening]
    body: list[Block] = [section("Each proportion (step II)", *_betas(session))]
    if fit is not None:
        judged = fit if proposal is None else proposal.fit
        if proposal and conclusion:
            finding.append(f"{prior_name(proposal.numbers)}, for {', '.join(fit.categories)}.")
        finding.append(judgement_on(judged))
        chosen = getattr(judged, "dirichlet", judged)
        rules = {RULE_NAMES[rule].capitalize(): n for rule, n in chosen.n_by_rule.items()}
        drawing = figure(plots.criterion, chosen, caption="√F(n), with the n of each rule.")
        refused = facts({"Refused by the expert": session.refused})
        body.append(section("The means (step III)", mean_sum_line(fit), marginal_table(fit)))
        choice = [drawing, table([rules], figures=5), refused]
        body.append(section("The choice of n (step IV)", *choice))
    if proposal is not None:
        title, note = "The prior, as fed back (step V)", None
        if session.outcome == "conservative":
            title, note = "The prior", "The conservative n is not put to the expert."
        blocks = [*marginal_figures(proposal.fit, percent=False), comparison(proposal.rows)]
        body.append(section(title, note, *blocks, conclusion and export_lines(proposal.fit)))
    return finding, body, "warn" if not conclusion else "good" if proposal else "bad"


def _betas(session: Session) -> list[Block]:
    rows, drawn = [], {}
    for category in session.categories:
        if (marginal := session.marginals.get(category)) is None:
            rows.append({"Category": category, "Response": Cell("not judged yet", "warn")})
            continue
        drawn[category], standing = marginal.feedback.fit, marginal.standing
        response = Cell(_STANDINGS[standing], "warn") if standing in _STANDINGS else standing
        rows.append(
            {"Category": category, "Judgement": str(marginal.answer)}
            | {"α": drawn[category].alpha, "β": drawn[category].beta, "Response": response}
        )
    if session.proposal or not 0 < len(drawn) <= _MOST_BETAS:
        return [table(rows)]  # the figure of the prior shows the betas too
    return [table(rows), figure(draw_betas, drawn, caption="The beta fitted to each judgement.")]


def marginal_table(fit: DirichletFit) -> Markup:
    """Each category's beta, with its mean and its own n."""
    betas = fit.marginals
    columns = {"Category": fit.categories, "α": betas.alpha, "β": betas.beta, "Mean": betas.mean}
    columns |= {"Scaled mean": fit.adjusted_mean, "Own n": fit.sizes}
    rows = zip(*columns.values(), strict=True)
    return table((dict(zip(columns, row, strict=True)) for row in rows), figures=3)


def comparison(rows: Iterable[Mapping[str, Any]]) -> Markup:
    """The `rows` of a `Feedback`: each category's elicited quantiles beside the fitted ones."""
    by_category: dict[str, list[Mapping[str, Any]]] = {}
    for row in rows:
        by_category.setdefault(row["category"], []).append(row)
    return table(
        {
            "Category": category,
            "Chance of less": ", ".join(f"{row['prob']:.0%}" for row in own),
            "Elicited": listed((row["elicited"] for row in own), 12),
            "Fitted": listed_apart((row["fitted"] for row in own), 3),
        }
        for category, own in by_category.items()
    )


def _pseudo_data(session: PseudoDataSession) -> tuple[list[Block], list[Block], Tone]:
    rows = [
        {"Expert": expert, "Curve": curve + 1, "Expected outcome": answer.outcome}
        | {"Certainty": answer.certainty, "Rationale": answer.rationale}
        for expert, answers in session.answers.items()
        for curve, answer in sorted(answers.items())
    ]
    finding: list[Block] = [
        f"{counted(len(session.answers), 'expert')} gave {counted(len(rows), 'answer')}, "
        f"about {counted(len(session.curves), 'curve')}."
    ]
    curves = figure(draw_curve, session, None, caption="The curves that were shown.")
    priors = [_prior_shown(entry, session) for entry in _latest_priors(session)]
    body = [section("The answers", curves, table(rows, figures=6))]
    return finding, [*body, section("The prior, as fed back", *priors)], ""


def _latest_priors(record: Record[Any]) -> Iterable[Entry]:
    shown = (entry for entry in record.entries if entry.kind == "prior" and not entry.undone)
    return {entry.details["expert"]: entry for entry in shown}.values()


def _prior_shown(entry: Entry, record: Record[Any]) -> Block:
    details, later = entry.details, record.entries[entry.number :]
    outdated = any(one.kind == "expectation" and not one.undone for one in later)
    return section(
        details["expert"] or "All the experts",
        " ".join(details["words"]),
        figure(draw_recorded_prior, details, caption=f"The prior shown at entry {entry.number}."),
        "Answers were given after this was shown." if outdated else None,
    )
