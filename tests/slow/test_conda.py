"""conda-forge's torch with pip's numpy. Its libraries are under the prefix, and MKL opens a kernel for each CPU.

FREEZE_OPS_TEST_CONDA may name such an environment, which has freeze-ops installed.
"""

import os
import re
from pathlib import Path

import pytest
from support import CHECKOUT, Project, clean_room, finished, linux_only, need, results

pytestmark = [pytest.mark.slow, linux_only]
APP = """
import re, torch
x = torch.arange(256 * 256, dtype=torch.float64).view(256, 256) / 65536
print("RESULT", f"{(x @ x).exp().log().mean():.6f}", x.numpy().shape)
maps = open("/proc/self/maps").read()
print("KERNELS", *sorted(set(re.findall(r"/\\S*libmkl_(?:vml_)?(?:def|mc3|avx\\w*|cmpt)\\.", maps))))
"""


def make_environment(prefix):
    micromamba = need("micromamba")
    finished(
        [micromamba, "create", "-y", "-p", prefix, "-c", "conda-forge", "python=3.11", "pip", "pytorch=*=cpu_mkl*"]
    )
    finished([micromamba, "remove", "-y", "-p", prefix, "--force", "numpy"])
    finished([prefix / "bin/python", "-m", "pip", "install", "numpy", CHECKOUT])
    return prefix


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    top = tmp_path_factory.mktemp("conda")
    prefix = Path(os.environ.get("FREEZE_OPS_TEST_CONDA") or make_environment(top / "env"))
    project = Project(top / "project", python=prefix / "bin/python")
    project.write("app.py", APP)
    project.settings('[tool.freeze-ops.runs.product]\ncommand = "app.py"\nmatch = "RESULT"')
    print(project.cli("build", "--require-proof").output)
    return project


@pytest.mark.parametrize("cpu", [None, "Haswell", "Nehalem"])
def test_the_proven_app_runs_on_other_cpus(app, cpu):
    output = clean_room(app.root / "dist/app", "app", cpu=cpu).stdout
    print(output)
    assert results(output) == results(app.python("app.py").stdout) != []
    assert "KERNELS /app/_internal/libmkl_" in output


def test_the_notices_have_condas_packages(app):
    notices = (app.root / "dist/app/THIRD-PARTY-NOTICES.txt").read_text()
    assert re.search(r"^  mkl \S+ \(conda package\): .*Intel", notices, re.MULTILINE)


def test_an_op_holds_no_path_of_the_environment(app, tmp_path):
    project = Project(tmp_path, python=app.interpreter)
    project.cli("prebuild", "--ops", "builtin:cpu_adam", "--cpu", "v3")
    (binary,) = project.pack.glob("ops/*.so")
    assert b"_conda/" in binary.read_bytes()
    assert bytes(Path(app.interpreter).parent.parent) not in binary.read_bytes()
