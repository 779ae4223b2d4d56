"""Checking a bundle's binaries against the `glibc` setting and against what its ops need."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from ..binaries import check_glibc, read_elf
from ..errors import BuildError
from ..pack import Variant
from ..toolchain import shared_libraries, this_platform
from .plan import Plan


def check_bundle(plan: Plan, binaries: Mapping[str, Path]) -> None:
    """Raise BuildError if the bundle breaks the `glibc` setting, or an op could not load in it.

    `binaries` is by place in the bundle.
    """
    check_glibc(plan.settings.glibc, binaries)
    if plan.pack is None or not this_platform().uses_elf:
        return
    by_name = {os.path.basename(place): path for place, path in binaries.items()}
    for op in plan.pack.manifest.ops:
        for variant in op.variants:
            need = _unmet_need(plan.pack.folder, variant, by_name)
            if need:
                raise BuildError(f"'{op.name}' could not be loaded in this bundle: it needs {need}.")


def _unmet_need(pack: Path, variant: Variant, bundled: Mapping[str, Path]) -> str:
    for place in variant.package_libraries:
        if os.path.basename(place) not in bundled:
            return f"{place}, which the bundle lacks"
    binary = read_elf(pack / variant.file.path)
    if binary is None:
        return ""
    for name in shared_libraries.CPP_RUNTIME:
        if name not in bundled or name not in binary.asks:
            continue
        library = read_elf(bundled[name])
        missing = library and binary.missing_versions(name, library)
        if missing:
            return f"{max(missing)}, and the bundle's {bundled[name]} is too old for that"
    return ""
