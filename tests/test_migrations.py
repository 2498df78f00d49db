"""Cards of format 1, and runs of models that have since changed their names."""

import json
import shutil

import numpy as np
import pytest

import saldl_tf
from saldl_tf import export, train
from saldl_tf.runtime.card import Card
from saldl_tf.runtime.catalogue import WEIGHTS

HALFTONES = {"dither": {"method": "bayer"}, "palette": {"levels": 4}, "print": {"method": "print"}}


@pytest.mark.filterwarnings("ignore::saldl_tf.ModelFitWarning")
@pytest.mark.parametrize("name", ["saldl", "unet", "dither", "palette", "print", "print-fine", "recogniser"])
def test_a_card_of_format_1_shows_what_its_model_restores(name, grey, tmp_path):
    old = shutil.copytree(WEIGHTS / name, tmp_path / "export")
    fields = json.loads((old / "card.json").read_text()) | {"format_version": 1}
    del fields["restores"], fields["pure_reach"]
    (old / "card.json").write_text(json.dumps(fields))
    purposes = {
        "saldl": "floyd-steinberg",
        "unet": "floyd-steinberg",
        "print-fine": "print",
        "recogniser": None,
    }
    assert Card.load(old).restores == purposes.get(name, name)
    if name != "recogniser":
        dots = saldl_tf.halftone(grey[:128, :128], **HALFTONES.get(Card.load(old).restores, {}))
        assert np.array_equal(saldl_tf.restore(dots, old), saldl_tf.restore(dots, name))


def test_a_run_of_dither_trial_exports_as_dither(pictures, dots, tmp_path):
    assert (
        train.main(["--images", str(pictures), "--output", str(tmp_path), "--model=dither", "--preset=smoke"])
        == 0
    )
    expected = saldl_tf.restore(dots, tmp_path)
    recipe = tmp_path / "recipe.json"
    recipe.write_text(recipe.read_text().replace('"dither"', '"dither-trial"'))
    shutil.rmtree(tmp_path / "export")
    assert export.main([str(tmp_path)]) == 0
    assert np.array_equal(saldl_tf.restore(dots, tmp_path), expected)
