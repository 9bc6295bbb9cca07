"""The generalised Dirichlet from conditional judgements."""

import numpy as np
from numpy.typing import ArrayLike

from jelicit._core.arrays import PerMember, as_labels
from jelicit._core.forward import Forward
from jelicit._judgements.judgements import Categories, Judgements, as_categories, as_judgements
from jelicit._runtime.edges import edge
from jelicit.dirichlet._betas import FromBetas, fit_marginals, refuse_scaled
from jelicit.dirichlet._generalised import GeneralisedDirichlet, as_order
from jelicit.univariate import BetaFit


class ConditionalFit(GeneralisedDirichlet, FromBetas):
    """A generalised Dirichlet whose `shares`, shape (..., k − 1), were judged directly."""

    shares: BetaFit
    status: PerMember
    _betas = Forward[BetaFit]("shares", "The betas that were fitted.")


@edge("the cores `screen` and `fit_family` of `jelicit.univariate`, then `GeneralisedDirichlet`")
def generalised_from_conditionals(
    values: ArrayLike | Judgements,
    probs: ArrayLike | None = None,
    categories: Categories = None,
    *,
    experts: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    loss: str = "tails",
) -> ConditionalFit:
    """Elicit a generalised Dirichlet from conditional judgements (section 2.3 of the paper).

    Parameters
    ----------
    values, probs : array_like, shape (..., k − 1, m)
        Row i judges category i's share of the cases that are in no earlier category.
    categories : sequence of str, optional
        All k names, in that order.
    experts, weights, loss
        As for `fit_dirichlet`.
    """
    judgements = as_judgements(values, probs, weights=weights)
    names = as_categories(categories, judgements.shape[-1] + 1 if judgements.shape else 1)
    shares, status, shapes = refuse_scaled(fit_marginals(judgements, loss))
    experts = as_labels(experts, status.shape, "experts")
    order = as_order(None, names, status.shape)
    alpha, beta = np.moveaxis(shapes, -1, 0)
    return ConditionalFit(names, experts, alpha, beta, order, shares, status[()]).checked()
