"""What integrations are told about an app that is being frozen, and what they answer with."""

from __future__ import annotations

import ast
import warnings
from functools import cached_property
from pathlib import Path

from ..record import Record

# The module name of an entry script.
MAIN = "__main__"


class Module:
    """A .py file that goes into the bundle. It is read, never imported."""

    def __init__(self, name: str, path: Path) -> None:
        self.name = name
        self.path = path
        self.package = name.partition(".")[0]

    @cached_property
    def text(self) -> bytes:
        return self.path.read_bytes()

    @cached_property
    def nodes(self) -> list[ast.AST]:
        """Every node of its syntax tree. A file that is not Python has none; that is for the freezer to report."""
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return list(ast.walk(ast.parse(self.text)))
        except (OSError, SyntaxError, ValueError, RecursionError):
            return []


class App:
    """An app's code, as the freezer found it."""

    def __init__(self, root: Path, scripts: list[Path], record: Record) -> None:
        self.root = root
        self.scripts = scripts
        self.record = record
        # The scripts and the project's own modules.
        self.own_modules = [Module(MAIN, script) for script in scripts]
        # The modules of installed packages, except those that have an integration.
        self.library_modules: list[Module] = []
        # Every top-level package that the bundle will hold.
        self.packages: set[str] = set()


class AppFindings:
    """What the integrations' scans of an app found."""

    def __init__(self) -> None:
        # Whether the bundle needs a pack and the runtime, even if no op is wanted in the end.
        self.needs_runtime = False
        # Whether the app's own code compiles GPU kernels as it runs, and whether one of its libraries may.
        self.compiles_kernels = False
        self.library_may_compile_kernels = False
        # Modules and packages whose source text a compiler reads as the app runs.
        self.sources: set[str] = set()


class BundleContents:
    """What a bundle needs besides the pack and whatever its freezer finds. A *place* is relative to its packages."""

    def __init__(self) -> None:
        # Modules that nothing imports by a statement.
        self.modules: set[str] = set()
        # Folders that the freezer must search for the app's own modules.
        self.search_path: set[Path] = set()
        # Packages and modules that must be .py files on disk too.
        self.sources: set[str] = set()
        # Packages whose frames or source the adapters read, which compiling to C would take away.
        self.kept_as_bytecode: set[str] = set()
        # Data files and shared libraries, by place.
        self.files: dict[str, Path] = {}
        self.libraries: dict[str, Path] = {}
        # Shared libraries that are opened as the app runs, perhaps by name alone: those that a trace saw, and
        # those of an integration's library, which need nothing that the bundle lacks.
        self.opened_libraries: dict[str, Path] = {}
        self.late_libraries: dict[str, Path] = {}
        # Places whose name alone matters.
        self.empty_files: set[str] = set()
        self.folders: set[str] = set()
        # The place of each file that the app opens by a path relative to its working folder, by that path.
        self.working_files: dict[str, str] = {}
        # By name. Each is needed once, wherever the freezer keeps the system's libraries.
        self.system_libraries: dict[str, Path] = {}
        # Distributions whose metadata is asked for.
        self.distributions: set[str] = set()
