"""Checks and pruning that need the bundle's whole list of files."""

from __future__ import annotations

import fnmatch
import os
import re
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path, PurePath

from ..binaries import check_glibc
from ..errors import BuildError
from ..toolchain import output_of, shared_libraries
from .plan import Plan

# torch's C++ tests, its build tools, and what only a compiler reads.
_UNUSED = (
    "test/*",
    "bin/*",
    "include/*",
    "share/*",
    "lib/*.a",
    "lib/*.lib",
    "lib/lib*_test.so",
    "lib/libbackend_with_compiler.so",
    "lib/libaoti_custom_ops.so",
)
# `import torch` insists on the first, and torch.compile may use the second.
_KEPT = ("bin/torch_shm_manager*", "bin/ptxas*", "bin/*.dll")
_STRIPPED = ("lib/libtorch_cpu.so", "lib/libtorch_python.so", "lib/libtorch_cuda.so")


def is_unused(place: str) -> bool:
    return _in_torch(place, _UNUSED) and not _in_torch(place, _KEPT)


def is_driver(place: str) -> bool:
    """The driver's libraries must match the kernel of the machine that runs them."""
    return bool(shared_libraries.is_driver(os.path.basename(place)))


def displacing(places: Collection[str]) -> dict[str, str]:
    """Libraries at the top of a bundle that would be loaded instead of torch's own, each with torch's."""
    paths = (PurePath(place) for place in places)
    torchs = {path.name: str(path) for path in paths if path.parts[:2] == ("torch", "lib") or path.parts[0] == "nvidia"}
    # libgomp.so.1.0.0 calls itself libgomp.so.1, and once loaded would answer for torch's too.
    names = {place: re.sub(r"(\.so\.\d+)(\.\d+)+$", r"\1", place) for place in places}
    return {place: torchs[name] for place, name in names.items() if name in torchs}


def stripped_copy(place: str, source: Path, folder: Path) -> Path:
    """The library without its table of internal symbols, or itself where that does not apply."""
    strip = shutil.which("strip")
    if strip is None or not _in_torch(place, _STRIPPED):
        return source
    folder.mkdir(parents=True, exist_ok=True)
    output_of([strip, "--strip-unneeded", "-o", str(folder / source.name), str(source)])
    return folder / source.name


def check_bundle(plan: Plan, binaries: Mapping[str, Path]) -> None:
    """`binaries` is by place in the bundle."""
    check_glibc(plan.settings.glibc, binaries)
    if plan.built is None or not plan.built.manifest.files or plan.built.manifest.built_for.system != "linux":
        return
    from ..binaries import read_elf

    by_name = {os.path.basename(place): path for place, path in binaries.items()}
    runtime = {name: read_elf(by_name[name]) for name in shared_libraries.CPP_RUNTIME if name in by_name}
    for op in plan.built.manifest.ops:
        for variant in op.variants:
            problems = [
                f"{name}, which the bundle lacks"
                for name in variant.package_libraries
                if os.path.basename(name) not in by_name
            ]
            facts = read_elf(plan.built.folder / variant.file.path)
            for name, library in runtime.items():
                if facts and library and (lacking := facts.asks.get(name, frozenset()) - library.offers):
                    problems.append(f"{max(lacking)}, and the bundle's {by_name[name]} is too old for that")
            if problems:
                raise BuildError(f"'{op.name}' could not be loaded in this bundle: it needs {problems[0]}.")


def _in_torch(place: str, patterns: tuple[str, ...]) -> bool:
    place = place.replace(os.sep, "/")
    return place.startswith("torch/") and any(fnmatch.fnmatchcase(place, f"torch/{each}") for each in patterns)
