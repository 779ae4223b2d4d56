"""Starting a run with this Python, as its author does."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Collection, Mapping
from pathlib import Path

from ..cache import cache_folder
from ..installed import import_root
from .job import Job
from .mirror import open_shelter
from .program import Program, ResolvedRun
from .scope import Access, unfrozen_scope
from .shelter import Shelter

_NAMING_HOME = ("HOME", "USERPROFILE", "APPDATA", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME")


def unfrozen_shelter(
    resolved: ResolvedRun, project: Path, scratch: Path, hidden: Collection[Path] = ()
) -> contextlib.AbstractContextManager[Shelter]:
    """Provide a shelter in which a run sees the project and the home folder, less `hidden`, and can harm neither."""
    scope = unfrozen_scope(resolved, project, scratch)
    # What takes the place of a hidden file must not reach the real cache.
    for folder in sorted({path.parent.resolve() for path in hidden}):
        if scope.access_to(folder) is Access.REAL:
            scope.force([folder], Access.PERSONAL)
    scope.force(hidden, Access.HIDDEN)
    return open_shelter(scope, scratch, user="repeat" if hidden else "app")


def unfrozen_job(
    resolved: ResolvedRun, project: Path, shelter: Shelter, variables: Mapping[str, str], scratch: Path
) -> Job:
    """Return the job that does a run with these variables and its own. The shelter is still to enclose it."""
    assert resolved.program is not None
    python, *words = python_command(resolved.program, resolved.folder, scratch)
    command = [python, *map(shelter.word_inside, [*words, *resolved.arguments])]

    environment = dict(variables)
    for name in environment.keys() & _NAMING_HOME:
        environment[name] = shelter.word_inside(environment[name])
    for name, value in resolved.run.env:
        environment[name] = shelter.word_inside(value)
    environment["PWD"] = str(shelter.path_inside(resolved.folder))
    environment["FREEZE_OPS_CACHE"] = str(cache_folder())  # the app may change HOME or its folder

    entries = [*_missing_import_roots(resolved), *environment.get("PYTHONPATH", "").split(os.pathsep)]
    if shelter.prefix:  # or an editable install would lead out of the copy, to the real project
        entries += _import_roots_in(project)
    if any(entries):
        environment["PYTHONPATH"] = os.pathsep.join(map(shelter.word_inside, filter(None, entries)))
    return Job(command, resolved.folder, environment, resolved.run.timeout)


def python_command(program: Program, folder: Path, scratch: Path) -> list[str]:
    """Return the words that start a program with this Python, before its arguments."""
    return [sys.executable, *_start_of(program, folder, scratch)]


def _start_of(program: Program, folder: Path, scratch: Path) -> list[str]:
    """Return the words that go between `python` and the app's arguments."""
    script = program.script
    if script is not None:
        if script.is_relative_to(folder) and not script.name.startswith("-"):
            return [str(script.relative_to(folder))]
        return [str(script)]
    if not program.function:
        return ["-m", program.module]
    launcher = scratch / "bin" / program.name  # so that sys.argv[0] has the name that pip would give it
    launcher.parent.mkdir(exist_ok=True)
    launcher.write_text(program.launcher_text, "utf-8")
    return [str(launcher)]


def _missing_import_roots(resolved: ResolvedRun) -> list[str]:
    """Return the folder that the program is imported from, unless its Python searches that by itself."""
    assert resolved.program is not None
    root = resolved.program.import_root
    searched = [Path(entry).resolve() for entry in sys.path[1:]]  # our own first entry is not one
    if not resolved.program.function:
        searched.append(resolved.folder.resolve())
    if root is None or root.resolve() in searched:
        return []
    return [str(root)]


def _import_roots_in(project: Path) -> list[str]:
    """Return the folders of the project that this Python imports from, by its path or by an install's own finder."""
    roots = {Path(entry).absolute() for entry in sys.path[1:]}
    for package in (*project.glob("*/__init__.py"), *project.glob("*/*/__init__.py")):
        if package.parent.name.isidentifier() and import_root(package.parent.name) == package.parent.parent:
            roots.add(package.parent.parent)
    return sorted(str(root) for root in roots if root.is_relative_to(project) and root.name != "site-packages")
