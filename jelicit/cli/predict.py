"""`jelicit predict`: responses for new curves, from a saved Bliss fit."""

import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jelicit as je
from jelicit import readers
from jelicit._core.errors import JelicitError
from jelicit._core.storage import write_csv
from jelicit._core.text import DataFrame, table_text
from jelicit.cli import _output
from jelicit.cli._options import Json, NewCurveFlags, Report
from jelicit.cli._output import Exit, Record, print_json, source_facts, tell, tell_all
from jelicit.cli._process import computing


def predict(
    fit: Path,
    file: Path,
    /,
    *,
    level: float = 0.95,
    json: Json = False,
    out: Path | None = None,
    report: Report = None,
    options: NewCurveFlags | None = None,
) -> int:
    """Predict the responses to new curves, with intervals.

    Parameters
    ----------
    fit
        A fit saved by `jelicit bliss --out`.
    file
        New curves, on any grid that covers the fitted one, with the fit's scalar covariates.
    level
        The probability in each interval.
    out
        Write the predictions to this CSV file, in place of the table.
    """
    _output.check_outputs(out, report, fit, file)
    if not 0 < level < 1:
        raise JelicitError(f"--level is {level:g}; give a probability such as 0.95.")
    with computing():
        post = _load_fit(fit)
        given = (options or NewCurveFlags()).given()
        stream = _open_like(post, file, given)
        tell_all(stream.notes)
        parts, warning = _predictions(post, stream, level, file)
        tell_all([warning])
    if out:
        write_csv(_records(parts), out)
    if report:
        from jelicit.report.bliss import predictions_page

        source = source_facts(file, given, stream.notes) | {"Fit": fit.name}
        predictions_page(post, _records(parts), level, source, warning).write(report)
    if json:
        print_json(list(_records(parts)))
    elif not out:
        print(table_text(list(_records(parts)), figures=6))
    from jelicit._workflow.findings import unreliable

    if post.diagnostics.predicts_reliably:
        return Exit.OK
    tell(f"{fit}: {unreliable(post)} Fit it again.")
    return Exit.NOT_CONVERGED


def _load_fit(path: Path) -> "je.BlissPosterior":
    post = je.load(path)
    if not isinstance(post, je.BlissPosterior):
        raise JelicitError(f"{path} is not a Bliss fit; give a file from `jelicit bliss --out`.")
    return post


def _open_like(
    post: "je.BlissPosterior", file: Path, given: dict[str, Any]
) -> "readers.CurveStream":
    """New curves, with the columns that the fit had."""
    layout, outcome = post.layout, post.draws.outcome
    usual: dict[str, Any] = {"scalars": layout.z_columns, "factors": tuple(layout.factors)}
    usual |= {"prefix": layout.covariate_names} if len(layout.grids) > 1 else {}
    usual["allow_missing"] = any(one.mends for one in layout.treatments.values())
    columns = {role: name for role, name in layout.roles.items() if role != "weights"}
    # An identifier of another name is no group of the fit's, even if its labels happen to agree.
    columns |= {"groups": outcome.grouping} if outcome.group_names else {}
    stream = readers.open_curves(file, with_response=False, if_present=columns, **usual | given)
    stream.check_grid_against(next(iter(post.coefficients.values())).grid)
    for role, name in columns.items():
        if getattr(stream.request, role) is None and (role != "groups" or outcome.group_names):
            taken = "every curve is of a new group" if role == "groups" else f"{role} is 1"
            stream.notes.append(f"There is no column {name!r}, so {taken}.")
    return stream


def _predictions(
    post: "je.BlissPosterior", stream: "readers.CurveStream", level: float, file: Path
) -> tuple[list[tuple[list[str] | None, DataFrame]], str | None]:
    """Each batch's identifiers and predictions, and one warning for all the far curves."""
    import numpy as np

    from jelicit._core.progress import Progress
    from jelicit.bliss.extrapolation import FarCurveWarning, far_words

    parts, distances = [], [np.empty(0)]
    bar = Progress(unit=" curves", delay=1, leave=False, disable=not sys.stderr.isatty())
    with bar, warnings.catch_warnings(action="ignore", category=FarCurveWarning):
        for batch in stream:
            try:
                rows = {
                    role: values
                    for role, values in batch.beside.items()
                    if getattr(stream.request, role)
                }
                # The file may spell the covariates' names in another case.
                z = None if batch.z is None else batch.z.set_axis(post.layout.z_columns, axis=1)
                frame = post.predict_intervals(batch.x, z, batch.grid, level, **rows)
                parts.append((batch.ids, frame))
                distances.append(post.distance(batch.x, z, batch.grid))
            except JelicitError as error:
                raise JelicitError(f"{file}: {error}") from None
            bar.update(len(batch))
    names = [name for ids, _ in parts for name in ids or ()]
    return parts, far_words(np.concatenate(distances), names)


def _records(parts: list[tuple[list[str] | None, DataFrame]]) -> Iterator[Record]:
    done = 0
    for ids, frame in parts:
        for index, record in enumerate(frame.to_dict("records")):
            yield ({"id": ids[index]} if ids else {"curve": done + index + 1}) | record
        done += len(frame)
