"""A tab, wired to Shiny.

Shiny's own text inputs wait 250 ms before they send, which is most of the time that feedback may
take. So static/workshop.js sends a whole form at each keystroke, as the input `draft`, and again
with the button that submits it, as `command`.
"""

import asyncio
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from shiny import Inputs, Outputs, Session, reactive, req, ui
from shiny import render as shiny_render
from starlette.requests import Request
from starlette.responses import Response

from jelicit.app._form import Upload
from jelicit.app._page import AppPage, Drawing, Live
from jelicit.app._tab import Tab

UPLOADS = ("table", "curves", "shown", "record")
_DRAUGHTSMAN = ThreadPoolExecutor(1)
_WORDS_FIRST = 0.02  # seconds; a figure's thread would compete with the words for the interpreter


def connect(
    page_for: Callable[[dict[str, str]], AppPage],
    inputs: Inputs,
    outputs: Outputs,
    session: Session,
) -> None:
    """Open the page that the tab's address names, and keep the tab up to date with it."""
    with reactive.isolate():
        query = dict(parse_qsl(session.clientdata.url_search().lstrip("?")))
    tab = Tab(lambda: page_for(query))
    revision = reactive.value(0)
    typed: reactive.Value[Mapping[str, Any]] = reactive.value({})

    @reactive.extended_task
    async def command(action: str, fields: Mapping[str, Any]) -> dict[str, Any]:
        return await asyncio.to_thread(tab.run, action, fields)

    async def download(request: Request) -> Response:
        return await asyncio.to_thread(tab.download, request.query_params.get("name", ""))

    downloads = session.dynamic_route("download", download)  # pyright: ignore[reportArgumentType]

    def send_after_outputs(kind: str, message: dict[str, Any]) -> None:
        async def send() -> None:
            await session.send_custom_message(kind, message)

        session.on_flushed(send, once=True)

    def page() -> AppPage:
        req(revision(), tab.page)
        assert tab.page is not None
        return tab.page

    @reactive.effect
    @reactive.event(inputs.command)
    def _submit() -> None:
        command(inputs.command()["action"], inputs.command()["fields"])

    @reactive.effect(priority=1)
    def _follow() -> None:
        if command.status() != "running":  # or else another thread is changing the page
            typed.set(inputs.draft())

    def receive(name: str) -> None:
        @reactive.effect
        @reactive.event(inputs[name])
        def _upload() -> None:
            file = inputs[name]()[0]
            tab.uploads[name] = Upload(file["name"], Path(file["datapath"]))
            command(f"upload_{name}", inputs.draft()["fields"])

    @reactive.effect(priority=1)
    def _finish() -> None:
        if command.status() == "success":
            reply = command.result()
            with reactive.isolate():
                revision.set(revision() + 1)
            send_after_outputs("done", reply)

    @reactive.calc
    def live() -> tuple[Live, dict[str, Any]]:
        page()
        return tab.live(typed())

    @reactive.effect
    def _mark() -> None:
        send_after_outputs("marks", live()[1])

    def region(name: str, html: Callable[[], str]) -> None:
        def content() -> ui.HTML:
            return ui.HTML(html())

        content.__name__ = name  # Shiny takes an output's id from its function
        outputs(suspend_when_hidden=False)(shiny_render.ui(content))

    def main() -> str:
        page()
        return tab.main(downloads)

    for name in UPLOADS:
        receive(name)
    region("main", main)
    region("words", lambda: live()[0].words)
    region("details", lambda: live()[0].details)
    region("figure", _following(lambda: live()[0].drawing, revision))
    region("second_figure", _following(lambda: page().second_drawing(), revision))
    command("open", {})


def _following(
    wanted: Callable[[], Drawing | None], revision: Callable[[], int]
) -> Callable[[], str]:
    """A figure that catches up in the background, and skips those that are no longer wanted.

    While a field is half typed there is no drawing, and the last one stays, pale.
    """
    asked: reactive.Value[Drawing | None] = reactive.value(None)
    drawn: reactive.Value[tuple[Drawing | None, str]] = reactive.value((None, ""))

    @reactive.extended_task
    async def draw(drawing: Drawing) -> tuple[Drawing, str]:
        await asyncio.sleep(_WORDS_FIRST)
        return drawing, await asyncio.get_running_loop().run_in_executor(_DRAUGHTSMAN, drawing.html)

    @reactive.effect
    def _ask() -> None:
        drawing = wanted()
        with reactive.isolate():
            if drawing == asked():
                return
        asked.set(drawing)
        draw.cancel()
        if drawing is not None:
            draw(drawing)

    @reactive.effect
    @reactive.event(revision)
    def _clear() -> None:
        if wanted() is None:
            drawn.set((None, ""))

    @reactive.effect
    def _arrive() -> None:
        if draw.status() == "success":
            drawn.set(draw.result())

    def html() -> str:
        if draw.status() == "error":
            draw.result()  # Shiny shows the error in the figure's place
        drawing, figure = drawn()
        state = "fresh" if drawing == asked() else "stale"
        return f'<div class="{state}">{figure}</div>' if figure else ""

    return html
