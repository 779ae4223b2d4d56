"""What is installed in this Python environment, found without importing any of it."""

from .distributions import distributions_of, installed_console_scripts, metadata_files, pinned_versions, version_of
from .folders import (
    data_folder,
    environment_prefixes,
    import_root,
    own_folder,
    package_data,
    package_file,
    package_folders,
    package_modules,
    python_include,
    site_folders,
)
from .libraries import TORCH, Library, Package, require_torch
from .names import missing_names
from .origins import UNLISTED, origins_of

__all__ = [
    "TORCH",
    "UNLISTED",
    "Library",
    "Package",
    "data_folder",
    "distributions_of",
    "environment_prefixes",
    "import_root",
    "installed_console_scripts",
    "metadata_files",
    "missing_names",
    "origins_of",
    "own_folder",
    "package_data",
    "package_file",
    "package_folders",
    "package_modules",
    "pinned_versions",
    "python_include",
    "require_torch",
    "site_folders",
    "version_of",
]
