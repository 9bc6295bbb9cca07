"""The cells of one judgement, as points on the expert's distribution function."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from jelicit._core.cells import CellError, is_infinite, listing, parse_number, quote
from jelicit._core.errors import JelicitError
from jelicit._judgements.questions import chip_probs, idea_probs
from jelicit.readers import limits
from jelicit.readers._judgements.elements import Element
from jelicit.readers._judgements.layouts import Statement
from jelicit.readers._tables.table import Table


class TooLittle(JelicitError):
    """The answer is well written, and says too little to fit."""


class Points(NamedTuple):
    values: Sequence[float]
    probs: Sequence[float]
    lower: float = -math.inf
    upper: float = math.inf
    percent: bool = False
    binned: bool = False
    skipped: int = 0


class _Given(NamedTuple):
    entry: Statement
    value: float
    percent: bool


@dataclass(frozen=True)
class AnswerReader:
    """Reads the judgements of one table, under what was decided for the table as a whole."""

    table: Table
    mark: str
    probs: Sequence[float] | None
    allow_missing: bool
    confidence_in_percent: bool

    def read(self, entries: Sequence[Statement]) -> Points:
        """One judgement's points, or an error that names the faulty cell."""
        if len(entries) > limits.MAX_POINTS_PER_JUDGEMENT:
            raise self._error(
                entries[0],
                f"one judgement has {len(entries)} numbers, and the limit is "
                f"{limits.MAX_POINTS_PER_JUDGEMENT}; keep fewer, or merge bins.",
            )
        given = [self._number(entry) for entry in entries]
        if all(math.isnan(item.value) for item in given):
            error = self._error(entries[0], "no answer is given; fill it in or remove it.")
            raise TooLittle(str(error)) if self.allow_missing else error
        if all(item.entry.element.kind == "confidence" for item in given):
            raise self._error(entries[0], "a confidence stands alone; add the values it is for.")
        if bins := [item for item in given if item.entry.element.kind == "bin"]:
            return self._chips(bins)
        confidence = next((i for i in given if i.entry.element.kind == "confidence"), None)
        return self._quantiles([item for item in given if item is not confidence], confidence)

    def _number(self, entry: Statement) -> _Given:
        if entry.element.kind in ("lower", "upper") and is_infinite(entry.cell):
            # R writes an absent limit as Inf.
            negative = str(entry.cell).strip()[0] in "-−"
            return _Given(entry, -math.inf if negative else math.inf, False)
        try:
            value, percent = parse_number(entry.cell, self.mark)
        except CellError as error:
            raise self._error(entry, error) from None
        return _Given(entry, value, percent or entry.element.percent)

    def _quantiles(self, given: list[_Given], confidence: _Given | None) -> Points:
        probs = self._probabilities([item.entry for item in given], confidence)
        ordered = sorted(zip(probs, given, strict=True), key=lambda pair: pair[0])
        for (before, first), (after, second) in pairwise(ordered):
            if before == after:
                names = listing([first.entry.element.text, second.entry.element.text])
                raise self.table.header_error(
                    f"{names} both mean the probability {after:g}; rename or remove one, or name "
                    "the columns with --values and give --probs."
                )
        present = [(p, item) for p, item in ordered if not math.isnan(item.value)]
        for p, item in present:
            if 0 < p < 1 and math.isinf(item.value):
                raise self._error(item.entry, "the number is infinite; give a finite one.")
        inner = [(p, item.value) for p, item in present if 0 < p < 1]
        missing = [item for p, item in ordered if 0 < p < 1 and math.isnan(item.value)]
        if missing and len(inner) < 3 and not self.allow_missing:
            raise self._error(
                missing[0].entry,
                "the number is missing; fill it in, or give --allow-missing to fit the rest.",
            )
        for (_, first), (_, second) in pairwise(present):
            if second.value < first.value:
                raise self._error(
                    second.entry,
                    f"{quote(second.entry.element.text)} is {second.value:.12g}, below "
                    f"{quote(first.entry.element.text)} at {first.value:.12g}; "
                    "put the values in increasing order.",
                )
        percent = any(item.percent for _, item in present)
        for p, item in present:
            if percent and not item.percent and 0 < p < 1 and 0 < abs(item.value) <= 1:
                raise self._error(
                    item.entry,
                    f"{item.value:g} stands beside percentages and could be a fraction; "
                    "give it a % sign too.",
                )
        ends = {p: item.value for p, item in present if p in (0, 1)}
        values, probs = [value for _, value in inner], [p for p, _ in inner]
        lower, upper = ends.get(0, -math.inf), ends.get(1, math.inf)
        return Points(values, probs, lower, upper, percent, skipped=len(missing))

    def _probabilities(self, entries: list[Statement], confidence: _Given | None) -> list[float]:
        """A probability for each entry. Limits have 0 and 1."""
        elements = [entry.element for entry in entries]
        kinds = [element.kind for element in elements]
        stated = [e.probability for e in elements if e.kind == "probability"]
        if "listed" not in kinds and (len(stated) == len(kinds) or set(stated) - {0.5}):
            ranked = {"lower": 0.0, "middle": 0.5, "upper": 1.0}
            probs = [ranked.get(e.kind, e.probability) for e in elements]
            self._check_agreement(sorted(p for p in probs if 0 < p < 1))
            return probs
        if kinds == ["middle"]:
            raise TooLittle(
                f"{self._place(entries[0])}: a best estimate alone says nothing of uncertainty; "
                "ask for a lower and an upper value too."
            )
        rank = {"lower": 0, "upper": 2}
        order = list(range(len(kinds)))
        if "listed" not in kinds:
            order.sort(key=lambda i: rank.get(kinds[i], 1))
        ranks = [rank.get(kinds[i], 1) for i in order]
        if confidence and "listed" not in kinds and ranks in ([0, 1, 2], [0, 2]):
            probs = idea_probs(self._level(confidence))[ranks].round(12).tolist()
        else:
            probs = self._listed_probabilities([entries[i] for i in order])
        return [probs[order.index(i)] for i in range(len(kinds))]

    def _listed_probabilities(self, entries: list[Statement]) -> Sequence[float]:
        names = listing(entry.element.text for entry in entries)
        if self.probs is None:
            raise JelicitError(
                f"{self.table.origin.name}: {names} do not say which probabilities they are; "
                "give them with --probs, such as --probs 0.05,0.5,0.95."
            )
        if len(self.probs) != len(entries):
            raise self.table.origin.error(
                f"{names} are {len(entries)} values, and --probs has {len(self.probs)}; "
                "give one value for each probability.",
                entries[0].row,
            )
        return self.probs

    def _check_agreement(self, stated: list[float]) -> None:
        if self.probs is None or all(
            any(math.isclose(p, q, abs_tol=0.007) for q in self.probs) for p in stated
        ):
            return
        raise self.table.header_error(
            f"the table states the probabilities {', '.join(f'{p:g}' for p in stated)}, which "
            "--probs contradicts; drop --probs, or name the columns with --values."
        )

    def _level(self, confidence: _Given) -> float:
        value = confidence.value
        if math.isnan(value):
            raise self._error(confidence.entry, "the confidence is missing; fill it in.")
        in_percent = confidence.percent or self.confidence_in_percent
        if not (1 < value <= 100 if in_percent else 0 < value <= 1):
            scale = "above 1 and up to 100, like the others" if in_percent else "above 0, up to 1"
            raise self._error(
                confidence.entry, f"the confidence is {value:.12g}; give one {scale}."
            )
        return value / 100 if in_percent else value

    def _chips(self, bins: list[_Given]) -> Points:
        bins = sorted(bins, key=lambda item: item.entry.element.edges)
        elements: list[Element] = [item.entry.element for item in bins]
        for before, after in pairwise(elements):
            if before.edges[1] != after.edges[0]:
                raise self.table.header_error(
                    f"the bins {listing([before.text, after.text])} do not meet; "
                    "start each bin where the last one ends."
                )
        for item in bins:
            if item.value < 0:
                raise self._error(item.entry, f"{item.value:g} chips is negative; give 0 or more.")
        chips = [0.0 if math.isnan(item.value) else item.value for item in bins]
        edges = [elements[0].edges[0], *(element.edges[1] for element in elements)]
        percent = any(element.percent for element in elements)
        return Points(
            edges, chip_probs(np.array(chips)).tolist(), edges[0], edges[-1], percent, binned=True
        )

    def _place(self, entry: Statement) -> str:
        return self.table.origin.place(entry.row, self.table.header[entry.column])

    def _error(self, entry: Statement, text: object) -> JelicitError:
        return JelicitError(f"{self._place(entry)}: {text}")
