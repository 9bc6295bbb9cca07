"""From judgements on the host to the compiled cores and back."""

from collections.abc import Callable

import jax
import numpy as np
from numpy.typing import ArrayLike

from jelicit._core.arrays import Floats
from jelicit._judgements.judgements import Judgements
from jelicit._judgements.screen import Loss, screen
from jelicit._runtime.chunks import map_chunks
from jelicit._runtime.compile import Compiled

_WIDTHS = (3, 5, 8, 16, 32, 64, 128)
_screen = Compiled(screen)


def map_screened[R](
    function: Callable[..., R],
    judgements: Judgements,
    loss: str,
    *extras: ArrayLike,
    own_axes: int = 0,
    cost: int = 1,
) -> R:
    """Call `function(screened, *extras)` on chunks of a batch of any shape.

    The last `own_axes` axes of the batch stay with each member, as a set's categories do.
    """
    batch = judgements.shape[: len(judgements.shape) - own_axes]
    count = judgements.values.shape[-1]
    width = next(width for width in _WIDTHS if width >= count)

    def rows(array: ArrayLike) -> Floats:
        return np.reshape(array, (int(np.prod(batch)), *np.shape(array)[len(batch) :]))

    def run(values: Floats, probs: Floats, weights: Floats, *rest: Floats) -> R:
        padding = [(0, 0)] * (values.ndim - 1) + [(0, width - count)]
        padded = (np.pad(x, padding, constant_values=np.nan) for x in (values, probs, weights))
        return function(_screen(*padded, *rest[:3], Loss(loss)), *rest[3:])

    j = judgements
    arrays = map(rows, (j.values, j.probs, j.weights, j.lower, j.upper, j.rounding, *extras))
    result = map_chunks(run, *arrays, cost=cost * max(width // 4, 1))
    return jax.tree.map(lambda array: array.reshape((*batch, *array.shape[1:]))[()], result)


def with_rounding(judgements: Judgements, loss: str, own_axes: int = 0) -> Judgements:
    """For the loss "shelf", infer the rounding unit of those who answered on a limit and gave none.

    It is the largest of 1 or 5 times a power of ten, up to a tenth of the range, that divides
    all of the expert's values, over the last `own_axes` axes of the batch too.
    """
    j = judgements
    on_limit = (j.values == j.lower[..., None]) | (j.values == j.upper[..., None])
    if Loss(loss) is Loss.TAILS or not on_limit.any():
        return j
    wanted = on_limit.any(axis=-1) & np.isnan(j.rounding)
    batch = j.shape[: len(j.shape) - own_axes]
    answers = j.values.reshape(*batch, *[1] * own_axes, -1)
    answers = np.broadcast_to(answers, (*j.shape, answers.shape[-1]))[wanted]
    answers = np.where(np.isfinite(answers), answers, 0.0)
    with np.errstate(all="ignore"):
        span = (j.upper - j.lower)[wanted]
        span = np.where(np.isfinite(span), span, np.abs(answers).max(axis=-1))
        span = np.where(span > 0, span, 1.0)
        top = 10 ** np.floor(np.log10(span) + 1e-9)
        unit = top * 1e-7
        for candidate in (top * step * 10.0**-e for e in range(6, 0, -1) for step in (1, 5)):
            steps = answers / candidate[:, None]
            divides = (np.abs(steps - steps.round()) < 1e-6).all(axis=-1)
            unit = np.where(divides & (candidate <= span * 0.1001), candidate, unit)
    rounding = j.rounding.copy()
    rounding[wanted] = unit
    return j.replace(rounding=rounding)
