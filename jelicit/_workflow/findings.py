"""What was found, as the sentences and rows that the command line, the reports and the app show."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING

import numpy as np

from jelicit._core.text import (
    Digits,
    apart,
    beside,
    counted,
    figures_for,
    joined,
    listed,
    named,
    p_value,
    shown,
)
from jelicit._workflow.batches import QuantityFits, Row, SetFits, quantile_rows
from jelicit._workflow.panels import Member, Pool, QuantitySurvey, SetSurvey

if TYPE_CHECKING:
    from jelicit._judgements.judgements import Judgements
    from jelicit.bliss import BlissPosterior
    from jelicit.dirichlet import DirichletFit, GeneralisedFit, Prior, TiltedFit
    from jelicit.univariate import Distribution

# Each verdict, the worst first: as the headline of one expert, and as advice on several.
VERDICTS = {
    "inadequate": (
        "The Dirichlet is not adequate for these judgements.",
        "Inadequate: the Dirichlet does not fit; revisit the cause, or use the tilted Dirichlet.",
    ),
    "review": (
        "These judgements need review before any Dirichlet is used.",
        "Review: the means sum to less than 0.9 or more than 1.1; ask again, or tilt.",
    ),
    "failed": ("", "Failed: the set could not be fitted; the reason is under “Not fitted”."),
    "adequate": (
        "The Dirichlet is adequate for these judgements.",
        "Adequate: the misfit is within the expert's imprecision; give the feedback.",
    ),
}
POOL_NAMES = {"linear": "linear pool", "log": "logarithmic pool", "nearest": "nearest pool"}


def tally(names: Iterable[str]) -> str:
    """How often each occurs, the commonest first."""
    return ", ".join(f"{count:,} {name}" for name, count in Counter(names).most_common())


def verdict_of(member: Member[SetFits]) -> str:
    return "failed" if member.reason else str(member.batch.test.verdict[member.index])


def verdict_line(verdict: str, explanation: str) -> str:
    return f"Verdict: {verdict}. {explanation}"


def judgement_on(fit: DirichletFit | GeneralisedFit | TiltedFit) -> str:
    """A tilted Dirichlet has no verdict, since it is made to fit."""
    verdict = getattr(fit, "verdict", None)
    return verdict_line(verdict, fit.explanation) if verdict else fit.explanation


def set_statement(member: Member[SetFits]) -> list[str]:
    """One expert's prior and its verdict; then any notes, and how the other priors fit."""
    found, wider, at = member.batch.values[member.index], member.batch.wider, member.index
    prior = f"Dirichlet({listed(found['concentration'])}), with n = {found['n']:.5g}"
    verdict = verdict_line(found["verdict"], found["explanation"])
    lines = [f"{prior} ({member.batch.fit.rule}).", verdict, found["notes"]]
    if wider is not None:
        why, ours = wider.explanation[at] or wider.reason[at], shown(wider.dirichlet.ssq[at])
        lines.append(f"Generalised Dirichlet: {wider.verdict[at]}. {why}")
        ssq = shown(wider.ssq[at])
        lines.append(f"Its sum of squares is {ssq}, against the Dirichlet's {ours}.")
    if (tilted := member.batch.tilted) is not None:
        lines.append("No tilted Dirichlet. " * (not tilted.ok[at]) + tilted.explanation[at])
    return list(filter(None, lines))


def verdict_row(member: Member[SetFits]) -> Row:
    if member.reason:
        return {"Verdict": "failed"}
    found, wider = member.batch.values[member.index], member.batch.wider
    return {
        "Verdict": found["verdict"],
        "n": found["n"],
        "Sum of means": Digits(f"{found['mean_sum']:.3f}"),
        "p": p_value(found["p_value"]),
        "Worst fit": found["culprit"] if found["verdict"] == "inadequate" else None,
        "Generalised": wider and wider.verdict[member.index],
        "Tilted": (tilted := found.get("tilted"))
        and ("conflict" if tilted["reason"] else f"within {tilted['worst_miss'] + 0.0005:.3f}"),
    }


def conflicts(survey: SetSurvey) -> list[str]:
    """Why some sets have no tilted Dirichlet, and what stands for them in a pool."""
    found = (m.batch.values[m.index].get("tilted", {}).get("reason") for m in survey.fitted)
    reasons = list(filter(None, found))
    stand_in = "Where the judgements conflict, the pool takes the expert's plain Dirichlet."
    return [*reasons, stand_in] if reasons and survey.pools else reasons


def mean_sum_line(fit: DirichletFit) -> str:
    return f"The elicited means sum to {fit.mean_sum:.3f}."


