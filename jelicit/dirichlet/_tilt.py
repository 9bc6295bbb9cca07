"""One tilted Dirichlet's density, and weighted draws from it. NumPy or JAX.

The density is a product of one factor for each category, on the simplex. So all categories but one
are drawn from their factors, and the one left takes the remainder. Most draws first choose points
of a lattice that sum to 1, exactly, which misses no mode. The rest serve what is finer than the
lattice: they draw the categories apart, each from its factor times exp(−θ π). One θ puts the means'
sum at 1, and larger ones reach the corners. Points are logits, which keep both ends' digits.
"""

import functools
from typing import NamedTuple

import numpy as np
from jax import lax, tree

from jelicit._core.arrays import Floats
from jelicit._core.tracing import Numbers, float_info, namespace, special

LATTICE = 512
# JAX remembers how it converted an array, even after a change of precision, so it is given copies.
_BETWEEN_NODES = np.log(np.arange(0.5, LATTICE) / np.arange(LATTICE - 0.5, 0, -1))
_CORNERS = np.linspace(0, 1, 6)
_LATTICE_SHARE, _BALANCED_SHARE, _CORNER_SHARE = 0.6, 0.2, 0.2
_STEPS_AT_ONCE = 16


class Tilt(NamedTuple):
    """A concentration, shape (k,); and the logit, width and height of each step, shape (k, m)."""

    concentration: Numbers
    centres: Numbers
    widths: Numbers
    heights: Numbers

    def steps(self, logits: Numbers) -> Numbers:
        """Each falls from 1 to 0 as its proportion passes it. Points have shape (..., k)."""
        xp = namespace(logits, *self)
        return 0.5 + 0.5 * xp.tanh((self.centres - logits[..., None]) * (0.5 / self.widths))

    def log_tilts(self, logits: Numbers) -> Numbers:
        xp, total = namespace(logits, *self), 0.0
        for start in range(0, self.heights.shape[-1], _STEPS_AT_ONCE):
            few = Tilt(None, *(x[..., start : start + _STEPS_AT_ONCE] for x in self[1:]))
            total += xp.einsum("...km,...km->...k", few.steps(logits), few.heights)
        return total

    def log_factors(self, logits: Numbers) -> Numbers:
        return (self.concentration - 1) * _log_expit(logits) + self.log_tilts(logits)


class Weighted(NamedTuple):
    """Draws, shape (N, k), whose weights average to the density's integral."""

    logits: Numbers
    log_weights: Numbers

    @property
    def weights(self) -> Numbers:
        """Summing to 1."""
        weights = namespace(self.logits).exp(self.log_weights - self.log_weights.max())
        return weights / weights.sum()


