"""What a study found: how its rules stand on each score."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jelicit._core.text import shown
from jelicit.study import StudyResult


def standing(result: StudyResult, score: str) -> dict[str, Any]:
    """The range of a score, and the rules that most often come nearest to its ideal."""
    values, ideal = result.table(score).to_numpy(float), result.scores[score].ideal
    known = values[np.isfinite(values)]
    ends = dict.fromkeys(f"{end(known):.3g}" for end in (min, max) if known.size)
    row = {"Score": score, "Range": " to ".join(ends) or "no estimate"}
    if ideal is None or rules_alike(values):
        return row
    distance = np.nan_to_num(np.abs(values - ideal), nan=np.inf, posinf=np.inf)
    nearest = _close(distance, distance.min(axis=1, keepdims=True)) & np.isfinite(distance)
    wins = nearest[~nearest.all(axis=1)].sum(axis=0)

    def most(counts: np.ndarray) -> str:
        rules = [rule for rule, n in zip(result.rules, counts, strict=True) if n == counts.max()]
        return f"{' or '.join(rules)}, in {counts.max():,} of {len(values):,}"

    base = [result.rules.index(result.baseline)]
    own, paired = (result.table(score, x).to_numpy(float) for x in ("mcse", "difference_mcse"))
    with np.errstate(invalid="ignore"):
        # On opposite sides of the ideal the errors add, and pairing does not cancel them.
        opposite = (values - ideal) * (values[:, base] - ideal) < 0
        error = np.where(opposite, own + own[:, base], paired)
        clear = (distance[:, base] - distance > 2 * error) & ~_close(distance, distance[:, base])
    return row | {
        "Nearest to ideal": most(wins) if wins.any() else None,
        "Beats baseline": most(clear.sum(axis=0)) if clear.any() else "no rule",
    }


def _close(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Rules that share a quantity, as most share the means, differ by rounding errors."""
    return np.isclose(first, second, rtol=1e-9, atol=1e-13, equal_nan=True)


def rules_alike(values: np.ndarray) -> bool:
    return bool(_close(values, values[:, :1]).all())


def caveats(result: StudyResult, ranked: bool) -> str:
    share = (result.summary["failures"] / result.summary["replicates"]).max()
    note = (
        f"A rule beats the baseline, “{result.baseline}”, where it is nearer to the ideal by more "
        "than two Monte Carlo errors. "
    ) * ranked
    if share > 0:
        note += f"Up to {100 * share:.3g}% of an estimate's replicates failed, and are left out."
    return note


def headline_score(scores: Sequence[str]) -> str:
    """The score that judges the whole prior or the whole of β, if it is among these."""
    return next(name for name in ("kl", "beta_rmse", *scores) if name in scores)


def score_rows(
    result: StudyResult, score: str, most: int, cell: Callable[[str, str], object]
) -> list[dict[str, object]]:
    """A row for each combination of levels, with a `cell` of each rule's estimate and its error."""
    estimates = result.table(score)
    values, errors = estimates.to_numpy(float), result.table(score, "mcse").to_numpy(float)
    rules = ["Every rule"] if rules_alike(values) and len(result.rules) > 1 else result.rules
    levels = estimates.index.to_frame(index=False).head(most).to_dict("records")
    # A trailing space keeps a factor apart from a rule of the same name.
    rows = [{f"{name} ": labels[name] for name in result.factors} for labels in levels]
    for row, estimated, spreads in zip(rows, values, errors, strict=False):
        for rule, x, error in zip(rules, estimated, spreads, strict=False):
            spread = f"({error:.2g})" if np.isfinite(error) else ""
            row[rule] = cell(shown(x, 3), spread) if np.isfinite(x) else None
    return rows
