"""Sharing the cores among files, pages and tiles."""

import threading
import time
import zipfile

import numpy as np
import pytest
from conftest import pixels_of
from PIL import Image

import saldl_tf
from saldl_tf.files.formats.png import writer
from saldl_tf.runtime import cores
from saldl_tf.runtime.catalogue import WEIGHTS


@pytest.fixture
def many_cores(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(cores, "CORES", 200)
        cores.limit(None)
        yield
    cores.limit(None)


@pytest.mark.parametrize(("jobs", "most"), [(1, 1), (3, 3), (None, 32)])
def test_nested_work_keeps_its_order_and_its_limit(jobs, most, many_cores):
    cores.limit(jobs)
    lock, busy, counts = threading.Lock(), set(), []

    def tile(number):
        with lock:
            busy.add(number)
            counts.append(len(busy))
        time.sleep(0.002)
        with lock:
            busy.remove(number)
        return number

    def file(first):
        pages = (range(start, start + 10) for start in range(first, first + 30, 10))
        return [result for _, result in cores.overlapped(lambda page: cores.share(tile, page), pages)]

    assert np.ravel(cores.share(file, range(0, 240, 30))).tolist() == list(range(240))
    assert min(most, 2) <= max(counts) <= most


def test_a_page_is_changed_while_the_last_is_written(many_cores):
    second_began = threading.Event()
    pages = cores.overlapped(lambda number: number and second_began.set(), range(2))
    next(pages)
    assert second_began.wait(60)


def test_the_first_error_ends_the_work():
    with pytest.raises(ZeroDivisionError):
        cores.share(lambda number: 1 / number, range(-5, 100))


def test_books_are_the_same_on_one_core_and_on_many(many_cores, saldl, dots, grey, tmp_path):
    (folder := tmp_path / "in").mkdir()
    first, *rest = pages = [
        Image.fromarray(page[n : n + 128, :128]) for n in (0, 50) for page in (grey, dots)
    ]
    first.save(folder / "book.tif", save_all=True, append_images=rest)
    pages[1].convert("1").save(folder / "book.pdf", save_all=True, append_images=[pages[3].convert("1")] * 2)
    with zipfile.ZipFile(folder / "comic.cbz", "w") as archive:
        for number, page in enumerate(pages * 2):
            with archive.open(f"{9 - number}.png", "w") as entry:
                page.save(entry, "PNG")
    results = []
    for jobs in (1, 8):
        said = saldl("restore", folder, "-o", tmp_path / "out", "--overwrite", "--fast", "--jobs", jobs)
        results.append((said, {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()}))
    assert results[0] == results[1]
    assert "".join(said[2]).count("restored with fs-fast") == 3


@pytest.mark.parametrize("name", ["colour", "dots"])
def test_a_png_that_is_deflated_in_bands(name, request, saldl, monkeypatch, tmp_path):
    import imagecodecs

    Image.fromarray(picture := request.getfixturevalue(name)).save(tmp_path / "a.bmp")
    monkeypatch.setattr(writer, "_WHOLE_BYTES", 0)
    monkeypatch.setattr(writer, "_BAND_BYTES", 10_000)
    saldl("halftone", tmp_path / "a.bmp", "-o", tmp_path / "a.png", "--method", "bayer")
    wanted = saldl_tf.halftone(picture, "bayer")
    assert np.array_equal(pixels_of(tmp_path / "a.png", "RGB" if name == "colour" else "L"), wanted)
    assert np.array_equal(
        imagecodecs.png_decode((tmp_path / "a.png").read_bytes()), wanted
    )  # It checks the sum.


def test_16_bits_keep_floats(saldl, dots, tmp_path):
    import onnxruntime

    Image.fromarray(part := dots[:96, :96]).save(tmp_path / "a.png")
    saldl("restore", tmp_path / "a.png", "-o", tmp_path / "b.png", "--depth", 16, "--model", "fs-best")
    session = onnxruntime.InferenceSession(WEIGHTS / "fs-best/model.onnx")
    exact = (
        session.run(["output"], {"halftone": part[None, ..., None] / np.float32(255)})[0].squeeze().clip(0, 1)
    )
    assert abs(pixels_of(tmp_path / "b.png") / 65535 - exact).max() < 1e-4
    assert 0.6 < abs(saldl_tf.restore(part, "fs-best") - 255 * exact).max() < 20
