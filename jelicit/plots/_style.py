"""Colours, and users' text made safe for Matplotlib."""

import textwrap
import unicodedata
from typing import Any

import matplotlib as mpl

# Okabe and Ito's palette, without the yellow that vanishes on white.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9")
BLUE, VERMILION, GREEN, *_, SKY = COLOURS
GREY, PALE = "#777777", "#d9d9d9"
_DASHES = ("-", (0, (5, 2)), (0, (1, 1.2)), (0, (6, 1.5, 1, 1.5)))
MARKERS = "osD^vPX"


def ink() -> Any:
    """The colour of text, which shows on the background of the user's style."""
    return mpl.rcParams["text.color"]


def line_style(index: int) -> dict[str, Any]:
    """A colour and a dash pattern; the first `MOST_STYLES` are all different."""
    lap, colour = divmod(index, len(COLOURS))
    return {"color": COLOURS[colour], "linestyle": _DASHES[lap % len(_DASHES)]}


def plain(text: object, width: int = 60, lines: int = 2) -> str:
    """Text that is drawn as typed, wrapped to `width` characters.

    What needs more than `lines` lines loses its middle, since long names often differ at the end.
    """
    words = "".join(" " if _is_control(c) else c for c in str(text)).split()
    whole = " ".join(words)
    if any(unicodedata.east_asian_width(c) in "WF" for c in whole):
        width = width * 4 // 7
    shown, keep = whole, width * lines
    while len(wrapped := textwrap.wrap(shown, width)) > lines:
        keep = min(keep, len(whole)) - 2
        shown = f"{whole[: keep - keep // 3].rstrip()}…{whole[-(keep // 3) :].lstrip()}"
    joined = "\n".join(wrapped)
    return joined.replace("$", r"\$") if mpl.rcParams["text.parse_math"] else joined


def _is_control(character: str) -> bool:
    return unicodedata.category(character) in ("Cc", "Cs") or character in "\ufffe\uffff"
