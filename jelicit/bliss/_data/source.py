"""The user's rows, and those rows cut, completed and transformed, as often as a fit reads them."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from jelicit._core.arrays import Floats
from jelicit._core.errors import JelicitError
from jelicit._core.gaps import Gaps
from jelicit._core.text import counted
from jelicit.bliss._data.beside import Roles, lacking
from jelicit.bliss._data.layout import Layout
from jelicit.bliss._data.rows import Curves, Grids, MissingValueError, Rows, observed_rows
from jelicit.bliss._data.scalars import Scalars
from jelicit.bliss._data.statistics import KEPT_VALUES, chunks_of_batches
from jelicit.bliss._data.treatment import Treatment, completion_of

Incomplete = Literal["refuse", "drop", "cut", "complete"]

_WHOLE_CURVES = 1000  # from which others are completed


@dataclass
class Source:
    """The user's rows, in chunks, as often as they can be had."""

    layout: Layout
    rows: Rows | None  # unless they come in batches
    head: list[Rows] = field(default_factory=list)
    rest: Iterator[Rows] | None = None  # of the first reading
    again: Callable[[], Iterator[Rows]] | None = None

    @classmethod
    def of(cls, x: Curves, y: Any, grid: Grids, z: Scalars, roles: Roles) -> "Source":
        if y is not None:
            rows = observed_rows(x, y, grid, z, roles)
            return cls(rows.layout, rows, again=rows.chunks)
        head, size, rest = [], 0, chunks_of_batches(x, grid, z, roles)
        for chunk in rest:
            head.append(chunk)
            if (size := size + len(chunk) * chunk.layout.width) > KEPT_VALUES:
                again = None if iter(x) is x else lambda: chunks_of_batches(x, grid, z, roles)
                return cls(chunk.layout, None, head, rest, again)
        if not head:
            raise JelicitError("There are no rows; give curves and their responses.")
        return cls(head[0].layout, None, head, again=lambda: iter(head))

    def chunks(self) -> Iterator[Rows]:
        if self.rest is not None:
            head, rest, self.head, self.rest = self.head, self.rest, [], None
            return itertools.chain((head.pop(0) for _ in range(len(head))), rest)
        self.require_again("This fit")
        assert self.again is not None
        return self.again()

    def require_again(self, subject: str) -> None:
        if self.again is None:
            raise JelicitError(
                f"{subject} reads the rows more than once, and an iterator gives them only once; "
                "give arrays, a .npy path, or an object whose `__iter__` starts the batches afresh."
            )

    def first_responses(self) -> Floats:
        chunks = self.head or itertools.islice(self.chunks(), 1)
        return np.concatenate([[], *(np.ravel(chunk.parts[-1]) for chunk in chunks)])

    def survey(self, most_whole: int = 0) -> tuple[Gaps, list[Floats]]:
        """What is missing, and some whole curves of each covariate."""
        layout, rng = self.layout, np.random.default_rng(0)
        gaps = Gaps(dict(zip(layout.covariate_names, layout.grids, strict=True)))
        whole = [np.empty((0, len(grid) + 1)) for grid in layout.grids]
        names = [*layout.scalar_names, "a response"]
        for chunk in self.chunks():
            values = chunk.filled(None)[0]
            curves = [values[:, span] for span in layout.columns]
            others = dict(zip(names, np.isnan(values[:, layout.n_points :]).T, strict=True))
            gaps.add(curves, others | lacking(chunk.beside))
            for index, part in enumerate(curves if most_whole else ()):
                # Those with the least of a random number are a sample of the whole file.
                drawn = np.column_stack([rng.random(len(part)), part])[~np.isnan(part).any(axis=1)]
                both = np.vstack([whole[index], drawn])
                whole[index] = both[np.argsort(both[:, 0])[:most_whole]]
        return gaps, [part[:, 1:] for part in whole]

    def explained(self, error: MissingValueError) -> JelicitError:
        """The refusal of a row, with all that is missing and the ways on, if that can be read."""
        if self.again is None:
            return error
        words = self.survey()[0].words(_option)
        return JelicitError(f"{str(error).partition(';')[0]}. {words}")


