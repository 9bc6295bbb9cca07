"""Which family is best for each member of a batch."""

from collections.abc import Sequence

import numpy as np

from jelicit._core.arrays import Floats, Ints, PerMember
from jelicit._judgements.loss import judgements_first
from jelicit._judgements.screen import Screened
from jelicit._judgements.tails import tails_of
from jelicit.univariate._families import NOT_IN_SHELF
from jelicit.univariate._fitted import FamilyFit

_EQUAL_WITHIN = 1e-10
# A family agrees with a judgement if it comes this near in probability at the median, and this
# near in value, as a share of the judgement's distance from the median.
_PROBABILITY, _VALUE = 0.05, 0.15
_STEEPEST_SLANT = 10.0
# The more that the limits cut off, the less a family's name and parameters say about the prior.
_MUCH_CUT, _MOSTLY_CUT = 0.05, 0.6


def best_of(fits: Sequence[FamilyFit]) -> Ints:
    """The place among `fits` of each member's best. See `Fits.best`."""
    from scipy.special import fdtri

    names, screened = [fit.family for fit in fits], fits[0].screened
    ssq = np.nan_to_num([fit.ssq for fit in fits], nan=np.inf, posinf=np.inf)
    if len(fits) == 1:
        return np.zeros(fits[0].shape, np.int64)[()]
    if fits[0].loss == "shelf":
        ranks = [np.full(fit.shape, fit.family in NOT_IN_SHELF, float) for fit in fits]
    else:
        reach = _reach(screened)
        ranks = [_rank(fit, screened, *reach) for fit in fits]
    ranks = np.where(ssq < np.inf, ranks, np.inf)
    ssq = np.where(ranks == ranks.min(axis=0), ssq, np.inf)
    equal = _EQUAL_WITHIN * np.fmax.reduce(fits[0].judgements.weights, axis=-1)
    if "skewnormal" in names:
        skew, (_, probs, weights) = names.index("skewnormal"), screened[:3]
        spare = ((weights > 0) & (probs > 0) & (probs < 1)).sum(axis=-1) - 3
        # An F test at the 5% level, with a floor so that rounding error earns nothing.
        freedom = np.arange(1, probs.shape[-1] + 1)
        factor = (1 + fdtri(1, freedom, 0.95) / freedom)[np.maximum(spare, 1) - 1]
        rival = np.delete(ssq, skew, axis=0).min(axis=0)
        earned = (spare > 0) & (rival > factor * (ssq[skew] + equal))
        ssq[skew] = np.where(earned | np.isinf(rival), ssq[skew], np.inf)
    return np.argmax(ssq <= ssq.min(axis=0) + equal, axis=0)


@np.errstate(all="ignore")
def _reach(screened: Screened) -> tuple[Floats, Floats]:
    """How far a fit that agrees may miss each judgement, in value and in probability."""
    values, probs, weights = judgements_first(screened)
    tails = tails_of(values, probs, weights, screened.lower, screened.upper)
    distance = abs(values - tails.median)
    shorter = abs(tails.values - tails.median).min(axis=0)
    distance = np.where(abs(probs - 0.5) < 0.15, np.maximum(distance, shorter), distance)
    rough = (tails.rows & (tails.roughness > 0.99)[:, None]).any(axis=0)
    chance = np.where(rough, 1.0, _PROBABILITY * np.maximum(2 * np.sqrt(probs * (1 - probs)), 0.4))
    lighter = np.sqrt(weights.max(axis=0) / weights)
    reach = np.where(probs * (1 - probs) > 0, _VALUE * distance, np.inf), chance
    by_value, by_chance = (np.where(weights > 0, x * lighter, np.inf) for x in reach)
    return np.moveaxis(by_value, 0, -1), np.moveaxis(by_chance, 0, -1)


@np.errstate(all="ignore")
def _rank(fit: FamilyFit, screened: Screened, by_value: Floats, by_chance: Floats) -> PerMember:
    """0 for a named family that agrees, or more if cut; 1 for "quantile"; 2 if it disagrees."""
    if fit.family == "quantile":
        return np.ones(fit.shape)
    # A log-t has no mean, or else a pole at its limit.
    if fit.family.endswith("logt") or (fit.family == "t" and fit.df <= 1):
        return np.full(fit.shape, 3.0)
    values, probs = screened[:2]
    points = np.concatenate([values - by_value, values, values + by_value], axis=-1)
    before, at, after = np.split(fit.cdf(points), 3, axis=-1)
    near = (before <= probs + 1e-6) & (after >= probs - 1e-6) & (abs(at - probs) <= by_chance)
    agrees = near.all(axis=-1)
    if fit.family == "skewnormal":  # it would rule out all beyond one judgement
        agrees &= abs(fit.params["slant"]) < _STEEPEST_SLANT
    finite = np.True_
    if fit.family.endswith(("lognormal", "weibull")):  # their moments can overflow
        finite = np.isfinite(fit.limits).all(axis=0) | np.isfinite(fit._whole.variance)
    cut = 0.5 * (fit.mass_cut > _MUCH_CUT) + (fit.mass_cut > _MOSTLY_CUT)
    return np.where(finite, np.where(agrees, cut, 2.0), 3.0)
