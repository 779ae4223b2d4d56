"""Serving files that came from the author's home folder, where the user's own has nothing by that name.

paths.py says which of a file's two paths to use, and patches.py has the standard library ask it.
"""

from __future__ import annotations

import os
from collections.abc import Sequence

from . import paths
from .patches import patch_standard_library

# The variables that move a part of the home folder.
_MOVED_BY = {".cache": "XDG_CACHE_HOME", ".local/share": "XDG_DATA_HOME", ".config": "XDG_CONFIG_HOME"}


def serve_home_files(bundled_home: str, names: Sequence[str]) -> None:
    """Serve what `include-files` names, each by its path from the home folder."""
    for name in sorted(set(map(_with_own_folder, names))):
        bundled = os.path.join(bundled_home, name)
        serve(os.path.expanduser(f"~/{name}"), bundled)
        for part, variable in _MOVED_BY.items():
            if name.startswith(f"{part}/") and os.environ.get(variable):
                serve(os.environ[variable] + name.removeprefix(part), bundled)
    # An app may go from a served file to one beside it.
    paths.add(os.path.expanduser("~"), bundled_home, only_from_bundle=True)


def serve(users_path: str, bundled_path: str) -> None:
    """Have a file or a folder of the bundle's seem to be at another path."""
    paths.add(users_path, bundled_path)
    patch_standard_library()


def _with_own_folder(name: str) -> str:
    """Return the folder that holds a name, since a package looks for that first, unless all packages share it."""
    folder = name.rpartition("/")[0]
    return name if folder in ("", ".local", *_MOVED_BY) else folder
