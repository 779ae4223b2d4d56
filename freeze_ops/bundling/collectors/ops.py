"""Collecting the pack, the runtime, and what the integrations, the traced calls and the ops' binaries need."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from ...errors import BuildError
from ...installed import metadata_files, package_file, package_modules
from ...integrations import Claim, Entry, Kind, Module, entries_of, integrations_of
from ...pack import BUNDLED_PACK, MANIFEST
from ...record import PortablePaths
from ...toolchain import shared_libraries
from ..import_scan import run_side_modules
from ..inventory import Inventory
from ..plan import Plan

_COMPILED = "a compiler reads its text as the app runs"


def pack_and_runtime(plan: Plan, inventory: Inventory) -> Iterator[Entry]:
    assert plan.pack is not None
    modules = {"freeze_ops": package_modules("freeze_ops")["freeze_ops"], **run_side_modules()}
    yield from entries_of(Kind.MODULE, modules, "it answers the libraries' loaders from the pack")
    for name in (MANIFEST, *(file.path for file in plan.pack.manifest.files)):
        place = f"{BUNDLED_PACK}{plan.request.suffix}/{name}"
        yield Entry(Kind.PACK, place, "it is part of the pack of ops", plan.pack.folder / name)


def needs_of_libraries(plan: Plan, inventory: Inventory) -> Iterator[Entry]:
    """Yield what the integrations know that their libraries need, and a freezer would not find."""
    assert plan.pack is not None
    for integration in integrations_of(plan.context):
        for entry in integration.bundle_entries(plan.app, plan.pack.manifest):
            is_there_anyway = plan.has_real_files and not plan.is_searched and entry.claim is not Claim.NAMED
            if is_there_anyway:
                continue
            if entry.kind is Kind.SOURCE:
                yield from _texts_of(entry.name, entry.reason, plan)
            elif entry.kind is Kind.METADATA:
                yield from entries_of(Kind.FILE, metadata_files(entry.name), entry.reason)
            else:
                yield entry._replace(path=entry.path or plan.code.locator.module(entry.name))


def late_libraries(plan: Plan, inventory: Inventory) -> Iterator[Entry]:
    for integration in integrations_of(plan.context) if not plan.has_real_files else ():
        reason = f"{integration.name} opens it when it is first needed"
        yield from entries_of(Kind.OPENED_LIBRARY, integration.late_libraries(plan.app), reason, Claim.SPARE)


def compiled_texts(plan: Plan, inventory: Inventory) -> Iterator[Entry]:
    """Yield the text that compilers such as TorchScript read. Of the app's own, a record knows which that is."""
    # torch reads its own source. PyInstaller's hook knows that.
    is_torchs_needed = (
        "torch" in plan.app.packages and not plan.request.bootloader and "torch" not in plan.request.excluded
    )
    for name in sorted(plan.findings.sources | ({"torch"} if is_torchs_needed else set())):
        yield from _texts_of(name, _COMPILED, plan)
    modules = list(plan.findings.kernel_modules)
    if not plan.used.modules:
        modules += [*plan.findings.compiled_modules, *plan.findings.followed_modules]
    for module in modules:
        yield Entry(Kind.FILE, module.place, _COMPILED, module.path)


def files_of_traced_calls(plan: Plan, inventory: Inventory) -> Iterator[Entry]:
    paths = PortablePaths(plan.app.root, None)
    for file in plan.app.evidence.files:
        try:
            source = Path(paths.expand(file.source))
        except BuildError:  # its package is gone; if its op is still wanted, the build has said so
            continue
        if source.is_dir():  # its place is that of a file inside
            yield Entry(Kind.FOLDER, os.path.dirname(file.place), "a package writes a header there", source)
        elif source.is_file() and file.is_read:
            yield Entry(Kind.FILE, file.place, "a package reads it before it loads an op", source)
        elif not file.is_read:  # a prebuilt pack needs no source, and then the bundle has a stand-in
            path = source if source.is_file() else None
            yield Entry(Kind.FILE, file.place, "a package looks for it before it loads an op", path, Claim.LOOKED_AT)


def libraries_of_ops(plan: Plan, inventory: Inventory) -> Iterator[Entry]:
    assert plan.pack is not None
    for variant in plan.pack.manifest.variants:
        for place in variant.package_libraries:
            path = package_file(place)
            if path is not None:
                yield Entry(Kind.FILE, place, "an op is linked to it", path, Claim.LINKED)
    if (plan.pack.manifest.variants or inventory.of(Kind.OPENED_LIBRARY)) and plan.context.platform.uses_elf:
        for name in shared_libraries.CPP_RUNTIME:
            path = shared_libraries.find_library(name)
            if path is not None:
                yield Entry(Kind.FILE, name, "native code needs the C++ runtime", path)


def _texts_of(package: str, reason: str, plan: Plan) -> Iterator[Entry]:
    if plan.has_whole_packages:
        return
    modules = package_modules(package) or {package: plan.code.locator.module(package) or Path()}
    for name, path in modules.items():
        if path.suffix == ".py":
            yield Entry(Kind.FILE, Module(name, path).place, reason, path)
