"""`jelicit bliss`: regress a response on curves."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

import jelicit as je
from jelicit import readers
from jelicit._core.cells import listing
from jelicit._core.errors import JelicitError
from jelicit.bliss.limits import check_size
from jelicit.cli._options import CurveFlags, Flag, Flags, Json, Report
from jelicit.cli._output import Exit, check_outputs, print_json, source_facts, tell, tell_all
from jelicit.cli._process import computing

_PLOTTED_ROWS = 2000


@Parameter(name="*", group=Group("The model", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class Model(Flags):
    family: Literal["auto", "gaussian", "student", "binomial", "poisson"] | None = None
    """auto (the default) is binomial for a response of two values, else gaussian."""
    incomplete: Literal["refuse", "drop", "cut", "complete"] | None = None
    """Drop curves that stop short, cut all to the range that they share, or complete them."""
    snv: Flag = False
    """Give each curve a mean of 0 and a standard deviation of 1, as for spectra."""
    derivative: int | None = None
    """Then take a Savitzky–Golay derivative of order 1 or 2."""
    derivative_points: int | None = None
    """The grid points that it spans; 11 by default."""
    n_intervals: int | Literal["auto"] | None = None
    """The number of intervals, or auto (the default) to average over it."""
    max_intervals: int | None = None
    """The most intervals under auto."""
    prior: Literal["adaptive", "published"] | None = None
    """adaptive (the default) learns the scale of the steps; published is that of R bliss."""
    weighting: Literal["capped", "tuned", "naive"] | None = None
    """How pseudo-data are weighed; capped by default."""
    expert_level: Literal["own", "shared"] | None = None
    """own (the default) gives each expert an offset; shared is the model of Grollemund et al."""
    sigma_range: tuple[float, float] | None = None
    """Two numbers between which you are 90% sure that the noise's standard deviation lies."""
    length_range: tuple[float, float] | None = None
    """Likewise for the length of a window, in the grid's units."""
    seed: int | None = None
    """The same seed gives the same draws."""
    chains: int | None = None
    """The number of chains."""
    min_ess: int | None = None
    """The effective sample size to reach."""
    max_draws: int | None = None
    """The iterations of each chain after which to give up, in place of the default budget."""
    max_seconds: float | None = None
    """The time after which to stop sampling, in place of the default budget."""
    device: Literal["auto", "cpu", "gpu"] | None = None
    """Where to sample; auto (the default) takes a GPU for work that it would finish sooner."""


@Parameter(name="*", group=Group("Experts", sort_key=0))
@dataclass(frozen=True, kw_only=True)
class ExpertFlags:
    experts: Path | None = None
    """A file of pseudo-data: curves and responses, with columns expert and certainty."""
    belief: Annotated[
        list[tuple[float, float, float, float, float]] | None, Parameter(negative=())
    ] = None
    """START STOP and three quartiles of the effect of a curve that is higher by 1 in between."""
    belief_of: str | None = None
    """The functional covariate that the beliefs are about, if there are several."""
    dependence: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    """A file of the experts' dependence, or one number from 0 to 1 for every pair."""
    expert: str | None = None
    """The pseudo-data's column of experts."""
    certainty: str | None = None
    """The pseudo-data's column of certainties."""
    experts_sheet: str | None = None
    """The sheet of the pseudo-data, in a workbook."""
    dependence_sheet: str | None = None
    """The sheet of the dependence, in a workbook."""