@dataclass
class Prepared:
    """A source's rows as the model sees them. `n_gaps` and `notes` say what was done."""

    source: Source
    layout: Layout
    drops: bool
    notes: list[str]
    n_gaps: int = 0

    @classmethod
    def of(
        cls, source: Source, incomplete: Incomplete, treatments: Mapping[str, Treatment]
    ) -> "Prepared":
        layout, notes, treatments = source.layout, [], dict(treatments)
        if incomplete != "refuse":
            source.require_again(_option(incomplete))
            gaps, whole = source.survey(_WHOLE_CURVES * (incomplete == "complete"))
            notes = _notes(gaps, incomplete)
            grids = list(layout.grids)
            for index, name in enumerate(layout.covariate_names):
                treatment, shared = treatments.get(name, Treatment()), gaps.shared[index]
                if incomplete == "complete":
                    treatments[name] = replace(
                        treatment, completion=completion_of(name, whole[index])
                    )
                elif incomplete == "cut" and len(grids[index][shared]) < len(grids[index]):
                    treatments[name] = replace(treatment, uncut=grids[index])
                    grids[index] = grids[index][shared]
            layout = replace(layout, grids=tuple(grids))
        for name, treatment in treatments.items():
            treatment.check(name, layout.grids[layout.index(name)])
        return cls(source, replace(layout, treatments=treatments), incomplete != "refuse", notes)

    @property
    def is_as_given(self) -> bool:
        return not (self.drops or self.layout.treatments)

    def chunks(self) -> Iterator[Rows]:
        """Each chunk's `first_row` counts the rows that are kept."""
        return iter(self._held) if self._held is not None else self._read()

    @cached_property
    def _held(self) -> list[Rows] | None:
        rows = self.source.rows
        is_few = rows and len(rows) * rows.layout.width <= KEPT_VALUES and not self.is_as_given
        return list(self._read()) if is_few else None

    def _read(self) -> Iterator[Rows]:
        done, gaps, roles = 0, 0, set[str]()
        for chunk in self.source.chunks():
            roles.update(chunk.beside)
            if not self.drops:
                chunk.refuse_missing_roles()
            kept = np.ones(len(chunk), bool) & (chunk.beside.get("weights", 1.0) != 0)
            if not (self.is_as_given and kept.all()):
                if self.drops:
                    values = chunk.filled(self.layout)[0]
                    kept &= ~np.any(
                        [np.isnan(values).any(axis=1), *lacking(chunk.beside).values()], axis=0
                    )
                chunk = chunk.only(kept)
                values, filled = chunk.read(self.layout)
                chunk, gaps = replace(chunk, layout=self.layout, parts=(values,)), gaps + filled
            if len(chunk):
                yield replace(chunk, first_row=done, positions=chunk.numbers)
            done += len(chunk)
        self.n_gaps = gaps
        if not done and "weights" in roles:
            raise JelicitError("Every weight is zero; give some rows a weight above that.")


def _option(choice: str) -> str:
    return f"incomplete={choice!r}"


def _notes(gaps: Gaps, incomplete: Incomplete) -> list[str]:
    if incomplete == "cut" and not gaps.can_be_cut:
        words = gaps.words(_option)
        raise JelicitError(f"The curves share no range to be cut to. {words}")
    if gaps.unusable + gaps.short * (incomplete == "drop") == gaps.rows:
        words = gaps.words(_option)
        raise JelicitError(f"No row would be left. {words}")
    left_out = f"Left out: {counted(gaps.unusable, 'row')} without {' or '.join(gaps.lacking)}."
    short = {
        "drop": f"Left out: {counted(gaps.short, 'row')} with a curve that stops short.",
        "cut": f"Cut to the range that all curves share: {' and '.join(gaps.shared_ranges())}.",
        "complete": f"Completed from the whole curves: the ends of {counted(gaps.short, 'row')}.",
    }[incomplete]
    return [left_out] * bool(gaps.unusable) + [short] * bool(gaps.short)
