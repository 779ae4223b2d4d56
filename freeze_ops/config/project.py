"""A project's folder, and the files of ours that it holds."""

from __future__ import annotations

from pathlib import Path

PYPROJECT = "pyproject.toml"
TRACE_RECORD = "freeze-ops.trace.json"
LAST_PREBUILD = "build/freeze-ops.last.json"


def find_root(script: Path | None = None, start: Path | None = None) -> Path:
    """Return the nearest folder with a pyproject.toml or a trace record: above the script, else above `start`.

    Failing that it is the script's folder if a pack was prebuilt there, and otherwise `start`, which by
    default is the current folder.
    """
    start = (start or Path.cwd()).resolve()
    origins = [start]
    if script is not None:
        origins.insert(0, script.resolve().parent)
    for origin in origins:
        for folder in (origin, *origin.parents):
            if (folder / PYPROJECT).is_file() or (folder / TRACE_RECORD).is_file():
                return folder
    for origin in origins:
        if (origin / LAST_PREBUILD).is_file():
            return origin
    return start


def root_candidates(script: Path) -> list[Path]:
    """Return every file whose appearance could change what `find_root` says."""
    folders = set()
    for origin in (script.resolve().parent, Path.cwd().resolve()):
        folders.update([origin, *origin.parents])
    candidates = []
    for folder in sorted(folders):
        candidates += [folder / PYPROJECT, folder / TRACE_RECORD, folder / LAST_PREBUILD]
    return candidates
