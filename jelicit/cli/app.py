"""`jelicit app`: the facilitator's workshop."""

import gc
import importlib.util
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from jelicit._core.errors import JelicitError
from jelicit.cli._options import Flag
from jelicit.cli._output import tell
from jelicit.cli._process import computing


def app(
    *,
    port: int = 8765,
    records: Path = Path("jelicit-records"),
    host: str = "127.0.0.1",
    open_browser: Annotated[Flag, Parameter(name="--open")] = False,
) -> None:
    """Run a recorded elicitation in the browser.

    Parameters
    ----------
    port
        The port to listen on; 0 takes any free one.
    records
        The folder in which every step is saved.
    host
        The address to listen on. Beyond loopback, visitors need the key in the printed address.
    open_browser
        Open the page in your browser.
    """
    if importlib.util.find_spec("shiny") is None:
        raise JelicitError("The workshop needs Shiny; install jelicit with its extra `app`.")

    def announce(address: str) -> None:
        print(address, flush=True)
        tell(f"Open that address. Records go to {records.resolve()}. Ctrl-C stops the server.")
        if open_browser:
            import webbrowser

            webbrowser.open(address)

    # Each step is on disk before the page shows it, so Ctrl-C need not wait for anything.
    with computing():
        from jelicit.app import serve

        gc.freeze()  # a full collection over the imported libraries would delay a keystroke
        serve(records, port, host, announce)
