"""The parts of a page. Each returns HTML; a plain string among them is a paragraph of text."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any, Literal, NamedTuple

import pandas as pd
from markupsafe import Markup

from jelicit._core.text import Digits, plain, shown
from jelicit.report._templates import block

Tone = Literal["", "good", "warn", "bad"]
Block = str | None

MAX_ROWS = 2000
IN_FULL_UP_TO, DETAILED_UP_TO = 3, 30  # the members that get every figure, and any figure


class Cell(NamedTuple):
    """A table's cell with a colour, or text that is aligned as a number."""

    value: Any
    tone: Tone = ""
    numeric: bool = False


def section(title: str, *blocks: Block) -> Markup:
    """A heading over blocks. Empty blocks are left out, and so is a section with no others."""
    kept = [part for part in blocks if part]
    return block("section", title=title, blocks=kept) if kept else Markup()


def table(
    rows: pd.DataFrame | Iterable[Mapping[Any, Any]],
    caption: str = "",
    figures: int = 4,
    total: int = 0,
    shared: Iterable[str] = (),
) -> Markup:
    """A table from a DataFrame, with any named index, or from a mapping for each row.

    Numbers are rounded to `figures`, and columns that are empty throughout are left out. Rows
    beyond the first 2,000 are counted but not shown, and so are any that `rows` lacks of `total`.
    A column named in `shared` moves to the caption if it is the same in every row.
    """
    if isinstance(rows, pd.DataFrame):
        total, rows = max(total, len(rows)), rows.head(MAX_ROWS)
        rows = rows.reset_index(drop=not any(rows.index.names)).to_dict("records")
    records = list(rows)
    total, records = max(total, len(records)), records[:MAX_ROWS]
    names = dict.fromkeys(name for record in records for name in record)
    columns = {name: [_cell(record.get(name), figures) for record in records] for name in names}
    columns = {name: cells for name, cells in columns.items() if any(c.value for c in cells)}
    if not columns:
        return Markup()
    for name in shared:
        if len(records) > 1 and len({cell.value for cell in columns.get(name, ())}) == 1:
            caption = f"{caption} {name}: {columns.pop(name)[0].value}.".strip()
    heads = [Cell(name, "", any(c.numeric for c in cells)) for name, cells in columns.items()]
    body = list(zip(*columns.values(), strict=True))
    return block("table", heads=heads, rows=body, caption=caption, hidden=total - len(body))


def facts(pairs: Mapping[str, Any]) -> Markup:
    """Names and values, such as settings. Empty values are left out."""
    items = [(name, text) for name, value in pairs.items() if (text := _text(value, 6))]
    return block("facts", items=items) if items else Markup()


def code(text: str) -> Markup:
    """Lines to be copied as they are."""
    return block("code", text=text)


def _cell(value: Any, figures: int) -> Cell:
    cell = value if isinstance(value, Cell) else Cell(value)
    number = isinstance(plain(cell.value), Real) and not isinstance(plain(cell.value), bool)
    numeric = cell.numeric or number or isinstance(cell.value, Digits)
    return Cell(_text(cell.value, figures), cell.tone, numeric)


def _text(value: Any, figures: int) -> str:
    if isinstance(value, Markup):
        return value
    if isinstance(value, float) and abs(value) == float("inf"):
        return "∞" if value > 0 else "−∞"
    value = None if value is pd.NA else plain(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(_text(item, figures) for item in value)
    if isinstance(value, dict):
        return ", ".join(f"{name} = {_text(item, figures)}" for name, item in value.items())
    return shown(value, figures)
