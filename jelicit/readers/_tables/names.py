"""Column names that people use, as `key` spells them."""

import re

_PEOPLE = ("expert", "user", "participant", "assessor", "judge", "respondent", "rater", "panelist")
EXPERT_NAMES = (
    *(person + ending for person in _PEOPLE for ending in ("", "name", "id")),
    "experts",
    "panellist",
)
TOTAL_NAMES = ("total", "totals", "sum", "grandtotal", "subtotal", "mean", "average")

RESPONSE_NAMES = ("y", "response", "outcome", "target")
CERTAINTY_NAMES = ("certainty", "confidence")
_UNITS = ("sample", "curve", "subject", "obs", "observation", "case", "specimen", "spectrum")
_UNITS += ("patient", "row", "unit", "individual", "scan")
ID_NAMES = (
    "id",
    *(unit + ending for unit in _UNITS for ending in ("id", "", "name", "no", "number", "nr")),
    *("identifier", "name", "label", "code", "index", "no", "rownames", "file", "filename"),
)
_SUBJECTS = ("subject", "patient", "participant", "individual", "person", "animal")
GROUP_NAMES = tuple(unit + ending for unit in _SUBJECTS for ending in ("id", "", "no", "number"))
GRID_NAMES = (
    *("t", "time", "grid", "argvals", "wavelength", "wavenumber", "wl", "lambda", "nm"),
    *("frequency", "position", "depth", "day", "hour", "week", "month", "age"),
)
CURVE_VALUE_NAMES = ("value", "x", "absorbance", "reflectance", "transmittance", "intensity")
CURVE_VALUE_NAMES += ("signal", "measurement", "values")


def is_row_names(name: str) -> bool:
    """Whether R, readr or pandas gives this header to a column that had none."""
    return bool(re.fullmatch(r"X?|Unnamed: \d+|\.\.\.\d+", name, re.IGNORECASE)) and name != "x"
