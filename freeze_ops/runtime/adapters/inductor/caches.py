"""Inductor's and AOTAutograd's caches of compiled graphs, and Inductor's of autotuning.

An entry is found by its key, for which see keys.py, and is used only if its guards hold.
"""

from __future__ import annotations

import contextlib
import functools
import os
import pickle
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from ....pack import Archive, digests
from ... import imports
from ..base import Tracer
from . import keys, machine
from .debugging import without_debugging
from .names import archive_folder

_CODE_CACHE = "torch._inductor.codecache"
_AUTOGRAD_CACHE = "torch._functorch._aot_autograd.autograd_cache"
_AUTOTUNE_CACHE = "torch._inductor.runtime.autotune_cache"
_ANY_CPU = "any"

# While a copy of a graph is compiled for another CPU level, the key of the graph itself.
key_of_original = ContextVar("key_of_original", default="")


def serve(archive: Archive) -> None:
    """Look in a pack's archive before the caches on disk."""

    def shipped(folder: str) -> dict[str, bytes]:
        return {name: archive.read(name) for name in archive.names_in(folder) if _is_for_this_cpu(name)}

    def write(key: str, content: bytes, to_disk: Callable[[str, bytes], None]) -> None:
        if not _has_cpp(content):  # the key does not say which CPUs that is for
            to_disk(key, content)

    keys.start()
    _intercept_graph_caches(shipped, write, reads_disk=True)
    imports.after(_AUTOTUNE_CACHE, functools.partial(_intercept_autotuning, archive, None))


def record(tracer: Tracer) -> None:
    """Keep each graph that this process compiles. The caches on disk are passed over, or it would compile none."""
    compiled: dict[str, dict[str, bytes]] = {}

    def compiled_earlier(folder: str) -> dict[str, bytes]:
        return {name: content for name, content in compiled.get(folder, {}).items() if _is_for_this_cpu(name)}

    def write(key: str, content: bytes, to_disk: Callable[[str, bytes], None]) -> None:
        entry = pickle.loads(content)
        folder = _folder_of(key_of_original.get() or key)
        cpus = machine.vector_set() if _has_cpp(content) else _ANY_CPU
        name = f"{folder}/{cpus}-{digests.text_digest(entry.guards_expr or '')[:12]}"
        compiled.setdefault(folder, {})[name] = content
        tracer.keep(name, pickle.dumps(without_debugging(entry)))

    keys.start()
    _intercept_graph_caches(compiled_earlier, write, reads_disk=False)
    imports.after(_AUTOTUNE_CACHE, functools.partial(_intercept_autotuning, tracer.earlier, tracer))


def _folder_of(key: str) -> str:
    return f"{archive_folder()}graphs/{key}"


def _has_cpp(content: bytes) -> bool:
    return b"cpp_pybinding" in content


def _is_for_this_cpu(name: str) -> bool:
    return os.path.basename(name).partition("-")[0] in (_ANY_CPU, machine.vector_set())


# Graphs.


def _intercept_graph_caches(
    ours: Callable[[str], dict[str, bytes]], write: Callable[..., None], *, reads_disk: bool
) -> None:
    def patch_reading(module: Any) -> None:
        original = module.GuardedCache.iterate_over_candidates.__func__

        def iterate_over_candidates(cache: Any, local: bool, remote: Any, key: str) -> Iterator[Any]:
            if local:
                for content in ours(_folder_of(key)).values():
                    yield pickle.loads(content), content, True
            if reads_disk:
                yield from original(cache, local, remote, key)

        module.GuardedCache.iterate_over_candidates = classmethod(iterate_over_candidates)

    def patch_writing(class_name: str, module: Any) -> None:
        cache = getattr(module, class_name)
        cache._write_to_local_cache = staticmethod(functools.partial(write, to_disk=cache._write_to_local_cache))

    imports.after(_CODE_CACHE, patch_reading)
    imports.after(_CODE_CACHE, functools.partial(patch_writing, "FxGraphCache"))
    imports.after(_AUTOGRAD_CACHE, functools.partial(patch_writing, "AOTAutogradCache"))


# Autotuning.


def _intercept_autotuning(archive: Archive, tracer: Tracer | None, module: Any) -> None:
    cache_class = module.AutotuneCache
    real_create, real_save = cache_class.create, cache_class.save

    def create(inductor_meta: Any, filename: str, *args: Any, **kwargs: Any) -> Any:
        cache = real_create(inductor_meta, _in_this_cache_folder(filename), *args, **kwargs)
        if cache is not None and cache.local_cache is not None:
            path = Path(cache.local_cache[1])
            name = f"{archive_folder()}autotune/{path.name}"
            if archive.has(name):  # even over another result, so that the numbers are the traced ones
                _write_file(path, archive.read(name))
            if tracer is not None:
                tracer.keep_file(name, str(path))
        return cache

    def save(cache: Any, *args: Any, **kwargs: Any) -> Any:
        if cache.local_cache is not None:
            cache.local_cache = (cache.local_cache[0], _in_this_cache_folder(cache.local_cache[1]))
        return real_save(cache, *args, **kwargs)

    cache_class.create = staticmethod(create)
    cache_class.save = save


def _in_this_cache_folder(path: str) -> str:
    """A cached kernel still names the cache folder of the machine that compiled it."""
    folder = imports.by_name("torch._inductor.runtime.cache_dir_utils").cache_dir()
    return os.path.join(folder, *Path(path).parts[-2:])


def _write_file(path: Path, content: bytes) -> None:
    with contextlib.suppress(OSError):  # then it tunes again
        imports.by_name(_CODE_CACHE).write_atomic(str(path), content, make_dirs=True)
