"""Weighted moments within and between groups of rows, from which any variance ratio's follow."""

import numpy as np
from scipy import sparse

from jelicit._core.arrays import Floats, Ints
from jelicit.bliss._data.moments import Moments


class Grouped:
    """Each group's weight and mean row, and the cross-products about those means."""

    def __init__(self, groups: int, width: int) -> None:
        self.weights, self.means = np.zeros(groups), np.zeros((groups, width))
        self.within = Moments.empty(width)

    def add(self, rows: Floats, weights: Floats, group: Ints) -> None:
        """More rows, which are overwritten."""
        present, at = np.unique(group, return_inverse=True)
        totals = np.bincount(at, weights)
        shares = weights / np.maximum(totals, 1e-300)[at]
        means = sparse.csr_array((shares, (at, np.arange(len(rows))))) @ rows
        rows -= means[at] if len(present) > 1 else means
        rows *= np.sqrt(weights)[:, None]
        # Groups that an earlier call began have a sum of squares between their two parts too.
        before = self.weights[present]
        gaps, share = means - self.means[present], totals / np.maximum(before + totals, 1e-300)
        between = (gaps * np.sqrt(before * share)[:, None])[before > 0]
        self.within = self.within.with_contrasts(rows, between)
        self.means[present] += gaps * share[:, None]
        self.weights[present] += totals

    def __add__(self, other: "Grouped") -> "Grouped":
        both = Grouped(*self.means.shape)
        both.within = self.within.with_products_of(other.within)
        for part in (self, other):
            if len(present := np.flatnonzero(part.weights)):
                both.add(part.means[present], part.weights[present], present)
        return both

    def moments(self, ratios: Floats) -> Moments:
        """With each group's effect integrated out. Its variance is its ratio times σ²."""
        between = Moments.of_rows(self.means, self.weights / (1 + self.weights * ratios))
        return between.with_products_of(self.within)
