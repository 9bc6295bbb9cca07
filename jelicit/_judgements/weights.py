"""The experts' weights in a pool."""

import numpy as np
from numpy.typing import ArrayLike

from jelicit._core.arrays import Shape, broadcast
from jelicit._core.errors import JelicitError
from jelicit._core.tracing import Numbers, as_numbers, is_traced, require
from jelicit._judgements.status import Fallible


def pool_weights(weights: ArrayLike | None, shape: Shape, fits: object = None) -> Numbers:
    """Weights that sum to 1 over the experts. A failed expert must be left out explicitly."""
    if not shape or not shape[-1]:
        raise JelicitError("A pool needs a batch of experts; fit them all in one call.")
    shares = as_numbers(1.0 if weights is None else weights, "weights")
    shares = shares * broadcast(np.ones(shares.shape), shape, "weights")
    total = shares.sum(axis=-1, keepdims=True)
    message = "The experts' weights must be finite, 0 or more, and not all 0."
    require((shares >= 0) & (shares < np.inf) & (total > 0), message)
    if isinstance(fits, Fallible):
        failed = (shares > 0) & ~fits.ok
        if not is_traced(failed) and failed.any():
            remedy = "To pool the others, give this one weight 0."
            raise JelicitError(f"{fits.reason[failed][0]} {remedy}")
    return shares / total
