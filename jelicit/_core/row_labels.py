"""Rows of pandas objects, matched by their labels."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

from jelicit._core.errors import JelicitError


def aligned(parts: Sequence[Any], owner: str = "") -> list[Any]:
    """The parts of a data set, with each pandas one in the order of the first.

    Labels that only number the rows, and that the other part does not share, say nothing.
    """
    pandas = sys.modules.get("pandas")
    first, found = None, []
    for part in parts:
        labelled = pandas and isinstance(part, pandas.Series | pandas.DataFrame)
        if labelled and not part.index.to_frame().isna().all(axis=None):
            first = part.index if first is None else first
            part = _in_order(part, first, owner)
        found.append(part)
    return found


def in_order_of(curves: Any, values: Any, owner: str = "") -> Any:
    """`values`, matched to the rows of some curves, or of a list or dict of them."""
    several = isinstance(curves, Mapping | list | tuple) and len(curves)
    parts = (
        list(curves.values() if isinstance(curves, Mapping) else curves) if several else [curves]
    )
    return aligned([*parts, values], owner)[-1]


def _in_order(part: Any, labels: Any, owner: str) -> Any:
    own = part.index
    if own.equals(labels) or len(own) != len(labels):
        return part
    if own.is_unique and labels.is_unique and own.isin(labels).all():
        return part.loc[labels]
    if not own.isin(labels).all() and (_only_counts(own) or _only_counts(labels)):
        return part
    raise JelicitError(
        f"{owner}The pandas objects have different row labels, or repeated ones in another order, "
        "so their rows cannot be matched; give them one index, or pair them by position with "
        "`.to_numpy()`."
    )


def _only_counts(labels: Any) -> bool:
    return labels.equals(sys.modules["pandas"].RangeIndex(len(labels)))
