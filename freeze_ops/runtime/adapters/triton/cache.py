"""Triton's cache of compiled kernels and of autotuning results, kept by a trace and served from the pack.

An entry is found by Triton's own key, which covers the kernel's source, its options and the GPU's architecture.
"""

from __future__ import annotations

import functools
import json
import os
from pathlib import Path
from typing import Any

from ....pack import Archive
from ... import imports
from ..base import Tracer

_CACHE = "triton.runtime.cache"
_TUNING_SUFFIX = ".autotune.json"
_GROUP_SUFFIX = ".group"
# Inductor's kernels are many, and nothing reads their intermediate forms.
_GENERATED_PREFIX = "triton_"
_NEEDED_TO_LAUNCH = (".cubin", ".json")


def is_in(archive: Archive) -> bool:
    return any(name.startswith("triton/") for name in archive.names)


def intercept(archive: Archive, tracer: Tracer | None = None) -> None:
    """Fill Triton's cache from an archive as it is asked, and give a tracer all that it is asked for."""
    os.environ.setdefault("TRITON_CACHE_AUTOTUNING", "1")
    for name in (_CACHE, "triton.compiler.compiler"):  # the key moved in 3.5
        imports.after(name, _pin_triton_key)
    imports.after(_CACHE, functools.partial(_intercept_kernels, archive, tracer))
    imports.after(_CACHE, functools.partial(_intercept_tuning, archive, tracer))


def _version() -> str:
    return str(imports.by_name("triton").__version__)


def _name_of(cache: Any, file_name: str) -> str:
    return f"triton/{_version()}/{cache.key}/{file_name}"


def _pin_triton_key(module: Any) -> None:
    """It is a digest of Triton's files, which a freezer changes. The pack is tied to Triton's version instead."""
    if hasattr(module, "triton_key"):
        module.triton_key = _version


def _intercept_kernels(archive: Archive, tracer: Tracer | None, module: Any) -> None:
    manager = module.FileCacheManager
    real_get_group, real_put_group = manager.get_group, manager.put_group

    def keep(cache: Any, group_name: str, paths: dict[str, str]) -> None:
        names = sorted(paths)
        if group_name.startswith(_GENERATED_PREFIX):
            names = [name for name in names if name.endswith(_NEEDED_TO_LAUNCH)]
        if tracer is not None:
            for name in names:
                tracer.keep(_name_of(cache, name), Path(paths[name]).read_bytes())
            tracer.keep(_name_of(cache, group_name + _GROUP_SUFFIX), json.dumps(names).encode())

    def get_group(cache: Any, filename: str) -> Any:
        listing = _name_of(cache, filename + _GROUP_SUFFIX)
        paths = real_get_group(cache, filename)
        if not paths and archive.has(listing):
            paths = {}
            for name in json.loads(archive.read(listing)):
                paths[name] = cache.put(archive.read(_name_of(cache, name)), os.path.basename(name))
            real_put_group(cache, filename, paths)
        if paths:
            keep(cache, filename, paths)
        return paths

    def put_group(cache: Any, filename: str, group: dict[str, str]) -> Any:
        keep(cache, filename, group)
        return real_put_group(cache, filename, group)

    manager.get_group, manager.put_group = get_group, put_group


def _intercept_tuning(archive: Archive, tracer: Tracer | None, module: Any) -> None:
    manager = module.FileCacheManager
    real_get_file = manager.get_file

    def get_file(cache: Any, filename: str) -> Any:
        if filename.endswith(_TUNING_SUFFIX):
            name = _name_of(cache, filename)
            if archive.has(name):  # even over another result, so that the numbers are the traced ones
                cache.put(archive.read(name), filename)
            if tracer is not None:
                tracer.keep_file(name, os.path.join(cache.cache_dir, filename))
        return real_get_file(cache, filename)

    manager.get_file = get_file
