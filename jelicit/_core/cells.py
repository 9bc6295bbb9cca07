"""One cell as a label or as a number."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from jelicit._core.text import some_of

# Workbooks and data frames hold real numbers, which no decimal mark can touch.
Cell = str | int | float

NO_LEVEL = ("", "NA", "N/A", "n/a", "NaN", "nan", "#N/A", "NULL")  # "None" is often a treatment
MISSING = ("", "NA", "N/A", "n/a", "na", "NaN", "nan", "NAN", "#N/A", "NULL", "null", "None", "-")

_CONTROL = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x1f\x7f-\x9f\ufeff\u200b\ud800-\udfff]")
_GROUPING = "'’ \u00a0\u202f\u2009"


def _number_pattern(mark: str, other: str) -> re.Pattern[str]:
    # A group of thousands never follows a leading zero, so 0,550 can only be a decimal.
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{other}{_GROUPING}]\d{{3}})+)"
    return re.compile(rf"([-+−]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?)\s*(%?)")


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_TO_PYTHON = {
    ".": str.maketrans("−", "-", "," + _GROUPING),
    ",": str.maketrans("−,", "-.", "." + _GROUPING),
}


class CellError(ValueError):
    """A fault whose file and place the caller adds."""


class Percentage(str):
    """A workbook's number shown as a percentage. It has a decimal point in every locale."""


class Number(NamedTuple):
    """A cell's number as written: `55%` is 55, with `percent` set. Missing is NaN."""

    value: float
    percent: bool = False


def label(cell: Cell) -> str:
    """A cell as one line of printable text."""
    if isinstance(cell, float):
        return "" if math.isnan(cell) else repr(cell).removesuffix(".0")
    return " ".join(_CONTROL.sub(" ", unicodedata.normalize("NFC", str(cell))).split())


def key(text: str) -> str:
    """A name without its case, spaces and punctuation, which R and people both change."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text).casefold())


def quote(cell: Cell) -> str:
    """A cell as a message shows it."""
    text = label(cell)
    return f"'{text if len(text) <= 40 else text[:37] + '...'}'"


def listing(names: Iterable[str], most: int = 6) -> str:
    """The first few names, for a message."""
    return some_of([quote(name) for name in names], most)


def level_key(text: str) -> str:
    """Equal for spellings of one level. Unlike `key`, it tells A+ from A-."""
    return unicodedata.normalize("NFKC", text).casefold().rstrip(".")


def factor_levels(labels: Iterable[str]) -> tuple[str, ...]:
    """The distinct labels that name something, in order, and each as it was first spelt."""
    spellings: dict[str, str] = {}
    for text in labels:
        first = spellings.setdefault(level_key(text), text) if text not in NO_LEVEL else text
        if first != text and len(text) <= 2:  # such as the genotypes AA and Aa
            raise CellError(
                f"{quote(first)} and {quote(text)} differ only in case; give each level one "
                "spelling, and different levels different letters."
            )
    try:
        return tuple(sorted(spellings.values(), key=float))
    except ValueError:
        return tuple(spellings[folded] for folded in sorted(spellings))


def is_blank(cell: Cell) -> bool:
    return not cell.strip() if isinstance(cell, str) else cell != cell


def is_number(cell: Cell) -> bool:
    """Whether the cell is a number under either decimal mark."""
    if not isinstance(cell, str):
        return cell == cell
    return any(pattern.fullmatch(cell.strip()) for pattern in _NUMBER.values())


def parse_number(cell: Cell, mark: str) -> Number:
    """Read a finite or missing number whose decimal mark is `mark`."""
    if not isinstance(cell, str):
        number = Number(float(cell))
    elif isinstance(cell, Percentage):
        number = Number(float(cell[:-1]), percent=True)
    elif match := _NUMBER[mark].fullmatch(cell.strip()):
        number = Number(float(match[1].translate(_TO_PYTHON[mark])), bool(match[2]))
    elif cell.strip() in MISSING:
        return Number(math.nan)
    elif is_number(cell):
        raise CellError(
            f"{quote(cell)} does not use the decimal mark '{mark}' of the other numbers; "
            "write every number the same way, or give --decimal."
        )
    elif is_infinite(cell):
        number = Number(math.inf)
    else:
        raise CellError(f"{quote(cell)} is not a number; correct the cell.")
    if math.isinf(number.value):
        raise CellError(f"{quote(cell)} is infinite; give a finite number.")
    return number


def is_infinite(cell: Cell) -> bool:
    return key(label(cell)) in ("inf", "infinity") or label(cell).lstrip("+-−") == "∞"


def decimal_mark(cells: Iterable[Cell], usual: str) -> tuple[str, str | None]:
    """The decimal mark of a table's numbers, and a cell that leaves it in doubt, if any.

    Cells such as 0,5 or 1,234.5 settle it. 1,234 and 1.234 can be read both ways. Alone, they are
    decimals if they use the mark that is `usual` for this kind of file. Nor do a few cells, which
    may be slips, turn many such decimals into thousands.
    """
    votes: Counter[str] = Counter()
    both_ways: dict[str, list[str]] = {".": [], ",": []}
    for cell in cells:
        if type(cell) is not str or not ("." in cell or "," in cell):
            continue
        marks = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(cell.strip())]
        if len(marks) == 1:
            votes[marks[0]] += 1
        elif marks:
            both_ways["." if "." in cell else ","].append(cell)
        if votes.total() > 200:
            break
    mark = max((usual, *_NUMBER), key=votes.__getitem__)
    thousands = both_ways["," if mark == "." else "."]
    return mark, thousands[0] if len(thousands) > 3 * votes[mark] else None
