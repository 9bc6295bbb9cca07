"""A setting for processes that work for jelicit. It loads no JAX, so it can be made first."""

import os


def share_the_gpu() -> None:
    """Take a GPU's memory as it is needed, where JAX would reserve three quarters of the card.

    JAX reads this when it first computes. A value that the user has set stays.
    """
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
