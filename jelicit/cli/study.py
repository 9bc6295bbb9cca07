"""`jelicit study`: a robustness study, from a TOML file to a folder of results."""

import sys
from pathlib import Path

import jelicit as je
from jelicit._core.errors import JelicitError
from jelicit._core.text import table_text
from jelicit.cli._options import Flag, Json, Report
from jelicit.cli._output import Exit, check_outputs, print_json, tell
from jelicit.cli._process import computing

_MOST_ROWS = 40


def study(
    config: Path,
    /,
    *,
    out: Path,
    json: Json = False,
    report: Report = None,
    keep_replicates: Flag = False,
    scheduler: str | None = None,
    chunk_size: int | None = None,
) -> int:
    """Run a robustness study on simulated experts, or resume one.

    Parameters
    ----------
    config
        The study, as a TOML file.
    out
        The folder for summary.csv. Give it again to resume after an interruption.
    keep_replicates
        Also keep every replicate's values, as Parquet files.
    scheduler
        The address of a Dask scheduler, whose workers then do the computing.
    chunk_size
        Experts in one compiled call. It changes speed and memory, not results.
    """
    with computing():
        if report:
            _check_report(report, config, out)
        result = je.run_study(
            config,
            out,
            keep_replicates=keep_replicates,
            client=scheduler,
            chunk_size=chunk_size,
            progress=sys.stderr.isatty(),
        )
    if report:
        je.report.write_report(result, report)
    if json:
        print_json(result.to_dict())
    else:
        print(_text(result), f"Every score is in {out / 'summary.csv'}.", sep="\n\n")
    for score, what in [("failure_rate", "failed"), ("unconverged_rate", "did not converge")]:
        if score in result.scores and (worst := result.table(score).fillna(0).values.max()) > 0:
            tell(f"Up to {100 * worst:.3g}% of a level's fits {what}; see {score} in the summary.")
    return Exit.OK


def _check_report(report: Path, config: Path, out: Path) -> None:
    """The report may go into the output folder, which need not exist yet."""
    from jelicit.study.result import OWN_NAMES

    target, folder = report.resolve(), out.resolve()
    if target == folder or any(target.is_relative_to(folder / name) for name in OWN_NAMES):
        raise JelicitError(f"{report} is part of the study's output; name another file.")
    if target.parent != folder or folder.exists():
        check_outputs(None, report, config)


def _text(result: "je.StudyResult") -> str:
    """One score, with a row for each combination of levels and a column for each rule."""
    from jelicit._workflow.standings import headline_score, score_rows

    score = headline_score(list(result.scores))
    records, estimates = score_rows(result, score, _MOST_ROWS, "{} {}".format), result.table(score)
    count = result.config["replicates"]
    heading = f"{result.scores[score].description} (Monte Carlo error), {count:,} replicates each"
    more = f"...and {len(estimates) - _MOST_ROWS:,} more rows." * (len(estimates) > _MOST_ROWS)
    return "\n".join(filter(None, [result.title, heading, table_text(records), more]))
