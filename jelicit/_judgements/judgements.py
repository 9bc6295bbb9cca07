"""Judgements in memory, and the elicitation methods that give them."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jelicit._core import arrays
from jelicit._core.arrays import Floats, Index, as_rows, as_shaped, broadcast, shapes_clash
from jelicit._core.errors import JelicitError
from jelicit._core.result import Result
from jelicit._judgements.questions import chip_probs, idea_probs
from jelicit._runtime.edges import edge

MAX_JUDGEMENTS = 128
MAX_CATEGORIES = 200

Categories = Iterable[str] | None


_CORE = "`jelicit.univariate.screen`, which takes traced judgements"


class Judgements(Result):
    """Statements P(X ≤ value) = prob, for one quantity or a batch.

    Only shapes are checked here. A fit checks the numbers, so that one bad member of a batch
    gets its own reason and spoils no other. Every ``fit_*`` function takes a `Judgements` in
    place of ``values`` and ``probs``. A panel's set of proportions has shape
    (experts, categories, m), on the scale 0 to 1.

    Parameters
    ----------
    values, probs : array_like, shape (..., m)
        Leading axes are a batch, and broadcast. Rows may differ in length: give lists of lists,
        or pad with NaN in *both* arrays. A NaN in only one is a missing answer, and an error.
    lower, upper : array_like, shape (...), optional
        Limits of the quantity. None, NaN and infinity mean no limit.
    weights : array_like, shape (..., m), optional
        The weight of each judgement in the sum of squares.
    rounding : array_like, shape (...), optional
        The unit to which the expert rounds. It matters only for answers on a limit, which
        it moves inside by half a unit.
    labels : array_like of str, shape (...), optional
        Names for messages and tables, such as the experts'.

    Examples
    --------
    >>> Judgements([[1, 2, 4], [2, 3]], [[0.25, 0.5, 0.75], [0.1, 0.9]], lower=0).values
    array([[ 1.,  2.,  4.],
           [ 2.,  3., nan]])
    """

    values: Floats
    probs: Floats
    weights: Floats
    lower: Floats
    upper: Floats
    rounding: Floats
    labels: NDArray[np.str_] | None

    @edge(_CORE)
    def __init__(
        self,
        values: ArrayLike,
        probs: ArrayLike,
        *,
        lower: ArrayLike | None = None,
        upper: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        rounding: ArrayLike | None = None,
        labels: ArrayLike | None = None,
    ) -> None:
        values = np.atleast_1d(as_rows(values, "values"))
        probs = np.atleast_1d(as_rows(probs, "probs"))
        if values.shape[-1] != probs.shape[-1] or shapes_clash(values.shape, probs.shape):
            raise JelicitError(
                f"`values` has shape {values.shape} and `probs` has shape {probs.shape}; give "
                "one probability for each value, along the last axis."
            )
        if not 0 < values.shape[-1] <= MAX_JUDGEMENTS:
            raise JelicitError(
                f"Got {values.shape[-1]} judgements of one quantity; give 1 to {MAX_JUDGEMENTS}, "
                "along the last axis."
            )
        shape = np.broadcast_shapes(values.shape, probs.shape)

        def optional(data: ArrayLike | None, name: str, default: float) -> Floats:
            array = as_rows(data, name)
            return broadcast(np.where(np.isnan(array), default, array), shape[:-1], name)

        vars(self).update(
            values=np.broadcast_to(values.copy(), shape),
            probs=np.broadcast_to(probs.copy(), shape),
            weights=as_shaped(1.0 if weights is None else weights, shape, "weights"),
            lower=optional(lower, "lower", -np.inf),
            upper=optional(upper, "upper", np.inf),
            rounding=optional(rounding, "rounding", np.nan),
            labels=arrays.as_labels(labels, shape[:-1], "labels"),
        )

    @classmethod
    def from_quartiles(cls, values: ArrayLike, **options: Any) -> Self:
        """Lower quartile, median and upper quartile, shape (..., 3)."""
        return cls(values, [0.25, 0.5, 0.75], **options)

    @classmethod
    def from_tertiles(cls, values: ArrayLike, **options: Any) -> Self:
        """Lower tertile, median and upper tertile, shape (..., 3), at exactly 1/3 and 2/3."""
        return cls(values, [1 / 3, 0.5, 2 / 3], **options)

    @classmethod
    @edge(_CORE)
    def from_idea(cls, values: ArrayLike, confidence: ArrayLike = 0.9, **options: Any) -> Self:
        """IDEA answers: lowest, best and highest estimate, shape (..., 3).

        The best estimate is the median, and the others bound a central interval. Three-point
        answers state no `confidence`. Four-point answers do, shape (...): as a probability or,
        if above 1, in percent.
        """
        return cls(values, idea_probs(confidence), **options)

    @classmethod
    @edge(_CORE)
    def from_chips(cls, chips: ArrayLike, edges: ArrayLike, **options: Any) -> Self:
        """Roulette: chips in each bin, shape (..., bins), and bin edges, shape (..., bins + 1).

        Each edge gives a judgement: the share of the chips below it. The outer edges are the
        limits, unless `lower` and `upper` say otherwise.

        Examples
        --------
        >>> Judgements.from_chips([1, 3, 4, 2], [0, 5, 10, 15, 20]).probs
        array([0. , 0.1, 0.4, 0.8, 1. ])
        """
        chips = np.atleast_1d(as_rows(chips, "chips"))
        edges = np.atleast_1d(as_rows(edges, "edges"))
        if edges.shape[-1] != chips.shape[-1] + 1:
            raise JelicitError(
                f"Got {chips.shape[-1]} bins and {edges.shape[-1]} edges; give one more edge "
                "than bins."
            )
        options.setdefault("lower", edges[..., 0])
        options.setdefault("upper", np.fmax.reduce(edges, axis=-1))
        return cls(edges, chip_probs(chips), **options)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the batch."""
        return self.values.shape[:-1]

    def __getitem__(self, index: Index) -> Self:
        return self.at(index)

    def replace(self, **changes: Any) -> Self:
        """A copy with some arguments changed."""
        return replace(self, **changes)

    def __repr__(self) -> str:
        if self.shape:
            return f"Judgements(batch of shape {self.shape}, up to {self.values.shape[-1]} each)"
        pairs = zip(self.values, self.probs, strict=True)
        return f"Judgements({', '.join(f'P(X ≤ {v:.12g}) = {p:.3g}' for v, p in pairs if p == p)})"


