"""What a page is, apart from Shiny: a view, its actions, live feedback and downloads."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, cast

from markupsafe import Markup
from matplotlib.figure import Figure

from jelicit import report
from jelicit._core.errors import JelicitError
from jelicit._core.templates import environment, renderer
from jelicit._core.text import shown
from jelicit._workflow.findings import verdict_line
from jelicit.app._form import Form
from jelicit.session import ConflictError, Record, open_record

_SHRINK = 0.85  # the page scales a figure up again, so its lettering reads from across a room
_TEMPLATES = environment("jelicit.app")
_TEMPLATES.filters["shown"] = shown
_TEMPLATES.globals["verdict_line"] = verdict_line
render = renderer(_TEMPLATES)


class Drawing(NamedTuple):
    """A figure still to be drawn. An equal one is not drawn again."""

    caption: str
    plot: Callable[..., Any]
    results: tuple[Any, ...]
    options: Mapping[str, Any] = {}

    def html(self) -> Markup:
        try:
            return report.figure(self._draw, caption=self.caption)
        except JelicitError as error:
            return Markup('<p class="hint">{}</p>').format(error)

    def _draw(self, ax: Figure) -> None:
        self.plot(*self.results, ax=ax, **self.options)
        ax.set_size_inches(*_SHRINK * ax.get_size_inches())


@dataclass(frozen=True)
class Live:
    """What follows the fields: words at once, then a figure, over details such as a table."""

    words: str = ""
    drawing: Drawing | None = None
    details: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)


class Download(NamedTuple):
    filename: str
    write: Callable[[Path], object]


class AppPage:
    """One tab's page. It is made, and its `do_*` actions run, in a thread, so they may be slow.

    An action takes the submitted `Form`, and may return an address to go to.
    """

    template: ClassVar[str]
    section: ClassVar[str]

    def view(self) -> dict[str, Any]:
        """What the template needs."""
        return {}

    def live_form(self) -> tuple[str, Mapping[str, Any]]:
        """The key of the form that `live` follows, and its fields before any typing."""
        return "", {}

    def live(self, form: Form) -> Live:
        """The answer to a keystroke. It must be quick, so it only names the figure to draw."""
        return Live()

    def second_drawing(self) -> Drawing | None:
        return None

    def downloads(self) -> Mapping[str, Download]:
        return {}

    def act(self, action: str, form: Form) -> str | None:
        return getattr(self, f"do_{action}")(form)


class RecordPage[R: Record[Any]](AppPage):
    """A page on one saved record."""

    def __init__(self, record: R) -> None:
        assert record.path is not None
        self.record, self.path = record, record.path

    def act(self, action: str, form: Form) -> str | None:
        try:
            return super().act(action, form)
        except ConflictError:
            self.record = cast(R, open_record(self.path))
            raise JelicitError(
                "This record was changed in another tab, so your step was not recorded. The page "
                "now shows the latest state, and keeps what you typed."
            ) from None
        finally:
            self.settle()

    def settle(self) -> None:
        """Bring what is on show into line with the record."""

    def do_undo(self, form: Form) -> None:
        self.record.undo()

    def do_amend(self, form: Form) -> None:
        old = self.record.context
        changes = {name: text for name, text in form.context().items() if text != old[name]}
        form.check()
        if changes:
            self.record.amend(**changes)

    def do_note(self, form: Form) -> None:
        text = form.text("note", required=True)
        form.check()
        self.record.note(text)

    def downloads(self) -> dict[str, Download]:
        name = f"{self.path.stem}-report.html"
        return {"report": Download(name, lambda path: report.write_report(self.record, path))}
