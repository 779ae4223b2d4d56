"""torch.utils.cpp_extension, in torch 2.6 to 2.14.

``load`` and ``load_inline`` stay torch's own, and so do their signatures and argument errors. Both end
in ``_jit_compile``, which some packages call directly; what they do on the way is kept off the disk.
"""

from __future__ import annotations

import builtins
import contextlib
import functools
import inspect
import os
import shlex
import sys
import threading
from collections.abc import Callable
from types import ModuleType
from typing import Any

from ...errors import OpUnavailableError
from .. import current, is_started, report, scratch
from ..callers import calling_package
from ..calls import Call, matches
from ..habits import tools
from ..session import log

# Given a call and torch's own way to answer it, returns what the loader returns.
Answerer = Callable[[Call, Callable[[], Any]], Any]

_UNMADE = os.path.abspath(os.path.join(os.sep, "freeze-ops-unmade-build-folder"))


def patch(module: ModuleType) -> None:
    intercept(module, _from_pack)
    _claim_ninja(module)
    _claim_toolkit(module)


def intercept(module: Any, answer: Answerer) -> None:
    # Shared by every copy of the runtime that patches this module.
    shared = vars(module).setdefault("_freeze_ops", {})
    if not shared:
        shared["unwritten"] = threading.local()
        shared["jit_compile"] = _on_disk(module, shared["unwritten"])
        shared["parameters"] = inspect.signature(module._jit_compile)  # their order changed in 2.7
        shared["answered"] = {}
        _keep_off_disk(module, shared["unwritten"])
        _reopen_from_memory(module, shared["answered"])
    beneath = shared["jit_compile"]

    @functools.wraps(module._jit_compile)
    def jit_compile(*args: Any, **kwargs: Any) -> Any:
        given = shared["parameters"].bind(*args, **kwargs).arguments
        texts = vars(shared["unwritten"])
        try:
            if given["is_python_module"] and given["is_standalone"]:
                return beneath(**given)  # torch's own ValueError
            result = answer(_call(module, given, dict(texts)), lambda: beneath(**given))
            shared["answered"][given["name"], given["is_python_module"]] = result
            return result
        finally:
            texts.clear()

    module._jit_compile = shared["jit_compile"] = jit_compile


def _call(module: Any, given: dict[str, Any], texts: dict[str, str]) -> Call:
    def words(name: str) -> tuple[str, ...]:
        # torch joins flags into a shell command, so one item may hold several flags, or quotes.
        text = " ".join(given[name] or ())
        return tuple(shlex.split(text) if os.name == "posix" else given[name] or ())

    sources = tuple(map(os.fspath, given["sources"]))
    with_cuda = given["with_cuda"]
    build_directory = os.fspath(given["build_directory"] or "")
    return Call(
        name=given["name"],
        sources=sources,
        includes=tuple(os.fspath(path).strip() for path in given["extra_include_paths"] or ()),
        cflags=words("extra_cflags"),
        cuda_cflags=words("extra_cuda_cflags"),
        ldflags=words("extra_ldflags"),
        with_cuda=any(map(module._is_cuda_file, sources)) if with_cuda is None else bool(with_cuda),
        is_python_module=bool(given["is_python_module"]),
        is_standalone=bool(given["is_standalone"]),
        build_directory="" if build_directory.startswith(_UNMADE) else build_directory,
        cuda_home=os.fspath(module.CUDA_HOME or ""),
        texts={source: texts[source] for source in sources if source in texts},
    )


def _keep_off_disk(module: Any, unwritten: threading.local) -> None:
    write, torchs_folder = module._maybe_write, module._get_build_directory

    def maybe_write(filename: str, content: str) -> None:
        if sys._getframe(1).f_code.co_name == "load_inline":
            vars(unwritten)[os.fspath(filename)] = content
        else:
            write(filename, content)

    def get_build_directory(name: str, verbose: bool) -> str:
        if sys._getframe(1).f_globals is vars(module):
            return os.path.join(_UNMADE, name)
        if is_started() and not current().strict:  # where the library's own JIT may run, it keeps its cache
            with contextlib.suppress(OSError):
                return str(torchs_folder(name, verbose))
        folder = scratch.temporary() / "extensions" / name  # a package that asks will list or delete it
        folder.mkdir(parents=True, exist_ok=True)
        return str(folder)

    module._maybe_write = maybe_write
    module._get_build_directory = get_build_directory
    # With use_pch the first runs the compiler; without, the second deletes files inside torch.
    module._check_and_build_extension_h_precompiler_headers = lambda *args, **kwargs: None
    module.remove_extension_h_precompiler_headers = lambda: None


