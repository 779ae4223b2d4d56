"""Whose call to torch's loader this is, and what each of its paths is: the caller's, a package's, or generated."""

from __future__ import annotations

import os
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from types import ModuleType

from ...files import changed_ns
from ...installed import site_folders
from ...pack import Input, Signature, digests, is_inside
from ...record import PortablePaths
from ...runtime import Call, callers, import_roots, place_of
from .activity import Activities


class CallSite:
    """Made while the call is on the stack."""

    def __init__(self, call: Call, project: Path, started_ns: int, activities: Activities) -> None:
        self.call = call
        self.project = project
        # The calling package, and the folder that it was imported from, which in a bundle is the bundle's root.
        self.package, self.import_root = _find_caller(call, project)
        self.activity = activities[self.package]
        # Once the op is built, the names of the generated files that the compiler read.
        self.generated_names_read: set[str] | None = None
        self._activities = activities
        self._started_ns = started_ns
        self._sites = site_folders()
        self.is_installed = self.is_in_site_packages(self.import_root)

        package_homes: tuple[Path, ...] = ()
        if self.package != callers.MAIN and not self.import_root.is_relative_to(project):
            package_homes = (self.import_root,)
        self.paths = PortablePaths(project, Path(call.cuda_home) if call.cuda_home else None, package_homes)

    # For the Signature.

    def signature(self) -> Signature:
        """Build the Signature that identifies this call on any machine."""
        sources = list(map(self.describe_source, self.call.sources))
        sources.sort(key=lambda source: (source.place, source.digest))  # a glob gives them in any order
        return replace(
            self.call.signature_of_flags(),
            sources=tuple(sources),
            includes=tuple(map(self.describe_folder, self.call.all_includes)),
            library_folders=tuple(map(self.describe_folder, self.call.library_folders)),
        )

    def describe_source(self, path: str) -> Input:
        if self.is_generated(path):
            return Input(digest=self.call.generated_digest(path))
        return Input(self._place_of(path))

    def describe_folder(self, path: str) -> Input:
        headers = self.generated_headers(path)
        return Input(self._place_of(path), digests.headers_digest(path, headers), headers)

    def place_of_input(self, file: Path) -> str:
        """Return the place of a file that the compiler read."""
        is_from_working_folder = not all(map(os.path.isabs, self.call.sources)) and file.is_relative_to(os.getcwd())
        if is_from_working_folder and not file.is_relative_to(self.import_root):
            return self._place_of(os.path.relpath(file))
        return self._place_of(str(file))

    def _place_of(self, path: str) -> str:
        absolute = absolute_path(path)
        if self.is_scratch(absolute):
            return ""
        if not os.path.isabs(path):
            return "./" + place_of(path, os.curdir)
        for root in map(str, (*self._sites, self.import_root, self.call.cuda_home)):
            if root and absolute.is_relative_to(root):
                return place_of(absolute, root)
        if not self.is_installed and (absolute.is_relative_to(self.project) or self._is_near_project(absolute)):
            return place_of(absolute, self.import_root)
        for root in import_roots():
            if absolute.is_relative_to(root):
                return place_of(absolute, root)
        return absolute.as_posix()

    # For the record.

    def portable(self, path: str | Path) -> str:
        """Return a path as the record writes it."""
        absolute = os.path.abspath(path)
        for spelling in (absolute, os.path.realpath(path)):
            if self.paths.is_known(spelling):
                return self.paths.shorten(spelling)
        if self._is_near_project(Path(absolute)):
            return "{project}/" + place_of(absolute, self.project)
        return self.paths.shorten(os.path.realpath(path))

    # What a path is.

    def is_generated(self, source: str) -> bool:
        """Return whether the app made a source as it ran, so that its content identifies it and its path does not."""
        path = absolute_path(source)
        return source in self.call.texts or self.is_scratch(path) or self.was_written(path)

    def generated_files(self) -> list[str]:
        """Return the generated sources that are on disk, which those of load_inline are not."""
        return [source for source in self.call.sources if source not in self.call.texts and self.is_generated(source)]

    def generated_headers(self, folder: str) -> tuple[str, ...]:
        """Return the headers in a temporary include folder, which will be gone when the op is next built.

        Until the compiler has said which it reads, those are all that it might.
        """
        absolute = absolute_path(folder)
        if not self.is_scratch(absolute):
            return ()
        files = {path for path in map(Path, self.activity.written) if absolute in path.parents}
        for pattern in ("*", "*/*", "*/*/*"):
            files.update(file for file in absolute.glob(pattern) if file.suffix in digests.HEADER_SUFFIXES)
        names = {file.relative_to(absolute).as_posix() for file in files if file.is_file()}
        if self.generated_names_read is not None:
            names &= self.generated_names_read
        texts = [name for name in names if is_inside(name) and "\0" not in digests.read_source(absolute / name)]
        return tuple(sorted(texts))

    def was_written(self, file: Path) -> bool:
        """Return whether a file has changed during this run, whichever process changed it and whatever its date."""
        if not file.is_file():
            return False
        if any(str(file) in activity.written for activity in list(self._activities.values())):
            return True
        # An installer that links to a package's file from another venv changes it too, as the system sees it.
        time_ns = file.stat().st_mtime_ns if self.is_in_site_packages(file) else changed_ns(file.stat())
        return self._started_ns <= time_ns <= time.time_ns()

    def was_read(self, file: Path) -> bool:
        """Return whether the app itself has read a file."""
        return str(file) in self._activities.files_read

    def files_read(self) -> set[Path]:
        return set(map(Path, list(self._activities.files_read)))

    def is_scratch(self, path: Path) -> bool:
        """Return whether a path is in a temporary or cache folder, and neither the project's nor a package's."""
        if any(map(path.is_relative_to, (self.project, self.import_root, *self._sites, Path(sys.prefix)))):
            return False
        if not path.exists():
            return False
        if Path.home() in path.parents:  # a program's own folder there, whether or not this run wrote the file
            is_hidden = path.relative_to(Path.home()).parts[0].startswith(".")
            is_made = not self.activity.written.isdisjoint(map(str, (path, *path.parents)))
            if is_hidden or is_made:
                return True
        return not self._is_near_project(path) and path.is_relative_to(tempfile.gettempdir())

    def is_machines(self, path: Path) -> bool:
        """Return whether a path is neither the project's nor a package's."""
        homes = (self.project, self.import_root, *self._sites)
        is_venv = path.is_relative_to(sys.prefix) and not self.is_in_site_packages(path)
        return is_venv or not any(map(path.is_relative_to, homes))

    def is_callers_own(self, path: Path) -> bool:
        """Return whether a path is in the calling package, or for the app's own code anywhere beside it."""
        if self.is_installed:
            return path.is_relative_to(self.import_root / self.package)
        return path.is_relative_to(self.import_root) and not self.is_in_site_packages(path)

    def _is_near_project(self, path: Path) -> bool:
        """Return whether a path outside the project was probably found from a __file__ inside it."""
        parent = self.project.parent
        holds_anything = parent in (Path(tempfile.gettempdir()), Path.home(), Path(parent.anchor))
        return not self.is_installed and not holds_anything and path.is_relative_to(parent)

    def is_in_site_packages(self, path: Path) -> bool:
        return any(map(path.is_relative_to, self._sites))


