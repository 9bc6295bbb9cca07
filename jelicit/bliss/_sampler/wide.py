"""Wide moves: each redraws one or two slots, given the others, from many candidates at once.

A slot's present interval is always among the candidates, which makes the choice an exact step.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jelicit._runtime.compile import once
from jelicit.bliss._model.design import Design
from jelicit.bliss._model.factored import (
    Factored,
    evidence_between,
    evidence_of_pairs,
    factored_evidence,
    with_interval,
    without,
)
from jelicit.bliss._model.model import count_and_tau_log_prior, interval_log_prior
from jelicit.bliss._sampler.moves import Intervals, choose, neighbours, ordered, slot_indices
from jelicit.bliss._sampler.plans import Plan


class Point(NamedTuple):
    """Intervals, with their solved equations."""

    intervals: Intervals
    fit: Factored


class _Candidates(NamedTuple):
    """The intervals between each end of one list and each end of another."""

    ends: Float[Array, "2 m"]
    own: Float[Array, "2"]  # where the slot's present ends are in the lists, if it is on
    log_weights: Float[Array, "m m"]
    empty: Array | float = -np.inf  # the log weight of no interval


class _Offsets(NamedTuple):
    """Offsets of either sign up to `widest`, as likely on every scale down to `finest`."""

    finest: float
    widest: float

    def quantile(self, u: Array) -> Array:
        size = jnp.abs(2 * u - 1) * np.log1p(self.widest / self.finest)
        return jnp.copysign(self.finest * jnp.expm1(size), u - 0.5)

    def density(self, offset: Array) -> Array:
        total = 2 * np.log1p(self.widest / self.finest)
        return (jnp.abs(offset) <= self.widest) / (total * (jnp.abs(offset) + self.finest))


_FROM_AN_END = _Offsets(1e-4, 0.05)
_BETWEEN_CENTRES = _Offsets(5e-4, 0.02)
_NEAR_SHARE = 0.3
_WIDEST_STEP = 0.2


def relocate(
    plan: Plan, design: Design, old: Point, power: Array, slot: Array, u: Float[Array, "5 m"]
) -> Point:
    """Switch a slot off, or give it any interval, from m candidates for each end.

    Some candidates lie beside other intervals' ends, which splits and merges steps.
    """
    count = u.shape[1]
    anchors = jnp.repeat(neighbours(design, old.intervals, slot), 2)
    anchor_at = jnp.clip(old.intervals.ends, 0.0, 1.0).ravel()
    share = _NEAR_SHARE * anchors.any()
    near = anchor_at[choose(anchors, jnp.minimum(u[:2] / _NEAR_SHARE, 1.0))]
    near += _FROM_AN_END.quantile(u[2:4])
    # The rest are uniform on the domain, with exponential tails where the prior lets ends go.
    tail = 1 / design.length_rate[slot]
    spot = u[2:4] * (1 + 2 * tail) - tail
    inside = jnp.clip(spot, 0.0, 1.0)
    anywhere = inside + jnp.copysign(tail * jnp.log1p(-jnp.abs(spot - inside) / tail), spot)
    ends = jnp.where(u[:2] < share, near, anywhere)

    # The slot's own ends take random places, one in each list.
    own, own_ends = jnp.floor(u[4, :2] * count), old.intervals.ends[slot]
    own_ends = jnp.where(u[4, 2] < 0.5, own_ends, own_ends[::-1])
    is_own = (np.arange(count) == own[:, None]) & old.intervals.active[slot]
    ends = once(jnp.where(is_own, own_ends[:, None], ends))

    beside = anchors[:, None, None] * _FROM_AN_END.density(ends - anchor_at[:, None, None])
    density = (1 - share) * jnp.exp(-jnp.abs(ends - jnp.clip(ends, 0, 1)) / tail) / (1 + 2 * tail)
    density += share * beside.sum(axis=0) / jnp.maximum(anchors.sum(), 1)
    # Either list may give the lower end, so an interval can be drawn in 2 m² ways.
    of_ends = once(jnp.log(once(density.ravel()) * np.sqrt(2) * count)).reshape(2, count)
    low, high = jnp.minimum(ends[0, :, None], ends[1]), jnp.maximum(ends[0, :, None], ends[1])
    log_weights = interval_log_prior(design, low, high, slot) - of_ends[0, :, None] - of_ends[1]
    others = (old.intervals.active & (slot_indices(design) != slot)).sum()
    log_counts = count_and_tau_log_prior(design, others + np.arange(2), old.intervals.log_tau)
    candidates = _Candidates(ends, own, log_weights, log_counts[0] - log_counts[1])
    return _redraw(plan, design, old, power, slot, candidates, u[4, 3])


def refine(
    plan: Plan,
    design: Design,
    old: Point,
    power: Array,
    slot: Array,
    finest: Array,
    u: Float[Array, "5"],
) -> Point:
    """Redraw an interval's ends from a lattice around each, of a random spacing."""
    count = plan.lattice

    def move() -> Point:
        spacing = finest * (_WIDEST_STEP / count / finest) ** u[0]
        # On smooth curves a width is far less sure than a centre, so half of the lattices have
        # the interval on the diagonal that keeps its centre.
        low, high = jnp.floor(u[1:3] * count)
        own = jnp.stack([low, jnp.where(u[3] < 0.5, count - 1 - low, high)])
        ends = old.intervals.ends[slot][:, None] + spacing * (np.arange(count) - own[:, None])
        log_weights = interval_log_prior(design, ends[0, :, None], ends[1], slot)
        log_weights += np.log1p(count * np.eye(count)[::-1])
        return _redraw(plan, design, old, power, slot, _Candidates(ends, own, log_weights), u[4])

    return plan.unless(~old.intervals.active[slot], move, old)


