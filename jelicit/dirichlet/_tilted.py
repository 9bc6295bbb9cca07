"""The tilted Dirichlet as a result."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from jelicit._core.arrays import Floats, PerMember, Shape, as_labels
from jelicit._core.errors import JelicitError
from jelicit._core.tracing import (
    Chance,
    Numbers,
    as_numbers,
    float_info,
    is_traced,
    namespace,
    require,
    special,
)
from jelicit._judgements.exports import PYMC, STAN, Dialect, literal, plus
from jelicit._judgements.judgements import Categories, as_categories
from jelicit._numerics.spline import Spline, knot_slopes
from jelicit.dirichlet._prior import Prior, as_shapes, brief
from jelicit.dirichlet._tilt import Proposal, Tilt, Weighted, even_points, fixed

MAX_TILTED_CATEGORIES, MAX_STEPS = 30, 1000
# Powers of 2: the draws behind the normaliser, and behind the moments and marginals.
_NORMALISER_POINTS, _SUMMARY_POINTS = 14, 16
_TAIL_LEVELS = np.array([0.001, 0.004, 0.01])
_LEVELS = np.concatenate([_TAIL_LEVELS, np.linspace(0.025, 0.975, 39), 1 - _TAIL_LEVELS[::-1]])
_OVERSAMPLING = 4
# A marginal has knots around its highest steps, at these numbers of their widths.
_KNOTTED_STEPS, _AROUND = 8, np.array([-3, -1.5, 0, 1.5, 3])
_DRAWS_AT_ONCE = 4096


class TiltedDirichlet(Prior):
    """A Dirichlet times exp(Σ height × step), with soft steps down in single proportions.

    `DirichletFit.tilted` makes one. See `Prior` for its methods. Its moments, marginals and
    normaliser come from a fixed set of weighted points, and a probability is good to about 0.003.

    Parameters
    ----------
    concentration : array_like, shape (..., k)
    values, widths, heights : array_like, shape (..., k, m)
        A step is expit((logit value − logit π) / width).
    experts : array_like of str, shape (...), optional
    """

    concentration: Floats
    values: Floats
    widths: Floats
    heights: Floats

    def __init__(
        self,
        concentration: ArrayLike,
        values: ArrayLike,
        widths: ArrayLike,
        heights: ArrayLike,
        categories: Categories = None,
        experts: ArrayLike | None = None,
    ) -> None:
        concentration = as_shapes(concentration, "concentration")
        check_size(concentration.shape[-1])
        given = {"values": values, "widths": widths, "heights": heights}
        steps = [as_numbers(data, name) for name, data in given.items()]
        try:
            ones = np.ones(
                (*concentration.shape, np.broadcast_shapes(*map(np.shape, steps), (1,))[-1])
            )
            values, widths, heights = steps = [(x * ones).reshape(ones.shape) for x in steps]
        except ValueError, TypeError:
            shape = f"({', '.join(map(str, concentration.shape))}, steps)"
            raise JelicitError(
                f"Give `values`, `widths` and `heights` the shape {shape}."
            ) from None
        if ones.shape[-1] > MAX_STEPS:
            limit = f"A tilted Dirichlet takes up to {MAX_STEPS:,} steps for each category"
            raise JelicitError(f"{limit}; pool fewer experts, or use the linear pool.")
        valid = (steps[0] > 0) & (steps[0] < 1) & (steps[1] > 0) & (abs(steps[2]) < np.inf)
        message = "A step needs a value strictly between 0 and 1, a width above 0 and a height."
        require(valid | (concentration != concentration)[..., None], message)
        vars(self).update(
            zip(given, steps, strict=True),
            concentration=concentration,
            categories=as_categories(categories, concentration.shape[-1]),
            experts=as_labels(experts, concentration.shape[:-1], "experts"),
        )

    @property
    def shape(self) -> Shape:
        return self.concentration.shape[:-1]

    @property
    def mean(self) -> Floats:
        return self._summary[0]

    @property
    def covariance(self) -> Floats:
        return self._summary[1]

    @property
    def log_normaliser(self) -> PerMember:
        """The log of the integral of Π πᵢ^(dᵢ − 1) times the tilt."""
        return self._kept("_normaliser", lambda: self._each(_log_integral, [()]))[0][()]

    def update(self, counts: ArrayLike) -> "TiltedDirichlet":
        """The posterior after multinomial counts: the same tilt of the updated Dirichlet."""
        posterior = self.concentration + self._counts(counts)
        steps = self.values, self.widths, self.heights
        experts = self._experts_for(posterior.shape[:-1])
        return TiltedDirichlet(posterior, *steps, self.categories, experts)

    def _parameters(self) -> list[Floats]:
        return [self.concentration, self.values, self.widths, self.heights]

    @property
    def _tilt(self) -> Tilt:
        concentration, values, *rest = self._settled()._parameters()
        return Tilt(concentration, special(values).logit(values), *rest)

    def _each(self, function: Callable[..., Any], shapes: list[Shape], *extras: Numbers) -> Any:
        """`function(tilt, *extras)` for each member. It returns arrays of these shapes."""
        arrays = (*self._tilt, *extras)
        if is_traced(arrays):

            def one(*own: Numbers) -> Any:
                return function(Tilt(*own[:4]), *own[4:])

            for _ in self.shape:
                one = jax.vmap(one)
            return one(*map(jnp.asarray, arrays))
        found = [np.full((*self.shape, *shape), np.nan) for shape in shapes]
        for index in np.ndindex(self.shape):
            own = [array[index] for array in arrays]
            if not np.isnan(own[0]).any():
                with np.errstate(all="ignore"):
                    for target, part in zip(found, function(Tilt(*own[:4]), *own[4:]), strict=True):
                        target[index] = part
        return found

    def _kept(self, name: str, compute: Callable[[], Any]) -> Any:
        """What is traced may not outlive its transformation."""
        if is_traced(self.concentration, self.values, self.widths, self.heights):
            return compute()
        return self._store.get(name) or self._store.setdefault(name, compute())

    @cached_property
    def _store(self) -> dict[str, Any]:
        return {}

    @property
    def _summary(self) -> list[Floats]:
        k = len(self.categories)
        knots = (k, len(_LEVELS) + len(_AROUND) * min(self.heights.shape[-1], _KNOTTED_STEPS))
        shapes = [(k,), (k, k), knots, knots]
        return self._kept("_summary", lambda: self._each(_summarise, shapes))

    @property
    def _marginals(self) -> Spline:
        """From the normal score to each proportion's logit."""
        scores, logits = self._summary[2:]
        return Spline.through(scores, logits, knot_slopes(scores, logits))

    def _cdf(self, x: Floats) -> Floats:
        xp, sp, inside = namespace(x), special(x), (x > 0) & (x < 1)
        scores = self._marginals.inverse(sp.logit(xp.where(inside, x, 0.5)))[0]
        return xp.where(inside, sp.ndtr(scores), x.clip(0.0, 1.0) + 0 * scores)

    def _quantile(self, p: Floats) -> Floats:
        xp, sp, inside = namespace(p), special(p), (p > 0) & (p < 1)
        logits = self._marginals.at(sp.ndtri(xp.where(inside, p, 0.5)))
        return xp.where(inside, sp.expit(logits), p + 0 * logits)

    def _logpdf(self, proportions: Floats) -> Floats:
        xp, tiny = namespace(proportions), np.finfo(proportions.dtype).tiny
        # The sum of the others keeps the digits that 1 − π loses.
        rest = proportions @ (1 - np.eye(len(self.categories)))
        logits = xp.log(xp.maximum(proportions, tiny)) - xp.log(xp.maximum(rest, tiny))
        kernel = special(proportions).xlogy(self.concentration - 1, proportions)
        return (kernel + self._tilt.log_tilts(logits)).sum(axis=-1) - self.log_normaliser

    def _log_evidence(self, counts: Floats) -> Floats:
        return self.update(counts).log_normaliser - self.log_normaliser

    def _sample(self, chance: Chance, size: int) -> Floats:
        k, block = len(self.categories), min(size, _DRAWS_AT_ONCE)
        shape = (*self.shape, max(block * _OVERSAMPLING, _DRAWS_AT_ONCE), k + 2)

        def draws(tilt: Tilt, uniforms: Numbers) -> list[Numbers]:
            # Systematic resampling repeats a point only if it is heavier than the oversampling.
            found = Proposal(tilt).draw(uniforms[:, 1:])
            below = found.weights.cumsum()
            kept = below.searchsorted((np.arange(block) + uniforms[0, 0]) / block * below[-1])
            return [special(uniforms).expit(found.logits[kept])]

        blocks = [
            self._each(draws, [(block, k)], chance.uniform(shape))[0]
            for _ in range(max(math.ceil(size / _DRAWS_AT_ONCE), 1))
        ]
        found = namespace(*blocks).concatenate(blocks, axis=-2)[..., :size, :]
        return found / found.sum(axis=-1, keepdims=True)

    def _term(self, name: str, dialect: Dialect) -> str:
        """The normalised log density as an expression."""
        parts = [f"{name}[{i + (dialect is STAN)}]" for i in range(len(self.categories))]
        terms = []
        for i, (shape, *steps) in enumerate(zip(*self._tilt, strict=True)):
            own, rest = map(dialect.log.format, (parts[i], " + ".join(parts[:i] + parts[i + 1 :])))
            terms.append(f"{literal(shape - 1)} * {own}")
            for centre, width, height in zip(*steps, strict=True):
                step = dialect.expit.format(
                    f"({plus(f'{rest} - {own}', centre)}) / {literal(width)}"
                )
                terms += [f"{literal(height)} * {step}"] if height else []
        return plus(" + ".join(terms), -self.log_normaliser)

    def _stan(self, name: str) -> str:
        return f"target += {self._term(name, STAN)};"

    def _pymc(self, name: str) -> str:
        return flat_in_pymc(name, len(self.categories), self._term(name, PYMC))

    def __repr__(self) -> str:
        summary = f"batch of shape {self.shape}" if self.shape else f"mean={brief(self.mean)}"
        return f"TiltedDirichlet({summary})"


