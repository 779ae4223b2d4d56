"""What is installed in this Python environment, found without importing any of it."""

from .folders import (
    data_folder,
    own_folder,
    package_file,
    package_folders,
    package_modules,
    python_include,
    site_folders,
    walk_package,
)
from .libraries import TORCH, Library, Package, require_torch

__all__ = [
    "TORCH",
    "Library",
    "Package",
    "data_folder",
    "own_folder",
    "package_file",
    "package_folders",
    "package_modules",
    "python_include",
    "require_torch",
    "site_folders",
    "walk_package",
]
