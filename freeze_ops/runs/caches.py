"""Keeping what a sheltered run compiled or downloaded, so that the next one need not do it again.

A new file of a known cache is put in that cache. Nothing there is ever replaced. Where a compiler has replaced its own
files, our cache keeps the new ones, and later runs are shown them for as long as the real folder stays as it is.
"""

from __future__ import annotations

import contextlib
import filecmp
import os
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

import platformdirs

from ..cache import Cache, children, key_of
from ..files import TEMPORARY_PREFIX, file_states, paths_under, remove_tree
from ..installed import STANDARD_FOLDERS, site_folders
from ..integrations import integration_classes
from ..models import MODEL_CACHES
from .program import ResolvedRun

_FOLDER, _FILES = "folder", "files"


def compilers_caches(variables: Mapping[str, str]) -> list[str]:
    """Return how the paths start of the caches for compiled code."""
    starts = [f"{Path.home() / '.nv'}{os.sep}"]
    for integration in integration_classes():
        for start in integration.compiled_caches:
            starts.append(os.path.expanduser(start.format_map({"temporary": tempfile.gettempdir()})))
        for name in integration.cache_variables:
            starts += [os.path.join(variables[name], "")] if os.path.isabs(variables.get(name, "")) else []
    return starts


def cache_folders(resolved: ResolvedRun) -> list[Path]:
    """Return the folders of all known caches, but for any that is so wide as to hold the author's own work."""
    variables = _variables_of(resolved)
    folders = [platformdirs.user_cache_path(), Path(variables.get("CCACHE_DIR") or Path.home() / ".ccache")]
    folders += [cache.folder(variables) for cache in MODEL_CACHES]
    folders += [Path(start) for start in compilers_caches(variables) if start.endswith(os.sep)]
    wide = [resolved.folder.resolve(), Path.home().resolve(), Path(tempfile.gettempdir()).resolve()]
    real_folders = [folder.resolve() for folder in folders if folder.is_absolute()]
    return [folder for folder in real_folders if not any(path.is_relative_to(folder) for path in wide)]


def keep_in_caches(resolved: ResolvedRun, written: Mapping[Path, Path]) -> None:
    """`written` has where each file is that a run wrote, which must have ended well."""
    compiled = _real_starts_of_compiled(resolved)
    starts = (*compiled, *(os.path.join(folder, "") for folder in cache_folders(resolved)))
    installed = tuple(os.path.join(folder.resolve(), "") for folder in (*site_folders(), *STANDARD_FOLDERS))
    outputs = [(resolved.folder / name).resolve() for name in resolved.run.outputs]
    cached = {}
    for path, copy in written.items():
        is_bytecode = path.parent.name == "__pycache__" and str(path).startswith(installed)
        if (is_bytecode or str(path).startswith(starts)) and not any(map(path.is_relative_to, outputs)):
            cached[path] = copy

    # A new file beside a replaced one may say that that is up to date.
    changed = {path.parent for path, copy in cached.items() if os.path.lexists(path) and not _is_same(path, copy)}
    for path in sorted(cached, key=lambda path: cached[path].is_symlink()):  # so that no link comes before its file
        if path.parent not in changed and not os.path.lexists(path):
            with contextlib.suppress(OSError):  # a cache that cannot be written must not cost the run
                _add(cached[path], path)
    for folder in changed:
        if f"{folder}{os.sep}".startswith(compiled):
            with contextlib.suppress(OSError):
                _keep_rebuilt(folder, [copy for path, copy in cached.items() if path.parent == folder])


def rebuilt_files(resolved: ResolvedRun) -> dict[Path, Path]:
    """Return what earlier runs compiled again, by the path that each is to be shown at."""
    files: dict[Path, Path] = {}
    for entry in children(Cache().folder / "rebuilt"):
        with contextlib.suppress(OSError):
            folder = Path(os.fsdecode((entry / _FOLDER).read_bytes()))
            if f"{folder}{os.sep}".startswith(_real_starts_of_compiled(resolved)) and entry.name == _key_of(folder):
                os.utime(entry)
                files |= {folder / name: Path(path) for name, path in paths_under(entry / _FILES).items()}
    return files


def _variables_of(resolved: ResolvedRun) -> dict[str, str]:
    return {**os.environ, **dict(resolved.run.env)}


def _real_starts_of_compiled(resolved: ResolvedRun) -> tuple[str, ...]:
    folders = cache_folders(resolved)
    starts = []
    for start in compilers_caches(_variables_of(resolved)):
        real = Path(start).resolve()
        if not start.endswith(os.sep):
            starts.append(str(real))
        elif real in folders:
            starts.append(os.path.join(real, ""))
    return tuple(starts)


def _is_same(path: Path, copy: Path) -> bool:
    if path.is_symlink() or copy.is_symlink():
        return path.is_symlink() and copy.is_symlink() and path.readlink() == copy.readlink()
    return path.is_file() and filecmp.cmp(path, copy)


def _add(copy: Path, path: Path) -> None:
    """Give a file its name in one step, which fails if that is taken."""
    if path.parent.resolve() != path.parent:  # the run has put a folder in the place of a link
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(copy, path, follow_symlinks=False)
    except OSError:  # it is on another disk
        whole = path.with_name(TEMPORARY_PREFIX + os.urandom(8).hex())
        try:
            shutil.copy2(copy, whole, follow_symlinks=False)
            os.link(whole, path, follow_symlinks=False)
        finally:
            whole.unlink(missing_ok=True)


def _key_of(folder: Path) -> str:
    return key_of(folder, file_states(folder))


def _keep_rebuilt(folder: Path, copies: list[Path]) -> None:
    cache = Cache()
    entry = cache.folder / "rebuilt" / _key_of(folder)
    with cache.workspace() as workspace, cache.lock(entry.name):
        (workspace / "entry" / _FILES).mkdir(parents=True)
        (workspace / "entry" / _FOLDER).write_bytes(os.fsencode(folder))
        for copy in copies:
            shutil.copy2(copy, workspace / "entry" / _FILES)
        remove_tree(entry)
        entry.parent.mkdir(exist_ok=True)
        (workspace / "entry").rename(entry)
