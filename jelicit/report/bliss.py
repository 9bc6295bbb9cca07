"""The pages of a Bliss fit and of its predictions."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from jelicit import plots
from jelicit._core.text import Digits, counted
from jelicit._workflow.findings import bliss_statement, unreliable
from jelicit.bliss import BlissPosterior, Coefficient, CrossValidation, ExpertComparison
from jelicit.bliss.summary import (
    count_line,
    expert_rows,
    parameter_rows,
    spread_names,
    window_caption,
    window_rows,
)
from jelicit.report._blocks import Block, facts, section, table
from jelicit.report._figures import figure
from jelicit.report._page import Page


def page_of(
    result: BlissPosterior | ExpertComparison,
    label: str = "t",
    response: str = "response",
    observed: Sequence[Any] | None = None,
    source: Mapping[str, Any] | None = None,
    curve: str = "x(t)",
    cross_validation: CrossValidation | None = None,
) -> Page:
    """Where β is not zero and whether to trust that, then the figures and tables behind it."""
    post = result.posterior if isinstance(result, ExpertComparison) else result
    source, several = source or {}, len(post.coefficients) > 1
    rows = dict(zip("xyz", observed or (), strict=False))
    names = {"label": label, "curve": curve, "response": response}
    body = [
        *(_windows(post, beta, rows, names) for beta in post.coefficients.values()),
        *(_coefficient(post, beta, label, several) for beta in post.coefficients.values()),
        _experts(result, expert_rows(post), label),
        section("Other parameters", table(parameter_rows(post))),
        section("Predictions", *_predicted(post, rows, response)),
        section("Cross-validation", *_validated(cross_validation)),
        section("Convergence", *_convergence(post)),
        section("Inputs", facts({**source, **_inputs(post)})),
        section("Settings", facts(_settings(post))),
    ]
    finding, tone = bliss_statement(post, label), "good" if post.converged else "bad"
    if isinstance(result, ExpertComparison) and (flagged := result.table["flagged"]).any():
        finding.append(
            f"These experts disagree with the data: {', '.join(flagged.index[flagged])}."
        )
    return Page(f"Bliss {post.record.stage}", finding, body, tone, source.get("File", ""))


def predictions_page(
    post: BlissPosterior,
    records: Iterable[Mapping[str, Any]],
    level: float,
    source: Mapping[str, Any],
    warning: str | None = None,
) -> Page:
    """New curves' predictions: each has a name, then the columns of `predict_intervals`."""
    rows = pd.DataFrame([dict(record) for record in records])
    low, high = rows["mean"].min(), rows["mean"].max()
    finding = [f"Predictions for {counted(len(rows), 'curve')} run from {low:.4g} to {high:.4g}."]
    finding += [warning] if warning else []
    if not post.diagnostics.predicts_reliably:
        finding.insert(0, unreliable(post))
    headings = {"mean": "Prediction", "mean_lower": "Mean from", "mean_upper": "Mean to"}
    headings |= {"lower": "Observation from", "upper": "Observation to"}
    caption = f"Central {100 * level:g}% intervals, for the mean response and for an observation."
    body = [
        section("Predictions", table(rows.rename(columns=headings), caption, figures=6)),
        section("Inputs", facts({**source, **_inputs(post)})),
        section("Settings of the fit", facts(_settings(post))),
    ]
    tone = "" if post.diagnostics.predicts_reliably else "bad"
    return Page("Bliss predictions", finding, body, tone, source.get("File", ""))


def _windows(
    post: BlissPosterior, beta: Coefficient, rows: dict[str, Any], names: dict[str, str]
) -> Block:
    several, drawing = len(post.coefficients) > 1, None
    if rows or post.rows is not None:
        x: Any = rows.get("x")
        if several and rows:
            x = x[beta.name if isinstance(x, Mapping) else beta.index]
        options = names | {"x": x, "y": rows.get("y"), "covariate": beta.index}
        options |= {"curve": beta.name} if several else {}
        caption = "The curves, with each window shaded. The line above one reaches its 95% limits."
        drawing = figure(plots.windows, post, caption=caption, **options)
    title = f"Windows of {beta.name}" if several else "Windows"
    return section(title, drawing, table(window_rows(beta), window_caption(post)))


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
        f"{count_line(beta, post.record.count_is_fixed)}.",
    )


