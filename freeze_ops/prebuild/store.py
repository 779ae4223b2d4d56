"""Writing a pack folder, so that it is whole at every moment.

Binaries are named by their content and arrive first. Replacing the manifest then switches to them in
one step, and only after that do the old ones go.
"""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Mapping
from pathlib import Path

from ..cache import Cache, key_of, locked
from ..config import LAST_PREBUILD
from ..errors import PackError, SettingsError
from ..files import TEMPORARY_PREFIX, file_digest, write_atomically
from ..pack import MANIFEST, File, Manifest, dump_manifest, locate, read_manifest

OPS, LIBRARIES = "ops", "lib"
# Marks the folder as ours from before the first manifest is written. While a build is writing, it lists the
# libraries that are ours, whose names do not tell.
MARKER = ".freeze-ops"
_LOCK = ".freeze-ops.lock"
# Lies in the pack's folder with `--out build`.
_LAST_PREBUILD = Path(LAST_PREBUILD).name
_FIXED_NAMES = (MANIFEST, MARKER, _LOCK, _LAST_PREBUILD)
_VARIANT = re.compile(rf"{OPS}/[^/]+\.[0-9a-f]{{12}}\.(so|pyd)")


def variant_file(name: str, label: str, sha256: str, suffix: str) -> File:
    return File(f"{OPS}/{name}.{label}.{sha256[:12]}{suffix}", sha256)


def cached_pack_folder(cache: Cache, manifest: Manifest) -> Path:
    """Named by its content, so that a running program's pack never changes under it."""
    return cache.folder / "packs" / key_of(dump_manifest(manifest).decode())


def check_writable(folder: Path) -> None:
    """Refuse a folder that holds anything that we did not put there."""
    if folder.exists() and not folder.is_dir():
        raise SettingsError(f"{folder} is a file, and a pack is a folder.\nChoose another --out.")
    if not folder.exists():
        return
    listed = _listed(folder)
    paths = (path for path in _contents(folder) if path.name not in (".DS_Store", _LAST_PREBUILD))
    foreign = [path for path in paths if listed is None or not _is_ours(folder, path, listed)]
    if foreign:
        raise SettingsError(
            f"{folder} holds files that are not a pack's, such as {foreign[0].relative_to(folder)}.\n"
            "Nothing was changed. Choose a new or empty folder with --out."
        )


def write_pack(folder: Path, manifest: Manifest, sources: Mapping[File, Path]) -> None:
    content = dump_manifest(manifest)
    with contextlib.suppress(OSError):
        unchanged = (folder / MANIFEST).read_bytes() == content and not _leftovers(folder, manifest)
        if unchanged and not damaged_files(folder, manifest):
            return
    with locked(folder / _LOCK):
        ours = sorted({*(_listed(folder) or ()), *(file.path for file in manifest.files)})
        write_atomically(folder / MARKER, "\n".join(ours).encode())
        for file in damaged_files(folder, manifest):
            write_atomically(folder / file.path, sources[file].read_bytes(), executable=True)
        write_atomically(folder / MANIFEST, content)
        with contextlib.suppress(OSError):  # Windows keeps a file that is loaded; the next build takes it
            for path in _leftovers(folder, manifest):
                path.unlink()
            write_atomically(folder / MARKER, b"")


def damaged_files(folder: Path, manifest: Manifest) -> list[File]:
    def is_sound(file: File) -> bool:
        try:
            return file_digest(locate(folder, file)) == file.sha256
        except PackError:
            return False

    return [file for file in manifest.files if not is_sound(file)]


def _leftovers(folder: Path, manifest: Manifest) -> list[Path]:
    keep = {folder / name for name in (*_FIXED_NAMES, *(file.path for file in manifest.files))}
    listed = _listed(folder) or set()
    return [path for path in _contents(folder) if path not in keep and _is_ours(folder, path, listed)]


def _contents(folder: Path) -> list[Path]:
    paths = []
    for entry in sorted(folder.iterdir()):
        opens = entry.name in (OPS, LIBRARIES) and entry.is_dir() and not entry.is_symlink()
        paths += sorted(entry.iterdir()) if opens else [entry]
    return paths


def _is_ours(folder: Path, path: Path, listed: set[str]) -> bool:
    name = path.relative_to(folder).as_posix()
    if name in _FIXED_NAMES or name in listed or path.name.startswith(TEMPORARY_PREFIX) or _VARIANT.fullmatch(name):
        return True
    # Another build may be writing, and have listed or removed it since we looked.
    return name in (_listed(folder) or ()) or not os.path.lexists(path)


def _listed(folder: Path) -> set[str] | None:
    """The files that the marker or the manifest says are ours. None for a folder that is not a pack."""
    names: set[str] | None = set() if (folder / _LOCK).exists() else None
    with contextlib.suppress(OSError, ValueError):
        names = set((folder / MARKER).read_text("utf-8").splitlines())
    with contextlib.suppress(PackError):
        names = {*(names or ()), *(file.path for file in read_manifest(folder).files)}
    return names
