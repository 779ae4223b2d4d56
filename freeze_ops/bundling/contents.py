"""What a bundle needs besides its ops."""

from __future__ import annotations

from pathlib import Path

from ..errors import BuildError
from ..installed import distributions_of, package_file, version_of
from ..pack import Manifest
from ..prebuild import MAIN, App, AppFindings, BundleContents, Context
from ..record import PortablePaths
from ..toolchain import shared_libraries
from .modules import run_side_modules


def contents_for(context: Context, app: App, findings: AppFindings, manifest: Manifest, work: Path) -> BundleContents:
    """Return what the runtime, the integrations, the record and the ops' binaries need."""
    contents = BundleContents()
    contents.modules.update(run_side_modules())
    contents.kept_as_bytecode.add("freeze_ops")

    contents.sources |= findings.sources - {MAIN}
    if MAIN in findings.sources:
        for script in app.scripts:
            contents.files[script.name] = script

    _add_traced_files(contents, app, work)
    traced_packages = {load.package for load in app.record.loads}
    contents.distributions |= distributions_of(traced_packages & app.packages)

    for integration in context.integrations:
        integration.add_to_bundle(app, manifest, contents)
    contents.distributions = set(filter(version_of, contents.distributions))  # those that are installed

    _add_ops_libraries(contents, context, manifest)
    return contents


def _add_traced_files(contents: BundleContents, app: App, work: Path) -> None:
    paths = PortablePaths(app.root, None)
    for file in app.record.files:
        if file.is_read:
            try:
                source = Path(paths.expand(file.source))
            except BuildError:  # its package is gone; if its op is still wanted, the build has said so
                continue
        else:  # a glob finds it, and the project's source stays the project's secret
            source = work / "empty" / file.place
            source.parent.mkdir(parents=True, exist_ok=True)
            source.touch()
        if source.is_file():
            contents.files[file.place] = source


def _add_ops_libraries(contents: BundleContents, context: Context, manifest: Manifest) -> None:
    for variant in manifest.variants:
        for place in variant.package_libraries:
            path = package_file(place)
            if path is not None:
                contents.libraries[place] = path
    if manifest.variants and context.platform.uses_elf:
        for name in shared_libraries.CPP_RUNTIME:
            path = shared_libraries.find_library(name)
            if path is not None:
                contents.system_libraries[name] = path
