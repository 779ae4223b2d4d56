"""What makes PyInstaller analyse an app again. tests/integration/test_rebuild.py has real rebuilds."""

from pathlib import Path

import pytest

from freeze_ops.freezers.pyinstaller import staleness
from freeze_ops.freezers.pyinstaller.code_shape import shape_of


@pytest.mark.parametrize(
    ("before", "after", "is_same"),
    [
        ("def f():\n    return 1", "def f():\n    'Help.'\n    return 2", True),
        ("import json", "import json, csv", False),
        ("import json", "try:\n    import json\nexcept ImportError:\n    pass", False),
        ("ctypes.CDLL('a.so')", "ctypes.CDLL('b.so')", False),
        ("ctypes.cdll.a", "ctypes.cdll.b", False),
        ("metadata.version('a')", "metadata.version('b')", False),
        ("__all__ = ['a']", "__all__ = ['b']", False),
        ("x = 1", "x = (", False),
    ],
)
def test_which_edits_could_change_an_analysis(tmp_path, before, after, is_same):
    (tmp_path / "before.py").write_text(before)
    (tmp_path / "after.py").write_text(after)
    assert (shape_of(tmp_path / "before.py") == shape_of(tmp_path / "after.py")) == is_same


def test_a_name_in_a_package_can_hide_its_module(tmp_path):
    shapes = []
    for text in ("def tools(): return 1", "def tools(): return 2", "def other(): return 2", "tools = 1; del tools"):
        (tmp_path / "__init__.py").write_text(text)
        shapes.append(shape_of(tmp_path / "__init__.py"))
    assert shapes[0] == shapes[1] and len(set(shapes)) == 3


@pytest.fixture
def watched(tmp_path, monkeypatch):
    """The folders that a freeze was given, which then depended on there being no pyproject.toml."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FREEZE_OPS_CACHE", str(tmp_path / "cache"))
    folders = staleness.hook_dirs()
    staleness.watch(folders, "build/app", [tmp_path / "pyproject.toml"])
    assert staleness.hook_dirs() == folders
    return folders


def test_the_token_changes_once_with_a_watched_file(watched, tmp_path):
    (tmp_path / "pyproject.toml").touch()
    changed = staleness.hook_dirs()
    assert changed[0] == watched[0] and changed[1] != watched[1]
    assert staleness.hook_dirs() == changed


def test_it_changes_with_a_variable(watched, monkeypatch):
    monkeypatch.setenv("FREEZE_OPS_OPS", "cpu_adam")
    assert staleness.hook_dirs() != watched


def test_it_changes_if_its_note_is_damaged(watched):
    (note,) = Path(watched[1]).iterdir()
    note.write_text("[")
    assert staleness.hook_dirs() != watched


def test_the_hooks_are_found_without_a_cache(watched, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("FREEZE_OPS_CACHE", str(tmp_path / "file"))
    assert staleness.hook_dirs() == watched[:1]
