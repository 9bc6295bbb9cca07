"""The unit scale, and the intercept and scalar coefficients integrated out on it."""

from dataclasses import dataclass

import numpy as np

from jelicit._core.arrays import Floats
from jelicit._core.errors import JelicitError
from jelicit.bliss._data.layout import Layout
from jelicit.bliss._data.moments import Moments

# The intercept and scalar coefficients have this prior precision, in units of 1/σ².
VAGUE_PRECISION = 1e-8
_FAINTEST = 1e-12  # beside the strongest part of the curves; draws cannot be integrated below it
_ALIASED = 1e-7  # the share of a scalar's variance that earlier ones leave, if it adds nothing


@dataclass(frozen=True)
class Scaling:
    """What leads from the unit scale back to the user's. It depends on the observed rows alone."""

    centre: Floats
    deviation: Floats  # of each column
    inverse_scale: Floats  # zero for a constant or redundant column, whose coefficient is then zero

    @classmethod
    def of(cls, layout: Layout, observed: Moments) -> "Scaling":
        """One scale for each functional covariate, each scalar covariate, and the response."""
        deviation = np.sqrt(observed.sums_of_squares().clip(0) / observed.weight)
        varies = deviation > 8 * np.finfo(float).eps * np.abs(observed.mean)
        if not varies[-1]:
            raise JelicitError("The response is constant; give rows whose responses differ.")
        scale = deviation.copy()
        for name, columns in zip(layout.covariate_names, layout.columns, strict=True):
            if not varies[columns].any():
                raise JelicitError(f"All curves of {name} are the same; give curves that differ.")
            varies[columns] &= deviation[columns] > _FAINTEST * deviation[columns].max()
            scale[columns] = np.sqrt(np.mean(deviation[columns] ** 2))
        scalars = slice(layout.n_points, -1)
        varies[scalars] &= unexplained_shares(observed.among(scalars), varies[scalars]) > _ALIASED
        return cls(observed.mean, deviation, varies / np.where(varies, scale, 1.0))


def unexplained_shares(products: Floats, varies: np.ndarray) -> Floats:
    """For each variable, the share of its variance that the earlier ones leave."""
    rest, shares = products.copy(), np.zeros(len(products))
    for index in np.flatnonzero(varies):
        shares[index] = rest[index, index] / products[index, index]
        if shares[index] > _ALIASED:
            rest -= np.outer(rest[index], rest[index]) / rest[index, index]
    return shares


@dataclass(frozen=True)
class FixedEffects:
    """The intercept and scalar coefficients given the rest, on the unit scale.

    With w the coefficient of each grid point, they are normal with mean `of_response −
    of_curves @ w` and covariance σ² `root @ root.T`.
    """

    of_response: Floats
    of_curves: Floats
    root: Floats


def integrate_out_fixed_effects(
    spread: Floats, offset: Floats, weight: float, points: int, factored: bool
) -> tuple[Floats, FixedEffects]:
    """Take the regression on the intercept and scalars out of the weighted cross-products."""
    scalars = slice(points, -1)
    # The intercept's prior is flat to any positive weight, so centring has removed it already.
    with_scalars = spread[:, scalars].T @ spread if factored else spread[scalars].copy()
    precision = with_scalars[:, scalars] + VAGUE_PRECISION * np.eye(len(with_scalars))
    values, vectors = np.linalg.eigh(precision)
    root = vectors / np.sqrt(values.clip(VAGUE_PRECISION))
    explained = root.T @ with_scalars
    slopes = root @ explained
    if factored:
        spread = np.vstack([spread - spread[:, scalars] @ slopes, VAGUE_PRECISION**0.5 * slopes])
    elif len(explained):
        spread -= explained.T @ explained

    intercept = (offset - offset[scalars] @ slopes) * (weight > 0)
    regression = np.vstack([intercept, slopes])
    first_row = [(weight + VAGUE_PRECISION) ** -0.5, -offset[scalars] @ root]
    joint_root = np.block([first_row, [np.zeros((len(root), 1)), root]])
    return spread, FixedEffects(regression[:, -1], regression[:, :points], joint_root)
