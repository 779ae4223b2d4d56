"""Writing a pack folder, so that it is whole at every moment and nobody else's file is touched.

Binaries are named by their content and arrive first. Replacing the manifest then switches to them in
one step, and only after that do the old ones go. A library must keep its name, so where one changes, the
manifest first switches to a whole copy of the new pack in a subfolder.
"""

from __future__ import annotations

import contextlib
import os
import re
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ...cache import Cache, key_of, locked
from ...config import LAST_PREBUILD
from ...errors import BuildError, PackError, SettingsError
from ...files import TEMPORARY_PREFIX, file_digest, write_atomically
from ...pack import MANIFEST, File, Manifest, dump_manifest, locate, read_manifest

OPS = "ops"
LIBRARIES = "lib"
_INTERIM = "interim"
# Marks the folder as ours from before the first manifest is written. While a build is writing, it lists the
# libraries that are ours, whose names do not tell.
_MARKER = ".freeze-ops"
_LOCK = ".freeze-ops.lock"
# Lies in the pack's folder with `--out build`.
_LAST_PREBUILD = Path(LAST_PREBUILD).name
_FIXED_NAMES = (MANIFEST, _MARKER, _LOCK, _LAST_PREBUILD)
_VARIANT = re.compile(rf"{OPS}/[^/]+\.[0-9a-f]{{12}}\.(so|pyd|zip)")


def variant_file(name: str, label: str, sha256: str, suffix: str) -> File:
    """Return where a binary goes in a pack."""
    return File(f"{OPS}/{name}.{label}.{sha256[:12]}{suffix}", sha256)


def cached_pack_folder(cache: Cache, manifest: Manifest) -> Path:
    """Return a folder in the cache that is named by the pack's content, and so never changes under a program."""
    return cache.folder / "packs" / key_of(dump_manifest(manifest).decode())


def check_writable(folder: Path) -> None:
    """Refuse a folder that holds anything that we did not put there."""
    for parent in folder.parents:
        if os.path.lexists(parent) and not parent.is_dir():
            raise SettingsError(f"{parent} is not a folder, so {folder} cannot be made.\nChoose another --out.")
    if not os.path.lexists(folder):
        return
    if not folder.is_dir():
        raise SettingsError(f"{folder} is a file, and a pack is a folder.\nChoose another --out.")
    listed = _listed_files(folder)
    for path in _contents(folder):
        if path.name in (".DS_Store", _LAST_PREBUILD):
            continue
        if listed is None or not _is_ours(folder, path, listed):
            raise SettingsError(
                f"{folder} holds files that are not a pack's, such as {path.relative_to(folder)}.\n"
                "Nothing was changed. Choose a new or empty folder with --out."
            )


def write_pack(folder: Path, manifest: Manifest, sources: Mapping[File, Path]) -> None:
    """Make a folder hold this pack. `sources` says where each of its files is now."""
    if _holds_exactly(folder, manifest):
        return
    with locked(folder / _LOCK):
        is_in_use = _files_in_manifest(folder) - {file.path for file in manifest.files if file.path.startswith(OPS)}
        if any(file.path in is_in_use for file in damaged_files(folder, manifest)):
            interim = _moved_to(_INTERIM, manifest)
            _switch_to(folder, interim, dict(zip(interim.files, map(sources.__getitem__, manifest.files), strict=True)))
            try:
                _switch_to(folder, manifest, sources)
            except OSError as error:
                raise BuildError(
                    f"{folder}: {error.strerror}.\nThe new pack is there and whole, but not tidy. Build it again."
                ) from error
        else:
            _switch_to(folder, manifest, sources)
        with contextlib.suppress(OSError):  # Windows keeps a file that is loaded; the next build takes it
            for path in _leftovers(folder, manifest):
                path.unlink()
            shutil.rmtree(folder / _INTERIM, ignore_errors=True)
            write_atomically(folder / _MARKER, b"")


