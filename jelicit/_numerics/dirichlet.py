"""The Dirichlet's density and expected logs, and the Dirichlet nearest to a belief."""

import numpy as np

from jelicit._core.arrays import Floats
from jelicit._core.tracing import Numbers, special


def log_beta(concentration: Numbers) -> Numbers:
    """The log of the multivariate beta function."""
    gammaln = special(concentration).gammaln
    return gammaln(concentration).sum(axis=-1) - gammaln(concentration.sum(axis=-1))


def dirichlet_logpdf(concentration: Numbers, proportions: Numbers) -> Numbers:
    """The Dirichlet's log density."""
    kernel = special(concentration, proportions).xlogy(concentration - 1, proportions)
    return kernel.sum(axis=-1) - log_beta(concentration)


def expected_logs(concentration: Floats) -> Floats:
    """Each E[log πᵢ] under a Dirichlet."""
    from scipy.special import digamma

    return digamma(concentration) - digamma(concentration.sum(axis=-1, keepdims=True))


def concentration_with(target: Floats) -> Floats:
    """The Dirichlet with these `expected_logs`: the nearest to any belief that has them.

    Newton's method takes its falls in 1 / concentration, so that every step stays positive.
    """
    from scipy.special import polygamma

    shortfall = np.maximum(-np.logaddexp.reduce(target, axis=-1, keepdims=True), 1e-300)
    alpha = np.exp(target) * (target.shape[-1] - 1) / (2 * shortfall) + 1 / (1 - target)
    for _ in range(200):
        gradient, curvature = target - expected_logs(alpha), polygamma(1, alpha)
        coupling = 1 / polygamma(1, alpha.sum(axis=-1)) - (1 / curvature).sum(axis=-1)
        shared = (gradient / curvature).sum(axis=-1) / coupling
        step = (gradient + shared[..., None]) / curvature / alpha
        alpha = alpha * np.where(step > 0, 1 + step, 1 / (1 + np.abs(step)))
        if np.abs(step).max() < 1e-9:
            break
    return alpha