def category_rows(prior: Prior, percent: bool = False) -> list[Row]:
    """Each category's part in a prior: with its own beta if it has one, and else with quantiles."""
    scale, unit = (100, " (%)") if percent else (1, "")
    betas, rows = getattr(prior, "marginals", None), []
    parameters = getattr(prior, "concentration", None) if hasattr(prior, "n") else None
    for at, (name, mean, sd) in enumerate(zip(prior.categories, prior.mean, prior.sd, strict=True)):
        row = {"Category": name, "Parameter": None if parameters is None else parameters[at]}
        row |= {f"Mean{unit}": beside(scale * mean, scale * sd), f"SD{unit}": scale * sd}
        if betas is not None and not hasattr(prior, "heights"):
            shapes = betas.parameters[at]
            row |= {"Elicited beta": f"Be({listed(shapes)})", "Own n": shapes.sum()}
        rows.append(row)
    for row, points in zip(rows, quantile_rows(prior) if betas is None else (), strict=False):
        row |= quantile_cells(points, scale)
    return rows


def quantile_cells(quantiles: Row, scale: float = 1.0) -> Row:
    return dict(zip(quantiles, apart(scale * x for x in quantiles.values()), strict=True))


def feedback_rows(feedback: list[Row]) -> list[Row]:
    """With enough figures to tell each category's elicited values apart."""
    rows = []
    for _, group in groupby(feedback, itemgetter("category")):
        own = list(group)
        for row, figures in zip(own, figures_for((row["elicited"] for row in own), 3), strict=True):
            numbers = {name: Digits(shown(x, figures)) for name, x in list(row.items())[2:]}
            rows.append(row | numbers)
    return rows


def turn_rows(wider: GeneralisedFit) -> list[Row]:
    turns = zip(wider.order, [*wider.alpha, None], [*wider.beta, None], strict=True)
    return [{"Category": wider.categories[at], "α": alpha, "β": beta} for at, alpha, beta in turns]


def stated_cells(judgements: Judgements, scale: float = 1.0) -> Row:
    """One quantity's judgements, as two cells."""
    given = ~np.isnan(judgements.probs)
    return {
        "Probabilities": ", ".join(f"{100 * prob:.4g}%" for prob in judgements.probs[given]),
        "Elicited": listed(scale * judgements.values[given], 12),
    }


def pool_name(pool: Pool) -> str:
    return f"{POOL_NAMES[pool.method]} of {counted(len(pool.weights), 'expert')}"


def centre_words(distribution: Distribution) -> str:
    low, median, high = apart(distribution.truncated().quantile([0.05, 0.5, 0.95]))
    return f"median {median}, and 90% of its probability between {low} and {high}"


def family_row(family: str, found: Row) -> Row:
    """From one of the `values` or `details` of `QuantityFits`."""
    return {
        "Family": family,
        "Parameters": named(found["parameters"]),
        "Sum of squares": float(f"{round(found['ssq'], 12):.2g}"),
        **quantile_cells(found["quantiles"]),
        "Mass cut": round(found["mass_cut"], 3) or None,
    }


def chosen_row(member: Member[QuantityFits]) -> Row:
    if member.reason:
        return {"Family": "failed"}
    return family_row(member.batch.families[member.index], member.batch.values[member.index])


def rival_rows(member: Member[QuantityFits]) -> list[Row]:
    """The chosen family, then the others by their sums of squares."""
    chosen, every = member.batch.families[member.index], member.batch.details[member.index]
    ranked = sorted(every, key=lambda name: (name != chosen, every[name]["ssq"]))
    return [family_row(name, every[name]) for name in ranked]


def quantity_pool_rows(survey: QuantitySurvey) -> list[Row]:
    return [
        {"Quantity": joined(*pool.question), "Pool": pool_name(pool)}
        | quantile_cells(quantile_rows(pool.prior, survey.fitted[0].batch.probs)[0])
        for pool in survey.pools
        if not pool.reason
    ]


def bliss_statement(post: BlissPosterior, label: str) -> list[str]:
    """Whether and where β is not zero, and whether to trust that. `label` names the grid."""
    from jelicit.bliss.advice import convergence_line
    from jelicit.bliss.summary import effect_line, notes, window_line

    windows = (window_line(post, beta, label) for beta in post.coefficients.values())
    lines = [effect_line(post), *windows, *notes(post)]
    if post.converged:
        return [*lines, f"{convergence_line(post)}."]
    return [unreliable(post), " ".join(convergence_line(post).splitlines()), *lines]


def unreliable(post: BlissPosterior) -> str:
    """What not to rely on, in a fit that has not converged."""
    if post.diagnostics.predicts_reliably:
        return "The chains disagree on β(t): rely on this fit for predictions only."
    return "The chains did not converge: do not rely on this fit."
