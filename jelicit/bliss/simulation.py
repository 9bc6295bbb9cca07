"""Simulated curves, coefficient functions and experts."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jelicit._core.arrays import Floats, as_count
from jelicit._core.errors import JelicitError
from jelicit._core.tracing import Seed, as_seed
from jelicit._numerics.grids import cell_edges
from jelicit.bliss._model.families import FAMILIES, Family
from jelicit.bliss.experts import PseudoData
from jelicit.bliss.limits import check_size

BetaShape = Literal["steps", "smooth", "spiky", "zero"]
Roughness = Literal["rough", "smooth"]

_SHAPES: dict[str, Callable[[Floats], Floats]] = {
    "steps": lambda t: 3 * _on(t, 0.1, 0.3) + 4 * _on(t, 0.45, 0.55) - 1.5 * _on(t, 0.8, 0.95),
    "smooth": lambda t: (
        5 * _bump(t, 0.25, 0.16) - 2 * _bump(t, 0.5, 0.16) + 2 * _bump(t, 0.75, 0.16)
    ),
    "spiky": lambda t: 8 * _bump(t, 0.2, 0.015) - 12 * _bump(t, 0.6, 0.015),
    "zero": np.zeros_like,
}
_CORRELATIONS: dict[str, Callable[[Floats], Floats]] = {
    "rough": lambda distance: np.exp(-distance / 0.05),
    "smooth": lambda distance: np.exp(-((distance / 0.1) ** 2) / 2),
}
# The SD of a logistic variable, and about that of the logarithm of a count whose mean is e.
_LINK_NOISE = {"binomial": np.pi / np.sqrt(3), "poisson": np.exp(-0.5)}


class Simulated(NamedTuple):
    """A simulated data set and its truth. The intercept is 1."""

    x: Floats
    y: Floats
    grid: Floats
    beta: Floats
    sigma: float
    curve_factor: Floats  # curves are standard normal rows times this


def simulate(
    n: int = 100,
    p: int = 100,
    shape: BetaShape | ArrayLike = "steps",
    curves: Roughness = "rough",
    signal_to_noise: float = 5.0,
    seed: Seed = 0,
    family: str = "gaussian",
    group_size: int = 1,
    group_sd: float = 1.0,
) -> Simulated:
    """Simulate Gaussian-process curves on [0, 1], and responses from the Bliss model.

    Parameters
    ----------
    n, p
        The numbers of curves and of evenly spaced grid points.
    shape
        β: three ``"steps"``, three ``"smooth"`` bumps, two ``"spiky"`` peaks, ``"zero"`` for pure
        noise of variance 1, or its p values.
    curves
        ``"rough"`` curves have exponential correlation of range 0.05; ``"smooth"`` ones have
        Gaussian correlation of range 0.1. Both have variance 1.
    signal_to_noise
        The variance of ∫ x β over that of the noise.
    family
        That of y: two classes for ``"binomial"``, and counts for ``"poisson"``. Their noise has a
        fixed size on the scale of the linear predictor, so β is scaled instead.
    group_size, group_sd
        Each run of so many rows shares half of its curves' variance, and an intercept whose
        standard deviation is `group_sd` times σ.
    """
    if n < 1 or p < 2 or not signal_to_noise > 0:
        raise JelicitError("Give n of 1 or more, p of 2 or more, and a positive signal_to_noise.")
    if curves not in _CORRELATIONS:
        raise JelicitError(f"curves is {curves!r}; use one of {tuple(_CORRELATIONS)}.")
    model, group_size = _family(family), as_count(group_size, "group_size", 1)
    check_size([p])
    grid = np.linspace(0, 1, p)
    beta = _coefficient(shape, grid)
    # Cholesky, unlike an eigendecomposition, gives the same curves on every machine.
    correlation = _CORRELATIONS[curves](np.abs(grid[:, None] - grid)) + 1e-9 * np.eye(p)
    factor = np.linalg.cholesky(correlation).T.astype(np.float64, copy=False)
    sigma = _signal_deviation(factor, grid, beta) / signal_to_noise**0.5 if beta.any() else 1.0
    rng = np.random.default_rng(as_seed(seed))
    if not model.has_sigma:
        beta, sigma = beta * _LINK_NOISE[family] / sigma, _LINK_NOISE[family]
    normals, effects = rng.standard_normal((n, p)), 0.0
    if group_size > 1:
        shared = rng.standard_normal((n // group_size + 1, p + 1))[np.arange(n) // group_size]
        normals, effects = (normals + shared[:, 1:]) / np.sqrt(2), group_sd * sigma * shared[:, 0]
    x = normals @ factor
    spread = np.full(n, sigma * model.has_sigma)
    y = model.sample(rng, (_response(x, grid, beta) + effects)[None], 1, spread)[0, :n]
    return Simulated(x, y, grid, beta, sigma, factor)


def simulate_experts(
    data: Simulated,
    n_experts: int = 2,
    n_curves: int = 10,
    certainty: float = 0.8,
    belief: BetaShape | ArrayLike | None = None,
    bias: float = 0.0,
    dependence: float = 0.0,
    noise: float = 1.0,
    seed: Seed = 0,
    offset: float = 0.0,
    family: str = "gaussian",
) -> list[PseudoData]:
    """Simulate experts who each judge their own new curves.

    Parameters
    ----------
    data
        From `simulate`.
    n_experts, n_curves, certainty
        The size of the panel, each expert's number of pseudo-observations, and their certainty.
    belief
        The β that the experts share, as `shape` in `simulate`. By default, the true one.
    bias
        The size of each expert's smooth error in β, relative to the true signal.
    dependence
        The correlation between two experts' errors in β.
    noise
        The standard deviation of a judgement about the expert's own belief, in units of σ.
    offset
        What every expert adds to every answer, in units of σ.
    family
        That of the data. The errors above are in the linear predictor.
    """
    if not 0 <= dependence <= 1 or n_experts < 0 or n_curves < 1 or noise < 0:
        raise JelicitError(
            "Give a dependence from 0 to 1, n_curves of 1 or more, and no negative count or noise."
        )
    rng = np.random.default_rng(as_seed(seed))
    grid, factor = data.grid, data.curve_factor
    shared = data.beta if belief is None else _coefficient(belief, grid)
    waves = np.cos(np.pi * np.arange(6)[:, None] * grid)
    typical = np.sqrt(sum(_signal_deviation(factor, grid, wave) ** 2 for wave in waves))
    waves *= bias * (_signal_deviation(factor, grid, data.beta) or data.sigma) / typical
    common = np.sqrt(dependence) * rng.standard_normal(len(waves))
    experts = []
    for number in range(1, n_experts + 1):
        error = (common + np.sqrt(1 - dependence) * rng.standard_normal(len(waves))) @ waves
        x = rng.standard_normal((n_curves, len(grid))) @ factor
        y = _response(x, grid, shared + error) + noise * data.sigma * rng.standard_normal(n_curves)
        y = _family(family).mean(y + offset * data.sigma, 1.0)
        experts.append(PseudoData(x, y, certainty, name=f"simulated {number}"))
    return experts


def _family(name: str) -> Family:
    if name not in FAMILIES:
        raise JelicitError(f"family is {name!r}; use one of {tuple(FAMILIES)}.")
    return FAMILIES[name]


def _coefficient(shape: BetaShape | ArrayLike, grid: Floats) -> Floats:
    if isinstance(shape, str) and shape in _SHAPES:
        return _SHAPES[shape](grid)
    if np.shape(shape) != grid.shape:
        raise JelicitError(f"Give β as one of {tuple(_SHAPES)}, or as {len(grid)} values.")
    return np.array(shape, dtype=float)


def _response(x: Floats, grid: Floats, beta: Floats) -> Floats:
    return 1 + x @ (beta * np.diff(cell_edges(grid)))


def _signal_deviation(factor: Floats, grid: Floats, beta: Floats) -> float:
    return float(np.linalg.norm(factor @ (beta * np.diff(cell_edges(grid)))))


def _on(t: Floats, start: float, stop: float) -> Floats:
    return ((t >= start - 1e-12) & (t <= stop + 1e-12)).astype(float)


def _bump(t: Floats, centre: float, width: float) -> Floats:
    return np.exp(-(((t - centre) / width) ** 2) / 2)
