"""What a user should be told of the data: outliers, far observed curves, and idle columns."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from jelicit._core.arrays import Floats
from jelicit._core.text import listed, some_of
from jelicit.bliss._model.families import GAUSSIAN
from jelicit.bliss._model.scaling import Scaling, unexplained_shares
from jelicit.bliss._observed import Observed
from jelicit.bliss._posterior.coefficient import grid_ranges
from jelicit.bliss._posterior.draws import Draws

_FAR_CURVE, _FAR_SCALAR = 10, 100
_FALSE_ALARMS, _MOST_OUTLIERS, _LEAST_HARM = 0.01, 10, 1.05
_NEARLY_ALIASED, _MOST_NAMED = 1e-3, 5


def find_outliers(draws: Draws, observed: Observed) -> tuple[tuple[int, ...], list[str]]:
    """The positions of outlying responses that inflate σ, and a note on them.

    The largest residuals are tested against the rest from the inside out, so none masks another.
    """
    statistics, effects = observed.statistics, draws.outcome.group_effects
    suspects, n = statistics.suspects, statistics.n
    if (
        not suspects
        or observed.family is not GAUSSIAN
        or (observed.has_groups and len(suspects) < n)
    ):
        return (), []
    rows = np.array(list(suspects.values()))
    residuals = rows[:, -1] - draws.mean_regression(rows)
    if effects is not None and observed.columns:
        residuals -= effects.mean(axis=(0, 1))[observed.columns.beside.group]
    order = np.argsort(-np.abs(residuals))
    # Of the rows that are not at hand, only the sum and the sum of squares are known.
    weights, level = np.append(-draws.mean_slopes, 1.0), draws.centre[-1] - draws.mean_effects[0]
    unseen = n * np.array([level, level**2]) + [0, weights @ statistics.moments.times(weights)]
    unseen = (unseen - [residuals.sum(), residuals @ residuals]) * (len(rows) < n)
    fitted = draws.effects.shape[-1] + draws.steps.active.sum(axis=-1).mean()

    def rest(count: int) -> tuple[float, float]:
        kept = residuals[order[count:]]
        mean = (unseen[0] + kept.sum()) / (n - count)
        squares = unseen[1] + kept @ kept - (n - count) * mean**2
        return mean, np.sqrt(max(squares, 0) / max(n - count - fitted, 1))

    for count in range(min(_MOST_OUTLIERS, n // 5, len(rows)), 0, -1):
        mean, spread = rest(count)
        sizes = np.abs(residuals[order[:count]] - mean)
        limit = stdtrit(max(n - count - fitted, 1), 1 - _FALSE_ALARMS / count / (2 * n))
        if sizes[-1] > limit * spread > 0 and rest(0)[1] > _LEAST_HARM * spread:
            positions = tuple(observed.positions(np.array(list(suspects))[order[:count]]).tolist())
            return positions, [_outlier_words(positions, sizes / spread, rest(0)[1] / spread)]
    return (), []


def notes_on_columns(observed: Observed, scaling: Scaling) -> list[str]:
    """Scalars that the others determine, curves too faint to use, and far observed rows."""
    layout, notes = observed.statistics.layout, []
    scalars, varies = slice(layout.n_points, -1), scaling.deviation > 1e-14 * np.abs(scaling.centre)
    dropped = varies & (scaling.inverse_scale == 0)
    shares = unexplained_shares(observed.moments.among(scalars), varies[scalars])
    for index, (name, share) in enumerate(
        zip(layout.scalar_names, shares, strict=True), scalars.start
    ):
        if dropped[index]:
            notes.append(
                f"The scalars before {name} determine it, so it is left out: its coefficient is 0."
            )
        elif varies[index] and share < _NEARLY_ALIASED:
            notes.append(
                f"The scalars before {name} nearly determine it, so their coefficients and the "
                "intercept are each very unsure; leave one out."
            )
    for name, grid, span in zip(layout.covariate_names, layout.grids, layout.columns, strict=True):
        if ranges := grid_ranges(grid, dropped[span]):
            places = some_of([f"{low:.6g} to {high:.6g}" for low, high in ranges])
            notes.append(
                f"β of {name} is taken as 0 from {places}, where the curves vary a "
                "trillionth as much as elsewhere."
            )
    return notes + _far_observed(observed)


def _far_observed(observed: Observed) -> list[str]:
    statistics = observed.statistics
    if statistics.rows is None or statistics.n < 8:
        return []
    layout, notes = statistics.layout, []
    parts = [
        (f"curve of {name}", span, _FAR_CURVE)
        for name, span in zip(layout.covariate_names, layout.columns, strict=True)
    ]
    parts += [
        (f"scalar {name}", [column], _FAR_SCALAR)
        for column, name in enumerate(layout.scalar_names, layout.n_points)
    ]
    for subject, columns, limit in parts:
        values = statistics.rows[:, columns]
        sizes = np.linalg.norm(values - np.median(values, axis=0), axis=1)
        if len(far := np.flatnonzero(sizes > limit * (np.quantile(sizes, 0.8) or np.inf))):
            notes.append(
                f"The {subject} in {_rows(observed.positions(far))} is over {limit} times as "
                "far from the median as most are, so it steers the fit; check its units."
            )
    return notes


def _outlier_words(positions: Sequence[int], sizes: Floats, harm: float) -> str:
    one = len(positions) == 1
    return (
        f"{'An outlier' if one else 'Outliers'}: the response in {_rows(positions)} is "
        f"{listed(sizes[:_MOST_NAMED].round(1))} standard deviations from the fit. "
        f"{'It makes' if one else 'They make'} the residuals {harm:.1f} times as large; check "
        f"{'it' if one else 'them'}, or fit again without, or with the student family."
    )


def _rows(positions: Sequence[int] | np.ndarray) -> str:
    numbers = some_of([position + 1 for position in positions])
    return f"{'row' if len(positions) == 1 else 'rows'} {numbers} (counting from 1)"
