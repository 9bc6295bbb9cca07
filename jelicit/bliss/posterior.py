"""The result of a Bliss fit."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from jelicit._core.arrays import Floats
from jelicit._core.errors import JelicitError
from jelicit._core.forward import Forward
from jelicit._core.storage import StrPath
from jelicit.bliss._data.beside import Roles
from jelicit.bliss._data.netcdf import POSTERIOR, STATISTICS, read_netcdf
from jelicit.bliss._data.rows import Curves, Grids
from jelicit.bliss._data.scalars import Scalars
from jelicit.bliss._data.statistics import Statistics, restore_statistics
from jelicit.bliss._posterior import predictions
from jelicit.bliss._posterior.coefficient import Band, Coefficient, MarginalDensity, tails
from jelicit.bliss._posterior.files import restore_fit, save_fit
from jelicit.bliss._posterior.predictions import Block
from jelicit.bliss._posterior.sampled import Sampled
from jelicit.bliss._posterior.windows import MIN_PROBABILITY, Window, likely_windows
from jelicit.bliss.extrapolation import FarCurveWarning, distances, far_words
from jelicit.bliss.summary import to_dict, to_text

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from arviz_stats.utils import ELPDData


class BlissPosterior(Sampled):
    """Draws from a Bliss posterior or elicited prior, with its estimators, in the user's units.

    With several functional covariates, take each one's estimators from `coefficients`.

    Attributes
    ----------
    diagnostics
        R-hat and ESS of β(t), fitted values and σ.
    record
        The settings, the sizes of the data, the length of the run, the positions of any
        ``outliers``, and ``notes`` on the data.
    rows
        The observed rows if there were at most 2,000: curves, scalar covariates, then y. A loaded
        fit has them only if they were saved.
    """

    grid = Forward[Floats]("beta.grid", "The points at which β is estimated.")
    beta_draws = Forward[Floats]("beta.draws", "Draws of β, as a (chain, draw, grid) array.")
    beta_mean = Forward[Floats]("beta.mean", "The posterior mean of β.")
    support_probability = Forward[Floats]("beta.support_probability", "α(t) = P(β(t) ≠ 0).")
    positive_probability = Forward[Floats]("beta.positive_probability", "P(β(t) > 0).")
    step_estimate = Forward[Floats](
        "beta.step_estimate",
        "The function with at most K disjoint steps that is nearest to the mean.",
    )
    n_intervals_probability = Forward[Floats]("beta.count_probability", "P(K = k), from k = 0.")

    @property
    def beta(self) -> Coefficient:
        """The coefficient function, where there is only one."""
        first, *others = self.coefficients.values()
        if others:
            raise JelicitError(
                f"This fit has {len(others) + 1} functional covariates; "
                f"choose one, as in post.coefficients[{first.name!r}].mean."
            )
        return first

    def support(self, gamma: float = 0.5) -> list[tuple[float, float]]:
        """The intervals on which α(t) ≥ `gamma`, each of one sign."""
        return self.beta.support(gamma)

    def credible_band(self, level: float = 0.95) -> Band:
        """Pointwise, equal-tailed limits for β."""
        return self.beta.credible_band(level)

    def marginal_density(
        self, bins: int = 100, limits: tuple[float, float] | None = None
    ) -> MarginalDensity:
        """The marginal posterior of β(t), for heat maps."""
        return self.beta.marginal_density(bins, limits)

    def windows(
        self, min_probability: float = MIN_PROBABILITY, level: float = 0.95
    ) -> pd.DataFrame:
        """The stretches on which β has one sign, a row each, in the order of the grid.

        ``probability`` is the chance that the window exists. Given that it does, ``start``,
        ``stop`` and ``effect`` are medians, with limits at `level` in the columns that end in
        ``_lower`` and ``_upper``. The effect is ∫ β over the window: the change in the linear
        predictor when the curve is higher by 1 throughout it.
        """
        import pandas as pd

        return pd.DataFrame(
            likely_windows(self, min_probability, level), columns=list(Window._fields)
        )

    def effect(self, start: float, stop: float, covariate: str | int | None = None) -> Floats:
        """Draws of ∫ β from `start` to `stop`, as a (chain, draw) array."""
        return Coefficient(self.draws.steps, self.layout.index(covariate)).effect(start, stop)

    def predict(self, x: Curves, z: Scalars = None, grid: Grids = None, **rows: Any) -> Floats:
        """The posterior mean response to new curves, which may lie on another `grid`.

        For two classes it is the chance of the second. `rows` may give each curve's ``groups``,
        ``trials`` or ``exposure``; by default the group is a new one, and the others are 1. This
        and the other predictions warn of curves that are far from those fitted.
        """
        blocks = self._new_rows(x, z, grid, rows)
        return np.concatenate([[], *(predictions.means(self, block) for block in blocks)])

    def predict_draws(
        self, x: Curves, z: Scalars = None, grid: Grids = None, **rows: Any
    ) -> Floats:
        """Draws of the mean response to new curves, as a (chain, draw, curve) array."""
        each = [predictions.mean_draws(self, block) for block in self._new_rows(x, z, grid, rows)]
        return np.dstack([np.empty((*self.sigma_draws.shape, 0)), *each])

    def distance(self, x: Curves, z: Scalars = None, grid: Grids = None) -> Floats:
        """How far each new curve is from the mean. Those fitted are about 1 away; over 5 is far."""
        blocks = predictions.blocks_of(self, x, None, z, grid, {})
        return np.concatenate([[], *(distances(self.draws, block.rows) for block in blocks)])

    def _new_rows(self, x: Curves, z: Scalars, grid: Grids, roles: Roles) -> Iterator[Block]:
        found = [np.empty(0)]
        for block in predictions.blocks_of(self, x, None, z, grid, roles):
            found.append(distances(self.draws, block.rows))
            yield block
        if words := far_words(np.concatenate(found)):
            warnings.warn(words, FarCurveWarning, stacklevel=3)

    def predict_intervals(
        self, x: Curves, z: Scalars = None, grid: Grids = None, level: float = 0.95, **rows: Any
    ) -> pd.DataFrame:
        """`predict` with central intervals, a row a curve.

        ``mean_lower`` and ``mean_upper`` bound the mean response; ``lower`` and ``upper`` bound a
        new observation.
        """
        import pandas as pd

        probabilities, blocks = tails(level), self._new_rows(x, z, grid, rows)
        parts = [predictions.limits(self, block, probabilities) for block in blocks]
        return pd.DataFrame(np.vstack([np.empty((0, 5)), *parts]), columns=predictions.LIMITS)

    def loo(
        self, x: Curves = None, y: ArrayLike | None = None, z: Scalars = None, **rows: Any
    ) -> ELPDData:
        """PSIS leave-one-out, as ArviZ's result. Pass the observed rows if `rows` is None.

        With them go any ``groups``, ``weights``, ``trials`` and ``exposure``.
        """
        from jelicit.bliss._posterior.datatree import loo

        return loo(self, x, y, z, rows)

    def to_datatree(
        self, x: Curves = None, y: ArrayLike | None = None, z: Scalars = None, **rows: Any
    ) -> xr.DataTree:
        """The draws for ArviZ, with the log likelihood of the kept or given observed rows."""
        from jelicit.bliss._posterior.datatree import to_datatree

        return to_datatree(self, x, y, z, rows)

    def to_dict(self) -> dict[str, Any]:
        """The findings, as plain values for JSON."""
        return to_dict(self)

    def summary(self) -> str:
        """The findings, as text."""
        return to_text(self)

    def save(self, path: StrPath, rows: bool = False) -> None:
        """Write a versioned NetCDF file, atomically, with the observed rows only if asked.

        `jelicit.load` reads it.
        """
        save_fit(self, path, rows)

    def __repr__(self) -> str:
        state = "converged" if self.converged else "NOT CONVERGED"
        return (
            f"BlissPosterior({self.record.stage}, {self.record.n_observed:,} curves, "
            f"{self.layout.n_points:,} grid points, {len(self.record.experts)} experts, {state})"
        )


def load_netcdf(path: StrPath) -> BlissPosterior | Statistics:
    """Read what either one's `save` wrote."""
    restorers = {
        STATISTICS: restore_statistics,
        POSTERIOR: lambda *parts: BlissPosterior(*restore_fit(*parts)),
    }
    return read_netcdf(path, restorers)
