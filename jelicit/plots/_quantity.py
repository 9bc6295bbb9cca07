"""One expert's distribution of one quantity."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from jelicit._core.arrays import Floats
from jelicit._core.errors import JelicitError
from jelicit._judgements.judgements import Judgements
from jelicit.plots._canvas import Target, legend, require, require_one, single
from jelicit.plots._ranges import LANDMARKS, Scale
from jelicit.plots._style import BLUE, PALE, ink, line_style, plain
from jelicit.univariate import Distribution, Fits

Kind = Literal["density", "cdf"]
Curve = tuple[Distribution, dict[str, Any]]


def density(fit: Fits | Distribution, ax: Target = None, *, label: str = "Value") -> Axes:
    """The fitted density, within the stated limits, over the judgements.

    Parameters
    ----------
    fit : Fits or Distribution
        One expert's fit, or a pool. Of `Fits`, the best family is drawn.
    label : str
        The quantity and its unit.
    """
    return _one(fit, ax, "density", label)


def cdf(fit: Fits | Distribution, ax: Target = None, *, label: str = "Value") -> Axes:
    """The fitted CDF, within the stated limits, with the judgements. See `density`."""
    return _one(fit, ax, "cdf", label)


def families(fits: Fits, ax: Target = None, *, kind: Kind = "cdf", label: str = "Value") -> Axes:
    """Every family that fits one expert, the best first, with its sum of squares.

    Parameters
    ----------
    ax, label
        As for `density`.
    kind : {"cdf", "density"}
    """
    require(fits, Fits, "the result of `fit_distributions`")
    require_one(fits, fits.judgements.shape)
    fitted = [fit for fit in fits.values() if fit.ok]
    fitted.sort(key=lambda fit: (fit.family != fits.best, fit.ssq))
    curves: list[Curve] = [
        (fit, line_style(rank) | {"label": f"{fit.family} ({round(fit.ssq, 12):.2g})", "lw": 1.2})
        for rank, fit in enumerate(fitted)
    ]
    curves[0][1].update(lw=2.6, zorder=2.5)
    ax = single(ax)
    draw_curves(ax, curves, kind, label, fits.judgements.values, frame=1)
    draw_judgements(ax, fits.judgements, kind)
    legend(ax, title="Family (sum of squares)", title_fontsize="small")
    return ax


def _one(fit: Fits | Distribution, ax: Target, kind: Kind, label: str) -> Axes:
    require(fit, Fits | Distribution, "a fit of one quantity, or a pool")
    chosen = fit["best"] if isinstance(fit, Fits) else fit
    source: Any = getattr(chosen, "parent", chosen)
    require_one(source, chosen.shape)
    judgements = getattr(source, "judgements", None)
    name = f"Fitted {source.family}" if judgements else "Pool"
    if getattr(source, "mass_cut", source.mass_outside) > 0.005:
        name += ",\ncut to the limits"
    ax = single(ax)
    style = {"color": BLUE, "lw": 2, "label": name}
    draw_curves(ax, [(chosen, style)], kind, label, judgements.values if judgements else ())
    if judgements:
        draw_judgements(ax, judgements, kind)
    legend(ax)
    return ax


def draw_curves(
    ax: Axes,
    curves: Sequence[Curve],
    kind: Kind,
    label: str,
    values: Any = (),
    frame: int | None = None,
) -> list[Line2D]:
    """Draw each distribution, on a range that suits `values` and the first `frame` of them."""
    if kind not in ("density", "cdf"):
        raise JelicitError(f"There is no kind {kind!r}; choose 'density' or 'cdf'.")
    within = [distribution.truncated() for distribution, _ in curves]
    landmarks = np.array([distribution.quantile(LANDMARKS) for distribution in within])
    ends = np.array([distribution.limits for distribution in within])
    scale, lines = Scale(landmarks[:frame], values, ends.min(), ends.max()), []
    for distribution, marks, (_, style) in zip(within, landmarks, curves, strict=True):
        x = scale.points(marks)
        y = distribution.cdf(x)
        lines += ax.plot(*(scale.density(marks, x, y) if kind == "density" else (x, y)), **style)
    scale.apply(ax)
    ax.set_xlabel(plain(label))
    if kind == "density":
        ax.set(ylim=(0, scale.top), ylabel=scale.label)
    else:
        ax.set(ylim=(-0.02, 1.02), ylabel="Cumulative probability")
    return lines


def draw_judgements(ax: Axes, judgements: Judgements, kind: Kind) -> None:
    """Points on a CDF. Under a density, marks and the probability stated between them."""
    values, probs = stated(judgements)
    values, along = _on_axis(ax, values), ax.xaxis.get_transform().transform
    if kind == "cdf":
        ax.plot(values, probs, "o", color=ink(), ms=5, label="Judgements", clip_on=False, zorder=3)
        return
    mark_values(ax, values)
    low, high = along(np.array(ax.get_xlim()))
    edges, first = np.unique(values, return_index=True)
    below, up_to = probs[first], np.maximum.reduceat(probs, first)
    if len(edges) > 1:
        heights = (below[1:] - up_to[:-1]) / np.diff(along(edges))
        label = "Probability stated\nbetween them"
        ax.bar(edges[:-1], heights, np.diff(edges), align="edge", fc=PALE, ec="white", label=label)
        ax.set_ylim(top=np.clip(1.05 * heights.max(), ax.get_ylim()[1], 2 * ax.get_ylim()[1]))
    # A label needs 0.3 inches, and the legend will take about one from the axes.
    room = 0.3 * (high - low) / max(ax.bbox.width / ax.figure.dpi - 1, 1)
    last = -np.inf
    for value, place_on_axis, prob in zip(edges, along(edges), up_to, strict=True):
        if place_on_axis - last > room and 0 < prob < 1:
            place: dict[str, Any] = {"xytext": (0, 7), "textcoords": "offset points"}
            place["bbox"] = {"fc": "white", "lw": 0, "alpha": 0.6, "pad": 0.5}
            ax.annotate(f"{100 * prob:.3g}%", (value, 0), ha="center", fontsize="x-small", **place)
            last = place_on_axis


def mark_values(ax: Axes, values: Floats, color: Any = None) -> list[Line2D]:
    """Elicited values, along the foot of a density."""
    style = {"color": color or ink(), "ms": 6, "clip_on": False, "zorder": 3}
    return ax.plot(_on_axis(ax, values), np.zeros_like(values), "^", label="Judgements", **style)


def _on_axis(ax: Axes, values: Floats) -> Floats:
    """A logarithmic axis shows 0 at its left end."""
    return np.maximum(values, ax.get_xlim()[0]) if ax.get_xscale() == "log" else values


def stated(judgements: Judgements) -> tuple[Floats, Floats]:
    """One quantity's values and probabilities, in order and without padding."""
    given = ~np.isnan(judgements.values + judgements.probs)
    values, probs = judgements.values[given], judgements.probs[given]
    order = np.lexsort([probs, values])
    return values[order], probs[order]