def _experts(
    result: BlissPosterior | ExpertComparison, rows: list[dict[str, Any]], label: str
) -> Block:
    caption = "Each expert's weight, in observed curves, and its share of all the weight."
    if not isinstance(result, ExpertComparison):
        return section("Experts", table(rows, caption, figures=3))
    for row, found in zip(rows, result.table.to_dict("records"), strict=True):
        row |= {"Bias": found["bias"], "Conflict": found["conflict"]}
        row["Disagrees"] = "Yes" if found["flagged"] else "No"
    caption += (
        " Offset is how far their level is from the data's. Bias is their mean error, in "
        "predictive SDs of the fit without experts. Conflict is above 0.95 for about one right "
        "expert in twenty."
    )
    stages = {f"the belief of {name}": fit for name, fit in result.beliefs.items()}
    stages |= {"the pooled prior": result.pooled_prior, "no experts": result.without_experts}
    doubtful = ", ".join(name for name, fit in stages.items() if not fit.converged)
    legend = (
        "The mean of β that each expert's answers imply at face value, and under the pooled prior "
        "and both posteriors."
    )
    left_out = [
        {
            "Without": name,
            "Change of β": found["change"],
            "P(any effect)": found["effect_probability"],
            "Windows": found["windows"],
            **{name: found[key] for key, name in spread_names(result.posterior).items()},
            "Converged": "Yes" if found["converged"] else "No",
        }
        for name, found in result.left_out.to_dict("index").items()
    ]
    return section(
        "Experts",
        doubtful and f"These fits did not converge, so their curves are rough: {doubtful}.",
        *(
            figure(plots.influence, result, covariate=name, label=label, caption=legend)
            for name in result.posterior.coefficients
        ),
        table(rows, caption, figures=3),
        table(
            left_out, "The fit with each expert left out. The change is relative, in L2.", figures=3
        ),
    )


def _predicted(post: BlissPosterior, rows: dict[str, Any], response: str) -> list[Block]:
    if not rows and post.rows is None:
        return []
    count = f", for {counted(np.size(rows['y']), 'curve')}" if rows else ""
    caption = f"Observed against predicted responses{count}."
    if post.record.stage == "posterior":
        caption += " Curves that were fitted flatter the error."
    check = "The residuals. A curve, a funnel, a bent line or a lone point is a fault of the model."
    return [
        figure(plots.predicted, post, label=response, caption=caption, **rows),
        figure(plots.residuals, post, label=response, caption=check, **rows),
    ]


def _validated(found: CrossValidation | None) -> list[Block]:
    return [table(found.rows(), found.caption, figures=3)] if found else []


def _convergence(post: BlissPosterior) -> list[Block]:
    names = {"beta": "β at each grid point", "fitted": "Fitted values"}
    names |= {"sigma": ", ".join(spreads.values())} if (spreads := spread_names(post)) else {}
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
        "Scalar covariates": post.layout.z_columns,
        "Groups": len(post.group_draws) or None,
        "Missing points, interpolated": post.record.n_gaps or None,
    }


def _settings(post: BlissPosterior) -> dict[str, Any]:
    record = post.record
    slots = [len(beta.count_probability) - 1 for beta in post.coefficients.values()]
    return {
        "Family": post.family,
        "Prior": record.prior,
        "Intervals" if record.count_is_fixed else "Intervals, at most": slots,
        "Weighting of experts": record.weighting if record.experts else None,
        "Experts' levels": record.expert_level if record.experts else None,
        "σ, 90% sure beforehand": record.sigma_range,
        "Window lengths, likewise": [pair for pair in record.length_ranges if pair] or None,
        "Seed": record.seed,
        "Chains": len(post.sigma_draws),
        "Iterations of each": f"{record.iterations:,}",
        "Effective sample size sought": post.diagnostics.min_ess,
    }
