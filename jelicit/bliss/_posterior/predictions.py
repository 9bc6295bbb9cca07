"""Responses to rows: their means, their limits and their likelihood, in any family."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from jelicit._core.arrays import Floats
from jelicit._core.errors import JelicitError
from jelicit.bliss._data.beside import Beside, Roles
from jelicit.bliss._data.rows import Curves, Grids, further_rows
from jelicit.bliss._data.scalars import Scalars
from jelicit.bliss._posterior.draws import Draws
from jelicit.bliss._posterior.sampled import Sampled

LIMITS = ["mean", "mean_lower", "mean_upper", "lower", "upper"]
_ROWS_AT_ONCE = 256


class Block(NamedTuple):
    """Rows in a fit's layout, with or without a response."""

    rows: Floats
    beside: Beside

    def pieces(self) -> Iterator["Block"]:
        for start in range(0, len(self.rows), _ROWS_AT_ONCE):
            yield self.at(slice(start, start + _ROWS_AT_ONCE))

    def at(self, chosen: Any) -> "Block":
        return Block(self.rows[chosen], self.beside.at(chosen))


def blocks_of(
    fit: Sampled, x: Curves, y: Any, z: Scalars, grid: Grids, roles: Roles
) -> Iterator[Block]:
    """A user's rows, treated as the fitted ones were."""
    outcome = fit.draws.outcome
    for role in ("trials", "exposure"):
        if roles.get(role) is not None and role != outcome.family.size_role:
            raise JelicitError(f"A {fit.family} fit has no {role}; leave that out.")
    groups = {name: number for number, name in enumerate(outcome.group_names)}
    for chunk in further_rows(fit.layout, x, y, grid, z, roles=roles).chunks():
        chunk.refuse_missing_roles(but="groups")
        yield Block(chunk.read(fit.layout)[0], Beside.of(chunk.beside, len(chunk), groups, False))


def whole_block(
    fit: Sampled, x: Curves, y: Any, z: Scalars, grid: Grids, roles: Roles
) -> Block | None:
    """`blocks_of` joined or, with no `x`, the rows that the fit kept."""
    if x is None:
        return (
            None if fit.rows is None else Block(fit.rows, fit.beside or Beside.plain(len(fit.rows)))
        )
    empty = Block(np.empty((0, fit.layout.width - (y is None))), Beside.plain(0))
    rows, beside = zip(empty, *blocks_of(fit, x, y, z, grid, roles), strict=True)
    return Block(np.vstack(rows), Beside.join(beside))


def linear_draws(fit: Sampled, block: Block) -> Floats:
    """η, as a (chain, draw, row) array. A new group has a new intercept in each draw."""
    outcome, eta = fit.draws.outcome, fit.draws.regression(block.rows)
    if outcome.group_effects is None or outcome.group_sd is None:
        return eta
    group = block.beside.group
    new = outcome.group_sd * _even_normals(fit)
    return eta + np.where(group < 0, new[..., None], outcome.group_effects[..., group])


def mean_draws(fit: Sampled, block: Block) -> Floats:
    """The mean response, likewise."""
    return fit.draws.outcome.family.mean(linear_draws(fit, block), block.beside.size)


def means(fit: Sampled, block: Block) -> Floats:
    """The posterior mean response to each row."""
    outcome, group = fit.draws.outcome, block.beside.group
    if not outcome.family.has_sigma:
        each = (mean_draws(fit, piece).mean(axis=(0, 1)) for piece in block.pieces())
        return np.concatenate([[], *each])
    mean = fit.draws.mean_regression(block.rows)
    if outcome.group_effects is None:
        return mean
    return mean + np.append(outcome.group_effects.mean(axis=(0, 1)), 0.0)[group]


def simulated(fit: Sampled, piece: Block) -> tuple[Floats, Floats]:
    """Draws of the mean response and of a new response to a few rows, as (row, draw) arrays."""
    family, spread = fit.draws.outcome.family, _spread(fit.draws).ravel()
    eta = np.ascontiguousarray(linear_draws(fit, piece).reshape(len(spread), -1).T)
    size, rng = piece.beside.size[:, None], np.random.default_rng([fit.record.seed, 1])
    return family.mean(eta, size), family.sample(rng, eta, size, spread)


def limits(fit: Sampled, block: Block, probabilities: list[float]) -> Floats:
    """The columns of `LIMITS`, for two probabilities."""
    parts = [
        np.hstack([row_quantiles(draws, probabilities) for draws in simulated(fit, piece)])
        for piece in block.pieces()
    ]
    return np.column_stack([means(fit, block), np.vstack([np.empty((0, 4)), *parts])])


def log_likelihood(fit: Sampled, block: Block) -> Floats:
    """Of each row's response, times its weight, as a (chain, draw, row) array."""
    outcome, spread = fit.draws.outcome, _spread(fit.draws)[..., None]
    values = np.empty((*fit.draws.sigma.shape, len(block.rows)))
    for number, piece in enumerate(block.pieces()):
        y, (weight, size, _) = outcome.counted(piece.rows[:, -1]), piece.beside
        each = outcome.family.log_likelihood(y, size, linear_draws(fit, piece), spread)
        values[..., number * _ROWS_AT_ONCE :][..., : len(y)] = weight * each
    return values


def _spread(draws: Draws) -> Floats:
    return draws.sigma if draws.outcome.overdispersion is None else draws.outcome.overdispersion


def _even_normals(fit: Sampled) -> Floats:
    """Evenly spaced normal quantiles in a random order, one for each draw."""
    sigma = fit.draws.sigma
    ranks = np.random.default_rng([fit.record.seed, 3]).permutation(sigma.size)
    return ndtri((ranks.reshape(sigma.shape) + 0.5) / sigma.size)


def row_quantiles(values: Floats, probabilities: list[float]) -> Floats:
    """Sorting is vectorised, and so beats the selection that `np.quantile` does."""
    ordered = np.sort(values, axis=1)
    return ordered[:, np.round(np.multiply(probabilities, values.shape[1] - 1)).astype(int)]
