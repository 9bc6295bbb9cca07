"""Why a fit failed: its `status`, which cores return, and its `reason`, which edges word."""

from collections.abc import Callable
from enum import IntEnum
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from jelicit._core.arrays import PerMember, Shape
from jelicit._core.errors import JelicitError


class Status(IntEnum):
    """The outcome of one fit. Anything but `OK` leaves the parameters NaN."""

    OK = 0
    MISSING = 1
    BAD_PROBABILITY = 2
    BAD_WEIGHT = 3
    BAD_LIMITS = 4
    OUTSIDE_LIMITS = 5
    UNORDERED = 6
    TOO_FEW = 7
    NEEDS_LIMIT = 8
    NOT_CONVERGED = 9
    BAD_SHAPES = 10
    SCALED_BETA = 11
    TOO_MANY = 12
    INCONSISTENT = 13


class LimitRule(IntEnum):
    """What became of answers that lay on a limit."""

    NONE = 0
    DROPPED = 1
    MOVED = 2


class Fallible:
    """A result whose members can each fail."""

    status: PerMember

    def _reason(self, index: Shape) -> str: ...

    @property
    def ok(self) -> PerMember:
        """Whether each member was fitted."""
        return self.status == Status.OK

    @cached_property
    def reason(self) -> PerMember:
        """Why each member failed, and what to do about it; empty if it did not."""
        return describe(~self.ok, self._reason)

    def checked(self) -> Self:
        """Raise if this is a single fit that failed. A batch reports through `reason`."""
        if np.ndim(self.status) == 0 and not self.ok:
            raise JelicitError(self.reason)
        return self

    def _batch_summary(self) -> str:
        return f"batch of shape {np.shape(self.status)}, {np.sum(~self.ok)} failed"


def describe(flagged: ArrayLike, message: Callable[[tuple[int, ...]], str]) -> PerMember:
    """An array of text: `message(index)` where flagged, and empty elsewhere."""
    text = np.full(np.shape(flagged), "", dtype=object)
    for index in np.argwhere(flagged).tolist():
        text[tuple(index)] = message(tuple(index))
    return text[()]
