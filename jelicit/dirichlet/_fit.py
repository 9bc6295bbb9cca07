"""The edges of the Dirichlet method: steps II to V of Zapata-Vázquez et al. (2014)."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from jelicit._core.arrays import as_labels, as_level, as_rows, as_shaped, broadcast
from jelicit._core.errors import JelicitError
from jelicit._core.tracing import special
from jelicit._judgements.imprecision import as_imprecision
from jelicit._judgements.judgements import Categories, Judgements, as_categories, as_judgements
from jelicit._judgements.screen import Loss
from jelicit._judgements.status import Status
from jelicit._numerics.solver import Optimizer
from jelicit._runtime.edges import edge
from jelicit.dirichlet._betas import fit_marginals, reconcile_betas, refuse_scaled
from jelicit.dirichlet._compromise import RULES
from jelicit.dirichlet._fitted import DirichletFit, GeneralisedFit
from jelicit.dirichlet._generalised import Order
from jelicit.dirichlet._orders import GENERALISED_CORES
from jelicit.dirichlet.cores import read_rule
from jelicit.univariate import BetaFit


@edge("the core `jelicit.dirichlet.elicit`")
def fit_dirichlet(
    values: ArrayLike | Judgements,
    probs: ArrayLike | None = None,
    categories: Categories = None,
    n: str | ArrayLike = "opt",
    *,
    experts: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    adjust_means: bool = True,
    imprecision: ArrayLike = 0.05,
    level: float = 0.05,
    loss: str = "tails",
    optimizer: Optimizer | None = None,
) -> DirichletFit:
    """Elicit a Dirichlet from judgements about each of k proportions.

    Fits a beta to each category, scales their means to sum to 1, chooses a common n, and tests
    whether that Dirichlet is adequate.

    Parameters
    ----------
    values, probs : array_like, shape (..., k, m)
        The judgements P(proportion ≤ value) = prob, or a `Judgements`. Leading axes are a batch
        of experts. Values lie between 0 and 1.
    n : str or array_like
        A number, or a rule: "opt" (best matches the marginal SDs); "min" (conservative), "max",
        "mid", "mean" or "median" of the categories' own nᵢ; "judgements" (best fits all the
        judgements); or "joint", which fits the means to all the judgements too.
    experts : array_like of str, shape (...), optional
        Names for messages and tables.
    weights, loss, optimizer
        As for `fit_beta`.
    adjust_means : bool
        Whether to apply step III. The paper's example does not.
    imprecision : array_like, shape (...)
        The SD of the expert's error in probability, at the median: with 0.05, a stated median
        is typically the true 45% to 55% point.
    level : float
        The share of experts who do hold a Dirichlet that the verdict may call inadequate.

    Returns
    -------
    DirichletFit
        In a batch, an expert who cannot be fitted has NaN parameters and a `reason`.

    Raises
    ------
    JelicitError
        If a single expert cannot be fitted.

    Examples
    --------
    >>> quartiles = [[0.50, 0.55, 0.60], [0.22, 0.30, 0.35], [0.11, 0.15, 0.20]]
    >>> fit_dirichlet(quartiles, [0.25, 0.5, 0.75], ["Good", "Sequel", "Dead"])
    DirichletFit([16.62, 8.962, 4.798], n=30.382, adequate)
    """
    judgements = as_judgements(values, probs, weights=weights)
    categories = as_categories(categories, judgements.shape[-1] if judgements.shape else 1)
    betas = fit_marginals(judgements, loss, optimizer)
    options: dict[str, Any] = {"experts": experts, "imprecision": imprecision, "level": level}
    options |= {"categories": categories, "optimizer": optimizer}
    return dirichlet_from_betas(betas, None, n, adjust_means, **options)


@edge("the cores `adjust_marginals` and `compromise_n` of `jelicit.dirichlet`")
def dirichlet_from_betas(
    alpha: ArrayLike | BetaFit,
    beta: ArrayLike | None = None,
    n: str | ArrayLike = "opt",
    adjust_means: bool = True,
    *,
    categories: Categories = None,
    experts: ArrayLike | None = None,
    imprecision: ArrayLike = 0.05,
    level: float = 0.05,
    loss: str | None = None,
    optimizer: Optimizer | None = None,
) -> DirichletFit:
    """Steps III to V, from a beta for each category.

    Parameters
    ----------
    alpha, beta : array_like, shape (..., k)
        The betas' shapes; their quartiles then stand for the expert's judgements. Or give a
        `BetaFit` of shape (..., k) alone, which brings its own judgements.
    n, adjust_means, categories, experts, imprecision, level, optimizer
        As for `fit_dirichlet`.
    loss : {"tails", "shelf"}, optional
        A `BetaFit` brings its own.

    Examples
    --------
    >>> dirichlet_from_betas([25.4, 6.51, 4.46], [20.8, 15.5, 23.6], adjust_means=False)
    DirichletFit([17.03, 9.162, 4.923], n=31.115, adequate)
    """
    if isinstance(alpha, BetaFit) != (beta is None):
        raise JelicitError("Give the shapes `alpha` and `beta`, or one result of `fit_beta` alone.")
    marginals = alpha if isinstance(alpha, BetaFit) else _stated_betas(alpha, beta, loss or "tails")
    if loss not in (None, marginals.loss):
        raise JelicitError(f"These betas have the loss {marginals.loss!r}; refit with {loss!r}.")
    batch, count = marginals.shape[:-1], marginals.shape[-1] if marginals.shape else 1
    categories, rule = as_categories(categories, count), read_rule(n, count)
    imprecision, level = as_imprecision(imprecision, batch), as_level(level, 0.05)
    stated = as_shaped(n if rule == "stated" else np.nan, batch, "n")
    if rule == "stated" and not np.all((stated > 0) & (stated < np.inf)):
        raise JelicitError("n must be positive and finite; give such a number, or a rule's name.")
    marginals, status, _ = refuse_scaled(marginals)
    found, chosen, concentration, evidence = reconcile_betas(
        marginals, imprecision, level, stated, bool(adjust_means), rule, optimizer
    )
    status = np.where((status == Status.OK) & np.isnan(chosen), Status.NOT_CONVERGED, status)
    return DirichletFit(
        concentration=concentration,
        categories=categories,
        experts=as_labels(experts, batch, "experts"),
        rule=rule,
        chosen_n=chosen,
        rule_values=np.stack([found.n[name] for name in RULES], axis=-1),
        marginals=marginals,
        adjusted_mean=found.marginals.mean,
        evidence=evidence,
        status=status[()],
    ).checked()


def _stated_betas(alpha: ArrayLike, beta: ArrayLike | None, loss: str) -> BetaFit:
    alpha, beta = as_rows(alpha, "alpha"), as_rows(beta, "beta")
    shapes = np.stack([alpha, broadcast(beta, alpha.shape, "beta")], axis=-1)
    valid = np.asarray(((shapes > 0) & (shapes < np.inf)).all(axis=-1))
    shapes = np.where(valid[..., None], shapes, np.nan)
    quartiles = special().betaincinv(shapes[..., :1], shapes[..., 1:], [0.25, 0.5, 0.75])
    quartiles = np.clip(quartiles, 1e-290, 1 - 2**-53)
    judgements = Judgements.from_quartiles(quartiles, lower=0, upper=1)
    status, ssq = np.where(valid, Status.OK, Status.BAD_SHAPES), np.where(valid, 0.0, np.nan)
    return BetaFit("beta", shapes, ssq, status, 0 * status, 3.0, judgements, Loss(loss).value)


@edge(GENERALISED_CORES)
def fit_generalised_dirichlet(
    values: ArrayLike | Judgements,
    probs: ArrayLike | None = None,
    categories: Categories = None,
    order: Order = None,
    **options: Any,
) -> GeneralisedFit:
    """Fit a generalised Dirichlet to the marginal judgements that `fit_dirichlet` takes.

    Parameters
    ----------
    values, probs, categories, **options
        As for `fit_dirichlet`.
    order : sequence of category names or positions, optional
        By default it is searched for, for each expert: among all orders of up to five
        categories, and by moving one category at a time beyond that.
    """
    return fit_dirichlet(values, probs, categories, **options).generalised(order)
