"""The edges that fit distributions to judgements of one quantity."""

import math
from collections.abc import Sequence
from numbers import Real

import jax
import numpy as np
from numpy.typing import ArrayLike

from jelicit._core.arrays import Floats
from jelicit._core.errors import JelicitError
from jelicit._core.tracing import Numbers
from jelicit._judgements.batch import map_screened, with_rounding
from jelicit._judgements.judgements import Judgements, as_judgements, on_unit_interval
from jelicit._judgements.loss import Fitted
from jelicit._judgements.screen import Loss, Screened
from jelicit._judgements.status import Status
from jelicit._numerics.roots import invert
from jelicit._numerics.solver import Optimizer
from jelicit._runtime.compile import Compiled
from jelicit._runtime.edges import edge
from jelicit.univariate._cores import LEAST_MASS, base_of, fit_base
from jelicit.univariate._families import BOTH, FAMILIES
from jelicit.univariate._fits import Fits
from jelicit.univariate._fitted import BetaFit, FamilyFit
from jelicit.univariate._knots import fit_knots

_fit_base = Compiled(fit_base, static=3)
_CORE = "the cores `screen` and `fit_family` of `jelicit.univariate`"


@edge(_CORE)
def fit_beta(
    values: ArrayLike | Judgements,
    probs: ArrayLike | None = None,
    *,
    lower: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    loss: str = "tails",
    optimizer: Optimizer | None = None,
) -> BetaFit:
    """Fit a beta distribution to judgements, by least squares.

    Parameters
    ----------
    values, probs : array_like, shape (..., m)
        The judgements P(X ≤ value) = prob, or a `Judgements`. Leading axes are a batch.
    lower, upper : array_like, optional
        The range of the beta: 0 and 1 unless given.
    weights : array_like, shape (..., m), optional
    loss : {"tails", "shelf"}
        "shelf" is Σ w (F(value) − prob)², which may give up on a tail. "tails" adds a charge for
        too little probability beyond the outermost judgements.
    optimizer : optax.GradientTransformation, optional
        Levenberg–Marquardt by default. Each new optimiser object is compiled afresh.

    Returns
    -------
    BetaFit
        In a batch, a member that cannot be fitted has NaN shapes, a `status` and a `reason`.

    Raises
    ------
    JelicitError
        If a single set of judgements cannot be fitted.

    Examples
    --------
    >>> fit = fit_beta([0.5, 0.55, 0.6], [0.25, 0.5, 0.75])
    >>> print(f"{fit.alpha:.3f} {fit.beta:.3f}")
    24.889 20.409
    """
    judgements = as_judgements(values, probs, lower=lower, upper=upper, weights=weights)
    fit = _fit_families(on_unit_interval(judgements), ["beta"], 3.0, loss, optimizer)[0]
    assert isinstance(fit, BetaFit)
    return fit.checked()


@edge(_CORE)
def fit_distributions(
    values: ArrayLike | Judgements,
    probs: ArrayLike | None = None,
    lower: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    *,
    df: float = 3,
    families: Sequence[str] | None = None,
    loss: str = "tails",
    optimizer: Optimizer | None = None,
) -> Fits:
    """Fit every family that the limits allow, each cut to those limits.

    Parameters
    ----------
    values, probs, weights, loss, optimizer
        As for `fit_beta`. Under the loss "shelf" the families are not cut.
    lower, upper : array_like, optional
        Limits of the quantity; none by default. "gamma", "lognormal", "weibull" and "logt" need
        the lower; "mirrorgamma", "mirrorlognormal" and "mirrorlogt" the upper; "beta" and
        "logitnormal" both; "normal", "t", "skewnormal" and "quantile" neither. One judgement above
        a lower limit gives an "exponential".
    df : float
        Degrees of freedom of the three t families.
    families : sequence of str, optional
        Fit only these.

    Examples
    --------
    >>> fits = fit_distributions([20, 30, 45], [0.25, 0.5, 0.75], lower=0)
    >>> print(fits.best, f"{fits['lognormal'].quantile(0.95):.1f}")
    lognormal 80.6
    """
    judgements = as_judgements(values, probs, lower=lower, upper=upper, weights=weights)
    if not (isinstance(df, Real) and 0 < df < math.inf):
        raise JelicitError(f"`df` is {df!r}; give one positive, finite number.")
    wanted = [families] if isinstance(families, str) else list(families or FAMILIES)
    if unknown := [name for name in wanted if name not in FAMILIES]:
        raise JelicitError(f"There is no family {unknown[0]!r}; choose from {', '.join(FAMILIES)}.")
    has = {1: np.isfinite(judgements.lower), -1: np.isfinite(judgements.upper), 0: np.True_}
    has[BOTH] = has[1] & has[-1]
    possible = [
        name
        for name, family in FAMILIES.items()
        if name in wanted and name != "exponential" and has[family.side].any()
    ]
    # With nothing possible, any family will do to say what is wrong.
    names = possible or ["gamma" if wanted[0] == "exponential" else wanted[0]]
    fits = _fit_families(judgements, names, float(df), loss, optimizer)
    exponential = _fit_exponential(fits[0]) if "exponential" in wanted else None
    if exponential is not None:
        fits.append(exponential)
    if set(wanted) == {"exponential"}:
        if exponential is None:
            raise JelicitError(
                "The exponential is for a single judgement above a finite lower limit; with more "
                "judgements, fit the gamma."
            )
        fits = [exponential]
    return Fits(tuple(fits)).checked()


