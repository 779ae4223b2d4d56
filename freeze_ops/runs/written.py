"""Gathering what a sheltered run wrote in its working folder."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from ..files import paths_under
from .confine import Means
from .program import ResolvedRun
from .scope import matches_of


def collect_written(resolved: ResolvedRun, means: Means, destination: Path) -> None:
    """Move it into a folder, each file under its path from the working folder. A link inside that stays inside."""
    destination.mkdir(exist_ok=True)
    names = _names_of_folders(resolved)
    written = means.written() if means.scope else _outputs_in_place(resolved)
    for path in sorted(written, key=lambda path: written[path].is_symlink()):  # so that none is moved through a link
        folder = next(filter(names.__contains__, path.parents), None)
        if folder is None or "__pycache__" in path.parts:
            continue
        name = names[folder] / path.relative_to(folder)
        (destination / name).parent.mkdir(parents=True, exist_ok=True)
        (destination / name).unlink(missing_ok=True)  # a service and its client may both have written it
        if written[path].is_symlink():
            target = os.readlink(written[path])
            if Path(target).is_relative_to(resolved.folder.resolve()):
                target = os.path.relpath(target, resolved.folder.resolve() / name.parent)
            (destination / name).symlink_to(target)
        elif means.scope:
            shutil.move(written[path], destination / name)
        else:
            shutil.copy2(path, destination / name)


def _outputs_in_place(resolved: ResolvedRun) -> dict[Path, Path]:
    folder = resolved.folder.resolve()
    outputs = [folder / name for pattern in resolved.run.outputs for name in matches_of(pattern, folder)]
    return {Path(path): Path(path) for output in outputs for path in paths_under(output).values()}


def _names_of_folders(resolved: ResolvedRun) -> dict[Path, Path]:
    """Return the working folder, and each that a link on the way to an output leads to, with the run's name for it."""
    names = {resolved.folder.resolve(): Path()}
    for output in map(Path, resolved.run.outputs):
        for name in (output, *output.parents):
            if (resolved.folder / name).is_symlink():
                names.setdefault((resolved.folder / name).resolve(), name)
    return names
