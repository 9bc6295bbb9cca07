"""A fit set against observed responses, for plots."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import betaincinv, ndtri

from jelicit._core.arrays import Floats
from jelicit._core.errors import JelicitError
from jelicit.bliss._data.beside import Roles
from jelicit.bliss._data.layout import Layout
from jelicit.bliss._data.rows import further_rows
from jelicit.bliss._posterior import predictions
from jelicit.bliss._posterior.coefficient import tails
from jelicit.bliss._posterior.sampled import Sampled

_MOST_BANDS, _ROWS_A_BAND = 10, 15


@dataclass(frozen=True)
class Checked:
    """Rows with responses: those given, or those that the fit kept."""

    fit: Sampled
    block: predictions.Block

    @classmethod
    def of(cls, fit: Sampled, x: Any, y: Any, z: Any, grid: Any, roles: Roles) -> "Checked":
        _require_rows(fit, x, y)
        block = predictions.whole_block(fit, x, y, z, grid, roles)
        if block is None or not len(block.rows):
            raise JelicitError("There are no curves; give some, with a response for each.")
        return cls(fit, block)

    @property
    def has_classes(self) -> bool:
        return bool(self.fit.draws.outcome.classes)

    @cached_property
    def observed(self) -> Floats:
        return self.fit.draws.outcome.counted(self.block.rows[:, -1])

    @cached_property
    def mean(self) -> Floats:
        return predictions.means(self.fit, self.block)

    def limits(self, level: float) -> Floats:
        """The lower and the upper limits of new observations."""
        return predictions.limits(self.fit, self.block, tails(level))[:, -2:].T

    def calibration(self, level: float) -> list[Floats]:
        """For bands of predicted chances: their mean, the observed share, and Jeffreys' limits."""
        count = int(np.clip(len(self.mean) // _ROWS_A_BAND, 1, _MOST_BANDS))
        bands, weight = np.array_split(np.argsort(self.mean), count), self.block.beside.weight
        rows, mean, events = (
            np.array([(weight * values)[band].sum() for band in bands])
            for values in (1.0, self.mean, self.observed)
        )
        low, high = (betaincinv(events + 0.5, rows - events + 0.5, tail) for tail in tails(level))
        share = events / rows
        return [mean / rows, share, np.minimum(low, share), np.maximum(high, share)]

    def residuals(self) -> Floats:
        """Observed less predicted; outside the Gaussian family, those of Dunn and Smyth (1996)."""
        if self.fit.family == "gaussian":
            return self.observed - self.mean
        rng, shares = np.random.default_rng(self.fit.record.seed), []
        for piece in self.block.pieces():
            _, new = predictions.simulated(self.fit, piece)
            y = self.fit.draws.outcome.counted(piece.rows[:, -1:])
            ranks = (new < y).sum(axis=1) + rng.random(len(y)) * ((new == y).sum(axis=1) + 1)
            shares.append(ranks / (new.shape[1] + 1))
        return ndtri(np.concatenate(shares))


def curves_of(fit: Sampled, covariate: int, x: Any, y: Any) -> tuple[Floats, Floats]:
    """One covariate's curves as the model sees them, and their responses."""
    _require_rows(fit, x, y)
    layout, name = fit.layout, fit.layout.covariate_names[covariate]
    if x is None and fit.rows is not None:
        return fit.rows[:, layout.columns[covariate]], fit.rows[:, -1]
    alone: Layout = replace(
        layout,
        grids=(layout.grids[covariate],),
        covariate_names=(name,),
        scalar_names=(),
        treatments={key: one for key, one in layout.treatments.items() if key == name},
    )
    rows, _ = further_rows(alone, x, y).read(alone)
    return rows[:, :-1], rows[:, -1]


def _require_rows(fit: Sampled, x: Any, y: Any) -> None:
    if (x is None) != (y is None):
        raise JelicitError("Give the curves `x` and their responses `y` together, or neither.")
    if x is None and fit.rows is None:
        raise JelicitError("This fit did not keep its rows; give some as `x` and `y`.")
