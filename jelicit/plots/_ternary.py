"""The joint density of three proportions."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from jelicit._core.arrays import Floats
from jelicit._core.errors import JelicitError
from jelicit.dirichlet import Prior
from jelicit.plots._canvas import Target, legend, require, require_one, single
from jelicit.plots._style import GREY, VERMILION, ink, plain

_CORNERS = np.array([[0.5, np.sqrt(3) / 2], [0.0, 0.0], [1.0, 0.0]])
_REGIONS = {0.5: "#2171b5", 0.8: "#6baed6", 0.95: "#c6dbef"}
_EDGE = 1e-9


def ternary(prior: Prior, ax: Target = None, *, percent: bool = False) -> Axes:
    """The highest-density regions of a prior on three proportions, on their triangle.

    Parameters
    ----------
    percent : bool
        Label the scales in percent.
    """
    require(prior, Prior, "a prior on proportions")
    require_one(prior, prior.shape)
    if len(prior.categories) != 3:
        raise JelicitError(
            f"A triangle holds three categories, not {len(prior.categories)}; plot `marginals`."
        )
    mesh, content = _probability_content(prior)
    ax = single(ax, 4.2, 6.2)
    x, y = np.moveaxis(mesh @ _CORNERS, -1, 0)
    ax.contourf(x, y, content, [-1, *_REGIONS], colors=list(_REGIONS.values()))
    # A region that hugs an edge has no width; its draws still show.
    dots: dict[str, Any] = {"color": ink(), "ms": 1.8, "mew": 0, "alpha": 0.45, "zorder": 2.5}
    draws = ax.plot(*(prior.sample(150, seed=1) @ _CORNERS).T, "o", label="150 draws", **dots)
    mean = ax.plot(
        *prior.mean @ _CORNERS, "o", mfc=VERMILION, mec="white", ms=6, zorder=3, label="Mean"
    )
    _draw_triangle(ax, prior.categories, 100 if percent else 1)
    regions = [Patch(color=colour, label=f"{p:.0%} region") for p, colour in _REGIONS.items()]
    legend(ax, [*regions, *draws, *mean], bbox_to_anchor=(0.8, 0.85), handlelength=1.5)
    return ax


def _probability_content(prior: Prior) -> tuple[Floats, Floats]:
    """A mesh that is fine where the prior lies, and the probability of a higher density on it."""
    draws = prior.sample(20_000, seed=0).clip(_EDGE)
    draws /= draws.sum(axis=-1, keepdims=True)

    def nodes(shares: Floats) -> Floats:
        bulk = np.quantile(shares, np.linspace(0, 1, 80))
        around = np.linspace(2 * bulk[0] - bulk[4], 2 * bulk[-1] - bulk[-5], 80)
        return np.unique(np.clip([*np.linspace(0, 1, 80), *bulk, *around], _EDGE, 1 - _EDGE))

    first, second = np.meshgrid(nodes(draws[:, 0]), nodes(draws[:, 1] / draws[:, 1:].sum(axis=1)))
    mesh = np.stack([first, (1 - first) * second, (1 - first) * (1 - second)], axis=-1)
    # Rounding keeps a flat density flat.
    depths, at_mesh = np.sort(-prior.logpdf(draws).round(9)), -prior.logpdf(mesh).round(9)
    return mesh, np.searchsorted(depths, at_mesh) / len(depths)


def _draw_triangle(ax: Axes, names: tuple[str, ...], scale: int) -> None:
    ax.plot(*_CORNERS[[0, 1, 2, 0]].T, color=ink(), lw=1)
    for own in range(3):
        corner, start, end = np.roll(_CORNERS, -own, axis=0)
        outward = (start - end) / np.linalg.norm(start - end)
        for share in (0.2, 0.4, 0.6, 0.8):
            near, far = (share * corner + (1 - share) * side for side in (start, end))
            ax.plot(*np.array([near + 0.02 * outward, far]).T, color=GREY, lw=0.4, alpha=0.7)
            x, y = near + 0.06 * outward
            ax.text(x, y, f"{scale * share:.3g}", ha="center", va="center", fontsize="x-small")
    places = [(0.5, 0.89, "bottom"), (0.04, -0.09, "top"), (0.96, -0.09, "top")]
    for name, (x, y, align) in zip(names, places, strict=True):
        ax.text(x, y, plain(name, 26, 3), ha="center", va=align)
    ax.set(xlim=(-0.15, 1.15), ylim=(-0.16, 0.96), aspect="equal")
    ax.set_axis_off()
