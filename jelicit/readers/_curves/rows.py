"""What every layout of curves is reduced to."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import numpy.typing as npt

from jelicit._core.arrays import Floats
from jelicit._core.cells import key
from jelicit.readers import limits
from jelicit.readers._tables.table import Origin


@dataclass(frozen=True)
class Request:
    """The columns that the caller needs, and the names that the user gave them."""

    response: Any = None
    id: str | None = None
    scalars: Sequence[str] = ()
    grid: Any = None
    prefix: str | None = None
    time: str | None = None
    value: str | None = None
    with_response: bool = True
    with_experts: bool = False
    expert: str | None = None
    certainty: str | None = None

    def inheriting(self, other: "Request", names: Sequence[str]) -> "Request":
        """This request, with those of the other's names that are among `names`."""
        keys = {key(name) for name in names}
        shared = {
            role: name
            for role in ("response", "id", "time", "value")
            if isinstance(name := getattr(other, role), str) and key(name) in keys
        }
        if other.prefix and any(name.startswith(other.prefix) for name in names):
            shared["prefix"] = other.prefix
        shared |= {"scalars": other.scalars, "grid": other.grid}
        unset = {role for role in shared if getattr(self, role) is None} | (
            set() if self.scalars else {"scalars"}
        )
        return replace(self, **{role: shared[role] for role in shared.keys() & unset})

    def names(self) -> list[str]:
        given = (self.response, self.id, self.time, self.value, self.expert, self.certainty)
        return [name for name in (*given, *self.scalars) if isinstance(name, str)]


@dataclass(frozen=True)
class Block:
    """Some curves on the increasing grid, and whatever else their rows hold."""

    places: npt.NDArray[np.integer]
    x: Floats
    y: Floats | None = None
    z: Floats | None = None
    ids: list[str] | None = None
    experts: list[str] | None = None
    certainty: Floats | None = None


@dataclass(frozen=True)
class CurveSource:
    """Curves that can be read any number of times, a block at a time."""

    origin: Origin
    grid: Floats
    blocks: Callable[[], Iterator[Block]]
    response: str | None = None
    scalar_names: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    size: int | None = None  # the number of curves, where it is known without reading them
    grid_name: str | None = None
    curve_name: str | None = None


def check_size(curves: int, points: int, origin: Origin, remedy: str) -> None:
    """Refuse curves that would not fit in a modest computer's memory."""
    if curves * points > limits.MAX_NUMBERS_IN_MEMORY:
        raise origin.error(
            f"{curves:,} curves of {points:,} points are over the limit of "
            f"{limits.MAX_NUMBERS_IN_MEMORY:,} numbers in memory; {remedy}."
        )


def is_monotone(values: npt.ArrayLike) -> bool:
    steps = np.diff(np.asarray(values))
    return bool((steps > 0).all() or (steps < 0).all())
