"""One formula for two libraries: NumPy and SciPy on the host, JAX under `jit`, `vmap` and `grad`.

A formula takes its library from its arguments, so that on the host it compiles nothing.
"""

import zlib
from collections.abc import Callable, Sequence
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


def float_info(xp: Any) -> Any:
    """The limits of the floats in use. JAX's `finfo(float)` is float64's, even in float32."""
    return xp.finfo(xp.result_type(float))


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
    """Random numbers: JAX's from a key or a JAX integer, and NumPy's from any other seed.

    They depend on `identity` too, which is arrays and names. Two priors that share a seed would
    otherwise rise and fall together.
    """

    def __init__(self, seed: Seed, identity: Sequence[Any] = ()) -> None:
        self.rng = np.random.default_rng(None if isinstance(seed, Array) else seed)
        self._key = _as_key(seed) if isinstance(seed, Array) else None
        if identity and (self._key is not None or is_traced(identity)):
            self._key = jax.random.fold_in(self._current_key(), _fingerprint(identity, jnp))
        elif identity:
            entropy = [*self.rng.integers(2**32, size=4), _fingerprint(identity, np)]
            self.rng = np.random.default_rng(entropy)

    def _current_key(self) -> Array:
        return jax.random.key(self.rng.integers(2**31)) if self._key is None else self._key

    def uniform(self, shape: Shape) -> Numbers:
        if self._key is None:
            return self.rng.random(shape)
        return self._draw(jax.random.uniform, shape, minval=float_info(jnp).eps / 2)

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
        self._key, key = jax.random.split(self._current_key())
        return as_numbers(sampler(key, *args, **options), "The draws")


def _fingerprint(parts: Sequence[Any], xp: Any) -> Numbers:
    """A hash of 32 bits. Under a key it reads numbers in JAX's precision, traced or not."""
    names = "\n".join(part for part in parts if isinstance(part, str))
    arrays = [part for part in parts if not isinstance(part, str)]
    if not is_traced(arrays):  # NumPy computes the same, and compiles nothing
        xp, real = np, np.dtype(jnp.result_type(float) if xp is jnp else float)
    else:
        arrays, real = jax.lax.stop_gradient(arrays), float
    with np.errstate(over="ignore"):
        numbers = xp.concatenate([xp.ravel(xp.asarray(array, real)) for array in arrays])
    words = xp.where(numbers == numbers, numbers, 0).view(np.uint32)
    words += xp.arange(len(words), dtype=np.uint32) * np.uint32(0x9E3779B9)
    for factor in (0x85EBCA6B, 0xC2B2AE35, 1):  # MurmurHash3's finaliser
        words = (words ^ words >> 15) * np.uint32(factor)
    return words.sum(dtype=np.uint32) ^ np.uint32(zlib.crc32(names.encode(errors="replace")))
