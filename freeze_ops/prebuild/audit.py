"""Reading each binary after it is built. One that could not load is an error now, not on a user's machine."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ..binaries import read_gpu_archs
from ..cache import key_of
from ..errors import BuildError
from ..files import file_digest
from ..pack import schema
from ..toolchain import output_of, shared_libraries
from .compile import Binary
from .context import Context

if TYPE_CHECKING:
    from ..binaries import Elf


class AuditError(BuildError):
    """The binary was built, and loading it would fail."""


@dataclass(frozen=True)
class Findings:
    needs_torch: bool = True
    needs_driver: bool = False
    # Relative to site-packages. The bundle has these once, in their package.
    package_libraries: tuple[str, ...] = ()
    # On this machine, each after those that it needs. The pack gets a copy.
    other_libraries: tuple[str, ...] = ()
    cuda_binary: tuple[str, ...] = ()
    cuda_ptx: tuple[str, ...] = ()


class Auditor:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._read: dict[Path, tuple[Elf | None, set[str]]] = {}

    def audit(self, binary: Binary, is_python_module: bool, loaded_first: Sequence[Binary] = ()) -> Findings:
        context = self._context
        folders = binary.commands.library_folders()
        machine = [context.torch.folder, context.torch.version_text, os.environ.get("LD_LIBRARY_PATH")]
        digests = [each.output.sha256 for each in (binary, *loaded_first)]
        key = key_of("audit", file_digest(__file__), digests, is_python_module, folders, machine)
        if (known := context.cache.recall(key)) and known["digests"] == list(map(file_digest, known["libraries"])):
            return schema.decode(Findings, known["findings"])
        findings = self._examine(binary, is_python_module, loaded_first, folders)
        copied = list(findings.other_libraries)
        answer = {
            "findings": schema.encode(findings),
            "libraries": copied,
            "digests": list(map(file_digest, copied)),
        }
        context.cache.remember(key, answer)
        return findings

    def _examine(
        self, binary: Binary, is_python_module: bool, loaded_first: Sequence[Binary], folders: list[Path]
    ) -> Findings:
        recipe, path = binary.commands.recipe, binary.output.path
        machine_code, ptx = read_gpu_archs(path.read_bytes()) if recipe.with_cuda else ([], [])
        archs = {"cuda_binary": tuple(map(str, machine_code)), "cuda_ptx": tuple(map(str, ptx))}
        if not self._context.platform.uses_elf:
            return Findings(recipe.with_torch, binary.commands.needs_driver, **archs)
        from ..binaries import read_symbols

        defined, unresolved = read_symbols(path)
        if is_python_module and f"PyInit_{recipe.name}" not in defined:
            raise AuditError(
                f"'{recipe.name}' could not be imported: it does not define PyInit_{recipe.name}.\n"
                "Use PYBIND11_MODULE(TORCH_EXTENSION_NAME, m), or set is-python-module = false if it only "
                "registers operators."
            )
        own = self._closure(recipe.name, path, folders)
        needs_torch = any(shared_libraries.is_torchs(name) for name in own) or not is_python_module
        unresolved = {name for name in unresolved if not name.startswith(("Py", "_Py"))}
        providers = [*own.values(), *(each.output.path for each in loaded_first)]
        for library in providers:
            unresolved -= self._contents(library)[1] if unresolved else set()
        # `import torch` puts its OpenMP, and its CUDA libraries, where every later library finds them.
        for shared in (self._context.torch.folder / "lib").glob("libtorch_global_deps.so") if unresolved else ():
            for library in self._closure(recipe.name, shared, folders, strict=False).values():
                needs_torch = needs_torch or bool(unresolved & self._contents(library)[1])
                unresolved -= self._contents(library)[1]
        from_driver = {name for name in unresolved if name[:2] == "cu" and name[2:3].isupper()}
        if missing := sorted(unresolved - from_driver):
            raise AuditError(
                f"'{recipe.name}' could not be loaded: nothing defines {_readable(missing)}.\n"
                "Add the source that does to sources, or its library to ldflags."
            )
        package_libraries, others = self._sort_out(own, path)
        return Findings(needs_torch, bool(from_driver), package_libraries, others, **archs)

    def _closure(self, op: str, path: Path, folders: list[Path], *, strict: bool = True) -> dict[str, Path]:
        """Every library that loading `path` loads, torch's copy first, each after those that it needs."""
        search = [*shared_libraries.package_library_folders(self._context.torch), *folders]
        found: dict[str, Path] = {}
        seen: set[str] = set()

        def visit(user: Path, is_ours: bool) -> None:
            facts = self._contents(user)[0]
            if facts is None:
                return
            own_folders = [Path(folder.replace("$ORIGIN", str(user.parent))) for folder in facts.rpaths]
            for name in facts.needed:
                if name in seen or shared_libraries.is_driver(name):
                    continue
                seen.add(name)
                is_system = shared_libraries.is_glibc(name) or name in shared_libraries.CPP_RUNTIME
                library = shared_libraries.find_library(name, [] if is_system else [*search, *own_folders])
                library = library or self._ask_compiler(name)
                if is_ours and (library is None or "/" in name):
                    raise AuditError(
                        f"'{op}' could not be loaded: it needs {name}, which cannot be found by that name.\n"
                        "Link it with -L and -l in ldflags."
                    )
                if library is not None:
                    self._check_versions(op, facts, name, library)
                    visit(library, is_ours and not self._is_packaged(library) and not is_system)
                    found[name] = library

        visit(path, strict)
        return found

    def _check_versions(self, op: str, user: Elf, name: str, library: Path) -> None:
        offered = self._contents(library)[0]
        if offered and offered.offers and (lacking := user.asks.get(name, frozenset()) - offered.offers):
            raise AuditError(
                f"'{op}' could not be loaded: it needs {max(lacking)}, and {library} is too old for that.\n"
                "Use an older compiler, or put the compiler's own library folder in LD_LIBRARY_PATH."
            )

    def _sort_out(self, closure: dict[str, Path], op: Path) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """What the op needs beyond the system and torch: the libraries of installed packages, and the rest."""
        needed: set[str] = set()
        unread = [op]
        while unread:
            facts = self._contents(unread.pop())[0]
            for name in set(facts.needed if facts else ()) & set(closure) - needed:
                if not (shared_libraries.is_glibc(name) or shared_libraries.is_torchs(name)):
                    needed |= set() if name in shared_libraries.CPP_RUNTIME else {name}
                    unread.append(closure[name])
        paths = [path for name, path in closure.items() if name in needed]
        site = self._context.torch.folder.parent
        packaged = tuple(path.relative_to(site).as_posix() for path in paths if self._is_packaged(path))
        return packaged, tuple(str(path) for path in paths if not self._is_packaged(path))

    def _is_packaged(self, library: Path) -> bool:
        return library.is_relative_to(self._context.torch.folder.parent) and ".." not in library.parts

    def _ask_compiler(self, name: str) -> Path | None:
        path = Path(output_of([*self._context.compiler.command, f"-print-file-name={name}"], check=False).strip())
        return path if path.is_absolute() and path.is_file() else None

    def _contents(self, path: Path) -> tuple[Elf | None, set[str]]:
        from ..binaries import read_elf, read_symbols

        if path not in self._read:
            facts = read_elf(path)
            self._read[path] = facts, read_symbols(path)[0] if facts else set()
        return self._read[path]


def _readable(symbols: list[str]) -> str:
    demangler = shutil.which("c++filt")
    shown = output_of([demangler, *symbols[:3]], check=False).splitlines() if demangler else symbols[:3]
    return ", ".join(shown) + (f" and {len(symbols) - 3} more" if len(symbols) > 3 else "")
