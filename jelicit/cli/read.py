"""`jelicit read`: show what a file means to jelicit, without fitting anything."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from cyclopts import App

from jelicit import readers
from jelicit._core.text import shown, table_text
from jelicit.cli._options import CurveFlags, Json, JudgementFlags, ProportionFlags, TableFlags
from jelicit.cli._output import Exit, Record, print_json, tell_all

app = App(name="read", help="Show how a file is read, without fitting anything.", sort_key=9)
_ROWS_SHOWN = 10


@app.command
def judgements(file: Path, /, *, json: Json = False, options: JudgementFlags | None = None) -> int:
    """Judgements, as `jelicit fit` reads them."""
    table = readers.read_judgements(file, errors="keep", **(options or JudgementFlags()).given())
    return _show_answers(table.answers, table.answers, table.notes, json)


@app.command
def proportions(
    file: Path, /, *, json: Json = False, options: ProportionFlags | None = None
) -> int:
    """Sets of proportions, as `jelicit dirichlet` reads them."""
    given = (options or ProportionFlags()).given()
    table = readers.read_proportions(file, errors="keep", **given)
    answers = [answer for found in table.sets if not found.problem for answer in found.answers]
    return _show_answers(answers, table.sets, table.notes, json)


@app.command
def curves(file: Path, /, *, json: Json = False, options: CurveFlags | None = None) -> None:
    """Curves and responses, as `jelicit bliss` reads them. The whole file is checked."""
    stream = readers.open_curves(file, **(options or CurveFlags()).given())
    rows, count = [], 0
    for batch in stream:
        for index in range(min(len(batch), _ROWS_SHOWN - len(rows))):
            name = {"id": batch.ids[index]} if batch.ids else {}
            rows.append(name | _curve(batch, index))
        count += len(batch)
    tell_all(stream.notes)
    _show_curves(rows, count, stream.grid, json)


@app.command
def pseudo_data(file: Path, /, *, json: Json = False, options: CurveFlags | None = None) -> None:
    """Pseudo-data, as `jelicit bliss --experts` reads them."""
    experts = readers.read_pseudo_data(file, **(options or CurveFlags()).given())
    rows = [
        {"expert": expert.name, "certainty": certainty, **_curve(expert, index)}
        for expert in experts
        for index, certainty in enumerate(expert.certainty)
    ]
    _show_curves(rows, len(rows), experts[0].grid, json)


@app.command
def dependence(
    file: Path, /, *experts: str, json: Json = False, options: TableFlags | None = None
) -> None:
    """The dependence of the named experts, as `jelicit bliss --dependence` reads it."""
    matrix = readers.read_dependence(file, experts, **(options or TableFlags()).given())
    if json:
        print_json({"experts": experts, "dependence": matrix})
    else:
        rows = zip(experts, matrix, strict=True)
        print(table_text([{"": x, **dict(zip(experts, row, strict=True))} for x, row in rows]))


def _show_answers(
    answers: "Iterable[readers.Answer]", checked: Sequence[Any], notes: list[str], json: bool
) -> int:
    fields = ("expert", "set", "category", "round", "values", "probs", "lower", "upper")
    rows = [{name: getattr(a, name) for name in fields} for a in answers if not a.problem]
    print_json(rows) if json else print(table_text(rows))
    tell_all([*notes, *(record.problem for record in checked)])
    return Exit.BAD_INPUT if any(record.faulty for record in checked) else Exit.OK


def _curve(data: Any, index: int) -> dict[str, Any]:
    import numpy as np
    import pandas as pd

    scalars = {} if data.z is None else {"z": pd.DataFrame(data.z).iloc[index].tolist()}
    x = np.hstack(list(data.x.values())) if isinstance(data.x, dict) else data.x
    beside = {role: values[index] for role, values in getattr(data, "beside", {}).items()}
    if getattr(data, "ids", None) and beside.get("groups") == data.ids[index]:
        del beside["groups"]
    return {**beside, "y": data.y[index], **scalars, "x": x[index]}


def _show_curves(rows: Sequence[Record], count: int, grid: Any, json: bool) -> None:
    if json:
        print_json({"curves": count, "grid": grid, "first_rows": rows})
        return
    for name, own in grid.items() if isinstance(grid, dict) else [("", grid)]:
        curves = f"{count:,} curves" + f" of {name}" * bool(name)
        print(f"{curves} on {len(own):,} points from {shown(own[0])} to {shown(own[-1])}")
    print()
    ends = [{**row, "x": None, "first x": row["x"][0], "last x": row["x"][-1]} for row in rows]
    print(table_text(ends))
