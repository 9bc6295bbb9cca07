"""The coefficient function of a Bliss fit, and what experts do to it."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, PowerNorm
from numpy.typing import ArrayLike

from jelicit._core.arrays import Floats
from jelicit._core.errors import JelicitError
from jelicit._numerics.grids import cell_edges
from jelicit.bliss import BlissPosterior, Coefficient, ExpertComparison
from jelicit.plots._canvas import HEIGHT, Target, legend, require, single
from jelicit.plots._style import BLUE, GREY, SKY, VERMILION, ink, line_style, plain
from jelicit.plots.limits import MOST_STYLES

Result = BlissPosterior | ExpertComparison
Covariate = str | int | None

_RED_ON_WHITE = LinearSegmentedColormap.from_list("red", ["white", "#fca082", "#d7191c"])


def heat_map(
    fit: Result,
    ax: Target = None,
    *,
    covariate: Covariate = None,
    label: str = "t",
    truth: ArrayLike | None = None,
    limits: tuple[float, float] | None = None,
) -> Axes:
    """The marginal posterior of β(t) at each t, in red on white, with its mean.

    The colour is the density of the non-zero values. The point mass at zero is a ribbon whose
    thickness is P(β(t) = 0), so that it does not swamp the colour scale.

    Parameters
    ----------
    fit : BlissPosterior or ExpertComparison
        A comparison adds what each expert believes, the pooled prior mean, and the posterior mean
        without experts, as in the poster of Grollemund et al.
    covariate : str or int, optional
        Which functional covariate, if there are several.
    label : str
        What the grid measures, and its unit.
    truth : array_like, optional
        The true β on the grid, in a simulation.
    limits : (float, float), optional
        The range of β.
    """
    beta = coefficient_of(fit, covariate)
    ax = single(ax, 3.6)
    if isinstance(fit, ExpertComparison):
        for index, prior in enumerate(fit.beliefs.values()):
            name = None if index else "What each\nexpert believes"
            ax.plot(beta.grid, coefficient_of(prior, covariate).mean, c=SKY, lw=0.9, label=name)
        _draw_update(ax, fit, covariate, BLUE, "black")
    else:
        ax.plot(beta.grid, beta.mean, color="black", lw=1.6, label=f"{_stage(fit)} mean")
    _draw_truth(ax, beta, truth, "#555555")
    if limits is None:
        values = beta.draws[:, :: -(-beta.draws.shape[1] // 200)]
        bulk = np.quantile(values[values != 0], [0.05, 0.95]) if values.any() else []
        shown = [[0.0], bulk, *beta.credible_band(0.9), *(line.get_ydata() for line in ax.lines)]
        low, high = np.concatenate(shown).min(), np.concatenate(shown).max()
        margin = 0.1 * (high - low) or 1.0
        limits = (low - margin, high + margin)
    elif not -np.inf < limits[0] < limits[1] < np.inf:
        raise JelicitError(f"`limits` is {limits}; give a lower and a higher finite number.")
    edges, density, zero = beta.marginal_density(90, limits)
    cells = cell_edges(beta.grid)
    # Saturating the few highest cells keeps the wide parts of the posterior visible.
    peaks = density.max(axis=0)
    top = float(np.quantile(peaks[peaks > 0], 0.9)) if peaks.any() else 0.0
    top = max(top, 3 / (limits[1] - limits[0]))  # a β that is nearly always zero stays pale
    norm = PowerNorm(0.6, 0, top)
    mesh = ax.pcolormesh(cells, edges, density, cmap=_RED_ON_WHITE, norm=norm, rasterized=True)
    half = 0.022 * (limits[1] - limits[0]) * zero
    ribbon = {"step": "mid", "color": "#a6a6a6", "lw": 0, "label": "P(β = 0),\nas thickness"}
    ax.fill_between(beta.grid, -half, half, **ribbon)
    ax.set_ylim(limits)
    _finish(ax, fit, beta, label)
    bar = ax.figure.colorbar(mesh, ax.inset_axes((1.04, 0.03, 0.24, 0.035)), location="bottom")
    bar.set_ticks([0, top], labels=["0", f"≥ {float(f'{top:.2g}'):g}"], size="x-small")
    bar.ax.get_xticklabels()[-1].set_horizontalalignment("right")
    bar.ax.set_title("Density of β ≠ 0", fontsize="small", pad=4)
    return ax


def coefficient(
    fit: Result,
    ax: Target = None,
    *,
    level: float = 0.95,
    covariate: Covariate = None,
    label: str = "t",
    truth: ArrayLike | None = None,
) -> Axes:
    """The mean of β, its pointwise band at `level`, and the step estimate. See `heat_map`."""
    beta = coefficient_of(fit, covariate)
    band = beta.credible_band(level)
    ax = single(ax)
    ax.axhline(0, color=GREY, lw=0.6)
    ax.plot(beta.grid, beta.mean, color=BLUE, lw=2, label=f"{_stage(fit)} mean")
    ax.fill_between(beta.grid, *band, color=SKY, alpha=0.35, lw=0, label=f"{100 * level:g}% band")
    ax.step(beta.grid, beta.step_estimate, where="mid", c=VERMILION, lw=1.4, label="Step estimate")
    _draw_truth(ax, beta, truth, ink())
    return _finish(ax, fit, beta, label)


def support(
    fit: Result,
    ax: Target = None,
    *,
    gamma: float = 0.5,
    covariate: Covariate = None,
    label: str = "t",
) -> Axes:
    """P(β(t) ≠ 0), split by sign, and the support where it reaches `gamma`. See `heat_map`."""
    beta = coefficient_of(fit, covariate)
    intervals, cells = beta.support(gamma), cell_edges(beta.grid)
    ax = single(ax, 2.6)
    total, positive = beta.support_probability, beta.positive_probability
    ax.stairs(total, cells, baseline=None, color=ink(), lw=1.3, zorder=2, label="P(β ≠ 0)")
    ax.stairs(positive, cells, fill=True, color=SKY, alpha=0.6, label="P(β > 0)")
    ax.stairs(total, cells, baseline=positive, fill=True, color=VERMILION, label="P(β < 0)")
    ax.axhline(gamma, color=GREY, lw=0.9, ls="--", label=f"γ = {gamma:g}")
    if intervals:
        first, last = np.searchsorted(beta.grid, intervals).T
        ax.hlines([1.06] * len(first), cells[first], cells[last + 1], ink(), lw=5, label="Support")
    _finish(ax, fit, beta, label)
    ax.set(ylim=(0, 1.1), yticks=np.linspace(0, 1, 5), ylabel="Probability")
    return ax


def influence(
    comparison: ExpertComparison,
    ax: Target = None,
    *,
    covariate: Covariate = None,
    label: str = "t",
    truth: ArrayLike | None = None,
) -> Axes:
    """Mean β in each expert's belief, the pooled prior and both posteriors. See `heat_map`."""
    require(comparison, ExpertComparison, "the result of `compare_experts`")
    beta, count = coefficient_of(comparison, covariate), len(comparison.beliefs)
    named = count <= MOST_STYLES
    ax = single(ax, max(HEIGHT, 1.6 + 0.185 * count * named))
    ax.axhline(0, color=GREY, lw=0.6)
    _draw_update(ax, comparison, covariate, GREY, ink())
    _draw_truth(ax, beta, truth, ink())
    for index, (name, prior) in enumerate(comparison.beliefs.items()):
        style: dict[str, Any]
        if named:
            style = line_style(index) | {"label": plain(name, 30, 2 if count <= 6 else 1)}
        else:
            style = {"color": SKY, "label": None if index else "Each expert"}
        ax.plot(beta.grid, coefficient_of(prior, covariate).mean, lw=1.1, zorder=1.9, **style)
    return _finish(ax, comparison, beta, label)


