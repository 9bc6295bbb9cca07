"""A part is a range of one cell's replicates: the unit that is computed, sent and saved."""

import platform
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from importlib.metadata import version
from typing import NamedTuple

from jelicit._core.arrays import Floats
from jelicit.study._distortions import Distortion
from jelicit.study._schema import Schema, Values
from jelicit.study.result import Score


class Part(NamedTuple):
    cell: int
    start: int
    stop: int

    @property
    def name(self) -> str:
        return f"{self.cell:05}-{self.start:010}"


class Job(NamedTuple):
    """All that a worker needs to compute a part."""

    part: Part
    kind: str
    seed: int
    settings: Values
    rules: tuple[str, ...]
    baseline: int
    scores: tuple[str, ...]
    distortions: tuple[Distortion, ...]
    chunk_size: int | None
    keep: bool


class Computed(NamedTuple):
    """A part's tally and, if they are kept, its values, shape (scores, rules, replicates)."""

    part: Part
    tally: Floats
    values: Floats | None
    versions: dict[str, str]


class Kind(NamedTuple):
    """A kind of study, as the configuration and the runner see it.

    `check` refuses settings that clash. `compute` yields a tally and values for each chunk of a
    job. `chunk_replicates` is the length of a chunk, and `threads` how many jobs suit a machine.
    """

    settings: type[Schema]
    rules: tuple[str, ...]
    default_rules: tuple[str, ...]
    default_replicates: int
    check: Callable[[Values, Sequence[str]], None]
    scores: Callable[[Values], dict[str, Score]]
    judgement_shape: Callable[[Values], tuple[int, int]]
    compute: Callable[[Job], Iterator[tuple[Floats, Floats | None]]]
    chunk_replicates: Callable[[Values, int | None], int]
    chunks_in_part: int
    threads: Callable[[Values], int]


# Another release of one of these may draw other random numbers, or fit in another way.
DECISIVE_PACKAGES = ("jelicit", "jax", "numpy", "numpyro")


@cache
def versions() -> dict[str, str]:
    packages = (*DECISIVE_PACKAGES, "jaxlib", "scipy")
    return {name: version(name) for name in packages} | {"python": platform.python_version()}
