"""pyproject.toml, the environment and flags, read into one Settings value. settings.py has the table."""

from . import values
from .last_prebuild import write_last_prebuild
from .loading import load_settings
from .project import LAST_PREBUILD, PYPROJECT, TRACE_RECORD, find_root, root_candidates
from .pyproject import read_pyproject, read_text
from .settings import SETTINGS, Extension, Setting, Settings
from .values import ArchRequest

__all__ = [
    "LAST_PREBUILD",
    "PYPROJECT",
    "SETTINGS",
    "TRACE_RECORD",
    "ArchRequest",
    "Extension",
    "Setting",
    "Settings",
    "find_root",
    "load_settings",
    "read_pyproject",
    "read_text",
    "root_candidates",
    "values",
    "write_last_prebuild",
]
