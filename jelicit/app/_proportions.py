"""The page that takes an expert through the five steps of the Dirichlet method."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from jelicit import plots
from jelicit._core.text import beside
from jelicit.app._answer_fields import bin_labels, fields_of, read_answer
from jelicit.app._form import Form, SlipsError
from jelicit.app._page import Download, Drawing, Live, RecordPage, render
from jelicit.app._warm import BINS, warm_up
from jelicit.report.session import comparison, marginal_table
from jelicit.session import Feedback, Session, preview
from jelicit.session.answers import POINT_NAMES
from jelicit.session.history import RULE_NAMES, prior_name


class ProportionsPage(RecordPage[Session]):
    template, section = "proportions.html", Session.subject

    def __init__(self, record: Session) -> None:
        super().__init__(record)
        warm_up(len(record.categories))
        self.category = record.categories[0]
        self.settle()

    def standing(self, category: str) -> str:
        marginal = self.record.marginals.get(category)
        return marginal.standing if marginal else "open"

    def settle(self) -> None:
        """Move on from a category that is done."""
        waiting = [name for name in self.record.categories if self.standing(name) != "accepted"]
        if waiting and self.category not in waiting:
            self.category = waiting[0]

    def act(self, action: str, form: Form) -> str | None:
        if action != "select":
            return super().act(action, form)
        self.category = self.record.categories[int(form.text("value"))]
        return None

    def view(self) -> dict[str, Any]:
        record = self.record
        rules = {} if record.fit is None else record.fit.n_by_rule
        return {
            "record": record,
            "standing": self.standing(self.category),
            "methods": POINT_NAMES,
            "bins": BINS,
            "rules": [
                (rule, name, rules[rule]) for rule, name in RULE_NAMES.items() if rule in rules
            ],
            "proposal": record.proposal and prior_name(record.proposal.numbers),
        }

    def _awaits_answer(self) -> bool:
        open_ = self.standing(self.category) in ("open", "revising")
        return open_ and self.record.stage == "marginals"

    def live_form(self) -> tuple[str, Mapping[str, Any]]:
        if self.record.stage == "compromise":
            return "choose", {"n": "stated" if self.record.refused else "opt", "adjust": True}
        if not self._awaits_answer():
            return "", {}
        # An undone judgement comes back into the fields too, so that undoing loses nothing.
        fields = {"method": "quartiles", "from": "0", "to": "1"}
        judgements = [entry.details for entry in self.record.entries if entry.kind == "judgement"]
        if judgements and judgements[-1]["method"] != "quantiles":
            fields["method"] = judgements[-1]["method"]
        own = [details for details in judgements if details["category"] == self.category]
        return f"judge {self.category}", fields | (fields_of(own[-1]) if own else {})

    def live(self, form: Form) -> Live:
        record = self.record
        if self._awaits_answer():
            labels = bin_labels(form)
            with suppress(SlipsError):
                answer = read_answer(form)
                with form.about("answer"):
                    return _beta(preview(answer, self.category, record.loss), self.category, labels)
            hint = "The fitted beta and its feedback appear here as you type."
            return Live(render("words.html", words=[], hint=hint), labels=labels)
        if record.stage == "marginals" or record.fit is None:
            return _beta(record.marginals[self.category].feedback, self.category, {})
        if record.stage == "compromise":
            fit = record.fit
            with suppress(SlipsError):
                choice = _choice(form)
                with form.about("stated"):
                    fit = record.dirichlet(**choice)
            caption = "How far each n puts the implied standard deviations from the elicited ones"
            drawing = Drawing(caption, plots.criterion, (fit,))
            return Live(render("verdict.html", fit=fit), drawing, marginal_table(fit))
        fit = record.proposal.fit if record.proposal else record.fit
        drawing = Drawing("Each proportion, as elicited and as implied", plots.marginals, (fit,))
        if record.proposal is None:
            return Live(render("verdict.html", fit=fit), drawing, marginal_table(fit))
        words = render("words.html", words=record.proposal.words, hint="")
        return Live(words, drawing, comparison(record.proposal.rows))

    def do_judge(self, form: Form) -> None:
        rationale, answer = form.text("rationale"), read_answer(form)
        with form.about("answer"):
            self.record.judge(self.category, answer, rationale=rationale)

    def do_accept(self, form: Form) -> None:
        self.record.accept(*self._in_question(), rationale=_rationale(form))

    def do_insist(self, form: Form) -> None:
        self.record.insist(*self._in_question(), rationale=_rationale(form))

    def do_revise(self, form: Form) -> None:
        names = enumerate(self.record.categories)
        chosen = self._in_question() or [name for i, name in names if form.ticked(f"revise{i}")]
        if not chosen:
            form.refuse("revise", "Tick the categories to judge again.")
        self.record.revise(*chosen, rationale=_rationale(form))
        self.category = chosen[0]

    def _in_question(self) -> list[str]:
        return [self.category] if self.record.stage == "marginals" else []

    def do_choose(self, form: Form) -> None:
        choice, rationale = _choice(form), _rationale(form)
        with form.about("stated"):
            self.record.choose_n(**choice, rationale=rationale)

    def do_give_up(self, form: Form) -> None:
        self.record.give_up(rationale=_rationale(form))

    def do_generalise(self, form: Form) -> None:
        self.record.generalise(rationale=_rationale(form))

    def do_tilt(self, form: Form) -> None:
        self.record.tilt(rationale=_rationale(form))

    def do_undo(self, form: Form) -> None:
        step = self.record.last_step
        self.record.undo()
        if step and step.kind in ("judgement", "response"):
            named = step.details.get("categories") or [step.details.get("category")]
            self.category = named[0] or self.category

    def downloads(self) -> dict[str, Download]:
        record, name = self.record, self.path.stem
        copy = Download(f"{name}.json", lambda path: path.write_bytes(self.path.read_bytes()))
        offered = super().downloads() | {"record": copy}
        if record.outcome not in (None, "none"):
            offered["prior"] = Download(f"{name}-prior.json", record.prior.save)
        return offered


def _beta(feedback: Feedback, category: str, labels: Mapping[str, str]) -> Live:
    numbers = feedback.numbers
    numbers = numbers | {"mean": beside(numbers["mean"], numbers["sd"], 3)}
    hint = "Be({alpha:.4g}, {beta:.4g}), with mean {mean} and SD {sd:.2g}".format(**numbers)
    caption = f"The beta fitted to the judgements of {category}"
    drawing = Drawing(caption, plots.density, (feedback.fit,), {"label": category})
    words = render("words.html", words=feedback.words, hint=hint)
    return Live(words, drawing, comparison(feedback.rows), labels)


def _choice(form: Form) -> dict[str, Any]:
    n = form.number("stated") if form.text("n") == "stated" else form.text("n")
    if isinstance(n, float) and n <= 0:
        form.refuse("stated", "Give a number above 0.")
    return {"n": n, "adjust_means": form.ticked("adjust")}


def _rationale(form: Form) -> str:
    """The last field to be read before a step is taken."""
    text = form.text("rationale")
    form.check()
    return text
