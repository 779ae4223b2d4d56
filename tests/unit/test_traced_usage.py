"""From a record's `used` to a bundle's Inventory."""

from types import SimpleNamespace

import pytest
from support import Project

from freeze_ops.bundling import Inventory, Kind, traced_usage
from freeze_ops.bundling.locator import Locator
from freeze_ops.integrations import Claim
from freeze_ops.record import Usage

FILES = (
    "src/mine/__init__.py",
    "src/mine/table.txt",
    "src/mine/unread.txt",
    "src/mine/plugins/first.py",
    "src/mine/plugins/notes.txt",
    "src/mine/plugins/.env",
    "src/mine/plugins/deep/more.txt",
)


def locate(folder, used):
    for name in FILES:
        Project(folder).write(name, "text")
    locator = Locator(folder, [folder / "app.py"], used)
    return locator, traced_usage.find_traced_modules(used, locator)


def test_a_listed_folder_brings_its_modules_and_a_weak_claim_for_its_files(tmp_path):
    used = Usage(search_path=("src",), modules=("mine",), read=("mine/table.txt",), listed=("mine/plugins/**",))
    inventory = Inventory()
    locator, modules = locate(tmp_path, used)
    traced_usage.add_traced_usage(inventory, used, locator, modules)
    assert set(inventory.modules) == {"mine", "mine.plugins.first"}
    claims = {entry.name: entry.claim for entry in inventory.of(Kind.FILE)}
    looked_at = dict.fromkeys(
        ["mine/plugins/notes.txt", "mine/plugins/deep/more.txt", "mine/plugins/first.py"], Claim.LOOKED_AT
    )
    assert claims == {"mine/table.txt": Claim.USED, **looked_at}
    assert traced_usage.own_import_roots(modules, locator) == {tmp_path / "src"}


def test_what_has_changed_since_the_trace_is_named(tmp_path):
    used = Usage(search_path=("src",), distributions=("pytest==0.1",), read=("mine/gone.txt",), modules=("mine.gone",))
    warnings = []
    traced_usage.warn_of_changes(used, *locate(tmp_path, used), SimpleNamespace(warn=warnings.append))
    assert f"pytest was 0.1 and is {pytest.__version__}" in warnings[0]
    assert "mine/gone.txt, the module mine.gone" in warnings[1]


@pytest.mark.parametrize(
    ("first_lines", "is_found"),
    [
        ("", False),
        ("__path__ = __import__('pkgutil').extend_path(__path__, __name__)", True),
        ("__import__('pkg_resources').declare_namespace(__name__)", True),
    ],
)
def test_a_package_hides_other_folders_of_its_name_unless_it_extends_its_path(tmp_path, first_lines, is_found):
    project = Project(tmp_path)
    project.write("vendored/spread/__init__.py", first_lines)
    project.write("elsewhere/spread/part.py", "")
    project.write("elsewhere/spread/table.txt", "text")
    locator = Locator(tmp_path, [], Usage(search_path=("elsewhere", "vendored")))
    assert locator.module("spread") == tmp_path / "vendored/spread/__init__.py"
    assert locator.module("spread.part") == (tmp_path / "elsewhere/spread/part.py" if is_found else None)
    assert locator.paths("spread/table.txt") == ([tmp_path / "elsewhere/spread/table.txt"] if is_found else [])


def test_merging_keeps_both_runs_and_the_later_version():
    merged = Usage(distributions=("a==1", "b"), read=("a/x",)).merged_with(
        Usage(distributions=("a==2",), read=("a/y",))
    )
    assert merged == Usage(distributions=("a==2", "b"), read=("a/x", "a/y"))


@pytest.mark.parametrize("fields", [{"read": ("../secret",)}, {"libraries": ("/etc/x",)}, {"modules": ("a b",)}])
def test_a_record_cannot_name_what_is_outside_a_package(fields):
    with pytest.raises(ValueError):
        Usage(**fields)
