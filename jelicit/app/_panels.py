"""The page that compares a panel's judgements, from a table, and pools them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from uuid import uuid4

from jelicit import plots, readers, report
from jelicit._core.errors import JelicitError
from jelicit._core.text import joined
from jelicit._workflow import findings
from jelicit._workflow.batches import quantile_rows
from jelicit._workflow.panels import Pool, QuantitySurvey, SetSurvey
from jelicit.app._form import Form
from jelicit.app._page import AppPage, Download, Drawing, Live, render
from jelicit.app._start import TABLE_OPTIONS
from jelicit.plots.limits import MAX_EXPERTS
from jelicit.session.history import prior_name

_OPTIONS = {
    "probs": "Probabilities",
    "values": "Their columns",
    "expert": "Expert column",
    "category": "Category column",
    "set": "Set column",
    "round": "Round column",
    "scale": "fraction or percent",
    **TABLE_OPTIONS,
}


_SET_POOLS = {"linear": "Mixture", "nearest": "Nearest Dirichlet", "log": "Logarithmic"}
_QUANTITY_POOLS = {"linear": "Linear", "log": "Logarithmic"}
_Panel = SetSurvey | QuantitySurvey


class PanelsPage(AppPage):
    template, section = "panels.html", "panels"

    def __init__(self) -> None:
        self.panels: Sequence[_Panel] = []
        self.notes: list[str] = []
        self.source, self.reading, self.chosen = "", uuid4(), 0
        self.typed: Mapping[str, Any] = {"kind": "proportions"}
        self.pool: Pool | None = None

    @property
    def panel(self) -> _Panel | None:
        return self.panels[self.chosen] if self.panels else None

    def view(self) -> dict[str, Any]:
        panel = self.panel
        rows = [*zip(_experts(panel), panel.members, _rows(panel), strict=True)] if panel else []
        pools = _SET_POOLS if isinstance(panel, SetSurvey) else _QUANTITY_POOLS
        questions = list(map(_name, self.panels))
        return {"options": _OPTIONS, "questions": questions, "pools": pools, "experts": rows}

    def do_upload_table(self, form: Form) -> None:
        path, options = form.upload("table"), form.options(*_OPTIONS)
        form.check()
        self.panels, self.notes, self.typed = [], [], form.fields
        upload = form.uploads["table"]
        with form.about("table"):
            if form.text("kind") == "quantities":
                options.pop("scale", None)
                survey = QuantitySurvey.fit(readers.read_judgements(path, errors="keep", **options))
            else:
                table = readers.read_proportions(path, errors="keep", **options)
                survey = SetSurvey.fit(table, tilted=form.ticked("tilted"))
            survey = survey.reworded(upload.renamed)
            _check(survey.panels[0])
        self.panels = survey.panels
        self.notes = [*(m.reason for m in survey.members if m.batch is None), *survey.notes]
        if isinstance(survey, SetSurvey):
            self.notes += findings.conflicts(survey)
        self.source, self.reading, self.chosen = Path(upload.name).stem, uuid4(), 0

    def do_select(self, form: Form) -> None:
        chosen = int(form.text("question"))
        with form.about("question"):
            _check(self.panels[chosen])
        self.chosen = chosen

    def live_form(self) -> tuple[str, Mapping[str, Any]]:
        if self.panel is None:
            return "", {}
        weights = {f"weight{e}": "0" if m.reason else "1" for e, m in enumerate(self.panel.members)}
        return f"pool {self.reading} {self.chosen}", {"method": "linear", **weights}

    def live(self, form: Form) -> Live:
        self.pool, panel = None, self.panel
        if panel is None:
            return Live()
        weights = [form.number(f"weight{e}", empty=0) for e in range(len(panel.members))]
        for expert, weight in enumerate(weights):
            if weight < 0:
                form.refuse(f"weight{expert}", "Give 0 or more.")
        with form.about("method"):
            pool = self.pool = panel.pool(form.text("method"), weights)
        prior, hint = pool.prior, f"The {findings.pool_name(pool)}"
        if isinstance(panel, SetSurvey):
            batch = panel.members[0].batch
            experts = batch.priors([member.index for member in panel.members], _experts(panel))
            caption = f"Each expert's {'tilted ' * bool(batch.tilted)}Dirichlet, and the pool"
            drawing = Drawing(caption, plots.proportions, (experts,), {"pool": prior})
            if hasattr(prior, "n"):
                hint = prior_name({"concentration": prior.concentration, "n": prior.n})
            rows = findings.category_rows(prior)
        else:
            options = {"label": _name(panel), "names": _experts(panel)}
            caption = "Each expert's best fit, and the pool"
            drawing = Drawing(caption, plots.experts, (prior,), options)
            rows = list(map(findings.quantile_cells, quantile_rows(prior)))
        words = render("words.html", words=[], hint=hint)
        return Live(words, drawing, report.table(rows, figures=3))

    def downloads(self) -> dict[str, Download]:
        if (panel := self.panel) is None:
            return {}

        def save_pool(path: Path) -> None:
            assert self.pool is not None  # the page hides this link while there is none
            self.pool.prior.save(path)

        def write_report(path: Path) -> None:
            pooled = replace(panel, pools=[self.pool] if self.pool else [])
            inputs = {"Table": self.source, "Question": _name(panel)}
            report.write_report(pooled, path, inputs=inputs)

        return {
            "prior": Download(f"{self.source}-pool.json", save_pool),
            "report": Download(f"{self.source}-report.html", write_report),
        }


def _name(panel: _Panel) -> str:
    first = panel.members[0]
    asked = " / ".join(first.source.categories) if isinstance(panel, SetSurvey) else ""
    set_, quantity, round_ = first.question
    return joined(set_ or asked, quantity, round_ and f"round {round_}") or "The table"


def _experts(panel: _Panel) -> list[str]:
    return [member.expert or f"Expert {e + 1}" for e, member in enumerate(panel.members)]


def _rows(panel: _Panel) -> list[dict[str, Any]]:
    """A few cells of each expert's findings."""
    if isinstance(panel, SetSurvey):
        rows, names = map(findings.verdict_row, panel.members), ("n", "Sum of means", "Verdict")
        names += ("Tilted",) * bool(panel.fitted[0].batch.tilted)
    else:
        rows, names = map(findings.chosen_row, panel.members), ("Family", "50%")
    return [{name: row.get(name) for name in names} for row in rows]


def _check(panel: _Panel) -> None:
    if len(panel.members) > MAX_EXPERTS:
        raise JelicitError(
            f"{_name(panel)} has {len(panel.members):,} experts, and this page takes "
            f"{MAX_EXPERTS}; pool them on the command line."
        )
    panel.check_scale()
    if not panel.fitted:
        raise JelicitError(panel.reasons[0])
