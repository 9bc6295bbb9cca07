"""One pass that replaces each row's likelihood by a normal one, where a guess puts its η."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np

from jelicit._core.arrays import Floats, Ints
from jelicit.bliss._data.grouped import Grouped
from jelicit.bliss._data.rows import Rows
from jelicit.bliss._data.statistics import KEPT_VALUES, shared_out
from jelicit.bliss._model.families import GAUSSIAN, Family

_LONGEST_STEP = 20.0  # from η to the working response, in logits


class Guess(NamedTuple):
    """A few draws of the linear predictor's parameters, a column each."""

    centre: Floats
    level: Floats
    slopes: Floats
    group_effects: Floats

    def eta(self, rows: Floats, group: Ints) -> Floats:
        """As a (row, draw) array."""
        return self.fixed(rows) + self.group_effects[group]

    def fixed(self, rows: Floats) -> Floats:
        """`eta` without the groups."""
        return rows[:, :-1] @ self.slopes + (self.level - self.centre @ self.slopes)


class Table(NamedTuple):
    """What the likelihood reads of every row: the observed ones, then the experts'."""

    y: Floats
    size: Floats
    weight: Floats
    group: Ints
    start: Floats  # η before there is any guess

    def at(self, rows: Any) -> "Table":
        return self._make(field[rows] for field in self)


class Sample(NamedTuple):
    """Rows for the correction, with the working response in their last column."""

    rows: Floats
    place: Ints  # in the table
    precision: Floats
    constant: Floats  # the log ratio of the two likelihoods at the guess
    size: Floats  # how far the row may be from its surrogate
    priority: Floats

    def joined(self, other: "Sample") -> "Sample":
        return self._make(map(np.concatenate, zip(self, other, strict=True)))

    def at(self, chosen: np.ndarray) -> "Sample":
        return self._make(field[chosen] for field in self)

    def top(self, count: int) -> "Sample":
        return self.at(np.argsort(-self.priority, kind="stable")[:count])


class Working(NamedTuple):
    """The surrogate's moments, and the rows that correct it. Each stands for `multiple` rows."""

    grouped: Grouped
    sample: Sample
    multiple: Floats
    constant: float  # the log ratio at the guess that the sample does not account for


@dataclass(frozen=True)
class Pass:
    """Rows from `n_observed` on are experts', and always in the sample.

    Of the others, `most` are taken by priority sampling (Duffield et al., 2007): those that are
    furthest from their surrogate, and a weighted random sample of the rest.
    """

    family: Family
    table: Table
    n_observed: int
    n_groups: int
    most: int
    seed: int

    def run(
        self, chunks: Iterator[Rows], width: int, guess: Guess | None, spread: float
    ) -> Working:
        """Each chunk's `first_row` is its place in the table."""
        room = self.most + 1 + len(self.table.y) - self.n_observed

        def work(own: Iterator[Rows]) -> tuple[Grouped, Sample, float]:
            grouped, total = Grouped(self.n_groups, width), 0.0
            kept = Sample(np.empty((0, width)), np.empty(0, np.int64), *np.empty((4, 0)))
            for chunk in own:
                found = self._sites(chunk, guess, spread)
                least = kept.priority[room - 1] if len(kept.place) >= room else 0.0
                if (entering := found.priority > least).any():
                    kept = kept.joined(found.at(entering)).top(room)
                total += found.constant.sum()
                grouped.add(found.rows, found.precision, self.table.group[found.place])
            return grouped, kept, total

        # One worker adds in one order, so that a seed fixes the draws.
        is_small = len(self.table.y) * width <= KEPT_VALUES
        results = [work(chunks)] if is_small else shared_out(work, chunks, width)
        parts, samples, totals = zip(*results, strict=True)
        grouped, sample = reduce(add, parts), reduce(Sample.joined, samples).top(room)
        threshold = sample.priority[-1] if len(sample.place) == room else 0.0
        sample = sample.top(room - 1)
        sample = sample.at(np.lexsort([sample.place, self.table.group[sample.place]]))
        multiple = np.maximum(threshold / sample.size, 1.0)
        return Working(grouped, sample, multiple, float(sum(totals) - multiple @ sample.constant))

    def _sites(self, chunk: Rows, guess: Guess | None, spread: float) -> Sample:
        family, (rows, _) = self.family, chunk.read()
        index = chunk.first_row + np.arange(len(rows))
        y, size, weight, group, start = self.table.at((index, None))
        eta = start if guess is None or family is GAUSSIAN else guess.eta(rows, group[:, 0])
        # Averages over the guess suit the whole posterior, and not just its mode.
        slope, curvature = (
            part.mean(axis=1, keepdims=True) for part in family.slopes(y, size, eta, spread)
        )
        if not family.has_sigma:
            curvature = np.maximum(curvature, np.abs(slope) / _LONGEST_STEP + 1e-12)
        centre = eta.mean(axis=1, keepdims=True)
        working = centre + slope / curvature
        sigma = spread if family.has_sigma else 1.0

        def surrogate(eta: Floats) -> Floats:
            return -curvature * ((working - eta) / sigma) ** 2 / 2 - np.log(sigma)

        constant = weight * (family.log_likelihood(y, size, centre, spread) - surrogate(centre))
        true = family.kernel(np, y, size, eta + family.offset(size), family.terms(np, spread))
        distance = weight[:, 0] * (true - surrogate(eta)).std(axis=1) + 1e-300
        distance = np.where(index < self.n_observed, distance * (family is not GAUSSIAN), np.inf)
        chance = 1 - np.random.default_rng([self.seed, chunk.first_row]).random(len(rows))
        rows[:, -1:] = working
        return Sample(
            rows, index, (weight * curvature)[:, 0], constant[:, 0], distance, distance / chance
        )
