"""Comic books and ZIPs of pages."""

import io
import json
import struct
import subprocess
import zipfile
import zlib

import numpy as np
import pytest
from conftest import needs, pixels_of
from PIL import Image

import saldl_tf
from saldl_tf.files.formats import archive


def encoded(pixels, name="PNG"):
    Image.fromarray(pixels).save(buffer := io.BytesIO(), name)
    return buffer.getvalue()


def zipped(path, entries, method=zipfile.ZIP_DEFLATED, comment=b""):
    with zipfile.ZipFile(path, "w", method) as file:
        file.comment = comment
        for name, data in entries.items():
            file.writestr(name, data)
    return path


def unzipped(path):
    with zipfile.ZipFile(path) as file:
        return {entry.filename: file.read(entry) for entry in file.infolist()}


@pytest.fixture(scope="module")
def small(dots):
    return np.ascontiguousarray(dots[:128, :128])


@pytest.fixture
def entries(small, grey):
    return {
        "book/": b"",
        "book/p10.bmp": encoded(small, "BMP"),
        "book/p2.png": encoded(small),
        "book/p1.jpg": encoded(grey, "JPEG"),
        "ComicInfo.xml": b"<ComicInfo/>",
        "__MACOSX/book/._p2.png": b"a resource fork",
    }


@needs("unzip")
@pytest.mark.parametrize(("suffix", "comment"), [(".cbz", b'{"ComicBookInfo/1.0": {}}'), (".zip", b"")])
def test_order_stems_and_other_entries_are_kept(suffix, comment, entries, small, saldl, tmp_path):
    source = zipped(tmp_path / f"in{suffix}", entries, comment=comment)
    status, _, lines = saldl("restore", tmp_path, "--fast")
    assert (status, "pages 2-3: floyd" in lines[0], "page 1: no halftone" in lines[0]) == (0, True, True)
    result = unzipped(target := source.with_stem("in-restored"))
    assert list(result) == [name.replace(".bmp", ".png") for name in entries]
    for name in ("book/p10.png", "book/p2.png"):
        assert np.array_equal(pixels_of(io.BytesIO(result.pop(name))), saldl_tf.restore(small, fast=True))
    assert result.items() <= entries.items()
    assert not subprocess.run(["unzip", "-tq", target], capture_output=True, check=True).stderr
    assert not comment or zipfile.ZipFile(target).comment == comment
    assert "done already" in saldl("restore", tmp_path, "--fast")[2][-1]


def test_pages_count_as_a_reader_shows_them_and_a_format_is_kept(entries, saldl, tmp_path):
    source = zipped(tmp_path / "in.cbz", entries)
    assert saldl("restore", source, "--fast", "--pages", 3, "--format", "same")[0] == 0
    result = unzipped(tmp_path / "in-restored.cbz")
    assert [name for name in entries if result[name] != entries[name]] == ["book/p10.bmp"]
    assert result["book/p10.bmp"].startswith(b"BM")


def test_a_plan_gives_the_same_archive(entries, saldl, tmp_path):
    source = zipped(tmp_path / "in.cbz", entries)
    (tmp_path / "plan.json").write_text(plan := saldl("inspect", source, "--json")[1])
    assert {page["page"]: page["entry"][5:] for page in json.loads(plan)} == {
        1: "p1.jpg",
        2: "p2.png",
        3: "p10.bmp",
    }
    saldl("restore", source, "--fast", "-o", tmp_path / "a.cbz")
    saldl("restore", source, "--fast", "-o", tmp_path / "b.cbz", "--plan", tmp_path / "plan.json")
    for one, other in zip(*(unzipped(tmp_path / name).values() for name in ("a.cbz", "b.cbz")), strict=True):
        assert one.partition(b"saLD")[0] == other.partition(b"saLD")[0]


