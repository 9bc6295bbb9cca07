"""How often the verdict rejects: for simulated experts, and for a file of real ones."""

from collections import Counter
from pathlib import Path

import cyclopts
import numpy as np
from scipy import special, stats

import jelicit as je
from jelicit.readers import read_proportions

QUESTIONS = {
    "Tertiles": [1 / 3, 0.5, 2 / 3],
    "Quartiles": [0.25, 0.5, 0.75],
    "5%, 50%, 95%": [0.05, 0.5, 0.95],
}
RATIOS = (1, 2, 4, 8, 16)


def main(file: Path | None = None, *, experts: int = 10_000) -> None:
    """Print the verdict's size and power, or its findings on real judgements.

    Parameters
    ----------
    file
        Judgements of proportions. Sets of three or more categories are reported.
    experts
        Simulated experts for each cell of the table.
    """
    if file:
        _findings(file)
    else:
        _power(experts)


def _power(experts: int) -> None:
    """Means 0.5, 0.3 and 0.2 with n = 30, except that the second category's n is a multiple."""
    print("| Questions | " + " | ".join(f"× {ratio}" for ratio in RATIOS) + " |")
    rng, mean = np.random.default_rng(0), np.array([[0.5], [0.3], [0.2]])
    for name, probs in QUESTIONS.items():
        p, z, rates = np.array(probs), special.ndtri(probs), []
        sd = 0.05 * 2 * np.sqrt(p * (1 - p)) / stats.norm.pdf(z)
        for ratio in RATIOS:
            n = 30 * np.array([[1], [ratio], [1]])
            reached = special.ndtr(np.sort(z + sd * rng.normal(size=(experts, 3, 3))))
            fit = je.fit_dirichlet(special.betaincinv(n * mean, n * (1 - mean), reached), probs)
            rates.append(np.mean(fit.verdict != "adequate"))
        print(f"| {name} | " + " | ".join(f"{rate:.1%}" for rate in rates) + " |")


def _findings(file: Path) -> None:
    print("| Set | Imprecision | Prior | Adequate | Review | Inadequate | Median sum of squares |")
    for panel in read_proportions(file).panels:
        for imprecision in (0.05, 0.1, 0.15) if len(panel.categories) > 2 else ():
            dirichlet = je.fit_dirichlet(panel.judgements, n="joint", imprecision=imprecision)
            for name, fit in {
                "Dirichlet": dirichlet,
                "Generalised": dirichlet.generalised(),
            }.items():
                tally = Counter(fit.verdict.tolist())
                counts = " | ".join(str(tally[v]) for v in ("adequate", "review", "inadequate"))
                ssq = np.median(fit.ssq)
                print(f"| {panel.set} | {imprecision} | {name} | {counts} | {ssq:.4f} |")
        tilted = je.fit_dirichlet(panel.judgements).tilted()
        values, probs = (x[tilted.ok] for x in tilted.marginals.screened[:2])
        draws = tilted.sample(20_000, seed=0)[tilted.ok]
        miss = abs((draws[..., None] <= values[:, None]).mean(axis=1) - probs).max()
        print(f"{panel.set}: {len(values)} tilted, whose draws miss by at most {miss:.3f}")


if __name__ == "__main__":
    cyclopts.run(main)
