"""Numbers and names as every page, terminal and message shows them. Nothing heavy is imported."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import pandas as pd

# pandas takes long to load, so it is imported only where a table is made.
DataFrame: TypeAlias = "pd.DataFrame"


def plain(value: Any) -> Any:
    """Python's own types. JSON has no NaN or infinity, so they become None."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        return {str(name): plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def shown(value: Any, figures: int = 4) -> str:
    """A value as text, with numbers rounded."""
    value = plain(value)
    if isinstance(value, list):
        return " ".join(map(shown, value))
    if isinstance(value, float):
        return f"{value:.0f}" if 10**figures <= abs(value) < 1e9 else f"{value:.{figures}g}"
    return "" if value is None else str(value)


class Digits(str):
    """A number that is already text, and that a table aligns as a number."""


def p_value(p: float) -> Digits:
    """A p-value to three places."""
    return Digits("<0.001" if p < 0.001 else f"{p:.3f}")


def counted(count: int, noun: str) -> str:
    """A number with a noun whose plural takes an s."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(numbers: Iterable[float], figures: int = 4) -> str:
    """Numbers in a line, without the NaN that pads them."""
    return ", ".join(shown(x, figures) for x in numbers if x == x)


def percent_label(prob: float) -> str:
    """A probability as a column's heading."""
    return f"{100 * prob:g}%"


def joined(*labels: str | None) -> str:
    """Those labels that a table has, as one name."""
    return ", ".join(filter(None, labels))


def sentence(name: str, clause: str) -> str:
    """A clause as a one-line message about `name`."""
    return f"{name}: {clause}." if name else f"{clause[0].upper()}{clause[1:]}."


def table_text(records: Sequence[Mapping[str, Any]], figures: int = 4) -> str:
    """Aligned columns, leaving out those that are empty throughout."""
    from rich.cells import cell_len

    columns = []
    for name in dict.fromkeys(name for record in records for name in record):
        values = [record.get(name) for record in records]
        cells = [name, *(shown(value, figures) for value in values)]
        if any(cells[1:]):
            width = max(map(cell_len, cells))
            pads = [" " * (width - cell_len(cell)) for cell in cells]
            numeric = any(isinstance(value, int | float | Digits) for value in values)
            columns.append([p + c if numeric else c + p for c, p in zip(cells, pads, strict=True)])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def notebook_table(frame: DataFrame) -> str:
    """A result's table as notebooks show it. Labels are escaped."""
    return frame.to_html(max_rows=40, float_format="{:.4g}".format, na_rep="")
