"""One formula for two libraries: NumPy and SciPy on the host, JAX under `jit`, `vmap` and `grad`.

A formula takes its library from its arguments, so that on the host it compiles nothing.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from jelicit._core.arrays import Floats, Shape, as_rows, shapes_clash
from jelicit._core.errors import JelicitError

# A NumPy array on the host, and a JAX array under a transformation; a union would fit neither.
# Results are annotated with `Floats`, which is what they hold and return on the host.
Numbers = Any
Seed = int | np.random.Generator | np.random.SeedSequence | Array | None


def is_traced(*trees: object) -> bool:
    """Whether any array in these has no value yet."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(trees))  # pyright: ignore[reportAttributeAccessIssue]


def namespace(*arrays: object) -> Any:
    """`jax.numpy` if any of the arrays is JAX's, and otherwise `numpy`."""
    return jnp if any(isinstance(array, Array) for array in arrays) else np


def special(*arrays: object) -> Any:
    """The special functions that go with `namespace`."""
    return import_module("scipy.special" if namespace(*arrays) is np else "jax.scipy.special")


def as_numbers(data: Any, name: str) -> Floats:
    """An argument as a NumPy array or, if it is traced, as JAX's."""
    try:
        return as_rows(data, name)
    except JelicitError:
        if not is_traced(data):
            raise
    return cast(Floats, jnp.asarray(data, float))


def require(valid: Numbers, message: str) -> None:
    """Raise unless all is valid. Traced values cannot be checked, and pass."""
    if not is_traced(valid) and not np.all(valid):
        raise JelicitError(message)


def as_probs(p: ArrayLike) -> Floats:
    """Probabilities as an array, checked."""
    array = as_numbers(p, "probs")
    message = "A probability lies outside 0 to 1; give fractions, not percentages."
    require(~((array < 0) | (array > 1)), message)
    return array


def pointwise(function: Callable[[Numbers], Numbers], x: Numbers, batch: Shape) -> Numbers:
    """Apply a function of (..., q) arrays, to a scalar too."""
    if shapes_clash(x.shape[:-1], batch):
        raise JelicitError(
            f"Got points of shape {x.shape} for a batch of shape {batch}; put the points along "
            "the last axis."
        )
    with np.errstate(all="ignore"):
        return function(x) if x.ndim else function(x[None])[..., 0][()]


def as_seed(seed: Any) -> Any:
    """A JAX key as a whole number of 63 bits, for the host. Any other seed is left as it is."""
    if not isinstance(seed, Array):
        return seed
    words = np.asarray(jax.random.key_data(_as_key(seed)))
    return int(np.random.SeedSequence(words).generate_state(1, np.uint64)[0]) >> 1


def _as_key(seed: Array) -> Array:
    is_integer = not seed.ndim and jnp.issubdtype(seed.dtype, np.integer)
    return jax.random.key(seed) if is_integer else seed


class Chance:
    """Random numbers: JAX's from a key or a JAX integer, and NumPy's from any other seed."""

    def __init__(self, seed: Seed) -> None:
        self._key = _as_key(seed) if isinstance(seed, Array) else None
        self.rng = np.random.default_rng(None if isinstance(seed, Array) else seed)

    def uniform(self, shape: Shape) -> Numbers:
        if self._key is None:
            return self.rng.random(shape)
        return self._draw(jax.random.uniform, shape, minval=jnp.finfo(float).eps / 2)

    def log_gamma(self, shapes: Numbers, shape: Shape) -> Numbers:
        """Logs of gamma draws. The draws of a small shape would underflow."""
        if self._key is not None or is_traced(shapes):
            return self._draw(jax.random.loggamma, shapes, shape)
        boosted = self.rng.standard_gamma(shapes + 1, shape)
        return np.log(boosted) - self.rng.standard_exponential(shape) / shapes

    def multinomial(self, total: int, proportions: Numbers) -> Numbers:
        if self._key is not None or is_traced(proportions):
            return self._draw(jax.random.multinomial, total, proportions)
        return self.rng.multinomial(total, proportions)

    def _draw(self, sampler: Callable[..., Array], *args: object, **options: object) -> Numbers:
        key = jax.random.key(self.rng.integers(2**31)) if self._key is None else self._key
        self._key, key = jax.random.split(key)
        return as_numbers(sampler(key, *args, **options), "The draws")
