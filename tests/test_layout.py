"""Imports run one way."""

import re

import pytest
from conftest import ROOT

MAY_IMPORT = {
    "pipelines": "",
    "saldl_tf/files": "files",
    "saldl_tf/halftoning": "halftoning",
    "saldl_tf/models": "models",
    "saldl_tf/classical": "classical",
    "saldl_tf/runtime": "runtime classical",
    "saldl_tf/inference": "inference runtime files halftoning",
    "saldl_tf/synthesis": "synthesis inference files halftoning",
    "saldl_tf/evaluation": "evaluation runtime inference files halftoning classical",
    "saldl_tf/training": "training evaluation synthesis runtime files models",
}


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_run_one_way(package):
    source = "".join(path.read_text() for path in (ROOT / package).glob("*.py"))
    assert set(re.findall(r"(?:from|import) saldl_tf\.(\w+)", source)) <= {
        "errors",
        *MAY_IMPORT[package].split(),
    }
