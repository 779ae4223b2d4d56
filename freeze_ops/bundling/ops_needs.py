"""The pass that adds what the runtime, the integrations, the traced calls and the ops' binaries need."""

from __future__ import annotations

import os
from pathlib import Path

from ..errors import BuildError
from ..installed import distributions_of, package_file
from ..integrations import App, AppFindings, Claim, Entry, Kind, entries_of, integrations_of
from ..pack import MANIFEST, Manifest
from ..prebuild import BuildContext, BuiltPack
from ..record import PortablePaths
from ..reporter import Reporter
from ..toolchain import shared_libraries
from .inventory import Inventory
from .modules import run_side_modules


def add_needs_of_ops(
    inventory: Inventory, context: BuildContext, app: App, findings: AppFindings, pack: BuiltPack, pack_place: str
) -> None:
    inventory.add_all(entries_of(Kind.MODULE, run_side_modules(), "it answers the libraries' loaders from the pack"))
    _add_pack(inventory, pack, pack_place)
    _add_sources(inventory, app, findings, context.reporter)
    _add_files_of_traced_calls(inventory, app)
    for integration in integrations_of(context):
        inventory.add_all(integration.bundle_entries(app, pack.manifest))
    _add_ops_libraries(inventory, context, pack.manifest)


def _add_pack(inventory: Inventory, pack: BuiltPack, place: str) -> None:
    for name in (MANIFEST, *(file.path for file in pack.manifest.files)):
        inventory.add(Entry(Kind.PACK, f"{place}/{name}", "it is part of the pack of ops", pack.folder / name))


def _add_sources(inventory: Inventory, app: App, findings: AppFindings, reporter: Reporter) -> None:
    """Add the text that compilers such as TorchScript read. Of the app's own, a record knows which that is."""
    reason = "a compiler reads its text as the app runs"
    for name in sorted(findings.sources):
        inventory.add(Entry(Kind.SOURCE, name, reason))
    if not app.evidence.used.modules:
        for module in (*findings.compiled_modules, *findings.followed_modules):
            inventory.add(Entry(Kind.FILE, module.place, reason, module.path))
        return
    for module in findings.compiled_modules:
        if not {module.place, module.path.name} & set(app.evidence.used.read):
            reporter.warn(
                f"{module.path} calls a compiler that reads source text, and no traced run had it read that file. "
                "The bundle lacks its text, so that call will fail if it needs it. Trace a run that makes the call."
            )


def _add_files_of_traced_calls(inventory: Inventory, app: App) -> None:
    paths = PortablePaths(app.root, None)
    for file in app.evidence.files:
        try:
            source = Path(paths.expand(file.source))
        except BuildError:  # its package is gone; if its op is still wanted, the build has said so
            continue
        if source.is_dir():  # its place is that of a file inside
            inventory.add(Entry(Kind.FOLDER, os.path.dirname(file.place), "a package writes a header there", source))
        elif source.is_file() and file.is_read:
            inventory.add(Entry(Kind.FILE, file.place, "a package reads it before it loads an op", source))
        elif source.is_file():
            reason = "a package looks for it before it loads an op"
            inventory.add(Entry(Kind.FILE, file.place, reason, source, Claim.LOOKED_AT))
        elif not file.is_read:  # a prebuilt pack needs no source
            inventory.add(Entry(Kind.NAME_ONLY, file.place, "a package looks for it before it loads an op"))
    traced_packages = {load.package for load in app.evidence.loads}
    for name in sorted(distributions_of(traced_packages & app.packages)):
        inventory.add(Entry(Kind.METADATA, name, "its package loads an op"))


def _add_ops_libraries(inventory: Inventory, context: BuildContext, manifest: Manifest) -> None:
    for variant in manifest.variants:
        for place in variant.package_libraries:
            path = package_file(place)
            if path is not None:
                inventory.add(Entry(Kind.LIBRARY, place, "an op is linked to it", path, Claim.SPARE))
    if (manifest.variants or inventory.of(Kind.OPENED_LIBRARY)) and context.platform.uses_elf:
        for name in shared_libraries.CPP_RUNTIME:
            path = shared_libraries.find_library(name)
            if path is not None:
                inventory.add(Entry(Kind.SYSTEM_LIBRARY, name, "native code needs the C++ runtime", path))
