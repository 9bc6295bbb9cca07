"""One browser tab: its page, its uploads, and the reply to each message."""

import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote

from starlette.responses import PlainTextResponse, Response

from jelicit._core.errors import JelicitError
from jelicit.app._form import Form, SlipsError, Upload
from jelicit.app._page import AppPage, Live, render


class Tab:
    """`run` and `download` may be slow, so they are for a thread; one command runs at a time."""

    def __init__(self, open_page: Callable[[], AppPage]) -> None:
        self.open = open_page
        self.page: AppPage | None = None
        self.uploads: dict[str, Upload] = {}

    def run(self, action: str, fields: Mapping[str, Any]) -> dict[str, Any]:
        """The reply to a command. Whatever goes wrong, the tab stays alive."""
        form, reply = Form(fields, self.uploads), {"ok": False}
        try:
            if self.page is None:
                self.page = self.open()
                return {}
            return {"ok": True, "go": self.page.act(action, form)}
        except SlipsError:
            return reply | {"problems": form.problems}
        except JelicitError as error:
            return reply | {"notice": str(error)}
        except Exception as error:
            return reply | {"notice": _unforeseen(error)}

    def main(self, downloads: str) -> str:
        """The page itself. `downloads` is the address that `download` answers."""
        page = self.page
        assert page is not None
        key, defaults = page.live_form()
        links = {name: f"{downloads}&name={name}" for name in page.downloads()}
        common = {"page": page, "live_key": key, "defaults": defaults, "uploads": self.uploads}
        return render(page.template, downloads=links, **common, **page.view())

    def live(self, draft: Mapping[str, Any]) -> tuple[Live, dict[str, Any]]:
        """The feedback on a draft, and the marks that go into its form."""
        assert self.page is not None
        key, defaults = self.page.live_form()
        form, live = Form(draft["fields"] if draft.get("key") == key else defaults), Live()
        try:
            live = self.page.live(form)
        except SlipsError:
            pass
        except Exception as error:
            live = Live(render("words.html", words=[], hint=_unforeseen(error)))
        problems = {n: text for n, text in form.problems.items() if n not in form.unfilled}
        return live, {"key": key, "problems": problems, "labels": dict(live.labels)}

    def download(self, name: str) -> Response:
        if self.page is None or (wanted := self.page.downloads().get(name)) is None:
            return PlainTextResponse("There is nothing to download yet.", 404)
        with TemporaryDirectory() as folder:
            wanted.write(path := Path(folder) / f"download{Path(wanted.filename).suffix}")
            content = path.read_bytes()
        disposition = f"attachment; filename*=utf-8''{quote(wanted.filename)}"
        headers = {"Content-Disposition": disposition, "Cache-Control": "no-store"}
        return Response(content, headers=headers, media_type="application/octet-stream")


def _unforeseen(error: Exception) -> str:
    logging.getLogger("jelicit").error("The workshop met a fault.", exc_info=error)
    return f"That failed ({error!r}). Every recorded step is safe."
