"""What integrations are told about an app that is being frozen, and what they answer with."""

from __future__ import annotations

import ast
import enum
import warnings
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ..record import Evidence

# The module name of an entry script.
MAIN = "__main__"


class Module:
    """A .py file that goes into the bundle. It is read, never imported."""

    def __init__(self, name: str, path: Path) -> None:
        self.name = name
        self.path = path
        self.package = name.partition(".")[0]

    @property
    def place(self) -> str:
        """Where a bundle would have its .py file."""
        if self.name == MAIN:
            return self.path.name
        stem = self.name.replace(".", "/")
        return f"{stem}/__init__.py" if self.path.stem == "__init__" else f"{stem}.py"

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

    def __init__(self, root: Path, scripts: list[Path], evidence: Evidence) -> None:
        self.root = root
        self.scripts = scripts
        self.evidence = evidence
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
        # The adapters without which the app's own code would fail.
        self.needed_adapters: set[str] = set()
        # Whether the app's own code compiles GPU kernels as it runs, and whether one of its libraries may.
        self.compiles_kernels = False
        self.library_may_compile_kernels = False
        # The libraries whose source text a compiler reads as the app runs.
        self.sources: set[str] = set()
        # The app's own modules that call such a compiler, and those whose text it may go on to read.
        self.compiled_modules: list[Module] = []
        self.followed_modules: list[Module] = []


class Kind(enum.IntEnum):
    """What an entry of a bundle is. Where two files have one place, the kind that is later here holds."""

    # These have a module's name: its code, and its text as a .py file too, which for a package is all its modules'.
    MODULE = enum.auto()
    SOURCE = enum.auto()
    # This has a distribution's name, and stands for the files of its metadata.
    METADATA = enum.auto()

    # The rest have a *place*, which is a path from the bundle's folder of packages.
    FOLDER = enum.auto()
    # A file whose name alone matters. It is not on disk, and the runtime answers for it.
    NAME_ONLY = enum.auto()
    # A shared library that an integration's library opens as it runs. It needs nothing that the bundle lacks.
    LATE_LIBRARY = enum.auto()
    FILE = enum.auto()
    LIBRARY = enum.auto()
    # One that is needed once, wherever the freezer keeps the system's libraries.
    SYSTEM_LIBRARY = enum.auto()
    # One that a traced run opened, perhaps by its name alone.
    OPENED_LIBRARY = enum.auto()
    # Its path is the place that it leads to.
    LINK = enum.auto()
    PACK = enum.auto()


class Claim(enum.IntEnum):
    """How strong a file's claim to be in a bundle is."""

    # It is there in case it is needed.
    SPARE = enum.auto()
    # A run listed its folder, or tested for it.
    LOOKED_AT = enum.auto()
    USED = enum.auto()
    # A setting names its folder, or this very file.
    IN_NAMED_FOLDER = enum.auto()
    NAMED = enum.auto()


class Entry(NamedTuple):
    """One thing in a bundle."""

    kind: Kind
    name: str
    # Why it is there.
    reason: str
    # Where it is on this machine, if that is known.
    path: Path | None = None
    claim: Claim = Claim.USED
    # Whether a library goes in without its table of internal symbols.
    is_stripped: bool = False
    # The file that goes in instead of it, such as a library's stub.
    replacement: Path | None = None
    # That of a file which is there in name only, and which this machine need not have.
    size: int = 0


def entries_of(kind: Kind, paths: Mapping[str, Path], reason: str, claim: Claim = Claim.USED) -> list[Entry]:
    """Return an entry for each of these names."""
    return [Entry(kind, name, reason, path, claim) for name, path in paths.items()]
