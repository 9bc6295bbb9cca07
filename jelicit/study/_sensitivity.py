"""How far one expert's Dirichlet moves with each of their judgements."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array
from numpy.typing import ArrayLike
from scipy import special

from jelicit._core.arrays import Floats, as_count, as_level
from jelicit._core.errors import JelicitError
from jelicit._core.result import table
from jelicit._core.text import notebook_table
from jelicit._core.tracing import Numbers, as_seed, namespace
from jelicit._judgements.imprecision import MAX_SIMULATIONS, probit_sd
from jelicit._judgements.judgements import Categories, Judgements
from jelicit._judgements.screen import Screened
from jelicit._runtime.edges import edge
from jelicit.dirichlet import DirichletFit, elicit, fit_dirichlet

_JUDGEMENTS_AT_ONCE = 500_000


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity:
    """Derivatives of an elicited Dirichlet, and its spread under the expert's imprecision.

    Attributes
    ----------
    quantities : tuple of str
        What is differentiated: n, then each category's mean, then its concentration.
    estimate : ndarray, shape (quantities,)
    by_value, by_prob : ndarray, shape (quantities, k, m)
        Derivatives in each stated value and in its probability; 0 for one that was left out.
    effect : ndarray, shape (quantities, k, m)
        `by_prob` times the SD of that probability's error.
    refits : ndarray, shape (simulations, quantities)
        The quantities after errors drawn for every probability; NaN where the fit failed.
    """

    prior: DirichletFit
    quantities: tuple[str, ...]
    estimate: Floats
    by_value: Floats
    by_prob: Floats
    effect: Floats
    refits: Floats

    def spread(self, level: float = 0.9) -> pd.DataFrame:
        """Each quantity's SD from the derivatives, and its SD and central interval in `refits`."""
        level = as_level(level, 0.9)
        refits = pd.DataFrame(self.refits, columns=pd.Index(self.quantities, name="quantity"))
        columns = {
            "estimate": self.estimate,
            "linear_sd": np.sqrt((self.effect**2).sum(axis=(1, 2))),
            "sd": refits.std(),
            "lower": refits.quantile((1 - level) / 2),
            "upper": refits.quantile((1 + level) / 2),
            "failures": refits.isna().sum(),
        }
        return pd.DataFrame(columns, index=refits.columns)

    def to_frame(self) -> pd.DataFrame:
        """A row for each quantity and judgement, with that judgement's `share` of its variance."""
        judgements = self.prior.marginals.judgements
        quantity, category, _ = np.indices(self.effect.shape)
        variance = (self.effect**2).sum(axis=(1, 2), keepdims=True)
        columns = {
            "quantity": np.array(self.quantities)[quantity],
            "category": np.array(self.prior.categories)[category],
            "prob": judgements.probs,
            "value": judgements.values,
            "by_value": self.by_value,
            "by_prob": self.by_prob,
            "effect": self.effect,
            "share": self.effect**2 / np.where(variance > 0, variance, np.inf),
        }
        frame = table(quantity.shape, None, {}, columns)
        return frame.dropna(subset="prob").set_index(["quantity", "category", "prob"])

    def __repr__(self) -> str:
        return f"Sensitivity(n={self.prior.n:.4g} ± {np.sqrt((self.effect[0] ** 2).sum()):.2g})"

    def _repr_html_(self) -> str:
        return notebook_table(self.spread())


