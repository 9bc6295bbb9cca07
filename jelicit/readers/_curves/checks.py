"""Blocks of curves, refused if something in them would have to be dropped or made up."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from jelicit._core.arrays import Floats
from jelicit._core.cells import NO_LEVEL, key, quote
from jelicit._core.errors import JelicitError
from jelicit._core.gaps import Gaps
from jelicit.readers._curves.rows import Block, CurveSource, Request
from jelicit.readers._tables.names import TOTAL_NAMES


def checked_blocks(source: CurveSource, request: Request) -> Iterator[Block]:
    """Each block, once it has passed."""
    origin = source.origin
    for block in source.blocks():
        last_id = block.ids[-1] if block.ids else ""
        if key(last_id) in TOTAL_NAMES:
            text = f"{quote(last_id)} is a summary, not a curve; remove the row."
            raise origin.error(text, block.places[-1])
        if block.groups is not None:
            block = replace(block, groups=_groups(block, bool(request.groups)))
        for name, values in _beside(block, source).items():
            for row in np.flatnonzero(np.isinf(values))[:1]:
                text = "the number is infinite; give a finite one, or remove the curve."
                raise origin.error(text, block.places[row], name)
        if not np.isfinite(block.x).all():
            for row, point in np.argwhere(np.isinf(block.x))[:1]:
                text = f"the curve is infinite at {source.grid[point]:.12g}; give a finite number."
                raise origin.error(text, block.places[row])
        if not request.allow_missing:
            _refuse_missing(block, source, request)
        yield block


def _groups(block: Block, were_named: bool) -> list[str]:
    """A row with no identifier is a group of its own, unless the user asked for those groups."""
    pairs = zip(block.groups or (), block.places.tolist(), strict=True)
    return [f"row {row}" * (not were_named) if name in NO_LEVEL else name for name, row in pairs]


def _beside(block: Block, source: CurveSource) -> dict[str, Floats]:
    found = {} if block.y is None else {source.response or "y": block.y}
    return found | ({} if block.z is None else dict(zip(source.z_names, block.z.T, strict=True)))


def _missing(block: Block, source: CurveSource, request: Request) -> dict[str, np.ndarray]:
    found = {name: np.isnan(values) for name, values in _beside(block, source).items()}
    if block.groups is not None and request.groups:
        found[source.roles["groups"]] = np.isin(block.groups, NO_LEVEL)
    return found


def _refuse_missing(block: Block, source: CurveSource, request: Request) -> None:
    def refusal(cause: str, remedy: str, row: int, column: str | None = None) -> JelicitError:
        if not request.with_response or request.with_experts:
            return source.origin.error(f"{cause}; {remedy}.", block.places[row], column)
        gaps = Gaps({name: source.grid[span] for name, span in source.spans.items()})
        for one in source.blocks():
            gaps.add(
                [one.x[:, span] for span in source.spans.values()], _missing(one, source, request)
            )
        words = gaps.words(lambda choice: f"--incomplete {choice}")
        return source.origin.error(f"{cause}. {words}", block.places[row], column)

    for name, marks in _missing(block, source, request).items():
        for row in np.flatnonzero(marks)[:1]:
            raise refusal("the value is missing", "give one, or remove the curve", row, name)
    for name, span in source.spans.items():
        ends = [span.start, span.stop - 1]
        for row, end in np.argwhere(np.isnan(block.x[:, ends]))[:1]:
            curve = name if source.parts else "the curve"
            cause = f"{curve} has no value at {source.grid[ends[end]]:.12g}, an end of the grid"
            raise refusal(cause, "complete it, or remove it", row)
