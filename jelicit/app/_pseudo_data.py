"""The page that shows an expert one curve at a time, for Bliss."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from jelicit import plots
from jelicit._core.storage import write_csv
from jelicit.app._form import Form, SlipsError
from jelicit.app._page import Download, Drawing, Live, RecordPage, render
from jelicit.bliss import BlissPosterior
from jelicit.plots.session import draw_curve
from jelicit.session import PseudoDataSession
from jelicit.session.entries import as_name


class PseudoDataPage(RecordPage[PseudoDataSession]):
    template, section = "pseudo_data.html", PseudoDataSession.subject

    def __init__(self, record: PseudoDataSession) -> None:
        super().__init__(record)
        answered = [e for e in record.entries if e.kind == "expectation" and not e.undone]
        self.expert = answered[-1].details["expert"] if answered else record.first_expert
        self.curve, self.prior, self.prior_entry = -1, None, 0
        self._next_curve()

    @property
    def answers(self) -> Mapping[int, Any]:
        return self.record.answers.get(self.expert, {})

    def _next_curve(self) -> None:
        count = len(self.record.curves)
        ahead = [(self.curve + step) % count for step in range(1, count + 1)]
        self.curve = next((c for c in ahead if c not in self.answers), max(self.curve, 0))

    def settle(self) -> None:
        """A prior is on show only while it is that of the answers as they stand."""
        later = self.record.entries[self.prior_entry :]
        if any(entry.kind in ("expectation", "undo") for entry in later):
            self.prior: BlissPosterior | None = None

    def view(self) -> dict[str, Any]:
        scalars = self.record.scalars
        return {
            "record": self.record,
            "scalars": {} if scalars is None else scalars.iloc[self.curve].to_dict(),
            "prior": self.prior and self.record.entries[self.prior_entry - 1].details,
        }

    def live_form(self) -> tuple[str, Mapping[str, Any]]:
        fields = {}
        for entry in self.record.entries:
            said = entry.details
            if entry.kind == "expectation" and (said["expert"], said["curve"]) == self._question:
                if entry.undone and self.curve in self.answers:
                    continue
                fields = {name: f"{said[name]:.15g}" for name in ("outcome", "certainty")}
                fields["rationale"] = said["rationale"]
        return f"expect {self.curve} {self.expert}", fields

    @property
    def _question(self) -> tuple[str, int]:
        return self.expert, self.curve

    def live(self, form: Form) -> Live:
        words, outcome, certainty = [], form.number("outcome"), form.fraction("certainty")
        with suppress(SlipsError):
            form.check()
            words = [
                f"{self.expert} expects {outcome:g} for this curve, and is {certainty:.0%} sure."
            ]
        hint = "At 100% an answer is as good as a measurement. At 0% it is ignored."
        caption = f"Curve {self.curve + 1}, with the others in grey"
        drawing = Drawing(caption, draw_curve, (self.record, self.curve))
        return Live(render("words.html", words=words, hint=hint), drawing)

    def second_drawing(self) -> Drawing | None:
        return self.prior and Drawing("The prior on β(t)", plots.heat_map, (self.prior,))

    def do_select(self, form: Form) -> None:
        self.curve = int(form.text("value")) % len(self.record.curves)

    def do_switch(self, form: Form) -> None:
        name = form.text("who", required=True)
        with form.about("who"):
            name = as_name(name, "name")
        known = {expert.casefold(): expert for expert in self.record.answers}
        self.expert, self.curve = known.get(name.casefold(), name), -1
        self._next_curve()

    def do_expect(self, form: Form) -> None:
        outcome, certainty = form.number("outcome"), form.fraction("certainty")
        rationale = form.text("rationale")
        form.check()
        self.record.expect(self.curve, outcome, certainty, expert=self.expert, rationale=rationale)
        self._next_curve()

    def do_prior(self, form: Form) -> None:
        self.prior = self.record.feedback(self.expert if form.text("value") == "own" else None)
        self.prior_entry = len(self.record.entries)

    def do_undo(self, form: Form) -> None:
        step = self.record.last_step
        self.record.undo()
        if step and step.kind == "expectation":
            self.expert, self.curve = step.details["expert"], step.details["curve"]

    def downloads(self) -> dict[str, Download]:
        offered, name = super().downloads(), self.path.stem
        if self.record.answers:
            offered["experts"] = Download(
                f"{name}-experts.csv",
                lambda path: write_csv(self.record.to_frame().fillna("").to_dict("records"), path),  # pyright: ignore[reportArgumentType]
            )
        if self.prior:
            offered["prior"] = Download(f"{name}-prior.nc", self.prior.save)
        return offered
