"""What an Analysis was given: its scripts, its settings and its folders of hooks."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from ...bundling import BUILDING_VARIABLE
from ...config import TRACE_RECORD, Settings, find_root, load_settings
from ...errors import SettingsError


def scripts_of(analysis: Any) -> list[Path]:
    return [Path(script).absolute() for script in analysis.inputs]


def overrides_of(analysis: Any) -> Any:
    """Return the settings that a spec file gives, or None."""
    return analysis.hooksconfig.get("freeze_ops", analysis.hooksconfig.get("freeze-ops"))


def settings_of(analysis: Any) -> Settings:
    root = find_root(scripts_of(analysis)[-1])
    return load_settings(root, overrides_of(analysis), where="hooksconfig", after_prebuild=True)


def is_ours_whatever_it_imports(analysis: Any) -> bool:
    """Return whether an app has a trace record or settings that choose among its packages, or is `build`'s."""
    if os.environ.get(BUILDING_VARIABLE) or (find_root(scripts_of(analysis)[-1]) / TRACE_RECORD).is_file():
        return True
    try:
        settings = settings_of(analysis)
    except SettingsError:  # an app that has no ops is not failed for the settings of one that has
        return False
    return settings.prunes_packages or bool(settings.keep)


def hook_folders(analysis: Any) -> list[str]:
    folders = []
    for entry in analysis.hookspath:  # newer releases give each with a priority
        folders.append(entry if isinstance(entry, str) else entry[0])
    return folders
