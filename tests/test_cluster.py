"""`--cluster`, against the same command on one machine. The cluster is our own, on loopback."""

import os
import shutil
import sys
import zipfile

import numpy as np
import pytest
from PIL import Image

import saldl_tf

distributed = pytest.importorskip("distributed")

KILLER = """
import os, pathlib

def restore(dots):
    once = pathlib.Path(__file__).with_name("died")
    if dots.shape == (33, 33) or (dots.shape == (34, 34) and not once.exists()):
        once.touch()
        os._exit(1)
    return 1 - dots
"""


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    import dask

    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        distributed.LocalCluster(
            host="127.0.0.1",
            n_workers=2,
            threads_per_worker=1,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            local_directory=tmp_path_factory.mktemp("dask"),
            silence_logs=100,
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def on_cluster(client, tmp_path, monkeypatch):
    """The flag. The workers' directory is not that of the command."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in/deep").mkdir(parents=True)
    return "--cluster", client.scheduler.address


def tree(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_outputs_messages_report_and_resuming_are_those_of_one_machine(
    on_cluster, saldl, dots, grey, tmp_path
):
    page = Image.fromarray(dots[:128, :128] > 0)
    page.save("in/deep/a.png")
    page.save("in/book.tif", save_all=True, append_images=[Image.fromarray(grey), page])
    page.save("in/book.pdf", resolution=300)
    with zipfile.ZipFile("in/comic.cbz", "w") as archive:
        for number in (2, 1, 3):
            archive.write("in/deep/a.png", f"{number}.png")
    (tmp_path / "in/cut.png").write_bytes((tmp_path / "in/deep/a.png").read_bytes()[:300])
    (tmp_path / "in/empty.png").touch()

    def batch(*flags):
        words = "restore", "in", "-o", "out", *flags
        first = (
            saldl(*words, "--report", "page.html"),
            tree(tmp_path / "out"),
            (tmp_path / "page.html").read_text(),
        )
        (tmp_path / "out/book.tif").unlink()
        later = saldl(*words), tree(tmp_path / "out"), saldl(*words, "--fast")
        shutil.rmtree("out")
        return *first, *later

    local = batch()
    assert [local[n][2][-1] for n in (0, 3)] == [
        "4 written, 0 skipped, 2 failed",
        "1 written, 3 skipped, 2 failed",
    ]
    assert batch(*on_cluster) == local


def test_a_dead_worker_costs_nothing_and_a_file_that_kills_all_is_named(on_cluster, saldl, dots, tmp_path):
    (tmp_path / "killer.py").write_text(KILLER)
    for side in range(30, 38):
        Image.fromarray(dots[:side, :side]).save(f"in/{side}.png")
    status, _, lines = saldl("restore", "in", "-o", "out", "--model", "killer.py", *on_cluster)
    [error] = [line for line in lines if line.startswith("error")]
    assert (status, lines[-1].endswith(", 1 failed")) == (1, True)
    assert error.startswith(f"error: in{os.sep}33.png: every worker that took it died")
    sides = [side for side in range(30, 38) if side != 33]
    assert set(tree(tmp_path / "out")) == {f"{side}.png" for side in sides}
    for side in sides:
        assert np.array_equal(Image.open(f"out/{side}.png"), 255 - dots[:side, :side])


@pytest.mark.parametrize("joins_late", [False, True])
def test_a_worker_of_another_version_is_refused(
    joins_late, client, on_cluster, saldl, dots, monkeypatch, tmp_path
):
    def set_version(version):
        __import__("saldl_tf").__version__ = version

    Image.fromarray(dots).save("in/a.png")
    client.wait_for_workers(2)
    client.run(set_version, "0.0.1")
    with monkeypatch.context() as patch:
        if joins_late:  # It was not there to be asked.
            patch.setattr(distributed.Client, "run", lambda *_, **__: {})
        status, _, [line] = saldl("restore", "in", "-o", "out", *on_cluster)
    client.run(set_version, saldl_tf.__version__)
    assert (status, "has saldl-tf 0.0.1" in line, (tmp_path / "out").exists()) == (1, True, False)


def test_what_cannot_work_gets_one_line(on_cluster, saldl, dots, monkeypatch):
    Image.fromarray(dots).save("a.png")
    for flags, words in (
        (["--cluster", "nonesuch://127.0.0.1:1"], "no Dask scheduler answers"),
        (["-o", "-", *on_cluster], "not standard input or output"),
    ):
        status, _, [line] = saldl("restore", "a.png", *flags)
        assert (status, words in line) == (1, True)
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "[cluster]" in saldl("restore", "a.png", *on_cluster)[2][0]
