"""Versioned NetCDF files. Arrays are variables; names and settings are one JSON attribute."""

import json
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from jelicit._core.arrays import Floats
from jelicit._core.errors import JelicitError
from jelicit._core.storage import StrPath, atomic_path, check_format, format_header
from jelicit.bliss._data.layout import Layout
from jelicit.bliss._data.treatment import Treatment

POSTERIOR, STATISTICS = "jelicit Bliss posterior", "jelicit Bliss statistics"
_VERSIONS = {POSTERIOR: 3, STATISTICS: 2}
# How a user's columns become a row. Versions before those lack them.
_CODING = ("factors", "classes", "roles", "grid_in_headers")
_TREATMENT_ARRAYS, _TRANSFORMS = ("uncut", "completion"), ("snv", "derivative", "window")


def write_netcdf(
    path: StrPath,
    name: str,
    layout: Layout,
    rows: Floats | None,
    arrays: Mapping[str, Any],
    details: Mapping[str, Any],
) -> None:
    """Write atomically. `arrays` holds the dimensions and the values of each variable."""
    import xarray as xr

    variables = {"grid": ("point", np.concatenate(layout.grids)), **arrays}
    variables |= {} if rows is None else {"rows": (("row", "column"), rows)}
    sizes = [len(grid) for grid in layout.grids]
    about: dict[str, Any] = {"covariates": layout.covariate_names, "grid_sizes": sizes}
    about |= {"scalars": layout.scalar_names, **{key: getattr(layout, key) for key in _CODING}}
    about["treatments"] = {}
    for covariate, treatment in layout.treatments.items():
        about["treatments"][covariate] = {key: getattr(treatment, key) for key in _TRANSFORMS}
        for key in _TREATMENT_ARRAYS:
            if (values := getattr(treatment, key)) is not None:
                own = f"{key}_{layout.index(covariate)}"
                variables[own] = ([f"{own}_axis_{axis}" for axis in range(values.ndim)], values)
    attrs = format_header(name, _VERSIONS[name]) | {"details": json.dumps({**about, **details})}
    checksums = {variable: {"fletcher32": True} for variable in variables}
    with atomic_path(path) as scratch:
        xr.Dataset(variables, attrs=attrs).to_netcdf(scratch, engine="h5netcdf", encoding=checksums)


def read_netcdf[T](path: StrPath, restorers: Mapping[str, Callable[..., T]]) -> T:
    """Give a file's layout, arrays and details to the restorer of its format."""
    import xarray as xr

    try:
        with xr.open_dataset(path, engine="h5netcdf", phony_dims="sort") as stored:
            name = STATISTICS if stored.attrs.get("format") == STATISTICS else POSTERIOR
            check_format(stored.attrs, name, _VERSIONS[name], path)
            arrays = {str(key): variable.to_numpy() for key, variable in stored.items()}
            details = json.loads(stored.attrs["details"])
        return restorers[name](_layout(arrays, details), arrays, details)
    except JelicitError:
        raise
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise JelicitError(
            f"{path} is damaged or is not a jelicit NetCDF file; save it again, or copy it afresh."
        ) from error


def _layout(arrays: Mapping[str, Floats], details: Mapping[str, Any]) -> Layout:
    grids = tuple(np.split(arrays["grid"], np.cumsum(details["grid_sizes"])[:-1]))
    names = tuple(details["covariates"])
    treatments = {}
    for name, stored in details.get("treatments", {}).items():
        stored |= {key: arrays.get(f"{key}_{names.index(name)}") for key in _TREATMENT_ARRAYS}
        treatments[name] = Treatment(**stored)
    return Layout(
        grids,
        names,
        tuple(details["scalars"]),
        factors={name: tuple(levels) for name, levels in details.get("factors", {}).items()},
        classes=tuple(details.get("classes", ())),
        roles=details.get("roles", {}),
        grid_in_headers=details.get("grid_in_headers", False),
        treatments=treatments,
    )