def check_size(categories: int) -> None:
    if categories > MAX_TILTED_CATEGORIES:
        limit = f"A tilted Dirichlet takes up to {MAX_TILTED_CATEGORIES} categories"
        raise JelicitError(f"{limit}, not {categories}; merge some.")


def flat_in_pymc(name: str, categories: int, log_density: str) -> str:
    """A uniform variable on the simplex carries the density."""
    potential = plus(log_density, -math.lgamma(categories))
    flat = f'{name} = pm.Dirichlet("{name}", a={[1.0] * categories})'
    return f'{flat}; pm.Potential("{name}_prior", {potential})'


def _weighted(tilt: Tilt, power: int) -> Weighted:
    return Proposal(tilt).draw(even_points(len(tilt.concentration), power).copy())


def _log_integral(tilt: Tilt) -> list[Numbers]:
    logs = _weighted(tilt, _NORMALISER_POINTS).log_weights
    return [special(logs).logsumexp(logs) - math.log(len(logs))]


def _summarise(tilt: Tilt) -> list[Numbers]:
    """The mean, the covariance, and each marginal's knots: their normal scores and logits."""
    xp, draws = namespace(*tilt), _weighted(tilt, _SUMMARY_POINTS)
    weights, proportions = draws.weights, special(*tilt).expit(draws.logits)
    mean = weights @ proportions
    offsets, knots = proportions - mean, []
    for logits, *steps in zip(draws.logits.T, *fixed(tilt)[1:], strict=True):
        order = logits.argsort()
        logits, below = logits[order], weights[order].cumsum()
        centres, widths = (x[xp.argsort(-abs(steps[2]))[:_KNOTTED_STEPS], None] for x in steps[:2])
        even = xp.interp(_LEVELS.copy(), fixed(below), logits)
        at = xp.sort(xp.append(even, (centres + widths * _AROUND.copy()).clip(even[1], even[-2])))
        rising = np.arange(len(at)) * max(2e-10, 30 * float_info(xp).eps)
        scores = special(at).ndtri(xp.interp(at, logits, below).clip(1e-6, 1 - 1e-6))
        knots.append(xp.stack([scores + rising, at + rising]))
    return [mean, (offsets.T * weights) @ offsets, *xp.stack(knots, axis=1)]
