"""The figures and tables of one prior on proportions."""

import numpy as np

from jelicit import plots
from jelicit._core.text import listed_apart
from jelicit._workflow.batches import SetFits
from jelicit._workflow.findings import category_rows, mean_sum_line, stated_cells, turn_rows
from jelicit._workflow.panels import Member
from jelicit.dirichlet import Prior
from jelicit.plots.limits import MAX_CATEGORY_PANELS
from jelicit.report._blocks import Block, section, table
from jelicit.report._elicitation import SHARED, export_lines
from jelicit.report._figures import figure
from jelicit.report._page import Page

_PANELS_A_FIGURE = 12


def prior_page(prior: Prior, percent: bool) -> Page:
    """The page of a prior that has no verdict, such as a pool."""
    figures = [*marginal_figures(prior, percent), _ternary(prior, percent)]
    amounts = (f"{100 * mean:.3g}%" if percent else f"{mean:.3g}" for mean in prior.mean)
    means = ", ".join(map(" ".join, zip(prior.categories, amounts, strict=True)))
    body = [section("The prior", *figures, table(category_rows(prior, percent)))]
    body.append(section("In Stan and PyMC", export_lines(prior)))
    finding = [f"The expected proportions are {means}.", repr(prior)]
    return Page("A prior on proportions", finding, body)


def fit_blocks(member: Member[SetFits], in_full: bool) -> list[Block]:
    """One expert's feedback; `in_full`, the choice of n and the joint density too."""
    batch, percent = member.batch, member.percent
    fit = batch.fit.at(member.index)
    wider = batch.wider.at(member.index) if batch.wider and batch.wider.ok[member.index] else None
    tilted = (
        batch.tilted.at(member.index) if batch.tilted and batch.tilted.ok[member.index] else None
    )
    scale, unit = (100, " (%)") if percent else (1, "")
    judgements = fit.marginals.judgements
    priors = {"Own beta": fit.marginals, "Dirichlet": fit, "Generalised": wider, "Tilted": tilted}
    columns = {name: one.quantile(judgements.probs) for name, one in priors.items() if one}
    quantiles = [
        {"Category": category, **stated_cells(judgements[index], scale)}
        | {name: listed_apart(scale * column[index], 3) for name, column in columns.items()}
        for index, category in enumerate(fit.categories)
    ]
    caption = "How far the Dirichlet's SDs lie from the elicited ones, for each n."
    return [
        *marginal_figures(tilted or wider or fit, percent),
        figure(plots.criterion, fit, caption=caption) if in_full else None,
        _ternary(tilted or fit, percent) if in_full else None,
        table(category_rows(fit, percent), f"The Dirichlet. {mean_sum_line(fit)}"),
        table(quantiles, f"Quantiles{unit} to put back to the expert.", shared=SHARED),
        wider and table(turn_rows(wider), "The generalised Dirichlet, in the order of its turns."),
        tilted and table(category_rows(tilted, percent), "The tilted Dirichlet."),
        *(["The Dirichlet in Stan and PyMC:", export_lines(fit)] if in_full else []),
        *(["The tilted Dirichlet:", export_lines(tilted)] if in_full and tilted else []),
    ]


def marginal_figures(prior: Prior, percent: bool) -> list[Block]:
    names = prior.categories[:MAX_CATEGORY_PANELS]
    caption = "The density of each proportion"
    caption += f" (the first {len(names)})." if len(names) < len(prior.categories) else "."
    return [
        figure(plots.marginals, prior, categories=part.tolist(), percent=percent, caption=caption)
        for part in np.array_split(np.array(names, object), -(-len(names) // _PANELS_A_FIGURE))
    ]


def _ternary(prior: Prior, percent: bool) -> Block:
    if len(prior.categories) != 3:
        return None
    caption = "Where the three proportions lie together. Each scale rises towards its corner."
    return figure(plots.ternary, prior, percent=percent, caption=caption)