def test_an_archive_with_no_halftone_is_copied(grey, saldl, tmp_path):
    source = zipped(tmp_path / "in.cbz", {"1.png": encoded(grey)})
    assert "not written" in saldl("restore", source, "--changed-only")[2][0]
    assert list(tmp_path.iterdir()) == [source]
    saldl("restore", source)
    assert (tmp_path / "in-restored.cbz").read_bytes().startswith(source.read_bytes()[:-2])


def test_a_unicode_name_in_an_extra_field_is_kept(small, saldl, tmp_path):
    field = b"\1" + struct.pack("<L", zlib.crc32(b"__.png")) + "漫画.png".encode()
    entry = zipfile.ZipInfo("__.png")
    entry.extra = struct.pack("<HH", 0x7075, len(field)) + field
    assert saldl("restore", zipped(tmp_path / "in.zip", {entry: encoded(small)}), "--fast")[0] == 0
    assert list(unzipped(tmp_path / "in-restored.zip")) == ["漫画.png"]


def test_names_stay_inside_keep_their_bytes_and_never_clash(small, saldl, tmp_path):
    (folder := tmp_path / "deep/in").mkdir(parents=True)
    names = ["../up.png", f"{tmp_path}/absolute.png", "XXXX.png", "é.png", "a.bmp", "A.png"]
    source = zipped(folder / "in.zip", {name: encoded(small) for name in names})
    source.write_bytes(source.read_bytes().replace(b"XXXX", japanese := "漫画".encode("shift-jis")))
    assert saldl("restore", source, "--fast")[0] == 0
    assert {path.name for path in tmp_path.rglob("*.*")} == {"in.zip", "in-restored.zip"}
    assert (folder / "in-restored.zip").read_bytes().count(japanese + b".png") == 2
    assert list(unzipped(folder / "in-restored.zip"))[3:] == ["é.png", "a-bmp.png", "A.png"]


def test_a_damaged_page_is_named_and_kept(small, saldl, tmp_path):
    source = zipped(tmp_path / "in.cbz", {"1.png": encoded(small)[:300], "2.png": encoded(small)})
    assert "page 1 (1.png) is left as it was" in saldl("restore", source, "--fast")[2][1]
    assert unzipped(tmp_path / "in-restored.cbz")["1.png"] == encoded(small)[:300]


def patched(path, offset, data):
    """Changes the first entry in the archive's table."""
    whole = bytearray(path.read_bytes())
    start = whole.index(b"PK\1\2") + offset
    whole[start : start + len(data)] = data
    path.write_bytes(whole)


REFUSED = {
    "another archive, inner.CBZ": lambda path, page: zipped(path, {"1.png": page, "inner.CBZ": b""}),
    "another archive, 1.png": lambda path, page: zipped(
        path, {"1.png": zipped(path, {"a": b""}).read_bytes()}
    ),
    "limit of 2 GB": lambda path, page: patched(
        zipped(path, {"1.png": page}), 24, struct.pack("<I", 2**32 - 9)
    ),
    "unpacks to": lambda path, page: patched(
        zipped(path, {"1.png": page}), 24, struct.pack("<I", 19 * 10**8)
    ),
    "limit of 3 entries": lambda path, page: zipped(path, {f"{n}.png": b"" for n in range(4)}),
    "locked": lambda path, page: patched(zipped(path, {"1.png": page}), 8, b"\1"),
    "1.png is damaged": lambda path, page: patched(zipped(path, {"1.png": page}), 16, bytes(4)),
    "bzip2": lambda path, page: zipped(path, {"1.png": page}, zipfile.ZIP_BZIP2),
    "holds no images": lambda path, page: zipped(path, {"notes.txt": b""}),
    "cannot be decoded": lambda path, page: path.write_bytes(
        zipped(path, {"1.png": page}).read_bytes()[:-99]
    ),
}


@pytest.mark.parametrize("words", REFUSED)
def test_what_is_refused(words, small, saldl, tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "MAX_ENTRIES", 3)
    REFUSED[words](source := tmp_path / "in.cbz", encoded(small))
    status, _, [line] = saldl("restore", source)
    assert (status, words in line, list(tmp_path.iterdir())) == (1, True, [source])
