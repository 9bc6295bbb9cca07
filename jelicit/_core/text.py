"""Numbers and names as every page, terminal and message shows them. Nothing heavy is imported."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

# pandas takes long to load, so it is imported only where a table is made.
type DataFrame = "pd.DataFrame"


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
        whole = 10**figures <= abs(value) < (1e9 if figures < 6 else 1e15)
        return f"{value:.0f}" if whole else f"{value:.{figures}g}"
    return "" if value is None else str(value)


class Digits(str):
    """A number that is already text, and that a table aligns as a number."""


def figures_for(numbers: Iterable[Any], least: int = 4) -> list[int]:
    """For each number, enough figures to show two of its distance from the nearest other."""
    numbers = [math.nan if x is None else float(x) for x in numbers]

    def needed(x: float) -> int:
        gaps = (abs(x - other) for other in numbers)
        gap = min((gap for gap in gaps if 1e-13 * abs(x) < gap < math.inf), default=0)
        return max(least, _exponent(x) - _exponent(1.001 * gap) + 2) if x and gap else least

    return list(map(needed, numbers))


def _exponent(x: float) -> int:
    return math.floor(math.log10(abs(x)))


def apart(numbers: Iterable[Any], least: int = 4) -> list[Digits]:
    """The numbers of one row, rounded no further than tells them apart."""
    numbers = list(numbers)
    return [Digits(shown(*pair)) for pair in zip(numbers, figures_for(numbers, least), strict=True)]


def beside(x: float, spread: float, least: int = 4) -> Digits:
    """A location, with enough figures to show a change the size of its spread."""
    return apart([x, x + spread], least)[0]


def named(parameters: Mapping[str, float], least: int = 4) -> str:
    """A family's parameters, with the figures that a narrow distribution needs."""
    values = [float(x) for x in parameters.values()]
    if not values:
        return ""
    # A large shape means a relative spread of about 1 / √shape, or 1 / shape for the Weibull.
    shape = min((x for name, x in parameters.items() if name.startswith("shape")), default=None)
    if shape is not None:
        spread = shape ** (-1 if "scale" in parameters else -0.5)
        texts = [beside(x, x * spread, least) for x in values]
    else:
        texts = [beside(values[0], sum(values[1:2]), least), *(shown(x, least) for x in values[1:])]
    return ", ".join(map("=".join, zip(parameters, texts, strict=True)))


def p_value(p: float) -> Digits:
    """A p-value to three places."""
    return Digits("<0.001" if p < 0.001 else f"{p:.3f}")


def counted(count: int, noun: str) -> str:
    """A number with a noun whose plural takes an s."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(numbers: Iterable[float], figures: int = 4) -> str:
    """Numbers in a line, without the NaN that pads them."""
    return ", ".join(shown(x, figures) or f"{x:g}" for x in numbers if x == x)


def listed_apart(numbers: Iterable[float], least: int = 4) -> str:
    """Quantiles in a line, without padding, in as many figures as tell them apart."""
    return ", ".join(apart((x for x in numbers if x == x), least))


def some_of(names: Sequence[object], most: int = 5) -> str:
    """The first few names, and a count of the rest."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + more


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
    figures = 4
    for location, spread in [("mean", "sd"), ("location", "scale"), ("meanlog", "sdlog")]:
        if location in frame and spread in frame:
            pairs = zip(frame[location][:40], frame[spread][:40], strict=True)
            figures = max([figures, *(figures_for([x, x + step])[0] for x, step in pairs)])
    return frame.to_html(max_rows=40, float_format=lambda x: listed([x], figures), na_rep="")
