import importlib
import sys

from freeze_ops.runtime import imports


def test_actions_run_around_a_modules_code_and_leave_its_loader_as_it_was(tmp_path, monkeypatch, fresh_runtime):
    (tmp_path / "watched_module.py").write_text("value = 1")
    monkeypatch.syspath_prepend(tmp_path)
    seen = []

    def before():
        seen.append("before")
        imports.after("watched_module", lambda module: seen.append(module.value))

    imports.before("watched_module", before)
    module = importlib.import_module("watched_module")
    assert seen == ["before", 1]
    assert type(module.__loader__).__name__ == "SourceFileLoader"

    imports.after("watched_module", lambda module: seen.append("late"))
    assert seen[-1] == "late"
    del sys.modules["watched_module"]
