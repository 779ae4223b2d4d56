"""The adapter and the tracer on a private copy of torch's own loader module."""

import importlib.util
import shutil

import pytest
from support import posix_only, read_evidence, write_evidence

from freeze_ops import OpUnavailableError
from freeze_ops.record import merge
from freeze_ops.runtime.adapters import torch as adapter
from freeze_ops.tracing.inside.activity import Activities
from freeze_ops.tracing.inside.tracer import ProcessTracer
from freeze_ops.tracing.journal import Journal
from freeze_ops.tracing.task import Task

pytestmark = posix_only


def copy_of_loader():
    spec = importlib.util.find_spec("torch.utils.cpp_extension")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def test_a_traced_call_is_answered_from_the_pack_and_no_other_is(tiny, tmp_path, command, fresh_runtime, monkeypatch):
    tiny.settings("")
    monkeypatch.syspath_prepend(tiny.root)
    script = {"__name__": "__main__", "__file__": str(tiny.root / "app.py")}
    exec("def load(loader, *arguments): return loader.load('one', *arguments)", script)
    source = str(tiny.root / "tiny.cpp")

    traced, spool = copy_of_loader(), str(tmp_path / "spool")
    tracer = ProcessTracer(Task(str(tiny.root), str(tiny.root), spool, 2**63), Journal(spool), Activities())
    adapter.intercept_loads(traced, tracer.load_call)
    assert script["load"](traced, source, ["-DEXTRA=5"]).value() == 45
    write_evidence(tiny.root / "freeze-ops.trace.json", merge(map(read_evidence, tmp_path.glob("spool/*.record"))))
    assert "project:one (traced)" in command("prebuild")

    fresh_runtime.install(tiny.pack)
    monkeypatch.setenv("PATH", "")
    patched = copy_of_loader()
    adapter._patch_loader(patched)
    assert shutil.which("ninja") is None and patched.is_ninja_available()
    assert script["load"](patched, source, ["-DEXTRA=5"]).value() == 45
    with pytest.raises(OpUnavailableError, match="recorded with -DEXTRA=5, called with -DEXTRA=6"):
        script["load"](patched, source, ["-DEXTRA=6"])
    with pytest.raises(OpUnavailableError, match="'inline' is not in this app"):
        patched.load_inline("inline", "int a;")