class Proposal:
    """Each factor is tabulated on cells, within which the logit is uniform."""

    def __init__(self, tilt: Tilt) -> None:
        self._tilt, self._xp = tilt, namespace(*tilt)
        xp, tilt = self._xp, fixed(tilt)
        self._edges = _edges(tilt)
        middles, widths = (self._edges[:, 1:] + self._edges[:, :-1]) / 2, xp.diff(self._edges)
        log_widths = xp.log(xp.maximum(widths, float_info(xp).tiny))
        means = special(middles).expit(middles)
        log_mass = tilt.log_factors(middles.T).T + log_widths + _log_stretch(middles)

        theta = _balance(log_mass, means)
        least = 3 * (abs(theta) + 1)
        most = xp.maximum(100 * least, 3 * xp.exp(tilt.centres.max().clip(5.0, 30.0)))
        thetas = xp.append(theta, least * (most / least) ** _CORNERS.copy())
        tables = _normalised(log_mass - thetas[:, None, None] * means)
        self._levels = xp.log(tables) - log_widths

        self._nodes = xp.searchsorted(_BETWEEN_NODES.copy(), middles)
        size = {"minlength" if xp is np else "length": LATTICE + 1}
        masses = [xp.bincount(*row, **size) for row in zip(self._nodes, tables[0], strict=True)]
        self._masses = xp.maximum(xp.stack(masses), float_info(xp).tiny)
        self._choices, self._log_total = _lattice(self._masses)
        within = tables[0] / xp.take_along_axis(self._masses, self._nodes, axis=-1)
        # A ladder for each category: a rung for each node of the lattice, and then each table.
        self._ladders = _running(xp.concatenate([within, *_spaced(tables)], axis=-1))

        # The category that takes the remainder had best be a wide one.
        spreads = xp.sqrt((tables[0] * (means - (tables[0] * means).sum(-1)[:, None]) ** 2).sum(-1))
        corners = np.full((len(_CORNERS), len(means)), _CORNER_SHARE / len(_CORNERS) / len(means))
        balanced = _BALANCED_SHARE * (spreads + 1e-30) / (spreads + 1e-30).sum()
        self._shares = xp.concatenate([balanced[None], corners])

    def draw(self, uniforms: Numbers) -> Weighted:
        """From uniform numbers of shape (N, k + 1)."""
        xp, count = namespace(uniforms, self._edges), len(self._edges)
        pick, uniforms = uniforms[:, 0], uniforms.T[1:]
        bounds = _LATTICE_SHARE + xp.asarray(self._shares).ravel().cumsum()[:-1]
        table, left = xp.divmod(xp.searchsorted(bounds, pick), count)
        places, on_lattice = self._on_lattice(uniforms), pick < _LATTICE_SHARE
        # There a category is left with a chance equal to its proportion.
        passed = xp.floor(places).cumsum(axis=0) <= pick / _LATTICE_SHARE * LATTICE
        is_left = xp.where(on_lattice, passed.sum(axis=0), left)[:, None] == np.arange(count)
        places = xp.where(on_lattice, places, LATTICE + 1 + table + uniforms)

        rungs = zip(places, self._ladders, self._edges, strict=True)
        logits = xp.stack(
            [xp.interp(*on, xp.resize(edges, len(on[1]))) for *on, edges in rungs], -1
        )
        taken = xp.where(is_left, 0.0, special(logits).expit(logits)).sum(axis=-1, keepdims=True)
        possible = taken < 1
        taken = xp.where(possible, xp.maximum(taken, float_info(xp).tiny), 0.5)
        logits = xp.where(is_left, xp.log1p(-taken) - xp.log(taken), logits)
        log_weights = self._tilt.log_factors(logits).sum(axis=-1) - self._log_density(logits)
        return Weighted(logits, xp.where(possible[:, 0], log_weights, -np.inf))

    def _on_lattice(self, uniforms: Numbers) -> Numbers:
        """Nodes that sum to `LATTICE`, shape (k, N), each plus a uniform fraction."""
        xp = namespace(uniforms, self._edges)
        remainder, places = xp.full(uniforms.shape[1], LATTICE), []
        for u, choices in zip(uniforms, map(xp.asarray, self._choices), strict=False):
            node = 0 * remainder
            for step in 2 ** np.arange(LATTICE.bit_length())[::-1]:
                node += step * (choices[remainder, xp.minimum(node + step, LATTICE + 1)] <= u)
            node = xp.minimum(node, remainder)
            low, high = choices[remainder, node], choices[remainder, node + 1]
            places.append(node + ((u - low) / xp.maximum(high - low, 1e-30)).clip(0.0, 0.9999))
            remainder = remainder - node
        return xp.stack([*places, remainder + uniforms[-1].clip(0.0, 0.9999)])

    def _log_density(self, logits: Numbers) -> Numbers:
        """Of each point, by whichever way it was drawn."""
        xp, own, nodes = namespace(logits), [], []
        for i, (edges, x) in enumerate(zip(self._edges, logits.T, strict=True)):
            cells = xp.searchsorted(edges[1:-1], x)
            stretch = xp.where((x >= edges[0]) & (x <= edges[-1]), _log_stretch(x), 1e5)
            own.append(xp.take(self._levels[:, i], cells, axis=1) - stretch)
            nodes.append(xp.take(self._nodes[i], cells))
        each, nodes = xp.stack(own, axis=1), xp.stack(nodes)
        others = each.sum(axis=1, keepdims=True) - each
        left = xp.maximum(LATTICE - nodes.sum(axis=0) + nodes, 0)
        chance = xp.take_along_axis(self._masses, left, axis=1) * left * (_LATTICE_SHARE / LATTICE)
        on_lattice = others[0] + xp.log(chance) - self._log_total
        ways = xp.concatenate([on_lattice, *(others + xp.log(self._shares)[..., None])])
        peak = ways.max(axis=0)
        return peak + xp.log(xp.exp(xp.maximum(ways - peak, -70.0)).sum(axis=0))


