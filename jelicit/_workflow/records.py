"""Surveys as records for other programs. docs/cli.md lists the keys of the JSON and CSV forms."""

from collections.abc import Iterator

from jelicit._core.text import percent_label
from jelicit._workflow.batches import PRIOR_KEYS, TEST_KEYS, Row, quantile_rows
from jelicit._workflow.panels import QuantitySurvey, Question, SetSurvey

_FIT_KEYS = ("parameters", "ssq", "quantiles", "mass_cut")
_READ_KEYS = ("values", "probs", "lower", "upper")


def set_records(survey: SetSurvey, details: bool = True) -> Iterator[Row]:
    """One for each set, then for each pool. One that failed has every key, mostly as None."""
    blank = dict.fromkeys((*PRIOR_KEYS, *TEST_KEYS, "family_p_value", "loss", "notes", "error"))
    for member in survey.members:
        record = _labels(member.expert, member.question, "set", "round")
        record |= {"categories": member.source.categories, **blank}
        if member.reason:
            yield record | {"verdict": "failed", "error": member.reason}
        else:
            batch, at = member.batch, member.index
            yield record | batch.values[at] | (batch.details[at] if details else {})
    for pool in survey.pools:
        prior, record = pool.prior, _labels("", pool.question, "set", "round")
        record |= {"categories": prior.categories, **blank}
        # A mixture has no n, and its concentrations are the experts' own.
        names = PRIOR_KEYS if hasattr(prior, "n") else ("mean", "sd")
        record |= {name: getattr(prior, name).tolist() for name in names}
        if hasattr(prior, "heights"):
            steps = ("concentration", "values", "widths", "heights")
            record["tilted"] = {name: getattr(prior, name).tolist() for name in steps}
        feedback = prior.feedback().reset_index().to_dict("records")
        yield record | {"pool": pool.method, "weights": pool.weights, "feedback": feedback}


def set_csv(survey: SetSurvey) -> list[Row]:
    """A row for each set and category."""
    by_category = (*PRIOR_KEYS[:3], "marginal_alpha", "marginal_beta")

    def tilted(found: Row, index: int) -> Row:
        cells = {
            f"tilted_{name}": found[name][index] if name in found else None
            for name in ("mean", "sd")
        }
        return cells | {"tilted_miss": found.get("worst_miss"), "conflict": found.get("reason")}

    is_tilted = any(member.batch.tilted for member in survey.fitted)
    return [
        {name: record.get(name) for name in ("expert", "set", "round", "pool")}
        | {"category": category}
        | {name: record.get(name) and record[name][index] for name in by_category}
        | {name: record[name] for name in ("n", "mean_sum", "p_value", "verdict", "error")}
        | (tilted(record.get("tilted", {}), index) if is_tilted else {})
        for record in set_records(survey, details=False)
        for index, category in enumerate(record["categories"])
    ]


def quantity_records(survey: QuantitySurvey, details: bool = True) -> Iterator[Row]:
    """One for each answer, then for each pool."""
    blank: Row = dict.fromkeys((*_READ_KEYS, "best", *_FIT_KEYS, "notes", "fits", "error"))
    blank["faulty"] = False
    for member in survey.members:
        record = _labels(member.expert, member.question, *Question._fields) | blank
        record |= {name: getattr(member.source, name) for name in _READ_KEYS}
        if member.reason:
            yield record | {"error": member.reason, "faulty": member.faulty}
        else:
            batch, at = member.batch, member.index
            record |= {"best": batch.families[at], "notes": batch.fit.notes[at] or None}
            yield record | batch.values[at] | {"fits": batch.details[at] if details else None}
    for pool in survey.pools:
        record = _labels("", pool.question, *Question._fields) | blank
        quantiles = pool.prior and quantile_rows(pool.prior, survey.fitted[0].batch.probs)[0]
        record |= {"quantiles": quantiles, "error": pool.reason or None}
        yield record | {"pool": pool.method, "weights": pool.weights}


def quantity_csv(survey: QuantitySurvey) -> list[Row]:
    """A row for each answer and pool, in full precision."""
    blank = dict.fromkeys(map(percent_label, survey.fitted[0].batch.probs if survey.fitted else ()))
    rows = []
    for record in quantity_records(survey, details=False):
        pooled = "pool" in record and f"{record['pool']} pool of {len(record['weights'])}"
        parameters = ", ".join(f"{name}={x}" for name, x in (record["parameters"] or {}).items())
        row = {name: record[name] for name in ("expert", *Question._fields)}
        row |= {"family": pooled or record["best"] or "failed", "parameters": parameters}
        row |= {"ssq": record["ssq"], **(record["quantiles"] or blank), "error": record["error"]}
        row["mass_cut"] = record["mass_cut"]
        rows.append(row)
    return rows


def _labels(expert: str, question: Question, *names: str) -> Row:
    return {"expert": expert or None} | {name: getattr(question, name) or None for name in names}
