"""Whether a misfit is more than imprecision explains. Pure cores; leading axes are a batch."""

from enum import IntEnum
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.special import gammaincc
from jax.typing import ArrayLike

from jelicit._core.tracing import Numbers, namespace
from jelicit._judgements.imprecision import probit_sd
from jelicit._judgements.loss import judgements_first
from jelicit._judgements.screen import Loss, Screened
from jelicit._judgements.tails import SLACK, tails_of
from jelicit._numerics.beta import betainc_partials, betaincinv
from jelicit._numerics.special import normal_cdf, normal_pdf, probit


class Verdict(IntEnum):
    """The codes of `verdict_code`. Results hold their names, in lower case."""

    ADEQUATE = 0
    REVIEW = 1
    INADEQUATE = 2
    FAILED = 3


class Cause(IntEnum):
    """What a verdict blames: the category of most `blame`, the sum of the means, or n."""

    CATEGORY = 0
    SUM = 1
    N = 2


class Adequacy(NamedTuple):
    """A χ² misfit with its degrees of freedom, and each category's part in it, shape (..., k)."""

    statistic: Array
    df: Array
    p_value: Array
    blame: Array


def verdict_code(mean_sum: Numbers, p_value: Numbers, level: Numbers = 0.05) -> Numbers:
    """Review if the means' sum lies outside [0.9, 1.1]; else inadequate if p ≤ level.

    It takes NumPy or JAX arrays.
    """
    failed = (mean_sum != mean_sum) | (p_value != p_value)
    review = ((mean_sum < 0.9) | (mean_sum > 1.1)) & ~failed
    inadequate = (p_value <= level) & ~review & ~failed
    return review * 1 + inadequate * 2 + failed * 3


def simulate_judgements(
    key: Array, concentration: ArrayLike, probs: ArrayLike, imprecision: ArrayLike = 0.05
) -> Array:
    """The quantiles, shape (..., k, m), of imprecise experts who hold this Dirichlet.

    `probs` increases along its last axis, with any NaN padding last.
    """
    alpha = jnp.asarray(concentration)[..., None]
    alpha, probs = jnp.broadcast_arrays(alpha, probs)
    z, imprecision = probit(probs), jnp.asarray(imprecision)[..., None, None]
    errors = jax.random.normal(key, jnp.broadcast_shapes(z.shape, imprecision.shape))
    z += probit_sd(probs, z, imprecision) * errors
    return betaincinv(alpha, alpha.sum(axis=-2, keepdims=True) - alpha, normal_cdf(jnp.sort(z)))


def adequacy(
    judgements: Screened,
    mean: Array,
    n: Array,
    imprecision: ArrayLike = 0.05,
    n_is_stated: ArrayLike = False,
) -> Adequacy:
    """Test whether any Dirichlet near this one explains judgements of shape (..., k, m).

    Probits are nearly linear in the means and in √n, so one least-squares step takes out what
    a better Dirichlet would. What remains is χ². A stated n is held. A category's `blame` is
    the fall in the statistic when it is left out.
    """
    return misfit_of(judgements, mean, n, imprecision, n_is_stated).test


class Misfit(NamedTuple):
    """A test; the part of it that the means' sum causes; and the misfit with nothing refitted."""

    test: Adequacy
    of_sum: Array
    whole: Array


