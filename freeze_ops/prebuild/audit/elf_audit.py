"""Doing on paper what Linux's dynamic loader would: finding an op's libraries, and resolving its symbols."""

from __future__ import annotations

import functools
import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from ...binaries import read_elf, read_symbols
from ...toolchain import output_of, shared_libraries
from ..compile import Binary
from ..context import Context
from .findings import AuditError, Findings, missing_init_error

_DRIVER_FUNCTION = re.compile(r"cu[A-Z]")


class ElfAudit:
    def __init__(self, context: Context) -> None:
        self._context = context
        # Each path at which a library could have been found.
        self.looked_for: set[Path] = set()
        # Every op needs the same large libraries, so each is read once a build.
        self._read_elf = functools.cache(read_elf)
        self._read_symbols = functools.cache(read_symbols)

    def examine(self, binary: Binary, is_python_module: bool, loaded_first: Sequence[Binary]) -> Findings:
        """Return what a binary needs, or raise AuditError if it could not load."""
        op, path = binary.commands.recipe.name, binary.output.path
        folders = binary.commands.library_folders()
        defined, undefined = read_symbols(path)
        if is_python_module and f"PyInit_{op}" not in defined:
            raise missing_init_error(op)
        libraries = self._libraries_loaded_by(op, path, folders, must_exist=True)
        registers_with_torch = not is_python_module and not binary.commands.recipe.units
        needs_torch = any(map(shared_libraries.is_torchs, libraries)) or registers_with_torch

        unresolved = {name for name in undefined if not name.startswith(("Py", "_Py"))}
        unresolved -= self._defined_in(libraries.values(), unresolved)
        unresolved -= self._defined_in((each.output.path for each in loaded_first), unresolved)
        from_torch = self._defined_by_importing_torch(op, folders, unresolved)
        from_driver = set(filter(_DRIVER_FUNCTION.match, unresolved - from_torch))
        missing = sorted(unresolved - from_torch - from_driver)
        if missing:
            raise AuditError(
                f"'{op}' could not be loaded: nothing defines {_readable(missing)}.\n"
                "Add the source that does to sources, or its library to ldflags."
            )

        package_libraries, other_libraries = [], []
        for library in self._needed_beyond_system_and_torch(path, libraries):
            if self._is_packaged(library):
                package_libraries.append(library.relative_to(self._site_packages).as_posix())
            else:
                other_libraries.append(str(library))
        return Findings(
            needs_torch=needs_torch or bool(from_torch),
            needs_driver=bool(from_driver),
            package_libraries=tuple(package_libraries),
            other_libraries=tuple(other_libraries),
        )

    # Symbols.

    def _defined_in(self, libraries: Iterable[Path], symbols: set[str]) -> set[str]:
        """Return those of the symbols that some library defines."""
        found: set[str] = set()
        for library in libraries:
            if found != symbols and self._read_elf(library):
                found |= symbols & self._read_symbols(library)[0]
        return found

    def _defined_by_importing_torch(self, op: str, folders: list[Path], symbols: set[str]) -> set[str]:
        """`import torch` puts its OpenMP, and its CUDA libraries, where every later library finds them."""
        global_deps = self._context.torch.folder / "lib" / "libtorch_global_deps.so"
        if not symbols or not global_deps.exists():
            return set()
        libraries = self._libraries_loaded_by(op, global_deps, folders, must_exist=False)
        return self._defined_in(libraries.values(), symbols)

    # Libraries.

    def _libraries_loaded_by(self, op: str, path: Path, folders: list[Path], *, must_exist: bool) -> dict[str, Path]:
        """Return every library that loading `path` loads, by name, each after those that it needs."""
        search_path = [*shared_libraries.package_library_folders(self._context.torch), *folders]
        found: dict[str, Path] = {}
        seen: set[str] = set()

        def visit(user: Path, must_exist: bool) -> None:
            elf = self._read_elf(user)
            if elf is None:
                return
            rpaths = [Path(folder.replace("$ORIGIN", str(user.parent))) for folder in elf.rpaths]
            for name in elf.needed:
                if name in seen or shared_libraries.is_driver(name):
                    continue
                seen.add(name)
                library = self._find_library(name, search_path + rpaths)
                if must_exist and (library is None or "/" in name):
                    raise AuditError(
                        f"'{op}' could not be loaded: it needs {name}, which cannot be found by that name.\n"
                        "Link it with -L and -l in ldflags."
                    )
                if library is None:
                    continue
                self._check_symbol_versions(op, user, name, library)
                # The system and installed packages answer for their own libraries' needs.
                visit(library, must_exist and not self._is_packaged(library) and not _is_systems(name))
                found[name] = library

        visit(path, must_exist)
        return found

    def _find_library(self, name: str, search_path: list[Path]) -> Path | None:
        if _is_systems(name):
            search_path = []
        self.looked_for.update(folder / name for folder in shared_libraries.folders_searched(search_path))
        library = shared_libraries.find_library(name, search_path)
        if library is not None:
            return library
        printed = output_of([*self._context.compiler.command, f"-print-file-name={name}"], check=False)
        compilers_own = Path(printed.strip())
        if compilers_own.is_absolute() and compilers_own.is_file():
            return compilers_own
        return None

    def _check_symbol_versions(self, op: str, user: Path, name: str, library: Path) -> None:
        asking, offering = self._read_elf(user), self._read_elf(library)
        if asking is None or offering is None or not offering.offers:
            return
        missing = asking.missing_versions(name, offering)
        if missing:
            raise AuditError(
                f"'{op}' could not be loaded: it needs {max(missing)}, and {library} is too old for that.\n"
                "Use an older compiler, or put the compiler's own library folder in LD_LIBRARY_PATH."
            )

    def _needed_beyond_system_and_torch(self, op: Path, libraries: dict[str, Path]) -> list[Path]:
        """Return those of an op's libraries that it reaches without going through glibc or torch."""
        reached: set[str] = set()
        unread = [op]
        while unread:
            elf = self._read_elf(unread.pop())
            if elf is None:
                continue
            for name in elf.needed:
                is_provided = shared_libraries.is_glibc(name) or shared_libraries.is_torchs(name)
                if name in libraries and name not in reached and not is_provided:
                    reached.add(name)
                    unread.append(libraries[name])
        reached -= set(shared_libraries.CPP_RUNTIME)
        return [path for name, path in libraries.items() if name in reached]

    @property
    def _site_packages(self) -> Path:
        return self._context.torch.folder.parent

    def _is_packaged(self, library: Path) -> bool:
        return library.is_relative_to(self._site_packages) and ".." not in library.parts


def _is_systems(name: str) -> bool:
    return shared_libraries.is_glibc(name) or name in shared_libraries.CPP_RUNTIME


def _readable(symbols: list[str]) -> str:
    """Return the first few symbols as C++ spells them."""
    shown = symbols[:3]
    demangler = shutil.which("c++filt")
    if demangler:
        shown = output_of([demangler, *shown], check=False).splitlines()
    if len(symbols) > 3:
        return f"{', '.join(shown)} and {len(symbols) - 3} more"
    return ", ".join(shown)
