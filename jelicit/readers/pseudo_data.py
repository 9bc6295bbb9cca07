"""Experts' pseudo-data: curves, the responses that they expect, and how sure they are."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from jelicit._core.cells import label
from jelicit.readers import curves
from jelicit.readers._curves.checks import checked_blocks
from jelicit.readers.curves import CurveOptions, CurveStream, join, open_source

if TYPE_CHECKING:
    from jelicit.bliss import PseudoData


def read_pseudo_data(
    source: Any,
    *,
    like: CurveStream | None = None,
    expert: str | None = None,
    certainty: str | None = None,
    **options: Unpack[CurveOptions],
) -> "list[PseudoData]":
    """Read pseudo-data, one `PseudoData` for each expert, in the order of their first rows.

    Parameters
    ----------
    source : path or object
        Any layout that `read_curves` takes, with a `certainty` from 0 to 1, or such as ``80%``,
        for each curve. Without an `expert` column, one expert gave every curve.
    like : CurveStream, optional
        The observed curves, from `open_curves`. Their scalar covariates are then required, and
        their grid option and column names apply here too.
    expert, certainty : str, optional
        Those columns' names, where they are unusual.
    **options
        As for `read_curves`.
    """
    observed = like and replace(like.request, response=like.request.response or like.response)
    if observed and observed.allow_missing:  # the fit cuts or completes these curves too
        options = {"allow_missing": True, **options}
    opened, request = open_source(
        source, observed, with_experts=True, expert=expert, certainty=certainty, **options
    )
    if like is not None:
        CurveStream(opened, request).check_grid_against(like.grid)
    block, origin = join(checked_blocks(opened, request), opened), opened.origin
    assert block.certainty is not None
    assert block.y is not None
    for row in np.flatnonzero(~((block.certainty >= 0) & (block.certainty <= 1)))[:1]:
        raise origin.error(
            f"the certainty is {label(block.certainty[row].item()) or 'missing'}; give a number "
            "from 0 to 1, or a percentage with its % sign.",
            block.places[row],
        )
    rows: dict[str | None, list[int]] = {}
    for row, name in enumerate(block.experts or [None] * len(block.x)):
        if name == "":
            raise origin.error("the expert is missing; fill it in.", block.places[row])
        rows.setdefault(name, []).append(row)
    spellings: dict[str, str] = {}
    for name in filter(None, rows):
        if (other := spellings.setdefault(name.casefold(), name)) != name:
            raise origin.error(
                f"'{name}' and '{other}' differ only in case; give each expert one name.",
                block.places[rows[name][0]],
            )

    from jelicit.bliss import PseudoData

    def member(name: str | None, own: list[int]) -> PseudoData:
        x = {key: part[own] for key, part in read.x.items()} if opened.parts else read.x[own]
        z = None if read.z is None else read.z.iloc[own]
        return PseudoData(x, read.y[own], sure[own], name, z, read.grid)

    read, sure = curves.as_curves(block, opened), block.certainty
    return [member(name, own) for name, own in rows.items()]
