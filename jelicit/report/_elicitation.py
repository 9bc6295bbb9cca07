"""What the pages on quantities and on proportions share."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from jelicit._core.text import joined
from jelicit._workflow.findings import POOL_NAMES
from jelicit._workflow.panels import Member, Pool, QuantityFits, SetFits, Survey
from jelicit.dirichlet import Prior
from jelicit.plots.limits import MAX_EXPERTS
from jelicit.report._blocks import DETAILED_UP_TO, Block, code, facts, section, table
from jelicit.univariate import Distribution

SHARED = ("Set", "Quantity", "Probabilities", "Lower", "Upper")


def left_out(total: int, what: str) -> str | None:
    """A sentence on what was too much to draw."""
    if total <= DETAILED_UP_TO:
        return None
    return f"Only {DETAILED_UP_TO} of the {total:,} {what} are drawn; the tables list the others."


def export_lines(prior: Prior | Distribution) -> Block:
    """The prior in Stan and in PyMC."""
    return code(f"{prior.to_stan()}\n{prior.to_pymc()}")


def drawn_panels[B: (SetFits, QuantityFits)](
    survey: Survey[B],
    each: str,
    blocks: Callable[[list[Member[B]], Pool | None, str], Iterable[Block]],
) -> Iterator[Block]:
    """A section for each panel, from `blocks(members, pool, caption)`. An expert has an `each`."""
    panels = [panel for panel in survey.panels if len(panel.fitted) > 1 or panel.pools]
    for panel in panels[:DETAILED_UP_TO]:
        members, total = panel.fitted[:MAX_EXPERTS], len(panel.fitted)
        pool = next((pool for pool in panel.pools if not pool.reason), None)
        caption = f"Each expert's {each}"
        caption += f" and their {POOL_NAMES[pool.method]}" if pool else ""
        caption += f" (the first {len(members)} of {total:,})." if len(members) < total else "."
        weights = pool.weights if pool and len(set(pool.weights.values())) > 1 else None
        title = f"The panel: {joined(*members[0].question)}".removesuffix(": ")
        yield section(title, *blocks(members, pool, caption), facts({"Weights": weights}))
    yield left_out(len(panels), "panels")


def closing[B: (SetFits, QuantityFits)](
    survey: Survey[B], judgements: Block, source: Mapping[str, Any], settings: Mapping[str, Any]
) -> list[Block]:
    """The last sections of a page."""
    return [
        section("Not fitted", table({"Reason": reason} for reason in survey.reasons)),
        section("Inputs", facts(source), judgements),
        section("Settings", facts(settings)),
    ]
