import shutil
import socket
import threading

import pytest
import uvicorn

from jelicit.app._server import create_app


@pytest.fixture(scope="module")
def browser():
    if shutil.which("chromium") is None:
        pytest.skip("needs chromium on PATH")
    from benchmarks.browser import chromium

    with chromium() as browser:
        yield browser


@pytest.fixture
def records(tmp_path):
    return tmp_path / "records"


@pytest.fixture(scope="session")
def serve():
    """Serve applications on loopback from this process, whose compiled programs they share.

    Each of two ports serves the application last given to it. They share an event loop, because
    Shiny's lock belongs to the first loop that waits for it.
    """
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
    ports, apps = [listener.getsockname()[1] for listener in listeners], {}

    async def dispatch(scope, receive, send):
        await apps[scope["server"][1]](scope, receive, send)

    def serve(app, site=0):
        apps[ports[site]] = app
        return f"http://127.0.0.1:{ports[site]}/"

    config = uvicorn.Config(dispatch, log_config=None, lifespan="off", timeout_graceful_shutdown=1)
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=(listeners,))
    thread.start()
    yield serve
    server.should_exit = True
    thread.join()


@pytest.fixture
def address(serve, records):
    return serve(create_app(records))


@pytest.fixture
def open_tab(browser, caplog):
    """Open tabs. The test fails on a request beyond loopback, or a fault in page or server."""
    from benchmarks.browser import Tab

    tabs = []

    def open_tab(address):
        tabs.append(Tab(browser, address))
        return tabs[-1]

    yield open_tab
    for tab in tabs:
        tab.page.close()
    assert [fault for tab in tabs for fault in tab.faults] == []
    assert [line for line in caplog.get_records("call") if line.name == "jelicit"] == []