def _fit_families(
    judgements: Judgements, names: Sequence[str], df: float, loss: str, optimizer: Optimizer | None
) -> list[FamilyFit]:
    """Fit each named family, raising for no member."""

    @np.errstate(all="ignore")
    def fit(name: str, screened: Screened) -> Fitted:
        if name == "quantile":  # it needs no search, so nothing is compiled
            return fit_knots(jax.tree.map(np.asarray, screened))
        *base, side = base_of(name, df)
        return _fit_base(*base, optimizer, screened, side)

    def run(screened: Screened) -> tuple[Numbers, list[tuple[Numbers, ...]]]:
        return screened.limit_rule, [fit(name, screened)[:3] for name in names]

    judgements, loss = with_rounding(judgements, loss), Loss(loss).value
    limit_rule, fits = map_screened(run, judgements, loss)
    kinds = [BetaFit if name == "beta" else FamilyFit for name in names]
    return [
        kind(name, params, ssq, status, limit_rule, df, judgements, loss)
        for kind, name, (params, ssq, status) in zip(kinds, names, fits, strict=True)
    ]


def _fit_exponential(other: FamilyFit) -> FamilyFit | None:
    """The exponential through a lone judgement, for the members that have one."""
    j = other.judgements
    if not np.any(other.status == Status.TOO_FEW):
        return None
    counted = ~np.isnan(j.values) & (j.weights > 0)
    value, prob = (np.where(counted, x, 0.0).sum(axis=-1) for x in (j.values, j.probs))
    with np.errstate(all="ignore"):
        rate = -np.log1p(-prob) / (value - j.lower)
    lone = (other.status == Status.TOO_FEW) & (counted.sum(axis=-1) == 1)
    lone &= (rate > 0) & (rate < np.inf) & (value < j.upper)
    if not lone.any():
        return None
    usable = np.isin(other.status, [Status.OK, Status.NEEDS_LIMIT, Status.NOT_CONVERGED])
    status = np.where(lone, Status.OK, np.where(usable, Status.TOO_MANY, other.status))
    rate, ssq = np.where(lone, rate, np.nan)[..., None], np.where(lone, 0.0, np.nan)[()]
    if other.loss == "tails":
        rate, ssq = _cut_exponential(rate, value - j.lower, j.upper - j.lower, prob)
        ssq = (ssq * np.where(counted, j.weights, 0.0).sum(axis=-1))[()]
    return FamilyFit(
        "exponential", rate, ssq, status[()], other.limit_rule, other.df, j, other.loss
    )


@np.errstate(all="ignore")
def _cut_exponential(rate: Floats, value: Floats, end: Floats, prob: Floats) -> tuple[Floats, ...]:
    """The rate that meets the judgement once it is cut at `end`, or comes nearest; and its miss."""

    def cdf(rate: Floats) -> Floats:
        return np.expm1(-rate * value) / np.expm1(-rate * end)

    uncut = rate[..., 0]
    least = np.minimum(LEAST_MASS / end, uncut)
    found = np.where(end < np.inf, invert(cdf, np.asarray(prob), least, uncut), uncut)
    return found[..., None], (cdf(found) - prob) ** 2
