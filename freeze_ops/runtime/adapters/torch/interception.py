"""Catching calls to torch's loader.

``load`` and ``load_inline`` stay torch's own, and so do their signatures and argument errors. Both end
in ``_jit_compile``, which some packages call directly; what they do on the way is kept off the disk.

Those two may have been imported by name before we start, so we cannot wrap them to know when they are
running. That is why the helpers that they call look at who their caller is.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import os
import re
import threading
from collections.abc import Callable
from typing import Any

from ... import current, is_started, scratch
from ...callers import direct_caller, is_called_from
from ...calls import Call
from ...systems import SYSTEM
from .build_folder import link_binary_into

# Given a call and torch's own way to answer it, returns what the loader returns.
Answerer = Callable[[Call, Callable[[], Any]], Any]

# torch is told that its build folders are here. One is made, in torch's usual place, only if torch compiles.
_UNMADE = os.path.abspath(os.path.join(os.sep, "freeze-ops-unmade-build-folder"))
_NINJA_DOLLAR = re.compile(r"\$(?:([$ :])|\{[\w.-]+\}|[\w-]+)", re.ASCII)


# The temporary build folders that packages have asked torch for, by the op's name.
_lent_folders: dict[str, str] = {}


def intercept_loads(module: Any, answer: Answerer) -> None:
    """Send each call of `_jit_compile` to `answer`."""
    shared = _shared_state(module)
    # torch's own function, or that of an ops wheel that patched the module before us.
    beneath = shared["jit_compile"]

    @functools.wraps(module._jit_compile)
    def jit_compile(*args: Any, **kwargs: Any) -> Any:
        try:
            given = shared["parameters"].bind(*args, **kwargs).arguments
        except TypeError:
            given = None
        if given is None:  # callers tell torch's releases apart by the words of its own TypeError
            return inspect.unwrap(jit_compile)(*args, **kwargs)
        unwritten_texts = vars(shared["unwritten"])
        try:
            if given["is_python_module"] and given["is_standalone"]:
                return beneath(**given)  # torch's own ValueError
            call = _describe_call(module, given, unwritten_texts)
            result = answer(call, functools.partial(beneath, **given))
            shared["answered"][given["name"], given["is_python_module"]] = result
            for folder in (call.build_directory, _lent_folders.get(call.name)):
                if folder and not call.is_standalone:
                    link_binary_into(folder, call.name + module.LIB_EXT, result)
            return result
        finally:
            unwritten_texts.clear()

    module._jit_compile = shared["jit_compile"] = jit_compile


def _shared_state(module: Any) -> dict[str, Any]:
    """Return what every copy of the runtime that patches this module shares. The first copy sets it up.

    Wheels of earlier releases read these keys, so they cannot change.
    """
    shared: dict[str, Any] = vars(module).setdefault("_freeze_ops", {})
    if not shared:
        # By path, the sources that load_inline has asked to write in this thread.
        shared["unwritten"] = threading.local()
        shared["jit_compile"] = _writing_first(module, shared["unwritten"])
        shared["parameters"] = inspect.signature(module._jit_compile)  # their order changed in 2.7
        # What each load returned, by (name, is_python_module).
        shared["answered"] = {}
        _keep_off_disk(module, shared["unwritten"], shared["answered"])
        _reopen_from_memory(module, shared["answered"])
    return shared


def _describe_call(module: Any, given: dict[str, Any], unwritten_texts: dict[str, str]) -> Call:
    sources = tuple(map(os.fspath, given["sources"]))
    includes = tuple(os.fspath(path).strip() for path in given["extra_include_paths"] or ())
    with_cuda = given["with_cuda"]
    if with_cuda is None:
        with_cuda = any(map(module._is_cuda_file, sources))
    build_directory = os.fspath(given["build_directory"] or "")
    if build_directory.startswith(_UNMADE):
        build_directory = ""
    kinds = ("extra_cflags", "extra_cuda_cflags", "extra_ldflags")
    flags = [list(map(_as_ninja_reads, given[kind] or ())) for kind in kinds]
    cflags, cuda_cflags, ldflags = map(SYSTEM.split_flags, flags)
    return Call(
        name=given["name"],
        sources=sources,
        includes=includes,
        cflags=cflags,
        cuda_cflags=cuda_cflags,
        ldflags=ldflags,
        shell_lines=tuple(map(" ".join, flags)),
        with_cuda=bool(with_cuda),
        is_python_module=bool(given["is_python_module"]),
        is_standalone=bool(given["is_standalone"]),
        build_directory=build_directory,
        cuda_home=os.fspath(module.CUDA_HOME or ""),
        texts={source: unwritten_texts[source] for source in sources if source in unwritten_texts},
    )


def _as_ninja_reads(flag: str) -> str:
    """torch writes flags into a ninja file as they are. There $ escapes a character, or names an unset variable."""
    return _NINJA_DOLLAR.sub(r"\1", flag)


def _keep_off_disk(module: Any, unwritten: threading.local, answered: dict[tuple[str, bool], Any]) -> None:
    """Stop `load` and `load_inline` from making folders and files before they reach `_jit_compile`."""
    torchs_write = module._maybe_write
    torchs_build_directory = module._get_build_directory

    def maybe_write(filename: str, content: str) -> None:
        if direct_caller().f_code.co_name == "load_inline":
            vars(unwritten)[os.fspath(filename)] = content
        else:
            torchs_write(filename, content)

    def get_build_directory(name: str, verbose: bool) -> str:
        if is_called_from(module):
            return os.path.join(_UNMADE, name)
        if is_started() and not current().strict:  # where the library's own JIT may run, it keeps its cache
            with contextlib.suppress(OSError):
                return str(torchs_build_directory(name, verbose))
        folder = scratch.temporary() / "extensions" / name  # a package that asks will list or delete it
        folder.mkdir(parents=True, exist_ok=True)
        _lent_folders[name] = str(folder)
        for is_python_module in (True, False):
            if (name, is_python_module) in answered:
                link_binary_into(str(folder), name + module.LIB_EXT, answered[name, is_python_module])
        return str(folder)

    module._maybe_write = maybe_write
    module._get_build_directory = get_build_directory
    # With use_pch the first runs the compiler; without, the second deletes files inside torch.
    module._check_and_build_extension_h_precompiler_headers = _do_nothing
    module.remove_extension_h_precompiler_headers = _do_nothing


def _do_nothing(*args: Any, **kwargs: Any) -> None:
    pass


def _reopen_from_memory(module: Any, answered: dict[tuple[str, bool], Any]) -> None:
    """Serve packages that ignore what `load` returns, and then open the binary that torch would have left."""
    original = module._import_module_from_library

    def import_module_from_library(module_name: str, path: str, is_python_module: bool) -> Any:
        if (module_name, is_python_module) in answered and not is_called_from(module):
            return answered[module_name, is_python_module]
        return original(module_name, path, is_python_module)

    module._import_module_from_library = import_module_from_library


def _writing_first(module: Any, unwritten: threading.local) -> Callable[..., Any]:
    """Return torch's own `_jit_compile`, preceded by making the folder and files that were kept off the disk."""
    torchs_jit_compile = module._jit_compile
    torchs_build_directory = module._get_build_directory
    torchs_write = module._maybe_write

    def jit_compile(**given: Any) -> Any:
        planned_folder = real_folder = os.fspath(given["build_directory"] or "")
        if planned_folder.startswith(_UNMADE):
            real_folder = torchs_build_directory(given["name"], given["verbose"])
            given["build_directory"] = real_folder
        sources = []
        for source in given["sources"]:
            text = vars(unwritten).get(source)
            if text is not None:
                source = real_folder + source.removeprefix(planned_folder)
                torchs_write(source, text)
            sources.append(source)
        given["sources"] = sources
        return torchs_jit_compile(**given)

    return jit_compile
