"""The columns that stand beside a curve: identifier, response, covariates, expert, certainty."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from jelicit._core.arrays import Floats
from jelicit._core.cells import (
    MISSING,
    CellError,
    factor_levels,
    is_blank,
    is_number,
    key,
    label,
    listing,
    parse_number,
    quote,
)
from jelicit._core.errors import JelicitError
from jelicit.readers import limits
from jelicit.readers._curves.rows import (
    NO_GROUPS,
    Block,
    CurveSource,
    Request,
    is_monotone,
    level_positions,
)
from jelicit.readers._tables import names as known
from jelicit.readers._tables.table import NOTE_NAMES, HeaderScore, Table

_QUANTITY = re.compile(r"[-+<>~$€£]?\s?\d[\d.,\s]*[^\W\d]{0,6}$")


def header_score(named: Sequence[str]) -> HeaderScore:
    """Count the names that a header of curves would hold."""
    usual = {*map(key, named), *known.RESPONSE_NAMES, *known.ID_NAMES, *known.GRID_NAMES}
    usual.update(known.CURVE_VALUE_NAMES, known.EXPERT_NAMES, known.CERTAINTY_NAMES)

    def score(cells: list[str]) -> int:
        numbered = sum(bool(re.search(r"\d", cell)) and not is_number(cell) for cell in cells)
        return sum(key(cell) in usual for cell in cells) + (2 * numbered > len(cells))

    return score


@dataclass
class Columns:
    """Positions in a table. `curve` is filled by the layout."""

    table: Table
    request: Request
    curve: list[int] = field(default_factory=list)
    id: int | None = None
    response: int | None = None
    scalars: list[int] = field(default_factory=list)
    expert: int | None = None
    certainty: int | None = None
    groups: int | None = None
    measures: dict[str, int] = field(default_factory=dict)
    levels: dict[int, tuple[str, ...]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        table, request = self.table, self.request
        if request.response is not None and not isinstance(request.response, str | int):
            raise JelicitError("A table holds its own response; give `response` as a column name.")
        for role in ("id", "response", "expert", "certainty"):
            if (name := getattr(request, role)) is not None:
                setattr(self, role, table.column(str(name), f"--{role}"))
        self.scalars = [table.column(name, "--scalars") for name in request.covariates]
        self.measures = {
            role: table.column(name, f"--{role}") for role, name in request.measures.items()
        }
        if request.groups and key(request.groups) != NO_GROUPS:
            self.groups = table.column(request.groups, "--groups")
        named = [self.response, self.expert, self.certainty, *self.scalars, *self.measures.values()]
        named += {self.id, self.groups}
        for column in named:
            if column is not None and named.count(column) > 1:
                name = quote(table.header[column])
                raise table.header_error(f"{name} is named for two uses; give each its own column.")
        usual = {"response": known.RESPONSE_NAMES}
        if request.with_experts:
            usual |= {"expert": known.EXPERT_NAMES, "certainty": known.CERTAINTY_NAMES}
        for role, names in (usual | {"id": known.ID_NAMES}).items():
            if getattr(self, role) is None:
                free = {self.groups} if role == "id" else set()
                setattr(self, role, table.find(names, self.taken() - free))

    def taken(self) -> set[int | None]:
        singles = self.id, self.response, self.expert, self.certainty, self.groups
        return {*singles, *self.scalars, *self.measures.values(), *self.curve}

    def spare(self) -> list[int]:
        """Unclaimed columns that hold something."""
        taken, sample = self.taken(), self.table.sample
        return [
            i
            for i, name in enumerate(self.table.header)
            if i not in taken and (name or not all(is_blank(cells[i]) for _, cells in sample))
        ]

    def spare_numbers(self) -> list[int]:
        """Unclaimed columns of numbers that are not plainly identifiers."""
        return [
            i
            for i in self.spare()
            if not (known.is_row_names(name := self.table.header[i]) or _is_id_name(name))
            and self.table.holds_numbers(i)
        ]

    def top(self, column: int) -> Floats:
        """The first numbers of a column, with NaN for anything else."""
        numbers = []
        mark = self.table.sample_mark([*self.curve, column])
        for _, cells in self.table.sample:
            try:
                numbers.append(parse_number(cells[column], mark).value)
            except CellError:
                numbers.append(np.nan)
        return np.array(numbers)

    def counts_rows(self, column: int) -> bool:
        numbers = self.top(column)
        return len(numbers) > 2 and numbers[0] % 1 == 0 and bool((np.diff(numbers) == 1).all())

    def finish(self) -> None:
        """Settle the columns that only their contents reveal, once the curve's are known."""
        table = self.table
        if self.request.with_response and self.response is None:
            self.response = self._only_response()
            self.notes.append(f"The response is {quote(table.header[self.response])}.")
        if self.request.with_experts and self.certainty is None:
            raise table.header_error(
                "there is no column 'certainty'; add one with numbers from 0 to 1, "
                "or name it with --certainty."
            )
        if self.id is None:
            self.id = self.likely_id()
        if not (self.request.groups or self.request.with_experts):
            subjects = table.find(known.GROUP_NAMES, self.taken() - {self.id})
            self.groups = self.id if subjects is None else subjects
        self._find_levels()
        unread = [table.header[i] for i in self.spare()]
        unread = [
            name for name in unread if not known.is_row_names(name) and key(name) not in NOTE_NAMES
        ]
        if self.request.with_experts and self.expert is None:
            self._refuse_unnamed_experts(unread)
        if unread:
            self.notes.append(f"Columns not used: {listing(unread)}.")

    def _find_levels(self) -> None:
        """Read the columns of text through, since a level may first appear in any row."""
        table, request = self.table, self.request
        coded = {table.column(name, "--factors") for name in request.factors}
        classes = [self.response] if request.with_response and not request.with_experts else []
        texts = [
            i
            for i in (*self.scalars, *classes)
            if i is not None and (i in coded or self._holds_words(i))
        ]
        found = [dict[str, None]() for _ in texts]
        for chunk in table.chunks(texts, self.curve[:1]) if texts else ():
            for column, seen, labels in zip(texts, found, chunk.texts, strict=True):
                seen |= dict.fromkeys(labels)
                if len(seen) > limits.MAX_LABELS:
                    text = f"it has over {limits.MAX_LABELS:,} labels; give numbers, or fewer."
                    raise table.origin.error(text, column=table.header[column])
        for column, seen in zip(texts, found, strict=True):
            try:
                self.levels[column] = levels = factor_levels(seen)
            except CellError as error:
                raise table.origin.error(error, column=table.header[column]) from None
            if column in classes and len(levels) != 2:
                text = f"the response is {listing(levels)}; give numbers, or two classes."
                raise table.origin.error(text, column=table.header[column])

    def _holds_words(self, column: int) -> bool:
        cells = [cells[column] for _, cells in self.table.sample]
        cells = [cell for cell in cells if label(cell) not in MISSING]
        # A unit or a slip in a number, as in "12 kg", must not make it a factor.
        words = sum(not (is_number(cell) or _QUANTITY.match(label(cell))) for cell in cells)
        return 2 * words > len(cells)

    def likely_id(self) -> int | None:
        header = self.table.header
        named = [i for i in self.spare() if _is_id_name(header[i])]
        unnamed = [i for i in self.spare()[:1] if known.is_row_names(header[i])]
        texts = [i for i in self.spare() if self._names_each_row(i)]
        return next(iter(named + texts + unnamed), None)

    def _names_each_row(self, column: int) -> bool:
        if self.request.with_experts or key(self.table.header[column]) in NOTE_NAMES:
            return False
        cells = [cells[column] for _, cells in self.table.sample]
        distinct = len(set(cells)) == len(cells) and not any(map(is_blank, cells))
        return distinct and not self.table.holds_numbers(column)

    def blocks(self) -> Iterator[Block]:
        """The table's rows, with the `curve` columns as x."""
        response = self.response if self.request.with_response else None
        beside = [*self.scalars, *self.measures.values()]
        wanted = [i for i in (*beside, response, self.certainty) if i is not None]
        singles = [i for i in wanted if i not in self.levels]
        texts = list({self.id, self.expert, self.groups, *self.levels} - {None})
        width, signs = len(self.curve), {}
        for chunk in self.table.chunks(texts, self.curve + singles):  # pyright: ignore[reportArgumentType]
            at = {column: width + index for index, column in enumerate(singles)}
            numbers, names = chunk.numbers, dict(zip(texts, chunk.texts, strict=True))
            values = {
                i: level_positions(self.levels[i], names[i])
                if i in self.levels
                else numbers[:, at[i]]
                for i in wanted
            }
            self._check_percent_signs(chunk.places, numbers, chunk.percent, singles, signs)
            certainty = None if self.certainty is None else numbers[:, at[self.certainty]]
            if self.certainty is not None and certainty is not None:
                signed = chunk.percent is not None and chunk.percent[:, at[self.certainty]]
                in_percent = np.logical_or(signed, "%" in self.table.header[self.certainty])
                certainty = np.where(in_percent, certainty / 100, certainty)
            yield Block(
                places=chunk.places,
                x=numbers[:, :width],
                y=None if response is None else values[response],
                z=np.column_stack([values[i] for i in beside]) if beside else None,
                ids=None if self.id is None else names[self.id],
                experts=None if self.expert is None else names[self.expert],
                certainty=certainty,
                groups=None if self.groups is None else names[self.groups],
            )

    def source(
        self, grid: Floats, blocks: Callable[[], Iterator[Block]], size: int | None = None
    ) -> CurveSource:
        """The curves that these columns hold."""
        header = self.table.header
        response = None if self.response is None else header[self.response]
        scalars = [header[column] for column in self.scalars]
        roles = self.measures | ({} if self.groups is None else {"groups": self.groups})
        return CurveSource(
            *(self.table.origin, grid, blocks, response, scalars, self.notes, size),
            levels={header[column]: levels for column, levels in self.levels.items()},
            roles={role: header[column] or "identifier" for role, column in roles.items()},
        )

    def _refuse_unnamed_experts(self, unread: list[str]) -> None:
        """Several experts taken for one would be weighted wrongly."""
        if self.id is not None and not self.request.id and not self.table.holds_numbers(self.id):
            name = self.table.header[self.id]
            if key(name) in ("name", "label") or known.is_row_names(name):
                unread = [name, *unread]
        if unread:
            raise self.table.header_error(
                f"there is no column 'expert'; name it with --expert, or remove {listing(unread)} "
                "if one expert gave every row."
            )

    def _only_response(self) -> int:
        spare = self.spare_numbers()
        # A sorted column is as likely a counter, or the grid of a transposed table.
        if (
            len(spare) == 1
            and not self.request.with_experts
            and not (len(top := self.top(spare[0])) > 4 and is_monotone(top))
        ):
            return spare[0]
        names = listing(self.table.header[i] for i in spare)
        raise self.table.header_error(
            f"no column is called 'y'; name the response with --response, perhaps one of {names}."
            if spare
            else "there is no response; add a column 'y', or name it with --response."
        )

    def _check_percent_signs(
        self,
        places: np.ndarray,
        numbers: Floats,
        percent: np.ndarray | None,
        singles: Sequence[int],
        signs: dict[int, bool],
    ) -> None:
        """55% beside 0.55 has no one meaning, so a column has the sign throughout or nowhere."""
        if percent is None and not any(signs.values()):
            signs.update(dict.fromkeys([*self.curve, *singles], False))
            return
        percent = np.zeros(numbers.shape, bool) if percent is None else percent
        for index, column in enumerate([*self.curve, *singles]):
            filled = np.flatnonzero(~np.isnan(numbers[:, index]))
            if column == self.certainty or not filled.size:
                continue
            signed = percent[filled, index]
            odd = filled[signed != signs.setdefault(column, bool(signed[0]))]
            if odd.size:
                raise self.table.origin.error(
                    "some numbers in this column have a % sign and some do not; write them alike.",
                    places[odd[0]],
                    self.table.header[column],
                )


def find_by_first_word(
    table: Table, names: Sequence[str], taken: Collection[int | None]
) -> int | None:
    """As `Table.find`, and also with a unit after the name: `wavelength (nm)`, `time_s`."""
    if (column := table.find(names, taken)) is not None:
        return column
    firsts = [re.match(r"([^\W\d_]{2,})[\s_.(\[]+\D", name) for name in table.header]
    found = [
        i for i, word in enumerate(firsts) if word and key(word[1]) in names and i not in taken
    ]
    return found[0] if len(found) == 1 else None


def _is_id_name(name: str) -> bool:
    return key(name) in known.ID_NAMES or bool(
        re.search(r"(?i:[\W_](id|no|nr)\W?$|^id\b|^id_)|[a-z]I[dD]$", name)
    )
