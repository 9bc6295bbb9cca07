"""Options that several commands share. Each class is the keyword arguments of a reader."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter, Token

READING = Group("Reading the file", sort_key=2)


def _names(_: object, tokens: Sequence[Token]) -> tuple[str, ...]:
    return tuple(name.strip() for token in tokens for name in token.value.split(","))


def _numbers(_: object, tokens: Sequence[Token]) -> tuple[float, ...]:
    try:
        return tuple(
            float(text[:-1]) / 100 if text.endswith("%") else float(text)
            for text in _names(_, tokens)
        )
    except ValueError:
        raise ValueError("Give numbers separated by commas, such as 0.05,0.5,0.95.") from None


NameList = Annotated[tuple[str, ...] | None, Parameter(converter=_names)]
NumberList = Annotated[
    tuple[float, ...] | None, Parameter(converter=_numbers, allow_leading_hyphen=True)
]
Flag = Annotated[bool, Parameter(show_default=False)]
Json = Annotated[
    bool, Parameter(help="Print one JSON document and nothing else.", show_default=False)
]
Loss = Annotated[
    Literal["tails", "shelf"] | None,
    Parameter(help="What a fit minimises: tails, the default, or SHELF's sum of squares."),
]
Report = Annotated[
    Path | None, Parameter(help="Also write a self-contained HTML page, with figures.")
]


class Flags:
    def given(self) -> dict[str, Any]:
        """The options that the user set, as keyword arguments. The library has the defaults."""
        return {name: value for name, value in vars(self).items() if value is not None}


@Parameter(name="*", group=READING)
@dataclass(frozen=True, kw_only=True)
class TableFlags(Flags):
    sheet: str | None = None
    """The sheet of a workbook that holds several tables."""
    encoding: str | None = None
    """The text's encoding, if not UTF-8, UTF-16 or Windows-1252."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, where the numbers leave it in doubt."""


@Parameter(name="*", group=READING)
@dataclass(frozen=True, kw_only=True)
class JudgementFlags(TableFlags):
    probs: NumberList = None
    """The probabilities of columns that do not state them, such as 0.05,0.5,0.95."""
    values: NameList = None
    """The columns that hold the judgements, in the order of --probs."""
    expert: str | None = None
    """The column of experts."""
    set: str | None = None
    """The column that tells sets, or questions, apart."""
    category: str | None = None
    """The column of categories, or quantities."""
    round: str | None = None
    """The column of rounds."""
    allow_missing: Flag = False
    """Fit what remains of an answer with empty cells, even under three numbers."""


@Parameter(name="*", group=READING)
@dataclass(frozen=True, kw_only=True)
class ProportionFlags(JudgementFlags):
    scale: Literal["fraction", "percent"] | None = None
    """How proportions are written. By default each set as a whole shows it."""


@Parameter(name="*", group=READING)
@dataclass(frozen=True, kw_only=True)
class NewCurveFlags(TableFlags):
    response: str | None = None
    """The response's column, if not y. For .npy, its number from 1, or another .npy file."""
    id: str | None = None
    """The column that identifies each curve."""
    grid: NumberList = None
    """FIRST,LAST of an even grid, or every grid value, in place of the headers."""
    prefix: NameList = None
    """What the headers of each curve start with, where the table holds several, such as a,b."""
    time: str | None = None
    """The column of grid values in a long table."""
    value: str | None = None
    """The column of the curve's values in a long table."""
    groups: str | None = None
    """The column of subjects or sites, or none. By default, a repeated identifier."""
    trials: str | None = None
    """The column of trials, if the response counts successes."""
    exposure: str | None = None
    """The column of time or size at risk, if the response is a count."""


@Parameter(name="*", group=READING)
@dataclass(frozen=True, kw_only=True)
class CurveFlags(NewCurveFlags):
    scalars: NameList = None
    """The columns of scalar covariates, separated by commas. Text makes a factor."""
    factors: NameList = None
    """Further covariates, whose numbers are only labels."""
    weights: str | None = None
    """The column of weights. A row of weight 2 counts as two rows."""
