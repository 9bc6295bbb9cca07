"""Independent compiled calls on every core."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

from jelicit._runtime.devices import core_count
from jelicit._runtime.edges import in_float64


def map_threads[T, R](
    function: Callable[[T], R], items: Iterable[T], on_exit: Callable[[], None] = lambda: None
) -> list[R]:
    """Map in float64, a thread a core. XLA and NumPy release the GIL.

    Ctrl-C waits for the running items, so keep them short or let `on_exit` stop them.
    """
    items = list(items)
    work = in_float64(function)
    if len(items) < 2:
        return [work(item) for item in items]
    pool = ThreadPoolExecutor(min(core_count(), len(items)))
    try:
        return list(pool.map(work, items))
    finally:
        on_exit()
        pool.shutdown(cancel_futures=True)
