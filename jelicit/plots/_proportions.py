"""One prior on a set of proportions: its marginals, and the choice of n."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator

from jelicit._core.errors import JelicitError
from jelicit.dirichlet import (
    Dirichlet,
    DirichletFit,
    DirichletMixture,
    GeneralisedDirichlet,
    Prior,
    TiltedDirichlet,
)
from jelicit.plots import _canvas
from jelicit.plots._quantity import mark_values
from jelicit.plots._ranges import LANDMARKS, Scale
from jelicit.plots._style import BLUE, COLOURS, GREEN, MARKERS, VERMILION, ink, plain
from jelicit.plots.limits import MAX_CATEGORY_PANELS

_NAMES = {
    Dirichlet: "Dirichlet",
    DirichletMixture: "Mixture of Dirichlets",
    GeneralisedDirichlet: "Generalised Dirichlet",
    TiltedDirichlet: "Tilted Dirichlet",
}


class _Layer(NamedTuple):
    """Something with a marginal for each category, and how it is drawn."""

    source: Any
    label: str
    color: str
    linestyle: str


def marginals(
    prior: Prior,
    ax: _canvas.Targets = None,
    *,
    categories: Sequence[str] | str | None = None,
    percent: bool = False,
) -> Any:
    """Each proportion's density: as elicited, and as the prior implies it.

    Parameters
    ----------
    prior : Prior
        One prior. A fit shows its marginal betas and judgements too.
    ax : Axes, sequence of Axes or Figure, optional
        One for each category; or a single one, on which they are drawn together.
    categories : str or sequence of str, optional
        Draw only these. A plot holds up to 30.
    percent : bool
        Label the axis in percent.

    Returns
    -------
    ndarray of Axes, or the single Axes given
    """
    _canvas.require(prior, Prior, "a prior on proportions")
    _canvas.require_one(prior, prior.shape)
    chosen, layers = select_categories(prior, categories), _layers(prior)
    landmarks = np.stack([layer.source.quantile(LANDMARKS) for layer in layers], axis=1)
    betas = getattr(prior, "marginals", None)
    values = betas.judgements.values if betas else np.empty((len(prior.categories), 0))

    def draw(one: Axes, indices: list[int], coloured: bool) -> None:
        # What the expert said decides between a linear and a logarithmic axis.
        scale = Scale(landmarks[indices], values[indices], 0.0, 1.0, deciding=np.s_[:, 0])
        scale.apply(one)
        for place, index in enumerate(indices):
            colour = COLOURS[place % len(COLOURS)] if coloured else None
            for layer, marks in zip(layers, landmarks[index], strict=True):
                x = scale.points(marks)
                tilted = hasattr(getattr(layer.source, "components", layer.source), "heights")
                x, y = scale.density(marks, x, layer.source.cdf(x)[index], noisy=tilted)
                one.plot(x, y, ls=layer.linestyle, color=colour or layer.color, label=layer.label)
            if betas:
                mark_values(one, values[index], colour)
        one.set(ylim=(0, scale.top), ylabel=scale.label)
        unit = 100 if percent and not scale.is_log else 1
        one.yaxis.set_major_formatter(lambda y, _: f"{y / unit:g}")

    if isinstance(ax, Axes) and len(chosen) > 1:
        if len(chosen) > len(COLOURS):
            raise JelicitError(
                f"One Axes holds up to {len(COLOURS)} categories; give one for each, or choose "
                "some with `categories`."
            )
        draw(ax, chosen, coloured=True)
        proportion_axis(ax, percent)
        names = [plain(prior.categories[index], 28) for index in chosen]
        keys = [
            Line2D([], [], color=c, lw=5, label=n) for n, c in zip(names, COLOURS, strict=False)
        ]
        keys += [Line2D([], [], color=ink(), ls=one.linestyle, label=one.label) for one in layers]
        _canvas.legend(ax, keys)
        return ax
    columns = len(chosen) if len(chosen) <= 3 else 2 if len(chosen) == 4 else 3
    columns = 4 if len(chosen) > 9 else columns
    axes = _canvas.panels(ax, len(chosen), columns, 2.4 if len(chosen) <= 3 else 2.0)
    for place, (one, index) in enumerate(zip(axes, chosen, strict=True)):
        draw(one, [index], coloured=False)
        one.set_title(plain(prior.categories[index], 76 // columns, 3), fontsize="small")
        if place % columns and {each.get_xscale() for each in axes[: place + 1]} == {"linear"}:
            one.set_ylabel("")
        proportion_axis(one, percent, ticks=4 if columns < 4 else 3)
    _canvas.shared_legend(ax, axes)
    return ax if isinstance(ax, Axes) else np.array(axes, object)


def criterion(prior: DirichletFit, ax: _canvas.Target = None) -> Axes:
    """√F(n), the distance between elicited and implied SDs, with the n of each rule marked."""
    prior = getattr(prior, "dirichlet", prior)
    _canvas.require(prior, DirichletFit, "the result of `fit_dirichlet` or `dirichlet_from_betas`")
    _canvas.require_one(prior, prior.shape)
    rules = {name: float(n) for name, n in prior.n_by_rule.items()}
    rules.setdefault(prior.rule, float(prior.chosen_n))
    low, high = 0.85 * min(rules.values()), 1.12 * max(rules.values())
    n = np.union1d(np.geomspace(low, high, 300), list(rules.values()))
    ax = _canvas.single(ax)
    ax.plot(n, np.sqrt(prior.criterion(n)), color=ink(), lw=1.4)
    for index, (name, value) in sorted(enumerate(rules.items()), key=lambda item: item[1][1]):
        colour, used = COLOURS[index % len(COLOURS)], name == prior.rule
        label = f"{name}: {value:.5g}" + (" (used)" if used else "")
        style = {"mec": colour, "mfc": colour if used else "none", "mew": 1.6, "ms": 8}
        height = np.sqrt(prior.criterion(value))
        ax.plot(value, height, MARKERS[index], label=label, clip_on=False, **style)
    ax.axvline(float(prior.chosen_n), color=ink(), lw=0.7, ls=":")
    if high / low > 12:
        _canvas.log_scale(ax, "x", low, high)
    ax.set(xlim=(low, high), xlabel="Equivalent sample size n", ylabel="√F(n)")
    _canvas.legend(ax, title="Rule for n", title_fontsize="small", labelspacing=0.8)
    return ax


def select_categories(prior: Prior, names: Sequence[str] | str | None) -> list[int]:
    """The positions of the named categories, or of all."""
    names = prior.categories if names is None else [names] if isinstance(names, str) else names
    if unknown := [name for name in names if name not in prior.categories]:
        raise JelicitError(f"There is no category {unknown[0]!r}; choose from {prior.categories}.")
    if not 0 < len(names) <= MAX_CATEGORY_PANELS:
        raise JelicitError(
            f"A plot holds 1 to {MAX_CATEGORY_PANELS} categories, not {len(names)}; choose some "
            "with `categories`."
        )
    return [prior.categories.index(name) for name in names]


def proportion_axis(ax: Axes, percent: bool, ticks: int = 8) -> None:
    """Label the x axis, whose data are always fractions."""
    scale = 100 if percent else 1
    ax.set_xlabel("Percent" if percent else "Proportion")
    if ax.get_xscale() == "log":
        low, high = np.log10(ax.get_xlim())
        step = np.ceil((high - low) / max(ticks // 2, 2))  # their labels are long
        ax.set_xticks(10 ** np.arange(np.floor(high), low - 1e-9, -step))
        return ax.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{scale * x:g}"))
    if scale * np.ptp(ax.get_xlim()) < 0.003:
        ticks //= 2  # their labels are long
    ax.xaxis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 2.5, 5, 10]))
    return ax.xaxis.set_major_formatter(lambda x, _: f"{round(scale * x, 15) + 0:.10g}")


def _layers(prior: Any) -> list[_Layer]:
    layers = []
    if hasattr(prior, "marginals"):
        layers.append(_Layer(prior.marginals, "Elicited beta", VERMILION, "--"))
    if hasattr(prior, "dirichlet"):
        layers.append(_Layer(prior.dirichlet, "Dirichlet", GREEN, ":"))
    name = next((name for kind, name in _NAMES.items() if isinstance(prior, kind)), "Mixture")
    return [*layers, _Layer(prior, name, BLUE, "-")]
