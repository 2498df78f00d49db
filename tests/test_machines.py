"""The commands on other people's machines: containers, locked-down homes, odd terminals and broken GPUs."""

import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from conftest import ROOT, needs
from PIL import Image

from saldl_tf.runtime.catalogue import WEIGHTS
from saldl_tf.runtime.model import _warn_once, onnx_model

SALDL = [sys.executable, "-m", "saldl_tf.cli.main"]
GPU, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"


def alone(script, *command, home, cwd):
    """Runs a shell script and then a command, with mounts of their own, no network and a bare environment.

    Libraries keep their telemetry quiet where a variable such as CI is set.
    """
    unshare = ["unshare", "--mount", "--net"]
    if not shutil.which("unshare") or subprocess.run([*unshare, "true"]).returncode:
        pytest.skip("needs the right to make namespaces")
    environment = {"PATH": os.environ["PATH"], "HOME": str(home), "PYTHONPATH": str(ROOT)}
    words = [*unshare, "sh", "-ec", f'{script}\nexec "$@"', "sh", *command]
    result = subprocess.run(words, env=environment, cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result


EVERY_COMMAND = """
import numpy as np, saldl_tf
from saldl_tf import export, train
from saldl_tf.cli import make_tfrecords
from saldl_tf.cli.main import main

saldl_tf.restore(saldl_tf.halftone(np.full((64, 64), 90, np.uint8)))
for words in (
    "demo", "models", "halftone in -o dots", "inspect dots", "restore dots in.pdf -o out --report a.html",
    "evaluate in --models fs-fast,lld --report b.html",
):
    assert main(words.split()) == 0
assert make_tfrecords.main("--images in --output records --patches 32".split()) == 0
assert train.main("--records records --output run --model fs-fast --steps 1".split()) == 0
assert export.main("run --int8 in --int8-steps 2".split()) == 0
"""


@needs("strace")
def test_no_command_keeps_or_sends_telemetry(pictures, dots, tmp_path):
    shutil.copytree(pictures, tmp_path / "in")
    Image.fromarray(dots > 0).save(tmp_path / "in.pdf")
    (home := tmp_path / "home").mkdir()
    trace = ["strace", "--follow-forks", "--seccomp-bpf", "--trace=connect,sendto,sendmsg", "--output=calls"]
    alone("", *trace, sys.executable, "-c", EVERY_COMMAND, home=home, cwd=tmp_path)
    written = [str(path.relative_to(home)) for path in home.rglob("*") if path.is_file()]
    caches = r"\.keras/keras\.json|\.cache/(matplotlib|fontconfig|numba)/"
    assert [name for name in written if not re.match(caches, name)] == []
    assert "AF_INET" not in (tmp_path / "calls").read_text()


def test_a_read_only_install_with_no_home(tmp_path):
    script = f"mount --bind '{ROOT}' '{ROOT}'; mount -o remount,ro,bind '{ROOT}'"
    result = alone(script, *SALDL, "demo", "--model", "fs-fast", home="/dev/null", cwd=tmp_path)
    assert len(result.stderr.splitlines()) == 1


def with_cores(count):
    return (
        f"import os; os.cpu_count = lambda: {count}; os.sched_getaffinity = lambda _: {{*range({count})}}\n"
    )


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ("echo 250000 100000 > cpu.max", 3),
        ("echo max 100000 > cpu.max", 32),
        ("mkdir cpu; echo 200000 > cpu/cpu.cfs_quota_us; echo 100000 > cpu/cpu.cfs_period_us", 2),
    ],
)
def test_a_containers_quota_limits_the_cores(files, cores, tmp_path):
    script = f"mount -t tmpfs none /sys/fs/cgroup; cd /sys/fs/cgroup; {files}"
    code = with_cores(32) + "from saldl_tf.runtime.cores import CORES; print(CORES)"
    assert int(alone(script, sys.executable, "-c", code, home=tmp_path, cwd=tmp_path).stdout) == cores


EVERY_MODEL = """
import zlib, cv2, saldl_tf
from skimage import data
from saldl_tf.runtime import catalogue, cores

cores.CORES = os.cpu_count()  # Whatever quota the tests run under.
cv2.setNumThreads(cores.CORES)
grey = data.brick()[:200, :330]
for model in catalogue.SHIPPED:
    dots = saldl_tf.halftone(grey, "print" if model.startswith("print") else "floyd-steinberg")
    print(model, zlib.crc32(saldl_tf.restore(dots, model).tobytes()))
"""


def test_no_result_depends_on_the_cores():
    one, many = (
        subprocess.check_output(
            [sys.executable, "-W", "ignore", "-c", with_cores(count) + EVERY_MODEL],
            env=os.environ | {"OPENBLAS_NUM_THREADS": str(count)},
            text=True,
        )
        for count in (1, 16)
    )
    assert "lpa-ici" in one
    assert one == many


def test_a_name_that_standard_output_cannot_encode(dots, tmp_path):
    Image.fromarray(dots).save(tmp_path / "Łódź.png")
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    for words in (["inspect"], ["evaluate", "--models", "gaussian", "--csv"]):
        out = subprocess.check_output([*SALDL, *words, "Łódź.png"], cwd=tmp_path, env=environment)
        assert r"\u0141ód\u017a" in out.decode("cp1252")


@pytest.mark.parametrize(
    "words", [["inspect", "."], ["inspect", ".", "--json"], ["models"], ["restore", "0.png", "-o", "-"]]
)
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_reader_that_leaves_ends_the_command_quietly(words, unbuffered, dots, tmp_path):
    for index in range(3):
        Image.fromarray(dots[:64, :64]).save(tmp_path / f"{index}.png")
    reader, writer = os.pipe()
    os.close(reader)
    environment = os.environ | {"PYTHONUNBUFFERED": unbuffered}
    result = subprocess.run(
        [*SALDL, *words], cwd=tmp_path, env=environment, stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert (result.returncode, result.stderr) == (1, b"")


@pytest.mark.parametrize("fails", ["to load", "to run", "never"])
def test_a_gpu_that_does_not_start_leaves_the_8_bit_graph_and_standard_output(fails, monkeypatch, capsys):
    import onnxruntime

    events = []

    class Session(onnxruntime.InferenceSession):
        """ONNX Runtime's own fallback, around a CUDA that is played by the CPU."""

        def _create_inference_session(self, providers, *rest):
            events.append((os.path.basename(self._model_path), providers[0]))  # noqa: PTH119
            self._fallback_providers, self.on_gpu = [CPU], providers[0] == GPU
            if self.on_gpu and fails == "to load":
                raise RuntimeError("CUDA failure 35")
            super()._create_inference_session([CPU], *rest)

        def get_providers(self):
            return [GPU, CPU] if self.on_gpu else [CPU]

        def run(self, *arguments):
            if self.on_gpu and fails == "to run":
                raise RuntimeError("CUDNN failure 1")
            return super().run(*arguments)

    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["AzureExecutionProvider", GPU, CPU])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: print("Failed") or events.append("preload"))
    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    _warn_once.cache_clear()
    model = onnx_model(WEIGHTS / "print")
    model.run({name: np.zeros((9, 9, c), "f4") for name, c in model.card.inputs.items()}, ("output",))
    assert events[:2] == ["preload", ("model.onnx", GPU)]
    assert events[-1] == (("model.onnx", GPU) if fails == "never" else ("model-int8.onnx", CPU))
    assert capsys.readouterr().out == ""