def scrub(text: str, project: Path) -> str:
    """Return a tool's words without this machine's folders."""
    for folder in (*site_folders(), project, Path(sys.prefix), Path.home()):
        if len(folder.parts) > 2:
            text = text.replace(f"{folder}{os.sep}", "")
    return text


def absolute_path(path: str | Path) -> Path:
    return Path(os.path.abspath(path))


def with_local_headers(source: str) -> list[Path]:
    """Return a source and the headers that it includes from its own folder."""
    path = absolute_path(source)
    headers = digests.with_local_headers(path, digests.read_source(path)).keys() - {""}
    return [path, *map(path.parent.joinpath, headers)]


def _find_caller(call: Call, project: Path) -> tuple[str, Path]:
    """Return the package that is calling the loader, and the folder that it was imported from."""
    for package, frame in callers.calling_frames():
        file = frame.f_globals.get("__file__")
        if package not in callers.LOADS_FOR_OTHERS and file:
            name = callers.MAIN if package == callers.MAIN else str(frame.f_globals["__name__"])
            return package, _import_root_of(name, file)
    # A pool's thread was handed torch's function itself, so the call is that of the package that has the source.
    source = absolute_path(call.sources[0])
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
        is_top_level_package = file and "." not in name and os.path.basename(file) == "__init__.py"
        if file and is_top_level_package and source.is_relative_to(os.path.dirname(file)):
            return name, _import_root_of(name, file)
    script = getattr(sys.modules.get(callers.MAIN), "__file__", None)
    return callers.MAIN, absolute_path(script).parent if script else project


def _import_root_of(module: str, file: str) -> Path:
    path = absolute_path(file)
    levels_below_root = module.count(".") + (path.stem == "__init__")
    return path.parents[min(levels_below_root, len(path.parents) - 1)]
