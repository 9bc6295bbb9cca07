"""The generalised Dirichlet distribution (section 2.3 of the paper) as a result."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from jelicit._core.arrays import Floats, Ints, Shape, as_labels, broadcast
from jelicit._core.errors import JelicitError
from jelicit._core.tracing import Chance, is_traced, namespace
from jelicit._judgements.exports import literal
from jelicit._judgements.judgements import Categories, as_categories
from jelicit._numerics.dirichlet import dirichlet_logpdf
from jelicit._numerics.sticks import marginal_cdf
from jelicit._runtime.chunks import map_chunks
from jelicit.dirichlet._dirichlet import Dirichlet
from jelicit.dirichlet._prior import Prior, as_shapes, brief

Order = ArrayLike | Sequence[str] | None


class GeneralisedDirichlet(Prior):
    """Categories take turns at a Be(alpha, beta) share of what is left; the last takes the rest.

    See `Prior` for the methods. They list categories as in `categories`, whatever the `order`.

    Parameters
    ----------
    alpha, beta : array_like, shape (..., k − 1)
        The shapes of each turn's share.
    order : array_like of int, shape (..., k), optional
        The category that takes each turn. By default they go as listed.
    experts : array_like of str, shape (...), optional

    Examples
    --------
    >>> GeneralisedDirichlet([2, 30], [2, 10]).mean
    array([0.5  , 0.375, 0.125])
    """

    alpha: Floats
    beta: Floats
    order: Ints

    def __init__(
        self,
        alpha: ArrayLike,
        beta: ArrayLike,
        order: Order = None,
        categories: Categories = None,
        experts: ArrayLike | None = None,
    ) -> None:
        alpha, beta = as_shapes(alpha, "alpha"), as_shapes(beta, "beta")
        *batch, turns = alpha.shape
        categories = as_categories(categories, turns + 1)
        vars(self).update(
            alpha=alpha,
            beta=beta * broadcast(np.ones(beta.shape), alpha.shape, "beta"),
            order=as_order(order, categories, tuple(batch)),
            categories=categories,
            experts=as_labels(experts, tuple(batch), "experts"),
        )

    @property
    def shape(self) -> Shape:
        return self.alpha.shape[:-1]

    @property
    def _shares(self) -> Dirichlet:
        """Each turn's share and remainder, as a batch of shape (..., k − 1)."""
        return Dirichlet(namespace(self.alpha, self.beta).stack([self.alpha, self.beta], axis=-1))

    @property
    def turn(self) -> Ints:
        """The turn that each category takes, from 0: the inverse of `order`."""
        return self.order.argsort(axis=-1)

    @property
    def mean(self) -> Floats:
        return _permuted(_break_stick(self._shares.mean), self.turn)

    def update(self, counts: ArrayLike) -> "GeneralisedDirichlet":
        """The posterior after multinomial counts: shape (..., k), or a mapping by category."""
        posterior = self._shares.concentration + self._by_turn(self._counts(counts))
        experts = self._experts_for(posterior.shape[:-2])
        alpha, beta = posterior[..., 0], posterior[..., 1]
        return GeneralisedDirichlet(alpha, beta, self.order, self.categories, experts)

    def _parameters(self) -> list[Any]:
        return [self.alpha, self.beta, self.order]

    def _by_turn(self, amounts: Floats) -> Floats:
        """What each turn takes and what it leaves, shape (..., k − 1, 2)."""
        amounts = _permuted(amounts, self.order)
        left = amounts[..., ::-1].cumsum(axis=-1)[..., -2::-1]
        return namespace(amounts).stack([amounts[..., :-1], left], axis=-1)

    def _log_evidence(self, counts: Floats) -> Floats:
        return self._shares._log_evidence(self._by_turn(counts)).sum(axis=-1)

    def _logpdf(self, proportions: Floats) -> Floats:
        parts = self._by_turn(proportions)
        available = parts.sum(axis=-1)
        each = dirichlet_logpdf(self._shares.concentration, parts / available[..., None])
        return (each - namespace(each).log(available)).sum(axis=-1)

    def _second_moments(self) -> Floats:
        units = np.expand_dims(np.eye(len(self.categories)), tuple(range(1, len(self.shape) + 1)))
        pairs = self._by_turn(units[:, None] + units)
        shapes = self._shares.concentration
        xp = namespace(shapes)

        def rising(x: Floats, steps: Floats) -> Floats:
            return xp.where(steps > 0, x, 1.0) * xp.where(steps > 1, x + 1, 1.0)

        moments = rising(shapes, pairs).prod(axis=-1) / rising(shapes.sum(-1), pairs.sum(-1))
        return xp.moveaxis(moments.prod(axis=-1), (0, 1), (-2, -1))

    def _sample(self, chance: Chance, size: int) -> Floats:
        shares = self._shares._sample(chance, size).swapaxes(-3, -2)
        return _permuted(_break_stick(shares), self.turn[..., None, :])

    def _cdf(self, x: Floats) -> Floats:
        xp, count = namespace(x), len(self.categories)
        x = xp.broadcast_to(x.clip(0.0, 1.0), np.broadcast_shapes(x.shape, (*self.shape, count, 1)))
        x = xp.moveaxis(x, -1, 0)
        inside = (x > 0) & (x < 1)
        arrays = (self.alpha, self.beta, _permuted(xp.where(inside, x, 0.5), self.order))
        rows = (xp.broadcast_to(a, (*x.shape[:-1], a.shape[-1])) for a in arrays)
        rows = (a.reshape(-1, a.shape[-1]) for a in rows)
        cdf = _cdf_rows(*rows) if xp is jnp else map_chunks(_cdf_rows, *rows, cost=4 * count**2)
        cdf = _permuted(cdf.reshape(x.shape), self.turn)
        return xp.moveaxis(xp.where(inside, cdf, xp.round(x) + 0 * self.mean), 0, -1)

    def _stan(self, name: str) -> str:
        terms, parts = [], [f"{name}[{category + 1}]" for category in self.order]
        for turn, shapes in enumerate(zip(self.alpha, self.beta, strict=True)):
            left = " + ".join(parts[turn:])
            share, stretch = f"{parts[turn]} / ({left})", f" - log({left})" * bool(turn)
            terms.append(f"beta_lpdf({share if turn else parts[0]} | {literal(*shapes)}){stretch}")
        return f"target += {' + '.join(terms)};"

    def _pymc(self, name: str) -> str:
        shares = f"{name}_shares"
        return (
            f'{shares} = pm.Beta("{shares}", alpha=[{literal(*self.alpha)}], '
            f"beta=[{literal(*self.beta)}]); "
            f'{name} = pm.Deterministic("{name}", (pm.math.concatenate([{shares}, [1.0]]) * '
            f"pm.math.concatenate([[1.0], pm.math.cumprod(1 - {shares})]))[{self.turn.tolist()}])"
        )

    def _columns(self) -> dict[str, Floats]:
        last = np.full((*self.shape, 1), np.nan)
        shapes = (np.concatenate([shape, last], axis=-1) for shape in (self.alpha, self.beta))
        alpha, beta = (_permuted(shape, self.turn) for shape in shapes)
        return {"turn": self.turn + 1, "alpha": alpha, "beta": beta} | super()._columns()

    def _summary(self) -> str:
        order = " > ".join(self.categories[c] for c in self.order)
        return f"alpha={brief(self.alpha)}, beta={brief(self.beta)}, order: {order}"

    def __repr__(self) -> str:
        summary = f"batch of shape {self.shape}" if self.shape else self._summary()
        return f"GeneralisedDirichlet({summary})"


