import numpy as np
import pytest
from scipy import special, stats

import jelicit as je


@pytest.fixture(scope="session")
def quartiles():
    """The intensive-care judgements of Zapata-Vázquez et al., Table 1."""
    return np.array([[0.50, 0.55, 0.60], [0.22, 0.30, 0.35], [0.11, 0.15, 0.20]])


@pytest.fixture(scope="session")
def paper(quartiles):
    return je.fit_dirichlet(quartiles, [0.25, 0.5, 0.75], ["Good", "Sequel", "Dead"])


@pytest.fixture(scope="session")
def simulate():
    """Imprecise experts with these beta marginals, simulated without jelicit."""

    def answers(alpha, beta, probs, imprecision=0.05, seed=0):
        probs, z = np.array(probs), special.ndtri(probs)
        sd = imprecision * 2 * np.sqrt(probs * (1 - probs)) / stats.norm.pdf(z)
        noise = np.random.default_rng(seed).normal(size=(*alpha.shape, len(probs)))
        reached = special.ndtr(np.sort(z + sd * noise))
        return special.betaincinv(alpha[..., None], beta[..., None], reached)

    return answers


@pytest.fixture(scope="session")
def holders(simulate):
    """Simulated experts who each hold some Dirichlet, and those Dirichlets."""

    def draw(count, categories, probs, imprecision=0.05, seed=0):
        rng = np.random.default_rng(seed + 1)
        truth = rng.dirichlet([5] * categories, count) * 10 ** rng.uniform(1.2, 2.5, (count, 1))
        rest = truth.sum(axis=1, keepdims=True) - truth
        return simulate(truth, rest, probs, imprecision, seed), truth

    return draw
