"""Finding the CUDA toolkit."""

from __future__ import annotations

import os
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from ..errors import BuildError
from ..pack.hardware import CudaArch
from .installed import package_folders
from .toolchain import ask

DEFAULT_HOME = Path("/usr/local/cuda")


@dataclass(frozen=True)
class Toolkit:
    nvcc: Path
    home: Path
    version: tuple[int, int]
    identity: str
    archs: frozenset[CudaArch]
    # The toolkit's own first, then those of NVIDIA's pip packages, which fill in what it lacks.
    includes: tuple[Path, ...]
    library_folders: tuple[Path, ...]

    def knows(self, arch: CudaArch) -> bool:
        since = {"": (0, 0), "a": (9, 0), "f": (10, 0)}[arch.suffix]
        too_old = arch.suffix == "f" and self.version < (12, 9)
        return arch._replace(suffix="") in self.archs and arch[:2] >= since and not too_old


def nvidia_folders(kind: str) -> list[Path]:
    """The include, lib or bin folders of NVIDIA's pip packages, which a CUDA torch depends on."""
    return [path for folder in package_folders("nvidia") for path in sorted(folder.glob(f"*/{kind}"))]


def nvcc_candidates() -> list[Path]:
    for variable in ("CUDA_HOME", "CUDA_PATH"):
        if home := os.environ.get(variable):
            nvcc = shutil.which("nvcc", path=os.path.join(home, "bin"))
            if nvcc is None:
                raise BuildError(f"{variable} is {home}, which has no bin/nvcc.\nCorrect it, or unset it.")
            return [Path(nvcc).absolute()]
    prefixes = [Path(prefix) for prefix in (os.environ.get("CONDA_PREFIX"), sys.prefix) if prefix]
    folders = [*(prefix / "bin" for prefix in prefixes), *nvidia_folders("bin"), DEFAULT_HOME / "bin"]
    found = (shutil.which("nvcc", path=path) for path in (None, *map(str, folders)))
    return list(dict.fromkeys(Path(nvcc).absolute() for nvcc in found if nvcc))


def find_toolkit(torch_cuda: str, host_compiler: str) -> Toolkit | None:
    """The first toolkit of torch's major version. That there are only others is an error."""
    others = []
    for nvcc in nvcc_candidates():
        banner = ask([str(nvcc), "--version"])
        release = re.search(r"release (\d+)\.(\d+)", banner)
        if release and release[1] == torch_cuda.partition(".")[0]:
            return _describe(nvcc, (int(release[1]), int(release[2])), banner, host_compiler)
        others.append(f"{nvcc} is CUDA {release[1]}.{release[2]}" if release else f"{nvcc} states no version")
    if others:
        raise BuildError(
            f"torch was built with CUDA {torch_cuda}, but {others[0]}; the major versions must agree.\n"
            'Point CUDA_HOME at a matching toolkit, or set accelerator = "cpu".'
        )
    return None


def _describe(nvcc: Path, version: tuple[int, int], banner: str, host_compiler: str) -> Toolkit:
    # nvcc on PATH may be a wrapper script, so ask it where it really is.
    plan = ask([str(nvcc), "-ccbin", host_compiler, "--dryrun", "-E", "-x", "cu", os.devnull], check=False)
    here = re.search(r"^#\$ _HERE_=(.+)$", plan, re.M)
    home = Path(here[1].strip()).parent if here else nvcc.resolve().parent.parent
    stated = " ".join(re.findall(r"^#\$ (?:SYSTEM_)?(?:INCLUDES|LIBRARIES)=(.*)$", plan, re.M))

    def folders(option: str, *usual: Path) -> tuple[Path, ...]:
        paths = [*map(Path, re.findall(rf'"{option}([^"]+)"', stated)), *usual]
        real = (path.resolve() for path in paths if path.is_dir() and path.name != "stubs")
        return tuple(path for path in dict.fromkeys(real) if path != Path("/usr/include"))

    codes = re.findall(r"compute_(\d+)(\d)\b", ask([str(nvcc), "--list-gpu-arch"]))
    return Toolkit(
        nvcc=nvcc,
        home=home,
        version=version,
        identity=banner,
        archs=frozenset(CudaArch(int(major), int(minor)) for major, minor in codes),
        includes=folders("-I", home / "include", *nvidia_folders("include")),
        library_folders=folders("-L", home / "lib64", home / "lib/x64", home / "lib", *nvidia_folders("lib")),
    )
