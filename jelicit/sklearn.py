"""Bliss as a scikit-learn regressor (extra ``sklearn``)."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from jelicit._core.arrays import Floats
from jelicit._runtime.devices import DeviceChoice
from jelicit.bliss import fit_bliss
from jelicit.bliss.advice import convergence_line
from jelicit.bliss.experts import Expert, ExpertLevel, Weighting
from jelicit.bliss.settings import HeightPrior, IntervalCount

__all__ = ["BlissRegressor"]

_validate: Any = validate_data  # its signature is inferred from string defaults


class BlissRegressor(RegressorMixin, BaseEstimator):
    """Regression on curves, one a row of X, with a sparse step function as the coefficient.

    Parameters
    ----------
    grid
        The position of each column of X. By default, evenly spaced on [0, 1].
    experts, dependence, weighting, n_intervals, max_intervals, prior, min_ess, max_draws
        As for `jelicit.fit_bliss`.
    max_seconds, device, expert_level, sigma_range, length_range
        As for `jelicit.fit_bliss`.
    random_state
        The seed.

    Attributes
    ----------
    posterior_
        The `BlissPosterior`.
    coef_, intercept_
        ``predict(X)`` is ``X @ coef_ + intercept_``, so `coef_` is β times each cell's width.
    """

    def __init__(
        self,
        grid: ArrayLike | None = None,
        *,
        experts: Sequence[Expert] = (),
        dependence: ArrayLike | None = None,
        weighting: Weighting = "capped",
        n_intervals: IntervalCount = "auto",
        max_intervals: int | None = None,
        prior: HeightPrior = "adaptive",
        min_ess: int = 400,
        max_draws: int | None = None,
        max_seconds: float | None = None,
        device: DeviceChoice = "auto",
        expert_level: ExpertLevel = "own",
        sigma_range: tuple[float, float] | None = None,
        length_range: tuple[float, float] | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.grid = grid
        self.experts = experts
        self.dependence = dependence
        self.weighting = weighting
        self.n_intervals = n_intervals
        self.max_intervals = max_intervals
        self.prior = prior
        self.min_ess = min_ess
        self.max_draws = max_draws
        self.max_seconds = max_seconds
        self.device = device
        self.expert_level = expert_level
        self.sigma_range = sigma_range
        self.length_range = length_range
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Sample the posterior. A run that does not converge gives a ConvergenceWarning."""
        curves, response = _validate(
            self, X, y, y_numeric=True, ensure_min_samples=3, ensure_min_features=2
        )
        options = self.get_params(deep=False)
        grid, seed = options.pop("grid"), options.pop("random_state")
        if grid is None:
            grid = np.linspace(0, 1, curves.shape[1])
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        self.posterior_ = fit_bliss(curves, response, grid, seed=int(seed), **options)
        if self.posterior_.record.ending == "interrupt":
            raise KeyboardInterrupt  # else a search would go on to its next fit
        if not self.posterior_.converged:
            warnings.warn(convergence_line(self.posterior_), ConvergenceWarning, stacklevel=2)
        self.coef_ = self.posterior_.draws.steps.mean_weights
        self.intercept_ = float(
            self.posterior_.draws.mean_regression(np.zeros((1, curves.shape[1])))[0]
        )
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """The posterior mean response."""
        check_is_fitted(self)
        return self.posterior_.predict(_validate(self, X, reset=False))
