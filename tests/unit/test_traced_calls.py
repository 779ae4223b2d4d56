"""From a call to torch's loader to its record, and from the record back to the call in another place."""

import shutil
import time
from dataclasses import replace
from pathlib import Path

import pytest
from support import posix_only

from freeze_ops.config import load_settings
from freeze_ops.integrations import open_context
from freeze_ops.integrations.torch.traced_loads import plan_traced_load
from freeze_ops.pack import Op
from freeze_ops.reporter import Reporter
from freeze_ops.runtime import Call
from freeze_ops.runtime.matching import Candidates, Matcher
from freeze_ops.tracing.inside.activity import Activities
from freeze_ops.tracing.inside.call_site import CallSite
from freeze_ops.tracing.inside.describe import describe_call

pytestmark = posix_only


def matches(call, op):
    return Matcher(call).find(Candidates([op])) is op


def call_in(root, **changes):
    call = Call("op", (f"{root}/tiny.cpp",), (f"{root}/include",), ("-O2", "-DWIDTH=64", "-march=native"))
    return replace(call, **changes)


@pytest.fixture
def describe(tiny, monkeypatch):
    """Describes a call as if the project's script had made it."""
    tiny.write("include/extra.h", "")
    started_ns = time.time_ns()
    time.sleep(0.02)  # the file system's clock is coarser
    monkeypatch.syspath_prepend(tiny.root)
    script = {"__name__": "__main__", "__file__": str(tiny.root / "app.py")}
    exec("def from_script(function, *arguments): return function(*arguments)", script)

    def describe(call):
        site = script["from_script"](CallSite, call, tiny.root, started_ns, Activities())
        return describe_call(site, [*call.sources, f"{tiny.root}/include/extra.h"])

    return describe


@pytest.fixture
def packed(tiny, describe):
    """Returns the manifest's entry for a call."""

    def packed(call):
        plan = plan_traced_load(open_context(load_settings(tiny.root), Reporter()), describe(call).loads[0])
        return Op(plan.name, plan.provider, signature=plan.signature)

    return packed


@pytest.fixture
def moved(tiny, tmp_path, monkeypatch):
    def moved():
        monkeypatch.syspath_prepend(tmp_path / "bundle")
        return shutil.copytree(tiny.root, tmp_path / "bundle")

    return moved


def test_a_record_holds_no_path_of_this_machine(tiny, describe):
    record = describe(call_in(tiny.root, ldflags=(f"-L{tiny.root}/lib",)))
    (load,) = record.loads
    assert (load.sources, load.includes) == (("{project}/tiny.cpp",), ("{project}/include",))
    assert load.ldflags == ("-L{project}/lib",)
    assert load.signature.cflags == ("-O2", "-DWIDTH=64")
    assert str(tiny.root) not in repr(record)


def test_inline_text_is_kept_in_the_record(describe):
    (load,) = describe(Call("op", ("/unmade/main.cpp",), texts={"/unmade/main.cpp": "int a;\nint b;"})).loads
    assert [(file.path, file.lines) for file in load.generated] == [("0/main.cpp", ("int a;", "int b;"))]


def test_a_build_folder_beside_the_script_is_replayed(tiny, describe):
    (replay,) = describe(call_in(tiny.root, build_directory=f"{tiny.root}/out")).replays
    assert (replay.package, replay.folders) == ("__main__", ("out",))


def test_the_call_matches_in_a_bundle_with_or_without_its_sources(tiny, packed, moved):
    op, bundle = packed(call_in(tiny.root)), moved()
    assert matches(call_in(bundle), op)
    assert matches(call_in(bundle, cflags=("-O2", "-DWIDTH=64")), op)
    (bundle / "tiny.cpp").write_text("edited")
    assert not matches(call_in(bundle), op)
    (bundle / "tiny.cpp").unlink()
    assert matches(call_in(bundle), op)


@pytest.mark.parametrize(
    "changes",
    [
        {"cflags": ("-O2", "-DWIDTH=128")},
        {"ldflags": ("-lm",)},
        {"sources": ("/elsewhere/tiny.cpp",)},
        {"with_cuda": True},
        {"is_python_module": False},
        {"is_standalone": True},
    ],
    ids=lambda changes: next(iter(changes)),
)
def test_another_call_does_not_match(tiny, packed, changes):
    assert not matches(call_in(tiny.root, **changes), packed(call_in(tiny.root)))


def test_sources_match_in_any_order(tiny, packed):
    sources = (f"{tiny.root}/tiny.cpp", f"{tiny.root}/kernel.cu")
    assert matches(call_in(tiny.root, sources=sources[::-1]), packed(call_in(tiny.root, sources=sources)))


def test_inline_text_matches_by_content_alone(packed):
    def inline(folder, text):
        return Call("op", (f"{folder}/main.cpp",), texts={f"{folder}/main.cpp": text})

    op = packed(inline("/here", "int a;\n"))
    assert matches(inline("/there", "int a;\r\n"), op)
    assert not matches(inline("/here", "int b;\n"), op)


def test_a_header_that_the_app_wrote_matches_by_content(tiny, packed):
    header = Path(tiny.root, "include/extra.h")
    header.write_text("#define EXTRA 1")
    op = packed(call_in(tiny.root))
    assert matches(call_in(tiny.root), op)
    header.write_text("#define EXTRA 2")
    assert not matches(call_in(tiny.root), op)
