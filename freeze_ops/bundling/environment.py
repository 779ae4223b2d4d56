"""The pass that adds what lies outside packages: the environment's files, the system's libraries, and programs."""

from __future__ import annotations

import os
import shutil
import sysconfig
from pathlib import Path

from ..binaries import read_needed
from ..config import Settings
from ..errors import SettingsError
from ..installed import environment_prefixes
from ..integrations import Claim, Entry, Kind
from ..private import is_private
from ..record import Usage
from ..reporter import Reporter
from ..runtime import PROGRAMS_FOLDER, PROGRAMS_LIBRARIES
from ..toolchain import shared_libraries
from .data_folders import files_under, installed_among
from .inventory import Inventory
from .wording import some_of

_USED = "a traced run used it, and it is the environment's"


def add_environment(inventory: Inventory, settings: Settings, used: Usage, reporter: Reporter) -> None:
    """In a bundle, sys.prefix is the folder of packages, so a path relative to the one is a place in the other."""
    prefixes = environment_prefixes(settings.root)
    paths = {}
    for name in used.environment:
        paths[name] = next(filter(Path.exists, (prefix / name for prefix in prefixes)), None)
    installed = installed_among(filter(None, paths.values()))
    gone = []
    for name, path in paths.items():
        if path is None:
            gone.append(name)
        elif not path.is_dir() and is_private(name, path, is_installed=path in installed):
            reporter.warn(f"left out {name} of the environment, because it looks private.")
        else:
            _add_from_prefix(inventory, name.rstrip("/"), path)
    for name in used.system_libraries:
        path = shared_libraries.find_library(name)
        if path is None:
            gone.append(name)
        elif not shared_libraries.must_be_the_machines(name):
            inventory.add(Entry(Kind.OPENED_LIBRARY, name, "a traced run opened it", path))
    if gone:
        reporter.warn(f"the traced app used {some_of(gone)}, which this machine lacks, and so will the bundle.")


def included_programs(settings: Settings) -> dict[str, Path]:
    """Return the file of each program that `include-programs` names, by the name that the app finds it by."""
    search_path = os.pathsep.join([os.environ.get("PATH", os.defpath), sysconfig.get_path("scripts")])
    programs = {}
    for name in settings.include_programs:
        found = shutil.which(settings.folder / name if os.path.dirname(name) else name, path=search_path)
        if found is None:
            raise SettingsError(f"include-programs has {name}, and there is no such program.\nInstall it.")
        programs[os.path.basename(found)] = Path(found)
    return programs


def add_included_programs(inventory: Inventory, settings: Settings) -> None:
    """A freezer then brings the libraries that each is linked to."""
    for name, path in included_programs(settings).items():
        kind = Kind.FILE if read_needed(path) is None else Kind.LIBRARY
        inventory.add(Entry(kind, f"{PROGRAMS_FOLDER}/{name}", "include-programs names it", path, Claim.NAMED))


def linked_libraries(inventory: Inventory, used: Usage) -> tuple[list[Entry], list[str]]:
    """Return what the system's libraries and the programs are linked to, and the names of any that may not be bundled.

    PyInstaller leaves some of those to the machine, such as X11's and OpenGL's, which a server does not have.
    """
    entries, left = [], set()
    for entry in inventory.of(Kind.LIBRARY, Kind.OPENED_LIBRARY):
        is_program = os.path.dirname(entry.name) == PROGRAMS_FOLDER
        if entry.path is None or not (is_program or entry.name in used.system_libraries):
            continue
        reason = f"{entry.name} is linked to it"
        for name, path in shared_libraries.all_linked_to(entry.path).items():
            if is_program and not shared_libraries.is_driver(name):  # there it displaces none of the app's
                entries.append(Entry(Kind.LIBRARY, f"{PROGRAMS_LIBRARIES}/{name}", reason, path))
            elif shared_libraries.must_be_the_machines(name):
                left.add(name)
            else:
                entries.append(Entry(Kind.LIBRARY, name, reason, path))
    return entries, sorted(left)


def _add_from_prefix(inventory: Inventory, place: str, path: Path) -> None:
    if path.is_dir():
        inventory.add(Entry(Kind.FOLDER, place, _USED, path))
        files = list(files_under(path, is_deep=False))
        installed = installed_among(files)
        for file in files:
            if is_private(file.name, file, is_installed=file in installed):
                continue
            kind = Kind.FILE if file in installed else Kind.NAME_ONLY
            inventory.add(Entry(kind, f"{place}/{file.name}", "a traced run listed its folder", file))
    elif read_needed(path) is None:
        inventory.add(Entry(Kind.FILE, place, _USED, path))
    elif os.path.dirname(place) in ("lib", "lib64"):
        # The freezer puts the rest of that folder's libraries at the top, and one may look for another beside itself.
        inventory.add(Entry(Kind.OPENED_LIBRARY, path.name, _USED, path))
        inventory.add(Entry(Kind.LINK, place, "it may be opened by its path under sys.prefix", Path("..", path.name)))
    else:
        inventory.add(Entry(Kind.LIBRARY, place, _USED, path))
