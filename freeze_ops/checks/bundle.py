"""A pack, a bundle folder or a onefile executable, as files that can be read."""

from __future__ import annotations

import io
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from ..errors import PackError
from ..pack import BUNDLED_PACK, MANIFEST, Manifest, parse_manifest, read_manifest, schema

# Where PyInstaller, cx_Freeze and Nuitka keep packages; the pattern covers PyInstaller's contents_directory.
_PACK_PLACES = (BUNDLED_PACK, f"*/{BUNDLED_PACK}", f"Contents/Frameworks/{BUNDLED_PACK}")


@dataclass(frozen=True)
class Bundle:
    kind: str  # "pack", "onedir" or "onefile"
    path: Path
    manifest: Manifest
    # What the manifest's paths are relative to, among the keys of `files`.
    pack_prefix: str
    files: dict[str, Callable[[], IO[bytes]]]


def open_bundle(path: Path) -> Bundle:
    if not path.exists():
        raise PackError(f"{path} does not exist.")
    if path.is_file() and (archive := _archive(path)) is not None:
        prefix = f"{BUNDLED_PACK}/"
        members = {name.replace("\\", "/"): name for name, entry in archive.toc.items() if entry[-1] in "bx"}
        if prefix + MANIFEST in members:
            files = {name: _extractor(archive, member) for name, member in members.items()}
            return Bundle("onefile", path, parse_manifest(files[prefix + MANIFEST]().read(), path), prefix, files)
    folder = path if path.is_dir() else path.parent
    packs = [pack for place in _PACK_PLACES for pack in sorted(folder.glob(place)) if (pack / MANIFEST).exists()]
    if packs:
        prefix = packs[0].relative_to(folder).as_posix() + "/"
        return Bundle("onedir", folder, read_manifest(packs[0]), prefix, _files_in(folder))
    if (folder / MANIFEST).exists() and path in (folder, folder / MANIFEST):
        manifest = parse_manifest(schema.read_limited(folder / MANIFEST), folder / MANIFEST)
        return Bundle("pack", folder, manifest, "", _files_in(folder))
    raise PackError(
        f"{path} is not a pack, and holds none.\n"
        "Give a pack's folder, an app's folder, or a PyInstaller onefile executable that was frozen with ops."
    )


def _files_in(folder: Path) -> dict[str, Callable[[], IO[bytes]]]:
    def opener(path: Path) -> Callable[[], IO[bytes]]:
        return lambda: path.open("rb")

    paths = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return {path.relative_to(folder).as_posix(): opener(path) for path in sorted(paths) if path.is_file()}


def _archive(path: Path) -> Any:
    from PyInstaller.archive.readers import CArchiveReader

    try:
        return CArchiveReader(str(path))
    except Exception:  # it has no one error for "not an archive"
        return None


def _extractor(archive: Any, member: str) -> Callable[[], IO[bytes]]:
    def extract() -> IO[bytes]:
        try:
            return io.BytesIO(archive.extract(member))
        except Exception as error:
            raise PackError(f"{member} cannot be read from the executable: {error}.\nBuild the app again.") from None

    return extract
