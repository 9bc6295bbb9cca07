"""The figures of a recorded elicitation."""

from collections.abc import Mapping
from typing import Any

from jelicit.plots._canvas import Target, panels, single
from jelicit.plots._quantity import density
from jelicit.plots._style import BLUE, GREY, PALE
from jelicit.session import PseudoDataSession
from jelicit.univariate import BetaFit

_MOST_IN_GREY = 30


def draw_betas(fits: Mapping[str, BetaFit], ax: Target = None) -> None:
    axes = panels(ax, len(fits), min(len(fits), 3), 2.2)
    for one, (category, fit) in zip(axes, fits.items(), strict=True):
        density(fit, one, label=category)
        one.get_legend().remove()  # pyright: ignore[reportOptionalMemberAccess]


def draw_recorded_prior(details: Mapping[str, Any], ax: Target = None) -> None:
    mean, support = panels(ax, 2, 2, 2.2)
    mean.axhline(0, color=GREY, lw=0.6)
    mean.plot(details["grid"], details["beta_mean"], color=BLUE)
    mean.set(xlabel="t", ylabel="Prior mean of β(t)")
    support.plot(details["grid"], details["support_probability"], color=BLUE)
    support.set(xlabel="t", ylabel="P(β(t) ≠ 0)", ylim=(0, 1.02))


def draw_curve(session: PseudoDataSession, curve: int | None, ax: Target = None) -> None:
    """One of a session's curves in front of some of the others, or else all alike."""
    axes, curves = single(ax), session.curves
    others = curves[:: -(-len(curves) // _MOST_IN_GREY)].T
    axes.plot(session.grid, others, color=GREY if curve is None else PALE, lw=0.9)
    if curve is not None:
        axes.plot(session.grid, curves[curve], color=BLUE, lw=2.5, marker=".", ms=2.5)
    axes.set(xlim=session.grid[[0, -1]], xlabel="t", ylabel="x(t)")
