"""A posterior's findings as plain values, and as text."""

from dataclasses import asdict
from typing import Any

import numpy as np

from jelicit._core.arrays import Floats
from jelicit._core.text import table_text
from jelicit.bliss._posterior.coefficient import Coefficient
from jelicit.bliss._posterior.sampled import Sampled
from jelicit.bliss.advice import convergence_line, disagreements


def to_dict(post: Sampled) -> dict[str, Any]:
    """Every estimator, and the record of the fit."""
    record, diagnostics = post.record, post.diagnostics
    return {
        "converged": post.converged,
        "converged_by_quantity": diagnostics.converged,
        "disagreements": disagreements(post),
        "worst_rhat": diagnostics.worst_rhat if np.isfinite(diagnostics.worst_rhat) else None,
        "least_ess": diagnostics.least_ess,
        **asdict(record),
        "experts": [
            {**expert._asdict(), "share": expert.weight / (record.total_weight or 1.0)}
            for expert in record.experts
        ],
        "bic": post.bic,
        "sigma": _estimate(post.sigma_draws),
        "intercept": _estimate(post.intercept_draws),
        "scalars": {
            name: _estimate(post.scalar_draws[..., column])
            for column, name in enumerate(post.scalar_names)
        },
        "coefficients": {name: _coefficient(beta) for name, beta in post.coefficients.items()},
    }


def to_text(post: Sampled) -> str:
    """A screenful for a terminal."""
    record = post.record
    lines = [
        f"Bliss {record.stage}: {record.n_observed:,} curves, {post.layout.n_points:,} grid "
        f"points, {record.prior} prior",
        convergence_line(post),
    ]
    if record.n_gaps:
        lines.append(f"Missing points inside curves, interpolated: {record.n_gaps:,}")

    for name, beta in post.coefficients.items():
        lines += ["", f"β of {name}. {count_line(beta, record.count_is_fixed)}"]
        lines.append(table_text(support_rows(beta), 5) or "No grid point has P(β ≠ 0) ≥ 0.5.")
    lines += ["", table_text(parameter_rows(post))]
    if record.experts:
        lines += ["", f"Experts ({record.weighting} weights)", table_text(expert_rows(post))]
    return "\n".join(lines)


def _estimate(draws: Floats) -> dict[str, float]:
    lower, median, upper = np.quantile(draws, [0.025, 0.5, 0.975]).tolist()
    return {"median": median, "lower": lower, "upper": upper}


def _coefficient(beta: Coefficient) -> dict[str, Any]:
    band = beta.credible_band()
    arrays = {
        "grid": beta.grid,
        "mean": beta.mean,
        "lower": band.lower,
        "upper": band.upper,
        "support_probability": beta.support_probability,
        "positive_probability": beta.positive_probability,
        "step_estimate": beta.step_estimate,
        "n_intervals_probability": beta.count_probability,
    }
    return {"support": beta.support(), **{name: array.tolist() for name, array in arrays.items()}}


def count_line(beta: Coefficient, fixed: bool) -> str:
    """The likely numbers of intervals."""
    chances = beta.count_probability
    if fixed:
        return f"K = {chances.argmax()} intervals (fixed)"
    likely = ", ".join(f"{k} ({chance:.0%})" for k, chance in enumerate(chances) if chance >= 0.05)
    full = "; β may need more, so consider a higher max_intervals" if chances[-1] > 0.5 else ""
    return f"Likely numbers of intervals: {likely}{full}"


def support_rows(beta: Coefficient) -> list[dict[str, float]]:
    """A row for each interval on which P(β ≠ 0) is at least 0.5."""
    rows = []
    for first, last in beta.support():
        inside = (beta.grid >= first) & (beta.grid <= last)
        mean, peak = beta.mean[inside], round(beta.support_probability[inside].max(), 2)
        row = {"Support from": first, "To": last, "Least β": mean.min(), "Greatest β": mean.max()}
        rows.append(row | {"Peak P(β ≠ 0)": peak})
    return rows


def parameter_rows(post: Sampled) -> list[dict[str, Any]]:
    """σ, the intercept and each scalar's coefficient."""
    draws = [("σ", post.sigma_draws), ("Intercept", post.intercept_draws)]
    draws += zip(post.scalar_names, np.moveaxis(post.scalar_draws, -1, 0), strict=True)
    headings = ("Median", "2.5%", "97.5%")
    return [
        {"Parameter": name, **dict(zip(headings, _estimate(x).values(), strict=True))}
        for name, x in draws
    ]


def expert_rows(post: Sampled) -> list[dict[str, Any]]:
    """Each expert's weight, in observed curves, and its share of all the weight."""
    headings = ("Expert", "Curves", "Mean certainty", "Weight", "Share")
    rows = ((*one, one.weight / (post.record.total_weight or 1.0)) for one in post.record.experts)
    return [dict(zip(headings, row, strict=True)) for row in rows]
