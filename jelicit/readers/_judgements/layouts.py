"""Every layout of judgements, melted into cells filed by label and element."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, takewhile
from typing import NamedTuple

from jelicit._core.cells import Cell, is_blank, is_number, key, label, listing, quote
from jelicit.readers._judgements.elements import RANKS, Element, parse_element, resolve
from jelicit.readers._tables.names import EXPERT_NAMES, TOTAL_NAMES, is_row_names
from jelicit.readers._tables.table import NOTE_NAMES, HeaderScore, Row, Table

_ITEM_NAMES = ("quantity", "variable", "parameter", "item", "question", "claim", "paper", "event")
_ITEM_NAMES += tuple(f"{name}id" for name in _ITEM_NAMES)
# In this order, so that "question" is the set beside "outcome" and the category without it.
_ROLE_NAMES = {
    "expert": EXPERT_NAMES,
    "category": ("category", "outcome", "option", "class", "state", *_ITEM_NAMES),
    "set": ("set", "setid", "questionset", "scenario", *_ITEM_NAMES, "group"),
    "round": ("round", "roundid", "roundnumber"),
}
_VAGUE_NAMES = ("name", "label", "id")
_PROBABILITY_NAMES = ("probability", "prob", "probs", "p", "quantile", "percentile", "cdf")
_ELEMENT_NAMES = (*_PROBABILITY_NAMES, "element", "statistic", "stat", "measure", "bin", "type")
_ELEMENT_NAMES += ("variable", "name")  # as melt and pivot_longer leave them
_VALUE_NAMES = ("value", "values", "vals", "answer", "chips", "quantile", "estimate")


class Labels(NamedTuple):
    """Whose judgement it is, and of what. A label that the table lacks is empty."""

    expert: str = ""
    set: str = ""
    category: str = ""
    round: str = ""


class Statement(NamedTuple):
    """One cell of a judgement, and its place."""

    element: Element
    cell: Cell
    row: int
    column: int


@dataclass
class TableLayout:
    """Where a table keeps labels, elements and numbers."""

    table: Table
    rows: list[Row]
    roles: dict[str, int] = field(default_factory=dict)
    number_columns: list[int] = field(default_factory=list)
    # A table names its elements either across the header or down one column.
    across: dict[int, Element] = field(default_factory=dict)
    element_column: int | None = None
    down: dict[str, Element] = field(default_factory=dict)
    # The label that headers or their stems supply: "A", or the "var2" of "var2_min".
    header_role: str | None = None
    # The label that the rows' numbers supply, where no column tells rows apart.
    counted_role: str | None = None
    notes: list[str] = field(default_factory=list)

    def spare_columns(self) -> list[int]:
        used = {*self.roles.values(), *self.number_columns, self.element_column}
        return [i for i in range(len(self.table.header)) if i not in used]

    def entries(self) -> Iterator[tuple[Labels, Statement]]:
        names = {role: self._labels(role, column) for role, column in self.roles.items()}
        self._refuse_totals(names)
        if self.counted_role:
            names[self.counted_role] = [str(index + 1) for index in range(len(self.rows))]
        for index, (row, cells) in enumerate(self.rows):
            labels = Labels(**{role: column[index] for role, column in names.items()})
            for column in self.number_columns:
                if self.element_column is None:
                    element, extra = self.across[column], ""
                else:
                    element = self.down[label(cells[self.element_column])]
                    extra = self.table.header[column] if self.header_role else ""
                filed = labels
                if extra and self.header_role:
                    filed = filed._replace(**{self.header_role: extra})
                if element.stem:
                    role = "set" if filed.category else "category"
                    stem = f"{getattr(filed, role)} {element.stem}".strip()
                    filed = filed._replace(**{role: stem})
                yield filed, Statement(element, cells[column], row, column)

    def _labels(self, role: str, column: int) -> list[str]:
        names = [label(cells[column]) for _, cells in self.rows]
        if all(names) or (role != "category" and not any(names)):
            return names
        # Merged cells leave a label on the first row of its block and on no other.
        merged = not any(name and name == after for name, after in pairwise(names))
        if merged and names[0] and (role != "category" or self.element_column is not None):
            for index in range(1, len(names)):
                names[index] = names[index] or names[index - 1]
            return names
        raise self.table.origin.error(
            f"the {role} is missing; fill it in, or remove the row if it is not a judgement.",
            self.rows[names.index("")][0],
            self.table.header[column],
        )

    def _refuse_totals(self, names: Mapping[str, list[str]]) -> None:
        for role, column in names.items():
            last = column[-1]
            if role != "category" and key(last) in TOTAL_NAMES and column.count(last) == 1:
                raise self.table.origin.error(
                    f"{quote(last)} is a summary, not a judgement; remove the row.",
                    self.rows[-1][0],
                )


def header_score(named: Sequence[str]) -> HeaderScore:
    """Count the names that a header of judgements would hold."""
    known = {*map(key, named), *_VAGUE_NAMES, *_ELEMENT_NAMES, *_VALUE_NAMES}
    known.update(*_ROLE_NAMES.values())

    def score(cells: list[str]) -> int:
        words = [cell for cell in cells[:200] if cell and not is_number(cell)]
        count = sum(key(word) in known for word in words)
        if len(words) == sum(map(bool, cells[:200])):
            count += sum(bool(e and e.distinctive) for e in map(parse_element, words))
        return count

    return score


def find_layout(
    table: Table,
    rows: list[Row],
    named: Mapping[str, str | None],
    values: Sequence[str] | None,
    probability_count: int | None,
    finest: str,
) -> TableLayout:
    """Work out the layout. `finest` is the label to fill first from columns of unknown name."""
    layout = TableLayout(table, rows)
    layout.roles = {role: table.column(name, f"--{role}") for role, name in named.items() if name}
    if values:
        _read_listed(layout, [table.column(name, "--values") for name in values], probability_count)
    elif not (_read_down(layout, surely=True) or _read_across(layout, surely=True)):
        _ = _read_down(layout, surely=False) or _read_across(layout, surely=False)
    _find_named_roles(layout)
    if layout.element_column is not None and not layout.number_columns:
        layout.number_columns = _spare_numbers(layout) or _spare_named(layout)
        if len(layout.number_columns) > 1 or not layout.roles:
            layout.header_role = _first_missing(layout, finest)
    elif not layout.number_columns and len(_spare_numbers(layout)) == probability_count:
        _read_listed(layout, _spare_numbers(layout), probability_count)
    if not layout.number_columns:
        raise table.header_error(
            f"found no judgements under {listing(filter(None, table.header))}; head the columns "
            "like q05,q50,q95, or name them with --values and give --probs."
        )
    if layout.across and not values:
        _refuse_misspelt(layout)
    _find_unnamed_roles(layout, finest)
    return layout


def _refuse_misspelt(layout: TableLayout) -> None:
    """Leaving out a column such as "medain" or "q9S" would change the fit."""
    first, last = min(layout.across), max(layout.across)
    for column in _spare_numbers(layout):
        name = layout.table.header[column]
        inside = first < column < last and key(name) not in ("mean", "mode", "sd")
        beside = column in (first - 1, last + 1) and any(map(str.isdigit, name))
        if inside or beside:
            raise layout.table.header_error(
                f"{quote(name)} stands among the judgements and names no probability or bin; "
                "correct or remove it, or name the columns with --values and give --probs."
            )


def _read_listed(layout: TableLayout, columns: list[int], probability_count: int | None) -> None:
    names = [layout.table.header[column] for column in columns]
    parsed = [parse_element(name) for name in names]
    if probability_count is None and all(parsed):
        elements = resolve([element for element in parsed if element])
    else:
        elements = [Element(name, "listed") for name in names]
    layout.across = dict(zip(columns, elements, strict=True))
    layout.number_columns = columns


def _read_across(layout: TableLayout, *, surely: bool) -> bool:
    parsed = {i: parse_element(layout.table.header[i]) for i in layout.spare_columns()}
    found = {i: element for i, element in parsed.items() if element}
    if surely and sum(element.distinctive for element in found.values()) < 2:
        return False
    if not found or (len(found) == 1 and found[min(found)].kind in RANKS):
        return False
    elements = dict(zip(found, resolve(list(found.values())), strict=True))
    plain = {i: element for i, element in elements.items() if not element.stem}
    if len(plain) >= 2:
        # Beside q25 and q75, a column such as expert_confidence is something else.
        elements = dict(zip(plain, resolve([found[i] for i in plain]), strict=True))
    if all(element.kind == "listed" for element in elements.values()):
        elements = dict(sorted(elements.items(), key=lambda item: float(item[1].digits or 0)))
    layout.across, layout.number_columns = elements, list(elements)
    return True


def _read_down(layout: TableLayout, *, surely: bool) -> bool:
    table, spare = layout.table, layout.spare_columns()
    if surely:  # "quantile,Low,High" has a column of probabilities, and no limits
        before = takewhile(lambda i: not parse_element(table.header[i]), spare)
        columns = [i for i in before if key(table.header[i]) in _PROBABILITY_NAMES]
        across = filter(None, map(parse_element, table.header))
        if sum(e.distinctive and e.kind not in RANKS for e in across) >= 2:
            return False
    else:
        columns = [i for name in _ELEMENT_NAMES for i in spare if key(table.header[i]) == name]
        columns += [i for i in spare if is_row_names(table.header[i])]
    for column in columns:
        texts = dict.fromkeys(label(cells[column]) for _, cells in layout.rows)
        parsed = {text: parse_element(text) for text in texts}
        elements = [element for element in parsed.values() if element]
        probabilities = key(table.header[column]) in _PROBABILITY_NAMES
        resolved = resolve(elements, probabilities=probabilities)
        if sum(not element.stem for element in resolved) >= 2:
            resolved = [element for element in resolved if not element.stem]
        if 2 * sum(element.kind != "listed" for element in resolved) <= len(texts):
            continue
        layout.down = {e.text: e for e in resolved if e.kind != "listed"}
        for row, cells in layout.rows:
            if label(cells[column]) not in layout.down:
                raise table.origin.error(
                    f"{quote(cells[column])} is not a probability or a part of a judgement; "
                    "write it like 0.25, 25%, Q1 or lower.",
                    row,
                    table.header[column],
                )
        layout.element_column = column
        alone = len(_spare_numbers(layout)) == 1
        names = (*_VALUE_NAMES, "v", "x") if alone else _VALUE_NAMES
        value = table.find(names, [column, *layout.roles.values()])
        layout.number_columns = [] if value is None else [value]
        return True
    return False


def _find_named_roles(layout: TableLayout) -> None:
    for role, names in _ROLE_NAMES.items():
        taken = {*layout.roles.values(), *layout.number_columns, layout.element_column}
        if role not in layout.roles and (column := layout.table.find(names, taken)) is not None:
            layout.roles[role] = column


def _find_unnamed_roles(layout: TableLayout, finest: str) -> None:
    """Let "name", or the first column of text, supply a label that the table otherwise lacks."""
    table = layout.table
    spare = [i for i in layout.spare_columns() if key(table.header[i]) not in NOTE_NAMES]
    vague = [i for name in _VAGUE_NAMES for i in spare if key(table.header[i]) == name]
    texts = [
        i
        for i in spare
        if not table.holds_numbers(i) and not any(is_blank(cells[i]) for _, cells in layout.rows)
    ]
    stems = any(element.stem for element in [*layout.across.values(), *layout.down.values()])
    filled = {*layout.roles, layout.header_role, "category" if stems else None}
    missing = [role for role in _by_priority(finest) if role not in filled]
    # Numbers under "id" only count the rows, unless nothing else tells the rows apart.
    candidates = [i for i in dict.fromkeys([*vague, *texts]) if i in texts or not layout.roles]
    if len(missing) == 2 and len(candidates) >= 2:
        missing, candidates = ["expert", "category"], sorted(candidates[:2])
    elif len(missing) == 1 and _rows_are_distinct(layout):
        candidates = [i for i in candidates if i in vague or missing == ["category"] == [finest]]
        if finest == "category" and missing == ["expert"]:
            candidates = [i for i in candidates if key(table.header[i]) == "name"]
    for role, column in zip(missing, candidates, strict=False):
        layout.roles[role] = column
        if column not in vague and not is_row_names(table.header[column]):
            layout.notes.append(f"The {role} is read from {quote(table.header[column])}.")
    if not layout.roles and layout.across and missing and len(layout.rows) > 1:
        layout.counted_role = missing[0]


def _rows_are_distinct(layout: TableLayout) -> bool:
    columns = [*layout.roles.values(), layout.element_column]
    seen = {tuple(cells[i] for i in columns if i is not None) for _, cells in layout.rows}
    return bool(layout.roles) and len(seen) == len(layout.rows)


def _by_priority(finest: str) -> tuple[str, str]:
    return ("category", "expert") if finest == "category" else ("expert", "category")


def _first_missing(layout: TableLayout, finest: str) -> str:
    return next((role for role in _by_priority(finest) if role not in layout.roles), "set")


def _spare_named(layout: TableLayout) -> list[int]:
    header = layout.table.header
    spare = [i for i in layout.spare_columns() if key(header[i]) not in ("", *NOTE_NAMES)]
    return [i for i in spare if i or not is_row_names(header[i])]


def _spare_numbers(layout: TableLayout) -> list[int]:
    table = layout.table
    return [
        i
        for i in _spare_named(layout)
        if key(table.header[i]) not in _VAGUE_NAMES
        and any(is_number(cells[i]) for _, cells in table.sample)
    ]
