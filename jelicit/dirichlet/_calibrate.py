"""The verdict by simulation: how unusual a misfit is among experts who hold the Dirichlet."""

import math
from dataclasses import replace
from functools import partial
from numbers import Real

import jax
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from jelicit._core.arrays import Floats, Names, PerMember, Shape, as_count, as_level
from jelicit._core.errors import JelicitError
from jelicit._core.result import Result, table
from jelicit._core.text import DataFrame
from jelicit._core.tracing import as_seed
from jelicit._judgements.imprecision import MAX_SIMULATIONS, as_imprecision
from jelicit._judgements.judgements import Judgements
from jelicit._runtime.chunks import map_chunks
from jelicit.dirichlet._adequacy import simulate_judgements
from jelicit.dirichlet._betas import fit_marginals, reconcile_betas
from jelicit.dirichlet._dirichlet import Dirichlet
from jelicit.dirichlet._verdict import Evidence, Judged
from jelicit.univariate import BetaFit

_FITS_AT_ONCE = 200_000


class Calibration(Result, Judged):
    """A simulated verdict, with `verdict`, `p_value`, `culprit` and `explanation` as on a fit.

    Attributes
    ----------
    category_p_values : ndarray, shape (..., k)
        The share of simulated experts in whom each category causes as much misfit.
    simulations : ndarray, shape (...)
        The simulated experts who could be fitted. Rounding can leave one with nothing but ties.
    """

    categories: tuple[str, ...]
    experts: Names | None
    evidence: Evidence
    category_p_values: Floats
    simulations: PerMember

    @property
    def shape(self) -> Shape:
        return self.evidence.shape

    def to_frame(self) -> DataFrame:
        """A row for each expert and category."""
        shared = ("p_value", "verdict", "simulations")
        columns = {"blame": self.evidence.blame, "category_p_value": self.category_p_values}
        columns |= {name: np.asarray(getattr(self, name))[..., None] for name in shared}
        return table(self.shape, self.experts, {"category": self.categories}, columns)

    def __repr__(self) -> str:
        if self.shape:
            return f"Calibration(batch of shape {self.shape})"
        return f"Calibration({self.verdict}, p={self.p_value:.3g}, culprit={self.culprit!r})"


def calibrate(
    fit: Dirichlet,
    marginals: BetaFit,
    imprecision: ArrayLike,
    rounding: float | None,
    level: float,
    simulations: int,
    seed: int | Array,
) -> Calibration:
    """See `DirichletFit.calibrate`."""
    level, imprecision = as_level(level, 0.05), as_imprecision(imprecision, fit.shape)
    fewest = math.ceil(1 / level - 1 - 1e-9)
    simulations = as_count(simulations, "simulations", fewest, MAX_SIMULATIONS)
    if rounding is not None and not (isinstance(rounding, Real) and 0 < float(rounding) <= 0.5):
        raise JelicitError(f"`rounding` is {rounding!r}; give a proportion such as 0.05, or None.")
    seed, count = as_count(as_seed(seed), "seed"), len(fit.categories)

    j = marginals.judgements
    real = reconcile_betas(marginals, imprecision, level, chosen=fit.concentration)[-1]
    asked = (j.weights > 0) & (j.probs > 0) & (j.probs < 1)
    order = np.argsort(np.where(asked, j.probs, np.nan), axis=-1)
    probs, weights = (
        np.take_along_axis(np.where(asked, x, np.nan), order, -1).reshape(-1, *j.values.shape[-2:])
        for x in (j.probs, j.weights)
    )
    truth, blame = fit.concentration.reshape(-1, count), real.blame.reshape(-1, count)

    # Tallies of simulated experts: fitted; as extreme for their prior, for any, and by category.
    tallies, p_values = np.zeros((len(truth), 3 + count)), _p_values(real)
    rows, block = len(truth) * simulations, max(_FITS_AT_ONCE // count, 1)
    for begin in range(0, rows, block):
        expert, replicate = np.divmod(np.arange(begin, min(begin + block, rows)), simulations)
        spread = imprecision.ravel()[expert]
        inputs = (replicate, truth[expert], probs[expert], spread)
        values, offsets = map_chunks(partial(_simulate, seed), *inputs, cost=count)
        if rounding is not None:
            # The fit lies near the rounded answers, where rounding does least harm, and the truth
            # need not. So each simulated expert has the marks moved, by amounts that sum to 0.
            marks = rounding * (offsets - np.roll(offsets, 1, axis=1))
            values = np.round(np.round((values + marks) / rounding) * rounding - marks, 12)
            values = np.where(
                values < rounding / 2, 0, np.where(values > 1 - rounding / 2, 1, values)
            )
        answers = Judgements(values, probs[expert], weights=weights[expert], rounding=rounding)
        found = reconcile_betas(fit_marginals(answers, marginals.loss), spread, level)[-1]
        # The χ² tail puts experts with different numbers of usable answers on one scale.
        extreme = _p_values(found) <= p_values[expert]
        fitted = ~np.isnan(found.p_value)
        np.add.at(tallies, expert, np.c_[fitted, extreme, found.blame >= blame[expert]])

    tallies = tallies.reshape(*fit.shape, -1)
    shares = (tallies[..., 1:] + 1) / (tallies[..., :1] + 1) + 0 * fit.concentration[..., :1]
    p_value, family = shares[..., :2].min(axis=-1), shares[..., 1][()]
    evidence = replace(real, p_value=p_value, family_p_value=family)
    used = tallies[..., 0].astype(int)[()]
    return Calibration(fit.categories, fit.experts, evidence, shares[..., 2:], used)


def _p_values(evidence: Evidence) -> Floats:
    return np.stack([evidence.p_value, evidence.family_p_value], axis=-1).reshape(-1, 2)


@jax.jit
def _simulate(seed: int, replicate: Array, truth: Array, *rest: Array) -> tuple[Array, Array]:
    """Each replicate's judgements, and a uniform number for each category."""

    def one(replicate: Array, truth: Array, *rest: Array) -> tuple[Array, Array]:
        key = jax.random.fold_in(jax.random.key(seed), replicate.astype("uint32"))
        offsets = jax.random.uniform(jax.random.fold_in(key, 1), (len(truth), 1))
        return simulate_judgements(key, truth, *rest), offsets

    return jax.vmap(one)(replicate, truth, *rest)