def _balance(log_mass: Numbers, means: Numbers) -> Numbers:
    """The θ at which the proportions' means sum to 1, by bisection."""
    xp, start = namespace(log_mass), -16.0
    for step in 20 * 0.5 ** np.arange(18):
        total = (_normalised(log_mass - xp.sinh(start + step) * means) * means).sum()
        start += step * (total > 1)
    return xp.sinh(start)


def _lattice(masses: Numbers) -> tuple[list[Numbers], Numbers]:
    """For each category but the last, the CDF of its node given what the earlier ones leave.

    The log of the probability that all the nodes sum to `LATTICE` comes second.
    """
    xp = namespace(masses)
    after, choices, log_total = masses[-1], [], 0.0
    for mass in masses[-2::-1]:
        below = _running(mass * xp.append(after, 0.0)[_rest_after(LATTICE + 1)])
        totals = xp.maximum(below[:, -1], float_info(xp).tiny)
        choices.insert(0, below / totals[:, None])
        after, log_total = totals / totals.max(), log_total + xp.log(totals.max())
    return choices, log_total + xp.log(after[-1])


@functools.cache
def _rest_after(count: int) -> np.ndarray:
    """What each remainder leaves after each node; −1 where the node is too large."""
    nodes = np.arange(count, dtype=np.int32)  # the same in both of JAX's precisions
    return np.maximum(nodes[:, None] - nodes, -1)


def _running(masses: Numbers) -> Numbers:
    return namespace(masses).pad(masses, [(0, 0), (1, 0)]).cumsum(axis=-1)


def _spaced(tables: Numbers) -> Numbers:
    """With an empty cell before each, which leads from the last edge back to the first."""
    return namespace(tables).pad(tables, [(0, 0), (0, 0), (1, 0)])


def fixed[Tree](arrays: Tree) -> Tree:
    """With no derivative, which NumPy's arrays never have."""
    return arrays if namespace(*tree.leaves(arrays)) is np else lax.stop_gradient(arrays)


def _normalised(logs: Numbers) -> Numbers:
    xp = namespace(logs)
    mass = xp.exp(xp.maximum(logs - logs.max(axis=-1, keepdims=True), -70.0))
    return mass / mass.sum(axis=-1, keepdims=True)


@functools.lru_cache(maxsize=8)
def even_points(categories: int, power: int) -> Floats:
    """2^power of Sobol's points, for `Proposal.draw`. They make every summary repeatable."""
    from scipy.stats import qmc

    return qmc.Sobol(categories + 1, scramble=False).random_base2(power) + 0.5 ** (power + 1)


def _edges(tilt: Tilt) -> Numbers:
    """Logits that resolve the Dirichlet's marginal, every step, and the rest of the line."""
    xp, own = namespace(*tilt), tilt.concentration[:, None]
    rest = (1 - np.eye(len(own))) @ own
    spread = xp.sqrt(1 / own + 1 / own**2 + 1 / rest + 1 / rest**2)
    marginal = xp.log(own / rest) + spread * np.sinh(np.linspace(-3.4, 3.4, 81))
    steps = tilt.centres[..., None] + tilt.widths[..., None] * np.linspace(-5, 5, 21)
    line = np.tile(np.append(_BETWEEN_NODES, np.sinh(np.linspace(-3.7, 3.7, 81))), (len(own), 1))
    edges = xp.concatenate([marginal, steps.reshape(len(own), -1), line], axis=-1)
    farthest = -xp.log(float_info(xp).tiny) - 5
    return xp.sort(edges.clip(-farthest, farthest), axis=-1)


def _log_expit(logits: Numbers) -> Numbers:
    xp = namespace(logits)
    return xp.minimum(logits, 0.0) - xp.log1p(xp.exp(-abs(logits)))


def _log_stretch(logits: Numbers) -> Numbers:
    """log dπ over a step in the logit."""
    return 2 * _log_expit(logits) - logits
