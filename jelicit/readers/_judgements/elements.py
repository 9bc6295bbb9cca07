"""What a name such as q05, 25%, Q1, best or (0-0.2] says about the numbers filed under it."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from jelicit._core.cells import key

Kind = Literal["probability", "numeral", "lower", "middle", "upper", "confidence", "bin", "listed"]
RANKS = ("lower", "middle", "upper")


@dataclass(frozen=True)
class Element:
    """One part of a judgement.

    A "numeral" becomes a "probability" once its neighbours show how to read it. A "listed"
    column takes its probability from the user. `stem` is the `var2` of `var2_min`.
    """

    text: str
    kind: Kind
    probability: float = 0.0
    digits: str = ""
    letter: str = ""
    edges: tuple[float, float] = (0.0, 0.0)
    stem: str = ""
    percent: bool = False

    @property
    def distinctive(self) -> bool:
        """False for names that experts have too: a single letter or a whole number."""
        return (
            len(self.letter) + len(self.digits) != 1 if self.letter else not self.digits.isdigit()
        )


# SHELF takes tertiles as 0.33 and 0.66, and its saved files should give its answers.
_PROBABILITIES = {
    0.25: "lq|(?:lower|first|1st)_?(?:quartile|qu)",
    0.5: "median",
    0.75: "uq|(?:upper|third|3rd)_?(?:quartile|qu)",
    0.33: "t1|(?:lower|first|1st)_?tertile",
    0.66: "t2|(?:upper|second|2nd)_?tertile",
}
_WORDS: dict[Kind, str] = {
    "lower": "lower|lowest|low|lo|ll|lb|lcl|lwr|minimum|min|l",
    "middle": "best|med|mid|middle|central|estimate|m",
    "upper": "upper|highest|high|hi|ul|ub|ucl|upr|maximum|max|u",
    "confidence": "confidence|conf|(?:how_?)?confident|certainty",
}
_SEP = r"[\s_.:()\[\]-]"
_FILLER = (
    "(?:(?:three|four)_?point|estimate|guess|plausible|realistic|value|bound|limit|level|"
    "percentile|centile|quantile)"
)
_CORE = "|".join(
    [
        r"(?:(?P<letter>q|p|pct|perc|prob|percentile|quantile)(?:[\s_=(]|\.(?=\d\d))?)?"
        r"(?P<digits>\d+(?:[.,]\d+)?|[.,]\d+)(?P<sign>\s?%|th|st|nd|rd)?",
        *(f"(?P<p{round(100 * p)}>{words})" for p, words in _PROBABILITIES.items()),
        *(f"(?P<{kind}>{words})" for kind, words in _WORDS.items()),
    ]
)
_NAME = f"(?:{_FILLER}{_SEP}+){{0,3}}?(?:{_CORE})(?:{_SEP}*{_FILLER}){{0,3}}".replace(
    "_?", _SEP + "?"
)
_ALONE, *_WITH_STEM = (
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"{_NAME}[.)\]]*",
        rf"(?P<stem>.+?){_SEP}+{_NAME}[.)\]]*",
        rf"{_NAME}{_SEP}+(?P<stem>.+)",
    )
)
_EDGE = r"(-?\d+(?:[.,]\d+)?(?:e[-+]?\d+)?)\s?(%?)"
_BIN = re.compile(rf"[(\[]?\s?{_EDGE}\s?(?:[-–,;]|to)\s?{_EDGE}\s?[)\]]?", re.IGNORECASE)
_UNIT = re.compile(r"\s?(?:[(\[][^\d()\[\]]*[)\]]|(?<=[^\d\s])[\s_]?%|\.{4})$")
_MANGLED_BY_R = re.compile(r"X(\d+(?:\.\d+)?)(\.?)")


def parse_element(text: str) -> Element | None:
    """The element that `text` names, if any."""
    if len(text) > 120:
        return None
    name = unicodedata.normalize("NFKC", text)
    if mangled := _MANGLED_BY_R.fullmatch(name):
        name = mangled[1] + "%" * len(mangled[2])
    if (match := _BIN.fullmatch(name)) and not re.fullmatch(r"\d+,\d+\s?%?", name):
        low, high = (float(edge.replace(",", ".")) for edge in (match[1], match[3]))
        return Element(text, "bin", edges=(low, high), percent=bool(match[2] or match[4]))
    for attempt in (_UNIT.sub("", name), name):
        for pattern in (_ALONE, *_WITH_STEM):
            if (match := pattern.fullmatch(attempt)) and (element := _element(text, match)):
                return replace(element, percent="%" in name[len(attempt) :])
    return None


def _element(text: str, match: re.Match[str]) -> Element | None:
    stem = match.groupdict().get("stem") or ""
    if stem.startswith(("(", "[")):
        return None  # a bin with a slip in it
    if match["digits"]:
        digits = match["digits"].replace(",", ".")
        if match["sign"]:
            return Element(text, "probability", float(digits) / 100, stem=stem)
        if stem and not match["letter"] and not re.fullmatch(r"0\.\d+", digits):
            return None  # "Expert 2"
        return Element(text, "numeral", digits=digits, letter=match["letter"] or "", stem=stem)
    for probability in _PROBABILITIES:
        if match[f"p{round(100 * probability)}"]:
            return Element(text, "probability", probability, stem=stem)
    kind: Kind = next(kind for kind in _WORDS if match[kind])
    return Element(text, kind, letter=match[kind], stem=stem)


def resolve(elements: Sequence[Element], *, probabilities: bool = False) -> list[Element]:
    """Read numerals as a group, since q1 is a quartile beside q3 and 1% beside q99.

    Those that could be something else become "listed". `probabilities` says that the numerals
    stand in a column headed as such, where they cannot be anything else.
    """
    numerals = [element for element in elements if element.kind == "numeral"]
    scales = _scales(numerals, probabilities)
    resolved = []
    for element in elements:
        if element.kind == "numeral" and scales:
            probability = float(element.digits) / scales[element.digits]
            element = replace(element, kind="probability", probability=probability)
        if element.kind == "numeral" or element.probability > 1:
            element = replace(element, kind="listed")
        resolved.append(element)
    return _without_rank_stems(resolved)


def _scales(numerals: Sequence[Element], probabilities: bool) -> dict[str, float] | None:
    """What to divide each numeral by, or None if they do not say."""
    written = {element.digits for element in numerals}
    letters = {element.letter.lower() for element in numerals}
    values = {float(digits) for digits in written}
    if letters == {"q"} and written <= {"1", "2", "3"}:
        return dict.fromkeys(written, 4)
    if all(value <= 1 for value in values):
        return dict.fromkeys(written, 1) if values - {0, 1} else None
    if written <= {str(count) for count in range(len(written) + 1)}:
        return None  # p1, p2, p3 only count the columns
    if letters == {""} and not probabilities and min(values) + max(values) != 100:
        return None  # 10, 20, 30 are as likely values as percentages
    # q025 is 2.5% beside q975 or q50, and 25% beside q050 and q075.
    padded = {digits for digits in written if re.fullmatch(r"\d{3}", digits)}
    if max(values) > 100 and "" not in letters:
        return {digits: 1000 if digits in padded else 100 for digits in written}
    if padded != written:
        return {digits: 1000 if digits in padded - {"100"} else 100 for digits in written}
    return dict.fromkeys(written, 100)


def _without_rank_stems(elements: list[Element]) -> list[Element]:
    """In "lower (5%)" the word explains the number; it does not name a quantity."""
    stems = [element.stem for element in elements if element.stem]
    words = "|".join([*(_WORDS[rank] for rank in RANKS), "median"])
    ranks = all(re.fullmatch(f"(?:{words})(?:{_FILLER})*", key(stem)) for stem in stems)
    if ranks and len(set(stems)) == len(stems):
        return [replace(element, stem="") for element in elements]
    return elements
