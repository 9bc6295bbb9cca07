"""What Bliss is compared with: the mean response, and ridge regression on the whole curves."""

from typing import NamedTuple

import numpy as np

from jelicit._core.arrays import Floats, Ints
from jelicit.bliss._data.beside import Beside
from jelicit.bliss._data.layout import Layout
from jelicit.bliss._model.families import GAUSSIAN, Family
from jelicit.bliss._posterior.predictions import Block, row_quantiles
from jelicit.bliss._surrogate.profile import Profile

_MOST_COMPONENTS, _TUNING_ROWS, _SIMULATED = 150, 2000, 2000
_PENALTIES = 10.0 ** np.arange(3, -10.5, -0.5)  # for each row, beside a usual row's information
_SCALAR_PENALTY = 0.1


class Forecast(NamedTuple):
    """For each held-out row."""

    mean: Floats
    lower: Floats
    upper: Floats


def folds_of(rng: np.random.Generator, group: Ints, strata: Floats, count: int) -> Ints:
    """The fold of each row. A group stays together, and each stratum is dealt out evenly."""
    _, first, group = np.unique(group, return_index=True, return_inverse=True)
    order = np.lexsort([rng.random(len(first)), strata[first]])
    return (np.argsort(order) % count)[group]


def baselines(
    family: Family, layout: Layout, fitted: Block, new: Block, tails: list[float], seed: int
) -> dict[str, Forecast]:
    """The responses of `fitted` are as the likelihood reads them, and every row has a group.

    Ridge's penalty, and the spread of its intervals, come from folds of the fitted rows.
    """
    family, rng = GAUSSIAN if family.has_sigma else family, np.random.default_rng(seed)
    y, beside = fitted.rows[:, -1], fitted.beside
    tuning = np.sort(rng.permutation(len(y))[:_TUNING_ROWS])
    inputs, new_inputs = _components(layout, fitted.rows[tuning], fitted.rows, new.rows)
    curves = np.arange(inputs.shape[1]) > len(layout.scalar_names)

    def path(rows: np.ndarray, penalties: Floats) -> Floats:
        return _ridge_path(family, inputs[rows], y[rows], beside.at(rows), curves, penalties)

    fold, held_out = (
        folds_of(rng, beside.group[tuning], np.zeros(len(tuning)), 5),
        np.zeros((len(y), len(_PENALTIES))),
    )
    penalties = _PENALTIES * beside.weight[tuning].sum()
    for number in np.unique(fold):
        rows, others = tuning[fold == number], tuning[fold != number]
        held_out[rows] = inputs[rows] @ path(others if len(others) else rows, penalties)
    losses = -family.log_likelihood(
        y[tuning, None], beside.size[tuning, None], held_out[tuning], _fixed_spread(family)
    )
    best = int(np.nanargmin(beside.weight[tuning] @ losses))
    ridge = new_inputs @ path(np.arange(len(y)), penalties[: best + 1])[:, -1]

    total = beside.weight @ y, beside.weight @ beside.size
    level = total[0] / total[1] if family.has_sigma else family.link(*total, 1e-9)
    etas = {
        "mean": (np.full(len(tuning), level), np.full(len(new.rows), level)),
        "ridge": (held_out[tuning, best], ridge),
    }
    return {
        name: _forecast(rng, family, _spread(family, fitted.at(tuning), seen), eta, new, tails)
        for name, (seen, eta) in etas.items()
    }


def _components(layout: Layout, sample: Floats, *tables: Floats) -> list[Floats]:
    """Ones, the standardised scalars, and the scores of the curves on the sample's components."""
    mean, variance, points = sample.mean(axis=0), sample.var(axis=0), layout.n_points
    for span in layout.columns:
        variance[span] = variance[span].sum()
    scale = np.where(variance > 0, variance, np.inf) ** -0.5
    shapes = np.linalg.svd(((sample - mean) * scale)[:, :points], full_matrices=False)[2]
    scaled = ((rows - mean) * scale for rows in tables)
    return [
        np.column_stack(
            [np.ones(len(rows)), rows[:, points:-1], rows[:, :points] @ shapes[:_MOST_COMPONENTS].T]
        )
        for rows in scaled
    ]


def _ridge_path(
    family: Family, inputs: Floats, y: Floats, beside: Beside, curves: np.ndarray, penalties: Floats
) -> Floats:
    """The coefficients at each penalty, a column each, by Newton's method from the last."""
    weight, size, spread = beside.weight, beside.size, _fixed_spread(family)
    found, path = np.zeros(inputs.shape[1]), []
    found[0] = 0.0 if family.has_sigma else family.link(weight @ y, weight @ size)
    usual = np.average(family.slopes(y, size, inputs @ found, spread)[1], weights=weight)
    scalars = np.append(1e-9, np.full(len(found) - 1, _SCALAR_PENALTY)) * min(usual, 1.0)
    for penalty in penalties:
        ridge = np.where(curves, penalty * usual, scalars)
        for _ in range(1 if family.has_sigma else 4):
            slope, curvature = family.slopes(y, size, inputs @ found, spread)
            hessian = (inputs.T * (weight * curvature)) @ inputs + np.diag(ridge)
            step = np.linalg.solve(hessian, inputs.T @ (weight * slope) - ridge * found)
            found = found + step / (
                1 if family.has_sigma else max(np.abs(inputs @ step).max() / 3, 1)
            )
        path.append(found)
    return np.transpose(path)


def _fixed_spread(family: Family) -> float:
    return 1.0 if family.has_sigma else 0.0


def _spread(family: Family, block: Block, eta: Floats) -> float:
    y, (weight, size, _) = block.rows[:, -1], block.beside
    if family.has_sigma or family.spread is None:
        return float(np.average((y - eta) ** 2, weights=weight) ** 0.5)
    return Profile.of(
        lambda at: at + float(weight @ family.log_likelihood(y, size, eta, np.exp(at))), 0.01
    ).median


def _forecast(
    rng: np.random.Generator,
    family: Family,
    spread: float,
    eta: Floats,
    new: Block,
    tails: list[float],
) -> Forecast:
    limits, spreads = [], np.full(_SIMULATED, spread)
    for rows in np.array_split(np.arange(len(eta)), len(eta) // 1000 + 1):
        repeated = np.repeat(eta[rows, None], _SIMULATED, axis=1)
        limits.append(
            row_quantiles(family.sample(rng, repeated, new.beside.size[rows, None], spreads), tails)
        )
    return Forecast(family.mean(eta, new.beside.size), *np.vstack(limits).T)
