"""`freeze-ops wheel`, installed by pip into a venv that has neither freeze-ops nor PyInstaller."""

import importlib.metadata
import re
import shutil
import zipfile

import pytest
from support import (
    CHECKOUT,
    FIXTURES,
    TINY,
    Project,
    clone_environment,
    free_port,
    linux_only,
    pip_into,
    results,
    snapshot,
)

pytestmark = linux_only
LOADS = """
import sys
from torch.utils.cpp_extension import load
for _ in range(2):
    print("RESULT", load(sys.argv[1], ["tiny.cpp"]).__file__)
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    pytest.importorskip("deepspeed")
    project = Project(tmp_path_factory.mktemp("project"), "tiny")
    project.settings('[project]\nname = "My.App"\nversion = "1.2"\n')
    project.write("loads.py", LOADS)
    shutil.copy(FIXTURES / "apps/trainer.py", project.root)
    project.cli("trace", "loads.py", "traced")
    project.cli("prebuild", "--ops", "cpu_adam,fused_adam")
    project.cli("wheel", "--out", "wheels")
    (project.wheel,) = (project.root / "wheels").iterdir()
    return project


@pytest.fixture(scope="module")
def user(project, tmp_path_factory):
    python = clone_environment(tmp_path_factory.mktemp("venv"), without=("pyinstaller", "_pyinstaller", "nuitka"))
    pip_into(python, "install", "--no-index", project.wheel)
    return Project(project.root, python=python)


def test_true_tags_and_pins(project):
    assert re.fullmatch(r"my_app_ops-1\.2-cp3\d+-cp3\d+-manylinux_2_\d+_\w+\.whl", project.wheel.name)
    metadata = zipfile.ZipFile(project.wheel).read("my_app_ops-1.2.dist-info/METADATA").decode()
    assert sorted(re.findall("Requires-Dist: (.*)", metadata)) == [
        f"{n}=={importlib.metadata.version(n)}" for n in ("deepspeed", "torch")
    ]


def test_deepspeed_and_torch_load_from_it_with_nothing_on_path(project, user):
    assert user.python("trainer.py", "optimizers", PATH="").stdout.count("_freeze_ops_my_app_ops/ops/ops/") == 2
    assert results(user.python("trainer.py", "zero", PATH="", MASTER_PORT=free_port()).stdout)[0].startswith("zero2")
    assert "_freeze_ops_my_app_ops" in results(user.python("loads.py", "traced", PATH="").stdout)[0]


def test_a_missing_op_falls_back_after_one_warning_unless_strict(user):
    output = user.python("loads.py", "untraced")
    assert "/jit/untraced/" in results(output.stdout)[0] and output.stderr.count("own JIT") == 1
    assert "OpUnavailableError" in user.python("loads.py", "untraced", status=1, FREEZE_OPS_STRICT="1").stderr


def test_the_librarys_own_jit_keeps_its_cache(user, shared_folder):
    code = "from torch.utils.cpp_extension import _get_build_directory as get; print(get('a', False))"
    assert user.python("-c", code).stdout.strip() == str(shared_folder / "jit/a")


def test_freeze_ops_load_finds_a_wheels_op(user, tmp_path):
    code = "import freeze_ops; freeze_ops.load('traced'); print(freeze_ops.loaded()[0].file)"
    assert (
        "_freeze_ops_my_app_ops"
        in Project(tmp_path, python=user.interpreter, PYTHONPATH=CHECKOUT).python("-c", code).stdout
    )


def test_starting_python_imports_next_to_nothing(user):
    names = user.python("-c", "import sys; print(*sys.modules)").stdout.split()
    assert not {"json", "typing", "dataclasses", "torch"} & set(names) and "_freeze_ops_my_app_ops.runtime" in names


def test_beside_freeze_ops_and_a_second_wheel(project, user, tmp_path):
    second = Project(tmp_path, "tiny")
    second.write("loads.py", LOADS)
    second.cli("trace", "loads.py", "second")
    second.cli("wheel", "--name", "second")
    pip_into(user.interpreter, "install", "--no-index", *tmp_path.glob("dist/*.whl"))
    for name, package in [("traced", "my_app_ops"), ("second", "second")]:
        output = user.python("loads.py", name)
        assert f"_freeze_ops_{package}/" in output.stdout and "JIT" not in output.stderr
    assert user.python("loads.py", "untraced").stderr.count("own JIT") == 1
    builder = Project(tmp_path, python=user.interpreter, PYTHONPATH=CHECKOUT)
    builder.cli("trace", "loads.py", "traced")
    assert '"traced"' in (tmp_path / "freeze-ops.trace.json").read_text()
    pip_into(user.interpreter, "uninstall", "-y", "second")


def test_damage_never_breaks_python_and_uninstalling_leaves_nothing(tiny, tmp_path):
    tiny.settings(TINY)
    tiny.cli("wheel")
    python = clone_environment(tmp_path / "venv", only=())
    before = set(snapshot(tmp_path / "venv"))
    pip_into(python, "install", "--no-index", *tiny.root.glob("dist/*.whl"))
    next((tmp_path / "venv").glob("lib/*/site-packages/_freeze_ops_*/runtime/imports.py")).write_text("!")
    assert Project(tiny.root, python=python).python("-c", "print(1)").output == "1\n"
    pip_into(python, "uninstall", "-y", "project-ops")
    assert set(snapshot(tmp_path / "venv")) == before and not list((tmp_path / "venv").rglob("_freeze*"))


def test_the_public_error_class_catches_a_wheels_miss(user):
    code = "import freeze_ops\nfrom torch.utils.cpp_extension import load\n"
    code += "try: load('untraced', ['tiny.cpp'])\nexcept freeze_ops.OpUnavailableError: print('RESULT caught')"
    assert results(user.python("-c", code, FREEZE_OPS_STRICT="1", PYTHONPATH=CHECKOUT).stdout) == ["caught"]


def test_a_wheel_of_a_release_that_cannot_be_asked_says_to_build_it_again(user):
    code = """import freeze_ops
(wheel,) = freeze_ops.runtime.imports.other_runtimes()
del type(wheel.current()).can_load
freeze_ops.available("traced")"""
    assert "Build it again with `freeze-ops wheel`" in user.python("-c", code, status=1, PYTHONPATH=CHECKOUT).stderr


def test_the_plain_side_of_a_proof_does_not_start_it(user):
    code = "import sys; print(any(name.endswith('.runtime') for name in sys.modules))"
    assert [user.python("-c", code, FREEZE_OPS_PLAIN=value).stdout for value in ("", "1")] == ["True\n", "False\n"]
