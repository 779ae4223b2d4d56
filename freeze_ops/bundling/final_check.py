"""Checks that need the bundle's whole list of files."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from ..binaries import check_glibc, read_elf
from ..errors import BuildError
from ..integrations import integration_classes
from ..pack import Variant
from ..toolchain import shared_libraries, this_platform
from .plan import Plan
from .prune import matches_any


def is_driver_file(place: str) -> bool:
    """Return whether a file is the NVIDIA driver's, which must never be bundled."""
    return shared_libraries.is_driver(os.path.basename(place))


def displacing_libraries(places: Collection[str]) -> dict[str, str]:
    """Return the libraries at the top of a bundle that would be loaded instead of a package's own, each with that."""
    if not this_platform().has_symlinks:
        return {}
    packaged = {}
    for integration in integration_classes():
        for place in places:
            if matches_any(place, integration.own_libraries):
                packaged[os.path.basename(place)] = place
    displacing = {}
    for place in places:
        # libgomp.so.1.0.0 calls itself libgomp.so.1, and once loaded would answer for torch's too.
        soname = re.sub(r"(\.so\.\d+)(\.\d+)+$", r"\1", place)
        if soname in packaged:
            displacing[place] = packaged[soname]
    return displacing


def links_by_name(plan: Plan, taken: Collection[str]) -> dict[str, str]:
    """Return the links to put at the top of a bundle, each with its target, so that dlopen finds a bare name."""
    links: dict[str, str] = {}
    if this_platform().has_symlinks:
        for place in (*plan.contents.late_libraries, *plan.contents.opened_libraries):
            name = os.path.basename(place)
            is_barred = any(matches_any(place, each.unlinked_libraries) for each in integration_classes())
            if name not in taken and name != place and not is_barred:
                links.setdefault(name, place)
    return links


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
