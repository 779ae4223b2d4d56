"""Choosing a variant: a pure function of the op and the Host, which explains each refusal."""

from __future__ import annotations

from dataclasses import dataclass

from ..pack.hardware import CPU_LEVELS, CudaArch
from ..pack.model import ACCELERATORS, BuiltFor, Op, Variant
from .host import Host

_AGAIN = "under [tool.freeze-ops] and build the app again."


@dataclass(frozen=True)
class Rejection:
    variant: Variant
    reason: str
    fix: str
    # The bundle is sound, and another machine could run this variant.
    is_hardware: bool


@dataclass(frozen=True)
class Choice:
    variant: Variant | None
    rejections: tuple[Rejection, ...]

    def explain(self, op: Op) -> str:
        lines = [f"no build of '{op.name}' in this app fits this machine."]
        lines += [f"  {rejection.variant.label}: {rejection.reason}" for rejection in self.rejections]
        return "\n".join([*lines, *(rejection.fix for rejection in self.rejections[:1])])


def choose(op: Op, built_for: BuiltFor, host: Host) -> Choice:
    accepted, rejections = [], []
    for variant in op.variants:
        if refusal := _software_refusal(op, variant, built_for, host):
            rejections.append(Rejection(variant, *refusal, is_hardware=False))
        elif refusal := _hardware_refusal(variant, host):
            rejections.append(Rejection(variant, *refusal, is_hardware=True))
        else:
            accepted.append(variant)
    # The nearest miss comes first, and its fix is the one shown.
    rejections.sort(key=lambda r: (host.accelerator not in r.variant.accelerators, len(_needs(r.variant))))
    best = max(accepted, key=lambda variant: _merit(variant, host), default=None)
    return Choice(best, tuple(rejections))


def _software_refusal(op: Op, variant: Variant, built_for: BuiltFor, host: Host) -> tuple[str, str] | None:
    pairs = [
        ("the platform", f"{built_for.system} {built_for.machine}", f"{host.system} {host.machine}"),
        ("Python", built_for.python, host.python),
    ]
    if variant.needs_torch:
        pairs.append(("torch", built_for.torch, host.torch))
    if op.provider == "deepspeed":
        pairs.append(("DeepSpeed", built_for.deepspeed, host.deepspeed))
    if op.provider == "triton":
        pairs.append(("Triton", built_for.triton, host.triton))
    for what, built, found in pairs:
        if found and found != built:
            return f"built for {what} {built}, and this is {found}", f"Build it again with {what} {found}."
    return None


def _hardware_refusal(variant: Variant, host: Host) -> tuple[str, str] | None:
    if host.accelerator not in ACCELERATORS:
        return f"the {host.accelerator} accelerator is not supported", "Use the cpu or the cuda accelerator."
    if host.accelerator not in variant.accelerators:
        reason = f"built for the {variant.accelerators[0]} accelerator, and {host.accelerator} is in use"
        return reason, f'Add "{host.accelerator}" to accelerator {_AGAIN}'
    if missing := _needs(variant) - host.cpu_features:
        return f"this CPU lacks {', '.join(sorted(missing))}", _cpu_fix(variant, host)
    if variant.has_kernels and host.gpu is not None and not _runs(variant.cuda_binary, host.gpu):
        fix = f'Add "{host.gpu}" to cuda-arch {_AGAIN}'
        if not _runs(variant.cuda_ptx, host.gpu, ptx=True):
            return f"this GPU is sm_{host.gpu.number}", fix
        if 0 < host.driver < variant.cuda_version:
            needed = f"{variant.cuda_version // 1000}.{variant.cuda_version % 1000 // 10}"
            return f"this GPU is sm_{host.gpu.number}, and its driver is too old for CUDA {needed}'s PTX", fix
    return None


def _cpu_fix(variant: Variant, host: Host) -> str:
    levels = [name for name, level in CPU_LEVELS.items() if level.machine == host.machine]
    usable = [name for name in levels if CPU_LEVELS[name].features <= host.cpu_features]
    if variant.cpu != "native" and not set(variant.cpu_features) <= host.cpu_features:
        return "The op's own compiler flags ask for those. Remove them there and build the app again."
    if not usable:
        return "Run the app on a CPU of level x86-64-v2 or newer."
    return f'Add "{usable[-1]}" to cpu {_AGAIN}'


def _needs(variant: Variant) -> frozenset[str]:
    level = CPU_LEVELS.get(variant.cpu)
    return frozenset(variant.cpu_features) | (level.features if level else frozenset())


def _runs(archs: tuple[str, ...], gpu: CudaArch, ptx: bool = False) -> list[CudaArch]:
    parsed = map(CudaArch.parse, archs)
    return [arch for arch in parsed if (arch.ptx_runs_on(gpu) if ptx else arch.binary_runs_on(gpu))]


def _merit(variant: Variant, host: Host) -> tuple[object, ...]:
    """Machine code for the GPU beats PTX, a newer architecture an older, and then more CPU features fewer."""
    binary = _runs(variant.cuda_binary, host.gpu) if host.gpu else []
    ptx = _runs(variant.cuda_ptx, host.gpu, ptx=True) if host.gpu else []
    return sorted(binary)[-1:], sorted(ptx)[-1:], len(_needs(variant)), variant.file.path
