"""The progress bar."""

import threading

from tqdm.auto import tqdm


class Progress(tqdm):
    """tqdm's own lock starts a helper process, which warns of a leak after Ctrl-C."""


Progress.set_lock(threading.RLock())
