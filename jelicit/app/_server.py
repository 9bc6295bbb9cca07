"""The web server: which page an address means, and where the server listens."""

import secrets
import socket
import tempfile
from collections.abc import Callable
from pathlib import Path

import uvicorn
from shiny import App, Inputs, Outputs, Session, ui
from starlette.types import ASGIApp

from jelicit._core.errors import JelicitError
from jelicit._core.storage import StrPath
from jelicit.app._folder import Folder
from jelicit.app._guard import Guard, is_loopback
from jelicit.app._page import AppPage, render
from jelicit.app._panels import PanelsPage
from jelicit.app._proportions import ProportionsPage
from jelicit.app._pseudo_data import PseudoDataPage
from jelicit.app._start import NewProportionsPage, NewPseudoDataPage
from jelicit.app._wiring import connect
from jelicit.session import Session as Recorded
from jelicit.session import open_record


def create_app(records: StrPath, key: str | None = None) -> ASGIApp:
    """The workshop as an ASGI application.

    Parameters
    ----------
    records : path
        The folder of records, which is created if need be.
    key : str, optional
        A secret that visitors must give once, as ``?key=...``. Without one, the workshop answers
        only when it is addressed as localhost or by a loopback address.
    """
    folder = Folder(records)

    def server(inputs: Inputs, outputs: Outputs, session: Session) -> None:
        connect(lambda query: _page(folder, query), inputs, outputs, session)

    static = Path(__file__).with_name("static")
    shell = ui.page_html(str(render("shell.html")))
    app = App(shell, server, static_assets={"/static": static})
    return Guard(app, key, shell.render()["html"])


def _page(folder: Folder, query: dict[str, str]) -> AppPage:
    if "record" in query:
        record = open_record(folder.find(query["record"]))
        return ProportionsPage(record) if isinstance(record, Recorded) else PseudoDataPage(record)
    if query.get("page") == "panels":
        return PanelsPage()
    return (NewPseudoDataPage if query.get("page") == "pseudo-data" else NewProportionsPage)(folder)


def serve(
    records: StrPath,
    port: int = 8765,
    host: str = "127.0.0.1",
    announce: Callable[[str], object] = print,
) -> None:
    """Serve the workshop until interrupted, in a process of its own.

    `announce` is given the address. Beyond loopback, that address holds a new secret key.
    """
    key = None if is_loopback(host) else secrets.token_urlsafe(24)
    with _listen(host, port) as listener:
        app = create_app(records, key)
        # Shiny holds uploads in temporary files, which should stay with the records.
        tempfile.tempdir = str(Folder(records).scratch())
        name = socket.gethostname() if host in ("0.0.0.0", "::") else host
        name = f"[{name}]" if ":" in name else name
        announce(f"http://{name}:{listener.getsockname()[1]}/{f'?key={key}' if key else ''}")
        config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=2)
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise JelicitError(f"There is no port {port}; give 1 to 65535, or 0 for any free one.")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise JelicitError(
            f"Cannot listen on {host}, port {port}: {error.strerror}; "
            "give another --port or --host."
        ) from None
    # Small messages would otherwise wait some 40 ms for the last one to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
