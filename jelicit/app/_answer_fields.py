"""The fields in which an answer about one proportion is typed."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from jelicit.app._form import Form
from jelicit.app._warm import BINS
from jelicit.session import Answer
from jelicit.session.answers import POINT_NAMES


def read_answer(form: Form) -> Answer:
    """The answer in the fields of the chosen method. It raises for any slip in them."""
    method = form.text("method")
    return _points(form, method) if method in POINT_NAMES else _chips(form)


def _points(form: Form, method: str) -> Answer:
    values = [form.fraction(f"{method}{place}") for place in range(3)]
    for lower, higher in [(1, 2), (0, 1), (0, 2)]:
        if values[higher] < values[lower]:
            name = POINT_NAMES[method][lower]
            form.refuse(f"{method}{higher}", f"This is below the {name}, {values[lower]:.12g}.")
    form.check()
    return Answer(method, tuple(values))


def _chips(form: Form) -> Answer:
    edges, chips = _edges(form), [form.number(f"chips{place}", empty=0) for place in range(BINS)]
    for place, count in enumerate(chips):
        if count < 0:
            form.refuse(f"chips{place}", "Give 0 or more chips.")
    if not any(chips):
        form.unfilled.add("answer")
        form.refuse("answer", "Place some chips.")
    form.check()
    return Answer.of(chips=chips, edges=edges)


def _edges(form: Form) -> list[float]:
    low, high = form.fraction("from"), form.fraction("to")
    if high <= low:
        form.refuse("to", f"Give a number above {low:.12g}.")
    return _spaced(low, high)


def _spaced(low: float, high: float) -> list[float]:
    return [float(f"{low + (high - low) * edge / BINS:.12g}") for edge in range(BINS + 1)]


def bin_labels(form: Form) -> dict[str, str]:
    """The range of each bin, which can be shown before any chip is placed."""
    trial = Form(form.fields)
    bins = enumerate(pairwise(_edges(trial)))
    return {f"bin{i}": "" if trial.problems else f"{a:.4g}\n{b:.4g}" for i, (a, b) in bins}


def fields_of(judgement: Mapping[str, Any]) -> dict[str, str]:
    """The fields that hold a recorded judgement, if it was asked in a way that they offer."""
    method, values = judgement["method"], judgement["values"]
    if method in POINT_NAMES:
        return {"method": method} | {f"{method}{i}": f"{x:.15g}" for i, x in enumerate(values)}
    if method != "chips" or list(values) != _spaced(values[0], values[-1]):
        return {}
    chips = {f"chips{i}": f"{count:g}" for i, count in enumerate(judgement["amounts"]) if count}
    return {"method": method, "from": f"{values[0]:.15g}", "to": f"{values[-1]:.15g}", **chips}
