"""Running a function just before or just after a module is imported, without importing it.

Copies of the runtime know each other by the `is_freeze_ops` of their finders, whose class must stay in a
module directly inside the runtime package.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

_before: "dict[str, list[Callable[[], None]]]" = {}
_after: "dict[str, list[Callable[[Any], None]]]" = {}
# Modules that are in sys.modules already, and whose `after` actions are still to come.
_unfinished: set[str] = set()


def before(name: str, action: "Callable[[], None]") -> None:
    """Call `action` once, before a module's code first runs, or now if it has."""
    if name in sys.modules:
        action()
        return
    _before.setdefault(name, []).append(action)
    _install_finder()


def after(name: str, action: "Callable[[Any], None]") -> None:
    """Call `action` with a module each time that its code has run, and now if it has."""
    _after.setdefault(name, []).append(action)
    _install_finder()
    if name in sys.modules and name not in _unfinished:
        action(sys.modules[name])


def by_name(name: str) -> "Any":
    """Import a module out of the freezers' sight.

    They would bundle torch with every op, and Nuitka follows importlib.import_module too.
    """
    __import__(name)
    return sys.modules[name]


def other_runtimes() -> "list[Any]":
    """Return the copies of this package that installed ops wheels have started."""
    runtimes = []
    for finder in filter(_belongs_to_another_copy, sys.meta_path):
        package = type(finder).__module__.rpartition(".")[0]
        runtimes.append(sys.modules[package])
    return runtimes


def stop_other_runtimes() -> None:
    """Switch off the runtimes of installed ops wheels, in a process that must see the real loaders."""
    sys.meta_path[:] = [finder for finder in sys.meta_path if not _belongs_to_another_copy(finder)]


def _belongs_to_another_copy(finder: object) -> bool:
    return hasattr(finder, "is_freeze_ops") and finder is not _FINDER


def _install_finder() -> None:
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)


def _run_before(name: str) -> None:
    for action in _before.pop(name, ()):
        action()


class _Finder:
    """Finds a watched module as the finders after it would, and wraps its loader."""

    is_freeze_ops = True

    def find_spec(
        self, name: str, path: "Sequence[str] | None" = None, target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if name not in _before and name not in _after:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if not hasattr(finder, "find_spec"):
                continue
            spec = finder.find_spec(name, path, target)
            if spec is None:
                continue
            if spec.loader is None:  # a namespace package, which has no code to wait for
                _run_before(name)
            else:
                spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
            return spec
        return None


class _Loader:
    """Stands in for a module's loader until the module runs, and then steps aside."""

    def __init__(self, loader: "Any") -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._loader, name)

    def exec_module(self, module: "ModuleType") -> None:
        spec = module.__spec__
        assert spec is not None
        module.__loader__ = spec.loader = self._loader
        _unfinished.add(spec.name)
        try:
            _run_before(spec.name)
            self._loader.exec_module(module)
        finally:
            _unfinished.discard(spec.name)
        for action in _after.get(spec.name, ()):
            action(module)


_FINDER = _Finder()
