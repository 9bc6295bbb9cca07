"""Tables 1 to 3 of Zapata-Vázquez et al., computed by jelicit."""

from typing import Any

import numpy as np

import jelicit as je
from jelicit.dirichlet import DirichletFit
from paper_repro import printed
from paper_repro.printed import CATEGORIES, Key

PERCENTILES = {
    "10th percentile": 0.1,
    "Lower quartile": 0.25,
    "Median": 0.5,
    "Upper quartile": 0.75,
    "90th percentile": 0.9,
}


def from_printed_betas() -> DirichletFit:
    """The paper's own route: its betas, with the means left as they are."""
    return je.dirichlet_from_betas(
        printed.ALPHA, printed.BETA, adjust_means=False, categories=CATEGORIES
    )


def from_judgements() -> DirichletFit:
    """The whole method with jelicit's defaults, from the expert's quartiles."""
    return je.fit_dirichlet(printed.QUARTILES, printed.PROBS, CATEGORIES)


def numbers(prior: DirichletFit) -> dict[Key, float]:
    """Every number of `printed.NUMBERS`, from one prior."""
    betas, n = prior.marginals, float(prior.chosen_n)
    feedback = prior.feedback(list(PERCENTILES.values()))
    fitted = feedback["marginal"].to_numpy().reshape(3, -1)
    found = {printed.MEAN_SUM: float(prior.mean_sum)}
    found |= beta_cells("Table 1", betas.alpha, betas.beta, fitted, betas.mean, betas.sd)
    for rule, size in prior.n_by_rule.items():
        row = [size, *_marginals(prior, size).sd[:, 0], prior.criterion(size)]
        found |= rule_cells(rule, row)
    final = _marginals(prior, n)
    d, e = final.concentration.T
    implied = final.quantile(list(PERCENTILES.values()))[:, 0]
    return found | beta_cells("Table 3", d, e, implied, final.mean[:, 0], final.sd[:, 0])


def beta_cells(table: str, d: Any, e: Any, quantiles: Any, mean: Any, sd: Any) -> dict[Key, float]:
    """The rows that Tables 1 and 3 share. `quantiles` has a row for each category."""
    rows = {"d": d, "e": e, **dict(zip(PERCENTILES, quantiles.T, strict=True))}
    rows |= {"Mean": mean, "SD": sd, "n": d + e}
    return {
        (table, row, category): float(value)
        for row, values in rows.items()
        for category, value in zip(CATEGORIES, values, strict=True)
    }


def rule_cells(rule: str, values: Any) -> dict[Key, float]:
    """A row of Table 2."""
    cells = zip(printed.TABLE_2_COLUMNS, values, strict=True)
    return {("Table 2", rule, column): float(value) for column, value in cells}


def _marginals(prior: DirichletFit, n: float) -> je.Dirichlet:
    """The paper's Be(dᵢ, n − dᵢ) for each category, as a batch of two-part Dirichlets."""
    mean = prior.adjusted_mean
    return je.Dirichlet(n * np.column_stack([mean, 1 - mean]))
