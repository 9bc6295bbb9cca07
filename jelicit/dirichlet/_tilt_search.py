"""The tilt that gives one expert's Dirichlet the stated quantiles, on the host."""

from typing import NamedTuple

import numpy as np

from jelicit._core.arrays import Floats
from jelicit._core.tracing import special
from jelicit._judgements.screen import Screened
from jelicit._judgements.tails import SLACK, in_order, tails_of
from jelicit.dirichlet._tilt import LATTICE, Proposal, Tilt, Weighted, even_points

# The most by which a stated probability may be missed.
TOLERANCE = 0.02
_CLOSE, _WARM = 0.007, 0.5
# A step's width, as a share of the way to the next, and how far the guides give. Later stages are
# tried only if need be.
_STAGES = ((0.3, 1.0), (0.08, 2.0), (0.015, 5.0))
# The miss that a step's height pays for: a ridge, and a wall for judgements in conflict.
_RIDGE, _HIGHEST = 2e-4, 50.0
# Powers of 2 for the draws of a round, and the most rounds.
_ROUGH, _FINE = (12, 10), (14, 6)


class Aims(NamedTuple):
    """Quantiles to give the prior, shape (k, m + 2). Padding is neither `stated` nor a `guide`.

    A guide, beyond each outermost judgement, keeps that tail like the category's own beta's.
    """

    values: Floats
    probs: Floats
    stated: np.ndarray
    guide: np.ndarray
    eased: bool


class Found(NamedTuple):
    """A tilt, what it aimed at, each aim's probability under it, and how far its guides give."""

    tilt: Tilt
    aims: Aims
    reached: Floats
    give: float

    @property
    def worst(self) -> float:
        return float(abs(self.reached - self.aims.probs)[self.aims.stated].max())


@np.errstate(all="ignore")
def find_tilt(judgements: Screened, shapes: Floats, mean: Floats) -> Found:
    """From one expert's judgements, shape (k, m), betas, shape (k, 2), and adjusted means."""
    base = shapes.sum(axis=-1).min() * mean / mean.sum()
    literal, eased = (_aims(judgements, shapes, ease) for ease in (False, True))
    tried: list[Found] = []
    for aims in [literal] if np.array_equal(literal.values, eased.values) else [literal, eased]:
        tried.append(_settled(_softest(base, aims), *_FINE))
        if tried[-1].worst < TOLERANCE:
            break
    return min(tried, key=lambda found: found.worst)


def _softest(base: Floats, aims: Aims) -> Found:
    """The first stage that comes close, or about as close as any."""
    centres = special().logit(aims.values)
    gaps = abs(centres[..., None] - centres[:, None])
    gaps = np.where(gaps > 0, gaps, np.inf).min(axis=-1)
    found = Found(Tilt(base, centres, gaps, 0 * centres), aims, aims.probs, 0.0)
    stages, resolved = [], 0.5 / (LATTICE * aims.values * (1 - aims.values))
    for softness, give in _STAGES:
        widths = np.clip(resolved, softness * gaps, _STAGES[0][0] * gaps)
        tilt = found.tilt._replace(widths=widths, heights=found.tilt.heights * _WARM)
        stages.append(found := _settled(found._replace(tilt=tilt, give=give), *_ROUGH))
        if found.worst < _CLOSE:
            return found
    return next((x for x in stages if x.worst < min(found.worst + 0.002, 0.012)), found)


