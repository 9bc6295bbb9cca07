"""Each kind of entry in words, for the page and the report."""

from collections.abc import Mapping
from typing import Any

from jelicit._core.text import listed
from jelicit.session.answers import Answer

RULE_NAMES = {
    "opt": "optimal",
    "mean": "mean",
    "median": "median",
    "mid": "midrange",
    "max": "largest",
    "min": "conservative",
    "judgements": "best-fitting",
    "joint": "jointly fitted",
}


def summarise(kind: str, details: Mapping[str, Any]) -> str:
    """One line, without the rationale or the feedback's sentences."""
    d = details
    match kind:
        case "start" if "categories" in d:
            return f"Began, with the categories {', '.join(d['categories'])}"
        case "start":
            return f"Began, with {len(d['curves'])} curves of {len(d['grid'])} points"
        case "context":
            return f"Amended the {', '.join(d['context']) or 'context'}"
        case "note":
            return f"Note: {d['text']}"
        case "undo":
            return f"Undid entry {d['of']}"
        case "judgement":
            return f"Judged {d['category']}: {Answer(d['method'], d['values'], d['amounts'])}"
        case "feedback" if d["about"] == "marginal":
            return f"Fed back Be({listed([d['alpha'], d['beta']])}) for {d['category']}"
        case "feedback":
            return f"Fed back {prior_name(d)}"
        case "response":
            return _response(d["response"], ", ".join(d["categories"]))
        case "mean_check":
            review = ", outside 0.9 to 1.1: sent to review" if d["review"] else ""
            return f"The means sum to {d['mean_sum']:.3f}{review}"
        case "choice":
            n = f"the {RULE_NAMES[d['n']]} n" if d["n"] in RULE_NAMES else f"n = {d['n']:g}"
            return f"Chose {n}{'' if d['adjust_means'] else ', with the means as fitted'}"
        case "generalise":
            return "Offered the generalised Dirichlet"
        case "tilt":
            return "Offered the tilted Dirichlet"
        case "give_up":
            return "Found no acceptable n"
        case "conclusion":
            prior = "" if d["outcome"] == "none" else f": {prior_name(d)}"
            return f"Concluded that {d['words'][0]}{prior}"
        case "expectation":
            return (
                f"{d['expert']} expects {d['outcome']:g} for curve {d['curve'] + 1}, with "
                f"certainty {d['certainty']:g}"
            )
        case "prior":
            return f"Fed back the prior on β(t) of {d['expert'] or 'all the experts'}"
    raise KeyError(kind)


def _response(response: str, categories: str) -> str:
    if response == "revise":
        return f"The expert revises {categories}"
    if response == "accept":
        return f"The expert accepts the {f'beta for {categories}' if categories else 'prior'}"
    return f"The expert insists on the judgements{categories and f' of {categories}'}"


def prior_name(d: Mapping[str, Any]) -> str:
    """A prior, from the numbers of its feedback."""
    if "mean" in d:
        return f"Tilted Dirichlet, with means {listed(d['mean'], 3)}"
    if "concentration" in d:
        return f"Di({listed(d['concentration'])}), n = {d['n']:.5g}"
    turns = zip(d["order"], d["alpha"], d["beta"], strict=False)
    shares = "; ".join(f"{name}: {listed(shapes)}" for name, *shapes in turns)
    return f"Generalised Di({shares}; {d['order'][-1]}: the rest)"
