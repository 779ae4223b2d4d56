"""The `prebuilt` setting: a pack that was compiled elsewhere."""

from __future__ import annotations

from pathlib import Path

from .. import installed as env
from ..errors import BuildError, PackError
from ..pack import Manifest, read_manifest
from . import installed
from .store import damaged_files


def open_prebuilt(folder: Path) -> Manifest:
    """Its manifest, once it is known to be whole and to fit the environment that is being frozen."""
    manifest = read_manifest(folder)
    if damaged := damaged_files(folder, manifest):
        raise PackError(f"{folder / damaged[0].path} is missing or damaged.\nCopy or build the pack again.")
    here = installed.built_for()
    for field in ("system", "machine", "python", *installed.SUPPORTED):
        built, found = manifest.built_for.to_json().get(field), here.to_json().get(field)
        if built and built != found:
            raise BuildError(
                f"the prebuilt pack {folder} was built for {field} {built}, and this environment has "
                f"{found or 'none'}.\nBuild the pack with the same Python and packages as the app."
            )
    for op in manifest.ops:
        for name in (name for variant in op.variants for name in variant.package_libraries):
            if env.package_file(name) is None:
                raise BuildError(f"'{op.name}' in {folder} needs {name}, which is not installed here.")
    return manifest
