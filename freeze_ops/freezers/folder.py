"""Completing a bundle's folder, for a freezer that lets us at it once it is written."""

from __future__ import annotations

import importlib.util
import shutil
from collections.abc import Mapping
from pathlib import Path

from ..installed import package_modules
from ..pack import BUNDLED_PACK
from ..prebuild.store import LIBRARIES
from . import finish
from .distributions import metadata_files
from .plan import Plan


def complete_folder(plan: Plan, modules: Mapping[str, Path], bundle: Path, packages: Path) -> None:
    """`packages` is the folder in `bundle` that holds those. The pack arrives only now, so that the freezer
    does not rewrite its binaries or look up their libraries by itself."""
    needs = plan.needs
    present = {path.name for path in bundle.rglob("*.so*")}
    files = {**needs.files, **plan.pack_files}
    files |= {place: path for place, path in needs.libraries.items() if path.name not in present}
    files |= {f"{BUNDLED_PACK}/{LIBRARIES}/{name}": path for name, path in needs.system_libraries.items()}
    # A torch that was copied in whole looks for the C++ runtime only beside its own libraries.
    for name in set(needs.system_libraries) if (packages / "torch/lib").is_dir() else ():
        if not any(found.startswith(name) for found in present):
            files |= dict.fromkeys((name, f"torch/lib/{name}"), needs.system_libraries[name])
    for name in needs.distributions:
        files |= metadata_files(name)
    for place, path in files.items():
        _copy(path, packages / place)
    for name in needs.sources:
        for module, path in (package_modules(name) or {n: p for n, p in modules.items() if n == name}).items():
            parts = [*module.split("."), *(["__init__"] if path.stem == "__init__" else [])]
            _add_source(path, packages.joinpath(*parts).with_suffix(".py"))

    binaries = {}
    for path in sorted(path for path in bundle.rglob("*") if path.is_file() and path.suffix not in (".py", ".pyc")):
        place = path.relative_to(packages if path.is_relative_to(packages) else bundle).as_posix()
        if (plan.built and finish.is_driver(place)) or (plan.settings.prune and finish.is_unused(place)):
            path.unlink()
            continue
        if plan.settings.prune and not path.is_symlink():
            finish.stripped_copy(place, path, path.parent)
        binaries[place] = path
    finish.check_bundle(plan, binaries)


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    shutil.copy(source, target)


def _add_source(source: Path, target: Path) -> None:
    """Python prefers a .py file to the .pyc beside it, and would compile it on every start. So the freezer's
    .pyc, which may hold patches of its own, becomes that file's cache, marked as never to be checked."""
    _copy(source, target)
    compiled = target.with_suffix(".pyc")
    if compiled.is_file():
        cached = Path(importlib.util.cache_from_source(str(target), optimization=""))
        cached.parent.mkdir(exist_ok=True)
        content = compiled.read_bytes()
        cached.write_bytes(content[:4] + (1).to_bytes(4, "little") + bytes(8) + content[16:])
        compiled.unlink()
