"""How near each rule's Dirichlet comes to the true belief, as pure cores.

Arrays have shape (k, rules, replicates), or lack the first axis.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.special import digamma

from jelicit._core.tracing import Numbers
from jelicit._numerics.beta import beta_cdf
from jelicit._numerics.small import total
from jelicit._numerics.special import normal_cdf
from jelicit._numerics.stirling import log_gamma
from jelicit.dirichlet import Verdict
from jelicit.dirichlet.cores import choose
from jelicit.study._beliefs import Belief, Sticks
from jelicit.study._pipeline import DATA, Answered, replicate_keys, standard_normals
from jelicit.study.result import Score

VERDICT_RATES = {f"{x.name.lower()}_rate": x for x in Verdict if x != Verdict.FAILED}


class Scoring(NamedTuple):
    seed: Numbers
    belief: Belief
    interval: Numbers
    sample_size: Numbers


def catalogue(categories: int, conjugate: bool, interval: float) -> dict[str, Score]:
    """The scores that are defined. A `conjugate` belief is a Dirichlet or a generalised one."""
    scores = {
        "log_n_bias": Score("Bias of log n"),
        "log_n_rmse": Score("RMSE of log n"),
        **{f"mean_bias_{i}": Score(f"Bias of mean {i}") for i in range(1, categories + 1)},
        "mean_rmse": Score("RMSE of the means"),
        "kl": Score("KL divergence from the true belief"),
        "hellinger": Score("Hellinger distance to the true belief"),
        "coverage": Score("Coverage of the prior's intervals", interval),
        "posterior_rmse": Score("RMSE of the posterior means"),
        "posterior_kl": Score("KL divergence from the true posterior"),
        "posterior_coverage": Score("Coverage of the posterior's intervals", interval),
        **{
            n: Score(f"Share of verdicts: {x.name.lower()}", None) for n, x in VERDICT_RATES.items()
        },
        "failure_rate": Score("Share of experts who could not be fitted"),
    }
    undefined = () if conjugate else ("hellinger", "posterior_kl")
    return {name: score for name, score in scores.items() if name not in undefined}


def score(
    rules: tuple[str, ...],
    names: tuple[str, ...],
    scoring: Scoring,
    chunk: tuple[Array, Answered, dict[str, Array], Array | None],
) -> Array:
    """Values of shape (1, scores, rules, replicates), with squares for a root mean square.

    A panel is scored by the logarithmic pool of the members who could be fitted.
    """
    index, fits, searched, verdicts = chunk
    belief = scoring.belief

    def by_member(array: Array) -> Array:
        return jnp.moveaxis(array.reshape(*array.shape[:-1], len(index), -1), -1, 0)

    each = [choose(rule, fits.found, searched.get(rule))[1].T for rule in rules]
    members = by_member(jnp.stack(each, axis=1))
    fitted = jnp.isfinite(total(members.swapaxes(0, 1)))
    count = total(1.0 * fitted)
    pooled = total(jnp.where(fitted[:, None], members, 0.0)) / count
    # A harmless stand-in for a failure keeps the special functions on their quick path.
    d = jnp.where(count > 0, pooled, 50.0)
    n = total(d)

    normals = standard_normals(replicate_keys(scoring.seed, DATA, index), 2 * len(d) - 1)
    proportions = belief.joint.draw(normals[: len(d)])
    counts = multinomial(scoring.sample_size, proportions, normal_cdf(normals[len(d) :]))
    proportions, counts = proportions[:, None], counts[:, None]
    after, n_after = d + counts, n + scoring.sample_size

    def coverage(d: Array, n: Array) -> Array:
        cdf = beta_cdf(d, jnp.maximum(n - d, 1e-16 * n), proportions, 1 - proportions)
        return total(1.0 * (jnp.abs(2 * cdf - 1) <= scoring.interval)) / len(d)

    error, log_error = d / n - belief.mean[:, None, None], jnp.log(n) - belief.log_n
    cross_entropy = total(log_gamma(d) - (d - 1) * belief.expected_logs[:, None, None])
    values = {
        "log_n_bias": log_error,
        "log_n_rmse": log_error**2,
        **{f"mean_bias_{i}": row for i, row in enumerate(error, start=1)},
        "mean_rmse": total(error**2) / len(d),
        "kl": jnp.maximum(cross_entropy - log_gamma(n) - belief.entropy, 0.0),
        "coverage": coverage(d, n),
        "posterior_rmse": total((after / n_after - proportions) ** 2) / len(d),
        "posterior_coverage": coverage(after, n_after),
    }
    if verdicts is not None:
        for name, code in VERDICT_RATES.items():
            values[name] = total(1.0 * fitted * (by_member(verdicts.T) == code)) / count
    if isinstance(belief.joint, Sticks) and len(belief.joint.alpha) == 1:
        values |= _conjugate_scores(belief.joint, d, counts)
    values = {name: jnp.where(count > 0, value, jnp.nan) for name, value in values.items()}
    values["failure_rate"] = jnp.where(index < 0, jnp.nan, 1 - count / len(members))
    return jnp.stack([values[name] for name in names])[None]


def _conjugate_scores(truth: Sticks, d: Array, counts: Array) -> dict[str, Array]:
    """A Dirichlet is a generalised one in any order, so both are products of betas."""

    def by_turn(amounts: Array) -> list[Array]:
        """What each turn takes, what it leaves, and their sum, each of shape (k − 1, ...)."""
        amounts = amounts[truth.order]
        available = lax.cumsum(amounts, reverse=True)
        return [amounts[:-1], available[1:], available[:-1]]

    def signed(terms: list[Array]) -> Array:
        return (terms[0] + terms[1] - terms[2]).sum(axis=0)

    def overlap(true: Array, ours: Array) -> Array:
        return log_gamma((true + ours) / 2) - (log_gamma(true) + log_gamma(ours)) / 2

    def excess(true: Array, ours: Array, data: Array) -> Array:
        tangent = log_gamma(true + data) + (ours - true) * digamma(true + data)
        return log_gamma(ours + data) - tangent

    alpha, beta = (shapes[0, :, None, None] for shapes in (truth.alpha, truth.beta))
    true, ours = [alpha, beta, alpha + beta], by_turn(d)
    log_overlap = signed(list(map(overlap, true, ours)))
    return {
        "hellinger": jnp.sqrt(jnp.maximum(-jnp.expm1(log_overlap), 0.0)),
        "posterior_kl": jnp.maximum(signed(list(map(excess, true, ours, by_turn(counts)))), 0.0),
    }


def multinomial(size: Array, proportions: Array, uniforms: Array) -> Array:
    """Counts (k, N) from proportions (k, N) and uniforms (k − 1, N), one binomial at a time."""
    remaining = lax.cumsum(proportions, reverse=True)[:-1]
    shares = jnp.where(remaining > 0, proportions[:-1] / remaining, 0.0)

    def take(left: Array, turn: tuple[Array, Array]) -> tuple[Array, Array]:
        taken = _binomial_quantile(left, *turn)
        return left - taken, taken

    left, counts = lax.scan(take, jnp.full(uniforms.shape[1], size, float), (shares, uniforms))
    return jnp.concatenate([counts, left[None]])


def _binomial_quantile(size: Array, share: Array, uniform: Array) -> Array:
    """Add up the probabilities from far below the mean. Every lane takes about √size steps."""
    flip = share > 0.5
    p = jnp.maximum(jnp.where(flip, 1 - share, share), 1e-300)
    uniform = jnp.where(flip, 1 - uniform, uniform)
    reach = 7 * jnp.sqrt(size * p * (1 - p))
    first = jnp.maximum(jnp.floor(size * p - reach), 0.0)
    last = jnp.minimum(size * p + reach + 20, size)
    ways = log_gamma(size + 1) - log_gamma(first + 1) - log_gamma(size - first + 1)
    mass = jnp.exp(ways + first * jnp.log(p) + (size - first) * jnp.log1p(-p))

    def short(state: tuple[Array, ...]) -> Array:
        return (state[2] > 0) & (state[0] < last)

    def step(state: tuple[Array, ...]) -> tuple[Array, ...]:
        count, mass, rest = state
        mass = mass * (size - count) * p / ((count + 1) * (1 - p))
        return count + short(state), mass, rest - mass

    count = lax.while_loop(lambda s: short(s).any(), step, (first, mass, uniform - mass))[0]
    return jnp.where(flip, size - count, count)
