"""The pass that adds all of each distribution that stays, less its tests. Error paths import and read things late."""

from __future__ import annotations

import importlib.machinery
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...config import DEPENDENCIES, RUNS
from ...installed import CONDA, is_for_a_compiler
from ...integrations import Claim, Entry, Kind
from ...toolchain import shared_libraries
from ..excluded import is_under
from ..inventory import Inventory, is_metadata
from .choice import Choice
from .never_run import is_unused
from .standard_library import standard_modules

# A file that ends in a plain .so may be a library. If it is a module, Python finds it in the bundle all the same.
_MODULE_SUFFIXES = (".py", *(suffix for suffix in importlib.machinery.EXTENSION_SUFFIXES if suffix != ".so"))
# Only a run or an import brings these. PyInstaller has every app that holds pkg_resources import it as it starts.
_LEFT_MODULES = re.compile(r"(pkg_resources|sitecustomize|usercustomize)(\..*)?|.*__main__")
_TEST_FILE = re.compile(r"(.*?(^|/)tests?/)(.*/)?(test_[^/]*|[^/]*_test)\.py")


def kept_modules(choice: Choice | None, excluded: Sequence[str]) -> dict[str, Path]:
    """Return the file of each module of the distributions that stay, by name."""
    modules = {}
    for place, path in _files_of_kept(choice, excluded):
        name = _module_at(place)
        if name and not _LEFT_MODULES.fullmatch(name):
            modules[name] = Path(path)
    return modules


def add_what_is_kept(inventory: Inventory, choice: Choice | None, excluded: Sequence[str]) -> None:
    if choice is None:
        return
    for place, path in _files_of_kept(choice, excluded):
        reason = "its distribution is kept"
        name = _module_at(place)
        if name and not _LEFT_MODULES.fullmatch(name):
            inventory.modules.setdefault(name, Entry(Kind.MODULE, name, reason, Path(path), Claim.SPARE))
        elif not name and _is_worth_adding(place):
            kind = Kind.LIBRARY if shared_libraries.is_library(place) else Kind.FILE
            inventory.files.setdefault(place, Entry(kind, place, reason, Path(path), Claim.SPARE))
    for distribution in choice.kept:
        if choice.contents.files[distribution] and not distribution.startswith(CONDA):
            inventory.add(Entry(Kind.METADATA, distribution, "its distribution is kept"))

    for path in sorted(filter(os.path.isfile, choice.named_files)):
        place = choice.contents.place_of(path) or os.path.basename(path)
        kind = Kind.LIBRARY if shared_libraries.is_library(place) else Kind.FILE
        inventory.add(Entry(kind, place, "keep names it", Path(path), Claim.NAMED))
    if choice.level in (DEPENDENCIES, RUNS):
        for name, file in standard_modules(choice.dropped_parts).items():
            if not is_under(name, excluded):
                inventory.modules.setdefault(name, Entry(Kind.MODULE, name, "it is in the standard library", file))


def _files_of_kept(choice: Choice | None, excluded: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield the place and path of each file that they have among the packages, less tests."""
    if choice is None:
        return
    excluded_folders = tuple(f"{name.replace('.', '/')}/" for name in excluded)
    for distribution in choice.kept:
        paths = {choice.contents.place_of(path): path for path in choice.contents.files[distribution]}
        tests = tuple({found[1] for found in map(_TEST_FILE.fullmatch, paths) if found})
        hidden = {top for top in set(map(_top_of, paths)) if _is_hidden(top, distribution, choice)}
        for place, path in paths.items():
            is_excluded = f"{place.removesuffix('.py')}/".startswith(excluded_folders)
            is_wanted = place and not place.startswith(tests) and not is_excluded and _top_of(place) not in hidden
            if is_wanted and os.path.isfile(path):
                yield place, path


def _top_of(place: str) -> str:
    return place.partition("/")[0].removesuffix(".py")


def _is_hidden(package: str, distribution: str, choice: Choice) -> bool:
    """Return whether Python would find another module of this name first, such as one of the app's own."""
    found = choice.locator.module(package) if package.isidentifier() else None
    return found is not None and found.is_file() and distribution not in choice.contents.owners_of(found)


def _module_at(place: str) -> str:
    """Return the name that a file is imported by, or "" if it is no module."""
    for suffix in _MODULE_SUFFIXES:
        parts = place.removesuffix(suffix).split("/")
        if place.endswith(suffix) and all(map(str.isidentifier, parts)):
            return ".".join(parts).removesuffix(".__init__")
    return ""


def _is_worth_adding(place: str) -> bool:
    is_for_python_or_pip = is_metadata(place) or place.endswith((".pth", ".pyc")) or "/." in f"/{place}"
    is_for_editors = place.endswith((".md", ".pyi")) and not place.endswith("__init__.pyi")  # lazy_loader reads those
    is_left = bool(_LEFT_MODULES.fullmatch(_top_of(place)))
    return not (is_for_python_or_pip or is_for_editors or is_left or is_for_a_compiler(place) or is_unused(place))
