"""Status codes in words: the cause, then what to do or ask next."""

import numpy as np
from numpy.typing import NDArray

from jelicit._core.arrays import Floats
from jelicit._core.text import listed
from jelicit._judgements.judgements import Judgements
from jelicit._judgements.status import LimitRule, Status


def name_of(labels: NDArray[np.str_] | None, index: tuple[int, ...]) -> str:
    """What to call a member of a batch; empty for a single input with no label."""
    if labels is not None:
        return " ".join(str(np.asarray(labels)[index]).split())
    return f"Row {', '.join(map(str, index))}" if index else ""


def fault(status: int, one: Judgements) -> str:
    """Why these judgements of one quantity could not be fitted."""
    given = ~(np.isnan(one.values) & np.isnan(one.probs))
    values, probs, weights = one.values[given], one.probs[given], one.weights[given]
    limits = f"the limits {one.lower:.12g} and {one.upper:.12g}"
    match status:
        case Status.BAD_LIMITS if one.rounding <= 0:
            return f"the rounding unit is {one.rounding:g}; give a positive one"
        case Status.BAD_LIMITS:
            return f"{limits} are not in order; give a lower limit below the upper"
        case Status.MISSING:
            place = np.argmax(~np.isfinite(values) | np.isnan(probs))
            return (
                f"the judgement P(X ≤ {values[place]:.12g}) = {probs[place]:g} has a missing or "
                "infinite number; supply it, or leave out both the value and its probability"
            )
        case Status.BAD_PROBABILITY:
            return (
                f"the probabilities {listed(probs, 3)} are not all between 0 and 1; give "
                "fractions, not percentages or negative chips"
            )
        case Status.BAD_WEIGHT:
            return f"the weights are {listed(weights, 3)}; give finite weights, 0 or more"
        case Status.OUTSIDE_LIMITS:
            value = values[np.argmax((values < one.lower) | (values > one.upper))]
            percent = one.lower == 0 and one.upper == 1 and 1 < value <= 100
            remedy = "divide percentages by 100" if percent else "correct the value or the limit"
            return f"the value {value:.12g} lies outside {limits}; {remedy}"
        case Status.UNORDERED:
            i, j = np.argwhere((values[:, None] < values) & (probs[:, None] > probs))[0]
            return (
                f"the quantiles are out of order, with P(X ≤ {values[i]:.12g}) = {probs[i]:.3g} "
                f"but P(X ≤ {values[j]:.12g}) = {probs[j]:.3g}; ask for values that increase with "
                "the probability"
            )
        case Status.TOO_FEW:
            return _too_few(values[weights > 0], probs[weights > 0])
        case Status.NEEDS_LIMIT:
            return f"this family is measured from a limit, and has {limits}; give a finite one"
        case Status.TOO_MANY:
            return "the exponential is fitted only to a lone judgement; use the gamma"
        case Status.BAD_SHAPES:
            return "a shape of the beta is missing, infinite or not positive; give positive numbers"
        case Status.SCALED_BETA:
            return (
                f"a beta on {limits} is not a marginal of any Dirichlet, whose proportions "
                "range from 0 to 1; refit on the limits 0 and 1, with percentages divided by 100"
            )
    return "the search did not reach a minimum; use the default optimiser, or another family"


def limit_note(rule: int, one: Judgements) -> str:
    """What became of the answers on a limit."""
    rounded = (one.values == one.lower) | (one.values == one.upper)
    rounded &= (one.probs > 0) & (one.probs < 1) & (one.weights > 0)
    pairs = zip(one.values[rounded], one.probs[rounded], strict=True)
    answers = " and ".join(f"the {100 * prob:.3g}% point at {value:.12g}" for value, prob in pairs)
    if rule == LimitRule.DROPPED:
        return f"left out {answers}, as rounded to a limit"
    if np.isnan(one.rounding):
        return f"took {answers} as just inside the limit"
    return f"moved {answers} inside the limit by up to {one.rounding / 2:g}, as rounded"


def _too_few(values: Floats, probs: Floats) -> str:
    inside = (probs > 0) & (probs < 1)
    if not len(values) or (len(values) > 1 and not probs.any()):
        return "there are no judgements or chips; ask for a median and two quartiles"
    if len(values) == 1:
        return (
            "one judgement identifies only an exponential above a finite lower limit; ask for "
            "a second quantile"
        )
    if len(set(probs[inside])) < 2 and (probs == 0).any() and (probs == 1).any():
        low, high = values[probs == 0].max(), values[probs == 1].min()
        bins = "two bins" if inside.any() else "one bin"
        return (
            f"all the probability (every chip) is in {bins}, from {low:.12g} to {high:.12g}; "
            "split that range into narrower bins and ask again, or ask for quartiles"
        )
    if inside.sum() > 1 and len(set(values[inside])) == 1:
        return (
            f"every quantile is {values[inside][0]:.12g}, which leaves no uncertainty to fit; ask "
            "for a lower and a higher value that would be a surprise"
        )
    return (
        f"the probabilities {listed(probs, 3)} do not include two different ones strictly between "
        "0 and 1; ask for another quantile, or for an interval held with less than certainty"
    )
