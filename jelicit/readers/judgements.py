"""Tables of experts' judgements about single quantities."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal, Unpack

import numpy as np

from jelicit._core.cells import is_blank, is_number, key, listing, parse_number, quote
from jelicit._core.errors import JelicitError
from jelicit._core.text import DataFrame, joined
from jelicit.readers import limits
from jelicit.readers._judgements import layouts
from jelicit.readers._judgements.answers import AnswerReader, Points, TooLittle
from jelicit.readers._judgements.layouts import Labels, Statement, TableLayout, header_score
from jelicit.readers._tables.names import is_row_names
from jelicit.readers._tables.open import TableOptions, open_table
from jelicit.readers._tables.table import NOTE_NAMES

if TYPE_CHECKING:
    from jelicit._judgements.judgements import Judgements

Errors = Literal["raise", "keep"]


class JudgementOptions(TableOptions, total=False):
    """What a table of judgements may need said about it."""

    probs: Sequence[float] | None
    values: Sequence[str] | None
    expert: str | None
    set: str | None
    category: str | None
    round: str | None
    allow_missing: bool


@dataclass(frozen=True)
class Answer:
    """What one expert said about one quantity: P(X ≤ value) = prob, for each value.

    Numbers are as written, so `55%` is 55, with `percent` set. `problem` is the reason why
    the answer cannot be fitted, if any; `faulty` says that the table is to blame for it.
    """

    expert: str
    set: str
    category: str
    round: str
    place: str
    values: Sequence[float] = ()
    probs: Sequence[float] = ()
    lower: float = -math.inf
    upper: float = math.inf
    percent: bool = False
    binned: bool = False
    problem: str | None = None
    faulty: bool = False

    @property
    def name(self) -> str:
        """The labels that the table has, joined."""
        return joined(self.expert, self.set, self.category, self.round)


@dataclass(frozen=True)
class JudgementTable:
    """The answers in a table, in its order, and notes on what was left unread."""

    answers: list[Answer] = field(repr=False)
    notes: list[str]

    @property
    def usable(self) -> list[Answer]:
        """The answers without a problem."""
        return [answer for answer in self.answers if answer.problem is None]

    @property
    def judgements(self) -> "Judgements":
        """The usable answers as one batch, for `fit_distributions`."""
        return stack(self.usable)

    def check_one_scale(self) -> None:
        """Refuse to treat answers in percent and answers in fractions as one quantity."""
        odd = [a for a in self.usable if not a.percent and max(a.values) <= 1]
        if odd and any(answer.percent for answer in self.usable):
            raise JelicitError(
                f"{odd[0].place}: '{odd[0].name}' seems to be in fractions and others in "
                "percent, so they cannot be pooled; use one scale."
            )

    def to_frame(self) -> DataFrame:
        """A row for each answer."""
        import pandas as pd

        return pd.DataFrame([vars(answer) for answer in self.answers])


def read_judgements(
    source: Any, *, errors: Errors = "raise", **options: Unpack[JudgementOptions]
) -> JudgementTable:
    """Read quantiles, probabilities, roulette chips or IDEA answers.

    Parameters
    ----------
    source : path or pandas.DataFrame
        A CSV, .xlsx or Parquet file, in a wide, long or SHELF layout.
    errors : {"raise", "keep"}
        Whether a faulty answer stops the reading, or is kept with its `problem`.
    probs : sequence of float, optional
        The probabilities of columns that do not state them, such as ``LL, MED, UL``.
    values : sequence of str, optional
        The columns that hold the judgements, in the order of `probs`.
    expert, set, category, round : str, optional
        The columns that hold these labels, where their headers are unusual.
    allow_missing : bool
        Fit what remains of an answer with empty cells, even if fewer than three numbers do.
    sheet, encoding, decimal : str, optional
        The workbook's sheet, the text's encoding and the decimal mark.

    Examples
    --------
    >>> import pandas as pd
    >>> table = read_judgements(pd.DataFrame({"expert": ["A"], "q05": [2], "q95": [9]}))
    >>> table.judgements[0]
    Judgements(P(X ≤ 2) = 0.05, P(X ≤ 9) = 0.95)
    """
    table = read_answers(source, "expert", **options)
    raise_problems(table.answers, errors)
    return table


def read_answers(source: Any, finest: str, **options: Any) -> JudgementTable:
    """Every answer, with its problem if it has one. `finest` is the label the rows must have."""
    probs, values = _checked_probs(options.pop("probs", None)), options.pop("values", None)
    named = {role: options.pop(role, None) for role in Labels._fields}
    allow_missing = options.pop("allow_missing", False)
    score = header_score([*filter(None, named.values()), *(values or ())])
    table = open_table(source, score, **options)
    count = None if probs is None else len(probs)
    most = limits.MAX_JUDGEMENT_CELLS
    remedy = "split it, or give arrays to the Python functions"
    rows = table.all_rows(most, f"the table is over the limit of {most:,} cells; {remedy}.")
    layout = layouts.find_layout(table, rows, named, values, count, finest)
    groups = _group(layout)
    mark = table.mark(layout.rows, layout.number_columns)
    reader = AnswerReader(table, mark, probs, allow_missing, _confidence_in_percent(groups, mark))
    answers, skipped = [], 0
    for labels, entries in groups:
        place = table.origin.place(entries[0].row)
        try:
            _refuse_repeats(layout, labels, entries)
            points: Points = reader.read(entries)
        except JelicitError as error:
            faulty = not isinstance(error, TooLittle)
            answers.append(Answer(*labels, place, problem=str(error), faulty=faulty))
        else:
            answers.append(Answer(*labels, place, *points[:-1]))
            skipped += points.skipped
    return JudgementTable(answers, _notes(layout, skipped))


def raise_problems(records: Sequence[Any], errors: Errors) -> None:
    """Raise the first fault if asked to, and the first problem if nothing else is left."""
    if errors not in ("raise", "keep"):
        raise JelicitError(f"`errors` cannot be {errors!r}; give 'raise' or 'keep'.")
    faults = [record.problem for record in records if record.faulty]
    if (faults and errors == "raise") or all(record.problem for record in records):
        raise JelicitError(faults[0] if faults else records[0].problem)


def stack(answers: Sequence[Answer], shape: tuple[int, ...] = (-1,)) -> "Judgements":
    """Answers as one batch of the given shape, padded with NaN."""
    from jelicit._judgements.judgements import Judgements  # reading alone loads no JAX

    width = max(len(answer.values) for answer in answers) or 1
    if len(answers) * width > limits.MAX_PADDED_POINTS:
        raise JelicitError(
            f"{len(answers):,} answers of up to {width} values are over the limit of "
            f"{limits.MAX_PADDED_POINTS:,} numbers; put the long answers in a file of their own."
        )
    values, probs = np.full((2, len(answers), width), np.nan)
    for row, answer in enumerate(answers):
        values[row, : len(answer.values)] = answer.values
        probs[row, : len(answer.probs)] = answer.probs
    return Judgements(
        values.reshape(*shape, width),
        probs.reshape(*shape, width),
        lower=np.reshape([answer.lower for answer in answers], shape),
        upper=np.reshape([answer.upper for answer in answers], shape),
        labels=np.reshape([answer.name[:200] or answer.place for answer in answers], shape),
    )


def _checked_probs(probs: Sequence[float] | None) -> list[float] | None:
    if probs is None:
        return None
    probs = [float(p) for p in probs]
    inside = all(0 <= p <= 1 for p in probs) and any(0 < p < 1 for p in probs)
    if not inside or any(before >= after for before, after in pairwise(probs)):
        raise JelicitError(
            f"The probabilities are {', '.join(f'{p:g}' for p in probs)}; give --probs in "
            "increasing order and between 0 and 1, such as 0.05,0.5,0.95."
        )
    return probs


def _group(layout: TableLayout) -> list[tuple[Labels, list[Statement]]]:
    """The cells of each judgement. Labels that differ only in case or a final dot are one."""
    exact: dict[Labels, list[Statement]] = {}
    for labels, entry in layout.entries():
        exact.setdefault(labels, []).append(entry)
    spellings = [_first_spellings(names) for names in zip(*exact, strict=True)]
    merged: dict[Labels, list[Statement]] = {}
    for labels, entries in exact.items():
        respelt = Labels(*(known[name] for known, name in zip(spellings, labels, strict=True)))
        earlier = merged.setdefault(respelt, [])
        if earlier and {e.element for e in earlier} & {e.element for e in entries}:
            return list(exact.items())  # experts "a" and "A" both answered, so they are two
        earlier.extend(entries)
    return list(merged.items())


def _first_spellings(names: Iterable[str]) -> dict[str, str]:
    first: dict[str, str] = {}
    return {n: first.setdefault(n.casefold().rstrip("."), n) for n in dict.fromkeys(names)}


def _confidence_in_percent(groups: list[tuple[Labels, list[Statement]]], mark: str) -> bool:
    levels = []
    for _, entries in groups:
        for entry in entries:
            if entry.element.kind == "confidence" and is_number(entry.cell):
                try:
                    level = parse_number(entry.cell, mark)
                except ValueError:
                    continue
                if not level.percent:
                    levels.append(level.value)
    return 2 * sum(level > 1 for level in levels) >= len(levels)


def _refuse_repeats(layout: TableLayout, labels: Labels, entries: list[Statement]) -> None:
    first_rows: dict[str, int] = {}
    for entry in entries:
        first = first_rows.setdefault(entry.element.text, entry.row)
        if first != entry.row:
            origin = layout.table.origin
            subject = quote(joined(*labels)) if any(labels) else "the judgement"
            raise origin.error(
                f"{subject} repeats {origin.unit} {first}; remove one, or name the column that "
                "tells them apart with --expert, --set, --category or --round.",
                entry.row,
            )


def _notes(layout: TableLayout, skipped: int) -> list[str]:
    table = layout.table
    unread = [
        table.header[i]
        for i in layout.spare_columns()
        if not (is_row_names(table.header[i]) or key(table.header[i]) in NOTE_NAMES)
        and not all(is_blank(cells[i]) for _, cells in layout.rows)
    ]
    notes = list(layout.notes)
    if unread:
        notes.append(f"Columns not used: {listing(unread)}.")
    if skipped:
        notes.append(f"Empty cells left out of their judgements: {skipped}.")
    return notes
