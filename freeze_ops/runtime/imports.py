"""Running a function just before or just after a module is imported, without importing it."""

from __future__ import annotations

import sys

TYPE_CHECKING = False  # see freeze_ops/__init__.py
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

_before: dict[str, list[Callable[[], None]]] = {}
_after: dict[str, list[Callable[[ModuleType], None]]] = {}


def before(name: str, action: Callable[[], None]) -> None:
    if name in sys.modules:
        action()
    else:
        _before.setdefault(name, []).append(action)
        _watch()


def after(name: str, action: Callable[[ModuleType], None]) -> None:
    _after.setdefault(name, []).append(action)
    _watch()
    if name in sys.modules:
        action(sys.modules[name])


def by_name(name: str) -> Any:
    """Import a module out of the freezers' sight. They would bundle torch with every op, and Nuitka follows
    importlib.import_module too."""
    __import__(name)
    return sys.modules[name]


def other_runtimes() -> list[Any]:
    """The copies of this package that installed ops wheels have started."""
    finders = filter(_is_another_copys, sys.meta_path)
    return [sys.modules[type(finder).__module__.rpartition(".")[0]] for finder in finders]


def stop_other_copies() -> None:
    """Switch off the runtimes of installed ops wheels, in a process that must see the real loaders."""
    sys.meta_path[:] = [finder for finder in sys.meta_path if not _is_another_copys(finder)]


def _is_another_copys(finder: object) -> bool:
    return hasattr(finder, "is_freeze_ops") and finder is not _FINDER


def _watch() -> None:
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)


class _Finder:
    is_freeze_ops = True

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _before and name not in _after:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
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

    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        spec = module.__spec__
        assert spec is not None
        module.__loader__ = spec.loader = self._loader
        _run_before(spec.name)
        self._loader.exec_module(module)
        for action in _after.get(spec.name, ()):
            action(module)


def _run_before(name: str) -> None:
    for action in _before.pop(name, ()):
        action()


_FINDER = _Finder()
