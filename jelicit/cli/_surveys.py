"""The findings of `jelicit dirichlet` and `jelicit fit`, laid out for a terminal."""

from collections.abc import Iterable
from itertools import zip_longest

from jelicit._core.text import joined, shown, table_text
from jelicit._workflow import findings
from jelicit._workflow.batches import QuantityFits, Row, SetFits
from jelicit._workflow.panels import Member, QuantitySurvey, SetSurvey

_DETAILED_UP_TO = 3


def print_sets(survey: SetSurvey, details: bool) -> None:
    if details or len(survey.members) <= _DETAILED_UP_TO:
        blocks: list[str | None] = [
            block for member in survey.fitted for block in _set_details(member)
        ]
    else:
        tables: dict[tuple[str, frozenset[str]], list[Row]] = {}
        for member in survey.members:
            key = joined(*member.question), frozenset(member.source.categories)
            tables.setdefault(key, []).append(_set_row(member))
        heading = "Dirichlet parameters\n"
        blocks = [_titled(key[0], heading + table_text(rows)) for key, rows in tables.items()]
        verdicts = findings.tally(map(findings.verdict_of, survey.members))
        blocks.append(f"{len(survey.members)} sets: {verdicts}.\n{_more(survey, 'the feedback')}")
        blocks.append("\n".join(findings.conflicts(survey)))
    verdicts = set(map(findings.verdict_of, survey.members))
    if verdicts & {"inadequate", "review"} and not survey.fitted[0].batch.tilted:
        blocks.append("For priors that have the stated quantiles, give --tilted.")
    for pool in survey.pools:
        rows = table_text(findings.category_rows(pool.prior))
        blocks.append(_titled(joined(*pool.question), f"{findings.pool_name(pool)}\n{rows}"))
    _print(blocks)


def print_quantities(survey: QuantitySurvey, details: bool) -> None:
    pools = table_text(findings.quantity_pool_rows(survey))
    if details or len(survey.members) <= _DETAILED_UP_TO:
        return _print([*map(_quantity_details, survey.fitted), pools])
    rows = [member.cells() | findings.chosen_row(member) for member in survey.members]
    count = f"{len(survey.fitted)} of {len(rows)} answers fitted.\n{_more(survey, 'every family')}"
    return _print([table_text(rows), pools, count])


def _set_row(member: Member[SetFits]) -> Row:
    found = [] if member.reason else member.batch.values[member.index]["concentration"]
    # A leading space keeps a category called "n" apart from the column of that name.
    parameters = {f" {name}": x for name, x in zip_longest(member.source.categories, found)}
    return {"Expert": member.expert, **parameters, **findings.verdict_row(member)}


def _set_details(member: Member[SetFits]) -> list[str | None]:
    batch, at = member.batch, member.index
    fit, found = batch.fit.at(at), batch.details[at]
    turns = table_text(findings.turn_rows(batch.wider.at(at))) if batch.wider else ""
    tilted = batch.tilted.at(at) if batch.tilted and batch.tilted.ok[at] else None
    rules = ", ".join(f"{rule} {shown(n)}" for rule, n in found["n_by_rule"].items())
    return [
        _titled(member.name, "\n".join(findings.set_statement(member))),
        table_text(findings.category_rows(fit)),
        f"{findings.mean_sum_line(fit)} n by rule: {rules}.",
        "Quantiles as elicited, from each category's own beta, and as the Dirichlet implies:\n"
        + table_text(findings.feedback_rows(found["feedback"]), figures=3),
        tilted and f"The tilted Dirichlet:\n{table_text(findings.category_rows(tilted))}",
        turns and f"The generalised Dirichlet, in the order of its turns:\n{turns}",
    ]


def _quantity_details(member: Member[QuantityFits]) -> str:
    batch, points = member.batch, zip(member.source.values, member.source.probs, strict=True)
    lines = [
        _titled(member.name, f"the best family is {batch.families[member.index]}"),
        "Elicited: " + ", ".join(f"{100 * prob:.4g}% at {value:.12g}" for value, prob in points),
        batch.fit.notes[member.index],
        table_text(findings.rival_rows(member)),
    ]
    return "\n".join(filter(None, lines))


def _more(survey: SetSurvey | QuantitySurvey, what: str) -> str:
    noted = sum(bool(member.batch.fit.notes[member.index]) for member in survey.fitted)
    note = f"{noted} have answers on a limit, taken as rounded. " if noted else ""
    return f"{note}For {what}, give --details."


def _titled(title: str, text: str) -> str:
    return f"{title}: {text}" if title else text


def _print(blocks: Iterable[str | None]) -> None:
    if text := "\n\n".join(filter(None, blocks)):
        print(text)
