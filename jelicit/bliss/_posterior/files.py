"""A fit as the variables and details of its file. Their keys never change."""

from collections.abc import Mapping
from dataclasses import astuple, fields, replace
from typing import Any

import numpy as np

from jelicit._core.arrays import Floats
from jelicit._core.storage import StrPath
from jelicit.bliss._data.beside import Beside
from jelicit.bliss._data.layout import Layout
from jelicit.bliss._data.netcdf import POSTERIOR, write_netcdf
from jelicit.bliss._posterior.convergence import Diagnostics
from jelicit.bliss._posterior.draws import Draws, Steps
from jelicit.bliss._posterior.outcome import Outcome
from jelicit.bliss._posterior.sampled import ExpertShare, FitRecord, Sampled

_SAMPLE = ("chain", "draw")
# Each in the order of its class's fields, so that a field can be renamed.
_STEPS = {
    "covariate": ("slot",),
    **dict.fromkeys(["start", "stop", "active", "height", "mean_height"], (*_SAMPLE, "slot")),
    "varies": ("point",),
}
_DRAWS = {
    "centre": ("column",),
    "effects": (*_SAMPLE, "effect"),
    "mean_effects": ("effect",),
    **dict.fromkeys(["sigma", "tau", "deviance", "acceptance_rate", "n_steps"], _SAMPLE),
    "deviation": ("column",),
}
_RECORD = ("stage", "prior", "count_is_fixed", "weighting", "seed", "n_observed", "total_weight")
_RECORD += ("n_gaps", "iterations", "n_temperatures", "experts")
# Version 1 lacks these, and the variable "deviation".
_OPTIONAL = (
    "ending",
    "device",
    "expert_level",
    "sigma_range",
    "length_ranges",
    "outliers",
    "notes",
)
# Version 2 lacks these. A fit has only the variables that its model does.
_OUTCOME = ("family_name", "classes", "grouping", "group_names")
_OUTCOME_DRAWS = {
    "overdispersion": _SAMPLE,
    "group_sd": _SAMPLE,
    "group_effects": (*_SAMPLE, "group"),
}
_BESIDE = ("row_weight", "row_size", "row_group")
_DIAGNOSED = {"beta": "point", "fitted": "probe", "sigma": "one"}


def save_fit(fit: Sampled, path: StrPath, rows: bool) -> None:
    """Write a fit, with or without its rows."""
    arrays, diagnostics = {}, fit.diagnostics
    for owner, keys in [(fit.draws.steps, _STEPS), (fit.draws, _DRAWS)]:
        values = (getattr(owner, field.name) for field in fields(owner)[1:])
        arrays |= dict(zip(keys, zip(keys.values(), values, strict=False), strict=True))
    for quantity, dim in _DIAGNOSED.items():
        arrays[f"rhat_{quantity}"] = (dim, diagnostics.rhat[quantity])
        arrays[f"ess_{quantity}"] = (dim, diagnostics.ess[quantity])
    record = dict(zip(_RECORD + _OPTIONAL, astuple(fit.record), strict=True))
    details: dict[str, Any] = {"record": record, "min_ess": float(diagnostics.min_ess)}
    details["outcome"] = {key: getattr(fit.draws.outcome, key) for key in _OUTCOME}
    for key, dims in _OUTCOME_DRAWS.items():
        if (draws := getattr(fit.draws.outcome, key)) is not None:
            arrays[key] = (dims, draws)
    if rows and fit.beside is not None:
        arrays |= {key: ("row", values) for key, values in zip(_BESIDE, fit.beside, strict=True)}
    write_netcdf(path, POSTERIOR, fit.layout, fit.rows if rows else None, arrays, details)


def restore_fit(
    layout: Layout, arrays: Mapping[str, Any], details: Mapping[str, Any]
) -> tuple[Draws, Diagnostics, FitRecord, Floats | None, Beside | None]:
    """The fields of a fit, from what `save_fit` wrote."""
    rows = arrays.get("rows")
    arrays = {
        "deviation": np.full(layout.width, np.nan) if rows is None else rows.std(axis=0),
        **arrays,
    }
    outcome = Outcome(
        **details.get("outcome", {}) | {key: arrays.get(key) for key in _OUTCOME_DRAWS}
    )
    steps = Steps(layout, *(arrays[key] for key in _STEPS))
    draws = replace(Draws(steps, *(arrays[key] for key in _DRAWS)), outcome=outcome)
    beside = Beside(*(arrays[key] for key in _BESIDE)) if _BESIDE[0] in arrays else None
    rhat, ess = ({q: arrays[f"{kind}_{q}"] for q in _DIAGNOSED} for kind in ("rhat", "ess"))
    *record, experts = (details["record"][key] for key in _RECORD)
    record.append(tuple(ExpertShare(*expert) for expert in experts))
    record += [details["record"][key] for key in _OPTIONAL if key in details["record"]]
    return draws, Diagnostics(rhat, ess, details["min_ess"]), FitRecord(*record), rows, beside
