"""One parser for each kind of setting. Each takes what people write, or raises ValueError saying what fits."""

from __future__ import annotations

import re
import shlex
from typing import Any, NamedTuple

from ..pack.hardware import CPU_LEVELS, NATIVE, CudaArch
from ..pack.model import ACCELERATORS, fold_name

_CPU_ALIASES = {"v2": "x86-64-v2", "v3": "x86-64-v3", "v4": "x86-64-v4"}
_CPU_ALIASES |= {"avx2": "x86-64-v3", "avx512": "x86-64-v4", "avx-512": "x86-64-v4"}
# TORCH_CUDA_ARCH_LIST takes these names too.
_GPU_FAMILIES = {
    "pascal": "6.0 6.1+PTX",
    "volta": "7.0+PTX",
    "turing": "7.5+PTX",
    "ampere": "8.0 8.6+PTX",
    "ada": "8.9+PTX",
    "hopper": "9.0+PTX",
    "blackwell": "10.0 12.0+PTX",
}


class ArchRequest(NamedTuple):
    arch: CudaArch
    ptx: bool

    def __str__(self) -> str:
        return f"{self.arch}{'+PTX' if self.ptx else ''}"


def strings(value: object) -> tuple[str, ...]:
    """A list of strings, or one string standing for a list of one."""
    items = value if isinstance(value, list | tuple) else [value]
    texts: tuple[Any, ...] = tuple(item.__fspath__() if hasattr(item, "__fspath__") else item for item in items)
    if not all(isinstance(text, str) and "\0" not in text for text in texts):
        raise ValueError("expected a string or a list of strings")
    return texts


def words(value: object) -> tuple[str, ...]:
    items = value if isinstance(value, list | tuple) else [value]
    texts = strings([str(item) if type(item) in (int, float) else item for item in items])
    return tuple(dict.fromkeys(word for text in texts for word in re.split(r"[\s,;]+", text) if word))


def command(value: object) -> tuple[str, ...]:
    """In a list each item is one argument. A lone string is split as a shell would, and no more."""
    return tuple(shlex.split(value)) if isinstance(value, str) else strings(value)


def path(value: object) -> str:
    if isinstance(value, list | tuple) or not strings(value)[0].strip():
        raise ValueError("expected a path")
    return strings(value)[0]


def op_names(value: object) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(fold_name, words(value))))


def switch(value: object) -> bool:
    text = str(value).strip().lower()
    if text not in ("true", "false", "1", "0", "yes", "no", "on", "off"):
        raise ValueError("expected true or false")
    return text in ("true", "1", "yes", "on")


def count(value: object) -> int:
    if not re.fullmatch(r"[1-9][0-9]{0,3}", str(value).strip()):
        raise ValueError("expected a whole number from 1 to 9999")
    return int(str(value))


def glibc(value: object) -> tuple[int, int]:
    match = re.fullmatch(r"(2)\.([1-9][0-9])", str(value).strip())
    if not match:
        raise ValueError('expected a version such as "2.28"')
    return int(match[1]), int(match[2])


def cpu_levels(value: object) -> tuple[str, ...]:
    spelled = (word.lower().replace("_", "-") for word in words(value))
    levels = {_CPU_ALIASES.get(word, word) for word in spelled}
    known = (*CPU_LEVELS, NATIVE)
    if not levels or not levels <= set(known):
        raise ValueError(f"expected some of {', '.join(known)}")
    return tuple(level for level in known if level in levels)


def accelerators(value: object) -> tuple[str, ...]:
    names = {word.lower() for word in words(value)}
    if unknown := sorted(names - set(ACCELERATORS)):
        raise ValueError(f"the {unknown[0]} accelerator is not supported; expected cpu, cuda or both")
    if not names:
        raise ValueError("expected cpu, cuda or both")
    return tuple(name for name in ACCELERATORS if name in names)


def cuda_archs(value: object) -> tuple[ArchRequest, ...]:
    wants_ptx: dict[CudaArch, bool] = {}
    for word in words([_GPU_FAMILIES.get(word.lower(), word) for word in words(value)]):
        match = re.fullmatch(r"(sm_?|compute_)?([1-9][0-9]?)\.?([0-9])([af]?)(\+ptx)?", word.lower())
        if not match or int(match[2]) < 3:
            raise ValueError(f"{word!r} is not an architecture such as 8.0, 9.0a, 9.0+PTX or sm_90")
        arch = CudaArch(int(match[2]), int(match[3]), match[4])
        wants_ptx[arch] = wants_ptx.get(arch, False) or bool(match[5]) or match[1] == "compute_"
    if not wants_ptx:
        raise ValueError("expected at least one architecture, such as 8.0")
    return tuple(ArchRequest(*pair) for pair in sorted(wants_ptx.items()))
