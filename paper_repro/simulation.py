"""The poster's four illustrations on simulated data, and a numerical check of each claim."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import jelicit as je
from jelicit.bliss import ExpertComparison, Simulated, simulate, simulate_experts

Steps = tuple[tuple[float, float, float], ...]  # aₖ, bₖ and the height of each step

TRUE_STEPS: Steps = ((0.1, 0.3, 3.0), (0.45, 0.55, 4.0), (0.8, 0.95, -1.5))
BELIEVED_STEPS: Steps = ((0.1, 0.3, 3.0), (0.6, 0.75, 4.0))
CERTAINTY, LOW_CERTAINTY, DEPENDENCE = 0.8, 0.001, 0.9
SIGNAL_TO_NOISE, OWN_BIAS, SHARED_BIAS = 5.0, 0.4, 0.2
INDEPENDENT, UNSURE, NAIVE, TUNED = (
    "Two independent experts",
    "Low certainty",
    "Many dependent experts, naive weights",
    "Many dependent experts, tuned weights",
)


@dataclass(frozen=True)
class Size:
    """How much is simulated and sampled."""

    curves: int = 80
    points: int = 81
    dependent_experts: int = 10
    curves_an_expert: int = 40
    chains: int = 4
    min_ess: int = 1000


QUICK = Size(points=41, dependent_experts=3, curves_an_expert=80, chains=2, min_ess=100)


class Claim(NamedTuple):
    """What a panel is meant to show, as a measured `value` that must lie below or above `bound`."""

    panel: str
    statement: str
    measure: str
    value: float
    bound: float
    below: bool

    @property
    def holds(self) -> bool:
        return self.value < self.bound if self.below else self.value > self.bound


def step_function(steps: Steps, t: np.ndarray) -> np.ndarray:
    """Equation 1 of the poster."""
    t = t.round(12)
    return np.sum([height * ((t >= a) & (t <= b)) for a, b, height in steps], axis=0)


def observed(size: Size, seed: int) -> Simulated:
    """The data that every panel shares."""
    beta = step_function(TRUE_STEPS, np.linspace(0, 1, size.points))
    return simulate(size.curves, size.points, beta, "rough", SIGNAL_TO_NOISE, seed)


def illustrate(data: Simulated, panel: str, size: Size, seed: int) -> ExpertComparison:
    """Fit one panel. The first two share their pseudo-data, and so do the last two."""
    many = panel in (NAIVE, TUNED)
    experts = simulate_experts(
        data,
        n_experts=size.dependent_experts if many else 2,
        n_curves=size.curves_an_expert,
        certainty=LOW_CERTAINTY if panel == UNSURE else CERTAINTY,
        belief=step_function(BELIEVED_STEPS, data.grid) if many else None,
        bias=SHARED_BIAS if many else OWN_BIAS,
        dependence=DEPENDENCE if many else 0.0,
        seed=np.random.SeedSequence([seed, 2 if many else 1]),
    )
    return je.compare_experts(
        data.x,
        data.y,
        data.grid,
        experts=experts,
        dependence=DEPENDENCE if many else None,
        weighting="naive" if panel == NAIVE else "tuned",
        expert_level="shared",
        seed=seed,
        chains=size.chains,
        min_ess=size.min_ess,
    )


def claims(data: Simulated, panels: dict[str, ExpertComparison]) -> list[Claim]:
    """Each panel's claim, measured on the posterior means."""
    believed = step_function(BELIEVED_STEPS, data.grid)

    def drag(found: ExpertComparison, target: np.ndarray) -> float:
        start = found.without_experts.beta_mean
        way = target - start
        return float((found.posterior.beta_mean - start) @ way / (way @ way))

    unsure = panels[UNSURE]
    gap = unsure.posterior.beta_mean - unsure.without_experts.beta_mean
    change = float(np.linalg.norm(gap) / np.linalg.norm(unsure.without_experts.beta_mean))
    learnt = drag(panels[INDEPENDENT], panels[INDEPENDENT].pooled_prior.beta_mean)
    naive, tuned = (drag(panels[name], believed) for name in (NAIVE, TUNED))
    to_prior, to_belief = "Drag towards the pooled prior mean", "Drag towards the experts' belief"
    relative = "L2 distance from it, relative to its norm"
    return [
        Claim(INDEPENDENT, "The experts inform the posterior", to_prior, learnt, 0.1, False),
        Claim(UNSURE, "The posterior is the one without experts", relative, change, 0.05, True),
        Claim(NAIVE, "Dependent experts drag the posterior", to_belief, naive, 0.5, False),
        Claim(TUNED, "Tuned weights undo most of that drag", to_belief, tuned, naive / 2, True),
    ]
