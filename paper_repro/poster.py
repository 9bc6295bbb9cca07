"""The poster of Grollemund, Abraham, Pudlo and Baragatti: its figures, on simulated data."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from tqdm import tqdm

from jelicit import plots
from jelicit.bliss import ExpertComparison, Simulated
from jelicit.report import Cell, facts, section, table
from paper_repro import simulation
from paper_repro.output import Part, figure
from paper_repro.simulation import Claim, Size, Steps

_FILES = {
    simulation.INDEPENDENT: "poster_independent.png",
    simulation.UNSURE: "poster_low_certainty.png",
    simulation.NAIVE: "poster_naive.png",
    simulation.TUNED: "poster_tuned.png",
}


def reproduce(folder: Path, size: Size, seed: int) -> Part:
    """Fit and draw the four panels, and check what each claims."""
    data = simulation.observed(size, seed)
    names = tqdm(_FILES, "Poster", unit=" panels", leave=False, disable=None)
    panels = {name: simulation.illustrate(data, name, size, seed) for name in names}
    claims = simulation.claims(data, panels)
    failures = [f"{c.panel}: {c.measure} is {c.value:.3g}." for c in claims if not c.holds]
    failures += [
        f"{name}: a fit did not converge." for name in panels if not panels[name].converged
    ]
    records = [claim._asdict() | {"holds": claim.holds} for claim in claims]
    pd.DataFrame(records).to_csv(folder / "poster_claims.csv", index=False)
    curves = {name: _curves(data, found) for name, found in panels.items()}
    pd.concat(curves, names=["panel"]).to_csv(folder / "poster_curves.csv")
    means = pd.concat(curves).to_numpy()
    options = {"truth": data.beta, "limits": (np.nanmin(means) - 1, np.nanmax(means) + 1)}
    equation = "The sparse step function of equation 1. This one is the true β below."
    body = section(
        "Grollemund, Abraham, Pudlo and Baragatti: the poster",
        "Elicitation of experts' knowledge for functional linear regression. The poster gives no "
        "data and no numbers, so everything here is simulated, the experts included. The figures "
        "show the poster's claims; they are not copies of its pictures.",
        figure(folder / "poster_step_function.png", _draw_steps, caption=equation),
        section("The simulated data", facts(_design(size, seed))),
        section(
            "The claims",
            "Drag is the share of the way that the posterior mean of β moves, from the mean "
            "without experts towards a target: 0 for none of it, and 1 for all.",
            table(map(_claim_row, claims), figures=3),
        ),
        *(
            section(
                name,
                figure(
                    folder / _FILES[name],
                    _draw_panel,
                    name,
                    found,
                    caption=_weights(found),
                    **options,
                ),
            )
            for name, found in panels.items()
        ),
    )
    held = sum(claim.holds for claim in claims)
    return Part(
        f"The poster: {held} of {len(claims)} claims hold, on simulated data.", body, failures
    )


def _curves(data: Simulated, found: ExpertComparison) -> pd.DataFrame:
    fits = {name: getattr(found, name) for name in ("posterior", "without_experts", "pooled_prior")}
    means = {name: fit.beta_mean for name, fit in (fits | found.beliefs).items()}
    return pd.DataFrame({"truth": data.beta, **means}, pd.Index(data.grid, name="t"))


def _weights(found: ExpertComparison) -> str:
    return (
        f"The {len(found.priors)} simulated experts weigh {found.table['weight'].sum():.3g}, "
        f"against {found.posterior.record.n_observed} observed curves. Red is high posterior "
        "density of β(t), and white is low. Each expert's curve is their belief at face value, "
        "however little it weighs."
    )


def _claim_row(claim: Claim) -> dict[str, Any]:
    return {
        "Panel": claim.panel,
        "Claim": claim.statement,
        "Measure": claim.measure,
        "Found": claim.value,
        "Needed": Cell(f"{'<' if claim.below else '>'} {claim.bound:.2g}", numeric=True),
        "Holds": Cell(claim.holds, "good" if claim.holds else "bad"),
    }


def _design(size: Size, seed: int) -> dict[str, str]:
    def described(steps: Steps) -> str:
        return ", ".join(f"{height:g} on [{a:g}, {b:g}]" for a, b, height in steps)

    return {
        "Observed": f"{size.curves} Gaussian-process curves on {size.points} points of [0, 1]; "
        f"signal-to-noise ratio {simulation.SIGNAL_TO_NOISE:g}; seed {seed}",
        "True β": f"{described(simulation.TRUE_STEPS)}, and 0 elsewhere",
        "Each expert": f"Judges {size.curves_an_expert} new curves, with the data's noise and "
        f"certainty {simulation.CERTAINTY:g} ({simulation.LOW_CERTAINTY:g} for low certainty)",
        "Two experts": "Each believes the true β plus a smooth error of their own, "
        f"{simulation.OWN_BIAS:.0%} of the signal; tuned weights",
        "Many experts": f"{size.dependent_experts} believe {described(simulation.BELIEVED_STEPS)}, "
        f"plus smooth errors of {simulation.SHARED_BIAS:.0%} of the signal; their dependence, and "
        f"the errors' correlation, is {simulation.DEPENDENCE:g}",
        "Model": "Experts share the data's level, as in the poster. Otherwise jelicit's defaults: "
        "the adaptive prior, averaged over the number of intervals; "
        f"effective sample size at least {size.min_ess:,}",
    }


def _draw_panel(title: str, found: ExpertComparison, ax: Figure, **options: Any) -> None:
    plots.heat_map(found, ax, **options).set_title(title, loc="left")


def _draw_steps(ax: Figure) -> None:
    ax.set(size_inches=(7.2, 2.8), layout_engine="constrained")
    axes, t = ax.subplots(), np.linspace(0, 1, 2001)
    axes.plot(t, simulation.step_function(simulation.TRUE_STEPS, t), color=plots.COLOURS[0], lw=2)
    for k, (a, b, height) in enumerate(simulation.TRUE_STEPS, start=1):
        axes.fill_between([a, b], height, color=plots.COLOURS[-1], alpha=0.3, lw=0)
        name = f"Step {k}: {height:g}\non [{a:g}, {b:g}]"
        axes.text((a + b) / 2, max(height, 0) + 0.25, name, ha="center", fontsize="small")
    axes.set(xlim=(0, 1), ylim=(-2, 5.6), xlabel="t", ylabel="β(t)")
    axes.spines[["top", "right"]].set_visible(False)
