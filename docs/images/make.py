"""Draw the images of the README and the manual: `python docs/images/make.py`."""

import io
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import jelicit as je
from jelicit import plots
from jelicit.bliss import simulate, simulate_experts
from jelicit.study import run_study

FOLDER = Path(__file__).parent


def save(figure: Figure, name: str) -> None:
    """Write a PNG file with a palette, which keeps it small."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=110)
    image = Image.open(buffer).convert("RGB").quantize(256)
    image.save(FOLDER / f"{name}.png", optimize=True)


def grid(rows: int, columns: int, width: float, height: float) -> tuple[Figure, np.ndarray]:
    figure = Figure((width, height), layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False).ravel()
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


def draw_quantities() -> None:
    answers = [[4, 6, 10], [7, 9, 12], [3, 7, 14]]
    judgements = je.Judgements.from_quartiles(answers, lower=0, labels=["A", "B", "C"])
    panel = je.fit_distributions(judgements, families=["normal", "gamma", "lognormal"])
    figure, axes = grid(2, 2, 11, 5.4)
    plots.density(panel.at(0), axes[0], label="Stay (days)")
    plots.families(panel.at(0), axes[1], label="Stay (days)")
    plots.experts(je.pool(panel), axes[2], label="Stay (days)")
    plots.intervals(je.pool(panel), axes[3], label="Stay (days)")
    save(figure, "quantities")


def draw_proportions() -> None:
    quartiles = [[0.50, 0.55, 0.60], [0.22, 0.30, 0.35], [0.11, 0.15, 0.20]]
    prior = je.fit_dirichlet(quartiles, [0.25, 0.5, 0.75], ["Good outcome", "Sequel", "Dead"])
    save(plots.figure(plots.marginals, prior), "elicitation")
    figure, axes = grid(1, 2, 11, 3.8)
    plots.criterion(prior, axes[0])
    plots.ternary(prior, axes[1])
    save(figure, "proportions")


def draw_bliss() -> None:
    data = simulate(n=100, p=81, seed=1)
    experts = simulate_experts(data, n_curves=30, bias=0.4, seed=2)
    found = je.compare_experts(data.x, data.y, data.grid, experts=experts, min_ess=2000)
    save(plots.figure(plots.heat_map, found, truth=data.beta), "bliss")
    figure, axes = grid(3, 2, 11, 7.6)
    drawn = [plots.coefficient, plots.support, plots.influence, plots.predicted]
    for plot, ax in zip([*drawn, plots.trace, plots.ranks], axes, strict=True):
        plot(found, ax)
    save(figure, "regression")
    figure = Figure(figsize=(8, 6), layout="constrained")
    top, bottom = figure.subfigures(2)
    smooth = simulate(n=25, p=81, curves="smooth", signal_to_noise=50, seed=1)
    post = je.fit_bliss(*smooth[:3])
    plots.windows(post, top)
    plots.residuals(post, bottom)
    save(figure, "windows")


def draw_study() -> None:
    config = {"truth": [17, 9, 5], "rules": ["opt", "min", "max"], "replicates": 2000}
    result = run_study(config | {"factors": {"noise": [0.0, 0.025, 0.05, 0.075, 0.1]}})
    save(plots.figure(plots.study, result, score="coverage"), "study")


if __name__ == "__main__":
    draw_quantities()
    draw_proportions()
    draw_bliss()
    draw_study()
