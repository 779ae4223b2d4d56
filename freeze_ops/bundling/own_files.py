"""The author's own files: the `include-files` and `exclude-files` settings, and saying what ships and what does not."""

from __future__ import annotations

import fnmatch
import glob
import os
from collections.abc import Iterable
from pathlib import Path

from ..config import Settings
from ..errors import SettingsError
from ..integrations import Claim, Entry, Kind
from ..pack import digests
from ..private import is_private
from ..record import FROM_WORKING_FOLDER, Usage
from ..reporter import Reporter
from ..runtime import HOME_FOLDER
from .home_files import HOME
from .inventory import Inventory, is_metadata
from .locator import Locator
from .wording import some_of

# A folder with more of the app's files than this is announced as a whole.
_MOST_ANNOUNCED = 20


def included_files(settings: Settings) -> dict[Path, Claim]:
    """Return the project's files that `include-files` brings. One that a folder brings may still be private."""
    files: dict[Path, Claim] = {}
    for pattern in settings.include_files:
        pattern = pattern.replace("\\", "/")
        if pattern.startswith(HOME):
            continue
        matches = [pattern] if (settings.folder / pattern).exists() else _glob(settings.folder, pattern)
        if not matches:
            raise SettingsError(f"include-files has {pattern}, which matches nothing in {settings.folder}.")
        for match in matches:
            path = Path(os.path.normpath(settings.folder / match))
            if path.is_dir():
                files = dict.fromkeys(map(path.joinpath, _glob(path, "**/*")), Claim.IN_NAMED_FOLDER) | files
            else:
                files[path] = Claim.NAMED
    return {path: claim for path, claim in files.items() if path.is_file() and "__pycache__" not in path.parts}


def add_included_files(inventory: Inventory, settings: Settings, code_roots: Iterable[Path]) -> None:
    """Put each where the app's code finds it from __file__. `code_roots` are the folders that its code is in."""
    roots = sorted(code_roots, key=lambda root: -len(root.parts))
    for path, claim in included_files(settings).items():
        # Above the script's folder there is no such place, so it keeps its place in the project.
        root = next(filter(path.is_relative_to, [*roots, settings.root, settings.folder]), None)
        if root is None:
            raise SettingsError(f"include-files names {path}, which is outside the project.\nCopy it in.")
        inventory.add(Entry(Kind.FILE, path.relative_to(root).as_posix(), "include-files names it", path, claim))


def drop_excluded_files(inventory: Inventory, settings: Settings) -> None:
    """Leave out what `exclude-files` names, by its path in the project or by its place in the bundle."""
    for entry in inventory.of(Kind.FILE, Kind.OPENED_LIBRARY, Kind.NAME_ONLY):
        names = [entry.name, _project_name(settings, entry.path or Path())]
        names.append(entry.name.replace(f"{HOME_FOLDER}/", HOME, 1))
        if any(is_excluded(settings, name) for name in names):
            inventory.drop(entry.name, "exclude-files names it")


def working_files_of(inventory: Inventory, root: Path, used: Usage) -> dict[str, str]:
    """Return the place of each file that the app opens by a path relative to its working folder, by that path."""
    opened_relatively = tuple(
        name.removeprefix(FROM_WORKING_FOLDER) for name in used.not_bundled if name.startswith(FROM_WORKING_FOLDER)
    )
    working_files = {}
    for place, path in inventory.paths_of(Kind.FILE).items() if opened_relatively else ():
        name = _name_under(root, path)
        if name and _is_covered(name, opened_relatively):
            working_files[name] = place
    return working_files


def is_excluded(settings: Settings, name: str) -> bool:
    for pattern in settings.exclude_files:
        pattern = pattern.replace("\\", "/").removeprefix("./").rstrip("/")
        if name == pattern or fnmatch.fnmatchcase(name, pattern) or fnmatch.fnmatchcase(name, f"{pattern}/*"):
            return True
    return False


def announce_own_files(inventory: Inventory, locator: Locator, reporter: Reporter) -> None:
    """Name every file and source of the author's that we add to the bundle."""
    places = set()
    for place, path in inventory.paths_of(Kind.FILE, Kind.OPENED_LIBRARY).items():
        if not is_metadata(place) and locator.is_authors(path):
            places.add(place)
    sources = {place for place in places if place.endswith(".py")}
    for line in _by_folder(places - sources):
        reporter.note(f"bundling the app's own file {line}")
    for line in _by_folder(sources):
        reporter.note(f"bundling the app's own source {line}")
    code = (".py", *digests.SOURCE_AND_HEADER_SUFFIXES)
    unread = [entry.name for entry in inventory.of(Kind.NAME_ONLY) if not entry.name.endswith(code)]
    if unread:
        reporter.warn(
            f"a run looked for {some_of(sorted(unread))} and did not read it, so only the name is bundled. "
            "If the app reads one at other times, name it in include-files."
        )


def warn_of_files_not_bundled(settings: Settings, used: Usage, reporter: Reporter) -> None:
    """Name the project's files that the app read and that no setting speaks of."""
    included = [_project_name(settings, path) for path in included_files(settings)]
    inputs = [Path(name).as_posix() for run in settings.runs for name in run.inputs]
    names = set()
    for entry in used.not_bundled:
        name = entry.removeprefix(FROM_WORKING_FOLDER)
        if settings.settings_above:
            name = f"{_project_name(settings, settings.root)}/{name}"
        is_included = any(_is_covered(each, (name,)) for each in included)
        is_in_package = any(name == place or name.endswith(f"/{place}") for place in used.read)
        is_input = any(each == "." or f"{name}/".startswith(f"{each}/") for each in inputs)
        if not (is_included or is_in_package or is_input or is_excluded(settings, name.rstrip("/"))):
            names.add(name)
    private = {name for name in names if is_private(name, settings.folder / name)}
    if private:
        reporter.warn(
            f"the app read {some_of(sorted(private))}, which looks private and is not bundled. "
            "Have its users supply their own. To hear no more of it, put it in exclude-files."
        )
    if names - private:
        quoted = ", ".join(f'"{name}"' for name in sorted(names - private))
        reporter.warn(
            f"the app read files that are not bundled. To bundle them, set include-files = [{quoted}] under "
            "[tool.freeze-ops]. Put those that it does without, or that are its user's inputs, in exclude-files."
        )


def _glob(folder: Path, pattern: str) -> list[str]:
    return sorted(glob.glob(pattern, root_dir=folder, recursive=True))


def _project_name(settings: Settings, path: Path) -> str:
    """Return a file's name as the settings would give it."""
    return _name_under(settings.folder, path)


def _name_under(folder: Path, path: Path) -> str:
    if path.is_relative_to(folder):
        return path.relative_to(folder).as_posix()
    return ""


def _is_covered(name: str, entries: tuple[str, ...]) -> bool:
    """Return whether a file is one of these, or under one that ends in a slash."""
    return name in entries or any(entry.endswith("/") and name.startswith(entry) for entry in entries)


def _by_folder(places: Iterable[str]) -> list[str]:
    folders: dict[str, list[str]] = {}
    for place in sorted(set(places)):
        folders.setdefault(os.path.dirname(place), []).append(place)
    lines = []
    for folder, members in folders.items():
        if folder and len(members) > _MOST_ANNOUNCED:
            lines.append(f"{folder}/* ({len(members)} files)")
        else:
            lines += members
    return lines
