"""The least-squares solver behind every fit.

Problems queue for a fixed number of lanes. Each trip of the loop takes one step in every lane,
and a lane that finishes takes the next problem. A hard problem therefore holds up only its own
lane, where under a plain `vmap` it would hold up the batch. `vmap` joins the same queue.

The batch is the last axis of every array here, which is the layout that XLA vectorises.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax
from jax.custom_batching import custom_vmap
from jax.typing import ArrayLike

from jelicit._numerics.levenberg import LevenbergMarquardt, levenberg_marquardt
from jelicit._numerics.small import diagonal_matrix, solve_positive, total
from jelicit._runtime.devices import device
from jelicit._runtime.edges import require_float64

Residual = Callable[[Array, Any], Array]
Optimizer = optax.GradientTransformation

_DEFAULT = levenberg_marquardt()
_MAX_STEPS = 300
_MAX_FIRST_ORDER_STEPS = 5000
_RELATIVE_TOLERANCE = 1e-10
_LAST_TOLERANCE = 1e-4


class Solution(NamedTuple):
    """The best of all starts. `steps` counts the evaluations that they took together."""

    params: Array
    ssq: Array
    converged: Array
    steps: Array


class _Problems(NamedTuple):
    starts: Array
    units: Array
    data: Any
    scale: Array
    good_enough: Array


class _Lanes(NamedTuple):
    problem: Array
    start: Array
    steps: Array
    frame: Array
    inputs: Any
    params: Array
    state: Any


def least_squares(
    residual: Residual,
    starts: Array,
    data: Any,
    *,
    units: ArrayLike = 1.0,
    scale: ArrayLike = 1e-2,
    good_enough: ArrayLike = 0.0,
    optimizer: Optimizer | None = None,
) -> Solution:
    """Minimise the sum of squares of `residual(params, data)`, for each of N problems.

    The solution is differentiable in `data`, by the implicit function theorem.

    Parameters
    ----------
    residual : callable
        Maps parameters (P, ...) and data to residuals (M, ...), with or without a last batch
        axis.
    starts : Array, shape (S, P, N)
        Tried in turn. Those holding NaN are passed over.
    data : pytree of float arrays, each of shape (..., N)
    units : array_like, shape (S, P, N)
        A moderate change in each parameter, near each start.
    scale : array_like, shape (N,)
        A sum of squares that would matter. The search stops within 1e-10 of it.
    good_enough : array_like, shape (N,)
        A local minimum this low is known to be global, so no more starts are tried.
    optimizer : optax.GradientTransformation, optional
        Levenberg–Marquardt by default.
    """
    require_float64(starts)
    starts, units = lax.stop_gradient(jnp.broadcast_arrays(starts, units))
    scale, good_enough, _ = lax.stop_gradient(
        jnp.broadcast_arrays(scale, good_enough, starts[0, 0])
    )
    # A problem with no start at all is given up at once.
    good_enough = jnp.where(jnp.isnan(starts[:, 0]).all(axis=0), jnp.inf, good_enough)
    problems = _Problems(starts, units, data, scale, good_enough)
    params, ssq, converged, steps = _solve(residual, optimizer or _DEFAULT, problems)
    return Solution(params, ssq, converged > 0, steps.astype(jnp.int32))


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _solve(residual: Residual, optimizer: Optimizer, problems: _Problems) -> Solution:
    @custom_vmap
    def run(problems: _Problems) -> Solution:
        return _run_queue(residual, optimizer, problems)

    @run.def_vmap
    def join_queue(size: int, batched: Any, problems: _Problems) -> tuple[Solution, Solution]:
        def merge(array: Array, is_batched: bool) -> Array:
            array = array if is_batched else jnp.broadcast_to(array, (size, *array.shape))
            return jnp.moveaxis(array, 0, -2).reshape(*array.shape[1:-1], -1)

        def split(array: Array) -> Array:
            return jnp.moveaxis(array.reshape(*array.shape[:-1], size, -1), -2, 0)

        solution = run(jax.tree.map(merge, problems, batched[0]))
        return jax.tree.map(split, solution), jax.tree.map(lambda _: True, solution)

    return run(problems)


@_solve.defjvp
def _solve_jvp(
    residual: Residual, optimizer: Optimizer, primals: tuple[_Problems], tangents: tuple[_Problems]
) -> tuple[Solution, Solution]:
    solution, data = _solve(residual, optimizer, *primals), primals[0].data
    found = jnp.isfinite(solution.ssq)
    params = jnp.where(found, solution.params, 1.0)

    def loss_and_gradient(params: Array, data: Any) -> tuple[Array, ...]:
        return _loss_and_derivatives(residual, params, data)[:2]

    hessian = _linearise(lambda params: loss_and_gradient(params, data)[1], params)[1]
    # The ridge makes the solution insensitive along a plateau, rather than undefined.
    hessian = jnp.where(found, hessian, 0.0)
    ridge = 1e-12 * primals[0].scale / primals[0].units[0] ** 2
    hessian += diagonal_matrix(jnp.where(found, ridge, 1.0))
    _, (d_ssq, d_gradient) = jax.jvp(
        functools.partial(loss_and_gradient, params), (data,), (tangents[0].data,)
    )
    d_params = -solve_positive(hessian, d_gradient)
    zero = jnp.zeros_like(solution.ssq)
    return solution, Solution(d_params, d_ssq, zero, zero)


def _linearise(function: Callable[[Array], Array], params: Array) -> tuple[Array, Array]:
    """A function's value (M, N) and Jacobian (M, P, N), from one evaluation."""
    value, linear = jax.linearize(function, params)
    basis = diagonal_matrix(jnp.ones_like(params))
    if len(params) > 4:
        return value, jax.vmap(linear, out_axes=1)(basis)
    return value, jnp.stack([linear(direction) for direction in basis], axis=1)


