"""Finding on this machine what a record's `used` names."""

from types import SimpleNamespace

import pytest
from support import Project

from freeze_ops.bundling import Locator
from freeze_ops.bundling.checks import warn_of_changes
from freeze_ops.record import Usage


def test_what_has_changed_since_the_trace_is_named(tmp_path):
    used = Usage(search_path=("src",), distributions=("pytest==0.1",), read=("mine/gone.txt",), modules=("mine.gone",))
    warnings = []
    warn_of_changes(used, Locator(tmp_path, [], used), SimpleNamespace(warn=warnings.append))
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
