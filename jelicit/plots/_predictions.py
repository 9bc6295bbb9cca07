"""A Bliss fit's predictions against what was observed."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from jelicit._core.arrays import as_floats
from jelicit._core.errors import JelicitError
from jelicit.plots._canvas import Target, legend, single
from jelicit.plots._coefficient import Result, posterior_of
from jelicit.plots._style import BLUE, SKY, ink, plain

_INTERVALS_UP_TO = 300


def predicted(
    fit: Result,
    ax: Target = None,
    *,
    x: ArrayLike | Mapping[str, ArrayLike] | None = None,
    y: ArrayLike | None = None,
    z: ArrayLike | Mapping[str, ArrayLike] | None = None,
    grid: ArrayLike | Mapping[str, ArrayLike] | None = None,
    level: float = 0.95,
    label: str = "response",
) -> Axes:
    """Observed against predicted responses, with predictive intervals for up to 300 curves.

    Parameters
    ----------
    x, y, z, grid : optional
        Curves and their responses, such as a test set. By default, the rows that the fit kept.
    level : float
        The probability in each interval.
    label : str
        The response and its unit.
    """
    post = posterior_of(fit)
    if (x is None) != (y is None):
        raise JelicitError("Give the curves `x` and their responses `y` together, or neither.")
    if x is None:
        if post.rows is None:
            raise JelicitError("This fit did not keep its rows; give some as `x` and `y`.")
        rows, layout = post.rows, post.layout
        x, y = [rows[:, columns] for columns in layout.columns], rows[:, -1]
        z = rows[:, layout.n_points : -1] if layout.scalar_names else None
    observed, mean = as_floats(y, "y").ravel(), post.predict(x, z, grid)
    if len(observed) != len(mean) or not len(mean) or not np.isfinite(observed).all():
        raise JelicitError(f"There are {len(mean):,} curves; give a finite response for each.")
    few = len(mean) <= _INTERVALS_UP_TO
    bounds = post.predict_intervals(x, z, grid, level) if few else None
    ax = single(ax, 3.8, 6.0)
    style: dict[str, Any]
    style = {"ms": 3.5} if few else {"ms": 2, "alpha": 0.4, "mew": 0, "rasterized": True}
    ax.plot(mean, observed, "o", color=BLUE, label="Curve", **style)
    if bounds is not None:
        name = f"{100 * level:g}% predictive\ninterval"
        ax.vlines(mean, bounds["lower"], bounds["upper"], SKY, lw=0.7, alpha=0.6, label=name)
    centre = float(observed.mean())
    ax.axline((centre, centre), slope=1, color=ink(), lw=0.8, ls="--", label="Equal")
    ax.set(xlabel=plain(f"Predicted {label}", 44), ylabel=plain(f"Observed {label}", 40))
    error = np.sqrt(np.mean((observed - mean) ** 2))
    legend(ax, title=f"RMSE {error:.3g}", title_fontsize="small")
    return ax