@edge("`jax.jacobian` of the core `jelicit.dirichlet.elicit`")
def dirichlet_sensitivity(
    values: ArrayLike | Judgements,
    probs: ArrayLike | None = None,
    categories: Categories = None,
    n: str | float = "opt",
    *,
    weights: ArrayLike | None = None,
    adjust_means: bool = True,
    imprecision: float = 0.05,
    loss: str = "tails",
    simulations: int = 2000,
    seed: int | Array = 0,
) -> Sensitivity:
    """How far one expert's Dirichlet moves with each judgement, and with all their imprecision.

    The derivatives pass through each least-squares fit by the implicit function theorem.

    Parameters
    ----------
    values, probs, categories, n, weights, adjust_means, loss
        As for `fit_dirichlet`, with values of shape (k, m).
    imprecision : float
        The SD of the expert's error in probability at the median, as for the verdict.
    simulations : int
        Refits, each with an error drawn for every judgement's probability.
    seed : int or JAX key

    Examples
    --------
    >>> quartiles = [[0.50, 0.55, 0.60], [0.22, 0.30, 0.35], [0.11, 0.15, 0.20]]
    >>> dirichlet_sensitivity(quartiles, [0.25, 0.5, 0.75])
    Sensitivity(n=30.38 ± 5.1)
    """
    simulations = as_count(simulations, "simulations", 0, MAX_SIMULATIONS)
    rng = np.random.default_rng(as_count(as_seed(seed), "seed"))
    options: dict[str, Any] = {"n": n, "adjust_means": adjust_means, "imprecision": imprecision}
    options["loss"] = loss
    prior = fit_dirichlet(values, probs, categories, weights=weights, **options)
    if prior.shape:
        raise JelicitError(
            f"These judgements are a batch of shape {prior.shape}; give one expert's at a time."
        )
    stated = prior.marginals.judgements
    width = stated.values.shape[-1]
    screened = prior.marginals.screened
    screened = Screened._make([*(x[..., :width] for x in screened[:3]), *screened[3:]])
    slopes = _derivatives(prior.rule, screened, prior.n, bool(adjust_means))
    used = screened.weights > 0
    by_value, by_prob = (np.where(used, slope, 0.0) for slope in slopes)

    uncertain = (stated.probs > 0) & (stated.probs < 1) & (stated.weights > 0)
    probs = np.where(uncertain, stated.probs, 0.5)
    z, spread = special.ndtri(probs), 2 * imprecision * np.sqrt(probs * (1 - probs))
    z_spread = uncertain * np.asarray(probit_sd(jnp.array(probs), jnp.array(z), imprecision))
    # The drawn probabilities are put in order, as an expert's would be.
    order = np.argsort(np.where(uncertain, probs, np.inf), axis=-1, kind="stable")
    ranks = np.argsort(order, axis=-1)[None]
    refits, block = [np.empty((0, len(by_value)))], max(_JUDGEMENTS_AT_ONCE // z.size, 1)
    for start in range(0, simulations, block):
        errors = z_spread * rng.standard_normal((min(block, simulations - start), *z.shape))
        drawn = np.sort(np.where(uncertain, special.ndtr(z + errors), np.inf))
        drawn = np.where(uncertain, np.take_along_axis(drawn, ranks, -1), stated.probs)
        refit = fit_dirichlet(stated.replace(probs=drawn), **options)
        refits.append(_quantities(refit.n, refit.concentration))

    names = (f"{kind} {c}" for kind in ("mean", "concentration") for c in prior.categories)
    estimate = _quantities(np.asarray(prior.n), prior.concentration)
    slopes = by_value, by_prob, by_prob * spread * uncertain
    return Sensitivity(prior, ("n", *names), estimate, *slopes, np.concatenate(refits))


def _quantities(n: Numbers, concentration: Numbers) -> Numbers:
    mean = concentration / concentration.sum(axis=-1, keepdims=True)
    return namespace(concentration).concatenate([n[..., None], mean, concentration], axis=-1)


@jax.jit(static_argnums=0)
def _derivatives(
    rule: str, judgements: Screened, stated: Array, adjust_means: bool
) -> tuple[Array, Array]:
    def quantities(values: Array, probs: Array) -> Array:
        moved = judgements._replace(values=values, probs=probs)
        found = elicit(moved, n=stated if rule == "stated" else rule, adjust_means=adjust_means)
        return _quantities(found.n, found.prior.concentration)

    return jax.jacfwd(quantities, (0, 1))(judgements.values, judgements.probs)
