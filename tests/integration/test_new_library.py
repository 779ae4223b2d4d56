"""The test of the layout: a new JIT library is one integration, one adapter and a line in each table."""

import shutil

import pytest
from support import CHECKOUT, FIXTURES, Project, clean_room, linux_only, results

pytestmark = linux_only
MADE_UP = FIXTURES / "made_up_library"


def add_line(path, after, line):
    text = path.read_text()
    assert text.count(after) == 1
    path.write_text(text.replace(after, f"{after}\n{line}"))


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    site = tmp_path_factory.mktemp("new_library") / "site-packages"
    shutil.copytree(MADE_UP / "quickjit", site / "quickjit")
    ours = shutil.copytree(CHECKOUT / "freeze_ops", site / "freeze_ops")
    shutil.copytree(CHECKOUT / "hooks", ours / "hooks")

    shutil.copy(MADE_UP / "integration.py", ours / "integrations/quickjit.py")
    add_line(ours / "integrations/__init__.py", "INTEGRATIONS = {", '    "quickjit": "QuickjitIntegration",')
    shutil.copy(MADE_UP / "adapter.py", ours / "runtime/adapters/quickjit.py")
    add_line(ours / "runtime/adapters/__init__.py", "ADAPTERS = {", '    "quickjit": ["quickjit"],')

    project = Project(site.with_name("project"), PYTHONPATH=site)
    project.settings("")
    code = "import freeze_ops, quickjit\nkernel = quickjit.compile_kernel('twice')\n"
    project.write("app.py", code + "print('RESULT', kernel.run(21), kernel.__file__)")
    assert results(project.python("app.py").stdout)[0].startswith("42 ")
    assert "quickjit:twice" in project.cli("trace", "app.py").stderr
    return project


def test_it_is_listed_traced_frozen_and_loaded_from_the_bundle(project):
    assert "twice quickjit yes:" in " ".join(project.cli("list").stdout.split())
    assert "bundling quickjit:twice (traced)" in project.freeze("app.py").output
    (line,) = results(clean_room(project.root / "dist/app", "app").stdout)
    assert line.startswith("42 /app/_internal/freeze_ops_pack/ops/twice.")
    assert "quickjit 1.4.0" in project.cli("inspect", "dist/app").stdout


def test_its_ops_are_tied_to_its_version(project):
    project.cli("prebuild")
    code = "import freeze_ops; freeze_ops.install()\n"
    code += "import quickjit; quickjit.__version__ = '1.3'; quickjit.compile_kernel('twice')"
    assert "built for quickjit 1.4.0, and this is 1.3" in project.python("-c", code, status=1).stderr
