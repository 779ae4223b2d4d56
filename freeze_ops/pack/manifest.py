"""The only reader and writer of manifest.json."""

from __future__ import annotations

import os
from pathlib import Path

from ..errors import PackError
from . import schema
from .model import File, Manifest

# Formats 2 and 3 only added fields, whose defaults mean what the earlier formats meant. So reading an old manifest is
# its whole migration.
FORMAT = 3
MANIFEST = "manifest.json"
# A pack's folder inside a bundle, whichever freezer made it.
BUNDLED_PACK = "freeze_ops_pack"

_REMEDY = "Build the pack again with `freeze-ops prebuild`, or install the app again."


def dump_manifest(manifest: Manifest) -> bytes:
    """Return the content of manifest.json."""
    return schema.dumps(manifest, FORMAT)


def parse_manifest(content: bytes, source: object) -> Manifest:
    """Parse the content of a manifest.json. `source` says in an error where that came from."""
    return schema.loads(Manifest, content, FORMAT, source, _REMEDY)


def read_manifest(folder: Path) -> Manifest:
    """Read the manifest of the pack in a folder."""
    try:
        content = schema.read_limited(folder / MANIFEST)
    except OSError as error:
        raise PackError(f"{folder} is not a pack: {MANIFEST}: {error.strerror}.\n{_REMEDY}") from None
    return parse_manifest(content, folder / MANIFEST)


def locate(folder: Path, file: File) -> Path:
    """Return the path of one of a pack's files, refusing a link that leads out of the pack."""
    path = folder / file.path
    # Path.resolve would raise for a link that leads to itself, which is simply a missing file.
    if Path(os.path.realpath(path)).is_relative_to(_boundary(Path(os.path.realpath(folder)))):
        return path
    raise PackError(f"{path} is a link that leads out of its pack.\n{_REMEDY}")


def _boundary(pack: Path) -> Path:
    """Return the folder that a pack's links must stay inside."""
    # A macOS .app keeps binaries in Frameworks and data in Resources, and links each to the other.
    contents = pack.parent.parent
    if contents.match("*.app/Contents"):
        return contents
    return pack
