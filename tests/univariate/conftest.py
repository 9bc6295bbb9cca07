import numpy as np
import pytest
from scipy import optimize, special


@pytest.fixture(scope="session")
def hard_cases():
    """Judgements on (0, 1): rare, tight, U-shaped, lopsided, tied, weighted or far in the tails."""

    def draw(count, width, seed):
        rng = np.random.default_rng(seed)
        tails = rng.choice([1 / 3, 0.25, 0.1, 0.05, 0.01, 0.001], (count, 1))
        probs = special.ndtr(special.ndtri(tails) * np.linspace(1, -1, width))
        probs[::5] = np.sort(special.expit(2 * rng.normal(size=probs[::5].shape)))
        wobble = rng.choice([0.1, 0.5, 1.5], (count, 1)) * rng.normal(size=(count, width - 1))
        z = np.insert(np.cumsum(np.diff(special.ndtri(probs)) * np.exp(wobble), 1), 0, 0, 1)
        z = (z - z.mean(axis=1, keepdims=True)) * 10 ** rng.uniform(-2.5, 0.5, (count, 1))
        values = special.expit(np.clip(z + 3 * rng.normal(size=(count, 1)), -20, 20))
        values[::4] = np.sort(rng.integers(1, 20, values[::4].shape)) / 20
        values[::4, 0] -= 0.01 * (np.ptp(values[::4], axis=1) == 0)
        weights = rng.choice([0.5, 1, 2, 5], (count, width))
        return values, probs, np.where(rng.random((count, 1)) < 0.3, weights, 1.0)

    return draw


@pytest.fixture(scope="session")
def scipy_optimum():
    """The least sum of squares that SciPy finds from a start through each pair of judgements."""

    def skew(x, t):
        z = (x - t[0]) / np.exp(t[1])
        return special.ndtr(z) - 2 * special.owens_t(z, np.sinh(t[2]))

    def beta(x, t):
        size = np.exp(-2 * t[1])
        return special.betainc(size * (1 + np.exp(t[0])), size * (1 + np.exp(-t[0])), x)

    def gamma(x, t):
        return special.gammainc(np.exp(-2 * t[1]), x * np.exp(-2 * t[1] - t[0]))

    models = {
        "normal": (lambda x: x, lambda x, t: special.ndtr((x - t[0]) / np.exp(t[1]))),
        "t": (lambda x: x, lambda x, t: special.stdtr(3, (x - t[0]) / np.exp(t[1]))),
        "skewnormal": (lambda x: x, skew),
        "weibull": (np.log, lambda x, t: -np.expm1(-np.exp((np.log(x) - t[0]) / np.exp(t[1])))),
        "gamma": (np.log, gamma),
        "beta": (special.logit, beta),
    }

    def search(family, values, probs, weights):
        if family.startswith("mirror"):
            family, values, probs = family.removeprefix("mirror"), 1 - values, 1 - probs
        if family == "logitnormal":
            family, values = "normal", special.logit(values)
        if family.startswith("log"):
            family, values = family.removeprefix("log"), np.log(values)
        (axis, cdf), z = models[family], special.ndtri(probs)
        points, starts = axis(values), []
        for i, j in zip(*np.triu_indices(len(values), 1), strict=True):
            if (spread := (points[j] - points[i]) / (z[j] - z[i])) > 0:
                centre = points[i] - spread * z[i]
                if family == "skewnormal":
                    starts += [[centre - s * spread, np.log(1.4 * spread), 2 * s] for s in (-1, 1)]
                else:
                    starts += [[centre, np.log(spread)], [points.mean(), np.log(spread) + 0.5]]

        def errors(t):
            return np.nan_to_num(np.sqrt(weights) * (cdf(values, t) - probs), nan=1.0)

        with np.errstate(all="ignore"):
            ends = [optimize.leastsq(errors, start, full_output=True)[0] for start in starts]
            return min((errors(end) ** 2).sum() for end in ends)

    return search