def misfit_of(
    judgements: Screened, mean: Array, n: Array, imprecision: ArrayLike, n_is_stated: ArrayLike
) -> Misfit:
    """See `adequacy`."""
    judgements = without_repeats(judgements)
    shape = jnp.broadcast_shapes(
        judgements.values.shape, (*mean.shape, 1), (*n.shape, 1, 1), (*jnp.shape(imprecision), 1, 1)
    )
    values, probs, weights = (_batch_last(x, shape, 2) for x in judgements[:3])
    values, rows = _tested_points(judgements.loss, values, probs, weights)
    mean = _batch_last(mean, shape[:-1], 1)
    a, b = n * mean, n * (1 - mean)
    cdf, da, db = within_slack(rows, probs, *betainc_partials(a, b, values, 1 - values)[:3])
    error, slope, counted = standardised_errors(cdf, probs, weights, imprecision)
    by_mean, by_n = slope * n * (da - db), jnp.where(n_is_stated, 0.0, slope * (a * da + b * db))
    whole = _sum(_sum(error * error))

    # Free each category's mean, then charge for the amount by which they miss summing to 1.
    play = 1 / (_sum(by_mean**2) + 1e-100)
    shifts = [_sum(by_mean * x) * play for x in (error, by_n)]
    error, by_n = (x - by_mean * shift for x, shift in zip((error, by_n), shifts, strict=True))
    sums = [_sum(error * error), _sum(error * by_n), _sum(by_n * by_n)]
    gap, gap_by_n = (_sum(shift) / jnp.sqrt(_sum(play)) for shift in shifts)
    charges = [gap * gap, gap * gap_by_n, gap_by_n * gap_by_n]

    def least_over_n(sums: list[Array]) -> Array:
        return jnp.maximum(sums[0] - sums[1] ** 2 / (sums[2] + 1e-100), 0.0)

    statistic = least_over_n([_sum(x) + charge for x, charge in zip(sums, charges, strict=True)])
    blame = statistic - least_over_n([_sum(x) - x for x in sums])
    of_sum = statistic - least_over_n([_sum(x) for x in sums])
    statistic = jnp.where(n_is_stated, statistic, unshrunk(statistic, judgements, imprecision))
    df = _sum(_sum(1 * counted)) - len(mean) + jnp.asarray(n_is_stated, int)
    test = Adequacy(statistic, df, chi_squared_tail(statistic, df), jnp.moveaxis(blame, 0, -1))
    return Misfit(test, of_sum, whole)


def prior_test(
    family: Misfit, held: Misfit, mean_sum: Array, level: ArrayLike
) -> tuple[Array, Array]:
    """The p-value of one Dirichlet, however it was chosen, and the `Cause` of its misfit.

    It must pass three tests: of any Dirichlet; of any with its n, which is `held`; and of itself.
    """
    itself = chi_squared_tail(held.whole, family.test.df + family.test.blame.shape[-1])
    p_value = jnp.minimum(family.test.p_value, jnp.minimum(held.test.p_value, itself))
    # Leaving out any category lifts the sum's charge too, so that is part of each one's blame.
    of_sum = 2 * family.of_sum > family.test.blame.max(axis=-1)
    some_fits = family.test.p_value > level
    of_n = some_fits & (held.test.p_value <= level)
    of_sum = jnp.where(some_fits, jnp.abs(mean_sum - 1) > 0.02, of_sum) & ~of_n
    review = verdict_code(mean_sum, p_value, level) == Verdict.REVIEW
    cause = jnp.where(p_value <= level, of_sum * Cause.SUM + of_n * Cause.N, 0)
    return p_value, jnp.where(review, int(Cause.SUM), cause)


def tested_points(judgements: Screened) -> tuple[Numbers, list[Numbers]]:
    """Where the verdict reads a CDF, shape (rows, ...), and which judgements have slack."""
    return _tested_points(judgements.loss, *judgements_first(judgements))


def _tested_points(loss: Loss, values: Numbers, *rest: Numbers) -> tuple[Numbers, list[Numbers]]:
    """An answer in the first tenth from a limit to the median may lie anywhere in that tenth."""
    if loss is Loss.SHELF:
        return values, []
    xp, tails = namespace(values), tails_of(values, *rest, 0.0, 1.0)
    low = xp.maximum(tails.values[0], SLACK * tails.median)
    high = xp.minimum(tails.values[1], 1 - SLACK * (1 - tails.median))
    return xp.concatenate([values, xp.stack([low, high])]), list(tails.rows)


