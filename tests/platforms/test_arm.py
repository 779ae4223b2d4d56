"""Real builds and a freeze on 64-bit Arm Linux. scripts/test-arm runs them under qemu."""

import json
import os
import platform
import sys

import pytest
from support import TINY, Project, finished, results

pytestmark = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "aarch64"), reason="needs Arm Linux, or scripts/test-arm"
)
is_emulated = "QEMU_CPU" in os.environ


@pytest.fixture(scope="module")
def frozen(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("arm"), "tiny")
    project.settings('[tool.freeze-ops]\ncpu = "native"\n' + TINY + 'cflags = "-march=native"')
    project.freeze("app.py")
    return project


def run(frozen, status=0, **variables):
    environment = {name: value for name, value in os.environ.items() if name.startswith("QEMU_")}
    return finished([frozen.root / "dist/app/app"], status, env={**environment, "PATH": "", **variables})


def test_the_bundle_loads_its_op(frozen):
    line = results(run(frozen).stdout)[-1]
    assert line.startswith("42 ") and "/_internal/freeze_ops_pack/ops/tiny.native." in line


def test_inspect_and_verify(frozen):
    report = json.loads(frozen.cli("inspect", "--json", "dist/app").stdout)
    assert report["runs_on"].startswith("Linux 64-bit Arm") and "crc" in report["ops"][0]["variants"][0]["cpu_features"]
    verified = frozen.cli("verify", "dist/app", "--").stdout
    assert "loaded  project:tiny" in verified and "RESULT 42" in verified


@pytest.mark.skipif(not is_emulated, reason="needs qemu, to be an older CPU")
def test_a_native_build_is_refused_on_an_older_cpu(frozen):
    message = run(frozen, status=1, QEMU_CPU="cortex-a53").stderr
    assert "this CPU lacks dotprod, fp16, lse" in message and 'Add "armv8-a" to cpu' in message