def _loss_and_derivatives(residual: Residual, params: Array, data: Any) -> tuple[Array, ...]:
    errors, jacobian = _linearise(lambda params: residual(params, data), params)
    return total(errors * errors), 2 * total(jacobian * errors[:, None]), jacobian


def _stepper(residual: Residual, optimizer: Optimizer) -> tuple[Callable[..., Any], ...]:
    """`init` and `step` across lanes. The state is (Levenberg–Marquardt's, the optimiser's).

    With another optimiser, Levenberg–Marquardt only watches, to tell when to stop.
    """
    if isinstance(optimizer, LevenbergMarquardt):

        def step(params: Array, state: Any, data: Any) -> tuple[Array, Any]:
            value, gradient, jacobian = _computed_once(
                functools.partial(_loss_and_derivatives, residual), params, data
            )
            update, model = optimizer.update(
                gradient, state[0], params, value=value, jacobian=jacobian
            )
            return params + jnp.asarray(update), (model, ())

        return lambda params: (optimizer.init(params), ()), step

    other = optax.with_extra_args_support(optimizer)

    def update_one(params: Array, state: Any, data: Any, value: Array, gradient: Array) -> Any:
        def loss(params: Array) -> Array:
            return total(residual(params, data) ** 2)

        return other.update(gradient, state, params, value=value, grad=gradient, value_fn=loss)

    def watched_step(params: Array, state: Any, data: Any) -> tuple[Array, Any]:
        value, gradient, jacobian = _loss_and_derivatives(residual, params, data)
        fresh = _DEFAULT.init(params)
        model: Any = _DEFAULT.update(gradient, fresh, params, value=value, jacobian=jacobian)[1]
        model = _select(model.value <= state[0].value, model, state[0])
        update, inner = jax.vmap(update_one, -1, -1)(params, state[1], data, value, gradient)
        return params + update, (model, inner)

    init = jax.vmap(other.init, -1, -1)
    return lambda params: (_DEFAULT.init(params), init(params)), watched_step


def _computed_once(function: Callable[..., Any], first: jax.Array, *rest: Any) -> Any:
    """`function(first, *rest)`, which XLA may not repeat inside each consumer of the result.

    It takes divisions and exponentials for cheap, and would. Only a branch is sure to stop it; the
    other branch, for a `first` that is all NaN, gives NaN.
    """
    function = jax.jit(function)  # so that it is traced once
    shapes = jax.eval_shape(function, first, *rest)
    return jax.lax.cond(
        jnp.isnan(first).all(),
        lambda: jax.tree.map(lambda leaf: jnp.full(leaf.shape, jnp.nan, leaf.dtype), shapes),
        lambda: function(first, *rest),
    )


def _select(condition: Array, chosen: Any, otherwise: Any) -> Any:
    return jax.tree.map(functools.partial(jnp.where, condition), chosen, otherwise)


