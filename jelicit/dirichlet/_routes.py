"""Dirichlets from just enough judgements: the routes of the paper's section 2.2.

Each takes a batch along leading axes. An expert whose answers fit no Dirichlet gets NaN
parameters and a `reason`; a single such expert raises.
"""

import numpy as np
from numpy.typing import ArrayLike

from jelicit._core.arrays import Floats, Names, PerMember, Shape, as_rows, as_shaped
from jelicit._core.errors import JelicitError
from jelicit._core.text import sentence
from jelicit._judgements.judgements import Categories, as_categories
from jelicit._judgements.messages import name_of
from jelicit._judgements.status import Fallible, Status, describe
from jelicit._numerics.roots import invert
from jelicit._runtime.edges import edge
from jelicit.dirichlet._dirichlet import Dirichlet

Checks = dict[str, PerMember]  # what to say of a member who fails, and which members pass
_route = edge("`Dirichlet`, which takes a traced concentration")


class RoutedDirichlet(Dirichlet, Fallible):
    """A Dirichlet that its judgements determine. With none to spare, there is no verdict."""

    reasons: Names

    @property
    def status(self) -> PerMember:  # pyright: ignore[reportIncompatibleVariableOverride]
        return np.where(self.reasons == "", Status.OK, Status.INCONSISTENT)[()]

    def _reason(self, index: Shape) -> str:
        return str(np.asarray(self.reasons)[index])


@_route
def dirichlet_from_variance(
    means: ArrayLike, variance: ArrayLike, category: int | str = 0, categories: Categories = None
) -> RoutedDirichlet:
    """From the means, shape (..., k), and one proportion's variance: n = p (1 − p) / variance − 1.

    Examples
    --------
    >>> dirichlet_from_variance([0.5, 0.3, 0.2], variance=0.025)
    Dirichlet([4.5, 2.7, 1.8])
    """
    means, categories, checks = _locations(means, "means", categories)
    p = _pick(means, category, categories)
    variance = as_shaped(variance, p.shape, "variance")
    with np.errstate(all="ignore"):
        n = p * (1 - p) / variance - 1
    checks["the variance must lie between 0 and mean × (1 − mean); ask again"] = _positive(n)
    return _result(n[..., None] * means, categories, checks)


@_route
def dirichlet_from_interval(
    means: ArrayLike,
    interval: ArrayLike,
    probability: ArrayLike = 0.5,
    category: int | str = 0,
    categories: Categories = None,
) -> RoutedDirichlet:
    """From the means, and an interval, shape (..., 2), that holds one proportion.

    n gives the interval exactly the stated `probability`: 0.5 for the quartiles.
    """
    means, categories, checks = _locations(means, "means", categories)
    return _by_interval(0.0, means, interval, probability, category, categories, checks)


@_route
def dirichlet_from_modes(
    modes: ArrayLike,
    n: ArrayLike | None = None,
    *,
    interval: ArrayLike | None = None,
    probability: ArrayLike = 0.5,
    category: int | str = 0,
    categories: Categories = None,
    joint: bool = False,
) -> RoutedDirichlet:
    """From the most likely value of each proportion, and either n or an interval.

    Each proportion's own mode is (dᵢ − 1) / (n − 2), as in the paper. These sum to
    (n − k) / (n − 2), so with three or more categories a sum below 1 gives n by itself. When n
    or an interval is given, only the modes' ratios are used. With `joint`, the modes are the
    most likely set of proportions, (dᵢ − 1) / (n − k), and must sum to about 1.

    Examples
    --------
    >>> dirichlet_from_modes([0.5, 0.25, 0.125])
    Dirichlet([5, 3, 2])
    """
    raw = np.atleast_1d(as_rows(modes, "modes"))
    modes, categories, checks = _locations(raw, "modes", categories, 0.9 if joint else 0.0)
    count = len(categories)
    if interval is not None and n is None:
        return _by_interval(1.0, modes, interval, probability, category, categories, checks)
    if interval is not None or (n is None and (joint or count == 2)):
        raise JelicitError("These modes need one measure of uncertainty; give `n` or `interval`.")
    if n is None:
        total = raw.sum(axis=-1)
        size = (count - 2 * total) / np.where(total < 1 - 1e-9, 1 - total, np.nan)
        checks["modes that sum to 1 or more fix no n; give n or an interval"] = total < 1 - 1e-9
    else:
        size = as_shaped(n, modes.shape[:-1], "n")
        checks[f"modes exist only if n exceeds {count}; raise it"] = _positive(size - count)
    return _result(1 + (size - count)[..., None] * modes, categories, checks)


