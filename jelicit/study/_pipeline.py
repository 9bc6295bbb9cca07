"""Simulate, fit and choose n for a chunk of replicates, as pure cores.

A replicate is a panel of experts, usually of one. Each stage takes what a cell's replicates share
and then their own arrays, whose first axis is the one that is split among devices.
"""

import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jelicit._core.tracing import Numbers
from jelicit._judgements.screen import Loss, Screened, screen
from jelicit.dirichlet import verdict_code
from jelicit.dirichlet.cores import Reconciled, choose, judge, reconcile, search
from jelicit.study._distortions import Distortion, misjudge, normal_count, tidy
from jelicit.univariate import fit_family

# Each use of chance has a stream of its own, so that one cannot disturb another.
_OWN, _SHARED, DATA = range(3)


class Questions(NamedTuple):
    """What is asked, and how the answers are read."""

    probs: Numbers
    rounding: Numbers
    imprecision: Numbers
    level: Numbers
    loss: Loss


class Answered(NamedTuple):
    """Each expert's judgements, and what steps II to IV make of them."""

    judgements: Screened
    found: Reconciled


def replicate_keys(seed: Array, stream: int, index: Array) -> Array:
    key = jax.random.fold_in(jax.random.wrap_key_data(seed, impl="threefry2x32"), stream)
    return jax.vmap(jax.random.fold_in, (None, 0))(key, index.astype(jnp.uint32))


def standard_normals(keys: Array, *shape: int) -> Array:
    """Shape (*shape, replicates). A longer first axis keeps the earlier values."""
    return jax.vmap(lambda key: jax.random.normal(key, shape), out_axes=-1)(keys)


def simulate(
    panel: int,
    distortions: tuple[Distortion, ...],
    cell: tuple[Array, Array, Array, Mapping[str, Any]],
    index: Array,
) -> Array:
    """Judgements, shape (replicates × panel, k, m). A negative index is padding, and gives NaN."""
    seed, quantiles, probs, amounts = cell
    count, shared = normal_count(len(quantiles), len(probs)), amounts["shared"]
    normals = standard_normals(replicate_keys(seed, _OWN, index), panel, count)
    if panel > 1:
        common = standard_normals(replicate_keys(seed, _SHARED, index), count)
        normals = jnp.sqrt(1 - shared) * normals + jnp.sqrt(shared) * common
    values = misjudge(quantiles, probs, amounts, jnp.moveaxis(normals, 0, -1).reshape(count, -1))
    for distortion in distortions:
        keys = replicate_keys(seed, zlib.crc32(distortion.name.encode()), index)
        keys = jax.vmap(lambda key: _members_keys(key, panel, shared))(keys).reshape(-1)
        apply = jax.vmap(distortion.function, (0, -1, None, None), -1)
        values = apply(keys, values, probs, amounts[distortion.name]).astype(float)
    values = jnp.where(jnp.repeat(index, panel) < 0, jnp.nan, tidy(values, probs, amounts))
    return jnp.moveaxis(values, -1, 0)


def _members_keys(key: Array, panel: int, shared: Array) -> Array:
    """Two members both take the panel's key with probability `shared`, their correlation."""
    common, choice, own = jax.random.split(key, 3)
    follows = jax.random.uniform(choice, (panel,)) < jnp.sqrt(shared) * (panel > 1)
    return jnp.where(follows, common, jax.random.split(own, panel))


def fit(questions: Questions, values: Array) -> Answered:
    """What `fit_dirichlet` does, for judgements of shape (experts, k, m)."""
    judgements = screen(values, questions.probs, rounding=questions.rounding, loss=questions.loss)
    shapes = fit_family("beta", judgements).params
    return Answered(judgements, reconcile(judgements, shapes, imprecision=questions.imprecision))


def search_rule(rule: str, _: None, fits: Answered) -> Array | None:
    """The stage of a rule that fits all the judgements."""
    return search(rule, None, fits.judgements, fits.found)


def verdicts(
    rules: tuple[str, ...], questions: Questions, chunk: tuple[Answered, dict[str, Array]]
) -> Array:
    """On each rule's prior, shape (experts, rules); or, given no rules, on any Dirichlet."""
    (judgements, found), searched = chunk

    def p_value(concentration: Array) -> Array:
        return judge(judgements, concentration, found, questions.imprecision, questions.level)[0]

    priors = [choose(rule, found, searched.get(rule))[1] for rule in rules]
    p_values = jax.lax.map(p_value, jnp.stack(priors)) if rules else found.misfit.test.p_value[None]
    return verdict_code(found.marginals.mean_sum, p_values, questions.level).T
