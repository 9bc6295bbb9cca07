"""`jelicit fit`: a distribution for each expert's judgements of one quantity."""

from pathlib import Path
from typing import Literal

from jelicit import readers
from jelicit._core.errors import JelicitError
from jelicit._core.storage import write_csv
from jelicit.cli._elicitation import Weights, conclude, expert_weights, write_page
from jelicit.cli._options import Flag, Json, JudgementFlags, Loss, NameList, NumberList, Report
from jelicit.cli._output import check_outputs, print_json
from jelicit.cli._process import computing


def fit(
    file: Path,
    /,
    *,
    json: Json = False,
    out: Path | None = None,
    report: Report = None,
    details: Flag = False,
    lower: float | None = None,
    upper: float | None = None,
    families: NameList = None,
    df: float = 3,
    loss: Loss = None,
    quantiles: NumberList = None,
    pool: Literal["linear", "log"] | None = None,
    weights: Weights = None,
    options: JudgementFlags | None = None,
) -> int:
    """Fit distributions to judgements about single quantities, and choose the best.

    Parameters
    ----------
    file
        Quantiles, probabilities, roulette chips or IDEA answers: CSV, .xlsx or Parquet.
    out
        Also write a CSV file, with the best family for each answer.
    details
        Show every family for every answer, as is done when there are three or fewer.
    lower
        The lower limit of every quantity, in place of any in the file.
    upper
        The upper limit of every quantity, in place of any in the file.
    families
        Fit only these, such as gamma,lognormal.
    df
        The degrees of freedom of the t families.
    quantiles
        The probabilities at which to give feedback; 0.05,0.25,0.5,0.75,0.95 by default.
    pool
        Also pool the experts' best fits, for each quantity and round.
    """
    from jelicit._judgements.questions import FEEDBACK_PROBS
    from jelicit._workflow.panels import QuantitySurvey
    from jelicit._workflow.records import quantity_csv, quantity_records
    from jelicit.cli._surveys import print_quantities

    check_outputs(out, report, file)
    probs = quantiles or FEEDBACK_PROBS
    if not all(0 < p < 1 for p in probs):
        raise JelicitError("Give --quantiles between 0 and 1, such as 0.1,0.5,0.9.")
    if lower is not None and upper is not None and not lower < upper:
        raise JelicitError(
            f"--lower is {lower:.12g} and --upper {upper:.12g}; put the lower one first."
        )
    limits = {name: x for name, x in [("lower", lower), ("upper", upper)] if x is not None}
    with computing():
        given = (options or JudgementFlags()).given()
        table = readers.read_judgements(file, errors="keep", **given)
        shares = expert_weights(weights, (answer.expert for answer in table.answers), pool)
        survey = QuantitySurvey.fit(
            table, limits, probs, df=df, families=families, loss=loss or "tails"
        )
        survey = survey.pooled(pool, shares)

    if out:
        write_csv(quantity_csv(survey), out)
    try:
        write_page(survey, report, file, given | limits)
    finally:
        print_json(list(quantity_records(survey))) if json else print_quantities(survey, details)
    return conclude(survey)
