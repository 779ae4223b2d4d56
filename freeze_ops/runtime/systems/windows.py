"""Windows."""

from __future__ import annotations

import ctypes
import os
import sys
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from ...pack import features_of
from .base import System

# Windows reports one feature of each level, under these codes. No CPU has that one and lacks the rest of
# its level, but for the Xeon Phi, which torch does not support.
_LEVEL_OF_CODE = {38: "x86-64-v2", 40: "x86-64-v3", 41: "x86-64-v4"}


class Windows(System):
    driver_library = "nvcuda.dll"
    nvml_library = "nvml.dll"
    compiler_names = ("cl",)

    @cached_property
    def machine(self) -> str:
        # The interpreter's own, which under emulation is not the hardware's.
        if "ARM64" in sys.version:
            return "aarch64"
        return "x86_64"

    def x86_features(self) -> frozenset[str]:
        is_present = vars(ctypes)["windll"].kernel32.IsProcessorFeaturePresent
        features: frozenset[str] = frozenset()
        for code, level in _LEVEL_OF_CODE.items():
            if is_present(code):
                features |= features_of(level)
        return features

    def split_flags(self, flags: Iterable[str]) -> tuple[str, ...]:
        return tuple(flags)  # no shell sees them

    def preload(self, library: Path) -> None:
        # Since Python 3.8 an extension's DLLs are looked for only in folders added this way.
        vars(os)["add_dll_directory"](str(library.parent))

    def is_loaded(self, library: str) -> bool:
        return False

    def is_private(self, folder: Path) -> bool:
        return True  # each user has a temporary folder of their own

    def user_tag(self) -> str:
        return "user"
