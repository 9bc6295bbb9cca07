"""A Bliss fit against what was observed: its predictions, its residuals and the curves."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from numpy.typing import ArrayLike
from scipy.special import ndtri

from jelicit.bliss.checking import Checked, curves_of
from jelicit.plots._canvas import Target, Targets, legend, panels, single
from jelicit.plots._coefficient import Covariate, Result, coefficient_of, posterior_of
from jelicit.plots._style import BLUE, GREY, SKY, VERMILION, ink, plain

_INTERVALS_UP_TO, _MOST_CURVES, _MOST_NAMED = 300, 100, 5

Columns = ArrayLike | Mapping[str, ArrayLike] | None


def predicted(
    fit: Result,
    ax: Target = None,
    *,
    x: Columns = None,
    y: ArrayLike | None = None,
    z: Columns = None,
    grid: Columns = None,
    level: float = 0.95,
    label: str = "response",
    **rows: Any,
) -> Axes:
    """Observed against predicted responses, with predictive intervals for up to 300 curves.

    For two classes, it shows how often the second occurs at each predicted chance.

    Parameters
    ----------
    x, y, z, grid : optional
        Curves and their responses, such as a test set. By default, the rows that the fit kept.
    level : float
        The probability in each interval.
    label : str
        The response and its unit.
    **rows
        The ``groups``, ``trials`` or ``exposure`` of those curves.
    """
    checked = Checked.of(posterior_of(fit), x, y, z, grid, rows)
    mean, observed = checked.mean, checked.observed
    ax = single(ax, 3.8, 6.0)
    ax.plot(mean, observed, "o", label="Curve", **_dots(len(mean)))
    if checked.has_classes:
        middle, share, *bounds = checked.calibration(level)
        name = f"Share in a band,\nwith {100 * level:g}% limits"
        ax.errorbar(
            middle,
            share,
            np.abs(np.array(bounds) - share),
            fmt="s",
            color=VERMILION,
            ms=4,
            lw=1,
            label=name,
        )
    elif len(mean) <= _INTERVALS_UP_TO:
        name = f"{100 * level:g}% predictive\ninterval"
        ax.vlines(mean, *checked.limits(level), colors=SKY, lw=0.7, alpha=0.6, label=name)
    centre = float(observed.mean())
    ax.axline((centre, centre), slope=1, color=ink(), lw=0.8, ls="--", label="Equal")
    along = "Predicted chance of" if checked.has_classes else "Predicted"
    ax.set(xlabel=plain(f"{along} {label}", 44), ylabel=plain(f"Observed {label}", 40))
    error = np.sqrt(np.mean((observed - mean) ** 2))
    legend(ax, title=f"RMSE {error:.3g}", title_fontsize="small")
    return ax


def residuals(
    fit: Result,
    ax: Targets = None,
    *,
    x: Columns = None,
    y: ArrayLike | None = None,
    z: Columns = None,
    grid: Columns = None,
    label: str = "response",
    **rows: Any,
) -> list[Axes]:
    """Residuals against predictions, and against the quantiles of normal noise. See `predicted`.

    A curve, a funnel or a bent line is a fault of the model. Outliers carry their row numbers.
    Outside the Gaussian family these are randomised quantile residuals, which should be N(0, 1).
    """
    post = posterior_of(fit)
    checked, is_normal = Checked.of(post, x, y, z, grid, rows), post.family == "gaussian"
    mean, errors = checked.mean, checked.residuals()
    sigma = float(np.median(post.sigma_draws)) if is_normal else 1.0
    order, scores = errors.argsort(), np.empty(len(errors))
    weight = checked.block.beside.weight[order]
    scores[order] = ndtri((weight.cumsum() - weight / 2) / weight.sum())
    # The outliers' rows are counted in the user's data, some of which may have been left out.
    largest = np.argsort(-np.abs(errors - np.median(errors)))
    named = list(zip(post.record.outliers[:_MOST_NAMED], largest, strict=False)) * (x is None)
    left, right = axes = panels(ax, 2, 2, 2.8)
    for axis, along in [(left, mean), (right, scores)]:
        axis.plot(along, errors, "o", **_dots(len(errors)))
        for row, at in named:
            place = {"xytext": (0, 4), "textcoords": "offset points", "ha": "center"}
            axis.annotate(
                f"Row {row + 1}", (along[at], errors[at]), color=VERMILION, size="small", **place
            )
        axis.margins(0.1)
    left.axhline(0, color=GREY, lw=0.8)
    left.set(
        xlabel=plain(f"Predicted {label}", 32),
        ylabel="Observed − predicted" if is_normal else "Quantile residual",
    )
    right.axline((0, 0), slope=sigma, color=ink(), lw=0.8, ls="--")
    right.set(xlabel="Normal quantile" + "; the line's slope is σ" * is_normal)
    return axes


def windows(
    fit: Result,
    ax: Target = None,
    *,
    x: Columns = None,
    y: ArrayLike | None = None,
    covariate: Covariate = None,
    label: str = "t",
    curve: str = "x(t)",
    response: str = "response",
) -> Axes:
    """Up to 100 curves, coloured by their responses, with the fit's windows marked.

    Above each window, a line joins the outer 95% limits of its ends.

    Parameters
    ----------
    x, y : optional
        Curves of the one covariate, as the fit was given them, and their responses. By default,
        the rows that the fit kept.
    label, curve, response : str
        What the grid, the curves and the responses measure.
    """
    post, beta = posterior_of(fit), coefficient_of(fit, covariate)
    curves, observed = curves_of(post, beta.index, x, y)
    order = observed.argsort()
    # Of two classes, the rarer would otherwise hardly show.
    is_low = observed[order] == observed.min()
    parts = [order[is_low], order[~is_low]] if post.draws.outcome.classes else [order]
    chosen = np.concatenate([_evenly(part, _MOST_CURVES // len(parts)) for part in parts[::-1]])
    ax = single(ax)
    lines = np.dstack(np.broadcast_arrays(beta.grid, curves[chosen]))
    drawn = LineCollection(
        list(lines), array=observed[chosen], cmap="viridis", lw=0.6, alpha=0.8, rasterized=True
    )
    ax.add_collection(drawn)
    ax.autoscale_view()
    table, handles = post.windows(), {}
    for index, one in enumerate(table[table["covariate"] == beta.name].to_dict("records")):
        colour, verb = (SKY, "raises") if one["sign"] == "positive" else (VERMILION, "lowers")
        name = f"A higher curve\n{verb} the response"
        handles[verb] = ax.axvspan(
            one["start"], one["stop"], color=colour, alpha=0.25, lw=0, zorder=0, label=name
        )
        # Neighbours' limits often overlap.
        limits, height = (one["start_lower"], one["stop_upper"]), 1.015 + 0.015 * (index % 3)
        ax.plot(
            limits, [height] * 2, color=colour, transform=ax.get_xaxis_transform(), clip_on=False
        )
    ax.set(xlim=(beta.grid[0], beta.grid[-1]), xlabel=plain(label), ylabel=plain(curve, 36))
    legend(
        ax,
        list(handles.values()),
        title=None if handles else "No likely window",
        title_fontsize="small",
    )
    bar = ax.figure.colorbar(drawn, ax.inset_axes((1.05, 0.02, 0.025, 0.5)))
    bar.set_label(plain(response, 20), size="small")
    bar.ax.tick_params(labelsize="small")
    return ax


def _evenly(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), most)).round().astype(int)]


def _dots(count: int) -> dict[str, Any]:
    many = {"ms": 2, "alpha": 0.4, "mew": 0, "rasterized": True}
    return {"color": BLUE} | ({"ms": 3.5} if count <= _INTERVALS_UP_TO else many)