def as_order(order: Order, categories: tuple[str, ...], batch: Shape) -> Ints:
    """An order of the categories, from their names or positions."""
    count = len(categories)
    if is_traced(order):
        return jnp.broadcast_to(jnp.asarray(order), (*batch, count))  # pyright: ignore[reportReturnType]
    places = np.array(range(count) if order is None else order, ndmin=1)
    if places.dtype.kind in "UO":
        places = np.vectorize(lambda x: categories.index(x) if x in categories else -1)(places)
    if places.shape[-1] != count or np.any(np.sort(places, axis=-1) != np.arange(count)):
        raise JelicitError(
            f"`order` must list each of {list(categories)} once; give their names, or their "
            "positions from 0."
        )
    return broadcast(places.astype(np.int64), (*batch, count), "order")


def _permuted(array: Floats, places: Ints) -> Floats:
    xp = namespace(array, places)
    return xp.take_along_axis(*xp.broadcast_arrays(array, places), axis=-1)


def _break_stick(shares: Floats) -> Floats:
    """Proportions (..., k) from each turn's share and remainder, (..., k − 1, 2)."""
    xp = namespace(shares)
    whole = xp.ones_like(shares[..., :1, 0])
    left = xp.concatenate([whole, shares[..., 1].cumprod(axis=-1)], axis=-1)
    return left * xp.concatenate([shares[..., 0], whole], axis=-1)


@jax.jit
def _cdf_rows(alpha: Array, beta: Array, x: Array) -> Array:
    return marginal_cdf(alpha.T, beta.T, jnp.expand_dims(x.T, 1))[:, 0].T
