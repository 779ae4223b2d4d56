import os
import shutil
import sys
from pathlib import Path

import pytest
from mock_hub import MockHub
from support import TINY, Project

from freeze_ops import cli
from freeze_ops.runs import confine


def pytest_collection_modifyitems(items):
    """Start the longest file first. It keeps one worker busy for most of a run."""
    items.sort(key=lambda item: item.path.name != "test_frozen_app.py")


@pytest.fixture(scope="session", autouse=True)
def shared_folder(tmp_path_factory):
    """One cache for the whole run, so that each op is compiled once. FREEZE_OPS_TEST_CACHE keeps it between runs."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    folder = Path(os.environ.get("FREEZE_OPS_TEST_CACHE", base / "shared"))
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("FREEZE_OPS_", "DS_", "TORCH_CUDA", "MAX_JOBS")) and "_TEST_" not in name:
                patch.delenv(name)
        patch.setenv("FREEZE_OPS_CACHE", str(folder / "cache"))
        patch.setenv("FREEZE_OPS_ACCELERATOR", "cpu")
        patch.setenv("TORCH_EXTENSIONS_DIR", str(folder / "jit"))
        patch.setenv("PYTHONUTF8", "1")
        patch.setenv("PATH", os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]))
        yield folder


@pytest.fixture
def tiny(tmp_path):
    """A project with one op that includes only Python.h, and so compiles in a moment."""
    project = Project(tmp_path / "project", "tiny")
    project.settings(TINY)
    return project


@pytest.fixture(scope="session")
def torch_answers(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("warm"), "tiny", FREEZE_OPS_CACHE=tmp_path_factory.mktemp("answers"))
    project.settings(TINY)
    project.cli("prebuild")
    return Path(project.variables["FREEZE_OPS_CACHE"], "v1", "answers")


@pytest.fixture
def cold(tiny, tmp_path, torch_answers):
    """`tiny` with a cache of its own, which knows torch's flags and holds nothing compiled."""
    tiny.cache = tmp_path / "cache"
    shutil.copytree(torch_answers, tiny.cache / "v1" / "answers")
    tiny.variables["FREEZE_OPS_CACHE"] = str(tiny.cache)
    return tiny


@pytest.fixture
def command(tiny, monkeypatch, capsys):
    """Runs `freeze-ops` in this process, in the `tiny` project, and returns all that it printed."""
    monkeypatch.chdir(tiny.root)
    monkeypatch.setattr(cli, "_prepare_process", lambda: None)

    def run(*arguments, status=0):
        found = cli.main(list(map(str, arguments)))
        printed = "".join(capsys.readouterr())
        assert found == status, printed
        return printed

    return run


@pytest.fixture(params=["namespaces", "ptrace"])
def means(request, monkeypatch):
    """Has the runs that this process starts be confined by each means in turn."""
    (kind,) = [each for each in confine._MEANS["linux"] if each.name == request.param]
    monkeypatch.setitem(confine._MEANS, "linux", (kind,))
    if confine.why_unconfinable.__wrapped__():
        pytest.skip(f"needs {kind.name}")
    return request.param


@pytest.fixture
def no_means(monkeypatch):
    """Has this system seem to refuse every means."""
    monkeypatch.setattr(confine.Namespaces, "prepare", lambda _: "unshare: Operation not permitted")
    monkeypatch.setattr(confine.Watcher, "prepare", lambda _: "ptrace: Operation not permitted")
    confine.why_unconfinable.cache_clear()
    yield
    confine.why_unconfinable.cache_clear()


@pytest.fixture(scope="module")
def hub():
    hub = MockHub()
    with pytest.MonkeyPatch.context() as patch:
        for name in ("HF_HOME", "HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_TOKEN", "TORCH_HOME", "XDG_CACHE_HOME"):
            patch.delenv(name, raising=False)
        yield hub
    hub.close()
