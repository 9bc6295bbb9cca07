"""New curves that lie far from those that were fitted."""

from collections.abc import Sequence

import numpy as np

from jelicit._core.arrays import Floats
from jelicit._core.text import some_of
from jelicit.bliss._posterior.draws import Draws

_FAR = 5.0  # times as far from the mean curve as the observed ones are, in root mean square
_SCALAR_SLACK = 4.0  # a rare 0/1 covariate is many standard deviations from its mean


class FarCurveWarning(UserWarning):
    """A prediction is for a curve far from those that were fitted."""


def distances(draws: Draws, rows: Floats) -> Floats:
    """How far each row is from the observed ones, which are typically at 1."""
    layout, variance, centred = draws.steps.layout, draws.deviation[:-1] ** 2, draws.centred(rows)
    ratios = [
        np.vecdot(centred[:, span], centred[:, span]) / variance[span].sum()
        for span in layout.columns
    ]
    is_number = np.isin(layout.scalar_names, layout.z_columns)  # a factor's level is never far
    varying = layout.n_points + np.flatnonzero((variance[layout.n_points :] > 0) & is_number)
    ratios.extend(centred[:, varying].T ** 2 / variance[varying, None] / _SCALAR_SLACK**2)
    return np.sqrt(np.max(ratios, axis=0))


def far_words(found: Floats, names: Sequence[str] = ()) -> str | None:
    """The warning that some `distances` call for. Without `names`, curves are numbered from 1."""
    far = [names[row] if names else row + 1 for row in np.flatnonzero(found > _FAR).tolist()]
    if not far:
        return None
    subject = f"Curve {far[0]} is" if len(far) == 1 else f"Curves {some_of(far)} are up to"
    return (
        f"{subject} {found.max():,.0f} times as far from the mean as the fitted curves are, so the "
        "prediction is an extrapolation; check the units, and any scalar covariates."
    )
