"""The installed release of a library that we patch, and whether we can."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

from ..errors import BuildError
from .folders import package_folders


class Library(NamedTuple):
    """A library whose loader has an adapter."""

    # The name by which it is imported.
    name: str
    # The file in its folder that sets `__version__` or `version`.
    version_file: str
    # The oldest release that the adapter can patch, and the newest that it has been run with.
    oldest: tuple[int, int]
    newest: tuple[int, int]

    def find(self) -> Package | None:
        """Return the installed release, if there is one."""
        for folder in package_folders(self.name):
            if not (folder / "__init__.py").is_file():
                continue
            path = folder / self.version_file
            text = path.read_text("utf-8") if path.is_file() else ""
            return Package(self, folder, text)
        return None


class Package(NamedTuple):
    """A Library as it is installed here."""

    library: Library
    folder: Path
    # The text of its version file, which for torch holds the commit and the CUDA version too.
    version_text: str

    def states(self, variable: str) -> str:
        """Return the string that its version file assigns to a variable, or ""."""
        match = re.search(rf"^{variable}\b[^=\n]*= *['\"]([^'\"]+)['\"]", self.version_text, re.MULTILINE)
        if match is None:
            return ""
        return match[1]

    @property
    def version(self) -> str:
        return self.states("__version__") or self.states("version")

    @property
    def release(self) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"\d+", self.version)[:2]))

    @property
    def is_newer_than_run(self) -> bool:
        return self.release > self.library.newest

    def check_supported(self) -> None:
        """Raise BuildError for a release that is too old for its adapter to patch."""
        if self.release >= self.library.oldest:
            return
        name, oldest = self.library.name, "{}.{}".format(*self.library.oldest)
        raise BuildError(
            f"{name} {self.version or '(of unknown version)'} is not supported: freeze-ops can patch "
            f"{name} {oldest} and later.\nInstall one of those."
        )


# Here and not in its integration, because every op is compiled against it, whichever library asks.
TORCH = Library("torch", "version.py", oldest=(2, 6), newest=(2, 16))


def require_torch() -> Package:
    """Return the installed torch, or raise BuildError if ops cannot be built against it."""
    torch = TORCH.find()
    if torch is None:
        raise BuildError("torch is not installed, and ops are built against it.\nInstall the app's torch here.")
    torch.check_supported()
    for variable, kind in (("hip", "ROCm"), ("xpu", "XPU")):
        if torch.states(variable):
            raise BuildError(
                f"torch {torch.version} is a {kind} build, which is not supported.\nUse a CPU or CUDA one."
            )
    return torch
