"""Which distribution, conda package or system package a file on this machine comes from."""

from __future__ import annotations

import contextlib
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path

from .contents import Contents
from .folders import site_folders

UNLISTED = "an unlisted file of this environment"
_SYSTEM_FOLDERS = ("/usr/", "/lib", "/bin/", "/sbin/", "/etc/", "/System/")
_ASKING_WHO_OWNS = {"rpm": ("-qf", "--queryformat", "%{NAME}\n"), "pacman": ("-Qqo",)}


def origins_of(paths: Iterable[Path], contents: Contents) -> dict[Path, str]:
    """Return a name such as "torch 2.13.0" or "deb libstdc++6" for each of these files that was installed."""
    wanted = {str(path): path for path in paths}
    origins: dict[str, str] = {}
    for file in wanted:
        for name in contents.listers_of(file)[:1]:
            origins[file] = contents.distributions[name].label
    origins |= _in_python(wanted.keys() - origins.keys())
    origins |= _in_system_packages(wanted.keys() - origins.keys())
    return {wanted[name]: origin for name, origin in origins.items()}


def _in_python(files: set[str]) -> dict[str, str]:
    """Return Python's own files, and those among its packages that no distribution lists."""
    sites = tuple(f"{site}{os.sep}" for site in site_folders())
    standard = (sysconfig.get_path("stdlib"), os.path.join(sys.base_prefix, "DLLs"))
    origins = {}
    for file in files:
        if file.startswith(sites):
            origins[file] = UNLISTED
        elif file.startswith(standard) or os.path.basename(file).startswith(("libpython3", "python3")):
            origins[file] = f"Python {platform.python_version()}"
    return origins


def _in_system_packages(files: set[str]) -> dict[str, str]:
    in_system = [file for file in sorted(files) if file.startswith(_SYSTEM_FOLDERS)]
    libraries = [file for file in in_system if ".so" in os.path.basename(file) or os.path.dirname(file).endswith("bin")]
    return dict.fromkeys(libraries, "the system") | system_packages_of(libraries)


def system_packages_of(files: list[str]) -> dict[str, str]:
    """Return a name such as "deb libc6" for each of these files that the system's package manager installed."""
    return _in_debs(files) | _in_other_packages(files)


def _in_debs(files: list[str]) -> dict[str, str]:
    """Return the files that dpkg's lists have."""
    spellings = {}
    for file in files:
        real = os.path.realpath(file)
        for spelling in (real, real.removeprefix("/usr")):  # /lib may be a link to /usr/lib
            spellings[os.fsencode(spelling)] = file
    origins = {}
    for listing in Path("/var/lib/dpkg/info").glob("*.list") if files else ():
        with contextlib.suppress(OSError):
            for line in spellings.keys() & listing.read_bytes().splitlines():
                origins[spellings[line]] = f"deb {listing.stem.partition(':')[0]}"
    return origins


def _in_other_packages(files: list[str]) -> dict[str, str]:
    origins = {}
    for kind, question in _ASKING_WHO_OWNS.items():
        for file in files if shutil.which(kind) else ():
            answer = subprocess.run([kind, *question, file], capture_output=True, text=True)
            if answer.returncode == 0:
                origins[file] = f"rpm {answer.stdout.split()[0]}" if kind == "rpm" else "the system"
    return origins
