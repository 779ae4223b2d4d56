"""Writing a pack folder, so that it is whole at every moment.

Binaries are named by their content and arrive first. Replacing the manifest then switches to them in
one step, and only after that do the old ones go.
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Mapping
from pathlib import Path

from ..errors import PackError, SettingsError
from ..pack.manifest import MANIFEST, dump_manifest, locate, read_manifest
from ..pack.model import File, Manifest
from .cache import Cache
from .files import TEMPORARY_PREFIX, file_digest, key_of, locked, write_atomically

OPS, LIBRARIES = "ops", "lib"
# Marks the folder as ours from before the first manifest is written.
MARKER = ".freeze-ops"
_LOCK = ".freeze-ops.lock"
_OUR_NAMES = {OPS: r".+\.[0-9a-f]{12}\.(so|pyd)", LIBRARIES: r".+\.so(\..+)?"}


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
    entries = sorted(folder.iterdir())
    is_ours = any(entry.name in (MARKER, _LOCK) for entry in entries) or _has_manifest(folder)
    foreign = []
    for entry in entries:
        if is_ours and entry.name in _OUR_NAMES and entry.is_dir() and not entry.is_symlink():
            foreign += [path for path in sorted(entry.iterdir()) if not _is_ours(path)]
        elif entry.name != ".DS_Store" and not (is_ours and _is_ours(entry)):
            foreign.append(entry)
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
    check_writable(folder)
    with locked(folder / _LOCK):
        (folder / MARKER).touch()
        for file in damaged_files(folder, manifest):
            write_atomically(folder / file.path, sources[file].read_bytes(), executable=True)
        write_atomically(folder / MANIFEST, content)
        for path in _leftovers(folder, manifest):
            with contextlib.suppress(OSError):  # Windows keeps a file that is loaded; the next build takes it
                path.unlink()


def damaged_files(folder: Path, manifest: Manifest) -> list[File]:
    def is_sound(file: File) -> bool:
        try:
            return file_digest(locate(folder, file)) == file.sha256
        except PackError:
            return False

    return [file for file in manifest.files if not is_sound(file)]


def _leftovers(folder: Path, manifest: Manifest) -> list[Path]:
    keep = {folder / file.path for file in manifest.files}
    paths = (
        path for pattern in (f"{TEMPORARY_PREFIX}*", f"{OPS}/*", f"{LIBRARIES}/*") for path in folder.glob(pattern)
    )
    return [path for path in paths if path not in keep and _is_ours(path)]


def _is_ours(path: Path) -> bool:
    if path.name.startswith(TEMPORARY_PREFIX) or path.name in (MANIFEST, MARKER, _LOCK, ".DS_Store"):
        return True
    return path.parent.name in _OUR_NAMES and bool(re.fullmatch(_OUR_NAMES[path.parent.name], path.name))


def _has_manifest(folder: Path) -> bool:
    try:
        read_manifest(folder)
    except PackError:
        return False
    return True