def _aims(judgements: Screened, shapes: Floats, ease: bool) -> Aims:
    """With `ease`, an answer that is about on a limit is taken a little towards the median."""
    sp = special()
    values, probs, real, lower, upper = in_order(judgements)
    tails = tails_of(values.T, probs.T, 1.0 * real.T, 0.0, 1.0)
    if ease:
        low, high = np.where(tails.roughness > 0.99, tails.slackened, tails.values)[..., None]
        middle = tails.median[:, None]
        eased = (
            np.maximum(low, values + SLACK * (low - values)),
            np.minimum(high, values + SLACK * (high - values)),
        )
        values = np.where(values < middle, eased[0], np.where(values > middle, eased[1], values))

    inner = probs[:, [0, -1]]
    outer = np.array([0, 1]) + (inner - [0, 1]) / 5
    own = [sp.logit(sp.betaincinv(shapes[:, :1], shapes[:, 1:], p)) for p in (inner, outer)]
    ends = sp.expit(sp.logit(values[:, [0, -1]]) + own[1] - own[0])
    # Chips may say that nothing lies beyond a value.
    bounds = np.concatenate([lower, upper], axis=-1)
    bounded = (bounds > 0) & (bounds < 1)
    ends, outer = np.where(bounded, bounds, ends), np.where(bounded, [0.002, 0.998], outer)
    usable = (ends > 1e-12) & (ends < 1 - 1e-9) & (ends != values[:, [0, -1]])
    ends = np.where(usable, ends, values[:, [0, -1]])

    def around(middle: Floats, sides: Floats) -> Floats:
        return np.concatenate([sides[:, :1], middle, sides[:, 1:]], axis=-1)

    stated, guide = around(real, usable & bounded), around(real & False, usable & ~bounded)
    return Aims(around(values, ends), around(probs, outer), stated, guide, ease)


def _settled(found: Found, power: int, most_rounds: int) -> Found:
    """Draw, improve the heights on those draws, and draw again until they settle.

    A round may wake a mode that its draws had missed. The next one then goes half of the way back.
    """
    points, good, least = even_points(len(found.tilt.concentration), power), found, np.inf
    for _ in range(most_rounds):
        draws = Proposal(found.tilt).draw(points)
        hard = draws.logits[..., None] <= found.tilt.centres
        now = found._replace(reached=np.tensordot(draws.weights, hard, 1))
        if now.worst > least + 0.1:
            heights = (good.tilt.heights + now.tilt.heights) / 2
            found = good._replace(tilt=good.tilt._replace(heights=heights))
            continue
        good, least = now, now.worst
        found, moved = _improved(now, draws)
        if moved < 0.08:
            return found
    return good


def _improved(found: Found, draws: Weighted) -> tuple[Found, float]:
    """Newton's method for the heights while the draws still serve, and how unsettled they are."""
    tilt, aims = found[:2]
    used, possible = aims.stated | aims.guide, draws.log_weights > draws.log_weights.max() - 40
    logits, start = draws.logits[possible], draws.weights[possible]
    soft = tilt.steps(logits)[:, used]
    hard = (logits[..., None] <= tilt.centres)[:, used].astype(float)
    probs, before = aims.probs[used], tilt.heights[used]
    ridge = np.where(aims.guide[used], found.give * np.minimum(probs, 1 - probs), _RIDGE)
    heights, weights, miss, change = before, start, probs, 0 * start
    for _ in range(8):
        reached, wall = weights @ hard, 0.1 * (heights / _HIGHEST) ** 4 / _HIGHEST
        miss = probs - reached - (ridge + wall) * heights
        if abs(miss).max() < 2e-4 or abs(heights - before).max() > 4:
            break
        slopes = (soft * weights[:, None]).T @ soft - np.outer(weights @ soft, weights @ soft)
        slopes += np.diag(ridge + 5 * wall + abs(miss) / 2)
        heights = heights + np.linalg.solve(slopes, miss)
        change = soft @ (heights - before)
        weights = start * np.exp(change - change.max())
        weights /= weights.sum()
        if weights @ weights > 4 * (start @ start):
            break
    every = np.zeros((2, *used.shape))
    every[:, used] = heights, weights @ hard
    unsettled = max(weights @ (change - weights @ change) ** 2, 5 * abs(miss).max())
    return found._replace(tilt=tilt._replace(heights=every[0]), reached=every[1]), unsettled
