"""The flags with which the installed torch builds an extension, with markers where an op's own go."""

from __future__ import annotations

import inspect
import os
import shlex
from typing import Any


def answer(markers: dict[str, str]) -> dict[str, Any]:
    os.environ.pop("CC", None)  # torch would pass it to nvcc, which the caller does itself
    import torch
    from torch.utils import cpp_extension

    # The runtime patches these, so a release without one of them is refused now and not on a user's machine.
    patched = ("_jit_compile", "_get_build_directory", "_maybe_write", "_is_cuda_file", "is_ninja_available")
    for name in (
        *patched,
        "verify_ninja_availability",
        "_import_module_from_library",
        "check_compiler_ok_for_platform",
        "CUDA_HOME",
    ):
        getattr(cpp_extension, name)

    cpp_extension.CUDA_HOME = os.path.abspath(markers["toolkit"])
    found = {"cpu": _flags(cpp_extension, markers, with_cuda=False), "archs": []}
    if torch.version.cuda:
        found["cuda"] = _flags(cpp_extension, markers, with_cuda=True)
        found["archs"] = (torch._C._cuda_getArchFlags() or "").split()
    return found


def _flags(cpp_extension: Any, markers: dict[str, str], with_cuda: bool) -> dict[str, list[str]]:
    written: dict[str, Any] = {}
    cpp_extension._write_ninja_file = lambda **arguments: written.update(arguments)
    arguments = {
        "path": "build.ninja",
        "name": markers["name"],
        "sources": ["op.cpp"],
        "extra_cflags": [markers["flags"]],
        "extra_cuda_cflags": [markers["flags"]],
        "extra_sycl_cflags": [],
        "extra_ldflags": [markers["flags"]],
        "extra_include_paths": [markers["includes"]],
        "with_cuda": with_cuda,
        "with_sycl": False,
        "is_standalone": False,
        "verbose": False,
    }

    def call(function: Any) -> Any:
        return function(**{name: arguments[name] for name in inspect.signature(function).parameters})

    # torch leaves this folder unquoted in the link flags, and older releases in the compile flags too.
    folder = os.path.dirname(os.path.dirname(cpp_extension.__file__))
    arguments["extra_ldflags"] = call(cpp_extension._prepare_ldflags)
    call(cpp_extension._write_ninja_file_to_build_library)

    def words(fragments: list[str] | None) -> list[str]:
        if os.name == "nt":
            return [fragment.strip('"') for fragment in fragments or ()]
        split = []
        for fragment in fragments or ():
            option, unquoted, rest = fragment.partition(folder)
            if unquoted and option in ("-L", "-I", "-isystem "):
                split += [*option.split()[: option.count(" ")], option.rpartition(" ")[2] + folder + rest]
            else:
                split += shlex.split(fragment)
        return split

    return {name: words(written[name]) for name in ("cflags", "cuda_cflags", "ldflags")}
