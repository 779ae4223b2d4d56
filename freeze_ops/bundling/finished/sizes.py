"""Where a bundle's bytes are, and how many the `prune` setting would save."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any

from ...binaries import strippable_share
from ..never_run import is_never_run, is_stripped
from .bundle import Bundle

_PROGRAM = "(the executable)"
_LOOSE = "(Python and loose libraries)"
_METADATA = "(metadata)"


def describe_sizes(bundle: Bundle) -> dict[str, Any]:
    """Return the `sizes` of `inspect --json`, in bytes. The largest package comes first."""
    by_package: Counter[str] = Counter()
    prunable = 0
    for file, size in bundle.sizes.items():
        place = file.removeprefix(bundle.packages_prefix)
        by_package[_package_of(place) if file.startswith(bundle.packages_prefix) else _PROGRAM] += size
        if is_never_run(place):
            prunable += size
        elif is_stripped(place):
            with bundle.files[file]() as binary:
                prunable += int(size * strippable_share(binary))
    if bundle.kind == "onefile":
        by_package[_PROGRAM] += bundle.path.stat().st_size - by_package.total()
    return {"total": by_package.total(), "packages": dict(by_package.most_common()), "prunable": prunable}


def _package_of(place: str) -> str:
    top, is_in_folder, _ = place.partition("/")
    if not is_in_folder or re.fullmatch(r"__pycache__|lib-dynload|python3\.\d+", top):
        return _LOOSE
    if top.endswith((".dist-info", ".egg-info")):
        return _METADATA
    return top.removesuffix(".libs")  # where a wheel keeps its package's shared libraries
