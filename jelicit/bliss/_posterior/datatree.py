"""The posterior in ArviZ's layout."""

from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from jelicit._core.errors import JelicitError
from jelicit.bliss._data.beside import Roles
from jelicit.bliss._data.rows import Curves
from jelicit.bliss._data.scalars import Scalars
from jelicit.bliss._posterior.predictions import log_likelihood, whole_block
from jelicit.bliss._posterior.sampled import Sampled

MAX_POINTWISE_VALUES = 10**8
_SAMPLE = ("chain", "draw")


def to_datatree(
    post: Sampled, x: Curves, y: ArrayLike | None, z: Scalars, roles: Roles
) -> xr.DataTree:
    """Label the draws. With several covariates, each name gets the covariate's as a suffix."""
    chains, length = post.sigma_draws.shape
    coords: dict[str, Any] = {"chain": np.arange(chains), "draw": np.arange(length)}
    variables: dict[str, Any] = {
        **{name: (_SAMPLE, draws) for name, draws in post.draws.spreads.items()},
        "intercept": (_SAMPLE, post.intercept_draws),
    }
    own: dict[str, Any] = {}
    for name, beta in post.coefficients.items():
        suffix = "_" + name.replace("/", "_") if len(post.coefficients) > 1 else ""
        own[f"grid{suffix}"] = beta.grid
        variables[f"beta{suffix}"] = ((*_SAMPLE, f"grid{suffix}"), beta.draws)
        if not post.record.count_is_fixed:
            variables[f"n_intervals{suffix}"] = (_SAMPLE, beta.count_draws)
    if post.scalar_names:
        own["scalar"] = list(post.scalar_names)
        variables["gamma"] = ((*_SAMPLE, "scalar"), post.scalar_draws)
    if (outcome := post.draws.outcome).group_names:
        own["group"] = list(outcome.group_names)
        variables["group_effect"] = ((*_SAMPLE, "group"), outcome.group_effects)
    if post.record.prior == "adaptive":
        variables["tau"] = (_SAMPLE, post.draws.tau)
    stats = {name: (_SAMPLE, getattr(post.draws, name)) for name in ("acceptance_rate", "n_steps")}
    attrs = {
        "inference_library": "jelicit",
        "stage": post.record.stage,
        "converged": int(post.converged),
    }
    groups = {
        "posterior": xr.Dataset(variables, coords | own, attrs),
        "sample_stats": xr.Dataset(stats, coords),
    }
    return xr.DataTree.from_dict(groups | _pointwise(post, x, y, z, roles, coords))


def loo(post: Sampled, x: Curves, y: ArrayLike | None, z: Scalars, roles: Roles) -> Any:
    """PSIS-LOO over the observed rows. Pseudo-data belong to the prior, and are never left out."""
    from arviz_stats.loo import loo as psis_loo  # pyright: ignore[reportPrivateImportUsage]

    if post.record.stage != "posterior":
        raise JelicitError("An elicited prior has seen no observed row; score the posterior.")
    tree = to_datatree(post, x, y, z, roles)
    if "log_likelihood" not in tree:
        raise JelicitError("This fit did not keep its rows; pass them, as in post.loo(x, y).")
    efficiency = min(post.diagnostics.ess["fitted"].mean() / post.sigma_draws.size, 1.0)
    return psis_loo(tree, pointwise=True, reff=efficiency)


def _pointwise(
    post: Sampled, x: Curves, y: ArrayLike | None, z: Scalars, roles: Roles, coords: dict[str, Any]
) -> dict[str, xr.Dataset]:
    if (x is None) != (y is None):
        raise JelicitError("Give the observed curves and their responses together, or neither.")
    most = MAX_POINTWISE_VALUES // post.sigma_draws.size
    if y is not None and np.size(y) > most:
        raise JelicitError(
            f"The pointwise likelihood of {np.size(y):,} rows would take "
            f"{8e-9 * np.size(y) * post.sigma_draws.size:.1f} GB; pass a random subset of at most "
            f"{most:,}, or compare fits by BIC."
        )
    block = whole_block(post, x, y, z, None, roles)
    if block is None:
        return {}
    values, observed = log_likelihood(post, block), block.rows[:, -1]
    group = block.beside.group
    if not post.draws.outcome.group_names and (group >= 0).all():
        # Rows that share one response, and one row's weight, are one observation.
        order = np.argsort(group, kind="stable")
        starts = np.unique(group[order], return_index=True)[1]
        values, observed = np.add.reduceat(values[..., order], starts, -1), observed[order][starts]
    index = {"observation": np.arange(len(observed))}
    return {
        "log_likelihood": xr.Dataset({"y": ((*_SAMPLE, "observation"), values)}, coords | index),
        "observed_data": xr.Dataset({"y": ("observation", observed)}, index),
    }
