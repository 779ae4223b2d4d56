"""Finding the CUDA toolkit."""

from __future__ import annotations

import os
import re
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

from ..errors import BuildError
from ..installed import package_folders
from ..pack import CudaArch
from .programs import output_of

_USUAL_HOME = Path("/usr/local/cuda")


class CudaToolkit(NamedTuple):
    nvcc: Path
    home: Path
    version: tuple[int, int]
    # What `nvcc --version` prints.
    identity: str
    archs: frozenset[CudaArch]
    # The toolkit's own first, then those of NVIDIA's pip packages, which fill in what it lacks.
    includes: tuple[Path, ...]
    library_folders: tuple[Path, ...]

    def knows(self, arch: CudaArch) -> bool:
        """Return whether nvcc can compile for an architecture."""
        if CudaArch(arch.major, arch.minor) not in self.archs:
            return False
        if arch.suffix == "a":
            return arch.version >= (9, 0)
        if arch.suffix == "f":
            return arch.version >= (10, 0) and self.version >= (12, 9)
        return True


def nvidia_folders(kind: str) -> list[Path]:
    """Return the include, lib or bin folders of NVIDIA's pip packages, which a CUDA torch depends on."""
    folders = []
    for package in package_folders("nvidia"):
        folders += sorted(package.glob(f"*/{kind}"))
    return folders


def nvcc_candidates() -> list[Path]:
    """Return each nvcc on this machine, best first. `$CUDA_HOME` or `$CUDA_PATH` rules out the others."""
    for variable in ("CUDA_HOME", "CUDA_PATH"):
        home = os.environ.get(variable)
        if not home:
            continue
        nvcc = shutil.which("nvcc", path=os.path.join(home, "bin"))
        if nvcc is None:
            raise BuildError(f"{variable} is {home}, which has no bin/nvcc.\nCorrect it, or unset it.")
        return [Path(nvcc).absolute()]

    folders = []
    if os.environ.get("CONDA_PREFIX"):
        folders.append(Path(os.environ["CONDA_PREFIX"], "bin"))
    folders += [Path(sys.prefix, "bin"), *nvidia_folders("bin"), _USUAL_HOME / "bin"]
    found = []
    for search_path in (None, *folders):  # None is $PATH
        nvcc = shutil.which("nvcc", path=search_path)
        if nvcc:
            found.append(Path(nvcc).absolute())
    return list(dict.fromkeys(found))


def find_toolkit(torch_cuda: str, host_compiler: str) -> CudaToolkit | None:
    """Return the first toolkit of torch's major CUDA version. That there are only others is an error."""
    others = []
    for nvcc in nvcc_candidates():
        banner = output_of([str(nvcc), "--version"])
        release = re.search(r"release (\d+)\.(\d+)", banner)
        if release is None:
            others.append(f"{nvcc} states no version")
        elif release[1] != torch_cuda.partition(".")[0]:
            others.append(f"{nvcc} is CUDA {release[1]}.{release[2]}")
        else:
            return _describe(nvcc, (int(release[1]), int(release[2])), banner, host_compiler)
    if others:
        raise BuildError(
            f"torch was built with CUDA {torch_cuda}, but {others[0]}; the major versions must agree.\n"
            'Point CUDA_HOME at a matching toolkit, or set accelerator = "cpu".'
        )
    return None


def _describe(nvcc: Path, version: tuple[int, int], banner: str, host_compiler: str) -> CudaToolkit:
    # nvcc on PATH may be a wrapper script, so ask it where it really is.
    dry_run = output_of([str(nvcc), "-ccbin", host_compiler, "--dryrun", "-E", "-x", "cu", os.devnull], check=False)
    here = re.search(r"^#\$ _HERE_=(.+)$", dry_run, re.MULTILINE)
    home = Path(here[1].strip()).parent if here else nvcc.resolve().parent.parent

    own_flags = " ".join(re.findall(r"^#\$ (?:SYSTEM_)?(?:INCLUDES|LIBRARIES)=(.*)$", dry_run, re.MULTILINE))
    includes = [*re.findall(r'"-I([^"]+)"', own_flags), home / "include", *nvidia_folders("include")]
    libraries = re.findall(r'"-L([^"]+)"', own_flags)
    libraries += [home / "lib64", home / "lib/x64", home / "lib", *nvidia_folders("lib")]

    archs = set()
    for major, minor in re.findall(r"compute_(\d+)(\d)\b", output_of([str(nvcc), "--list-gpu-arch"])):
        archs.add(CudaArch(int(major), int(minor)))
    return CudaToolkit(nvcc, home, version, banner, frozenset(archs), _usable(includes), _usable(libraries))


def _usable(folders: list[str | Path]) -> tuple[Path, ...]:
    """Return the folders that exist, each once, without the driver's stubs and the system's headers."""
    usable = []
    for folder in map(Path, folders):
        # Naming /usr/include with -isystem breaks the C++ library's #include_next.
        if folder.is_dir() and folder.name != "stubs" and folder.resolve() != Path("/usr/include"):
            usable.append(folder.resolve())
    return tuple(dict.fromkeys(usable))
