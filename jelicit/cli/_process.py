"""Settings that suit a process of jelicit's own, and that a library must not make."""

import atexit
import gc
import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import platformdirs

from jelicit._core.gpu_memory import share_the_gpu


def prepare_process() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a label may not fit the terminal
    if "jax" not in sys.modules:
        _keep_compiled_programs()
        _collect_less_often()
        share_the_gpu()


def _keep_compiled_programs() -> None:
    """JAX reads these variables when it is imported, and creates the folder when it compiles."""
    folder = platformdirs.user_cache_path("jelicit", appauthor=False) / "jax"
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(folder))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_ENTRY_SIZE_BYTES", "-1")
    # Without a usable cache JAX only compiles again, which is no news to the user.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")


def _collect_less_often() -> None:
    """Imports and tracing make many objects and little garbage; scanning them is wasted time."""
    gc.set_threshold(50_000, 20, 100)
    atexit.register(gc.freeze)


@contextmanager
def computing() -> Iterator[None]:
    """Let Ctrl-C end the process at once, for work that writes no output.

    Python would wait for XLA to finish compiling before it raised KeyboardInterrupt.
    """
    ours = threading.current_thread() is threading.main_thread()
    if not ours or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
