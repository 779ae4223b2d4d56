"""What a plan does about an excluded package, and about an installed copy of the project."""

import pytest
from support import Project, inventory_of, plan_of

from freeze_ops.errors import BuildError


@pytest.fixture
def site(tmp_path, monkeypatch):
    site = Project(tmp_path / "site-packages")
    site.write("extra-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: extra\nVersion: 1.0\n")
    site.write("extra-1.0.dist-info/RECORD", "extra/__init__.py,,\nextra/table.txt,,\n")
    site.write("extra/__init__.py", "open(__path__[0] + '/table.txt')")
    site.write("extra/table.txt", "")
    monkeypatch.syspath_prepend(site.root)
    monkeypatch.setenv("PYTHONPATH", str(site.root))
    return site


@pytest.mark.parametrize("excluded", [[], ["extra"]])
def test_nothing_is_left_of_an_excluded_package(tiny, command, site, excluded):
    tiny.write("app.py", "import extra")
    command("trace", "app.py")
    inventory = inventory_of(tiny.root, excluded=excluded)
    kept = {name for name in (*inventory.files, *inventory.modules) if name.startswith("extra")}
    assert kept == set() if excluded else {"extra", "extra/table.txt", "extra-1.0.dist-info/METADATA"} <= kept


def test_an_installed_copy_that_differs_from_the_project_is_refused(tiny, site):
    tiny.settings('[project]\nname = "Extra"\n[tool.freeze-ops]\ninclude-files = "tiny.h"')
    tiny.write("app.py", "import extra")
    installed = site.root / "extra/__init__.py"
    tiny.write("src/extra/__init__.py", installed.read_text())
    assert plan_of(tiny.root, {"extra": installed}).pack
    tiny.write("src/extra/__init__.py", "edited = True")
    with pytest.raises(BuildError, match="installed copy of Extra"):
        plan_of(tiny.root, {"extra": installed})
