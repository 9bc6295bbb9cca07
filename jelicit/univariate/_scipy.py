"""Any distribution of one quantity as a SciPy distribution, through its own methods."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

from jelicit._core.arrays import Floats


class Elicited(stats.rv_continuous):
    """`source` is one distribution, not a batch."""

    def __init__(self, source: Any, **options: Any) -> None:
        self.source = source
        super().__init__(**options)

    def _updated_ctor_param(self) -> dict[str, Any]:
        return super()._updated_ctor_param() | {"source": self.source}

    def _cdf(self, x: Floats) -> Floats:  # pyright: ignore[reportIncompatibleMethodOverride]
        return _flat(self.source.cdf, x)

    def _pdf(self, x: Floats) -> Floats:  # pyright: ignore[reportIncompatibleMethodOverride]
        return _flat(self.source.pdf, x)

    def _logpdf(self, x: Floats) -> Floats:  # pyright: ignore[reportIncompatibleMethodOverride]
        return _flat(self.source.logpdf, x)

    def _ppf(self, q: Floats) -> Floats:  # pyright: ignore[reportIncompatibleMethodOverride]
        return _flat(self.source.quantile, q)

    def _stats(self) -> tuple[float, float, None, None]:  # pyright: ignore[reportIncompatibleMethodOverride]
        return self.source.mean, self.source.variance, None, None


def _flat(method: Callable[[Floats], Floats], x: Floats) -> Floats:
    return method(np.ravel(x)).reshape(np.shape(x))
