"""What users stored must open in every later release. Never make these files again; add a new version."""

import shutil

import numpy as np
import pytest
from conftest import ROOT
from scipy import ndimage

from saldl_tf import export
from saldl_tf.runtime.catalogue import load_model

VERSIONS = sorted((ROOT / "tests/stored").iterdir())
pytestmark = pytest.mark.parametrize("stored", VERSIONS, ids=lambda path: path.name)


def test_records(stored, backend):
    from pipelines.reader import Records

    patches = next(Records(stored / "records").batches(("halftone", "laplacian", "original"), 8, seed=0))
    expected = ndimage.laplace(patches["original"][..., 0].astype(int), axes=(1, 2))
    assert np.array_equal(patches["laplacian"][:, 1:-1, 1:-1, 0], expected[:, 1:-1, 1:-1])


def test_a_checkpoint_and_its_exports_still_agree(stored, dots, tmp_path):
    run = shutil.copytree(stored / "run", tmp_path / "run", ignore=shutil.ignore_patterns("export"))
    assert export.main([str(run)]) == 0
    import keras

    planes = {"halftone": dots[:20, :30, None] / np.float32(255)}
    then, now = (load_model(folder).run(planes, ("output",))[0] for folder in (stored / "run", run))
    model = keras.saving.load_model(stored / "run/export/model.keras")
    np.testing.assert_allclose(now, then, atol=1e-4)
    np.testing.assert_allclose(
        model({"halftone": np.stack([planes["halftone"]] * 2)})["output"][0], then, atol=1e-4
    )
