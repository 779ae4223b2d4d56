"""What a pack or bundle holds, and which machines it runs on. Files are read, and nothing is loaded."""

from __future__ import annotations

import os
import re
from typing import Any

from ..binaries import Elf, dotted, read_elf
from ..pack import CPU_LEVELS, NATIVE, CudaArch, Op, Variant, schema
from ..toolchain import shared_libraries
from .bundle import Bundle

_SYSTEMS = {"linux": "Linux", "win32": "Windows", "darwin": "macOS"}
_MACHINES = {"x86_64": "x86-64", "aarch64": "64-bit Arm"}


def inspect(bundle: Bundle) -> dict[str, Any]:
    """The document that `inspect --json` prints."""
    binaries: dict[str, Elf] = {}
    sizes: dict[str, int] = {}
    for name, open_file in bundle.files.items():
        if not name.endswith((".py", ".pyc", ".pyi", ".h")):
            with open_file() as file:
                if facts := read_elf(file):
                    binaries[name] = facts
                sizes[name] = file.seek(0, os.SEEK_END)
    if bundle.kind == "onefile" and (bootloader := read_elf(bundle.path)):
        binaries[bundle.path.name] = bootloader
    # A library's own folder, rather than a link to it at the top.
    places = {os.path.basename(name): name for name in sorted(sizes, key=len)}

    def describe(variant: Variant) -> dict[str, Any]:
        name = bundle.pack_prefix + variant.file.path
        facts = binaries.get(name)
        return {
            "label": variant.label,
            "file": name,
            "size": sizes.get(name),
            "accelerators": list(variant.accelerators),
            "cpu": variant.cpu or None,
            "cpu_features": list(variant.cpu_features),
            "cuda_binary": list(variant.cuda_binary),
            "cuda_ptx": list(variant.cuda_ptx),
            "glibc": facts and dotted(facts.floor("GLIBC")),
            "glibcxx": facts and dotted(facts.floor("GLIBCXX")),
            "libraries": {
                library: _whereabouts(library, variant, places) for library in (facts.needed if facts else ())
            },
        }

    manifest = bundle.manifest
    glibc = _floor(binaries, "GLIBC")
    glibcxx = None if "libstdc++.so.6" in places else _floor(binaries, "GLIBCXX")
    system, machine = manifest.built_for.system, manifest.built_for.machine
    platform = [f"{_SYSTEMS.get(system, system)} {_MACHINES.get(machine, machine)}"]
    platform += [f"glibc {glibc['version']} or newer because of {_culprits(glibc['files'])}"] if glibc else []
    platform += [f"libstdc++ with GLIBCXX_{glibcxx['version']}"] if glibcxx else []
    ops = [op for op in manifest.ops if op.variants]
    return {
        "kind": bundle.kind,
        "built_for": schema.encode(manifest.built_for),
        "ops": [
            {
                "name": op.name,
                "provider": op.provider,
                "failed_when_traced": op.failure is not None,
                "variants": [describe(variant) for variant in op.variants],
            }
            for op in manifest.ops
        ],
        "missing": [name for file in manifest.files if (name := bundle.pack_prefix + file.path) not in sizes],
        "glibc": glibc,
        "glibcxx": glibcxx,
        "runs_on": "; ".join([", ".join(platform), cpus_in_words(ops), gpus_in_words(ops)]),
    }


def _whereabouts(library: str, variant: Variant, places: dict[str, str]) -> str:
    packaged = [name for name in variant.package_libraries if os.path.basename(name) == library]
    if shared_libraries.is_glibc(library) or shared_libraries.is_driver(library):
        return "the system"
    if library in places:
        return places[library]
    return packaged[0] if packaged else "torch" if shared_libraries.is_torchs(library) else "the system"


def _floor(binaries: dict[str, Elf], family: str) -> dict[str, Any] | None:
    floors = {name: facts.floor(family) for name, facts in binaries.items()}
    highest = max(floors.values(), default=())
    files = [name for name, floor in floors.items() if floor == highest]
    return {"version": dotted(highest), "files": files} if highest else None


def _culprits(files: list[str]) -> str:
    names = list(dict.fromkeys(re.sub(r"\.(so|x86|any|armv8|cpython).*", "", os.path.basename(name)) for name in files))
    return " and ".join(names) if len(names) <= 2 else f"{names[0]} and {len(names) - 1} others"


def cpus_in_words(ops: list[Op]) -> str:
    """The CPUs on which every op has a variant."""
    order = ["", *CPU_LEVELS, NATIVE]
    plainest = [min(op.variants, key=lambda variant: order.index(variant.cpu)) for op in ops]
    level = max((variant.cpu for variant in plainest), key=order.index, default="")
    implied = CPU_LEVELS[level].features if level in CPU_LEVELS else frozenset()
    extras = sorted({feature for variant in plainest for feature in variant.cpu_features} - implied)
    if level == NATIVE:
        return "only CPUs with every feature of the build machine's"
    return (f"any CPU since {level}" if level else "any CPU") + (f" that has {', '.join(extras)}" if extras else "")


def gpus_in_words(ops: list[Op]) -> str:
    """The GPUs on which every op that has kernels has a variant."""
    with_kernels = [[v for v in op.variants if v.has_kernels] for op in ops if any(v.has_kernels for v in op.variants)]
    if not with_kernels:
        return "no GPU ops"

    def runs(variant: Variant, gpu: CudaArch) -> bool:
        binary = any(CudaArch.parse(arch).binary_runs_on(gpu) for arch in variant.cuda_binary)
        return binary or any(CudaArch.parse(arch).ptx_runs_on(gpu) for arch in variant.cuda_ptx)

    gpus = [CudaArch(major, minor) for major in range(3, 100) for minor in range(10)]
    spans: list[list[CudaArch]] = []
    for before, gpu in zip([None, *gpus], gpus, strict=False):
        if all(any(runs(variant, gpu) for variant in variants) for variants in with_kernels):
            if spans and spans[-1][-1] == before:
                spans[-1].append(gpu)
            else:
                spans.append([gpu])

    def in_words(span: list[CudaArch]) -> str:
        if span[-1] == gpus[-1]:
            return f"{span[0]} and newer"
        last = f"{span[-1].major}.x" if span[-1].minor == 9 else str(span[-1])
        return str(span[0]) if len(span) == 1 else f"{span[0]} to {last}"

    return "NVIDIA " + ", ".join(map(in_words, spans)) if spans else "no GPU that suits every CUDA op"
