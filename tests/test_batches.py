"""Folders, pipes, and losing nothing."""

import contextlib
import errno
import io
import os
import pty
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from conftest import pixels_of
from PIL import Image

import saldl_tf
from saldl_tf.batch import executor
from saldl_tf.batch.work import Files, Work
from saldl_tf.files.atomic import atomic_write

COMMAND = [sys.executable, "-m", "saldl_tf.cli.main"]


@pytest.fixture
def archive(dots, tmp_path):
    (tmp_path / "in/deep").mkdir(parents=True)
    for index, name in enumerate(["a.png", "b.TIF", "deep/a.png"]):
        Image.fromarray(dots[40 * index :][:96, :96]).save(tmp_path / "in" / name)
    (tmp_path / "in/notes.txt").write_text("not a picture")
    (tmp_path / "in/._a.png").write_text("a resource fork")
    return tmp_path / "in"


def tree(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_tree_is_mirrored_and_the_same_command_resumes(archive, saldl, tmp_path):
    assert saldl("restore", archive, "-o", tmp_path / "out")[0] == 0
    done = tree(tmp_path / "out")
    assert set(done) == {"a.png", "b.tif", "deep/a.png"}
    (tmp_path / "out/b.tif").unlink()
    status, out, lines = saldl("restore", archive, "-o", tmp_path / "out")
    assert (status, out, lines[-1]) == (0, "", "1 written, 2 skipped, 0 failed")
    assert tree(tmp_path / "out") == done


@pytest.mark.parametrize("inside", [False, True])
def test_outputs_are_never_taken_as_inputs(inside, archive, saldl):
    flags = ["-o", archive / "out"] if inside else []
    saldl("restore", archive, *flags)
    once = tree(archive)
    assert ("out/deep/a.png" if inside else "deep/a-restored.png") in once
    assert saldl("restore", archive, *flags)[0] == saldl("restore", *archive.glob("a*.png"), *flags)[0] == 0
    assert tree(archive) == once


def test_what_halftone_wrote_is_restored(grey, saldl, tmp_path):
    Image.fromarray(grey).save(tmp_path / "photo.png")
    saldl("halftone", tmp_path / "photo.png", "-o", tmp_path / "dots", "--method", "bayer")
    assert np.array_equal(pixels_of(tmp_path / "dots/photo.png"), saldl_tf.halftone(grey, "bayer") > 0)
    assert saldl("restore", tmp_path / "dots")[2][0].endswith("restored with dither")


def test_other_settings_or_a_changed_input_are_not_passed_off_as_done(archive, saldl, dots):
    source, target = archive / "a.png", archive / "a-restored.png"
    saldl("restore", source)
    first = target.read_bytes()
    for flags in (["--fast"], ["--model", "gaussian"], ["--depth", 16], ["--tone", "linear"]):
        status, _, [line] = saldl("restore", source, *flags)
        assert (status, "with other settings" in line) == (1, True)
    Image.fromarray(dots[:80, :80]).save(source)
    assert "from another input" in saldl("restore", source)[2][0]
    assert target.read_bytes() == first
    assert saldl("restore", source, "--overwrite")[0] == 0
    assert pixels_of(target).shape == (80, 80)


def test_an_input_is_never_overwritten(archive, saldl, tmp_path):
    (tmp_path / "link.png").symlink_to(archive / "a.png")
    before = tree(archive)
    for source, target in (
        (archive / "a.png", archive / "a.png"),
        (archive / "a.png", tmp_path / "link.png"),
    ):
        assert saldl("restore", source, "-o", target, "--overwrite")[0] == 1
    assert saldl("restore", archive / "deep", "-o", archive / "deep", "--overwrite")[0] == 1
    assert tree(archive) == before


def test_equal_stems_get_the_same_distinct_outputs_in_any_order(archive, saldl, dots, tmp_path):
    Image.fromarray(dots[:50, :50]).save(archive / "A.bmp")
    inputs = [archive / "a.png", archive / "A.bmp", archive / "deep/a.png"]
    saldl("restore", *inputs, "-o", tmp_path / "one")
    saldl("restore", *inputs[::-1], "-o", tmp_path / "two")
    assert tree(tmp_path / "one") == tree(tmp_path / "two")
    assert len({name.lower() for name in tree(tmp_path / "one")}) == 3


def test_bad_files_are_named_and_the_rest_goes_on(archive, saldl, tmp_path):
    (archive / "cut.png").write_bytes((archive / "a.png").read_bytes()[:300])
    (archive / "empty\n\x1b[2J.tif").touch()
    status, _, lines = saldl("restore", archive, tmp_path / "absent.png", "-o", tmp_path / "out")
    errors = [line for line in lines if line.startswith("error")]
    assert (status, len(lines), len(tree(tmp_path / "out"))) == (1, 7, 3)
    for line, words in zip(
        errors,
        ["cut.png: cannot be decoded", r"empty\n\x1b[2J.tif: is not a picture", "absent.png: No such file"],
        strict=True,
    ):
        assert words in line


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--model", "nonesuch"], "unknown model 'nonesuch'"),
        (["--model", "recogniser"], "does not restore"),
        (["--depth", "12"], "--depth"),
        (["-o", "one.png"], "need a folder"),
        (["--report", "a.png"], ".html"),
    ],
)
def test_bad_flags_get_one_line(flags, words, archive, saldl, monkeypatch):
    monkeypatch.chdir(archive)
    before = tree(archive)
    status, _, [line] = saldl("restore", ".", *flags)
    assert (status > 0, words in line, tree(archive)) == (True, True, before)