def _run_queue(residual: Residual, optimizer: Optimizer, problems: _Problems) -> Solution:
    starts, units, *inputs = problems
    n_starts, n_params, size = starts.shape

    def placed(offsets: Array, frame: Array) -> Array:
        return frame[:n_params] + frame[n_params:] * offsets

    init, step = _stepper(lambda offsets, on: residual(placed(offsets, on[0]), on[1]), optimizer)
    is_lm = isinstance(optimizer, LevenbergMarquardt)
    max_steps = _MAX_STEPS if is_lm else _MAX_FIRST_ORDER_STEPS
    # Padding at the end of a chunk has no start, and never enters the queue.
    end = jnp.max(jnp.where(jnp.isnan(starts[:, 0]).all(axis=0), 0, jnp.arange(size) + 1))
    frames = jnp.moveaxis(jnp.concatenate([starts, units], axis=1), 1, 0).reshape(2 * n_params, -1)

    def load(problem: Array, start: Array) -> _Lanes:
        loaded = jax.tree.map(lambda array: jnp.take(array, problem, -1, mode="clip"), inputs)
        frame = jnp.take(frames, start * size + problem, -1, mode="clip")
        params = jnp.zeros_like(frame[:n_params])
        return _Lanes(problem, start, jnp.zeros_like(start), frame, loaded, params, init(params))

    def trip(carry: tuple[_Lanes, Array, Array]) -> tuple[_Lanes, Array, Array]:
        lanes, waiting, results = carry
        data, scale, good_enough = lanes.inputs
        params, state = step(lanes.params, lanes.state, (lanes.frame, data))
        model, steps = state[0], lanes.steps + 1
        # A valley that runs on for ever is followed until the gain is negligible.
        tolerance = jnp.where(steps < max_steps, _RELATIVE_TOLERANCE, _LAST_TOLERANCE)
        converged = model.predicted <= tolerance * (scale + model.value)
        converged &= jnp.isfinite(model.value)
        lost = ~jnp.isfinite(model.value + model.predicted)
        done = (converged | lost | (steps >= max_steps)) & (lanes.problem < end)

        # A last short step is safe to take unchecked, and doubles the digits.
        polish = converged & (jnp.abs(model.step).max(axis=0) < 1e-3)
        best = placed(jnp.where(polish, model.params + model.step, model.params), lanes.frame)
        ssq = jnp.where(polish, jnp.maximum(model.value - model.predicted, 0.0), model.value)
        row = jnp.where(done, lanes.start * size + lanes.problem, n_starts * size)
        report = jnp.concatenate([best, jnp.stack([ssq, converged, steps])])
        results = results.at[row].set(report.T, mode="drop")

        settled = converged & (ssq <= good_enough)
        retry = done & ~settled & (lanes.start + 1 < n_starts) & (good_enough < jnp.inf)
        free = done & ~retry
        places = jnp.cumsum(free, dtype=waiting.dtype)
        problem = jnp.where(free, waiting + places - 1, lanes.problem)
        fresh = load(problem, jnp.where(free, 0, lanes.start + retry))
        kept = _select(done, (fresh.steps, fresh.params, fresh.state), (steps, params, state))
        lanes = fresh._replace(steps=kept[0], params=kept[1], state=kept[2])
        return lanes, waiting + places[-1], results

    first = jnp.arange(min(size, device().solver_lanes(size)), dtype=jnp.int32)
    untried = jnp.tile(jnp.array([jnp.nan] * n_params + [jnp.inf, 0, 0]), (n_starts * size, 1))
    carry = (load(first, jnp.zeros_like(first)), jnp.int32(len(first)), untried)
    results = lax.while_loop(lambda carry: (carry[0].problem < end).any(), trip, carry)[2]

    results = jnp.moveaxis(results.reshape(n_starts, size, -1), 1, 2)
    best = results[0]
    for result in results[1:]:
        # A start must win by more than the tolerance, or rounding would choose among equals.
        margin = 10 * _RELATIVE_TOLERANCE * (problems.scale + result[-3])
        margin = jnp.where(result[-2] > best[-2], -margin, margin)
        best = jnp.where(result[-3] + margin < best[-3], result, best)
    return Solution(best[:-3], best[-3], best[-2], total(results[:, -1]))