def as_judgements(
    values: ArrayLike | Judgements, probs: ArrayLike | None, **options: Any
) -> Judgements:
    """The first arguments of a fit, in either of their forms."""
    options = {name: option for name, option in options.items() if option is not None}
    if isinstance(values, Judgements):
        if probs is not None:
            raise JelicitError("These judgements hold their probabilities; leave `probs` out.")
        return values.replace(**options) if options else values
    if probs is None:
        raise JelicitError("`probs` is missing; give P(X ≤ value) for each value.")
    return Judgements(values, probs, **options)


def on_unit_interval(judgements: Judgements) -> Judgements:
    """Take 0 and 1 for limits that were not stated."""
    return judgements.replace(
        lower=np.where(judgements.lower == -np.inf, 0.0, judgements.lower),
        upper=np.where(judgements.upper == np.inf, 1.0, judgements.upper),
    )


def as_categories(categories: Categories, count: int) -> tuple[str, ...]:
    """Distinct names for `count` categories."""
    if not 2 <= count <= MAX_CATEGORIES:
        raise JelicitError(
            f"Got {count} categories; a set of proportions needs 2 to {MAX_CATEGORIES}."
        )
    if categories is None:
        return tuple(f"category {i + 1}" for i in range(count))
    names = (categories,) if isinstance(categories, str) else tuple(map(str, categories))
    if len(names) != count or len(set(names)) != count:
        raise JelicitError(
            f"The categories are {list(names)}; give {count} different names, one for each."
        )
    return names
