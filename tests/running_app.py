"""`saldl app` in a process of its own, and the calls that its page makes."""

import contextlib
import http.client
import io
import json
import os
import subprocess
import sys
import time
from urllib.parse import urlencode, urlsplit

import numpy as np
from PIL import Image

PATIENCE = 300  # Seconds. Only a failure waits so long.


@contextlib.contextmanager
def running(scratch, *arguments, start=("-m", "saldl_tf.cli.main")):
    """With its temporary files under `scratch`."""
    scratch.mkdir(exist_ok=True)
    command = [sys.executable, *start, "app", "--no-browser", *map(str, arguments)]
    environment = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield App(process)
        finally:
            process.kill()


def until(condition):
    end = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < end
        time.sleep(0.02)
    return result


class App:
    def __init__(self, process):
        self.process, self.address = process, process.stdout.readline().strip()
        parts = urlsplit(self.address)
        self.port, self.origin, self.token = (
            parts.port,
            f"http://{parts.netloc}",
            parts.query.partition("=")[2],
        )
        self.cookie = self.send("GET", f"/?{parts.query}")[2]["Set-Cookie"].partition(";")[0]

    def send(self, method, path, body=None, **headers):
        """Gives the status, the body and the headers."""
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, PATIENCE)) as connection:
            connection.request(method, path, body, {name.replace("_", "-"): v for name, v in headers.items()})
            response = connection.getresponse()
            return response.status, response.read(), response.headers

    def attempt(self, method, path, body=None):
        body = json.dumps(body) if isinstance(body, dict) else body
        return self.send(method, f"/api/{path}", body, Cookie=self.cookie, Origin=self.origin)[:2]

    def call(self, method, path, body=None):
        status, answer = self.attempt(method, path, body)
        assert status == 200, answer
        return json.loads(answer)

    def files(self):
        return until(lambda: (listed := self.call("GET", "files"))["opening"] is False and listed)["files"]

    def upload(self, path, name=None):
        answer = self.call("POST", f"files?{urlencode({'name': name or path.name})}", path.read_bytes())
        return answer["files"][-1]

    def attempt_edit(self, picture, do, **fields):
        revision = self.call("GET", f"pictures/{picture}")["revision"]
        body = {"revision": revision, "correction": do and {"do": do, **fields}}
        return self.attempt("POST", f"pictures/{picture}/edit", body)

    def edit(self, picture, do, **fields):
        status, answer = self.attempt_edit(picture, do, **fields)
        assert status == 200, answer
        return json.loads(answer)

    def view(self, picture, side, size=None):
        """`[H, W, 3]`: the whole picture, put together from its tiles."""
        found, step = self.call("GET", f"pictures/{picture}"), 200
        across, down = size or (found["width"], found["height"])

        def tile(left, top):
            place = {
                "left": left,
                "top": top,
                "width": min(step, across - left),
                "height": min(step, down - top),
            }
            query = urlencode(place | {"across": across, "down": down, "revision": found["revision"]})
            status, data = self.attempt("GET", f"pictures/{picture}/{side}?{query}")
            assert status == 200, data
            return np.array(Image.open(io.BytesIO(data)).convert("RGB"))

        return np.vstack(
            [np.hstack([tile(x, y) for x in range(0, across, step)]) for y in range(0, down, step)]
        )

    def ended(self):
        return until(lambda: (job := self.call("GET", "saving"))["state"] != "running" and job)

    def save(self, folder, **wish):
        """Gives the file that a browser would download, and the job's last status."""
        self.call("POST", "saving", wish)
        job = self.ended()
        assert job["state"] == "done", job
        (path := folder / job["name"]).write_bytes(self.attempt("GET", "saving/result")[1])
        return path, job
