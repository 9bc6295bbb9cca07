"""The file format of elicited results. Renaming code never changes its tags and keys."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

import numpy as np

FORMAT, VERSION = "jelicit elicitation", 2

_FAMILY_FIT = "family parameters ssq status limit_rule df judgements loss"
_DIRICHLET = "concentration categories experts"
_FIT = f"{_DIRICHLET} rule chosen_n rule_values marginals adjusted_mean evidence status"
_STICKS = "alpha beta order categories experts"
_TILT = f"{_DIRICHLET} values widths heights"
_TEST = "mean_sum statistic df p_value blame"
_CALIBRATION = "categories experts evidence category_p_values simulations"

# Each tag, the class that holds it, and its keys. A key fills the field of the same name, or the
# one after an equals sign.
KINDS = {
    "Judgements": ("univariate:Judgements", "values probs weights lower upper rounding labels"),
    "FamilyFit": ("univariate:FamilyFit", _FAMILY_FIT),
    "BetaFit": ("univariate:BetaFit", _FAMILY_FIT),
    "Fits": ("univariate:Fits", "fits"),
    "Chosen": ("univariate._fits:Chosen", "fits choice"),
    "Truncated": ("univariate._distribution:Truncated", "parent"),
    "LinearPool": ("univariate:LinearPool", "members weights"),
    "LogPool": ("univariate:LogPool", "members weights"),
    "Dirichlet": ("dirichlet:Dirichlet", _DIRICHLET),
    "RoutedDirichlet": ("dirichlet:RoutedDirichlet", f"{_DIRICHLET} messages=reasons"),
    "DirichletFit": ("dirichlet:DirichletFit", _FIT),
    "DirichletMixture": ("dirichlet:DirichletMixture", "concentration weights categories experts"),
    "GeneralisedDirichlet": ("dirichlet:GeneralisedDirichlet", _STICKS),
    "ConditionalFit": ("dirichlet:ConditionalFit", f"{_STICKS} shares status"),
    "GeneralisedFit": (
        "dirichlet:GeneralisedFit",
        f"{_STICKS} ssq evidence status dirichlet tested",
    ),
    "TiltedDirichlet": ("dirichlet:TiltedDirichlet", _TILT),
    "TiltedFit": ("dirichlet:TiltedFit", f"{_TILT} dirichlet worst_miss eased conflicts status"),
    "TiltedMixture": ("dirichlet:TiltedMixture", "components weights categories experts"),
    "Evidence": ("dirichlet:Evidence", f"{_TEST} imprecision level family_p_value cause"),
    "Calibration": ("dirichlet:Calibration", _CALIBRATION),
}
# What version 1 lacks, from what it has.
_ADDED: dict[str, Callable[[dict[str, Any]], Any]] = {
    "loss": lambda _: "shelf",
    "family_p_value": lambda old: decode(old["p_value"]),
    "cause": lambda old: np.zeros(old["p_value"]["shape"], np.int64)[()],
}
_TAGS = {home.partition(":")[2]: tag for tag, (home, _) in KINDS.items()}
_DTYPES = {"f": "float64", "i": "int64", "b": "bool", "U": "str"}


def encode(value: Any) -> Any:
    """A result, or one of its fields, as plain data."""
    if isinstance(value, tuple):
        return [encode(item) for item in value]
    if hasattr(value, "dtype"):
        array = np.asarray(value)
        data = array.astype(object)
        if array.dtype.kind == "f":
            data[np.isnan(array)] = None
            data[array == np.inf], data[array == -np.inf] = "inf", "-inf"
        return {"dtype": _DTYPES[array.dtype.kind], "shape": array.shape, "data": data.tolist()}
    for kind in type(value).__mro__:
        if tag := _TAGS.get(kind.__name__):
            return {"kind": tag} | {key: encode(getattr(value, name)) for key, name in _keys(tag)}
    return value


def decode(value: Any) -> Any:
    """The inverse of `encode`. It loads only the classes that it meets."""
    if isinstance(value, list):
        return tuple(map(decode, value))
    if not isinstance(value, dict):
        return value
    if tag := value.get("kind"):
        kind = resolve_name(f"jelicit.{KINDS[tag][0]}")
        fields = {n: decode(value[k]) if k in value else _ADDED[k](value) for k, n in _keys(tag)}
        return kind(**fields)
    if value["dtype"] not in _DTYPES.values():
        raise ValueError(value["dtype"])
    return np.array(value["data"], dtype=value["dtype"]).reshape(value["shape"])[()]


def _keys(tag: str) -> list[tuple[str, str]]:
    return [(key.partition("=")[0], key.rpartition("=")[2]) for key in KINDS[tag][1].split()]
