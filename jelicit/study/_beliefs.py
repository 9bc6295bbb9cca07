"""A true belief as arrays: what simulating and scoring need to know of it."""

import functools
import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import special, stats

from jelicit._core.arrays import Floats
from jelicit._core.tracing import Numbers
from jelicit._numerics.dirichlet import concentration_with, expected_logs
from jelicit._numerics.small import total
from jelicit._numerics.special import normal_cdf
from jelicit._numerics.sticks import matched_betas
from jelicit.dirichlet import DirichletMixture, GeneralisedDirichlet
from jelicit.study._quantiles import PROBITS, beta_logits, inverted, look_up, table


class Sticks(NamedTuple):
    """A mixture of generalised Dirichlets in one order, which covers three of the families."""

    edges: Numbers  # the cumulative weights of all components but the last
    alpha: Numbers  # (components, k − 1)
    beta: Numbers
    shares: Numbers  # a quantile table for each component and turn
    order: Numbers

    def draw(self, normals: Numbers) -> Array:
        """Proportions (k, N) from standard normals (k, N)."""
        turns = len(normals) - 1
        component = (normal_cdf(normals[-1]) > self.edges[:, None]).sum(axis=0, dtype=jnp.int32)
        rows = component * turns + jnp.arange(turns, dtype=jnp.int32)[:, None]
        logits, whole = look_up(self.shares, rows, normals[:-1]), jnp.ones_like(normals[:1])
        left = jnp.concatenate([whole, jnp.cumprod(jax.nn.sigmoid(-logits), axis=0)])
        return (left * jnp.concatenate([jax.nn.sigmoid(logits), whole]))[jnp.argsort(self.order)]


class LogisticNormal(NamedTuple):
    location: Numbers
    factor: Numbers

    def draw(self, normals: Numbers) -> Array:
        """Proportions (k, N) from standard normals (k, N)."""
        logs = self.location[:, None] + self.factor @ normals
        weights = jnp.exp(logs - logs.max(axis=0))
        return weights / total(weights)


class Belief(NamedTuple):
    """`log_n` is that of the nearest Dirichlet, which has the same `expected_logs`."""

    quantiles: Numbers
    joint: Sticks | LogisticNormal
    mean: Numbers
    expected_logs: Numbers
    entropy: Numbers
    log_n: Numbers


def belief_of(truth: Mapping[str, Any]) -> Belief:
    """From a table that `check_truth` returned."""
    return _belief(json.dumps(truth))


@functools.lru_cache(maxsize=8)
def _belief(description: str) -> Belief:
    truth = json.loads(description)
    family = truth.pop("family")
    logits, joint, mean, logs, entropy = _FAMILIES[family](
        **{key: np.array(value) for key, value in truth.items()}
    )
    nearest = truth["concentration"] if family == "dirichlet" else concentration_with(logs)
    return Belief(table(logits), joint, mean, logs, np.float64(entropy), np.log(np.sum(nearest)))


def _dirichlet(concentration: Floats) -> tuple[Any, ...]:
    n = concentration.sum()
    joint = _dirichlet_sticks(concentration[None], np.ones(1))
    logs = expected_logs(concentration)
    entropy = stats.dirichlet.entropy(concentration)
    return beta_logits(concentration, n - concentration), joint, concentration / n, logs, entropy


def _dirichlet_sticks(concentration: Floats, weights: Floats) -> Sticks:
    later = np.cumsum(concentration[:, ::-1], axis=1)[:, -2::-1]
    return _sticks(weights, concentration[:, :-1], later, np.arange(concentration.shape[1]))


def _sticks(weights: Floats, alpha: Floats, beta: Floats, order: Numbers) -> Sticks:
    return Sticks(np.cumsum(weights)[:-1], alpha, beta, table(beta_logits(alpha, beta)), order)


