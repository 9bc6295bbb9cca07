"""Traces and ranks of a Bliss fit's chains."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from jelicit._core.arrays import Floats
from jelicit._core.errors import JelicitError
from jelicit._core.text import beside
from jelicit.bliss import BlissPosterior
from jelicit.bliss.summary import spread_names
from jelicit.plots._canvas import Target, Targets, legend, panels, shared_legend, single
from jelicit.plots._coefficient import Covariate, Result, coefficient_of, posterior_of
from jelicit.plots._style import ink, line_style, plain

Quantity = str | float

_TRACE_POINTS, _RANK_BINS, _NAMED_CHAINS = 600, 10, 10


def trace(
    fit: Result, ax: Target = None, *, quantity: Quantity = "sigma", covariate: Covariate = None
) -> Axes:
    """Each chain's draws of one quantity, in order.

    Parameters
    ----------
    quantity : str or float
        "sigma", "overdispersion", "group_sd", "intercept", "n_intervals", a scalar covariate's
        name, or a t for β at the grid point nearest to it.
    covariate : str or int, optional
        Which functional covariate, if there are several.
    """
    name, draws = _draws(posterior_of(fit), quantity, covariate)
    ax = single(ax, 2.6)
    _draw_trace(ax, name, draws)
    legend(ax, _keys(ax))
    return ax


def ranks(
    fit: Result, ax: Target = None, *, quantity: Quantity = "sigma", covariate: Covariate = None
) -> Axes:
    """Each chain's histogram of ranks among all draws: flat if the chains agree. See `trace`."""
    name, draws = _draws(posterior_of(fit), quantity, covariate)
    ax = single(ax, 2.6)
    _draw_ranks(ax, name, draws)
    legend(ax, _keys(ax))
    return ax


def chains(
    fit: Result,
    ax: Targets = None,
    *,
    quantities: Sequence[Quantity] | None = None,
    covariate: Covariate = None,
) -> np.ndarray:
    """A row of `trace` and `ranks` for each quantity.

    By default these are σ, the number of intervals if it is free, and β where its mean is
    largest and where its R-hat is worst. Give `ax` with shape (quantities, 2).
    """
    post = posterior_of(fit)
    quantities = quantities or _telling(post, covariate)
    rows = [_draws(post, quantity, covariate) for quantity in quantities]
    axes = panels(ax, 2 * len(rows), 2, 1.6)
    for (name, draws), left, right in zip(rows, axes[::2], axes[1::2], strict=True):
        _draw_trace(left, name, draws)
        _draw_ranks(right, name, draws)
    shared_legend(ax, axes, _keys(axes[1]), columns=5)
    return np.array(axes, object).reshape(-1, 2)


def _telling(post: BlissPosterior, covariate: Covariate) -> list[Quantity]:
    beta = coefficient_of(post, covariate)
    rhat = np.nan_to_num(post.diagnostics.rhat["beta"][post.layout.columns[beta.index]])
    points = dict.fromkeys(beta.grid[[np.abs(beta.mean).argmax(), rhat.argmax()]].tolist())
    return [*post.draws.spreads, *([] if post.record.count_is_fixed else ["n_intervals"]), *points]


def _draws(post: BlissPosterior, quantity: Quantity, covariate: Covariate) -> tuple[str, Floats]:
    if isinstance(quantity, str) and quantity in post.draws.spreads:
        return plain(spread_names(post)[quantity], 18, 2), post.draws.spreads[quantity]
    if quantity == "intercept":
        return "Intercept", post.intercept_draws
    if quantity in post.scalar_names:
        return plain(quantity, 18, 1), post.scalar_draws[..., post.scalar_names.index(quantity)]
    beta = coefficient_of(post, covariate)
    if quantity == "n_intervals":
        return "K", beta.count_draws.astype(float)
    if isinstance(quantity, str) or not beta.grid[0] <= quantity <= beta.grid[-1]:
        names = ", ".join([*post.draws.spreads, "intercept", "n_intervals", *post.scalar_names])
        raise JelicitError(
            f"There is no quantity {quantity!r}; give a t from {beta.grid[0]:g} to "
            f"{beta.grid[-1]:g}, or one of {names}."
        )
    nearest = np.array([np.abs(beta.grid - quantity).argmin()])
    return (
        f"β({beside(beta.grid[nearest].item(), np.diff(beta.grid).min())})",
        beta.draws_at_indices(nearest)[..., 0],
    )


def _draw_trace(ax: Axes, name: str, draws: Floats) -> None:
    kept = np.arange(0, draws.shape[1], -(-draws.shape[1] // _TRACE_POINTS))
    for chain, values in enumerate(draws):
        ax.plot(
            kept, values[kept], lw=0.6, alpha=0.8, label=f"Chain {chain + 1}", **line_style(chain)
        )
    ax.margins(x=0)
    ax.set(xlabel="Draw", ylabel=name)


def _draw_ranks(ax: Axes, name: str, draws: Floats) -> None:
    # β(t) and K have ties, which would otherwise be ranked chain by chain.
    order = np.lexsort([np.random.default_rng(0).random(draws.size), draws.ravel()])
    bins = (np.argsort(order) * _RANK_BINS // draws.size).reshape(draws.shape)
    edges = np.linspace(0, 100, _RANK_BINS + 1)
    for chain, own in enumerate(bins):
        shares = 100 * np.bincount(own, minlength=_RANK_BINS) / len(own)
        style = line_style(chain) | {"lw": 1.2, "label": f"Chain {chain + 1}"}
        ax.step(edges, [*shares, shares[-1]], where="post", **style)
    ax.axhline(100 / _RANK_BINS, color=ink(), lw=0.8, ls=":", label="Chains agree")
    ax.set(xlim=(0, 100), ylim=(0, max(ax.get_ylim()[1], 200 / _RANK_BINS)))
    ax.set(xlabel=f"Rank of {name}, as a percentile", ylabel="% of chain")


def _keys(ax: Axes) -> list[Line2D]:
    """The first chains, and any line of reference."""
    numbered = [line for line in ax.lines if str(line.get_label()).startswith("Chain ")]
    return [*numbered[:_NAMED_CHAINS], *ax.lines[len(numbered) :]]
