"""Versioned NetCDF files. Arrays are variables; names and settings are one JSON attribute."""

import json
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from jelicit._core.arrays import Floats
from jelicit._core.errors import JelicitError
from jelicit._core.storage import StrPath, atomic_path, check_format, format_header
from jelicit.bliss._data.layout import Layout

POSTERIOR, STATISTICS = "jelicit Bliss posterior", "jelicit Bliss statistics"
_VERSIONS = {POSTERIOR: 2, STATISTICS: 1}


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
    about = {"covariates": layout.covariate_names, "grid_sizes": sizes}
    about["scalars"] = layout.scalar_names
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
        grids = tuple(np.split(arrays["grid"], np.cumsum(details["grid_sizes"])[:-1]))
        layout = Layout(grids, tuple(details["covariates"]), tuple(details["scalars"]))
        return restorers[name](layout, arrays, details)
    except JelicitError:
        raise
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise JelicitError(
            f"{path} is damaged or is not a jelicit NetCDF file; save it again, or copy it afresh."
        ) from error
