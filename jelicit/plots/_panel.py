"""Several experts side by side, with their pool."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from jelicit._core.arrays import Floats, as_labels
from jelicit._core.errors import JelicitError
from jelicit._judgements.questions import FEEDBACK_PROBS
from jelicit.dirichlet import Prior
from jelicit.plots import _canvas
from jelicit.plots._proportions import proportion_axis, select_categories
from jelicit.plots._quantity import Curve, Kind, draw_curves
from jelicit.plots._ranges import spans_decades
from jelicit.plots._style import BLUE, GREY, VERMILION, ink, line_style, plain
from jelicit.plots.limits import MAX_EXPERTS, MOST_STYLES
from jelicit.univariate import Distribution, Fits, LinearPool, LogPool

_ROW = 0.19  # inches


def experts(
    panel: Fits | Distribution,
    ax: _canvas.Target = None,
    *,
    pool: Distribution | None = None,
    names: Sequence[str] | None = None,
    kind: Kind = "density",
    label: str = "Value",
) -> Axes:
    """Each expert's distribution of one quantity, and their pool.

    Parameters
    ----------
    panel : Fits or Distribution
        A pool, which brings its experts; or a batch of fits, shape (experts,). Experts who could
        not be fitted are left out. Beyond 24 they are drawn alike; `intervals` names them all.
    pool : Distribution, optional
        A pool to draw over a batch.
    names : sequence of str, optional
        The experts' names, in place of the judgements' labels.
    kind : {"density", "cdf"}
    label : str
        The quantity and its unit.
    """
    members, names, pool = _unpack(panel, pool, names)
    fitted = np.flatnonzero(np.isfinite(members.quantile(0.5))).tolist()
    named = len(fitted) <= MOST_STYLES
    lines_each = 2 if len(fitted) <= 10 else 1
    curves: list[Curve] = [
        (members.at(e), line_style(e) | {"label": plain(names[e], 32, lines_each), "lw": 1.3})
        if named
        else (members.at(e), {"color": GREY, "alpha": 0.5, "lw": 0.8, "label": "Each expert"})
        for e in fitted
    ]
    if pool is not None:
        curves.append((pool, {"color": ink(), "lw": 2.8, "label": _pool_name(pool)}))
    ax = _canvas.single(ax, max(_canvas.HEIGHT, 0.8 + 0.185 * len(curves) * named))
    lines = draw_curves(ax, curves, kind, label)
    _canvas.legend(ax, lines[len(fitted) :] + lines[: len(fitted) if named else 1])
    return ax


def intervals(
    panel: Fits | Distribution,
    ax: _canvas.Target = None,
    *,
    pool: Distribution | None = None,
    names: Sequence[str] | None = None,
    label: str = "Value",
) -> Axes:
    """A row for each expert: the fitted median, quartiles and 90% interval. See `experts`."""
    members, names, pool = _unpack(panel, pool, names)
    pooled = None if pool is None else pool.truncated().quantile(FEEDBACK_PROBS)
    ax = _canvas.single(ax, max(1.8, 0.9 + _ROW * (len(names) + 1)))
    handles = _draw_rows(ax, members.truncated().quantile(FEEDBACK_PROBS), pooled)
    _name_rows(ax, names if pool is None else [*names, _pool_name(pool)])
    ax.set_xlabel(plain(label))
    _canvas.legend(ax, handles)
    return ax


def proportions(
    panel: Prior,
    ax: _canvas.Targets = None,
    *,
    pool: Prior | None = None,
    categories: Sequence[str] | str | None = None,
    percent: bool = False,
) -> np.ndarray:
    """Each expert's median, quartiles and 90% interval for each proportion, and the pool's.

    Parameters
    ----------
    panel : Prior, shape (experts,)
    ax : sequence of Axes or Figure, optional
        One for each category.
    pool : Prior, optional
        From `pool_dirichlets`.
    categories, percent
        As for `marginals`.
    """
    _canvas.require(panel, Prior, "a batch of priors on proportions")
    names = _names(panel.shape, panel.experts)
    quantiles = panel.quantile(FEEDBACK_PROBS)
    _require_some(quantiles)
    pooled = {}
    if pool is not None:
        _canvas.require(pool, Prior, "the result of `pool_dirichlets` as the pool")
        _canvas.require_one(pool, pool.shape)
        if set(pool.categories) != set(panel.categories):
            raise JelicitError("The pool has other categories than the panel; pool this panel.")
        pooled = dict(zip(pool.categories, pool.quantile(FEEDBACK_PROBS), strict=True))
        names = [*names, "Pool"]
    chosen = select_categories(panel, categories)
    columns = len(chosen) if len(chosen) <= 4 else 3 if len(chosen) in (5, 6, 9) else 4
    axes = _canvas.panels(ax, len(chosen), columns, 1.05 + 0.15 * len(names))
    handles = []
    for place, (one, index) in enumerate(zip(axes, chosen, strict=True)):
        category = panel.categories[index]
        handles = _draw_rows(one, quantiles[:, index], pooled.get(category))
        _name_rows(one, names, 26)
        one.tick_params(labelleft=place % columns == 0)
        one.set_title(plain(category, 60 // columns, 3), fontsize="small")
        one.set_xlim(max(one.get_xlim()[0], 0), min(one.get_xlim()[1], 1))
        proportion_axis(one, percent, ticks=3)
    _canvas.shared_legend(ax, axes, handles)
    return np.array(axes, object)


def _unpack(
    panel: Any, pool: Any, given: Any
) -> tuple[Distribution, list[str], Distribution | None]:
    _canvas.require(panel, Fits | Distribution, "a batch of fits of one quantity, or a pool")
    if isinstance(panel, LinearPool | LogPool):
        panel, pool = panel.members, panel if pool is None else pool
    members = panel["best"] if isinstance(panel, Fits) else panel
    names = _names(
        members.shape, members.labels if given is None else as_labels(given, members.shape, "names")
    )
    _require_some(members.quantile(0.5))
    if pool is not None:
        _canvas.require(pool, Distribution, "the result of `pool` as the pool")
        _canvas.require_one(pool, pool.shape)
    return members, names, pool


def _names(shape: tuple[int, ...], labels: Any) -> list[str]:
    if len(shape) != 1:
        raise JelicitError(f"The batch has shape {shape}; give one row of experts.")
    if shape[0] > MAX_EXPERTS:
        raise JelicitError(
            f"A plot holds up to {MAX_EXPERTS} experts, not {shape[0]:,}; choose some with `.at`."
        )
    return [f"Expert {e + 1}" for e in range(shape[0])] if labels is None else labels.tolist()


def _require_some(quantiles: Floats) -> None:
    if np.isnan(quantiles).all():
        raise JelicitError("No expert could be fitted, so there is nothing to plot; see `reason`.")


def _pool_name(pool: Distribution) -> str:
    kind = type(getattr(pool, "parent", pool))
    return {LinearPool: "Linear pool", LogPool: "Logarithmic pool"}.get(kind, "Pool")


def _draw_rows(ax: Axes, quantiles: Floats, pooled: Floats | None) -> list[Any]:
    colours = [BLUE] * len(quantiles)
    if pooled is not None:
        ax.axhline(len(quantiles) - 0.5, color=GREY, lw=0.6)
        quantiles, colours = np.vstack([quantiles, pooled]), [*colours, VERMILION]
    rows, (low, first, median, third, high) = np.arange(len(quantiles)), quantiles.T
    for row in rows[np.isnan(median)]:
        place = {"transform": ax.get_yaxis_transform(), "va": "center"}
        ax.text(0.03, row, "not fitted", color=GREY, fontsize="x-small", **place)
    if spans_decades(low, median, high):
        # An interval that starts about at 0 runs off the axis.
        ends = max(np.nanmin(low), np.nanmin(first) / 1000) / 2, 2 * np.nanmax(high)
        _canvas.log_scale(ax, "x", *ends)
        ax.set_xlim(ends)
    else:
        _canvas.full_ticks(ax, np.nanmin(low), np.nanmax(high))
    ax.grid(axis="x", alpha=0.3)
    return [
        *ax.plot(median, rows, "o", mfc="white", mec=ink(), ms=4.5, zorder=3, label="Median"),
        ax.hlines(rows, first, third, colours, lw=4.5, label="Quartiles"),
        ax.hlines(rows, low, high, colours, lw=1.2, label="90% interval"),
    ]


def _name_rows(ax: Axes, names: Sequence[str], width: int = 34) -> None:
    ax.set_yticks(range(len(names)), [plain(name, width, 1) for name in names])
    ax.tick_params(axis="y", length=0)
    ax.set_ylim(len(names) - 0.4, -0.6)
