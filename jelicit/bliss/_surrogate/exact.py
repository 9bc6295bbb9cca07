"""The design whose chains sample the true posterior, and their draws in the user's units."""

from dataclasses import replace

import jax
import numpy as np

from jelicit._core.arrays import Floats
from jelicit.bliss._model.correction import Correction, Groups, Latent
from jelicit.bliss._model.design import Design, running_of
from jelicit.bliss._model.priors import InitialPrior
from jelicit.bliss._model.running import on_device
from jelicit.bliss._posterior.draws import Draws
from jelicit.bliss._sampler.trace import Trace
from jelicit.bliss._surrogate.surrogate import Stage, Surrogate

_FEWEST_ROWS, _FEWEST_GROUPS, _FEWEST_EFFECTS = 64, 16, 4
_FAR_OUT = 30.0  # of the surrogate's standard deviations


def corrected_design(surrogate: Surrogate, stage: Stage, prior: InitialPrior) -> Design:
    """The surrogate's design with its correction, and a latent state to start from."""
    (grouped, sample, multiple, _), layout = stage.working, surrogate.layout
    scaling, fixed, points = stage.scaling, stage.fixed, layout.n_points
    y, size, weight, group, _ = surrogate.table.at(sample.place)
    n_rows, n_effects = _rounded(len(y), _FEWEST_ROWS), _rounded(len(fixed.root), _FEWEST_EFFECTS)
    n_groups = _rounded(len(stage.ratios), _FEWEST_GROUPS) if stage.ratios.any() else 0

    def standardised(rows: Floats, count: int) -> Floats:
        """With a column of ones between the curves and the scalars."""
        unit = np.insert((rows - scaling.centre) * scaling.inverse_scale, points, 1.0, axis=1)
        return _padded(unit[:count], count)

    lines = np.vstack([standardised(sample.rows, n_rows), standardised(grouped.means, n_groups)])
    inputs = lines[:, points:-1]
    curves = (lines[:, :points] - inputs @ fixed.of_curves) * (scaling.inverse_scale[:points] > 0)
    of_rows = {
        "working": sample.rows[:, -1] + surrogate.family.offset(size),
        "y": y,
        "size": size,
        "weight": weight * multiple,
        "precision": sample.precision * multiple,
        "is_held": ~surrogate.informs_spread[sample.place] | surrogate.is_sampled,
    }
    profiles = None if surrogate.is_sampled else stage.spread, stage.group_sd
    scalars = {
        "unit": 1 / scaling.inverse_scale[-1],
        "spread": stage.held,
        "total_weight": surrogate.table.weight.sum(),
        "freedom": surrogate.group_freedom(prior),
        "bound": _FAR_OUT if surrogate.is_sampled else np.inf,
    }
    groups = None
    if n_groups:
        numbers = np.arange(n_groups)
        runs = np.array([np.searchsorted(group, numbers, side) for side in ("left", "right")])
        of_groups = {
            "weight": _padded(grouped.weights, n_groups),
            "ratio": _padded(stage.ratios, n_groups),
            "is_sampled": numbers < surrogate.n_sampled,
            "rows": runs.astype(np.uint32),
            "of_row": _padded(group, n_rows).astype(np.uint32),
        }
        groups = Groups(**on_device(of_groups))
    # `FixedEffects.root` has the intercept's column, then those of any scalars that are left out.
    has_effect = np.append(True, np.sort(scaling.inverse_scale[points:-1] > 0))
    steps = np.array([one.log_sd if one else 0.0 for one in profiles])
    levels = fixed.of_response + np.eye(len(fixed.root))[0] * scaling.centre[-1]
    arrays = {
        "running": running_of(layout, scaling).of_columns(curves.T),
        "base": lines[:, -1] - inputs @ fixed.of_response,
        "fixed": _padded((inputs @ fixed.root).T, n_effects),
        "has_effect": _padded(has_effect, n_effects),
        "origin": _padded(-np.linalg.solve(fixed.root, levels), n_effects),
        "has_sigma": np.bool(surrogate.has_sigma),
        "steps": steps,
        **{name: _padded(values, n_rows) for name, values in of_rows.items()},
        **jax.tree.map(np.float64, scalars),
    }
    correction = Correction(groups=groups, family=surrogate.family.name, **on_device(arrays))
    shared = np.zeros(len(stage.design.usable) + n_effects + 1)
    log_spreads = np.log([one.median if one else 1.0 for one in profiles])
    latent = Latent(*on_device((shared, np.zeros(max(n_groups, 1)), log_spreads)))
    return replace(stage.design, correction=correction, latent=latent)


def exact_draws(
    rng: np.random.Generator, trace: Trace, surrogate: Surrogate, stage: Stage
) -> Draws:
    """`Surrogate.draws`, with the family's and the groups' parameters."""
    exact, family, outcome = trace.exact, surrogate.family, surrogate.observed.outcome
    assert exact is not None
    draws, unit = surrogate.draws(rng, trace, stage), 1 / stage.scaling.inverse_scale[-1]
    sigma = draws.sigma
    spread = sigma if family.has_sigma else exact.spreads[..., 0]
    if surrogate.is_sampled and stage.spread:
        spread = stage.spread.quantile(rng.random(sigma.shape))
    outcome = replace(outcome, overdispersion=spread if family.name == "poisson" else None)
    if surrogate.n_sampled:
        effects = exact.group_effects[..., : surrogate.n_sampled] * unit
        outcome = replace(outcome, group_sd=exact.spreads[..., 1] * sigma, group_effects=effects)
    else:
        outcome = replace(outcome, group_names=())

    # The surrogate's deviance at each draw, then its ratio to the true one.
    weight, working = surrogate.table.weight, stage.working
    deviance = trace.least_residual / exact.sigma**2 + 2 * weight.sum() * np.log(sigma)
    deviance -= 2 * np.log(unit) * (working.multiple @ weight[working.sample.place])
    deviance += np.log1p(working.grouped.weights * stage.ratios).sum()
    deviance -= 2 * (exact.log_ratio + working.constant)
    sigma = spread if family.has_sigma else sigma
    return replace(draws, sigma=sigma, deviance=deviance, outcome=outcome)


def _rounded(count: int, fewest: int) -> int:
    """Up to 1 or 1.5 times a power of two, so that similar problems share a compiled program."""
    power = 1 << (max(count, fewest) - 1).bit_length()
    return 3 * power // 4 if 4 * fewest < power and count <= 3 * power // 4 else power


def _padded(values: np.ndarray, count: int) -> np.ndarray:
    return np.pad(values, [(0, count - len(values))] + [(0, 0)] * (values.ndim - 1))
