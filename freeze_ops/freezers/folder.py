"""Carrying out an Inventory in a bundle's folder, for a freezer that lets us at it once it is written."""

from __future__ import annotations

import importlib.util
import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from ..bundling import (
    Entry,
    Inventory,
    Kind,
    Plan,
    check_bundle,
    finish_inventory,
    open_app,
    strip_in_place,
    write_digests,
)
from ..installed import package_modules, site_folders
from ..pack import BUNDLED_PACK
from ..prebuild import LIBRARIES
from ..toolchain import shared_libraries, this_platform

# The flags and source hash in the header of a .pyc file that Python trusts without looking at its source.
_UNCHECKED_PYC = (1).to_bytes(4, "little") + bytes(8)


def complete_folder(plan: Plan, modules: Mapping[str, Path], bundle: Path, packages: Path) -> None:
    """Make a bundle hold what its Inventory says, and check it. `packages` is its folder of packages."""
    for place, source in (_planned_files(plan.inventory, bundle, packages) | _sources(plan, modules)).items():
        _add_file(source, packages / place)

    present = _files_in(bundle, packages)
    inventory = finish_inventory(plan, [*plan.inventory.modules.values(), *_as_entries(present)])
    for place in present.keys() - inventory.files.keys():
        present.pop(place).unlink()
    for entry in inventory.on_disk():
        target = present.setdefault(entry.name, packages / entry.name)
        _carry_out(entry, target, is_ours=entry.path is not None and entry.path.is_relative_to(plan.work))
    check_bundle(plan, {place: path for place, path in present.items() if path.suffix not in (".py", ".pyc")})
    if plan.pack is not None:
        write_digests(open_app(bundle, needs_pack=False))


def _planned_files(planned: Inventory, bundle: Path, packages: Path) -> dict[str, Path]:
    present = {path.name for path in bundle.rglob("*.so*")}
    files = planned.paths_of(Kind.FILE)
    for place, source in planned.paths_of(Kind.LIBRARY).items():
        if source.name not in present:
            files[place] = source
    for place, source in planned.paths_of(Kind.OPENED_LIBRARY).items():
        if not (packages / place).exists():
            files[place] = source
    for name, source in planned.paths_of(Kind.SYSTEM_LIBRARY).items():
        files[f"{BUNDLED_PACK}/{LIBRARIES}/{name}"] = source
        # A torch that was copied in whole looks for the C++ runtime only beside its own libraries.
        if (packages / "torch/lib").is_dir() and not any(found.startswith(name) for found in present):
            files[name] = files[f"torch/lib/{name}"] = source
    return files


def _sources(plan: Plan, modules: Mapping[str, Path]) -> dict[str, Path]:
    """Return the .py files of the modules and packages whose text is needed, by place."""
    files = {}
    for name in plan.inventory.sources:
        sources = package_modules(name)
        if not sources and name in modules:
            sources = {name: modules[name]}
        for module, source in sources.items():
            stem = module.replace(".", "/")
            files[f"{stem}/__init__.py" if source.stem == "__init__" else f"{stem}.py"] = source
    return files


def _files_in(bundle: Path, packages: Path) -> dict[str, Path]:
    files = {}
    for path in sorted(filter(Path.is_file, bundle.rglob("*"))):
        files[Path(os.path.relpath(path, packages)).as_posix()] = path
    return files


def _as_entries(files: Mapping[str, Path]) -> Iterator[Entry]:
    """Yield each with the file that it is a copy of, where its place tells that."""
    sites = site_folders()
    system = shared_libraries.system_libraries() if this_platform().uses_elf else {}
    for place in files:
        originals = [site / place.removesuffix("c" if place.endswith(".pyc") else "") for site in sites]
        original = next(filter(os.path.isfile, originals), system.get(os.path.basename(place)))
        yield Entry(Kind.FILE, place, "the freezer's own analysis collected it", original)


def _carry_out(entry: Entry, target: Path, *, is_ours: bool) -> None:
    """Make the bundle's file what an entry says. One that the freezer has copied, and perhaps changed, stays."""
    if entry.kind is Kind.LINK:
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)
        target.symlink_to(str(entry.path))
    elif entry.path is not None and (is_ours or entry.kind is Kind.PACK or not target.exists()):
        _add_file(entry.path, target)
    if entry.is_stripped and not target.is_symlink():
        strip_in_place(target)


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    shutil.copy(source, target)


def _add_file(source: Path, target: Path) -> None:
    """Copy a file into the bundle. A .py file goes where the freezer has put its .pyc.

    Python prefers the source, and would compile it on every start. So the freezer's .pyc, which may hold
    patches of its own, becomes that file's cache, marked as never to be checked.
    """
    _copy(source, target)
    compiled = target.with_suffix(".pyc")
    if target.suffix != ".py" or not compiled.is_file():
        return
    content = compiled.read_bytes()
    magic, code = content[:4], content[16:]
    cached = Path(importlib.util.cache_from_source(str(target), optimization=""))
    cached.parent.mkdir(exist_ok=True)
    cached.write_bytes(magic + _UNCHECKED_PYC + code)
    compiled.unlink()
