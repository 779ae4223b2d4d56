"""Checking a bundle's binaries against the `glibc` setting and against what its ops need."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Collection, Mapping
from pathlib import Path

from ..binaries import check_glibc, read_elf, read_needed
from ..errors import BuildError
from ..installed import origins_of
from ..integrations import Claim
from ..pack import Variant
from ..reporter import Reporter
from ..toolchain import shared_libraries, this_platform
from .plan import Plan
from .wording import some_of


def check_bundle(plan: Plan, binaries: Mapping[str, Path]) -> None:
    """Raise BuildError if the bundle breaks the `glibc` setting, or an op could not load in it.

    `binaries` is by place in the bundle.
    """
    check_glibc(plan.settings.glibc, binaries, functools.partial(_provenance, plan, binaries))
    if plan.pack is None or not this_platform().uses_elf:
        return
    by_name = {os.path.basename(place): path for place, path in binaries.items()}
    for op in plan.pack.manifest.ops:
        for variant in op.variants:
            need = _unmet_need(plan.pack.folder, variant, by_name)
            if need:
                raise BuildError(f"'{op.name}' could not be loaded in this bundle: it needs {need}.")


def warn_of_modules_lacked(plan: Plan, present: Collection[str], reporter: Reporter) -> None:
    """Name the modules that the plan asked for, and that the freezer has neither as code nor as a file."""
    lacked = []
    for name, entry in sorted(plan.inventory.modules.items()):
        is_standard = name.partition(".")[0] in sys.stdlib_module_names
        is_needed = entry.claim is not Claim.SPARE and not is_standard
        if name not in present and is_needed and entry.path is not None and entry.path.is_file():
            lacked.append(name)
    if lacked:
        reporter.warn(
            f"the bundle lacks the modules {some_of(lacked)}, which a traced run used. A hook may exclude them."
        )


def _provenance(plan: Plan, binaries: Mapping[str, Path], place: str) -> str:
    """Return where a binary came from, and what needs it."""
    path = binaries[place]
    users = [other for other, file in binaries.items() if os.path.basename(place) in (read_needed(file) or ())]
    entry = plan.inventory.files.get(place)
    why = entry.reason if entry else f"{some_of(sorted(users), 3) or 'the freezer'} needs it"
    origin = origins_of([path]).get(path)
    return f"from {path}{f' ({origin})' if origin else ''}; {why}"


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
