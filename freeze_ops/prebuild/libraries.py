"""Shared libraries on Linux: whose each one is, and where this machine has it."""

from __future__ import annotations

import functools
import os
import re
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from .installed import Package
from .toolchain import ask
from .toolkit import nvidia_folders

# Every Linux machine has these, and its own must be used.
GLIBC = re.compile(r"(ld-linux[\w-]*|lib(c|m|mvec|dl|pthread|rt|util|resolv|anl))\.so\.\d+")
DRIVER = re.compile(r"lib(cuda|nvidia-[\w-]+)\.so(\.[\d.]+)?")
# Loaded by `import torch`.
TORCH = re.compile(r"lib(torch|c10|shm)(_\w+)?\.so")
# torch needs these too, so a freezer collects them once for the whole bundle.
CPP_RUNTIME = ("libstdc++.so.6", "libgcc_s.so.1")


def package_library_folders(torch: Package) -> list[Path]:
    return [torch.folder / "lib", *nvidia_folders("lib")]


def find_library(name: str, folders: Iterable[Path] = ()) -> Path | None:
    """Look in `folders`, and then where the dynamic loader would for this Python."""
    searched = [Path(folder) for folder in os.environ.get("LD_LIBRARY_PATH", "").split(":") if folder]
    for folder in (*folders, *searched, Path(sys.base_prefix, "lib")):
        if (folder / name).is_file():
            return folder / name
    return system_libraries().get(name)


@functools.cache
def system_libraries() -> dict[str, Path]:
    ldconfig = shutil.which("ldconfig") or shutil.which("ldconfig", path="/sbin:/usr/sbin")
    listing = ask([ldconfig, "-p"], check=False) if ldconfig else ""
    found = re.findall(r"^\s*(\S+) \(libc6,(?:x86-64|AArch64).*\) => (.+)$", listing, re.M)
    return {name: Path(path) for name, path in reversed(found)}
