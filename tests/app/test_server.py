"""Who may talk to the server, and where it may write."""

import http.client
import socket
from urllib.parse import urlsplit

import pytest

import jelicit as je
from jelicit.app._folder import Folder
from jelicit.app._server import create_app
from jelicit.cli import main
from jelicit.session import Session


def request(address, path="/", method="GET", **headers):
    connection = http.client.HTTPConnection(urlsplit(address).netloc)
    connection.request(method, path, headers=headers)
    response = connection.getresponse()
    connection.close()
    return response


def test_only_loopback_names_and_the_pages_own_origin_are_answered(address):
    own = urlsplit(address).netloc
    for host in (own, "localhost", "localhost:9", "[::1]:9", "[::1]"):
        assert request(address, Host=host, Origin=f"http://{host}").status == 200
    for host in ("site.test", "127.0.0.1.site.test", "localhost.site.test:80", ""):
        assert request(address, Host=host, Origin=f"http://{host}").status == 403
    for origin in ("http://site.test", "null", "http://127.0.0.1:9", f"http://{own}.site.test"):
        assert request(address, "/session/x/upload/y", "POST", Origin=origin).status == 403


def test_a_key_is_demanded_once(serve, records):
    address = serve(create_app(records, key="secret"))
    assert [request(address, path).status for path in ("/", "/?key=%C3%A9")] == [403, 403]
    cookie = request(address, "/?key=secret", Host="room.test").headers["Set-Cookie"].split(";")[0]
    assert request(address, Cookie=cookie, Host="room.test").status == 200
    assert request(address, Cookie=cookie, Origin="http://site.test").status == 403


def test_any_title_names_a_new_file_in_the_folder(records, tmp_path):
    folder = Folder(records)
    titles = ["../up", "/root", "a\\..\\b", "..", "", "", "CON", "x\0y", "名" * 300, "Same", "same"]
    for title in titles:
        folder.add(title, Session(["a", "b"], title=title).save)
    assert {path.parent for path in tmp_path.rglob("*") if path.is_file()} == {records}
    listed = folder.listing("proportions")
    assert sorted(je.load(folder.find(one.name)).context["title"] for one in listed) == sorted(
        titles
    )


def test_only_the_folders_own_files_can_be_opened(records, tmp_path):
    folder = Folder(records)
    Session(["a", "b"], tmp_path / "outside.json")
    (records / "link.json").symlink_to(tmp_path / "outside.json")
    (records / "cut.json").write_text('{"format": "jel')
    for name in ("../outside", str(tmp_path / "outside"), "link", "*"):
        with pytest.raises(je.JelicitError, match="has no record"):
            folder.find(name)
    assert [one.status for one in folder.listing("proportions")] == ["not a readable record"]


def test_a_port_in_use_or_a_bad_folder_is_one_line(capsys, tmp_path):
    (tmp_path / "file").touch()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for options, words in [
            ([f"--port={taken.getsockname()[1]}"], "another --port"),
            (["--port=70000"], "no port 70000"),
            (["--port=0", f"--records={tmp_path / 'file'}"], "writable folder"),
        ]:
            assert main(["app", *options]) == 1
            (message,) = capsys.readouterr().err.splitlines()
            assert words in message
