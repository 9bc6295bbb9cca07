"""Bliss as a scikit-learn regressor and classifier (extra ``sklearn``)."""

import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from jelicit._core.arrays import Floats
from jelicit._core.errors import JelicitError
from jelicit._runtime.devices import DeviceChoice
from jelicit.bliss import fit_bliss
from jelicit.bliss.advice import convergence_line
from jelicit.bliss.experts import Expert, ExpertLevel, Weighting
from jelicit.bliss.settings import HeightPrior, Incomplete, IntervalCount

__all__ = ["BlissClassifier", "BlissRegressor"]

_validate: Any = validate_data  # its signature is inferred from string defaults


@dataclass(eq=False, repr=False)
class _Bliss(BaseEstimator):
    grid: ArrayLike | None = None
    _: KW_ONLY
    experts: Sequence[Expert] = ()
    dependence: ArrayLike | None = None
    weighting: Weighting = "capped"
    n_intervals: IntervalCount = "auto"
    max_intervals: int | None = None
    prior: HeightPrior = "adaptive"
    min_ess: int = 400
    max_draws: int | None = None
    max_seconds: float | None = None
    device: DeviceChoice = "auto"
    expert_level: ExpertLevel = "own"
    length_range: tuple[float, float] | None = None
    incomplete: Incomplete = "refuse"
    snv: bool = False
    derivative: int = 0
    derivative_points: int = 11
    random_state: int | np.random.RandomState | None = 0

    def _checked(self, X: ArrayLike, *y: ArrayLike, **options: Any) -> Any:
        """With `y`, the data of a fit; without, curves like them."""
        sizes = {"ensure_min_samples": 3, "ensure_min_features": 2} if y else {"reset": False}
        finite = True if self.incomplete == "refuse" else "allow-nan"
        return _validate(self, X, *y, ensure_all_finite=finite, **sizes, **options)

    def _fit(self, curves: Floats, response: Floats, **given: Any) -> Self:
        options = self.get_params(deep=False) | given
        grid, seed = options.pop("grid"), options.pop("random_state")
        if grid is None:
            grid = np.linspace(0, 1, curves.shape[1])
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        self.posterior_ = post = fit_bliss(curves, response, grid, seed=int(seed), **options)
        if post.record.ending == "interrupt":
            raise KeyboardInterrupt  # else a search would go on to its next fit
        if not post.converged:
            warnings.warn(convergence_line(post), ConvergenceWarning, stacklevel=3)
        self.coef_ = post.draws.steps.mean_weights
        self.intercept_ = float(post.draws.mean_regression(np.zeros((1, post.layout.width)))[0])
        return self

    def _mean(self, X: ArrayLike, rows: dict[str, Any]) -> Floats:
        check_is_fitted(self)
        return self.posterior_.predict(self._checked(X), **rows)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.incomplete != "refuse"
        return tags


@dataclass(eq=False, repr=False, kw_only=True)
class BlissRegressor(RegressorMixin, _Bliss):
    """Regression on curves, one a row of X, with a sparse step function as the coefficient.

    Parameters
    ----------
    grid
        The position of each column of X. By default, evenly spaced on [0, 1].
    family
        ``"gaussian"``, ``"student"`` or ``"poisson"``.
    random_state
        The seed. The other parameters are those of `jelicit.fit_bliss`.

    Attributes
    ----------
    posterior_
        The `BlissPosterior`.
    coef_, intercept_
        The mean linear predictor is ``X @ coef_ + intercept_``, with X cut and transformed as
        asked. So `coef_` is β times each cell's width.
    """

    family: Literal["gaussian", "student", "poisson"] = "gaussian"
    sigma_range: tuple[float, float] | None = None

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
    ) -> Self:
        """Sample the posterior. A run that does not converge gives a ConvergenceWarning."""
        rows = {"weights": sample_weight, "groups": groups, "exposure": exposure}
        return self._fit(*self._checked(X, y, y_numeric=True), **rows)

    def predict(
        self, X: ArrayLike, groups: ArrayLike | None = None, exposure: ArrayLike | None = None
    ) -> Floats:
        """The posterior mean response."""
        return self._mean(X, {"groups": groups, "exposure": exposure})


class BlissClassifier(ClassifierMixin, _Bliss):
    """Logistic regression of two classes on curves. See `BlissRegressor` for the rest.

    Attributes
    ----------
    classes_
        The two labels. Experts give the chance of the second.
    """

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Sample the posterior. A run that does not converge gives a ConvergenceWarning."""
        curves, labels = self._checked(X, y)
        check_classification_targets(labels)
        self.classes_, response = np.unique(labels, return_inverse=True)
        if len(self.classes_) != 2:
            raise JelicitError(
                f"Only binary classification is supported. y has {len(self.classes_)} class(es); "
                "give two, or wrap this in `OneVsRestClassifier`."
            )
        return self._fit(
            curves, response.astype(float), family="binomial", weights=sample_weight, groups=groups
        )

    def predict_proba(self, X: ArrayLike, groups: ArrayLike | None = None) -> Floats:
        """The posterior mean chance of each class, a column each."""
        chance = self._mean(X, {"groups": groups})
        return np.column_stack([1 - chance, chance])

    def predict(self, X: ArrayLike, groups: ArrayLike | None = None) -> np.ndarray:
        """The likelier class."""
        likelier = self.predict_proba(X, groups).argmax(axis=1)
        return self.classes_[likelier]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        assert tags.classifier_tags is not None
        tags.classifier_tags.multi_class = False
        return tags
