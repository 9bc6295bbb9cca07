"""The columns beside the curves: scalar covariates, factors, and a response of two classes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from jelicit._core.arrays import Floats, as_floats
from jelicit._core.cells import (
    NO_LEVEL,
    CellError,
    factor_levels,
    is_number,
    label,
    level_key,
    listing,
    quote,
)
from jelicit._core.errors import JelicitError
from jelicit._core.text import DataFrame
from jelicit.bliss._data.layout import Layout, indicator
from jelicit.bliss.limits import MAX_LEVELS

Scalars = Any
"""An (n, d) array, a DataFrame, or a dict of columns."""
Levels = tuple[str, ...]


def as_frame(z: Scalars) -> Scalars:
    """`z` as a DataFrame if it has names or text, else as it is."""
    has_text = isinstance(z, list | tuple | np.ndarray) and _holds_text(z)
    if not (has_text or isinstance(z, Mapping) or (hasattr(z, "iloc") and np.ndim(z) == 1)):
        return z
    import pandas as pd

    if isinstance(z, pd.Series):
        return z.to_frame("z1" if z.name is None else z.name)
    frame = pd.DataFrame(z) if isinstance(z, Mapping) else pd.DataFrame(np.array(z, object))
    if not isinstance(z, Mapping):
        frame = frame.rename(columns=lambda column: f"z{column + 1}")
    elif any(isinstance(column, pd.Series) for column in z.values()):
        return frame
    return frame.set_axis([None] * len(frame))  # plain columns have no labels to be matched by


def factors_of(z: DataFrame, every_level: bool) -> dict[str, Levels]:
    """The levels of each text or categorical column. The first is the reference."""
    found = {str(name): levels_of(column, str(name), every_level) for name, column in z.items()}
    for name, levels in found.items():
        if len(levels) > MAX_LEVELS:
            raise JelicitError(
                f"The factor {name} has {len(levels):,} levels and the limit is {MAX_LEVELS}; "
                "give it as the groups, or merge some."
            )
    return {name: levels for name, levels in found.items() if levels}


def levels_of(column: Any, name: str, every_level: bool) -> Levels:
    """None for numbers. A categorical keeps its order and, with `every_level`, unused levels."""
    if getattr(getattr(column, "dtype", None), "name", "") == "category":
        categories = getattr(column, "cat", column)
        if not every_level:
            used = categories.remove_unused_categories()
            categories = getattr(used, "cat", used)
        return tuple(map(label, categories.categories))
    if not _holds_text(column):
        return ()
    try:
        levels = factor_levels(labels_of(column)[1])
    except CellError as error:
        raise JelicitError(f"In {name}, {error}") from None
    numbers = sum(map(is_number, levels))
    # Among numbers, text is a slip.
    return () if numbers == len(levels) or numbers > max(len(levels) / 2, 4) else levels


def labels_of(column: Any) -> tuple[np.ndarray, list[str]]:
    """Each value's position among the distinct labels, or −1 if it is missing; and those labels."""
    import pandas as pd

    values = column if hasattr(column, "dtype") else np.array(column, object)
    codes, distinct = pd.factorize(values.ravel() if isinstance(values, np.ndarray) else values)
    names = [label(value) for value in distinct.tolist()]
    merged, kept = pd.factorize(np.array([name or None for name in names], object))
    return np.append(merged, -1)[codes], kept.tolist()


def positions_in(levels: Levels, column: Any, name: str) -> Floats:
    """Each value's position among `levels`, or NaN if it is missing."""
    codes, names = labels_of(column)
    known = {level_key(level): at for at, level in enumerate(levels)}
    known |= {level: at for at, level in enumerate(levels)}
    found = [known.get(text, known.get(level_key(text), np.nan)) for text in names]
    for text, position in zip(names, found, strict=True):
        if np.isnan(position) and text not in NO_LEVEL:
            raise JelicitError(
                f"{name} is {quote(text)}, and the fitted rows have only {listing(levels)}; use "
                "one of those or, in batches, a pandas Categorical that lists every level."
            )
    return np.array([*found, np.nan])[codes]


def scalar_names(z: DataFrame, factors: Mapping[str, Levels]) -> tuple[str, ...]:
    """A name for each number, and for each level of a factor but its first."""
    names: list[str] = []
    for name in map(str, z.columns):
        levels = factors.get(name)
        names += [indicator(name, level) for level in levels[1:]] if levels else [name]
    if len(set(names)) < len(names) or len(set(map(str, z.columns))) < z.shape[1]:
        raise JelicitError("Two scalar covariates have the same name; rename one.")
    return tuple(names)


def scalar_values(z: DataFrame, layout: Layout) -> Floats:
    """The layout's scalars, from a table that has every one of its `z_columns`."""
    z, columns = z.rename(columns=str), dict[str, Floats]()
    for name in layout.z_columns:
        if levels := layout.factors.get(name):
            at = positions_in(levels, z[name], name)
            columns |= {indicator(name, one): (at == k) + 0 * at for k, one in enumerate(levels)}
        else:
            columns[name] = as_floats(z[name], f"The scalar {name}")
    return np.column_stack(
        [np.empty((len(z), 0)), *(columns[name] for name in layout.scalar_names)]
    )


def _holds_text(values: Any) -> bool:
    if getattr(getattr(values, "dtype", None), "kind", "O") not in "OUT":
        return False
    try:
        array = np.asarray(values)
    except ValueError:
        return False
    if array.dtype.kind != "O":
        return array.dtype.kind in "UT"
    return any(isinstance(value, str) for value in array.flat)