@_route
def dirichlet_from_imaginary(
    means: ArrayLike,
    revised: ArrayLike,
    category: int | str = 0,
    categories: Categories = None,
    *,
    hits: ArrayLike = 1,
    cases: ArrayLike = 1,
) -> RoutedDirichlet:
    """From the means, and one category's `revised` mean after imaginary observations.

    The expert imagines `hits` of `cases` in that category, one of one in the paper. Then
    n = (hits − cases × revised) / (revised − mean).

    Examples
    --------
    >>> dirichlet_from_imaginary([0.5, 0.3, 0.2], revised=0.55)
    Dirichlet([4.5, 2.7, 1.8])
    """
    means, categories, checks = _locations(means, "means", categories)
    given = {"revised": revised, "hits": hits, "cases": cases}
    revised, hits, cases = (as_shaped(data, means.shape[:-1], name) for name, data in given.items())
    checks["the hits must be 0 to the cases; correct them"] = (hits >= 0) & (hits <= cases)
    shift = revised - _pick(means, category, categories)
    with np.errstate(all="ignore"):
        n = (hits - cases * revised) / np.where(np.abs(shift) > 1e-12, shift, np.nan)
    between = "the revised mean must lie strictly between the first mean and the imagined share"
    checks[f"{between}; ask again, perhaps with more imaginary cases"] = _positive(n)
    return _result(n[..., None] * means, categories, checks)


@_route
def dirichlet_from_predictive_mode(
    counts: ArrayLike, probability: ArrayLike, within: ArrayLike = 0, categories: Categories = None
) -> RoutedDirichlet:
    """After Chaloner and Duncan: from the likeliest counts in an imagined sample, shape (..., k).

    `probability` is the chance that every count falls `within` so many of its likeliest value.
    The stated counts are the predictive mode of dᵢ = 1 + s × countᵢ for every s > 0, and s is
    set to match the probability.
    """
    counts = np.atleast_1d(as_rows(counts, "counts"))
    categories = as_categories(categories, counts.shape[-1])
    probability = as_shaped(probability, counts.shape[:-1], "probability")
    within = as_shaped(within, counts.shape[:-1], "within")
    numbers = np.concatenate([counts, within[..., None]], axis=-1)
    whole = ((numbers >= 0) & (numbers == np.round(numbers))).all(axis=-1)
    whole &= (counts.sum(axis=-1) > 0) & (numbers.max(axis=-1) <= 1e6) & (within <= 500)
    counts, within = np.where(whole[..., None], counts, 1.0), np.where(whole, within, 0.0)

    def chance(scale: Floats) -> Floats:
        return _box_probability(1 + scale[..., None] * counts, counts, within)

    low, high = np.full(whole.shape, 1e-9), np.full(whole.shape, 1e5)
    least, most = chance(low), chance(high)
    scale = invert(chance, np.where(whole, probability, np.nan), low, high)
    reachable = (probability > least) & (probability < most) & (most - least > 1e-9)
    checks = {
        "counts (to a million, not all 0) and `within` (to 500) must be whole; correct them": whole,
        "the probability must lie between {:.3g} and {:.3g}, from knowing nothing to knowing the "
        "proportions exactly; ask again, or change the range": reachable,
    }
    return _result(1 + scale[..., None] * counts, categories, checks, least, most)


