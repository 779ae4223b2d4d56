"""Choosing a variant: a pure function of the op and the Host, which explains each refusal."""

from __future__ import annotations

from typing import NamedTuple

from ..errors import OpUnavailableError
from ..pack import ACCELERATORS, NATIVE, BuiltFor, Op, Variant, features_of, levels_of
from .host import Host

ASK_THE_AUTHOR = "Nothing is wrong with this machine. Send this message to the app's author."
_AND_REBUILD = "under [tool.freeze-ops] and build the app again."


class Rejection(NamedTuple):
    """Why a variant cannot be loaded here."""

    variant: Variant
    reason: str
    fix: str
    # The bundle is sound, and another machine could run this variant.
    is_hardware: bool = True


class Choice(NamedTuple):
    """The best variant, if any fits, and those that do not, nearest miss first."""

    variant: Variant | None
    rejections: tuple[Rejection, ...]

    def as_error(self, op: Op) -> OpUnavailableError:
        """Return the error for an op that has no variant for this machine."""
        lines = [f"no build of '{op.name}' in this app fits this machine."]
        for rejection in self.rejections:
            lines.append(f"  {rejection.variant.label}: {rejection.reason}")
        lines.append("Run the app on another machine, or send this message to its author.")
        return OpUnavailableError("\n".join(lines), advice=self.rejections[0].fix if self.rejections else "")


def choose(op: Op, built_for: BuiltFor, host: Host) -> Choice:
    """Accept or reject each of an op's variants, and pick the best that was accepted."""
    accepted = []
    rejections = []
    for variant in op.variants:
        rejection = (
            _check_software(variant, op.provider, built_for, host)
            or _check_accelerator(variant, host)
            or _check_cpu(variant, host)
            or _check_gpu(variant, host)
        )
        if rejection is None:
            accepted.append(variant)
        else:
            rejections.append(rejection)

    def distance(rejection: Rejection) -> tuple[bool, int]:
        return host.accelerator not in rejection.variant.accelerators, len(rejection.variant.needed_cpu_features)

    def merit(variant: Variant) -> tuple[object, ...]:
        # Machine code for the GPU beats PTX, a newer architecture an older, and more CPU features fewer.
        newest_binary, newest_ptx = [], []
        if host.gpu is not None:
            newest_binary = variant.binaries_for(host.gpu)[-1:]
            newest_ptx = variant.ptx_for(host.gpu)[-1:]
        return newest_binary, newest_ptx, len(variant.needed_cpu_features), variant.file.path

    return Choice(max(accepted, key=merit, default=None), tuple(sorted(rejections, key=distance)))


def _check_software(variant: Variant, provider: str, built_for: BuiltFor, host: Host) -> Rejection | None:
    comparisons = [
        ("the platform", f"{built_for.system} {built_for.machine}", f"{host.system} {host.machine}"),
        ("Python", built_for.python, host.python),
    ]
    if variant.needs_torch:
        comparisons.append(("torch", built_for.version_of("torch"), host.torch))
    comparisons.append((host.library_title, built_for.version_of(provider), host.library_version))
    for what, built, found in comparisons:
        if found and found != built:
            reason = f"built for {what} {built}, and this is {found}"
            return Rejection(variant, reason, f"Build it again with {what} {found}.", is_hardware=False)
    return None


def _check_accelerator(variant: Variant, host: Host) -> Rejection | None:
    if host.accelerator not in ACCELERATORS:
        reason = f"the {host.accelerator} accelerator is not supported"
        return Rejection(variant, reason, "Use the cpu or the cuda accelerator.")
    if host.accelerator not in variant.accelerators:
        reason = f"built for the {variant.accelerators[0]} accelerator, and {host.accelerator} is in use"
        return Rejection(variant, reason, f'Add "{host.accelerator}" to accelerator {_AND_REBUILD}')
    return None


def _check_cpu(variant: Variant, host: Host) -> Rejection | None:
    missing = variant.needed_cpu_features - host.cpu_features
    if not missing:
        return None
    return Rejection(variant, f"this CPU lacks {', '.join(sorted(missing))}", _cpu_fix(variant, host))


def _cpu_fix(variant: Variant, host: Host) -> str:
    if variant.cpu != NATIVE and not set(variant.cpu_features) <= host.cpu_features:
        return "The op's own compiler flags ask for those. Remove them there and build the app again."
    for level in reversed(levels_of(host.machine)):
        if features_of(level) <= host.cpu_features:
            return f'Add "{level}" to cpu {_AND_REBUILD}'
    return "Run the app on a CPU of level x86-64-v2 or newer."


def _check_gpu(variant: Variant, host: Host) -> Rejection | None:
    if not variant.has_kernels or host.gpu is None or variant.binaries_for(host.gpu):
        return None
    reason = f"this GPU is sm_{host.gpu.number}"
    fix = f'Add "{host.gpu}" to cuda-arch {_AND_REBUILD}'
    if not variant.ptx_for(host.gpu):
        return Rejection(variant, reason, fix)
    if 0 < host.driver < variant.cuda_version:
        major, rest = divmod(variant.cuda_version, 1000)
        return Rejection(variant, f"{reason}, and its driver is too old for CUDA {major}.{rest // 10}'s PTX", fix)
    return None
