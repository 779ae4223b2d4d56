"""Noting each module that the app imports, however it asks, and each whose source it reads."""

from __future__ import annotations

import functools
import importlib._bootstrap
import importlib.util
import sys
from typing import Any

from ...runtime import callers, imports
from ..journal import MODULE, Journal
from .watch_files import FileWatcher


def watch_modules(journal: Journal, files: FileWatcher) -> None:
    def note(name: str, spec: Any) -> None:
        if spec.has_location:
            journal.add(MODULE, name, spec.origin)
            files.module_found(name, spec.origin)
        else:
            for folder in spec.submodule_search_locations or ():
                journal.add(MODULE, name, folder)

    # The app will import these without a search, since Python or we have already.
    for name, module in list(sys.modules.items()):
        spec = getattr(module, "__spec__", None)
        if spec is not None and spec.name == name and name.partition(".")[0] in sys.stdlib_module_names:
            note(name, spec)

    # Statements, import_module, pickle and find_spec all come through here, whichever finder answers.
    real_find_spec = vars(importlib._bootstrap)["_find_spec"]

    def find_spec(name: str, *args: Any, **kwargs: Any) -> Any:
        spec = real_find_spec(name, *args, **kwargs)
        if spec is not None:
            note(name, spec)
        return spec

    vars(importlib._bootstrap)["_find_spec"] = vars(importlib.util)["_find_spec"] = find_spec
    imports.after("inspect", functools.partial(_watch_source_reading, files))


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
