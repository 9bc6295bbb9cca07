"""Steps II to V of Zapata-Vázquez et al. (2014) in sequence. Pure cores; leading axes are a batch.

`elicit` takes them all. The edges and the studies compile its stages apart, so that a change
of rule does not compile the beta fits again.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jelicit._core.errors import JelicitError
from jelicit._core.tracing import Numbers, namespace
from jelicit._judgements.screen import Screened, screen
from jelicit._judgements.status import Status
from jelicit._numerics.solver import Optimizer
from jelicit.dirichlet._adequacy import Adequacy, Misfit, misfit_of, prior_test, verdict_code
from jelicit.dirichlet._compromise import RULES, Marginals, adjust_marginals, compromise_n
from jelicit.dirichlet._dirichlet import Dirichlet
from jelicit.dirichlet._search import fit_joint, search_n
from jelicit.univariate import fit_family

SEARCHES = {"judgements": search_n, "joint": fit_joint}
MAX_JOINT_CATEGORIES = 30
# An edge compiles each stage through this, so that both tests share one program.
Stage = Callable[[Callable[..., Any]], Callable[..., Any]]


class Reconciled(NamedTuple):
    """The adjusted marginals, n by closed-form rule and as "stated", and any Dirichlet's misfit."""

    marginals: Marginals
    n: dict[str, Numbers]
    misfit: Misfit


class Elicitation(NamedTuple):
    """What `elicit` finds. `verdict` is a `Verdict`; a `status` other than OK leaves NaN.

    The p-value in `test` is the prior's, and `family_p_value` is for any Dirichlet.
    """

    prior: Dirichlet
    n: Array
    marginals: Marginals
    test: Adequacy
    verdict: Array
    status: Array
    family_p_value: Array


def elicit(
    values: ArrayLike | Screened,
    probs: ArrayLike | None = None,
    n: str | ArrayLike = "opt",
    *,
    adjust_means: ArrayLike = True,
    imprecision: ArrayLike = 0.05,
    level: ArrayLike = 0.05,
    loss: str | None = None,
    optimizer: Optimizer | None = None,
) -> Elicitation:
    """From judgements of shape (..., k, m) to a Dirichlet and its verdict, in one pure call.

    The arguments are those of `fit_dirichlet`. For weights or a rounding unit, give the result of
    `screen` in place of `values` and `probs`; it brings its loss. A rule's name, `loss` and
    `optimizer` are static.

    Examples
    --------
    >>> quartiles = [[0.50, 0.55, 0.60], [0.22, 0.30, 0.35], [0.11, 0.15, 0.20]]
    >>> with jax.enable_x64(True):
    ...     print(elicit(quartiles, [0.25, 0.5, 0.75]).prior)
    Dirichlet([16.62, 8.962, 4.798])
    """
    if not isinstance(values, Screened):
        values = screen(jnp.asarray(values), jnp.asarray(probs), loss=loss or "tails")
    elif loss not in (None, values.loss):
        raise JelicitError(f"These judgements were screened for another loss; screen for {loss!r}.")
    rule, stated = read_rule(n, values.status.shape[-1]), jnp.nan if isinstance(n, str) else n
    options = jnp.asarray(stated, float), imprecision, adjust_means, level
    return _elicit(rule, optimizer, values, *options)


@jax.jit(static_argnums=(0, 1))
def _elicit(
    rule: str, optimizer: Optimizer | None, judgements: Screened, *options: ArrayLike
) -> Elicitation:
    stated, imprecision, adjust_means, level = options
    betas = fit_family("beta", judgements, optimizer=optimizer)
    found = reconcile(judgements, betas.params, stated, imprecision, adjust_means)
    size, concentration = choose(rule, found, search(rule, optimizer, judgements, found))
    status = first_fault(betas.status)
    status = jnp.where((status == Status.OK) & ~(size > 0), int(Status.NOT_CONVERGED), status)
    concentration += jnp.where(status == Status.OK, 0.0, jnp.nan)[..., None]
    p_value = judge(judgements, concentration, found, imprecision, level)[0]
    verdict = verdict_code(found.marginals.mean_sum, p_value, level)
    prior, family = Dirichlet(concentration), found.misfit.test
    test = family._replace(p_value=p_value)
    return Elicitation(prior, prior.n, found.marginals, test, verdict, status, family.p_value)


def _as_it_is(function: Callable[..., Any]) -> Callable[..., Any]:
    return function


def reconcile(
    judgements: Screened,
    shapes: Numbers,
    stated: ArrayLike = jnp.nan,
    imprecision: ArrayLike = 0.05,
    adjust_means: ArrayLike = True,
    stage: Stage = _as_it_is,
) -> Reconciled:
    """Step III, the closed forms of step IV, and the test. `stated` is an n, or NaN for none."""
    marginals, n, mean = stage(_closed_forms)(shapes, stated, adjust_means)
    misfit = stage(misfit_of)(judgements, mean, n["opt"], imprecision, False)
    return Reconciled(marginals, n, misfit)


def _closed_forms(shapes: Array, stated: ArrayLike, adjust_means: ArrayLike) -> tuple[Any, ...]:
    marginals = adjust_marginals(shapes[..., 0], shapes[..., 1], adjust_means)
    n = compromise_n(marginals) | {"stated": stated + 0 * marginals.mean_sum}
    return marginals, n, marginals.mean / marginals.mean.sum(axis=-1, keepdims=True)


def judge(
    judgements: Screened,
    concentration: Numbers,
    found: Reconciled,
    imprecision: ArrayLike,
    level: ArrayLike,
    stage: Stage = _as_it_is,
) -> tuple[Array, Array]:
    """Step V: the p-value of the Dirichlet that was chosen, and the `Cause` of its misfit."""
    n = concentration.sum(axis=-1)
    held = stage(misfit_of)(judgements, concentration / n[..., None], n, imprecision, True)
    return stage(prior_test)(found.misfit, held, found.marginals.mean_sum, level)


def search(
    rule: str, optimizer: Optimizer | None, judgements: Screened, found: Reconciled
) -> Array | None:
    """The parameters of a rule that fits all the judgements; None for any other rule."""
    core = SEARCHES.get(rule)
    return None if core is None else core(judgements, found.marginals, optimizer).params


def choose(rule: str, found: Reconciled, searched: Numbers) -> tuple[Numbers, Numbers]:
    """The n and the concentration under a rule, from NumPy or JAX arrays."""
    n = searched.sum(axis=-1) if rule in SEARCHES else found.n[rule]
    return n, searched if rule == "joint" else n[..., None] * found.marginals.mean


def first_fault(status: Numbers) -> Numbers:
    """A set's status: that of the first category to fail, along the last axis."""
    first = (status == Status.OK).argmin(axis=-1)[..., None]
    return namespace(status).take_along_axis(status, first, axis=-1)[..., 0]


def read_rule(n: object, categories: int) -> str:
    """The name of a rule, checked; or "stated" for a number."""
    if not isinstance(n, str):
        return "stated"
    if n not in (names := (*RULES, *SEARCHES)):
        raise JelicitError(f"There is no rule {n!r} for n; give a number or {', '.join(names)}.")
    if n == "joint" and categories > MAX_JOINT_CATEGORIES:
        limit = f"The joint fit takes up to {MAX_JOINT_CATEGORIES} categories"
        raise JelicitError(f"{limit}; use the rule 'judgements'.")
    return n
