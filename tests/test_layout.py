"""Imports run one way."""

import ast
import graphlib
import re

import pytest
from conftest import ROOT

MAY_IMPORT = {
    "pipelines": "",
    "saldl_tf/files": "files runtime",
    "saldl_tf/batch": "batch files runtime",
    "saldl_tf/halftoning": "halftoning",
    "saldl_tf/models": "models",
    "saldl_tf/classical": "classical",
    "saldl_tf/runtime": "runtime classical",
    "saldl_tf/detection": "detection runtime files halftoning",
    "saldl_tf/restoring": "restoring detection runtime files halftoning",
    "saldl_tf/synthesis": "synthesis restoring detection files halftoning",
    "saldl_tf/evaluation": "evaluation runtime restoring detection files halftoning classical",
    "saldl_tf/app": "app batch evaluation restoring detection runtime files",
    "saldl_tf/training": "training evaluation synthesis detection runtime files models",
}


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_run_one_way(package):
    source = "".join(path.read_text() for path in (ROOT / package).rglob("*.py"))
    assert set(re.findall(r"(?:from|import) saldl_tf\.(\w+)", source)) <= {
        "errors",
        *MAY_IMPORT[package].split(),
    }


@pytest.mark.parametrize(
    "package", ["app", "files", "batch", "cli", "runtime", "detection", "restoring", "synthesis"]
)
def test_no_circle_inside_a_folder(package):
    graph = {}
    for path in (ROOT / "saldl_tf" / package).rglob("*.py"):
        imports = [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.ImportFrom)]
        name = ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
        graph[name] = {
            n for each in imports for a in each.names for n in (each.module, f"{each.module}.{a.name}")
        }
    graphlib.TopologicalSorter(graph).prepare()


@pytest.mark.parametrize("package", ["app", "files", "batch", "detection", "restoring"])
def test_the_library_reads_no_flags_and_prints_nothing(package):
    source = "".join(path.read_text() for path in (ROOT / "saldl_tf" / package).rglob("*.py"))
    assert not re.findall(r"argparse|(?<![\w.])print\(|sys\.std", source)
