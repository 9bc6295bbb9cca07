"""Feedback for the expert: the numbers of a fit, and the same in plain words."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from jelicit._core.arrays import Floats
from jelicit.dirichlet import DirichletFit, GeneralisedFit, TiltedFit
from jelicit.session.answers import POINT_NAMES, Answer
from jelicit.univariate import BetaFit, fit_beta

_TAILS = (0.1, 0.9)
_NOTICEABLE = 0.02  # a gap in probability that is worth pointing out


@dataclass(frozen=True, eq=False)
class Feedback:
    """What is put to the expert.

    Attributes
    ----------
    fit : BetaFit, DirichletFit, GeneralisedFit or TiltedFit
    words : tuple of str
        Sentences to read out.
    rows : tuple of dict
        For each judgement, its `category`, `prob`, `elicited` value and `fitted` quantile.
    numbers : dict
        The parameters and other figures behind the words.
    """

    fit: Any
    words: tuple[str, ...]
    rows: tuple[dict[str, Any], ...] = field(repr=False)
    numbers: dict[str, Any] = field(repr=False)

    def details(self, about: str) -> dict[str, Any]:
        """As the record holds it."""
        return {"about": about, **self.numbers, "rows": self.rows, "words": self.words}

    def __str__(self) -> str:
        return "\n".join(self.words)


def preview(answer: Answer, category: str = "the proportion", loss: str = "tails") -> Feedback:
    """The beta for an answer, and its feedback. Nothing is recorded.

    Examples
    --------
    >>> print(preview(Answer.of(quartiles=[0.50, 0.55, 0.60]), "Good").words[0])
    There is a 1 in 10 chance that Good is below 0.45, and the same that it is above 0.64.
    """
    fit = fit_beta(answer.judgements, loss=loss)
    low, median, high = fit.quantile([_TAILS[0], 0.5, _TAILS[1]]).tolist()
    rows = tuple(_rows(category, fit, fit.quantile))
    below, middle, above = (proportion(value, high - low) for value in (low, median, high))
    words = [
        f"There is a 1 in 10 chance that {category} is below {below}, and the same that it is "
        f"above {above}.",
        f"It is as likely to be below {middle} as above it.",
        _worst_gap(answer, fit, high - low),
        *([fit.notes] if fit.notes else []),
    ]
    if max(fit.alpha, fit.beta) < 1:
        words.append("The fit is U-shaped: it makes values near 0 and near 1 the likeliest.")
    numbers = {"category": category, "percentiles": [low, high]}
    numbers |= {name: float(getattr(fit, name)) for name in ("alpha", "beta", "mean", "sd")}
    return Feedback(fit, tuple(words), rows, numbers)


def joint_feedback(fit: DirichletFit | GeneralisedFit | TiltedFit) -> Feedback:
    """Step V: what a prior for the whole set implies for each category."""
    if isinstance(fit, TiltedFit):
        numbers = {"mean": fit.mean.tolist(), "simulated": True}
    else:
        numbers = {"verdict": fit.verdict, "p_value": float(fit.p_value)}
    if isinstance(fit, DirichletFit):
        numbers |= {"n": float(fit.n), "concentration": fit.concentration.tolist()}
    elif isinstance(fit, GeneralisedFit):
        numbers |= {name: getattr(fit, name).tolist() for name in ("alpha", "beta")}
        numbers["order"] = [fit.categories[position] for position in fit.order]
    tails, implied = fit.quantile(_TAILS).tolist(), dict(fit.feedback().iloc[:, -1].items())
    words, rows = [], []
    for index, category in enumerate(fit.categories):
        own = fit.marginals.at(index)
        rows += _rows(category, own, lambda probs, c=category: [implied[c, p] for p in probs])
        (low, high), before = tails[index], own.quantile(_TAILS)
        now, then = (
            " to ".join(proportion(value, high - low) for value in ends)
            for ends in (tails[index], before)
        )
        ratio = (high - low) / max(before[1] - before[0], 1e-300)
        sure = "less sure than" if ratio > 1.05 else "surer than" if ratio < 0.95 else "as sure as"
        words.append(f"{category}: 8 chances in 10 from {now}, {sure} before ({then}).")
    return Feedback(fit, tuple(words), tuple(rows), numbers | {"percentiles": tails})


def proportion(value: float, spread: float = 1.0) -> str:
    """A proportion, with the decimals that its `spread` and its distance from 0 and 1 call for."""
    if not (0 < value < 1 and math.isfinite(spread)):
        return f"{value:g}"
    if value < 1e-5:
        return f"{value:.1e}"
    finest = max(min(spread, 10 * value, 10 * (1 - value), 1.0) / 10.001, 1e-12)
    nearest_end = min(value, 1 - value)
    decimals = max(2, math.ceil(-math.log10(finest)), math.ceil(-math.log10(nearest_end / 9.95)))
    return f"{value:.{min(decimals, 12)}f}"


def _rows(
    category: str, beta: BetaFit, quantile: Callable[[Floats], Iterable[float]]
) -> Iterator[dict[str, Any]]:
    values, probs = beta.judgements.values, beta.judgements.probs
    inside = (probs > 0) & (probs < 1)  # the outer edges of a roulette are no quantiles
    columns = probs[inside], values[inside], np.array(quantile(probs[inside]))
    for prob, value, fitted in np.transpose(columns).tolist():
        yield {"category": category, "prob": prob, "elicited": value, "fitted": fitted}


def _worst_gap(answer: Answer, fit: BetaFit, spread: float) -> str:
    values, probs = fit.judgements.values, fit.judgements.probs
    fitted = fit.cdf(values)
    worst = int(np.argmax(np.abs(fitted - probs)))
    if abs(fitted[worst] - probs[worst]) < _NOTICEABLE:
        return "The fit follows every judgement closely."
    if answer.method in POINT_NAMES:
        moved = proportion(float(fit.quantile(probs[worst])), spread)
        name = POINT_NAMES[answer.method][worst]
        stated = f"{values[worst]:.12g}"
        return f"The fit differs most at the {name}, which it moves from {stated} to {moved}."
    return (
        f"The fit differs most at {values[worst]:.12g}: it gives a {fitted[worst]:.0%} chance of "
        f"less, against the {probs[worst]:.0%} stated."
    )
