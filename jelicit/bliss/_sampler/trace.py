"""A stretch of one chain, thinned and with the heights solved for where it runs."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jelicit._core.tracing import Numbers
from jelicit.bliss._model.correction import Values, constants
from jelicit.bliss._model.design import Design
from jelicit.bliss._model.evidence import (
    build_gram,
    corrected,
    given_intervals,
    height_precision,
    normal_equations,
)
from jelicit.bliss._model.small_matrices import solve_bordered
from jelicit.bliss._sampler.kernel import Chain, iterate, rung_of, with_row
from jelicit.bliss._sampler.plans import Plan


class Trace(NamedTuple):
    """What is recorded of each draw, on the unit scale."""

    ends: Numbers
    active: Numbers
    tau: Numbers
    mean_height: Numbers  # given the intervals
    scatter: Numbers  # a draw of the heights about that mean, in units of σ
    residual: Numbers  # the sum of squares that σ² is drawn from
    least_residual: Numbers  # the same with no prior on the heights; if `exact`, at the draw
    acceptance_rate: Numbers
    n_steps: Numbers
    exact: Values | None = None  # of a corrected design, in place of the surrogate's draws

    def select(self, draws: slice) -> "Trace":
        """Some of the draws of (chain, draw, ...) arrays."""
        return jax.tree.map(lambda field: field[:, draws], self)

    @staticmethod
    def join(traces: list["Trace"], axis: int = 1) -> "Trace":
        """Consecutive traces as one."""
        return jax.tree.map(lambda *fields: np.concatenate(fields, axis=axis), *traces)


def advance(
    plan: Plan, design: Design, chain: Chain, draws: Array, thin: Array
) -> tuple[Chain, Trace]:
    """Up to a block of draws, each after `thin` iterations, and then padding. This is pure."""

    def draw(index: Array, carry: tuple[Chain, Trace]) -> tuple[Chain, Trace]:
        chain = jax.lax.fori_loop(0, thin, lambda _, old: iterate(plan, design, old), carry[0])
        return chain, with_row(carry[1], index, _record(design, chain))

    shapes = jax.eval_shape(_record, design, chain)
    empty = jax.tree.map(lambda leaf: jnp.zeros((plan.block, *leaf.shape), leaf.dtype), shapes)
    return jax.lax.fori_loop(0, draws, draw, (chain, empty))


def blocks(plan: Plan, draws: int, thin: int) -> list[int]:
    """The draws of each call of `advance`, in a longer stretch."""
    size = max(plan.block // thin, 1)
    return [min(size, draws - done) for done in range(0, draws, size)]


@jax.jit
def _record(design: Design, chain: Chain) -> Trace:
    ends, active, log_tau = rung_of(chain.ladder, 0)
    gram, tau = build_gram(design, ends), jnp.exp(log_tau)
    vague = 1e-9 * (2 * design.noise_shape + 1) * jnp.eye(len(active))
    precisions = jnp.stack([height_precision(design, gram, active, tau)[0], vague])
    _, residuals, roots, explained = jax.vmap(
        lambda precision: solve_bordered(normal_equations(design, gram, active, precision))
    )(precisions)
    # The next iteration splits this key in four, which takes its first four folds.
    key = jax.random.fold_in(jax.random.wrap_key_data(chain.key_data), 4)
    whitened = jnp.stack([explained[0], jax.random.normal(key, active.shape)])
    mean, scatter = (whitened[..., None] * roots[0]).sum(axis=1) * gram.scale * active
    rate, steps, _ = chain.trajectory
    trace = Trace(ends, active, tau, mean, scatter, residuals[0], residuals[1], rate, steps)
    if (correction := design.correction) is None:
        return trace
    given, _ = given_intervals(design, gram, active, tau)
    values = corrected(correction, given, chain.latent).values
    log_ratio = values.log_ratio + constants(correction, values.spreads[0])
    weights = jnp.append(values.heights, -1.0)
    equations = normal_equations(design, gram, active, vague)
    squares = (weights[:, None] * weights * equations).sum()
    squares += (values.fixed**2 * correction.has_effect).sum()
    exact = values._replace(heights=values.heights * gram.scale, log_ratio=log_ratio)
    return trace._replace(exact=exact, least_residual=squares)
