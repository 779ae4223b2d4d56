"""What libraries open as they run, on a real GPU with the toolchain hidden."""

import importlib.util
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import HEAVY_PACKAGES, Project, finished, results, without_toolchain

from freeze_ops.runtime import gpu

pytestmark = pytest.mark.gpu


@pytest.fixture
def project(tmp_path, cuda_build):
    if gpu.visible_gpu() is None:
        pytest.skip("needs an NVIDIA GPU")
    project = Project(tmp_path, "gpu")
    project.settings("")
    return project


def excluding(*names):
    return [f"--exclude-module={name}" for name in names]


def test_torchs_late_libraries_need_no_trace_and_survive_prune(project):
    project.freeze("late_app.py", *excluding(*HEAVY_PACKAGES, "deepspeed"), FREEZE_OPS_PRUNE="true")
    assert not list((project.root / "dist").rglob("libnvrtc*.alt.*"))
    expected = results(project.python("late_app.py").stdout)
    assert results(without_toolchain(project.root / "dist/late_app/late_app").stdout) == expected != []


def test_flex_attention_has_its_unfrozen_graphs(project):
    expected = results(project.cli("trace", "traced_app.py", "flex").stdout)
    project.freeze("traced_app.py", *excluding(*HEAVY_PACKAGES, "deepspeed"))
    output = without_toolchain(project.root / "dist/traced_app/traced_app", "flex")
    assert results(output.stdout) == expected and expected[1] == "graphs 1 breaks 0"


def test_liger_after_one_trace(project):
    pytest.importorskip("liger_kernel")
    # What transformers would import merely because it is installed is hidden from the trace too.
    unused = (set(HEAVY_PACKAGES) - {"transformers", "accelerate"}) | {"deepspeed", "torchaudio", "cupy", "onnxscript"}
    script = project.root / "traced_app.py"
    script.write_text(f"import sys\nsys.modules.update(dict.fromkeys({sorted(unused)}))\n{script.read_text()}")
    expected = results(project.cli("trace", "traced_app.py", "liger").stdout)
    project.freeze("traced_app.py", *excluding(*unused))
    output = without_toolchain(project.root / "dist/traced_app/traced_app", "liger")
    assert results(output.stdout) == expected and expected[1] == "liger_kernel"


def test_gsplat_which_looks_for_the_toolkit_itself(project):
    if importlib.util.find_spec("gsplat") is None:
        pytest.skip("needs gsplat")
    project.settings(f'[tool.freeze-ops]\ncuda-arch = ["{gpu.visible_gpu()}"]\ncpu = "v3"')
    plain = [sys.executable, "splat_app.py"]
    with ThreadPoolExecutor() as pool:  # each takes minutes to compile
        unfrozen = pool.submit(finished, plain, cwd=project.root)
        project.cli("trace", "splat_app.py")
        project.freeze("splat_app.py", *excluding(*HEAVY_PACKAGES, "deepspeed"))
    output = without_toolchain(project.root / "dist/splat_app/splat_app").stdout
    print(output)
    assert results(output) == results(unfrozen.result().stdout) != []
    assert f"LOADED {project.root}/dist/splat_app/_internal/freeze_ops_pack/" in output
