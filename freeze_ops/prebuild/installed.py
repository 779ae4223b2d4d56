"""The libraries that a pack can be tied to."""

from __future__ import annotations

import sys

from ..installed import TORCH, Library, Package
from ..pack import BuiltFor
from ..toolchain import this_platform

SUPPORTED = {
    "torch": TORCH,
    "deepspeed": Library("deepspeed", "git_version_info_installed.py", (0, 15), (0, 20)),
    "triton": Library("triton", "__init__.py", (3, 2), (3, 8)),
}


def find_package(name: str) -> Package | None:
    return SUPPORTED[name].find()


def built_for() -> BuiltFor:
    platform = this_platform()
    versions = tuple((name, package.version) for name in SUPPORTED if (package := find_package(name)))
    python = sys.implementation.cache_tag + getattr(sys, "abiflags", "")
    return BuiltFor(platform.system, platform.machine, python, versions)