def _switch_to(folder: Path, manifest: Manifest, sources: Mapping[File, Path]) -> None:
    ours = _listed_files(folder) or set()
    ours.update(file.path for file in manifest.files)
    write_atomically(folder / _MARKER, "\n".join(sorted(ours)).encode())
    for file in damaged_files(folder, manifest):
        write_atomically(folder / file.path, sources[file].read_bytes(), executable=True)
    write_atomically(folder / MANIFEST, dump_manifest(manifest))


def _moved_to(subfolder: str, manifest: Manifest) -> Manifest:
    """Return the manifest of the same pack with its files in a subfolder, which is named for their content."""
    prefix = f"{subfolder}/{key_of([file.sha256 for file in manifest.files])[:12]}"

    def moved(file: File) -> File:
        return replace(file, path=f"{prefix}/{file.path}")

    ops = []
    for op in manifest.ops:
        variants = []
        for variant in op.variants:
            variants.append(replace(variant, file=moved(variant.file), libraries=tuple(map(moved, variant.libraries))))
        ops.append(replace(op, variants=tuple(variants)))
    return replace(manifest, ops=tuple(ops), archive=manifest.archive and moved(manifest.archive))


def _files_in_manifest(folder: Path) -> set[str]:
    try:
        return {file.path for file in read_manifest(folder).files}
    except PackError:
        return set()


def damaged_files(folder: Path, manifest: Manifest) -> list[File]:
    """Return the manifest's files that the folder lacks, or holds with other content."""
    damaged = []
    for file in manifest.files:
        try:
            digest = file_digest(locate(folder, file))
        except PackError:
            digest = ""
        if digest != file.sha256:
            damaged.append(file)
    return damaged


def _holds_exactly(folder: Path, manifest: Manifest) -> bool:
    try:
        same_manifest = (folder / MANIFEST).read_bytes() == dump_manifest(manifest)
        return same_manifest and not _leftovers(folder, manifest) and not damaged_files(folder, manifest)
    except OSError:
        return False


def _leftovers(folder: Path, manifest: Manifest) -> list[Path]:
    """Return the files of earlier builds."""
    needed = {*_FIXED_NAMES, *(file.path for file in manifest.files)}
    listed = _listed_files(folder) or set()
    leftovers = []
    for path in _contents(folder):
        if path.relative_to(folder).as_posix() not in needed and _is_ours(folder, path, listed):
            leftovers.append(path)
    return leftovers


def _contents(folder: Path) -> list[Path]:
    paths = []
    for entry in sorted(folder.iterdir()):
        if entry.name in (OPS, LIBRARIES) and entry.is_dir() and not entry.is_symlink():
            paths += sorted(entry.iterdir())
        elif entry.name == _INTERIM and entry.is_dir() and not entry.is_symlink():
            paths += [path for path in sorted(entry.rglob("*")) if not path.is_dir()]
        else:
            paths.append(entry)
    return paths


def _is_ours(folder: Path, path: Path, listed: set[str]) -> bool:
    name = path.relative_to(folder).as_posix()
    if name in _FIXED_NAMES or name in listed or path.name.startswith(TEMPORARY_PREFIX) or _VARIANT.fullmatch(name):
        return True
    # Another build may be writing, and have listed or removed it since we looked.
    return name in (_listed_files(folder) or ()) or not os.path.lexists(path)


def _listed_files(folder: Path) -> set[str] | None:
    """Return the files that the marker or the manifest says are ours, or None for a folder that is not a pack."""
    is_pack = (folder / _LOCK).exists()
    names: set[str] = set()
    with contextlib.suppress(OSError, ValueError):
        names.update((folder / _MARKER).read_text("utf-8").splitlines())
        is_pack = True
    with contextlib.suppress(PackError):
        names.update(file.path for file in read_manifest(folder).files)
        is_pack = True
    if not is_pack:
        return None
    return names
