"""Installed distributions, as pip knows them."""

from __future__ import annotations

import importlib
import sys
from pathlib import Path
from typing import Any


def distributions_of(packages: set[str]) -> set[str]:
    """Return the distributions that provide these top-level packages. A namespace package can have several."""
    if not packages - {"__main__"}:
        return set()  # and spare reading the file list of everything that is installed
    providers = _metadata().packages_distributions()
    names = set()
    for package in packages:
        names.update(providers.get(package, ()))
    return names


def version_of(distribution: str) -> str:
    """Return the version by which pip knows a distribution, or "". PyPI's torch 2.11.0+cu130 is 2.11.0 here."""
    metadata = _metadata()
    try:
        return str(metadata.version(distribution))
    except metadata.PackageNotFoundError:
        return ""


def metadata_files(distribution: str) -> dict[str, Path]:
    """Return the files of a distribution's .dist-info folder, by their place in a bundle."""
    files = {}
    for file in _metadata().files(distribution) or ():
        if file.parts[0].endswith(".dist-info"):
            files[file.as_posix()] = Path(file.locate())
    return files


def _metadata() -> Any:
    """Import importlib.metadata, which is slow, and before 3.11 knows a distribution's packages only by luck."""
    if sys.version_info >= (3, 11):
        return importlib.import_module("importlib.metadata")
    return importlib.import_module("importlib_metadata")