def _generalised(alpha: Floats, beta: Floats, order: Numbers) -> tuple[Any, ...]:
    prior = GeneralisedDirichlet(alpha, beta, order - 1)
    taken, passed = special.digamma([alpha, beta]) - special.digamma(alpha + beta)
    left = np.append(0.0, np.cumsum(passed))
    logs = (left + np.append(taken, 0.0))[prior.turn]
    entropy = np.sum(stats.beta.entropy(alpha, beta)) + left[:-1].sum()
    matched = np.array(jax.jit(matched_betas)(jnp.array(alpha), jnp.array(beta)))
    logits = beta_logits(*matched[:, prior.turn])
    # The first turn's marginal is the matched beta itself.
    numerical = inverted(lambda at: prior.cdf(special.expit(at)), logits, prior.turn > 0)
    joint = _sticks(np.ones(1), alpha[None], beta[None], prior.order)
    return numerical, joint, prior.mean, logs, entropy


def _mixture(concentration: Floats, weights: Floats) -> tuple[Any, ...]:
    prior = DirichletMixture(concentration, weights)
    parts, weights = prior.components, prior.weights
    joint = _dirichlet_sticks(concentration, weights)
    logs = weights @ expected_logs(concentration)
    # What the mixture adds to its components' entropies is bounded, so it integrates well.
    entropy, uniforms = 0.0, _sobol(concentration.shape[1] - 1, 14)
    for own, weight in enumerate(weights):
        shares = special.betaincinv(joint.alpha[own], joint.beta[own], uniforms)
        left = np.cumprod(np.insert(1 - shares, 0, 1.0, axis=1), axis=1)
        points = np.maximum(left * np.insert(shares, shares.shape[1], 1.0, axis=1), 1e-300)
        each = parts.logpdf(points[:, None])
        excess = each[:, own] - special.logsumexp(each, axis=1, b=weights)
        entropy += weight * (stats.dirichlet.entropy(concentration[own]) + excess.mean())
    return special.logit(prior.quantile(special.ndtr(PROBITS))), joint, prior.mean, logs, entropy


def _logistic_normal(centre: Floats, sd: Floats, correlation: Floats) -> tuple[Any, ...]:
    count, location = len(centre), np.log(centre)
    factor = np.reshape(sd, (-1, 1)) * np.linalg.cholesky(correlation)
    normals = special.ndtri(_sobol(count - 1, 16))

    def against(last: int, others: Any) -> tuple[Floats, Floats]:
        """The mean of the others' log ratios to one category, and a triangular factor."""
        rows = factor[others] - factor[last]
        return location[others] - location[last], np.linalg.cholesky(rows @ rows.T)

    middle, lower = against(-1, np.arange(count - 1))
    ratios = np.insert(middle + normals @ lower.T, count - 1, 0.0, axis=1)
    logs = np.append(middle, 0.0) - np.logaddexp.reduce(ratios, axis=1).mean()
    entropy = np.log(np.sqrt(2 * np.pi * np.e) * lower.diagonal()).sum() + logs.sum()

    # Given the ratios among the other categories, one category's logit is normal.
    centres, spreads = np.empty((count, 1, 2048)), np.empty((count, 1, 1))
    for own in range(count):
        last, *others = (other for other in range(count) if other != own)
        middle, lower = against(last, [*others, own])
        given = middle + special.ndtri(_sobol(count - 1, 11))[:, :-1] @ lower[:, :-1].T
        rest = special.logsumexp(np.insert(given[:, :-1], 0, 0.0, axis=1), axis=1)
        centres[own], spreads[own] = given[:, -1] - rest, lower[-1, -1]

    def cdf(at: Floats) -> Floats:
        each = zip(at[..., None], centres, spreads, strict=True)
        return np.array([special.ndtr((x - c) / s).mean(axis=-1) for x, c, s in each])

    guess = centres.mean(axis=-1) + np.hypot(centres.std(axis=-1), spreads[..., 0]) * PROBITS
    mean = special.softmax(ratios, axis=1).mean(axis=0)
    logits = inverted(cdf, guess, np.ones(count, bool))
    return logits, LogisticNormal(location, factor), mean, logs, entropy


def _sobol(dimensions: int, log_count: int) -> Floats:
    """Evenly spread points in the unit cube, the same on every call."""
    points = stats.qmc.Sobol(dimensions, scramble=False).random_base2(log_count)
    return points + 0.5 / len(points)


_FAMILIES = {
    "dirichlet": _dirichlet,
    "generalised": _generalised,
    "mixture": _mixture,
    "logistic-normal": _logistic_normal,
}
