"""A study's score against a factor."""

import itertools
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from jelicit._core.errors import JelicitError
from jelicit.plots._canvas import HEIGHT, Targets, legend, log_scale, panels, require, shared_legend
from jelicit.plots._style import BLUE, COLOURS, GREY, MARKERS, ink, plain
from jelicit.plots.limits import MAX_STUDY_PANELS
from jelicit.study import StudyResult


def study(
    result: StudyResult,
    ax: Targets = None,
    *,
    score: str | None = None,
    factor: str | None = None,
    where: Mapping[str, Any] | None = None,
    difference: bool = False,
) -> Any:
    """A score against a factor, a line for each rule, with bars of two Monte Carlo errors.

    Parameters
    ----------
    ax : Axes, sequence of Axes or Figure, optional
        One for each combination of the other factors' levels, of which there may be up to 12.
    score : str, optional
        By default the first.
    factor : str, optional
        By default the one with most levels. With no factors, the rules are set side by side.
    where : mapping, optional
        Hold other factors at one level each.
    difference : bool
        Draw each rule's paired difference from the baseline rule.

    Returns
    -------
    Axes, or an ndarray of them for several panels
    """
    require(result, StudyResult, "the result of a study")
    where, score = dict(where or {}), score or next(iter(result.scores))
    _check_name("score", score, result.scores)
    for name, level in where.items():
        _check_name("factor", name, result.factors)
        _check_name(f"level of {name}", level, result.factors[name])
    free = {name: levels for name, levels in result.factors.items() if name not in where}
    factor = factor or max(free, key=lambda name: len(free[name]), default=None)
    if factor is not None:
        _check_name("free factor", factor, free)
    others = {name: levels for name, levels in free.items() if name != factor and len(levels) > 1}
    if (count := math.prod(map(len, others.values()))) > MAX_STUDY_PANELS:
        raise JelicitError(
            f"That makes {count:,} panels and the limit is {MAX_STUDY_PANELS}; hold some of "
            f"{', '.join(others)} at one level with `where`."
        )
    columns = count if count <= 3 else 2 if count == 4 else 3
    axis = _Levels.of(result, factor, 66 // columns)
    height = HEIGHT if count == 1 else 2.5
    if axis.sideways:
        height = 1.1 + len(axis.levels) * (0.12 + 0.045 * len(result.rules) * bool(factor))
    axes = panels(ax, count, columns, max(height, 2.0), sharex=True, sharey=True)
    name = f"{score}, less that of {result.baseline}" if difference else score
    ideal = 0.0 if difference else result.scores[score].ideal
    figures = ["difference", "difference_mcse"] if difference else ["estimate", "mcse"]
    handles = []
    for place, levels in enumerate(itertools.product(*others.values())):
        one, own = axes[place], dict(zip(others, levels, strict=True))
        rows = _select(result.summary, {"score": score, **where, **own})
        handles = _draw(one, rows, axis, result.rules if factor else [], figures)
        if ideal is not None:
            (one.axvline if axis.sideways else one.axhline)(ideal, c=GREY, lw=0.8, ls=":", zorder=1)
        title = [plain(f"{n} = {_level(x)}", 66 // columns, 1) for n, x in own.items()]
        one.set_title("\n".join(title), fontsize="small")
        axis.mark(one, columns)
        across, up = (name, axis.name) if axis.sideways else (axis.name, name)
        one.set(xlabel=plain(across, 54 // columns), ylabel=plain(up, 24) * (place % columns == 0))
        one.tick_params(labelbottom=True)
    for one in axes:
        _open_flat_scale(one, "x" if axis.sideways else "y")
    if handles and count == 1:
        legend(axes[0], handles, title="Rule", title_fontsize="small")
    elif handles:
        shared_legend(ax, axes, handles, columns=len(handles) if len(handles) <= 5 else 4)
    return axes[0] if count == 1 else np.array(axes, object)


class _Levels(NamedTuple):
    """A factor as an axis. Labels with no room side by side go down the page instead."""

    name: str
    levels: list[Any]
    numeric: bool
    sideways: bool

    @classmethod
    def of(cls, result: StudyResult, factor: str | None, room: int) -> "_Levels":
        levels = result.factors[factor] if factor else result.rules
        if not any(isinstance(level, bool | str) for level in levels):
            return cls(factor or "rule", sorted(levels), True, False)
        longest = max(len(_level(level)) for level in levels)
        return cls(factor or "rule", levels, False, (longest + 2) * len(levels) > room)

    @property
    def places(self) -> np.ndarray:
        return np.array(self.levels if self.numeric else range(len(self.levels)), float)

    def mark(self, ax: Axes, columns: int) -> None:
        x = self.places
        names = [plain(_level(level), 24, 1) for level in self.levels]
        if self.sideways:
            ax.set_yticks(x, names)
            ax.set_ylim(len(x) - 0.5, -0.5)
            ax.xaxis.set_major_locator(MaxNLocator(6 // columns + 1))
            for row in x[::2]:
                ax.axhspan(row - 0.5, row + 0.5, color=GREY, alpha=0.08, lw=0)
        elif not self.numeric:
            ax.set_xticks(x, names)
            ax.set_xlim(-0.5, len(x) - 0.5)
        elif len(x) > 2 and x[0] > 0 and x[-1] / x[0] >= 20 and np.median(x) < x[-1] / 3:
            log_scale(ax, "x", x[0], x[-1])
        elif np.all(np.diff(x) > 0.08 * columns * np.ptp(x)):
            ax.set_xticks(x, names)


def _draw(
    ax: Axes, rows: pd.DataFrame, axis: _Levels, rules: list[str], figures: list[str]
) -> list[Any]:
    def bars(own: pd.DataFrame, shift: float, **style: Any) -> Any:
        value, error = own.set_index(axis.name).reindex(axis.levels)[figures].to_numpy(float).T
        if axis.sideways:
            return ax.errorbar(value, axis.places + shift, xerr=2 * error, ms=3.5, **style)
        return ax.errorbar(axis.places + shift, value, 2 * error, ms=4, capsize=2, **style)

    if rows[figures[0]].isna().all():
        ax.text(0.5, 0.5, "No estimate", color=GREY, ha="center", transform=ax.transAxes)
    if not rules:
        bars(rows, 0.0, fmt="o", color=BLUE)
    handles, colours = [], [*COLOURS, ink(), GREY]
    for index, rule in enumerate(rules):
        style = {"color": colours[index % len(colours)], "marker": MARKERS[index % len(MARKERS)]}
        style |= {"lw": 1.2, "ls": "-" if axis.numeric else "none", "label": plain(rule, 14, 1)}
        shift = 0.0 if axis.numeric else 0.8 * ((index + 0.5) / len(rules) - 0.5)
        handles.append(bars(_select(rows, {"rule": rule}), shift, **style))
    return handles


def _open_flat_scale(ax: Axes, which: str) -> None:
    """A score that is 0 throughout would get a scale of rounding errors."""
    low, high = ax.get_xlim() if which == "x" else ax.get_ylim()
    if high - low < 1e-14:
        ax.set(**{f"{which}lim": (low - 0.05, high + 0.05)})


def _select(rows: Any, levels: Mapping[str, Any]) -> pd.DataFrame:
    for name, level in levels.items():
        rows = rows[rows[name] == level]
    return rows


def _level(level: Any) -> str:
    return f"{level:g}" if isinstance(level, float) else str(level)


def _check_name(what: str, name: Any, known: Any) -> None:
    if name not in known:
        choices = ", ".join(map(_level, known)) or "none"
        raise JelicitError(f"This study has no {what} {name!r}; it has {choices}.")
