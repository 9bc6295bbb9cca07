"""The same fits in plain SciPy, written from the manual's formulas, for three judgements on (0, 1).

The benchmarks time them, and the tests use them as an oracle.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import optimize, special


def errors_of(values: Any, probs: Any, loss: str) -> tuple[Any, Callable[[Any], Any]]:
    """Where a loss reads the CDF, and its residuals from those readings."""
    if loss == "shelf":
        return values, lambda cdf: cdf - probs
    low, median, high = values.tolist()
    nearness = np.array([low / median, (1 - high) / (1 - median)])
    rough = np.clip(-np.log10(nearness) / 2 - 1, 0, 1)
    roots = np.array([0.1 ** rough[0], 1, 0.1 ** rough[1]])
    points = np.array([low, median, high, low + (median - low) / 10, high - (high - median) / 10])
    if rough.min() > 0.99 and max(low, 1 - high) < 1.001e-6:
        points[[0, 2]], roots = points[3:], np.ones(3)
    beyond = np.array([probs[0], 1 - probs[2]])
    least = _stretched(beyond - (1 - rough) * np.maximum(beyond - 0.15, 0))

    def errors(cdf: Any) -> Any:
        short = np.minimum(_stretched(np.abs([cdf[3], 1 - cdf[4]])) - least, 0)
        return np.concatenate([roots * (cdf[:3] - probs), short])

    return points, errors


def _stretched(p: Any) -> Any:
    return np.where(p < 0.15, 0.15 + 0.15 * np.log((p + 1e-11) / 0.15), p)


def _wall(mass: float) -> float:
    return 0.1 * min(np.log(mass / 0.01), 0)


def cost(
    cdf: Callable[[Any], Any], values: Any, probs: Any, loss: str = "tails", cut: float = 0.0
) -> float:
    """The loss of any distribution, of which the limits have `cut` off so much."""
    points, errors = errors_of(values, probs, loss)
    return float((errors(cdf(points)) ** 2).sum() + _wall(1 - cut) ** 2)


@np.errstate(all="ignore")
def scipy_fit(family: str, values: Any, probs: Any, loss: str = "tails") -> tuple[Any, float]:
    """One family from one moment-matched start: its free parameters, and the least loss."""
    if family.startswith("mirror"):
        family, values, probs = family.removeprefix("mirror"), 1 - values[::-1], 1 - probs[::-1]
    points, errors = errors_of(values, probs, loss)
    cut = loss == "tails" and family not in ("beta", "logitnormal")
    points = np.append(points, [0, 1]) if cut else points
    if family.startswith("log") or family == "weibull":
        scale = special.logit if family == "logitnormal" else np.log
        values, points = scale(values), scale(points)
    mean, sd = values[1], (values[2] - values[0]) / (2 * special.ndtri(probs[2]))

    def cdf(t: Any) -> Any:
        if family == "beta":
            return special.betainc(np.exp(t[0]), np.exp(t[1]), points)
        if family == "gamma":
            return special.gammainc(np.exp(t[0]), np.exp(t[1]) * points)
        z = (points - mean - sd * t[0]) / (sd * np.exp(t[1]))
        if family == "skewnormal":
            return special.ndtr(z) - 2 * special.owens_t(z, t[2])
        if family == "weibull":
            return -np.expm1(-np.exp(z))
        return special.stdtr(3, z) if family in ("t", "logt") else special.ndtr(z)

    def within_limits(t: Any) -> Any:
        *whole, under, up_to = cdf(t)
        mass = max(up_to - under, 1e-300)
        found = np.append(errors((whole - under) / mass), _wall(mass))
        return np.nan_to_num(found, nan=1e3)

    n = max(mean * (1 - mean) / sd**2 - 1, 0.5)
    start = {
        "beta": np.log([n * mean, n * (1 - mean)]),
        "gamma": np.log([(mean / sd) ** 2, mean / sd**2]),
        "skewnormal": [0.0, 0.0, np.sign(values[0] + values[2] - 2 * mean)],
    }.get(family, [0.0, 0.0])
    fit = optimize.least_squares(
        within_limits if cut else lambda t: errors(cdf(t)), start, method="lm"
    )
    return fit.x, 2 * fit.cost


def scipy_dirichlet(values: Any, probs: Any, rule: str, loss: str = "tails") -> Any:
    """Steps II to IV for one expert."""
    shapes = np.exp([scipy_fit("beta", row, probs, loss)[0] for row in values])
    size = shapes.sum(axis=1)
    mean = shapes[:, 0] / size / (shapes[:, 0] / size).sum()
    variance = mean * (1 - mean) / (size + 1)
    n = (variance @ (size + 1) / (variance @ np.sqrt(size + 1))) ** 2 - 1
    return mean * (scipy_search(values, probs, mean, n, loss) if rule == "judgements" else n)


def scipy_search(values: Any, probs: Any, mean: Any, start: Any, loss: str = "tails") -> float:
    """The n that best fits all the judgements."""
    points, each = zip(*(errors_of(row, probs, loss) for row in values), strict=True)

    def errors(log_n: Any) -> Any:
        d = np.exp(log_n) * mean[:, None]
        cdfs = special.betainc(d, np.exp(log_n) - d, points)
        return np.concatenate([own(cdf) for own, cdf in zip(each, cdfs, strict=True)])

    return np.exp(optimize.least_squares(errors, np.log(start), method="lm").x[0])