def test_standard_input_to_standard_output(archive):
    result = subprocess.run(
        [*COMMAND, "restore", "-"], input=(archive / "a.png").read_bytes(), capture_output=True, check=True
    )
    assert np.array_equal(
        pixels_of(io.BytesIO(result.stdout)), saldl_tf.restore(pixels_of(archive / "a.png"))
    )


def test_a_terminal_gets_a_bar_with_the_time_left(archive):
    master, slave = pty.openpty()
    subprocess.run(
        [*COMMAND, "restore", archive], stderr=slave, env=os.environ | {"TERM": "xterm"}, check=True
    )
    shown = os.read(master, 2**16).decode(errors="replace")
    os.close(master), os.close(slave)
    assert "%" in shown
    assert "-:--:--" in shown or "0:00:0" in shown


def test_a_full_disk_leaves_the_old_output(archive, saldl, monkeypatch):
    saldl("restore", archive / "a.png")
    before = tree(archive)

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    status, _, [line] = saldl("restore", archive / "a.png", "--overwrite", "--fast")
    assert (status, "No space left" in line, tree(archive)) == (1, True, before)


def test_the_slower_of_two_jobs_does_not_replace_the_faster(tmp_path):
    with pytest.raises(FileExistsError), atomic_write(tmp_path / "out", overwrite=False) as file:
        file.write(b"slow")
        (tmp_path / "out").write_bytes(b"fast")
    assert tree(tmp_path) == {"out": b"fast"}


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interruption_leaves_no_part_of_a_picture(how, dots, tmp_path):
    Image.fromarray(np.tile(dots > 0, (24, 24))).save(tmp_path / "page.png")
    process = subprocess.Popen(
        [*COMMAND, "restore", tmp_path / "page.png", "--model", "fs-best"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not list(tmp_path.glob(".*")) and process.poll() is None:
        time.sleep(0.01)
    time.sleep(0.5)
    process.send_signal(how)
    errors = process.communicate()[1]
    left = [name for name in tree(tmp_path) if how != signal.SIGKILL or not name.startswith(".")]
    assert (left, errors) == (["page.png"], b"" if how == signal.SIGKILL else b"interrupted\n")


def test_a_resumed_batch_reports_every_file(archive, saldl, tmp_path):
    saldl("restore", archive / "a.png")
    saldl("restore", archive, "--report", tmp_path / "page.html")
    assert (tmp_path / "page.html").read_text().count('alt="after"') == 3


def test_linked_folders_are_followed_once(archive, saldl, tmp_path):
    (archive / "deep/up").symlink_to(archive)
    (tmp_path / "links").mkdir()
    (tmp_path / "links/one").symlink_to(archive)
    saldl("restore", tmp_path / "links", "-o", tmp_path / "out")
    assert set(tree(tmp_path / "out")) == {"one/a.png", "one/b.tif", "one/deep/a.png"}


def test_standard_input_is_not_overwritten(archive):
    before = tree(archive)
    with (archive / "a.png").open("rb") as file:
        result = subprocess.run([*COMMAND, "restore", "-", "-o", file.name, "--overwrite"], stdin=file)
    assert (result.returncode, tree(archive)) == (1, before)


class Listener(list):
    finished, passed_over = list.append, list.extend

    def progress(self, pixels):
        return contextlib.nullcontext(lambda done: None)


def test_a_batch_is_a_library_call_that_prints_nothing(archive, capfd):
    work = Work(
        "invert", "-inverted", "0" * 16, lambda *_: lambda page: (page.with_pixels(~page.pixels), "inverted")
    )
    (archive / "empty.png").touch()
    heard = Listener()
    assert executor.run(work, Files([archive]), heard) == {"written": 3, "failed": 1}
    assert (heard[0].target, heard[0].done) == (archive / "a-inverted.png", ["inverted"])
    executor.run(work, Files(io.BytesIO((archive / "a.png").read_bytes()), out := io.BytesIO()), heard)
    assert out.getvalue() == heard[0].target.read_bytes()
    assert capfd.readouterr() == ("", "")
