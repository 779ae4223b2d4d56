"""Noticing that a freeze would take the project from a copy that pip installed before its last edit."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

from ..config import Settings, project_name
from ..errors import BuildError
from ..installed import distributions_of, package_data, site_folders, version_of
from ..pack import digests


def check_installed_copy(settings: Settings, modules: Mapping[str, Path]) -> None:
    """Raise BuildError if one of these is in an installed copy of the project that differs from the project."""
    name = project_name(settings.folder)
    if not version_of(name):
        return
    sites = site_folders()
    for package in sorted({module.partition(".")[0] for module in modules}):
        roots = [root for root in (settings.folder / "src", settings.folder) if any(root.glob(f"{package}*"))]
        if not roots or _spelled(name) not in map(_spelled, distributions_of({package})):
            continue
        files = [path for module, path in modules.items() if module.partition(".")[0] == package]
        for installed in (*files, *package_data(package).values()):
            site = next(filter(installed.is_relative_to, sites), None)
            sources = [root / installed.relative_to(site) for root in roots] if site else []
            source = next(filter(Path.is_file, sources), None)
            if source is not None and digests.read_source(source) != digests.read_source(installed):
                raise BuildError(
                    f"the app would be frozen from the installed copy of {name}, and {source} differs from that.\n"
                    "Install the project again, or once and for all with `pip install --editable .`."
                )


def _spelled(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
