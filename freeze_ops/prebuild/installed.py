"""The Python, torch, DeepSpeed and Triton that a pack is built for, read without importing any of them."""

from __future__ import annotations

import importlib.machinery
import platform
import re
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from ..errors import BuildError
from ..pack.hardware import canonical_machine
from ..pack.model import BuiltFor

# The releases whose loaders the adapters can patch, both ends included.
SUPPORTED = {"torch": ((2, 6), (2, 14)), "deepspeed": ((0, 15), (0, 20)), "triton": ((3, 2), (3, 8))}
_VERSION_FILES = {
    "torch": "version.py",
    "deepspeed": "git_version_info_installed.py",
    "triton": "__init__.py",
}


@dataclass(frozen=True)
class Package:
    name: str
    folder: Path
    # The file that states its version, which for torch holds the commit and the CUDA version too.
    version_text: str

    def states(self, variable: str) -> str:
        match = re.search(rf"^{variable}\b[^=\n]*= *['\"]([^'\"]+)['\"]", self.version_text, re.M)
        return match[1] if match else ""

    @property
    def version(self) -> str:
        return self.states("__version__") or self.states("version")

    def check_supported(self) -> None:
        oldest, newest = SUPPORTED[self.name]
        if not oldest <= tuple(map(int, re.findall(r"\d+", self.version)[:2])) <= newest:
            span = " to ".join(".".join(map(str, end)) for end in (oldest, newest))
            raise BuildError(
                f"{self.name} {self.version or '(of unknown version)'} is not supported: freeze-ops can patch "
                f"{self.name} {span}.\nInstall one of those, or upgrade freeze-ops."
            )


def package_folders(name: str) -> list[Path]:
    """Where a top-level package is. A namespace package can be in several places."""
    for finder in sys.meta_path:
        # Ours would answer too, and a package that is imported already may have no usable spec.
        if hasattr(finder, "find_spec") and not hasattr(finder, "is_freeze_ops"):
            spec: importlib.machinery.ModuleSpec | None = finder.find_spec(name, None)
            if spec is not None:
                return [Path(folder).absolute() for folder in spec.submodule_search_locations or ()]
    return []


def find_package(name: str) -> Package | None:
    for folder in package_folders(name):
        if (folder / "__init__.py").is_file():
            path = folder / _VERSION_FILES[name]
            return Package(name, folder, path.read_text("utf-8") if path.is_file() else "")
    return None


def require_torch() -> Package:
    torch = find_package("torch")
    if torch is None:
        raise BuildError("torch is not installed, and ops are built against it.\nInstall the app's torch here.")
    torch.check_supported()
    if torch.states("hip") or torch.states("xpu"):
        kind = "ROCm" if torch.states("hip") else "XPU"
        raise BuildError(f"torch {torch.version} is a {kind} build, which is not supported.\nUse a CPU or CUDA one.")
    return torch


def python_include() -> Path:
    return Path(sysconfig.get_path("include", scheme="nt" if sys.platform == "win32" else "posix_prefix"))


def built_for() -> BuiltFor:
    packages = {name: find_package(name) for name in SUPPORTED}
    machine = sysconfig.get_platform().rpartition("-")[2] if sys.platform == "win32" else platform.machine()
    return BuiltFor(
        system=sys.platform,
        machine=canonical_machine(machine),
        python=f"{sys.implementation.cache_tag}{getattr(sys, 'abiflags', '')}",
        **{name: package.version for name, package in packages.items() if package},
    )


def data_folder(name: str) -> Path:
    """hooks/ or csrc/: beside the package in a checkout, inside it once installed."""
    package = Path(__file__).resolve().parent.parent
    return package / name if (package / name).is_dir() else package.parent / name


def site_folders() -> list[Path]:
    """The folders that installed packages are in, as opposed to the project's own code."""
    entries = {sysconfig.get_path("purelib"), sysconfig.get_path("platlib")}
    entries |= {entry for entry in sys.path if Path(entry).name in ("site-packages", "dist-packages")}
    return sorted({path for entry in entries for path in (Path(entry).absolute(), Path(entry).resolve())})


def package_file(name: str, sites: list[Path]) -> Path | None:
    """A file given as `package/...`, wherever that package is."""
    package, _, rest = name.partition("/")
    paths = [*(folder / rest for folder in package_folders(package)), *(site / name for site in sites)]
    return next((path for path in paths if path.is_file()), None)
