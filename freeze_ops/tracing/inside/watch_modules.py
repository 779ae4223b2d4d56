"""Noting each module that the app imports or asks about, and each whose source it reads or rewrites."""

from __future__ import annotations

import functools
import importlib._bootstrap
import importlib.util
import sys
from importlib.machinery import SourceFileLoader
from types import CodeType
from typing import Any

from ...runtime import callers, imports
from ..events import RUNNERS_PACKAGES, Imported, ModuleFound, NotFound, Probed, Rewritten
from ..journal import Journal
from .activity import doing_own_work, is_own_work
from .watch_files import FileWatcher


def watch_modules(journal: Journal, files: FileWatcher) -> None:
    # The files of the modules that a loader other than Python's own is to load, by name.
    hooked: dict[str, str] = {}

    def note_if_rewritten(name: str, code: CodeType) -> None:
        if name in hooked and code != _plain_code(name, hooked.pop(name)):
            journal.add(Rewritten(name))

    files.on_module_code = note_if_rewritten

    def note(kind: type[ModuleFound], name: str, spec: Any) -> None:
        if spec is None:
            if not is_own_work.get():
                journal.add(NotFound(name))
        elif spec.has_location:
            journal.add(kind(spec.origin, name))
            files.module_found(name, spec.origin)
            is_runners = type(spec.loader).__module__.partition(".")[0] in RUNNERS_PACKAGES  # it rewrites asserts
            if type(spec.loader) is not SourceFileLoader and not is_runners and spec.origin.endswith(".py"):
                hooked[name] = spec.origin
        else:
            for folder in spec.submodule_search_locations or ():
                journal.add(kind(folder, name))

    # The app will import these without a search, since Python or we have already.
    for name, module in list(sys.modules.items()):
        spec = getattr(module, "__spec__", None)
        if spec is not None and spec.name == name and name.partition(".")[0] in sys.stdlib_module_names:
            note(Imported, name, spec)

    real_find_spec = vars(importlib._bootstrap)["_find_spec"]

    def find_spec(kind: type[ModuleFound], name: str, *args: Any, **kwargs: Any) -> Any:
        spec = real_find_spec(name, *args, **kwargs)
        note(kind, name, spec)
        return spec

    # Statements, import_module and pickle all come through the first, whichever finder answers.
    vars(importlib._bootstrap)["_find_spec"] = functools.partial(find_spec, Imported)
    vars(importlib.util)["_find_spec"] = functools.partial(find_spec, Probed)
    imports.after("inspect", functools.partial(_watch_source_reading, files))


def _plain_code(name: str, file: str) -> CodeType | None:
    """Return a module's code as Python's own loader has it."""
    try:
        with doing_own_work():
            return SourceFileLoader(name, file).get_code(name)
    except (SyntaxError, OSError):  # the hook adds to the language, or the file is in an archive
        return None


def _watch_source_reading(files: FileWatcher, inspect: Any) -> None:
    """Note the source that inspect.getsource reads. It goes through linecache, as tracebacks do, which need none."""
    real_findsource = inspect.findsource

    @functools.wraps(real_findsource)
    def findsource(thing: Any) -> Any:
        found = real_findsource(thing)
        # inspect.stack() only adds a line of context if it can.
        if callers.direct_caller().f_code.co_name != "getframeinfo":
            files.note_read(inspect.getfile(thing))
        return found

    inspect.findsource = findsource
