"""The one wrapper that compiles a program for an edge."""

import ctypes
import platform
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.experimental.xla_metadata import set_xla_metadata

# These settings of XLA's CPU backend change speed, never results, and any release may drop them.
# It would split some operations among its threads, and the hand-over costs more than small ones.
# It would also use half of each vector register, on processors that have AVX-512.
ONE_CORE = {
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
    "xla_cpu_prefer_vector_width": 512,
}
# Library kernels for large reductions cannot be called from inside another kernel.
ONE_KERNEL = {"xla_cpu_experimental_ynn_fusion_type": ""}


class Compiled:
    """Like `jax.jit`, for a function that is called, outside any trace, from a thread on each core.

    The first `static` arguments are static. With `one_kernel`, XLA's CPU backend emits the function
    whole; it must then take non-empty numeric arrays and hold no scatter, sort, FFT, LAPACK call or
    matrix product. It must read large arrays through `kept_apart`. Where JAX does not know a
    setting, this is plain `jax.jit`.
    """

    def __init__(
        self, function: Callable[..., Any], static: int = 0, one_kernel: bool = False
    ) -> None:
        self._function, self._static, self._one_kernel = function, static, one_kernel
        self._programs: dict[object, Callable[..., Any]] = {}
        self._lock = threading.Lock()

    def __call__(self, *args: Any) -> Any:
        static, rest = args[: self._static], args[self._static :]
        leaves, structure = jax.tree.flatten(rest)
        types = [(x.shape, x.dtype) if hasattr(x, "dtype") else type(x) for x in leaves]
        kind = static, structure, *types
        if kind not in self._programs:
            with self._lock:  # else each thread would compile a copy, and double the peak of memory
                if kind not in self._programs:
                    self._programs[kind] = self._compile(partial(self._function, *static), rest)
        return self._programs[kind](*rest)

    def _compile(self, function: Callable[..., Any], args: tuple[Any, ...]) -> Callable[..., Any]:
        release_freed_memory()
        try:
            if not self._one_kernel:
                return jax.jit(function, compiler_options=ONE_CORE).lower(*args).compile()
            kernel = jax.jit(_as_one_kernel(function), compiler_options=ONE_KERNEL)
            program = kernel.lower(*args).compile()
            return lambda *given: program(*given)[0]
        except Exception:  # a fault of the function's own is raised again here
            return jax.jit(function).lower(*args).compile()
        finally:
            release_freed_memory()


def once(value: jax.Array) -> jax.Array:
    """Keep a value in memory on a CPU, where XLA would compute it again for each of its users."""
    return jax.lax.platform_dependent(
        value, cpu=jax.lax.optimization_barrier, default=lambda same: same
    )


def kept_apart[T](read: Callable[..., T]) -> Callable[..., T]:
    """Make a look-up in a large array a call of its own on a CPU.

    XLA declines to emit one kernel if two independent operations in a loop each touch 256 KB or
    more, since it would rather run them on two cores. It does not count a call.
    """
    call = jax.jit(read)

    def on_cpu(*args: Any) -> Any:
        return set_xla_metadata(call(*args), inlineable="false")

    return jax.jit(lambda *args: jax.lax.platform_dependent(*args, cpu=on_cpu, default=call))


def _as_one_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Give the function the attributes with which XLA marks its own small loops."""

    @jax.jit
    def reading_every_argument(*args: Any) -> Any:
        # XLA aborts on a kernel that has an unused parameter.
        return function(*args), jnp.stack([leaf.ravel()[0] for leaf in jax.tree.leaves(args)])

    def marked(*args: Any) -> Any:
        result = reading_every_argument(*args)
        return set_xla_metadata(result, xla_cpu_small_call="true", inlineable="false")

    return marked


def release_freed_memory() -> None:
    """glibc keeps what each thread has freed, which after compiling is hundreds of megabytes."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
