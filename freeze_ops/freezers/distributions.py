"""Installed distributions, as pip knows them."""

from __future__ import annotations

import sys
from pathlib import Path

if sys.version_info >= (3, 11):
    from importlib import metadata
else:  # whose own knows a distribution's packages only from top_level.txt
    import importlib_metadata as metadata


def distributions_of(packages: set[str]) -> set[str]:
    """Those that provide these top-level packages."""
    # This reads the file list of everything installed, and one namespace package can have several.
    providers = metadata.packages_distributions() if packages - {"__main__"} else {}
    return {name for package in packages for name in providers.get(package, ())}


def version_of(distribution: str) -> str:
    """PyPI's torch calls itself 2.11.0+cu130, and is 2.11.0 here. "" if it is not installed."""
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return ""


def metadata_files(distribution: str) -> dict[str, Path]:
    """By their place relative to the packages."""
    files = (file for file in metadata.files(distribution) or () if file.parts[0].endswith(".dist-info"))
    return {file.as_posix(): Path(str(file.locate())) for file in files}
