"""The Triton adapter and our launcher against a mock driver library, beside Triton's own stubs. Needs no GPU.

They run with the installed Triton, and with each one in a folder under `tritons` in this environment.
"""

import re
import shutil
import sys
from pathlib import Path

import pytest
from support import Project, finished, from_pack, results, slow_after

from freeze_ops.integrations.triton import TRITON

# The installed Triton, and those that `scripts/test tests/cuda` puts beside it.
TRITONS = slow_after(1, [None, *sorted(Path(sys.prefix).glob("tritons/*"))])


def build_mock(project, triton):
    """The functions in driver.c, and for every other one in cuda.h a stub that succeeds."""
    include = triton / "backends/nvidia/include"
    declared = finished(["cc", "-E", "-P", include / "cuda.h"]).stdout
    names = sorted(set(re.findall(r"CUresult\s+(cu\w+)\s*\(", declared)))
    project.write("stubs.c", "".join(f"__attribute__((weak)) int {name}() {{ return 0; }}\n" for name in names))
    command = ["cc", "-shared", "-fPIC", f"-I{include}", "driver.c", "stubs.c", "-Wl,-soname,libcuda.so.1"]
    finished([*command, "-o", "libcuda.so.1"], cwd=project.root)
    (project.root / "libcuda.so").symlink_to("libcuda.so.1")


@pytest.mark.parametrize("folder", TRITONS, ids=lambda folder: folder.name if folder else "installed")
def test_the_driver_gets_what_tritons_own_stubs_would_send(tmp_path, folder):
    triton = folder / "triton" if folder else TRITON.find().folder
    project = Project(tmp_path, "mock_driver", PYTHONPATH=triton.parent)
    project.cli("prebuild", "--ops", "triton:all")
    build_mock(project, triton)
    mocked = {"LD_LIBRARY_PATH": tmp_path, "TRITON_LIBCUDA_PATH": tmp_path, "TRITON_CACHE_DIR": tmp_path / "theirs"}

    theirs = project.python("launch.py", **mocked).stdout
    ours = project.python(
        "launch.py", project.pack, **{**mocked, "TRITON_CACHE_DIR": tmp_path / "ours"}, PATH=""
    ).stdout
    assert results(ours) == results(theirs)
    assert results(ours)[0] == "77"
    assert not list(tmp_path.glob("ours/**/*.so")), "Triton compiled a stub"
    stubs = [op.name for op in project.manifest.ops]
    assert sorted(ours.rpartition("LOADED")[2].split()) == stubs
    if "any_launcher" in stubs:
        assert results(ours)[1].startswith("2 3 4 128 1 1 512 00cdab0000000000 0000000000000000 3412000000000000")


@pytest.mark.parametrize("folder", TRITONS, ids=lambda folder: folder.name if folder else "installed")
def test_a_traced_kernel_is_not_compiled_again_and_an_edited_one_is(tmp_path, folder):
    triton = folder / "triton" if folder else TRITON.find().folder
    project = Project(tmp_path, "mock_driver", PYTHONPATH=triton.parent)
    build_mock(project, triton)
    project.variables |= dict.fromkeys(["LD_LIBRARY_PATH", "TRITON_LIBCUDA_PATH"], str(tmp_path))
    traced = results(project.cli("trace", "compiles.py", "90", TRITON_CACHE_DIR=tmp_path / "author").stdout)
    project.cli("prebuild")
    shutil.rmtree(tmp_path / "author")

    def for_customer(architecture):
        run = from_pack(project, "compiles.py", arguments=[architecture], TRITON_CACHE_DIR=tmp_path / "customer")
        return results(run.stdout)

    assert traced[0] == "compiled" and for_customer("90") == ["cached", traced[1]]
    assert for_customer("80")[0] == "compiled"
    project.write("compiles.py", (tmp_path / "compiles.py").read_text().replace("* 2", "* 3"))
    assert for_customer("90")[0] == "compiled"