def posterior_of(fit: Any) -> BlissPosterior:
    """A fit, or the posterior of a comparison."""
    require(fit, Result, "the result of `fit_bliss` or `compare_experts`")
    return fit.posterior if isinstance(fit, ExpertComparison) else fit


def coefficient_of(fit: Result, covariate: Covariate) -> Coefficient:
    """One functional covariate's coefficient."""
    post = posterior_of(fit)
    return list(post.coefficients.values())[post.layout.index(covariate)]


def _stage(fit: Result) -> str:
    return "Posterior" if posterior_of(fit).record.stage == "posterior" else "Prior"


def _draw_update(ax: Axes, found: ExpertComparison, covariate: Covariate, *colours: Any) -> None:
    for fit, name, colour, dashes in [
        (found.pooled_prior, "Pooled prior mean", colours[0], (0, (4, 1.5))),
        (found.posterior, "Posterior mean", colours[1], "-"),
        (found.without_experts, "Posterior mean\nwithout experts", colours[1], (0, (1, 1))),
    ]:
        beta = coefficient_of(fit, covariate)
        ax.plot(beta.grid, beta.mean, color=colour, ls=dashes, lw=1.9, label=name)


def _draw_truth(ax: Axes, beta: Coefficient, truth: ArrayLike | None, colour: Any) -> None:
    if truth is None:
        return
    values: Floats = np.asarray(truth, float)
    if values.shape != beta.grid.shape or not np.isfinite(values).all():
        raise JelicitError(f"Give `truth` as {len(beta.grid)} numbers, one for each grid point.")
    ax.step(beta.grid, values, where="mid", color=colour, lw=0.8, ls="-.", label="True β")


def _finish(ax: Axes, fit: Result, beta: Coefficient, label: str) -> Axes:
    several = len(posterior_of(fit).coefficients) > 1
    ax.set(xlim=(beta.grid[0], beta.grid[-1]), xlabel=plain(label))
    ax.set_ylabel(plain(f"β(t) of {beta.name}", 36) if several else "β(t)")
    if not fit.converged:
        ax.set_title("Not converged", loc="right", color=VERMILION, fontsize="small")
    legend(ax, [h for h in ax.get_children() if _is_named(h)])
    return ax


def _is_named(artist: Any) -> bool:
    """Matplotlib calls unnamed artists "_child0" and so on; an expert may be called "_A"."""
    name = artist.get_label()
    return isinstance(name, str) and bool(name) and not name.startswith(("_child", "_nolegend_"))
