"""Cells so far from all around them that they can only be slips, or codes for a missing value."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.ndimage import median_filter

from jelicit._core.arrays import Floats
from jelicit._core.errors import JelicitError
from jelicit.bliss._data.layout import Layout

_GAP = 1000.0  # times as far from the usual value as any ordinary cell nearby
_MOST_WILD, _FEWEST_CELLS = 20, 10


def may_hold_wild(layout: Layout, squares: Floats, rows: int) -> bool:
    """Whether the columns' sums of squares allow a wild cell. This spares most chunks a search."""
    return any(
        (squares[span] * rows > _GAP**2 / 4 * _typical(squares[span])).any()
        for span in layout.columns
    )


def refuse_wild(
    layout: Layout, rows: Floats, name: Callable[[int], str], others: Floats | None = None
) -> None:
    """`name` the row of a wild cell among the curves. `others` are further rows to compare with."""
    every = rows if others is None else np.vstack([rows, others])
    if len(every) < 3:
        return
    for span in layout.columns:
        distances = np.abs(every[:, span] - np.median(every[:, span], axis=0))
        for row, column in _wild(distances, len(rows)):
            column += span.start
            raise JelicitError(
                f"{name(row)}: {layout.place(column)} is "
                f"{rows[row, column]:.6g}, over {_GAP:,.0f} times as far out as the values around "
                "it; correct it, or make it NaN to have it interpolated."
            )


def _wild(distances: Floats, own_rows: int) -> Iterator[tuple[int, int]]:
    """The few largest cells of a stretch of the grid, where a gap parts them from the rest."""
    tops, reach = distances[:own_rows].max(axis=0), _reach(distances.shape[1])
    for column in np.flatnonzero(tops > _GAP * _typical(tops)):
        nearby = distances[:, max(column - reach, 0) : column + reach + 1].ravel()
        most = min(_MOST_WILD, nearby.size // _FEWEST_CELLS, len(distances) // 3)
        largest = np.sort(np.partition(nearby, -most - 1)[-most - 1 :])
        above_gaps = largest[1:][(largest[1:] > _GAP * largest[:-1]) & (largest[:-1] > 0)]
        if (tops[column] >= above_gaps).any():
            yield int(distances[:own_rows, column].argmax()), int(column)


def _typical(sizes: Floats) -> Floats:
    return median_filter(sizes, 2 * _reach(len(sizes)) + 1, mode="mirror")


def _reach(points: int) -> int:
    return max(points // 10, 3)
