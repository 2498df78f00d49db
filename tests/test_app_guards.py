"""The app answers only its own page, and leaves nothing behind."""

import signal
import socket
import subprocess

import pytest
from conftest import needs
from PIL import Image
from running_app import running, until


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("scratch")


@pytest.fixture(scope="module")
def app(scratch):
    with running(scratch) as app:
        yield app


@pytest.fixture
def picture(grey, tmp_path):
    Image.fromarray(grey).save(path := tmp_path / "a.png")
    return path


@needs("ss")
def test_it_listens_on_loopback_alone(app):
    listening = subprocess.check_output(["ss", "-Hltnp"], text=True).splitlines()
    own = [line.split()[3] for line in listening if f"pid={app.process.pid}," in line]
    assert own == [f"127.0.0.1:{app.port}"]


@pytest.mark.parametrize("path", ["/", "/static/main.js", "/api/files"])
def test_it_needs_the_token_or_its_cookie(app, path):
    assert app.send("GET", path)[0] == 403
    assert app.send("GET", f"{path}?token=%C3%A9{app.token[1:]}")[0] == 403
    assert app.send("GET", path, Cookie=app.cookie + "x")[0] == 403
    assert app.send("GET", path, Cookie=app.cookie)[0] == 200
    status, _, headers = app.send("GET", f"{path}?token={app.token}")
    assert status == 200 and {"HttpOnly", "SameSite=Strict"} <= set(headers["Set-Cookie"].split("; "))
    assert "default-src 'self'" in headers["Content-Security-Policy"]


@pytest.mark.parametrize(
    "header",
    [
        {"Host": "scans.example:{port}"},
        {"Host": "127.0.0.1"},
        {"Origin": "http://scans.example:{port}"},
        {"Origin": "http://127.0.0.1"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "same-site"},
    ],
)
def test_another_host_or_origin_is_refused(app, header, picture):
    before, header = app.files(), {name: value.format(port=app.port) for name, value in header.items()}
    assert (
        app.send("POST", "/api/files?name=a.png", picture.read_bytes(), Cookie=app.cookie, **header)[0] == 403
    )
    assert app.files() == before


@pytest.mark.parametrize(
    "path",
    [
        "/static/../routes.py",
        "/static/..%2Froutes.py",
        "/static/",
        "/api/pictures/999/size",
        "/api/pictures/-1",
    ],
)
def test_it_serves_only_what_it_was_given(app, path):
    assert app.send("GET", path, Cookie=app.cookie)[0] == 404


@pytest.mark.parametrize(
    ("name", "listed"),
    [("../../a.png", "_/_/a.png"), ("/a\\b\0.png", "_/a_b_.png"), ("é" * 300 + ".png", "é" * 100 + ".png")],
)
def test_an_uploads_name_leads_nowhere(app, scratch, picture, name, listed):
    before = set(scratch.rglob("*.png"))
    file = app.upload(picture, name)
    [stored] = set(scratch.rglob("*.png")) - before
    assert (file["name"], file["error"], len(stored.relative_to(scratch).parts)) == (listed, None, 3)


def test_a_large_upload_is_refused_before_it_is_sent(app):
    status, text, _ = app.send(
        "POST", "/api/files?name=a.tif", Cookie=app.cookie, Content_Length=2 * 10**9 + 1
    )
    assert (status, b"over 2 GB" in text) == (413, True)


def test_an_upload_that_breaks_off_leaves_nothing(app, scratch):
    head = f"POST /api/files?name=half.tif&token={app.token} HTTP/1.1\r\nHost: 127.0.0.1:{app.port}\r\n"
    with socket.create_connection(("127.0.0.1", app.port)) as connection:
        connection.sendall(f"{head}Content-Length: 1000\r\n\r\nII*".encode())
        [half] = until(lambda: list(scratch.rglob("half.tif")))
    until(lambda: not half.parent.exists())
    assert "half.tif" not in [file["name"] for file in app.files()]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_temporary_files_go_when_it_stops_in_the_middle_of_saving(ending, dots, tmp_path):
    page = Image.fromarray(dots > 0)
    page.save(tmp_path / "long.tif", save_all=True, append_images=[page] * 200)
    with running(scratch := tmp_path / "scratch") as app:
        app.upload(tmp_path / "long.tif")
        app.call("POST", "saving", {})
        until(lambda: app.call("GET", "saving")["share"])
        assert list(scratch.glob("saldl-app-*/*/long.tif"))
        app.process.send_signal(ending)
        assert app.process.wait() == 0
    assert not list(scratch.glob("saldl-app-*"))


def test_bad_flags_get_one_line(app, saldl, tmp_path):
    for flags, words in [
        (["--port", app.port], f"port {app.port} cannot be used"),
        (["--port", 70_000], "expected 0 to 65535"),
        ([tmp_path / "absent.png"], "absent.png: No such file"),
    ]:
        status, out, [line] = saldl("app", "--no-browser", *flags)
        assert status and not out and words in line
