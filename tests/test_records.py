import itertools
import json
import shutil

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import saldl_tf
from pipelines.schema import RecordError
from saldl_tf.cli.make_tfrecords import main
from saldl_tf.synthesis.examples import EXAMPLES
from saldl_tf.training.sampling import ImageSource

PLANES = ("halftone", "laplacian", "original")


def make(*arguments):
    return main([str(argument) for argument in arguments])


@pytest.fixture(scope="module")
def folder(pictures, tmp_path_factory):
    folder = tmp_path_factory.mktemp("records")
    assert make("--images", pictures, "--output", folder, "--patches", 200, "--shards", 4) == 0
    return folder


@pytest.fixture
def open_records(backend):
    from pipelines.reader import Records

    return Records


def rows(batch):
    return sorted(patch.tobytes() for patch in batch["halftone"])


def test_planes_are_made_on_the_whole_picture(grey):
    planes = EXAMPLES["papers"].make(grey, np.random.default_rng(1))
    original = planes["original"].astype(float)
    assert sorted(original.ravel()) == sorted(grey.ravel())
    assert np.array_equal(planes["halftone"], saldl_tf.halftone(planes["original"]))
    assert np.array_equal(planes["laplacian"], ndimage.laplace(original, mode="nearest"))
    np.testing.assert_allclose(
        planes["blurred"], ndimage.gaussian_filter(original, 1, mode="nearest", truncate=2), atol=1e-3
    )
    np.testing.assert_allclose(
        planes["sobel"], np.hypot(*(ndimage.sobel(original, a, mode="nearest") for a in (0, 1))), atol=1e-3
    )


def test_plain_tensorflow_reads_aligned_triples(folder, backend):
    import tensorflow as tf

    manifest = json.loads((folder / "manifest.json").read_text())
    records = list(tf.data.TFRecordDataset(sorted(map(str, folder.glob("train-*")))).as_numpy_iterator())
    assert (manifest["format_version"], manifest["counts"]["train"], len(records)) == (1, 200, 200)
    for record in records[:20]:
        feature = tf.train.Example.FromString(record).features.feature
        _, laplacian, original = (
            np.frombuffer(feature[name].bytes_list.value[0], manifest["planes"][name]["dtype"]).reshape(
                32, 32
            )
            for name in PLANES
        )
        assert np.array_equal(laplacian[1:-1, 1:-1], ndimage.laplace(original.astype(int))[1:-1, 1:-1])


@pytest.mark.parametrize(("seed", "same"), [(0, True), (1, False)])
def test_the_seed_decides_the_bytes(seed, same, folder, pictures, tmp_path):
    make("--images", pictures, "--output", tmp_path, "--patches", 200, "--shards", 4, "--seed", seed)
    assert {(tmp_path / f.name).read_bytes() == f.read_bytes() for f in folder.glob("train-*")} == {same}


def test_a_copy_of_a_picture_is_never_in_both_splits(pictures, tmp_path):
    shutil.copy(pictures / "camera.png", tmp_path / "copy.png")
    for validation in ([], [tmp_path]):
        source = ImageSource([pictures, tmp_path], validation, EXAMPLES["papers"], 32, seed=0)
        train, held_out = ({p.tobytes() for p in split.pictures} for split in (source.train, source.held_out))
        assert (len(train), len(held_out), train & held_out) == (4, 1, set())


@pytest.mark.parametrize("kind", ["records", "images"])
def test_batches_resume_anywhere_and_divide_among_workers(kind, folder, pictures, open_records):
    source = (
        open_records(folder) if kind == "records" else ImageSource([pictures], [], EXAMPLES["papers"], 96, 0)
    )
    whole = list(itertools.islice(source.batches(PLANES, 8, 3), 60))
    assert rows(whole[0]) != rows(whole[25])
    for start in (7, 25, 53):
        assert rows(next(source.batches(PLANES, 8, 3, start))) == rows(whole[start])
        halves = [next(source.batches(PLANES, 4, 3, start, worker, 2)) for worker in (0, 1)]
        assert sorted(rows(halves[0]) + rows(halves[1])) == rows(whole[start])


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-9], lambda data: data[:999] + bytes([data[999] ^ 1]) + data[1000:]]
)
def test_a_damaged_shard_is_named(damage, folder, tmp_path, open_records):
    shard = shutil.copytree(folder, tmp_path / "copy") / "train-00002-of-00004.tfrecord"
    shard.write_bytes(damage(shard.read_bytes()))
    with pytest.raises(RecordError, match=shard.name):
        list(itertools.islice(open_records(shard.parent).batches(PLANES, 8, 0), 30))


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda f: [path.unlink() for path in f.iterdir()], "holds no images"),
        (lambda f: (f / "bad.png").write_text("text"), "bad.png: is not a picture"),
        (lambda f: Image.new("L", (40, 20)).save(f / "low.png"), "low.png: is 40x20, smaller than"),
    ],
)
def test_bad_pictures_get_one_line_and_leave_nothing(spoil, words, pictures, tmp_path, capsys):
    spoil(shutil.copytree(pictures, tmp_path / "in"))
    assert make("--images", tmp_path / "in", "--output", tmp_path / "out") == 1
    [line] = capsys.readouterr().err.splitlines()
    assert words in line
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_records_are_never_overwritten(folder, pictures):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert make("--images", pictures, "--output", folder) == 1
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
