"""The pages that list the saved records and begin a new one."""

import threading
from typing import Any

import numpy as np

from jelicit import readers
from jelicit._core.errors import JelicitError
from jelicit.app._folder import Folder
from jelicit.app._form import Form
from jelicit.app._page import AppPage
from jelicit.app._warm import warm_up
from jelicit.bliss import summarise
from jelicit.session import PseudoDataSession, Session, open_record

TABLE_OPTIONS = {"sheet": "Sheet", "encoding": "Encoding", "decimal": "Decimal mark"}
_CURVE_OPTIONS = {
    "response": "Response column",
    "scalars": "Scalar covariates",
    "id": "Identifier column",
    "grid": "Grid: first, last",
    "prefix": "Prefix of the curve",
    "time": "Column of t",
    "value": "Column of x(t)",
    **TABLE_OPTIONS,
}


class _StartPage(AppPage):
    def __init__(self, folder: Folder) -> None:
        self.folder, self.records = folder, folder.listing(self.section)


class NewProportionsPage(_StartPage):
    template, section = "new_proportions.html", Session.subject

    def __init__(self, folder: Folder) -> None:
        super().__init__(folder)
        threading.Thread(target=warm_up).start()  # while the facilitator fills in the form

    def do_start(self, form: Form) -> str:
        lines = form.text("categories", required=True).splitlines()
        names = [
            name for name in (lines[0].split(",") if len(lines) == 1 else lines) if name.strip()
        ]
        context, imprecision = form.context(), form.fraction("imprecision")
        if not 0 < imprecision <= 0.5:
            form.refuse("imprecision", "Give a number above 0 and at most 0.5, such as 0.05.")
        with form.about("categories"):
            session = Session(names, imprecision=imprecision, **context)
        return self.folder.add(context["title"], session.save)

    def do_upload_record(self, form: Form) -> str:
        with form.about("record"):
            record = open_record(form.upload("record"))
            if not isinstance(record, Session):
                raise JelicitError(
                    "This is a record of pseudo-data; copy it into the folder of records, with "
                    "the .data.nc file beside it."
                )
        return self.folder.add(record.context["title"], record.save)


class NewPseudoDataPage(_StartPage):
    template, section = "new_pseudo_data.html", PseudoDataSession.subject

    def view(self) -> dict[str, Any]:
        return {"options": _CURVE_OPTIONS}

    def do_upload_curves(self, form: Form) -> None:
        """The file is read at the start, when its options are known."""

    do_upload_shown = do_upload_curves

    def do_start(self, form: Form) -> str:
        context, count, path = form.context(), form.number("count"), form.upload("curves")
        options = form.options(*_CURVE_OPTIONS)
        if not (count >= 1 and count.is_integer()):
            form.refuse("count", "Give a whole number, 1 or more.")
        with form.about("curves"):
            curves = readers.read_curves(path, **options)
            observed = summarise(curves.x, curves.y, curves.grid, z=curves.z)
        notes = [form.uploads["curves"].renamed(note) for note in curves.notes]
        with form.about("shown" if "shown" in form.uploads else "count"):
            if "shown" in form.uploads:
                options.pop("response", None)
                stream = readers.open_curves(form.upload("shown"), with_response=False, **options)
                stream.check_grid_against(curves.grid)
                curves = stream.read()
            total = len(curves.x)
            rows = np.linspace(0, total - 1, min(int(count), total)).round().astype(int)
            z = None if curves.z is None else curves.z.iloc[rows]
            session = PseudoDataSession(observed, curves.x[rows], grid=curves.grid, z=z, **context)
        session.note(" ".join([f"The observed curves are {form.uploads['curves'].name}.", *notes]))
        return self.folder.add(context["title"], session.save)
