"""The pages of a Bliss fit and of its predictions."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from jelicit import plots
from jelicit._core.text import Digits, counted
from jelicit._workflow.findings import bliss_statement, predicts_reliably, unreliable
from jelicit.bliss import BlissPosterior, Coefficient, ExpertComparison
from jelicit.bliss.summary import count_line, expert_rows, parameter_rows, support_rows
from jelicit.report._blocks import Block, facts, section, table
from jelicit.report._figures import figure
from jelicit.report._page import Page


def page_of(
    result: BlissPosterior | ExpertComparison,
    label: str = "t",
    response: str = "response",
    observed: Sequence[Any] | None = None,
    source: Mapping[str, Any] | None = None,
) -> Page:
    """Where β is not zero and whether to trust that, then the figures and tables behind it."""
    post = result.posterior if isinstance(result, ExpertComparison) else result
    source, several = source or {}, len(post.coefficients) > 1
    body = [
        *(_coefficient(post, beta, label, several) for beta in post.coefficients.values()),
        _experts(result, expert_rows(post), label),
        section("Other parameters", table(parameter_rows(post))),
        section("Predictions", _predicted(post, observed, response)),
        section("Convergence", *_convergence(post)),
        section("Inputs", facts({**source, **_inputs(post)})),
        section("Settings", facts(_settings(post))),
    ]
    finding, tone = bliss_statement(post, label), "good" if post.converged else "bad"
    return Page(f"Bliss {post.record.stage}", finding, body, tone, source.get("File", ""))


def predictions_page(
    post: BlissPosterior,
    records: Iterable[Mapping[str, Any]],
    level: float,
    source: Mapping[str, Any],
) -> Page:
    """New curves' predictions: each has a name, then the columns of `predict_intervals`."""
    rows = pd.DataFrame([dict(record) for record in records])
    low, high = rows["mean"].min(), rows["mean"].max()
    finding = [f"Predictions for {counted(len(rows), 'curve')} run from {low:.4g} to {high:.4g}."]
    if not predicts_reliably(post):
        finding.insert(0, unreliable(post))
    headings = {"mean": "Prediction", "mean_lower": "Mean from", "mean_upper": "Mean to"}
    headings |= {"lower": "Observation from", "upper": "Observation to"}
    caption = f"Central {100 * level:g}% intervals, for the mean response and for an observation."
    body = [
        section("Predictions", table(rows.rename(columns=headings), caption, figures=6)),
        section("Inputs", facts({**source, **_inputs(post)})),
        section("Settings of the fit", facts(_settings(post))),
    ]
    tone = "" if predicts_reliably(post) else "bad"
    return Page("Bliss predictions", finding, body, tone, source.get("File", ""))


def _coefficient(post: BlissPosterior, beta: Coefficient, label: str, several: bool) -> Block:
    options = {"covariate": beta.index, "label": label}
    captions = {
        plots.heat_map: "The distribution of β at each point. Red is the density of its non-zero "
        "values; the grey ribbon is thickest where β is surely zero.",
        plots.coefficient: "The mean of β, its pointwise band, and the nearest step function.",
        plots.support: "The probability that β is not zero, and its sign.",
    }
    return section(
        f"The coefficient of {beta.name}" if several else "The coefficient function",
        *(figure(plot, post, caption=caption, **options) for plot, caption in captions.items()),
        table(support_rows(beta), "The support: where P(β ≠ 0) is at least 0.5."),
        f"{count_line(beta, post.record.count_is_fixed)}.",
    )


def _experts(
    result: BlissPosterior | ExpertComparison, rows: list[dict[str, Any]], label: str
) -> Block:
    caption = "Each expert's weight, in observed curves, and its share of all the weight."
    if not isinstance(result, ExpertComparison):
        return section("Experts", table(rows, caption, figures=3))
    for row, (bias, conflict) in zip(rows, result.table[["bias", "conflict"]].values, strict=True):
        row |= {"Bias": bias, "Conflict": conflict}
    caption += (
        " Bias and conflict are the mean and root mean square of the expert's errors, in "
        "predictive SDs of the fit without experts; a conflict well above 1 is disagreement."
    )
    stages = {f"the prior of {name}": fit for name, fit in result.priors.items()}
    stages |= {"the pooled prior": result.pooled_prior, "no experts": result.without_experts}
    doubtful = ", ".join(name for name, fit in stages.items() if not fit.converged)
    legend = "The mean of β under each expert's prior, the pooled prior and both posteriors."
    return section(
        "Experts",
        doubtful and f"These fits did not converge, so their curves are rough: {doubtful}.",
        *(
            figure(plots.influence, result, covariate=name, label=label, caption=legend)
            for name in result.posterior.coefficients
        ),
        table(rows, caption, figures=3),
    )


def _predicted(post: BlissPosterior, observed: Sequence[Any] | None, response: str) -> Block:
    if observed is None and post.rows is None:
        return None
    rows = dict(zip("xyz", observed or (), strict=False))
    count = f", for {counted(np.size(rows['y']), 'curve')}" if observed else ""
    caption = f"Observed against predicted responses{count}."
    if post.record.stage == "posterior":
        caption += " Curves that were fitted flatter the error."
    return figure(plots.predicted, post, label=response, caption=caption, **rows)


def _convergence(post: BlissPosterior) -> list[Block]:
    names = {"beta": "β at each grid point", "fitted": "Fitted values", "sigma": "σ"}
    rhat, ess = post.diagnostics.rhat, post.diagnostics.ess
    rows = [
        {"Quantity": name, "Worst R-hat": Digits(f"{np.fmax.reduce(rhat[key]):.3f}")}
        | {"Least ESS": np.fmin.reduce(ess[key]).round()}
        | {"Converged": "Yes" if post.diagnostics.converged[key] else "No"}
        for key, name in names.items()
    ]
    caption = "Traces and ranks. K is the number of intervals. Flat ranks mean the chains agree."
    figures = [figure(plots.chains, post, covariate=q, caption=caption) for q in post.coefficients]
    return [*figures, table(rows)]


def _inputs(post: BlissPosterior) -> dict[str, Any]:
    grids = {
        f"Grid of {name}": f"{len(beta.grid):,} points, {beta.grid[0]:.12g} to {beta.grid[-1]:.12g}"
        for name, beta in post.coefficients.items()
    }
    return {
        "Observed curves": f"{post.record.n_observed:,}",
        **grids,
        "Scalar covariates": post.scalar_names,
        "Missing points, interpolated": post.record.n_gaps or None,
    }


def _settings(post: BlissPosterior) -> dict[str, Any]:
    record = post.record
    slots = [len(beta.count_probability) - 1 for beta in post.coefficients.values()]
    return {
        "Prior": record.prior,
        "Intervals" if record.count_is_fixed else "Intervals, at most": slots,
        "Weighting of experts": record.weighting if record.experts else None,
        "Seed": record.seed,
        "Chains": len(post.sigma_draws),
        "Iterations of each": f"{record.iterations:,}",
        "Effective sample size sought": post.diagnostics.min_ess,
    }
