"""The probabilities that a way of asking implies. Readers use this, so it loads no JAX."""

import numpy as np
from numpy.typing import ArrayLike

from jelicit._core.arrays import Floats, as_rows

FEEDBACK_PROBS = (0.05, 0.25, 0.5, 0.75, 0.95)


def idea_probs(confidence: ArrayLike) -> Floats:
    """Of the lowest, best and highest estimate, from a confidence that is in percent if above 1."""
    level = as_rows(confidence, "confidence")
    return 0.5 + np.where(level > 1, level / 100, level)[..., None] * np.array([-0.5, 0, 0.5])


def chip_probs(chips: Floats) -> Floats:
    """The share of the chips below each edge of their bins."""
    below = np.cumsum(np.insert(chips, 0, 0.0, axis=-1), axis=-1)
    total = np.nansum(chips, axis=-1, keepdims=True)
    probs = below / np.where(total > 0, total, 1.0)
    return np.where(np.abs(probs - 1) < 1e-12, 1.0, probs)
