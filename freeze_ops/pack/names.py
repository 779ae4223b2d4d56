"""The rules for the names of ops, and for the paths that the two formats hold."""

from __future__ import annotations

import re

# The format fixes the order in which a bare name is looked up. Any other provider comes after these.
_LOOKUP_ORDER = ("project", "deepspeed", "builtin")


def is_inside(path: str) -> bool:
    """Return whether a path stays inside the folder that it is joined to, on any system."""
    if "\\" in path or ":" in path:
        return False
    # Windows ignores dots and spaces at the end of a name, so ".. " leads upwards there.
    return all(part.strip(". ") for part in path.split("/"))


def check_inside(path: str) -> None:
    """Raise ValueError for a path that could lead out of the folder that it is joined to."""
    if not is_inside(path):
        raise ValueError(f"{path[:200]!r} is not a plain relative path")


def check_name(name: str) -> None:
    """Raise ValueError for a name that could not be part of a file name and of a C symbol."""
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.+-]{0,199}", name):
        raise ValueError(f"{name[:200]!r} is not an op name")


def fold_name(name: str) -> str:
    """Return the spelling by which op names are compared: lower case, with _ for -."""
    return name.strip().lower().replace("-", "_")


def split_name(name: str) -> tuple[str, str]:
    """Split "provider:op" in two. The provider of a bare name is ""."""
    provider, _, op = name.rpartition(":")
    return provider, op


def provider_rank(provider: str) -> int:
    """Return a number that is lowest for the provider whose op a bare name means."""
    if provider in _LOOKUP_ORDER:
        return _LOOKUP_ORDER.index(provider)
    return len(_LOOKUP_ORDER)
