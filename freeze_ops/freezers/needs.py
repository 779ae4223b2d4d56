"""What DeepSpeed, Triton and traced packages need in a bundle besides their ops. Stated once, for all freezers."""

from __future__ import annotations

import sys
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from .. import installed as env
from ..errors import BuildError
from ..installed import package_modules
from ..pack import Manifest
from ..record import PortablePaths, Record
from ..toolchain import shared_libraries
from .distributions import distributions_of, version_of
from .modules import package_data, run_side_modules

# They read their own metadata or data files, and hooks-contrib does not know.
_ASK_FOR_METADATA = ("deepspeed", "accelerate", "kernels", "triton")
_HAVE_DATA = ("deepspeed", "kernels")


@dataclass
class Needs:
    # Modules that nothing imports by a statement.
    modules: set[str] = field(default_factory=set)
    # Packages and modules that must be .py files on disk too.
    sources: set[str] = field(default_factory=set)
    # These two are by their place relative to the packages.
    files: dict[str, Path] = field(default_factory=dict)
    libraries: dict[str, Path] = field(default_factory=dict)
    # Needed once, wherever the freezer keeps the system's libraries.
    system_libraries: dict[str, Path] = field(default_factory=dict)
    distributions: set[str] = field(default_factory=set)


def needs_of(manifest: Manifest, record: Record, packages: Collection[str], root: Path, work: Path) -> Needs:
    """`packages` are the top-level ones that the bundle will hold."""
    needs = Needs()
    needs.modules |= set(run_side_modules())
    variants = [variant for op in manifest.ops for variant in op.variants]
    if any(variant.needs_torch for variant in variants):
        needs.modules.add("torch")
    if any(op.signature or op.provider == "deepspeed" for op in manifest.ops) and "torch" in packages:
        needs.modules.add("torch.utils.cpp_extension")
    whole = {"deepspeed"} & set(packages) | {op.provider for op in manifest.ops if op.provider == "triton"}
    for package in whole:
        # DeepSpeed finds its builders by listing folders, and copies .py files into every checkpoint.
        # Triton finds its back ends by entry point, and hashes its own source.
        needs.modules |= {name for name in package_modules(package) if not name.startswith("triton.tools.")}
        needs.sources.add(package)
    for package in set(_HAVE_DATA) & set(packages):
        needs.files |= package_data(package)
    traced = {load.package for load in record.loads}
    needs.distributions |= {name for name in _ASK_FOR_METADATA if name in {*packages, *whole} and version_of(name)}
    needs.distributions |= distributions_of(traced & set(packages))
    needs.files |= _traced_files(record, root, work)

    for name in {name for variant in variants for name in variant.package_libraries}:
        if path := env.package_file(name):
            needs.libraries[name] = path
    if variants and sys.platform == "linux":
        found = {name: shared_libraries.find_library(name) for name in shared_libraries.CPP_RUNTIME}
        needs.system_libraries |= {name: path for name, path in found.items() if path}
    return needs


def _traced_files(record: Record, root: Path, work: Path) -> dict[str, Path]:
    references = PortablePaths(root, None)
    files = {}
    for file in record.files:
        if file.is_read:
            try:
                source = Path(references.expand(file.source))
            except BuildError:  # its package is gone; if its op is still wanted, the build has said so
                continue
        else:  # a glob finds it, and the project's source stays the project's secret
            source = work / "empty" / file.place
            source.parent.mkdir(parents=True, exist_ok=True)
            source.touch()
        if source.is_file():
            files[file.place] = source
    return files
