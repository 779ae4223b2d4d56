"""Limiting PyInstaller's search for modules to what `prune` keeps.

It never sees what is dropped. And most of its time goes on reading each module for its imports, which is not needed
where the bundle has all that the module could import. Each module is still in its graph, so the hooks still run.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from typing import Any

from altgraph.Graph import Graph
from PyInstaller.depend import analysis as graphs
from PyInstaller.utils import hooks

from ...bundling import Choice, choose, kept_modules
from ...config import RUNS
from ...tracing import check_record_is_current
from .analysis_inputs import scripts_of, settings_of

_FEW_EDGES = 30

# The search that is being limited. A spec file's analyses run one after another.
_current: _Search | None = None
_real_edge_between = Graph.edge_by_node


def choice_for(analysis: Any) -> Choice | None:
    """Return what `prune` and `keep` keep of the environment for an analysis. It is worked out once."""
    if "freeze_ops_choice" not in vars(analysis):
        settings = settings_of(analysis)
        if settings.prune == RUNS and not settings.is_off:
            check_record_is_current(settings)
        choice = None if settings.is_off else choose(settings, scripts_of(analysis), analysis.hiddenimports)
        analysis.freeze_ops_choice = choice
    found: Choice | None = analysis.freeze_ops_choice
    return found


def limit(analysis: Any) -> None:
    """From now until `end`, leave out what is dropped. At "runs", read no module of what is kept whole."""
    global _current
    choice = choice_for(analysis)
    if _current is None and choice is not None and settings_of(analysis).prunes_packages:
        _current = _Search(choice, analysis.excludes)


def stop_reading() -> None:
    """Read no more modules of what is kept whole, at either level. The app's imports have all been followed."""
    if _current is not None:
        _current.is_reading = False


def end() -> None:
    global _current
    if _current is not None:
        _current.undo()
    _current = None


class _Search:
    def __init__(self, choice: Choice, excluded: list[str]) -> None:
        self.is_reading = choice.level != RUNS
        self._choice = choice
        self._excluded = excluded
        self._kept: list[str] = []
        self._graph_class = graphs.PyiModuleGraph
        self._real_find = self._graph_class._find_module_path
        self._real_load = self._graph_class._load_module
        self._real_collect = hooks.collect_submodules
        # Functions, and not bound methods, since each must be given the graph.
        self._graph_class._find_module_path = lambda *args: self._find(*args)
        self._graph_class._load_module = lambda *args: self._load(*args)
        hooks.collect_submodules = self._collect_submodules
        Graph.edge_by_node = _edge_between

    def undo(self) -> None:
        self._graph_class._find_module_path = self._real_find
        self._graph_class._load_module = self._real_load
        hooks.collect_submodules = self._real_collect
        Graph.edge_by_node = _real_edge_between
        graphs._cached_module_graph_ = None  # or the next analysis would start from modules that were not read

    def _find(self, graph: Any, name: str, last_part: str, folders: list[str]) -> tuple[str, Any]:
        path, loader = self._real_find(graph, name, last_part, folders)
        paths = getattr(loader, "namespace_dirs", [path])
        if all(self._choice.drops_module(name, each) for each in paths):
            raise ImportError(f"{name} is pruned")
        return path, loader

    def _load(self, graph: Any, name: str, path: str, loader: Any) -> tuple[Any, Any]:
        """Return a module's node, and the code that PyInstaller is to read, if any."""
        code = None
        if not self.is_reading and type(loader) is SourceFileLoader and self._choice.is_whole(path):
            code = _code_of(loader)
        if code is None:
            return self._real_load(graph, name, path, loader)  # type: ignore[no-any-return]
        node, _ = self._real_load(graph, name, path, _NoSource(loader.name, path))
        node.code = code
        return node, None

    def _collect_submodules(
        self, package: str, filter: Callable[[str], bool] = bool, *args: Any, **kwargs: Any
    ) -> list[str]:
        """Answer a hook from the list of a package's files. PyInstaller would import every one of its modules."""
        self._kept = self._kept or sorted(kept_modules(self._choice, self._excluded))
        names = [name for name in self._kept if f"{name}.".startswith(f"{package}.")]
        if names:
            return [name for name in names if filter(name)]
        path = self._choice.locator.module(package)
        if path is not None and self._choice.drops(path):
            return []
        return list(self._real_collect(package, filter, *args, **kwargs))


def _edge_between(graph: Any, importer: object, module: object) -> Any:
    """Find an edge from the module's end. altgraph goes through all the importer's, and a hook has thousands."""
    if importer not in graph or module not in graph or graph.out_degree(importer) < _FEW_EDGES:
        return _real_edge_between(graph, importer, module)
    for edge in graph.inc_edges(module):
        if graph.head(edge) == importer:
            return edge
    return None


class _NoSource(SourceFileLoader):
    def get_source(self, fullname: str) -> str:
        return ""


def _code_of(loader: SourceFileLoader) -> Any:
    """Return a module's code as Python would import it, which is from its .pyc file if that is up to date."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return loader.get_code(loader.name)
    except (SyntaxError, ValueError, OSError):  # PyInstaller has its own way with these
        return None
