"""Which torch this is, and where its things are in an archive. integrations/inductor.py reads the same names."""

from __future__ import annotations

import re

from ... import imports

OLDEST_SUPPORTED = (2, 11)


def is_supported() -> bool:
    """Return whether this torch's kernels can be traced. An older one's code for the CPU runs eagerly."""
    release = re.findall(r"\d+", imports.by_name("torch.version").__version__)[:2]
    return tuple(map(int, release)) >= OLDEST_SUPPORTED


def archive_folder() -> str:
    """Return the folder of this build of torch, with a slash."""
    version = imports.by_name("torch.version")
    return f"inductor/{version.__version__}-{version.git_version[:10]}/"
