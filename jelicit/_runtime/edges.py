"""The way from the host into JAX: float64 with no global switch, outside any caller's trace."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp

from jelicit._core.errors import JelicitError
from jelicit._core.tracing import is_traced


def in_float64[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Run `function` at once, in float64, even inside a user's `jit`. Both hold for one thread."""

    @functools.wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        with jax.enable_x64(True), jax.core.eval_context():  # pyright: ignore[reportAttributeAccessIssue]
            return function(*args, **kwargs)

    return wrapper


def edge[**P, R](instead: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """`in_float64`, for a public function that needs values. `instead` names its traceable form."""

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        run = in_float64(function)

        @functools.wraps(function)
        def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
            try:
                return run(*args, **kwargs)
            except Exception:
                # Looking only now spares every good call a walk through its lists.
                if not is_traced(args, kwargs):
                    raise
            raise JelicitError(
                "This call works on the host, so it cannot take values that `jit`, `vmap` or "
                f"`grad` is tracing; use {instead}."
            )

        return wrapper

    return decorate


def require_float64(*arrays: jax.typing.ArrayLike) -> None:
    """Refuse, while tracing, to run a core in a precision that gives wrong answers."""
    if any(jnp.result_type(array, float) != jnp.float64 for array in arrays):
        raise JelicitError(
            "This function needs float64; call it inside `with jax.enable_x64(True):`, or set "
            "JAX_ENABLE_X64=1, and pass float64 arrays."
        )