def add_or_remove_pair(
    plan: Plan, design: Design, old: Point, power: Array, u: Float[Array, "5 m"]
) -> Point:
    """The birth or death of two intervals with nearly one centre, by m tries.

    On smooth curves such a pair is a cheap second difference, where either alone would be refused.
    """
    count, (ends, active, log_tau) = u.shape[1], old.intervals
    index = slot_indices(design)
    partners = (design.covariate[:, None] == design.covariate) & (index[:, None] != index)
    partners &= design.usable[:, None] & design.usable
    centres = ends.mean(axis=1)
    closeness = (
        partners * active[:, None] * active * _BETWEEN_CENTRES.density(centres[:, None] - centres)
    )
    birth = u[4, 0] < 0.5
    chances = jnp.where(birth, partners & ~active[:, None] & ~active, closeness)
    first = choose(chances.sum(axis=1), u[4, 1])
    slots = jnp.stack([first, choose(chances[first], u[4, 2])])

    def move() -> Point:
        chosen = (index == slots[0]) | (index == slots[1])
        others = active & ~chosen
        centre = u[0] + np.array([[0.0], [1.0]]) * _BETWEEN_CENTRES.quantile(u[1])
        half = design.least_half_length[first] - jnp.log1p(-u[2:4]) / design.length_rate[first]
        pairs = centre[..., None] + half[..., None] * np.array([-1.0, 1.0])
        is_own = (np.arange(count)[:, None] == 0) & ~birth
        pairs = once(jnp.where(is_own, ends[slots][:, None], pairs))
        centre = pairs.mean(axis=-1)

        # The intervals' prior cancels their proposal, and the offset's density its share in the
        # choice of a pair to remove. What remains is the sum of all such shares.
        nearby = partners[first] & others
        with_others = nearby[:, None, None] * _BETWEEN_CENTRES.density(
            centre - centres[:, None, None]
        )
        shares = (closeness * others[:, None] * others).sum() + 2 * with_others.sum(axis=(0, 1))
        shares += 2 * _BETWEEN_CENTRES.density(centre[1] - centre[0])
        vacancies = (partners & ~others[:, None] & ~others).sum()
        fit = without(without(old.fit, slots[0]), slots[1])
        evidence = evidence_of_pairs(design, fit, design.covariate[first], pairs)
        log_counts = count_and_tau_log_prior(design, others.sum() + np.array([0, 2]), log_tau)
        log_odds = (
            power * (evidence - factored_evidence(design, fit)) + log_counts[1] - log_counts[0]
        )
        log_odds += jnp.log(vacancies / shares / count)
        log_odds = jnp.where((centre[1] >= 0) & (centre[1] <= 1), log_odds, -jnp.inf)
        log_total = jax.nn.logsumexp(log_odds)

        def accept() -> Point:
            pair = pairs[:, choose(jnp.exp(log_odds - log_total), u[4, 3])]
            point = Point(old.intervals, fit)
            for slot, new in zip(slots, pair, strict=True):
                point = _with(design, point, slot, new, birth)
            return point

        accepted = jnp.log(u[4, 4]) < jnp.where(birth, log_total, -log_total)
        return plan.unless(~accepted, accept, old)

    return plan.unless((chances.sum() == 0) | jnp.isinf(design.count_log_prior[0]), move, old)


def _redraw(
    plan: Plan,
    design: Design,
    old: Point,
    power: Array,
    slot: Array,
    candidates: _Candidates,
    u: Array,
) -> Point:
    """Choose a candidate, or none, in proportion to weight × evidence ** power.

    The weights are laid around a circle, and the choice is opposite a random point of the present
    one's arc. That is as exact as a fresh draw, and stays put only if it must.
    """
    ends, own, log_weights, empty = candidates
    count, was_on = ends.shape[1], old.intervals.active[slot]
    fit = without(old.fit, slot)
    evidence = evidence_between(design, fit, design.covariate[slot], ends)
    log_weights = once(once(log_weights).ravel() + power * evidence)
    empty += power * factored_evidence(design, fit)
    top = once(jnp.maximum(log_weights.max(), empty))
    weights, empty = once(jnp.exp(log_weights - top)), jnp.exp(empty - top)

    present = jnp.where(was_on, own[0] * count + own[1], count**2)
    passed = jnp.where(np.arange(count**2) == present, u, np.arange(count**2) < present)
    position = once((weights * passed).sum() + ~was_on * u * empty)
    weights = weights.reshape(count, count)
    rows = once(jnp.append(weights.sum(axis=1), empty))
    opposite = once((position / rows.sum() + 0.5) % 1)
    row = choose(rows, opposite)
    along = (opposite * rows.sum() - (rows * (np.arange(count + 1) < row)).sum()) / rows[row]
    on, row = row < count, jnp.minimum(row, count - 1)
    column = choose(weights[row], along)

    def move() -> Point:
        pair = once(ordered(ends[0, row], ends[1, column]))
        return _with(design, Point(old.intervals, fit), slot, pair, on)

    stays = jnp.where(on, row * count + column, count**2) == present
    return plan.unless(stays | (top == -jnp.inf), move, old)


def _with(design: Design, point: Point, slot: Array, ends: Array, on: Array) -> Point:
    """Fill a slot that `point.fit` has emptied, or leave it off."""
    here, old = slot_indices(design) == slot, point.intervals
    intervals = old._replace(
        ends=jnp.where((here & on)[:, None], ends, old.ends), active=jnp.where(here, on, old.active)
    )
    return Point(intervals, with_interval(design, point.fit, slot, ends, on))
