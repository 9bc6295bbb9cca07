"""What is missing from some rows of curves, counted so that a refusal can offer every way on."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from jelicit._core.arrays import Floats
from jelicit._core.text import counted


class Gaps:
    """A row is unusable if it lacks a number beside its curves, or nearly a whole curve.

    Of the other rows, those whose curves miss an end of the grid are short.
    """

    def __init__(self, grids: Mapping[str, Floats]) -> None:
        self.grids = grids
        self.rows = self.unusable = self.short = 0
        self.lacking = Counter[str]()
        self.shared = [slice(0, len(grid)) for grid in grids.values()]

    def add(self, curves: Sequence[Floats], missing: Mapping[str, np.ndarray]) -> None:
        """Count more rows. `missing` marks them, for each column beside the curves."""
        known = [~np.isnan(part) for part in curves]
        empty = {name: part.sum(axis=1) < 2 for name, part in zip(self.grids, known, strict=True)}
        lacks = [*empty.items(), *missing.items()]
        usable = ~np.any([marks for _, marks in lacks], axis=0)
        self.lacking += {name: int(marks.sum()) for name, marks in lacks}
        self.rows += len(usable)
        self.unusable += int((~usable).sum())
        self.short += int((usable & ~np.all([p[:, 0] & p[:, -1] for p in known], axis=0)).sum())
        for index, (part, shared) in enumerate(zip(known, self.shared, strict=True)):
            start = part[usable].argmax(axis=1).max(initial=shared.start)
            after = part[usable, ::-1].argmax(axis=1).max(initial=0)
            self.shared[index] = slice(int(start), min(shared.stop, part.shape[1] - int(after)))

    @property
    def can_be_cut(self) -> bool:
        return all(span.stop - span.start > 1 for span in self.shared)

    def shared_ranges(self) -> list[str]:
        """Of each covariate that has short curves."""
        return [
            f"{name} from {grid[span.start]:.12g} to {grid[span.stop - 1]:.12g}"
            for (name, grid), span in zip(self.grids.items(), self.shared, strict=True)
            if span.stop - span.start < len(grid)
        ]

    def words(self, option: Callable[[str], str]) -> str:
        """The counts and the remedies. `option` spells a choice of what to do."""
        lacking = " or ".join(self.lacking)
        found = [f"{self.unusable:,} without {lacking}"] if self.unusable else []
        found += [f"{self.short:,} with a curve that stops short"] if self.short else []
        whole = self.rows - self.unusable - self.short
        ways = [f"{option('drop')} to keep the {counted(whole, 'complete row')}"] if whole else []
        if self.short and self.can_be_cut:
            shared = " and ".join(self.shared_ranges())
            ways.append(f"{option('cut')} to keep the range that all share, {shared}")
        if self.short and whole:
            ways.append(f"{option('complete')} to predict the missing ends from the other curves")
        remedy = f"Give {'; or '.join(ways)}." if ways else "Fill them in."
        return f"Of {counted(self.rows, 'row')}: {', and '.join(found)}. {remedy}"
