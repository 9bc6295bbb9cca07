"""The search for the order of turns that best fits marginal judgements."""

import itertools
from collections.abc import Callable

import jax
import numpy as np
from jax import Array

from jelicit._core.arrays import Floats, Ints
from jelicit._core.errors import JelicitError
from jelicit._core.tracing import Numbers
from jelicit._judgements.loss import Fitted
from jelicit._judgements.screen import Loss, Screened
from jelicit._runtime.chunks import map_chunks
from jelicit.dirichlet._compromise import Marginals
from jelicit.dirichlet._generalised import GeneralisedDirichlet, Order, as_order
from jelicit.dirichlet._generalised_search import fit_generalised, sketch_generalised
from jelicit.dirichlet._prior import Prior

GENERALISED_CORES = "the cores `sketch_generalised` and `fit_generalised` of `jelicit.dirichlet`"
MAX_GENERALISED_CATEGORIES = 12
_EVERY_ORDER_UP_TO = 5
_FINALISTS = 6
_EXPERTS_AT_ONCE = 512


def nearest_generalised(
    like: Prior, judgements: Screened, marginals: Marginals, order: Order, standardise: bool
) -> GeneralisedDirichlet:
    """The best fit for each member of `like`, or NaN. `order` is None to search."""
    batch, count = like.shape, len(like.categories)
    if count > MAX_GENERALISED_CATEGORIES:
        raise JelicitError(
            f"A generalised Dirichlet is fitted to marginals of up to {MAX_GENERALISED_CATEGORIES}"
            f" categories, not {count}; merge some, or use conditional judgements."
        )
    stated = None if order is None else as_order(order, like.categories, batch).reshape(-1, count)
    inputs = [x.reshape(-1, *x.shape[len(batch) :]) for x in (*judgements[:4], *marginals[:2])]

    def block(begin: int) -> tuple[Ints, Floats, Floats]:
        rows = slice(begin, begin + _EXPERTS_AT_ONCE)
        orders = None if stated is None else stated[rows, None]
        return _search([x[rows] for x in inputs], orders, judgements.loss, standardise)

    parts = map(block, range(0, max(len(inputs[0]), 1), _EXPERTS_AT_ONCE))
    found, params, ssq = jax.tree.map(
        lambda *each: np.concatenate(each).reshape((*batch, *each[0].shape[1:]))[()], *parts
    )
    if not batch and np.isnan(ssq):
        raise JelicitError("The search found no minimum; state an `order`.")
    alpha, beta = np.split(params, 2, axis=-1)
    return GeneralisedDirichlet(alpha, beta, found, like.categories, like.experts)


def _search(
    inputs: list[Numbers], orders: Numbers, loss: Loss, standardise: bool
) -> tuple[Ints, Numbers, Numbers]:
    """Rank orders by quick fits, then fit the best few exactly. `orders` is None to search."""
    experts, count = inputs[-1].shape

    def in_orders(core: Callable[..., Fitted], orders: Ints, *extras: Numbers, cost: int) -> Fitted:
        rows = np.arange(experts)[:, None, None]
        arrays = (*(array[rows, orders] for array in inputs), *extras)

        def run(values: Array, probs: Array, weights: Array, status: Array, *rest: Array) -> Fitted:
            mean, size, *start = rest
            judgements = Screened(values, probs, weights, status, status, loss=loss)
            return core(judgements, Marginals(mean, size, mean[:, 0]), *start, standardise)

        result = map_chunks(run, *(a.reshape(-1, *a.shape[2:]) for a in arrays), cost=cost)
        return jax.tree.map(lambda a: a.reshape(*orders.shape[:2], *a.shape[1:]), result)

    def best(orders: Ints, fits: Fitted, keep: int) -> tuple[Ints, Fitted]:
        ranks = np.argsort(fits.ssq.round(9), axis=1, kind="stable")[:, :keep]
        return jax.tree.map(lambda a: a[np.arange(experts)[:, None], ranks], (orders, fits))

    def sketch(orders: Ints) -> tuple[Ints, Fitted]:
        return best(orders, in_orders(sketch_generalised, orders, cost=2 * count), _FINALISTS)

    if orders is not None:
        orders, fits = sketch(orders)
    elif count <= _EVERY_ORDER_UP_TO:
        # The last two turns can be swapped without changing the family.
        every = [order for order in itertools.permutations(range(count)) if order[-2] < order[-1]]
        orders, fits = sketch(np.tile(every, (experts, 1, 1)))
    else:
        # An early turn's uncertainty passes to all later ones, so the surest go first.
        orders, moves = np.argsort(-inputs[-1], axis=-1)[:, None], _moves(count)
        for _ in range(count**2):
            leader = orders[:, 0]
            orders, fits = sketch(leader[:, moves])
            if np.array_equal(leader, orders[:, 0]):
                break

    fits = in_orders(fit_generalised, orders, fits.params, cost=16 * count)  # pyright: ignore[reportPossiblyUnboundVariable]
    orders, fits = best(orders, fits, 1)
    return orders[:, 0], fits.params[:, 0], fits.ssq[:, 0]


def _moves(count: int) -> Ints:
    """The present order, then each that moves one category to another turn."""
    pairs = itertools.permutations(range(count), 2)
    moved = [np.insert(np.delete(np.arange(count), i), j, i) for i, j in pairs]
    return np.unique([np.arange(count), *moved], axis=0)
