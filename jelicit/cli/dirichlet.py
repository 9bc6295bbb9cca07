"""`jelicit dirichlet`: a prior for each expert's set of proportions."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Group, Parameter

from jelicit import readers
from jelicit._core.storage import write_csv
from jelicit.cli._elicitation import Weights, conclude, expert_weights, write_page
from jelicit.cli._options import Flag, Flags, Json, Loss, ProportionFlags, Report
from jelicit.cli._output import check_outputs, print_json
from jelicit.cli._process import computing


@Parameter(name="*", group=Group("The method", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class Method(Flags):
    n: float | str | None = None
    """A number, or a rule: opt (the default), min, max, mid, mean, median, judgements or joint."""
    adjust_means: Annotated[bool | None, Parameter(negative="--no-adjust-means")] = None
    """Whether to scale the marginal means to sum to 1, as is the default."""
    imprecision: float | None = None
    """The expert's typical error in a probability; 0.05 by default."""
    level: float | None = None
    """The level of the test behind the verdict; 0.05 by default."""
    loss: Loss = None


def dirichlet(
    file: Path,
    /,
    *,
    json: Json = False,
    out: Path | None = None,
    report: Report = None,
    details: Flag = False,
    simulations: int | None = None,
    tilted: Flag = False,
    generalised: Flag = False,
    pool: Literal["linear", "nearest", "log"] | None = None,
    weights: Weights = None,
    method: Method | None = None,
    options: ProportionFlags | None = None,
) -> int:
    """Fit a Dirichlet prior to judgements about proportions, and test it.

    Parameters
    ----------
    file
        Judgements, a few for each category: CSV, .xlsx or Parquet.
    out
        Also write a CSV file, with a row for each expert, set and category.
    details
        Show the feedback for every set, as is done when there are three or fewer.
    simulations
        Reach each verdict by simulating this many experts, not by the chi-squared law.
    tilted
        Also fit the tilted Dirichlet, which has the stated quantiles. Pools are then of those.
    generalised
        Also fit the generalised Dirichlet, which can fit where no Dirichlet does.
    pool
        Also pool the experts of each set: as a mixture, its nearest Dirichlet, or geometrically.
    """
    from jelicit._workflow.panels import SetSurvey, check_poolable
    from jelicit._workflow.records import set_csv, set_records
    from jelicit.cli._surveys import print_sets

    check_outputs(out, report, file)
    with computing():
        given = (options or ProportionFlags()).given()
        table = readers.read_proportions(file, errors="keep", **given)
        shares = expert_weights(weights, (found.expert for found in table.sets), pool)
        if pool:
            check_poolable(table)
        settings = (method or Method()).given()
        survey = SetSurvey.fit(table, simulations, generalised, tilted, **settings)
        survey = survey.pooled(pool, shares)

    if out:
        write_csv(set_csv(survey), out)
    # A closed pipe must not cost the report, nor a full disk the findings.
    try:
        write_page(survey, report, file, given)
    finally:
        print_json(list(set_records(survey))) if json else print_sets(survey, details)
    return conclude(survey)
