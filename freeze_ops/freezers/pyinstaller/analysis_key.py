"""The cache key of PyInstaller's search, apart from the text of the app's own code."""

from __future__ import annotations

import importlib.machinery
import logging
import os
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ...cache import key_of
from ...files import changed_ns, file_digest
from ...installed import data_folder, site_folders
from ...runtime import callers, watch_path_tests
from .analysis_inputs import hook_folders, is_authors

# A shell changes these from one command to the next.
_FLEETING_VARIABLES = ("_", "SHLVL", "OLDPWD", "PYTEST_CURRENT_TEST")
_FINDING_VARIABLES = ("PYTHONPATH", "PYTHONOPTIMIZE", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")
_MODULE_SUFFIXES = (".py", *importlib.machinery.EXTENSION_SUFFIXES)

# What the author's hooks have opened, listed or tested for in this process.
_seen_by_hooks: set[str] = set()


def watch_own_hooks(analysis: Any) -> None:
    """From now on, note each path that one of the author's hooks looks at."""
    folders = tuple(folder + os.sep for folder in _own_hook_folders(analysis))
    if not folders or vars(analysis).get("freeze_ops_watches_hooks"):
        return
    analysis.freeze_ops_watches_hooks = True

    def note(path: Any) -> None:
        is_path = isinstance(path, str | os.PathLike) and "__pycache__" not in str(path)
        if is_path and is_authors(os.path.abspath(path)):
            files = (os.path.abspath(frame.f_code.co_filename) for frame in callers.every_frame())
            if any(file.startswith(folders) for file in files):
                _seen_by_hooks.add(os.path.abspath(path))

    def on_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("open", "os.listdir", "os.scandir"):
            note(arguments[0])

    sys.addaudithook(on_audit_event)
    watch_path_tests(note)


def paths_to_watch(analysis: Any, own_files: Iterable[str]) -> dict[str, list[str]]:
    """Return the paths that a complete analysis rests on, by how each is judged. `own_files` are judged elsewhere."""
    items = [*analysis.scripts, *analysis.pure, *analysis.binaries, *analysis.datas]
    collected = {source for _, source, kind in items if kind != "SYMLINK" and source and os.path.isabs(source)}
    work = os.path.dirname(analysis.tocfilename) + os.sep
    files = {path for path in collected - set(own_files) if not path.startswith(work)}
    listed = {os.path.dirname(path) for path in collected if not is_authors(path)}
    for site in filter(os.path.isdir, site_folders()):
        listed.add(str(site))
        files.update(map(str, site.glob("*.pth")))

    searched = {os.path.abspath(folder) for folder in analysis.pathex if is_authors(os.path.abspath(folder))}
    missing = []
    for node in analysis.graph.iter_graph():
        if type(node).__name__ == "MissingModule":
            missing += [os.path.join(root, *str(node.identifier).split(".")) for root in searched]
    searched.update(
        os.path.dirname(source) for _, source, _ in (*analysis.scripts, *analysis.pure) if is_authors(source)
    )
    hooked = set(_seen_by_hooks)
    for folder in _own_hook_folders(analysis):
        hooked.update([folder, *map(str, Path(folder).rglob("*"))])
        # A hook for one of the app's packages may collect from it, or import it, in a process of its own.
        for name in {path.stem.removeprefix("hook-").partition(".")[0] for path in Path(folder).rglob("hook-*.py")}:
            for root in searched:
                hooked.update(map(str, (*Path(root, name).rglob("*"), Path(root, name), Path(root, f"{name}.py"))))
    hooked = {path for path in hooked if "__pycache__" not in path}
    watched = {"files": files, "listed": listed, "searched": searched, "missing": set(missing), "hooked": hooked}
    return {kind: sorted(paths) for kind, paths in watched.items()}


def states_of(analysis: Any, watched: dict[str, list[str]]) -> dict[str, str]:
    """Return a digest for each kind of thing, under the words for a message that says that it has changed."""
    names = list(_FINDING_VARIABLES)
    if _own_hook_folders(analysis):  # which may read any
        names = sorted(os.environ.keys() - _FLEETING_VARIABLES)
    return {
        "a variable": key_of([(name, os.environ.get(name)) for name in names]),
        "a file of the bundle's": key_of(list(map(_identity_of, watched["files"]))),
        "an installed package": key_of(list(map(_names_in, watched["listed"]))),
        "the app's list of modules": key_of(list(map(_modules_in, watched["searched"]))),
        "a module that was missing": key_of(list(map(_is_importable, watched["missing"]))),
        "a hook, or what it looked at": key_of(list(map(_content_of, watched["hooked"]))),
    }


def changed_since_start(paths: Iterable[str]) -> bool:
    """Return whether a file of the author's has changed since PyInstaller started, and so perhaps after it was read."""
    # PyInstaller imports logging before it reads anything, and logging notes when.
    record = logging.makeLogRecord({})
    started_ns = int((record.created - record.relativeCreated / 1000) * 1e9)
    own = [path for path in paths if is_authors(path) and os.path.isfile(path)]
    return any(started_ns <= changed_ns(os.stat(path)) <= time.time_ns() for path in own)


def _own_hook_folders(analysis: Any) -> list[str]:
    folders = map(os.path.abspath, hook_folders(analysis))
    ours = str(data_folder("hooks"))
    return [folder for folder in folders if is_authors(folder) and folder != ours and any(Path(folder).rglob("*.py"))]


def _identity_of(path: str) -> object:
    try:
        status = os.stat(path)
    except OSError:
        return None
    # An installer that links to a package's file from another environment changes it too, as the system sees it.
    return status.st_size, status.st_mtime_ns, status.st_ino, changed_ns(status) if is_authors(path) else 0


def _content_of(path: str) -> object:
    if os.path.isdir(path):
        return sorted(set(_names_in(path)) - {"build", "dist"})
    return file_digest(path) if path.endswith(".py") else _identity_of(path)


def _names_in(folder: str) -> list[str]:
    try:
        return sorted(set(os.listdir(folder)) - {"__pycache__"})
    except OSError:
        return []


def _modules_in(folder: str) -> list[str]:
    """Return the modules and packages in a folder, since a new one may hide another of its name."""
    names = _names_in(folder)
    return [name for name in names if name.endswith(_MODULE_SUFFIXES) or os.path.isfile(f"{folder}/{name}/__init__.py")]


def _is_importable(stem: str) -> tuple[bool, bool]:
    """Return whether there is a folder, which is a package whatever it holds, and whether there is a module."""
    return os.path.isdir(stem), any(os.path.isfile(stem + suffix) for suffix in _MODULE_SUFFIXES)
