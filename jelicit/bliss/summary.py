"""A posterior's findings as plain values, and as text."""

from dataclasses import asdict
from typing import Any

import numpy as np

from jelicit._core.arrays import Floats
from jelicit._core.text import Digits, plain, shown, table_text
from jelicit.bliss._data.layout import indicator
from jelicit.bliss._model.priors import count_chances
from jelicit.bliss._posterior.coefficient import Coefficient
from jelicit.bliss._posterior.sampled import Sampled
from jelicit.bliss._posterior.windows import MIN_PROBABILITY, Window, candidates, likely_windows
from jelicit.bliss.advice import convergence_line, disagreements

_NAMED_WINDOWS, _LIKELY_EFFECT = 6, 0.9


def to_dict(post: Sampled) -> dict[str, Any]:
    """Every estimator, and the record of the fit."""
    record, diagnostics = post.record, post.diagnostics
    return {
        "family": post.family,
        "effect_probability": post.effect_probability,
        "windows": [window._asdict() for window in likely_windows(post)],
        "converged": post.converged,
        "converged_by_quantity": diagnostics.converged,
        "disagreements": disagreements(post),
        "worst_rhat": diagnostics.worst_rhat if np.isfinite(diagnostics.worst_rhat) else None,
        "least_ess": diagnostics.least_ess,
        **plain(asdict(record)),
        "experts": [
            {**expert._asdict(), "share": expert.weight / (record.total_weight or 1.0)}
            for expert in record.experts
        ],
        "bic": post.bic,
        **{name: _estimate(draws) for name, draws in post.draws.spreads.items()},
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
        effect_line(post),
        f"Bliss {record.stage}: {record.n_observed:,} curves, {post.layout.n_points:,} grid "
        f"points, {record.prior} prior" + f", {post.family} family" * (post.family != "gaussian"),
        convergence_line(post),
        *notes(post),
    ]
    if record.n_gaps:
        lines.append(f"Missing points inside curves, interpolated: {record.n_gaps:,}")

    for name, beta in post.coefficients.items():
        lines += ["", f"β of {name}. {count_line(beta, record.count_is_fixed)}"]
        rows = window_rows(beta)
        lines += [table_text(rows), window_caption(post)] if rows else [window_line(post, beta)]
    lines += ["", table_text(parameter_rows(post))]
    if record.experts:
        lines += ["", f"Experts ({record.weighting} weights)", table_text(expert_rows(post))]
    return "\n".join(lines)


def notes(post: Sampled) -> list[str]:
    """What was done to the data, and what was found in them."""
    transforms = [
        f"The curves of {name} are transformed: {treatment.words}."
        for name, treatment in post.layout.treatments.items()
        if treatment.words
    ]
    return [*post.record.notes, *transforms]


def window_caption(post: Sampled) -> str:
    """What the effect of a window means."""
    scale = post.draws.outcome.family.scale
    return f"An effect is the change in {scale} when the curve is higher by 1 throughout."


def spread_names(post: Sampled) -> dict[str, str]:
    """What to call σ, the overdispersion and the groups' SD, of those that the model has."""
    names = {"sigma": "σ", "overdispersion": "Overdispersion"}
    names["group_sd"] = f"SD of {post.draws.outcome.grouping} intercepts"
    return {key: names[key] for key in post.draws.spreads}


def effect_line(post: Sampled) -> str:
    """Whether the curves matter at all."""
    if post.record.count_is_fixed:
        return "P(any effect) = 1 by assumption, since the number of intervals is fixed."
    before = 1 - count_chances(len(post.draws.steps.covariate))[0]
    figure = chance(post.effect_probability)
    stated = figure if figure.startswith(("<", ">")) else f"= {figure}"
    return f"P(any effect) {stated}, from {before:.2f} under the initial prior."


def window_line(post: Sampled, beta: Coefficient, label: str = "t") -> str:
    """A covariate's windows in a sentence. `label` names the grid."""
    every = candidates(beta)
    found = [one for one in every if one.probability >= MIN_PROBABILITY]
    subject = f"β of {beta.name}" if len(post.coefficients) > 1 else "β"

    def where(one: Window) -> str:
        return f"{one.sign} for {label} from {_place(one.start, beta)} to {_place(one.stop, beta)}"

    if len(found) > _NAMED_WINDOWS:
        return f"{subject} probably has {len(found)} windows along {label}."
    if found:
        return f"{subject} is probably {'; '.join(map(where, found))}."
    none = f"No window of {subject} has a probability of {MIN_PROBABILITY} or more"
    if not every or (beta.count_draws > 0).mean() < _LIKELY_EFFECT:
        return f"{none}."
    best = max(every, key=lambda one: one.probability)
    return (
        f"{none}, so the data do not say where the effect lies. The likeliest, at "
        f"{chance(best.probability)}, is {where(best)}."
    )


def window_rows(beta: Coefficient) -> list[dict[str, Any]]:
    """A row for each likely window of a covariate."""

    def limits(lower: float, upper: float) -> Digits:
        return Digits(f"{_place(lower, beta)} to {_place(upper, beta)}")

    return [
        {
            "Window": one.sign,
            "Chance": Digits(chance(one.probability)),
            "Start": _place(one.start, beta),
            "Start, 95%": limits(one.start_lower, one.start_upper),
            "End": _place(one.stop, beta),
            "End, 95%": limits(one.stop_lower, one.stop_upper),
            "Effect": Digits(shown(one.effect, 3)),
            "Effect, 95%": Digits(f"{shown(one.effect_lower, 3)} to {shown(one.effect_upper, 3)}"),
        }
        for one in candidates(beta)
        if one.probability >= MIN_PROBABILITY
    ]


def chance(probability: float) -> str:
    """To two places, and never as if certain."""
    return (
        "> 0.99" if probability > 0.99 else "< 0.01" if probability < 0.01 else f"{probability:.2f}"
    )


def _place(position: float, beta: Coefficient) -> Digits:
    """Rounded about as finely as the grid is spaced there."""
    spacing = np.interp(position, beta.grid[1:], np.diff(beta.grid))
    decimals = -int(np.floor(np.log10(1.001 * spacing)))
    return Digits(f"{round(position, max(decimals, 0)) + 0.0:.12g}")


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


def parameter_rows(post: Sampled) -> list[dict[str, Any]]:
    """The spreads, the intercept and each scalar's coefficient."""
    draws = [(name, post.draws.spreads[key]) for key, name in spread_names(post).items()]
    against = {
        indicator(name, level): f"{name}: {level}, against {levels[0]}"
        for name, levels in post.layout.factors.items()
        for level in levels
    }
    names = [against.get(name, name) for name in post.scalar_names]
    draws += [("Intercept", post.intercept_draws)]
    draws += zip(names, np.moveaxis(post.scalar_draws, -1, 0), strict=True)
    headings = ("Median", "2.5%", "97.5%")
    return [
        {"Parameter": name, **dict(zip(headings, _estimate(x).values(), strict=True))}
        for name, x in draws
    ]


def expert_rows(post: Sampled) -> list[dict[str, Any]]:
    """Each expert's weight, in observed curves, and its share of all the weight."""
    record = post.record
    return [
        {
            "Expert": one.name,
            "Curves": one.n_rows,
            "Mean certainty": one.mean_certainty if one.n_rows else None,
            "Beliefs": one.n_beliefs or None,
            "Weight": one.weight,
            "Share": one.weight / (record.total_weight or 1.0),
            "Offset": one.offset if one.n_rows and record.expert_level == "own" else None,
        }
        for one in record.experts
    ]
