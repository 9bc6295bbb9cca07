"""What every layout of curves is reduced to."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import numpy.typing as npt

from jelicit._core.arrays import Floats
from jelicit._core.cells import NO_LEVEL, key, level_key
from jelicit.readers import limits
from jelicit.readers._tables.table import Origin

MEASURES = ("weights", "trials", "exposure")
NO_GROUPS = "none"


@dataclass(frozen=True)
class Request:
    """The columns that the caller needs, and the names that the user gave them."""

    response: Any = None
    id: str | None = None
    scalars: Sequence[str] = ()
    grid: Any = None
    prefix: str | Sequence[str] | None = None
    time: str | None = None
    value: str | None = None
    factors: Sequence[str] = ()
    groups: str | None = None
    weights: str | None = None
    trials: str | None = None
    exposure: str | None = None
    allow_missing: bool = False
    with_response: bool = True
    with_experts: bool = False
    expert: str | None = None
    certainty: str | None = None

    @property
    def prefixes(self) -> tuple[str, ...]:
        return (self.prefix,) if isinstance(self.prefix, str) else tuple(self.prefix or ())

    @property
    def covariates(self) -> list[str]:
        """The scalars, then any other factors."""
        keys = {key(name) for name in self.scalars}
        return [*self.scalars, *(name for name in self.factors if key(name) not in keys)]

    @property
    def measures(self) -> dict[str, str]:
        """The columns of numbers that are neither covariates nor the response, by role."""
        return {role: name for role in MEASURES if (name := getattr(self, role))}

    def with_any_of(self, usual: Mapping[str, str], names: Sequence[str]) -> "Request":
        """With the `usual` column of each unset role, if that is among `names`."""
        keys = {key(name) for name in names}
        unset = {role: name for role, name in usual.items() if getattr(self, role) is None}
        return replace(self, **{role: name for role, name in unset.items() if key(name) in keys})

    def inheriting(self, other: "Request", names: Sequence[str]) -> "Request":
        """This request, with those of the other's names that are among `names`."""
        keys = {key(name) for name in names}
        shared: dict[str, Any] = {
            role: name
            for role in ("response", "id", "time", "value")
            if isinstance(name := getattr(other, role), str) and key(name) in keys
        }
        if any(name.startswith(other.prefixes) for name in names):
            shared["prefix"] = other.prefix
        shared |= {"scalars": other.scalars, "factors": other.factors, "grid": other.grid}
        unset = {role for role in shared if getattr(self, role) is None} | (
            set() if self.covariates else {"scalars", "factors"}
        )
        return replace(self, **{role: shared[role] for role in shared.keys() & unset})

    def names(self) -> list[str]:
        given = (self.response, self.id, self.time, self.value, self.expert, self.certainty)
        return [
            name
            for name in (*given, self.groups, *self.covariates, *self.measures.values())
            if isinstance(name, str)
        ]


@dataclass(frozen=True)
class Block:
    """Some curves on the increasing grid, and whatever else their rows hold."""

    places: npt.NDArray[np.integer]
    x: Floats
    y: Floats | None = None
    z: Floats | None = None  # the covariates, then the measures. A level is its position
    ids: list[str] | None = None
    experts: list[str] | None = None
    certainty: Floats | None = None
    groups: list[str] | None = None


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
    parts: dict[str, slice] = field(default_factory=dict)  # of the grid, if it is several curves'
    levels: dict[str, tuple[str, ...]] = field(default_factory=dict)  # of each factor, and classes
    roles: dict[str, str] = field(default_factory=dict)  # the columns of the groups and measures

    @property
    def spans(self) -> dict[str, slice]:
        """Where each functional covariate lies in a row."""
        return self.parts or {self.curve_name or "x": slice(0, len(self.grid))}

    @property
    def z_names(self) -> list[str]:
        return [*self.scalar_names, *(self.roles[role] for role in MEASURES if role in self.roles)]


def level_positions(levels: Sequence[str], labels: Iterable[str]) -> Floats:
    """NaN for a label that names nothing."""
    positions = {level_key(level): at for at, level in enumerate(levels)}
    found = [np.nan if text in NO_LEVEL else positions[level_key(text)] for text in labels]
    return np.array(found, float)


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
