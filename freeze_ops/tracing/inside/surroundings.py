"""The folders that a package writes, and the files that it looks at, on its way to torch's loader."""

from __future__ import annotations

import os
from pathlib import Path

from ...pack import digests, is_inside
from ...record import NeededFile
from ...runtime import place_of, replay
from .call_site import CallSite, with_local_headers

# How many levels below the home folder a program's own folder is, by the first of them.
_DEPTH_OF_OWN_FOLDER = {".cache": 2, ".config": 2, ".local": 3}


def build_folders(site: CallSite, generated_folders: set[str], kept: list[Path]) -> tuple[str, ...]:
    """Return where the package builds, if that is inside itself or in the home folder."""
    written = set(site.activity.written)
    paths = set(map(os.path.abspath, site.generated_files()))
    paths |= generated_folders & written
    for file in kept:  # the app may write it, and make the folders above it
        paths.add(str(file))
        paths.update(written.intersection(map(str, file.parents)))
    if site.call.build_directory:
        paths.add(os.path.abspath(site.call.build_directory))
    if site.is_installed:  # what else the app's own code writes is the user's, and stays put
        paths |= written

    outermost: list[str] = []
    for place in sorted({_place_of_build_folder(site, Path(path)) for path in paths}):
        if is_inside(place) and not _is_under_any(place, outermost):
            outermost.append(place)
    return tuple(outermost)


def build_files(site: CallSite, generated_folders: set[str]) -> tuple[str, ...]:
    """Return the names of the files that the package wrote as part of its build, other than sources."""
    folders = set(generated_folders)
    if site.call.build_directory:
        folders.add(os.path.abspath(site.call.build_directory))
    names = set()
    for path in map(Path, site.activity.written):
        is_of_build = site.is_installed or str(path.parent) in folders or _is_lock_above(path, folders)
        is_source = path.name.endswith(digests.SOURCE_AND_HEADER_SUFFIXES)
        if is_of_build and not is_source and not path.is_dir() and _place_of_build_folder(site, path):
            names.add(path.name)
    return tuple(sorted(names))


def _is_lock_above(path: Path, folders: set[str]) -> bool:
    """Return whether a file is empty and lies above a build folder. Nothing is lost if such a file does not last."""
    is_above = any(path.parent in Path(folder).parents for folder in folders)
    return is_above and path.is_file() and path.stat().st_size == 0


def needed_files(site: CallSite, folders: tuple[str, ...], kept: list[Path]) -> tuple[NeededFile, ...]:
    """Return the package's own native sources that it read, named, or may have found by listing a folder."""
    read = set(site.activity.read)
    # The bundle tells generated sources apart by their text, and that of the headers beside them.
    for source in site.generated_files():
        read.update(map(str, with_local_headers(source)))
    named = list(site.call.sources)
    for folder in (*site.activity.listed, *site.call.all_includes):
        if site.is_callers_own(Path(folder)) and os.path.isdir(folder):
            named += [
                os.path.join(folder, name)
                for name in os.listdir(folder)
                if name.endswith(digests.SOURCE_AND_HEADER_SUFFIXES)
            ]

    files = []
    for path in sorted(set(map(Path, map(os.path.normpath, (*named, *read))))):
        if not site.is_callers_own(path) or not path.is_file() or site.was_written(path):
            continue
        place = place_of(path, site.import_root)
        is_build_product = path.suffix not in digests.SOURCE_AND_HEADER_SUFFIXES and _is_under_any(place, list(folders))
        if is_inside(place) and not is_build_product:
            files.append(NeededFile(site.portable(path), place, is_read=site.is_installed or str(path) in read))
    # The folder that it writes a header into must be there, unless it makes that itself.
    for parent in sorted({file.parent for file in kept if site.is_callers_own(file) and site.was_written(file)}):
        place = place_of(parent / ".keep", site.import_root)
        if parent != site.import_root and str(parent) not in site.activity.written and is_inside(place):
            files.append(NeededFile(site.portable(parent), place))
    return tuple(files)


def _place_of_build_folder(site: CallSite, path: Path) -> str:
    if site.import_root in path.parents:
        return place_of(path, site.import_root)
    return place_at_home(path) if Path.home() in path.parents else ""


def place_at_home(path: Path) -> str:
    """Return a path under the home folder as a Replay has it."""
    parts = path.relative_to(Path.home()).parts
    if parts[0].startswith("."):
        # The package's whole folder there, since the names below it may depend on the machine.
        parts = parts[: _DEPTH_OF_OWN_FOLDER.get(parts[0], 1)]
    return replay.HOME + "/".join(parts)


def _is_under_any(place: str, folders: list[str]) -> bool:
    return any(place.startswith(folder + "/") for folder in folders)
