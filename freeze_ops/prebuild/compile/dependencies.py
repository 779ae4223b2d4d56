"""Which files a finished step's output depends on, so that the cache can tell when it is out of date."""

from __future__ import annotations

import os
import re
from pathlib import Path

from ...files import file_digest
from ...record import GENERATED
from .steps import PYTHON_LINK, SITE_LINK, Step

# Stands for the digest of a file that changed while the step ran. No file ever matches it.
UNKNOWN = "unknown"
# The versions in a step's key stand for these, and the key holds the generated files' text.
_COVERED_BY_KEY = (f"{SITE_LINK}/torch/", f"{SITE_LINK}/nvidia/", f"{PYTHON_LINK}/", f"{GENERATED}/")


def digest_dependencies(step: Step, workspace: Path, reported: list[str], started_ns: int) -> dict[str, str]:
    """Return the digest of each file that the tool reported reading, and "" for each that must stay absent."""
    read = _worth_watching(step, workspace, reported)
    shadows = _would_be_found_first(step, read)
    digests = {}
    for name in (*read, *shadows):
        path = step.links.absolute(name)
        digest = file_digest(path)
        if digest and os.stat(path).st_ctime_ns > started_ns:
            digest = UNKNOWN
        if not digest and name not in shadows:  # it was read, and is gone
            digest = UNKNOWN
        digests[name] = digest
    return digests


def _worth_watching(step: Step, workspace: Path, reported: list[str]) -> list[str]:
    """Return the reported files as the workspace names them, less those that the step's key covers."""
    inside_workspace = re.compile("^" + re.escape(f"{workspace}{os.sep}"), re.IGNORECASE)
    objects = {each.name for each in step.objects}
    names = []
    for name in reported:
        name = inside_workspace.sub("", name).replace(os.sep, "/")
        name = step.links.relative(name).removeprefix("./").removeprefix(f"{GENERATED}/../")
        if not name.startswith(_COVERED_BY_KEY) and name not in objects:
            names.append(name)
    return list(dict.fromkeys(names))


def _would_be_found_first(step: Step, read: list[str]) -> list[str]:
    """Return the files that would be included instead of those that were, if they came to exist."""
    if not read:
        return []
    source_folder = os.path.dirname(read[0])
    earlier_folders = [source_folder]
    shadows = []
    for argument in step.arguments:
        if not argument.startswith("-I") or argument.startswith(f"-I{GENERATED}"):
            continue
        folder = argument.removeprefix("-I")
        for name in read:
            if name.startswith(folder + "/"):
                shadows += [earlier + name.removeprefix(folder) for earlier in earlier_folders]
        earlier_folders.append(folder)
    return [name for name in dict.fromkeys(shadows) if name not in read]
