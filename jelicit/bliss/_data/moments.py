"""Weighted means and centred cross-products, which add across sets of rows."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpstrf  # pyright: ignore[reportAttributeAccessIssue]

from jelicit._core.arrays import Floats

MAX_FACTOR_ROWS = 256


@dataclass(frozen=True, eq=False)
class Moments:
    """Σw, the weighted mean row, and Σ w (row − mean)(row − mean)ᵀ.

    With few rows, `factored` is true and `spread` is a short matrix R, the cross-products being
    RᵀR. Otherwise `spread` is the cross-products themselves.
    """

    weight: float
    mean: Floats
    spread: Floats
    factored: bool

    @classmethod
    def empty(cls, width: int) -> "Moments":
        """The moments of no rows."""
        return cls(0.0, np.zeros(width), np.zeros((0, width)), factored=True)

    @classmethod
    def of_rows(cls, rows: Floats, weights: Floats) -> "Moments":
        """The moments of rows held in memory."""
        rows, weights = rows[weights > 0], weights[weights > 0]
        if not len(rows):
            return cls.empty(rows.shape[1])
        # Averaging differences from one row leaves a constant column exactly zero.
        mean = rows[0] + np.average(rows - rows[0], axis=0, weights=weights)
        return cls._of_factor(float(weights.sum()), mean, np.sqrt(weights)[:, None] * (rows - mean))

    @classmethod
    def _of_factor(cls, weight: float, mean: Floats, factor: Floats) -> "Moments":
        if len(factor) <= MAX_FACTOR_ROWS:
            return cls(weight, mean, factor, factored=True)
        return cls(weight, mean, _squared(factor), factored=False)

    def products(self) -> Floats:
        """The centred cross-products, as a new array."""
        return _squared(self.spread) if self.factored else self.spread.copy()

    def sums_of_squares(self) -> Floats:
        """The diagonal of the cross-products."""
        return (self.spread**2).sum(axis=0) if self.factored else self.spread.diagonal()

    def times(self, vectors: Floats) -> Floats:
        """The cross-products times a vector or matrix."""
        return self.spread.T @ (self.spread @ vectors) if self.factored else self.spread @ vectors

    def among(self, columns: slice) -> Floats:
        """The cross-products of some columns."""
        part = self.spread[:, columns]
        return part.T @ part if self.factored else part[columns]

    def factor(self) -> Floats:
        """R with RᵀR the cross-products. It is computed from them alone, so it holds no row."""
        size = np.sqrt(self.sums_of_squares().clip(0))
        inverse = np.divide(1, size, out=np.zeros_like(size), where=size > 0)
        if self.factored:
            _, values, vectors = np.linalg.svd(self.spread * inverse, full_matrices=False)
            return values[:, None] * vectors * size
        upper, pivots, rank, _ = dpstrf(self.spread * inverse * inverse[:, None], overwrite_a=True)
        return np.triu(upper[:rank])[:, np.argsort(pivots)] * size

    def scaled(self, factors: Floats) -> "Moments":
        """With each column multiplied."""
        spread = self.spread * factors
        if not self.factored:
            spread *= factors[:, None]
        return Moments(self.weight, self.mean * factors, spread, self.factored)

    def with_contrasts(self, *contrasts: Floats) -> "Moments":
        """These moments and some weighted rows that say nothing of the level."""
        parts = [part for part in contrasts if len(part)]
        if self.factored and len(self.spread) + sum(map(len, parts)) <= MAX_FACTOR_ROWS:
            return Moments(self.weight, self.mean, np.vstack([self.spread, *parts]), factored=True)
        products = self.products()
        for part in parts:
            products += _squared(part)
        return Moments(self.weight, self.mean, products, factored=False)

    def with_products_of(self, other: "Moments") -> "Moments":
        """These moments with the other's cross-products added, and not its level."""
        if other.factored:
            return self.with_contrasts(other.spread)
        return Moments(self.weight, self.mean, self.products() + other.spread, factored=False)

    def __add__(self, other: "Moments") -> "Moments":
        if not other.weight:
            return self
        if not self.weight:
            return other
        weight = self.weight + other.weight
        gap = other.mean - self.mean
        mean = self.mean + gap * (other.weight / weight)
        between = gap * np.sqrt(self.weight * other.weight / weight)
        if self.factored and other.factored:
            return self._of_factor(weight, mean, np.vstack([self.spread, other.spread, between]))
        products = self.products()
        products += other.products()
        products += np.outer(between, between)
        return Moments(weight, mean, products, factored=False)


def _squared(factor: Floats) -> Floats:
    """FᵀF. BLAS's threads spin for a tenth of a second once woken, so small ones do without."""
    if factor.size * factor.shape[1] < 2e7:
        return np.einsum("ki,kj->ij", factor, factor)
    return factor.T @ factor
