"""The only reader and writer of manifest.json."""

from __future__ import annotations

from pathlib import Path

from ..errors import PackError
from . import schema
from .model import File, Manifest

FORMAT = 1
MANIFEST = "manifest.json"
# A pack's folder inside a bundle, whichever freezer made it.
BUNDLED_PACK = "freeze_ops_pack"

_REMEDY = "Build the pack again with `freeze-ops prebuild`, or install the app again."


def dump_manifest(manifest: Manifest) -> bytes:
    return schema.dumps(manifest, FORMAT)


def parse_manifest(raw: bytes, source: object) -> Manifest:
    return schema.loads(Manifest, raw, FORMAT, source, _REMEDY)


def read_manifest(folder: Path) -> Manifest:
    try:
        raw = schema.read_limited(folder / MANIFEST)
    except OSError as error:
        raise PackError(f"{folder} is not a pack: {MANIFEST}: {error.strerror}.\n{_REMEDY}") from None
    return parse_manifest(raw, folder / MANIFEST)


def locate(folder: Path, file: File) -> Path:
    """Where one of a pack's files is. A link may not lead out of the pack."""
    path = folder / file.path
    if not path.resolve().is_relative_to(folder.resolve()) and not _in_app_bundle(folder, path):
        raise PackError(f"{path} is a link that leads out of its pack.\n{_REMEDY}")
    return path


def _in_app_bundle(folder: Path, path: Path) -> bool:
    # A macOS .app keeps binaries in Frameworks and data in Resources, and links each to the other.
    contents = folder.resolve().parent.parent
    return contents.match("*.app/Contents") and path.resolve().is_relative_to(contents)
