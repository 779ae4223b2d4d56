"""The `prebuilt` setting: a pack that was compiled elsewhere."""

from __future__ import annotations

from pathlib import Path

from ..errors import BuildError, PackError
from ..pack.manifest import read_manifest
from ..pack.model import Manifest
from . import installed
from .store import damaged_files


def open_prebuilt(folder: Path) -> Manifest:
    """Its manifest, once it is known to be whole and to fit the environment that is being frozen."""
    manifest = read_manifest(folder)
    if damaged := damaged_files(folder, manifest):
        raise PackError(f"{folder / damaged[0].path} is missing or damaged.\nCopy or build the pack again.")
    here = installed.built_for()
    for field in ("system", "machine", "python", *installed.SUPPORTED):
        built, found = getattr(manifest.built_for, field), getattr(here, field)
        if built and built != found:
            raise BuildError(
                f"the prebuilt pack {folder} was built for {field} {built}, and this environment has "
                f"{found or 'none'}.\nBuild the pack with the same Python and packages as the app."
            )
    sites = installed.site_folders()
    for op in manifest.ops:
        for name in (name for variant in op.variants for name in variant.package_libraries):
            if installed.package_file(name, sites) is None:
                raise BuildError(f"'{op.name}' in {folder} needs {name}, which is not installed here.")
    return manifest
