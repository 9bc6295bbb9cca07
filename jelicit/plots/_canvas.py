"""Where a plot is drawn: new figures, grids of panels and legends."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from jelicit._core.errors import JelicitError

Target = Axes | Figure | SubFigure | None
Targets = Target | Sequence[Axes] | np.ndarray

WIDTH, HEIGHT = 7.2, 3.4


def figure(plot: Callable[..., Any], *results: Any, **options: Any) -> Figure:
    """Draw a plot on a figure that pyplot does not know, as a server or a thread needs.

    Examples
    --------
    >>> from jelicit import Dirichlet, plots
    >>> len(plots.figure(plots.marginals, Dirichlet([2, 3, 5])).axes)
    3
    """
    canvas = Figure()
    plot(*results, ax=canvas, **options)
    return canvas


def single(target: Target, height: float = HEIGHT, width: float = WIDTH) -> Axes:
    """The user's axes, or new ones."""
    return panels(target, 1, 1, height, width)[0]


def panels(
    target: Targets, count: int, columns: int, height: float, width: float = WIDTH, **share: Any
) -> list[Axes]:
    """`count` axes: the user's, or a new grid whose rows are `height` inches high."""
    if target is not None and not isinstance(target, Figure | SubFigure):
        given = list(np.ravel(np.asarray(target, object)))
        if len(given) < count or not all(isinstance(ax, Axes) for ax in given):
            raise JelicitError(f"This plot needs {count} axes; give that many, or leave `ax` out.")
        return given[:count]
    if target is None:
        import matplotlib.pyplot as plt

        target = plt.figure()
    rows = math.ceil(count / columns)
    if isinstance(target, Figure):
        target.set_size_inches(width, rows * height + (0.4 if count > 1 else 0))
        target.set_layout_engine("constrained")
    grid = list(target.subplots(rows, columns, squeeze=False, **share).ravel())
    for ax in grid[count:]:
        ax.remove()
    for ax in grid[:count]:
        ax.spines[["top", "right"]].set_visible(False)
        ax.tick_params(labelsize="small")
    return grid[:count]


def legend(ax: Axes, handles: Sequence[Any] | None = None, **options: Any) -> None:
    """A legend beside the axes, where it covers nothing."""
    # Matplotlib would leave out a name that starts with an underscore unless handed it.
    handles = ax.get_legend_handles_labels()[0] if handles is None else handles
    labels = [str(handle.get_label()) for handle in handles]
    place = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "borderaxespad": 0}
    style = {"frameon": False, "fontsize": "small", "handlelength": 2.6, "alignment": "left"}
    ax.legend(handles, labels, **place | style | options)


def shared_legend(
    target: Targets, axes: Sequence[Axes], handles: Sequence[Any] | None = None, columns: int = 4
) -> None:
    """One legend for a grid: above it, unless the figure is the user's to lay out."""
    handles = axes[0].get_legend_handles_labels()[0] if handles is None else handles
    if target is None or isinstance(target, Figure):
        style = {"frameon": False, "fontsize": "small", "handlelength": 2.6}
        axes[0].figure.legend(handles=handles, loc="outside upper center", ncols=columns, **style)
    else:
        legend(axes[-1], handles)


def log_scale(ax: Axes, which: str, low: float, high: float) -> None:
    """A logarithmic axis with plain numbers. The default ones need a parser that threads share."""
    ax.set(**{f"{which}scale": "log"})
    axis = ax.xaxis if which == "x" else ax.yaxis
    decades = math.log10(high / low)
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 2.5 else (1,), numticks=8))
    axis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:g}"))
    axis.set_minor_formatter(NullFormatter())


def full_ticks(ax: Axes, low: float, high: float) -> None:
    """Every digit on a narrow x axis far from 0, where Matplotlib would print an offset."""
    if high - low < 2e-3 * max(abs(low), abs(high)):
        ax.xaxis.set_major_locator(MaxNLocator(3))
        ax.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:.12g}"))


def require(result: Any, kind: Any, wanted: str) -> None:
    """Refuse a result that this plot cannot draw."""
    if not isinstance(result, kind):
        raise JelicitError(f"This plot cannot draw a {type(result).__name__}; give {wanted}.")


def require_one(result: Any, shape: tuple[int, ...]) -> None:
    """Refuse a batch, and a member of one that failed."""
    if shape:
        raise JelicitError(f"This is a batch of shape {shape}; plot one member, such as `.at(0)`.")
    if not getattr(result, "ok", True):
        raise JelicitError(result.reason)
