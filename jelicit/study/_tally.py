"""Means and their Monte Carlo errors, from moments that merge in any order.

A tally has shape (9, scores, rules): the count, mean and sum of squares of a rule's own values;
then, over the replicates that the baseline fitted too, the count, the means of the baseline and
of the difference from it, and their three sums of products. Sums are about the means.
"""

import numpy as np

from jelicit._core.tracing import Numbers, namespace

FIELDS = 9


def tally(values: Numbers, baseline: int) -> Numbers:
    """Of NumPy or JAX values, shape (scores, rules, replicates). NaN marks a failed fit."""
    xp = namespace(values)

    def centred(array: Numbers, valid: Numbers) -> tuple[Numbers, Numbers, Numbers]:
        count = xp.where(valid, 1.0, 0.0).sum(axis=-1)
        mean = xp.where(valid, array, 0.0).sum(axis=-1) / xp.maximum(count, 1.0)
        return count, mean, xp.where(valid, array - mean[..., None], 0.0)

    count, mean, own = centred(values, xp.isfinite(values))
    base = values[:, baseline, None]
    paired = xp.isfinite(values - base)
    pairs, base_mean, b = centred(base, paired)
    _, gap_mean, d = centred(values - base, paired)
    squares, *products = ((x * y).sum(axis=-1) for x, y in [(own, own), (b, b), (d, d), (b, d)])
    return xp.stack([count, mean, squares, pairs, base_mean, gap_mean, *products])


def merge(first: Numbers, second: Numbers) -> Numbers:
    """The tally of both sets of replicates (Chan, Golub and LeVeque)."""
    both, step = first + second, second - first
    for count, means, products in [(0, [1], [(1, 1)]), (3, [4, 5], [(4, 4), (5, 5), (4, 5)])]:
        share = second[count] / np.maximum(both[count], 1)
        both[means] = first[means] + share * step[means]
        for place, (i, j) in enumerate(products, start=means[-1] + 1):
            both[place] += first[count] * share * step[i] * step[j]
    return both


def figures(totals: Numbers, rooted: Numbers) -> dict[str, Numbers]:
    """Estimates, paired differences and their standard errors, each of shape (scores, rules).

    A score that is `rooted` is the root of its mean, with errors by the delta method.
    """
    count, mean, squares, pairs, base, gap, base_squares, gap_squares, products = totals
    rooted = np.asarray(rooted)[:, None]

    def value_and_slope(mean: Numbers, count: Numbers) -> tuple[Numbers, Numbers]:
        root = np.sqrt(np.maximum(mean, 0))
        slope = 0.5 / np.where(root > 0, root, np.inf)
        return np.where(count > 0, np.where(rooted, root, mean), np.nan), np.where(rooted, slope, 1)

    def standard_error(squares: Numbers, count: Numbers) -> Numbers:
        return np.sqrt(np.maximum(squares, 0) / np.where(count > 1, count * (count - 1), np.nan))

    estimate, slope = value_and_slope(mean, count)
    (ours, by_gap), (theirs, by_base) = (value_and_slope(x, pairs) for x in (base + gap, base))
    by_base = by_gap - by_base
    spread = by_gap**2 * gap_squares + 2 * by_gap * by_base * products + by_base**2 * base_squares
    return {
        "estimate": estimate,
        "mcse": slope * standard_error(squares, count),
        "difference": ours - theirs,
        "difference_mcse": standard_error(spread, pairs),
    }