def _box_probability(alpha: Floats, mode: Floats, within: Floats) -> Floats:
    """The Dirichlet-multinomial probability that each count is within reach of its mode."""
    from scipy.signal import fftconvolve
    from scipy.stats import nbinom

    # The counts are independent negative binomials, given their total.
    reach = int(within.max(initial=0))
    offsets, total, n = np.arange(-reach, reach + 1), mode.sum(axis=-1), alpha.sum(axis=-1)
    stop = n / (n + total)
    each = nbinom.pmf(mode[..., None] + offsets, alpha[..., None], stop[..., None, None])
    each = each * (np.abs(offsets) <= within[..., None, None])
    sums = each[..., 0, :]
    for category in range(1, mode.shape[-1]):
        sums = fftconvolve(sums, each[..., category, :], axes=-1)
    return sums[..., reach * mode.shape[-1]] / nbinom.pmf(total, n, stop)


def _by_interval(
    base: float,
    shares: Floats,
    interval: ArrayLike,
    probability: ArrayLike,
    category: int | str,
    categories: tuple[str, ...],
    checks: Checks,
) -> RoutedDirichlet:
    """The Dirichlet base + s × shares in which the interval has the stated probability."""
    from scipy.special import betainc

    p = _pick(shares, category, categories)
    probability = as_shaped(probability, p.shape, "probability")
    low, high = np.moveaxis(as_shaped(interval, (*p.shape, 2), "interval"), -1, 0)
    around = (low >= 0) & (high <= 1) & ((low < p) | (low == 0)) & ((p < high) | (high == 1))
    checks["the interval must lie within 0 to 1, around its estimate; ask again"] = around

    def chance(scale: Floats) -> Floats:
        a, b = base + scale * p, base * (len(categories) - 1) + scale * (1 - p)
        return betainc(a, b, high) - betainc(a, b, low)

    # The chance can dip before it rises, so bracket the last crossing on a grid.
    grid = np.geomspace(1e-6, 1e15, 85).reshape(-1, *[1] * p.ndim)
    short = chance(grid) < probability
    last = len(grid) - 1 - np.argmax(short[::-1], axis=0)
    reachable = short.any(axis=0) & ~short[-1] & (probability < 1)
    ends = (grid.ravel()[np.minimum(last + step, len(grid) - 1)] for step in (0, 1))
    scale = invert(chance, np.where(reachable, probability, np.nan), *map(np.asarray, ends))
    checks["no Dirichlet gives the interval that probability; ask for a narrower one"] = reachable
    return _result(base + scale[..., None] * shares, categories, checks)


def _locations(
    data: ArrayLike, name: str, categories: Categories, least_sum: float = 0.9
) -> tuple[Floats, tuple[str, ...], Checks]:
    """Means or modes scaled to sum to 1, as in step III."""
    array = np.atleast_1d(as_rows(data, name))
    total = array.sum(axis=-1)
    valid = (array >= 0 if name == "modes" else array > 0).all(axis=-1) & (total > 0)
    near = (total >= least_sum - 1e-12) & (total <= 1.1 + 1e-12)
    checks = {
        f"the {name} must be positive numbers; give one for each category": valid,
        f"the {name} do not sum to between {least_sum:g} and 1.1; review them, as fractions": near,
    }
    scaled = array / np.where(valid & near, total, np.nan)[..., None]
    return scaled, as_categories(categories, array.shape[-1]), checks


def _pick(array: Floats, category: int | str, categories: tuple[str, ...]) -> Floats:
    if category not in (*categories, *range(len(categories))):
        raise JelicitError(f"There is no category {category!r}; choose from {list(categories)}.")
    return array[..., categories.index(category) if isinstance(category, str) else int(category)]


def _positive(n: Floats) -> PerMember:
    return (n > 0) & (n < np.inf)


def _result(
    concentration: Floats, categories: tuple[str, ...], checks: Checks, *figures: Floats
) -> RoutedDirichlet:
    failed = ~np.all(list(checks.values()), axis=0)

    def message(i: Shape) -> str:
        clause = next(clause for clause, passed in checks.items() if not passed[i])
        return sentence(name_of(None, i), clause.format(*(figure[i] for figure in figures)))

    reasons = np.asarray(describe(failed, message), str)[()]
    concentration = np.where(failed[..., None], np.nan, concentration)
    return RoutedDirichlet(categories, None, concentration, reasons).checked()