def bliss(
    file: Path,
    /,
    *,
    json: Json = False,
    out: Path | None = None,
    keep_rows: bool = False,
    cv: Flag = False,
    folds: int | None = None,
    report: Report = None,
    panel: ExpertFlags | None = None,
    model: Model | None = None,
    options: CurveFlags | None = None,
) -> int:
    """Find which parts of a curve explain a response.

    Parameters
    ----------
    file
        Curves and responses: CSV, .xlsx, Parquet, .npy or .npz.
    out
        Save the fit in this NetCDF file, for `jelicit predict`.
    keep_rows
        Save the observed curves and responses with the fit, if there are at most 2,000.
    cv
        Also cross-validate, beside ridge regression and the mean.
    folds
        The number of folds; 5 by default.
    """
    panel, options, model = panel or ExpertFlags(), options or CurveFlags(), model or Model()
    if folds is not None and (not cv or folds < 2):
        raise JelicitError("--folds is about cross-validation; give --cv, and 2 or more folds.")
    if keep_rows and not out:
        raise JelicitError("--keep-rows is about the saved fit; give --out.")
    check_outputs(out, report, file, panel.experts, panel.dependence, options.response)
    with computing():
        stream = readers.open_curves(
            file, allow_missing=model.incomplete not in (None, "refuse"), **options.given()
        )
        _check_grid_size(file, stream.n_points)
        experts = _read_panel(panel, stream, options)
        tell_all(stream.notes)
        data = stream.arguments()
        first = next(iter(data["x"]))  # most faults show here, before JAX has to load
        covariate = panel.belief_of if isinstance(stream.grid, dict) else None
        if panel.belief and isinstance(stream.grid, dict) and covariate is None:
            raise JelicitError(
                f"There are several curves; give --belief-of one of {listing(stream.grid)}."
            )
        for number, (start, stop, *quartiles) in enumerate(panel.belief or (), start=1):
            belief = je.WindowBelief(
                start, stop, quartiles, f"Belief {number}", covariate=covariate
            )
            experts["experts"] = [*experts.get("experts", ()), belief]
        arguments: dict[str, Any] = {
            **data,
            **experts,
            **model.given(),
            "progress": sys.stderr.isatty(),
        }
        # A report shows what the experts changed, which takes a fit of each stage.
        result = (je.compare_experts if report and experts else je.fit_bliss)(**arguments)
        post = result if isinstance(result, je.BlissPosterior) else result.posterior
        findings: Any = post.to_dict() if json else post.summary()
    # A closed pipe must not cost the saved fit, nor a full disk or a failed fold the findings.
    try:
        if out:
            post.save(out, rows=keep_rows)
        validation = None
        if cv:
            with computing():
                validation = je.bliss.cross_validate(**arguments, folds=folds or 5)
            findings = (
                findings | {"cross_validation": validation.to_dict()}
                if json
                else f"{findings}\n\nCross-validation\n{validation!r}"
            )
        if report:
            observed = _plotted(*first) if post.rows is None else None
            source = source_facts(file, options.given(), stream.notes) | _panel_facts(panel)
            names = {
                "label": stream.grid_name,
                "curve": stream.curve_name,
                "response": stream.response,
            }
            named: dict[str, Any] = {role: name for role, name in names.items() if name}
            je.report.write_report(
                result,
                report,
                observed=observed,
                source=source,
                cross_validation=validation,
                **named,
            )
    finally:
        (print_json if json else print)(findings)
    if post.converged:
        return Exit.OK
    from jelicit._workflow.findings import unreliable
    from jelicit.bliss.advice import remedy

    tell(f"{unreliable(post)} {remedy(post, lambda name: '--' + name.replace('_', '-'))}")
    return Exit.NOT_CONVERGED


def _plotted(x: Any, y: Any, z: Any) -> list[Any]:
    """The first rows that lack nothing."""
    import pandas as pd

    parts = x if isinstance(x, dict) else {"x": x}
    beside = [y, z, *(part[:, [0, -1]] for part in parts.values())]
    whole = (
        pd.concat([pd.DataFrame(part) for part in beside], axis="columns")
        .notna()
        .all(axis="columns")
    )
    rows = whole.to_numpy().nonzero()[0][:_PLOTTED_ROWS]
    curves = {name: part[rows] for name, part in parts.items()}
    return [curves if parts is x else curves["x"], y[rows], None if z is None else z.iloc[rows]]


def _panel_facts(panel: ExpertFlags) -> dict[str, str | None]:
    return {
        "Pseudo-data": panel.experts and panel.experts.name,
        "Dependence": panel.dependence and Path(panel.dependence).name,
    }


def _check_grid_size(file: Path, points: int) -> None:
    try:
        check_size([points])
    except JelicitError as error:
        raise JelicitError(f"{file}: {error}") from None


def _read_panel(
    panel: ExpertFlags, stream: "readers.CurveStream", options: CurveFlags
) -> dict[str, Any]:
    if panel.experts is None:
        if panel != ExpertFlags(belief=panel.belief, belief_of=panel.belief_of):
            raise JelicitError("The options about experts need their pseudo-data; give --experts.")
        return {}
    text: dict[str, Any] = {"encoding": options.encoding, "decimal": options.decimal}
    given: dict[str, Any] = {"expert": panel.expert, "certainty": panel.certainty, **text}
    sheet = panel.experts_sheet
    experts = readers.read_pseudo_data(panel.experts, like=stream, sheet=sheet, **given)
    if panel.dependence is None:
        return {"experts": experts}
    try:
        dependence = float(panel.dependence)
    except ValueError:
        sheet = panel.dependence_sheet
        dependence = readers.read_dependence(panel.dependence, experts, sheet=sheet, **text)
    else:
        if not 0 <= dependence <= 1:
            raise JelicitError(f"--dependence is {dependence:g}; give a number from 0 to 1.")
    return {"experts": experts, "dependence": dependence}
