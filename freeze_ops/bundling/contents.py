"""What a bundle needs besides its ops."""

from __future__ import annotations

import os
from pathlib import Path

from ..errors import BuildError
from ..files import write_atomically
from ..installed import distributions_of, package_file, version_of
from ..pack import Manifest
from ..prebuild import MAIN, App, AppFindings, BuildContext, BundleContents
from ..record import PortablePaths
from ..toolchain import shared_libraries
from .modules import run_side_modules

# No freezer carries an empty folder, so one gets this file.
_FOLDER_MARKER = ".keep"


def add_needs_of_ops(
    contents: BundleContents, context: BuildContext, app: App, findings: AppFindings, manifest: Manifest
) -> None:
    """Add what the runtime, the integrations, the traced calls and the ops' binaries need."""
    contents.modules.update(run_side_modules())
    contents.kept_as_bytecode.add("freeze_ops")

    contents.sources |= findings.sources - {MAIN}
    if MAIN in findings.sources:
        for script in app.scripts:
            contents.files[script.name] = script

    _add_files_of_traced_calls(contents, app)
    traced_packages = {load.package for load in app.record.loads}
    contents.distributions |= distributions_of(traced_packages & app.packages)

    for integration in context.integrations:
        integration.add_to_bundle(app, manifest, contents)
    contents.distributions = set(filter(version_of, contents.distributions))  # those that are installed

    _add_ops_libraries(contents, context, manifest)


def make_empty_files(contents: BundleContents, work: Path) -> dict[str, Path]:
    """Return an empty file for each place whose name alone matters, and for each folder that would be empty."""
    places = contents.empty_files - contents.files.keys()
    filled: set[str] = set()
    for place in (*places, *contents.files, *contents.opened_libraries, *contents.folders):
        while place := os.path.dirname(place):
            filled.add(place)
    places |= {f"{folder}/{_FOLDER_MARKER}" for folder in contents.folders - filled}
    empty = work / "empty"
    if places and not empty.exists():
        write_atomically(empty, b"")
    return dict.fromkeys(sorted(places), empty)


def _add_files_of_traced_calls(contents: BundleContents, app: App) -> None:
    paths = PortablePaths(app.root, None)
    for file in app.record.files:
        if not file.is_read:  # a glob finds it, and the project's source stays the project's secret
            contents.empty_files.add(file.place)
            continue
        try:
            source = Path(paths.expand(file.source))
        except BuildError:  # its package is gone; if its op is still wanted, the build has said so
            continue
        if source.is_file():
            contents.files[file.place] = source


def _add_ops_libraries(contents: BundleContents, context: BuildContext, manifest: Manifest) -> None:
    for variant in manifest.variants:
        for place in variant.package_libraries:
            path = package_file(place)
            if path is not None:
                contents.libraries[place] = path
    if (manifest.variants or contents.opened_libraries) and context.platform.uses_elf:
        for name in shared_libraries.CPP_RUNTIME:
            path = shared_libraries.find_library(name)
            if path is not None:
                contents.system_libraries[name] = path
