"""The likelihood of one row, given its linear predictor η. `xp` is NumPy or JAX's.

A row's size is its trials or its exposure. A family's spread is σ, or the overdispersion.
"""

from typing import Any, Literal

import numpy as np
from scipy.special import expit, gammaln, logit

from jelicit._core.arrays import Floats

FamilyName = Literal["auto", "gaussian", "student", "binomial", "poisson"]

STUDENT_FREEDOM = 4.0
_LEAST_OVERDISPERSION = 1e-9  # squared; below it the gamma functions lose their digits


class Family:
    """Normal noise. The other families change what differs."""

    name = "gaussian"
    spread: str | None = "σ"
    has_sigma = True  # else η is on an absolute scale
    scale = "the response"  # what η measures
    size_role: str | None = None

    def terms(self, xp: Any, spread: Any) -> tuple[Any, Any]:
        """What `kernel` needs of the spread, computed once for all rows."""
        return spread**-2, xp.log(spread)

    def kernel(self, xp: Any, y: Any, size: Any, eta: Any, terms: tuple[Any, Any]) -> Any:
        """The log likelihood, but for `constant`. Here η includes the `offset`."""
        return -((y - eta) ** 2) * terms[0] / 2 - terms[1]

    def constant(self, xp: Any, log_gamma: Any, y: Any, size: Any, spread: Any) -> Any:
        """The rest, which depends on neither η nor σ."""
        return -np.log(2 * np.pi) / 2

    def offset(self, size: Floats) -> Floats | float:
        return 0.0

    def log_likelihood(self, y: Floats, size: Floats, eta: Floats, spread: Any) -> Floats:
        kernel = self.kernel(np, y, size, eta + self.offset(size), self.terms(np, spread))
        return kernel + self.constant(np, gammaln, y, size, spread)

    def slopes(self, y: Floats, size: Floats, eta: Floats, spread: float) -> tuple[Floats, Floats]:
        """σ² times the log likelihood's slope in η, and a positive measure of its curvature."""
        return y - eta, np.ones_like(eta)

    def link(self, y: Any, size: Any, slack: float = 0.5) -> Floats:
        """The η that would give about y. `slack` keeps a count of 0 finite."""
        return y

    def mean(self, eta: Floats, size: Any) -> Floats:
        return eta

    def sample(self, rng: np.random.Generator, eta: Floats, size: Any, spread: Floats) -> Floats:
        """Responses for a (row, draw) array of η. Noise of both signs steadies the limits."""
        noise = spread * self._noise(rng, eta.shape[-1])
        return np.hstack([eta + noise, eta - noise])

    def _noise(self, rng: np.random.Generator, count: int) -> Floats:
        return rng.standard_normal(count)


class Student(Family):
    """Student's t noise, of scale σ."""

    name = "student"
    _INFORMATION = (STUDENT_FREEDOM + 1) / (STUDENT_FREEDOM + 3)

    def kernel(self, xp: Any, y: Any, size: Any, eta: Any, terms: tuple[Any, Any]) -> Any:
        squares = (y - eta) ** 2 * terms[0] / STUDENT_FREEDOM
        return -(STUDENT_FREEDOM + 1) / 2 * xp.log(1 + squares) - terms[1]

    def constant(self, xp: Any, log_gamma: Any, y: Any, size: Any, spread: Any) -> Any:
        half = STUDENT_FREEDOM / 2
        return gammaln(half + 0.5) - gammaln(half) - np.log(STUDENT_FREEDOM * np.pi) / 2

    def slopes(self, y: Floats, size: Floats, eta: Floats, spread: float) -> tuple[Floats, Floats]:
        trust = (STUDENT_FREEDOM + 1) / (STUDENT_FREEDOM + ((y - eta) / spread) ** 2)
        # Fisher's information, but for a gross outlier, which must not hold the fit in place.
        return trust * (y - eta), self._INFORMATION * np.minimum(trust / 0.3, 1.0)

    def _noise(self, rng: np.random.Generator, count: int) -> Floats:
        return rng.standard_t(STUDENT_FREEDOM, count)


class Binomial(Family):
    """Successes in so many trials, with η the log odds."""

    name, spread, has_sigma, scale, size_role = "binomial", None, False, "the log odds", "trials"

    def terms(self, xp: Any, spread: Any) -> tuple[Any, Any]:
        return 0.0, 0.0

    def kernel(self, xp: Any, y: Any, size: Any, eta: Any, terms: tuple[Any, Any]) -> Any:
        return y * eta - size * _softplus(xp, eta)

    def constant(self, xp: Any, log_gamma: Any, y: Any, size: Any, spread: Any) -> Any:
        return log_gamma(size + 1) - log_gamma(y + 1) - log_gamma(size - y + 1)

    def slopes(self, y: Floats, size: Floats, eta: Floats, spread: float) -> tuple[Floats, Floats]:
        chance = expit(eta)
        return y - size * chance, size * chance * (1 - chance)

    def link(self, y: Any, size: Any, slack: float = 0.5) -> Floats:
        return logit((y + slack) / (size + 2 * slack))

    def mean(self, eta: Floats, size: Any) -> Floats:
        return size * expit(eta)

    def sample(self, rng: np.random.Generator, eta: Floats, size: Any, spread: Floats) -> Floats:
        return rng.binomial(np.asarray(size, np.int64), expit(eta)).astype(float)


class Poisson(Family):
    """Counts with η the log rate, which varies by a gamma factor whose SD is the overdispersion."""

    name, spread, has_sigma = "poisson", "Overdispersion", False
    scale, size_role = "the log rate", "exposure"
    _LARGEST_LOG_MEAN = 40.0  # NumPy draws no count above 2⁶³

    def terms(self, xp: Any, spread: Any) -> tuple[Any, Any]:
        shape = 1 / (spread**2 + _LEAST_OVERDISPERSION)
        return shape, xp.log(shape)

    def kernel(self, xp: Any, y: Any, size: Any, eta: Any, terms: tuple[Any, Any]) -> Any:
        return y * eta - (y + terms[0]) * _softplus(xp, eta - terms[1])

    def constant(self, xp: Any, log_gamma: Any, y: Any, size: Any, spread: Any) -> Any:
        shape, log_shape = self.terms(xp, spread)
        return log_gamma(y + shape) - log_gamma(shape) - y * log_shape - log_gamma(y + 1)

    def offset(self, size: Floats) -> Floats:
        return np.log(size)

    def slopes(self, y: Floats, size: Floats, eta: Floats, spread: float) -> tuple[Floats, Floats]:
        shape, log_shape = self.terms(np, spread)
        share = expit(eta + np.log(size) - log_shape)
        return y - (y + shape) * share, (y + shape) * share * (1 - share)

    def link(self, y: Any, size: Any, slack: float = 0.5) -> Floats:
        return np.log((y + slack) / size)

    def mean(self, eta: Floats, size: Any) -> Floats:
        return np.exp(np.minimum(eta + np.log(size), self._LARGEST_LOG_MEAN))

    def sample(self, rng: np.random.Generator, eta: Floats, size: Any, spread: Floats) -> Floats:
        shape, _ = self.terms(np, spread)
        factor = np.log(rng.gamma(shape) / shape + 1e-300)
        return rng.poisson(self.mean(eta + factor, size)).astype(float)


FAMILIES = {family.name: family for family in (Family(), Student(), Binomial(), Poisson())}
GAUSSIAN = FAMILIES["gaussian"]


def _softplus(xp: Any, x: Any) -> Any:
    return xp.maximum(x, 0.0) + xp.log1p(xp.exp(-xp.abs(x)))
