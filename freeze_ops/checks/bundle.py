"""A pack, a bundle's folder or a onefile executable, as files that can be read."""

from __future__ import annotations

import functools
import io
import os
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, NamedTuple

from ..errors import PackError
from ..pack import BUNDLED_PACK, MANIFEST, Manifest, parse_manifest, read_manifest

# Where PyInstaller, cx_Freeze and Nuitka keep packages; the * covers PyInstaller's contents_directory.
_PACK_PLACES = (BUNDLED_PACK, f"*/{BUNDLED_PACK}", f"Contents/Frameworks/{BUNDLED_PACK}")
# PyInstaller's codes for the binaries and the data files in an archive.
_FILE_KINDS = "bx"

Opener = Callable[[], IO[bytes]]


class Bundle(NamedTuple):
    # "pack", "onedir" or "onefile".
    kind: str
    path: Path
    manifest: Manifest
    # What the manifest's paths are relative to, among the keys of `files`.
    pack_prefix: str
    files: dict[str, Opener]


def open_bundle(path: Path) -> Bundle:
    """Open whatever holds a pack at this path."""
    if not path.exists():
        raise PackError(f"{path} does not exist.")
    bundle = _open_onefile(path) or _open_onedir(path) or _open_pack(path)
    if bundle is None:
        raise PackError(
            f"{path} is not a pack, and holds none.\n"
            "Give a pack's folder, an app's folder, or a PyInstaller onefile executable that was frozen with ops."
        )
    return bundle


def _open_onefile(path: Path) -> Bundle | None:
    if not path.is_file():
        return None
    from PyInstaller.archive.readers import CArchiveReader

    try:
        archive = CArchiveReader(str(path))
    except Exception:  # it has no one error for "not an archive"
        return None
    files: dict[str, Opener] = {}
    for member, entry in archive.toc.items():
        if entry[-1] in _FILE_KINDS:
            files[member.replace("\\", "/")] = functools.partial(_extract, archive, member)
    prefix = f"{BUNDLED_PACK}/"
    if prefix + MANIFEST not in files:
        return None
    manifest = parse_manifest(files[prefix + MANIFEST]().read(), path)
    return Bundle("onefile", path, manifest, prefix, files)


def _open_onedir(path: Path) -> Bundle | None:
    folder = path if path.is_dir() else path.parent
    for place in _PACK_PLACES:
        for pack in sorted(folder.glob(place)):
            if (pack / MANIFEST).exists():
                prefix = pack.relative_to(folder).as_posix() + "/"
                return Bundle("onedir", folder, read_manifest(pack), prefix, _files_in(folder))
    return None


def _open_pack(path: Path) -> Bundle | None:
    folder = path.parent if path.name == MANIFEST and path.is_file() else path
    if not (folder / MANIFEST).exists():
        return None
    return Bundle("pack", folder, read_manifest(folder), "", _files_in(folder))


def _files_in(folder: Path) -> dict[str, Opener]:
    paths = []
    for parent, _, names in os.walk(folder):
        paths += [Path(parent, name) for name in names]
    files: dict[str, Opener] = {}
    for path in sorted(filter(Path.is_file, paths)):
        files[path.relative_to(folder).as_posix()] = functools.partial(_open_binary, path)
    return files


def _open_binary(path: Path) -> IO[bytes]:
    return path.open("rb")


def _extract(archive: Any, member: str) -> IO[bytes]:
    try:
        return io.BytesIO(archive.extract(member))
    except Exception as error:
        raise PackError(f"{member} cannot be read from the executable: {error}.\nBuild the app again.") from None