def within_slack(rows: list[Numbers], probs: Numbers, cdf: Numbers, *slopes: Numbers) -> list[Any]:
    """From a CDF at `tested_points`, its value nearest to each judgement's, with its slopes."""
    if not rows:
        return [cdf, *slopes]
    xp, count = namespace(cdf), len(probs)
    low, high = (rows[0] > 0) & (cdf[:count] < probs), (rows[1] > 0) & (cdf[:count] > probs)
    met = (low & (cdf[-2] > probs)) | (high & (cdf[-1] < probs))

    def nearest(x: Numbers, if_met: Numbers) -> Numbers:
        return xp.where(met, if_met, xp.where(low, x[-2], xp.where(high, x[-1], x[:count])))

    return [nearest(cdf, probs), *(nearest(slope, 0.0) for slope in slopes)]


def without_repeats(judgements: Screened) -> Screened:
    """With two categories, leave out a second that only mirrors the first.

    Its errors are the same errors. A single mirrored answer may be chance, and stays.
    """
    if judgements.values.shape[-2] != 2:
        return judgements
    values, probs, weights = jnp.broadcast_arrays(*judgements[:3])
    mirrors = weights[..., 0, None, :] > 0
    # Tertiles are often written as 0.33 and 0.66.
    for part, tolerance in [(values, 1e-12), (probs, 0.0101)]:
        mirrors &= jnp.abs(part[..., 1, :, None] + part[..., 0, None, :] - 1) < tolerance
    repeats = (mirrors.any(axis=-1) | (weights[..., 1, :] == 0)).all(axis=-1, keepdims=True)
    return judgements._replace(weights=weights.at[..., 1, :].multiply(~repeats))


def _sum(array: Array) -> Array:
    """Over the first axis. Unlike `total` it ends a fusion, so no later use repeats the work."""
    return array.sum(axis=0)


def _batch_last(array: Array, shape: tuple[int, ...], own_axes: int) -> Array:
    """From (..., k, m) to (m, k, ...), which is the layout that XLA vectorises."""
    own = range(own_axes)
    return jnp.moveaxis(jnp.broadcast_to(array, shape), [-1 - axis for axis in own], own)


def standardised_errors(
    cdf: Array, probs: Array, weights: Array | float, imprecision: ArrayLike
) -> tuple[Array, Array, Array]:
    """Errors in units of the expert's imprecision, their slopes in the CDF, and which count."""
    counted = (probs > 0) & (probs < 1) & (weights > 0)
    probs = jnp.where(counted, probs, 0.5)
    z, fitted = probit(probs), probit(cdf)
    precision = counted / probit_sd(probs, z, imprecision)
    return (fitted - z) * precision, precision / normal_pdf(fitted), counted


def unshrunk(statistic: Array, judgements: Screened, imprecision: ArrayLike) -> Array:
    """Undo what a fit gains by widening, which shrinks the expert's errors with their probits.

    Without this the test rejects too seldom when the probabilities are close, as tertiles are.
    """
    shape = (*statistic.shape, *judgements.probs.shape[-2:])
    probs, weights = (_batch_last(x, shape, 2) for x in judgements[1:3])
    error, slope, _ = standardised_errors(jnp.asarray(0.5), probs, weights, imprecision)
    shift = _sum(error * slope) ** 2 / (_sum(slope**2) + 1e-100)
    flat = _sum(_sum(error**2) - shift)  # the misfit of infinitely wide marginals
    return statistic / jnp.sqrt(jnp.maximum(1 - statistic / (flat + 1e-100), 0.25))


def chi_squared_tail(statistic: Array, df: Array) -> Array:
    """The upper tail of χ²; 1 where no degree of freedom is left to test."""
    known = jnp.isfinite(statistic)
    tail = gammaincc(jnp.maximum(df, 1) / 2, jnp.where(known, statistic, 0.0) / 2)
    return jnp.where(known, jnp.where(df > 0, tail, 1.0), jnp.nan)
