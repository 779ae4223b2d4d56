"""Carrying out a Plan in a bundle's folder, for a freezer that lets us at it once it is written."""

from __future__ import annotations

import importlib.util
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from ..installed import metadata_files, package_modules
from ..pack import BUNDLED_PACK
from ..prebuild import LIBRARIES
from .final_check import check_bundle, is_driver_file, links_by_name
from .plan import Plan
from .prune import strip_in_place

# The flags and source hash in the header of a .pyc file that Python trusts without looking at its source.
_UNCHECKED_PYC = (1).to_bytes(4, "little") + bytes(8)


def complete_folder(plan: Plan, modules: Mapping[str, Path], bundle: Path, packages: Path) -> None:
    """Add what the plan says to a bundle, prune it and check it. `packages` is its folder of packages.

    The pack arrives only now, so that the freezer does not rewrite its binaries or look up their libraries.
    """
    for place, source in _files_to_add(plan, bundle, packages).items():
        if place.endswith(".py"):
            _add_source(source, packages / place)
        else:
            _copy(source, packages / place)
    for place, empty in plan.empty_files.items():
        if not (packages / place).exists():
            _add_source(empty, packages / place)
    for name, place in links_by_name(plan, os.listdir(packages)).items():
        (packages / name).symlink_to(place)
    for name in plan.contents.sources:
        sources = package_modules(name)
        if not sources and name in modules:
            sources = {name: modules[name]}
        for module, source in sources.items():
            _add_source(source, packages / source_place(module, source))
    check_bundle(plan, _prune(plan, bundle, packages))


def source_place(module: str, source: Path) -> str:
    """Return where a module's .py file goes."""
    stem = module.replace(".", "/")
    if source.stem == "__init__":
        return f"{stem}/__init__.py"
    return f"{stem}.py"


def _files_to_add(plan: Plan, bundle: Path, packages: Path) -> dict[str, Path]:
    contents = plan.contents
    present = {path.name for path in bundle.rglob("*.so*")}
    files = {**contents.files, **plan.pack_files}
    for place, source in contents.libraries.items():
        if source.name not in present:
            files[place] = source
    for place, source in (contents.late_libraries | contents.opened_libraries).items():
        if not (packages / place).exists():
            files[place] = source
    for name, source in contents.system_libraries.items():
        files[f"{BUNDLED_PACK}/{LIBRARIES}/{name}"] = source
        # A torch that was copied in whole looks for the C++ runtime only beside its own libraries.
        if (packages / "torch/lib").is_dir() and not any(found.startswith(name) for found in present):
            files[name] = files[f"torch/lib/{name}"] = source
    for name in contents.distributions:
        files |= metadata_files(name)
    return files


def _prune(plan: Plan, bundle: Path, packages: Path) -> dict[str, Path]:
    """Take out what must not or need not ship. Return what is left, besides Python code, by place."""
    left = {}
    for path in sorted(bundle.rglob("*")):
        if not path.is_file() or path.suffix in (".py", ".pyc"):
            continue
        top = packages if path.is_relative_to(packages) else bundle
        place = path.relative_to(top).as_posix()
        if (plan.pack and is_driver_file(place)) or plan.prunes(place):
            path.unlink()
            continue
        if plan.settings.prune and not path.is_symlink():
            strip_in_place(place, path)
        left[place] = path
    return left


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    shutil.copy(source, target)


def _add_source(source: Path, target: Path) -> None:
    """Put a .py file where the freezer has put its .pyc.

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