def _reopen_from_memory(module: Any, answered: dict[tuple[str, bool], Any]) -> None:
    """Some packages ignore what `load` returns, and then open the binary that torch would have left."""
    original = module._import_module_from_library

    def import_module_from_library(module_name: str, path: str, is_python_module: bool) -> Any:
        if sys._getframe(1).f_globals is not vars(module) and (module_name, is_python_module) in answered:
            return answered[module_name, is_python_module]
        return original(module_name, path, is_python_module)

    module._import_module_from_library = import_module_from_library


def _on_disk(module: Any, unwritten: threading.local) -> Callable[..., Any]:
    """torch's own _jit_compile, after making the folder and the files that `_keep_off_disk` did not."""
    original, get_build_directory, write = (
        module._jit_compile,
        module._get_build_directory,
        module._maybe_write,
    )

    def jit_compile(**given: Any) -> Any:
        planned = folder = os.fspath(given["build_directory"] or "")
        if planned.startswith(_UNMADE):
            folder = given["build_directory"] = get_build_directory(given["name"], given["verbose"])
        texts, given["sources"] = vars(unwritten), list(given["sources"])
        for index, source in enumerate(given["sources"]):
            if source in texts:
                given["sources"][index] = folder + source[len(planned) :]
                write(given["sources"][index], texts[source])
        return original(**given)

    return jit_compile


def _from_pack(call: Call, jit: Callable[[], Any]) -> Any:
    session = current()

    def load() -> Any:
        candidates = session.traced(call.name)
        for op in candidates:
            assert op.signature is not None
            same_kind = op.is_python_module == call.is_python_module and not call.is_standalone
            if not same_kind or not matches(call, op.signature):
                continue
            if op.failure is None:
                return session.load(op)
            _note_failure(op.name)
            raise getattr(builtins, op.failure.kind)(op.failure.message)
        found = "was built from other sources or flags than this call's" if candidates else "is not in this app"
        raise OpUnavailableError(
            f"'{call.name}' {found}.\nRun `freeze-ops trace` on the app so that it makes this call, and build it again."
        )

    return session.answer(call.name, load, jit)


@functools.cache
def _note_failure(name: str) -> None:
    log.warning("freeze-ops: '%s' failed to build while the app was traced, so it fails here too.", name)
    report.send("failed-as-traced", name, "")


def _claim_ninja(module: Any) -> None:
    """A package that finds no ninja gives up before the loader, where we could answer it or log the miss."""
    is_available, verify = module.is_ninja_available, module.verify_ninja_availability

    def needs_none() -> bool:
        if sys._getframe(2).f_globals is vars(module):  # torch itself, about to compile
            return False
        package = calling_package()
        if package == "deepspeed":  # ds_report tells the truth; a builder of the app's own goes on
            return sys._getframe(2).f_code.co_name == "jit_load" and current().strict
        return current().strict or any(habits.package == package for habits in current().manifest.habits)

    # The version that is asked for next is among the recorded answers; which file `c++` is cannot be.
    is_ok = module.check_compiler_ok_for_platform
    module.check_compiler_ok_for_platform = lambda compiler: current().strict or is_ok(compiler)
    module.is_ninja_available = lambda: needs_none() or is_available()
    module.verify_ninja_availability = lambda: None if needs_none() else verify()


def _claim_toolkit(module: Any) -> None:
    """CUDA_HOME is set, but only for the packages that found it set while tracing."""

    def get(_: object) -> Any:
        real = vars(module)["CUDA_HOME"]
        package = calling_package()
        if real or not any(h.package == package and h.finds_toolkit for h in current().manifest.habits):
            return real
        return os.path.dirname(os.path.dirname(tools.stand_in("nvcc")))

    if any(habits.finds_toolkit for habits in current().manifest.habits):
        cuda_home = property(get, lambda _, value: vars(module).update(CUDA_HOME=value))
        module.__class__ = type("module", (type(module),), {"CUDA_HOME": cuda_home})
