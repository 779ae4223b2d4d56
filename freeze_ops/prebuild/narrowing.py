"""Warning when the flags of an earlier prebuild leave out machines that the settings themselves ask for."""

from __future__ import annotations

from ..config import LAST_PREBUILD, Settings, load_settings
from ..pack import ACCELERATORS, NATIVE, levels_of
from .build_context import BuildContext


def warn_if_narrowed(context: BuildContext) -> None:
    settings = context.settings
    if settings.prebuilt or not (settings.root / LAST_PREBUILD).is_file():
        return
    stated = load_settings(settings.root)
    remembered = load_settings(settings.root, after_prebuild=True)
    for key, lost in _losses(context, stated, remembered).items():
        field = key.replace("-", "_")
        value = getattr(settings, field)
        if lost and value == getattr(remembered, field) != getattr(stated, field):
            context.reporter.warn(
                f"an earlier prebuild set {key} to {','.join(map(str, value))}, which overrides pyproject.toml, so "
                f"the app will not run {lost}. To undo that, delete {settings.root / LAST_PREBUILD}, or run "
                f"`freeze-ops prebuild` with no --{key}."
            )


def _losses(context: BuildContext, stated: Settings, remembered: Settings) -> dict[str, str]:
    """Return, for each setting, where the app runs as stated and not as remembered, or ""."""
    losses = {"cpu": _lost_cpus(context.platform.machine, stated.cpu, remembered.cpu)}
    usable = set(ACCELERATORS) if context.torch.states("cuda") else {"cpu"}
    accelerators = usable.intersection(stated.accelerator or usable) - set(remembered.accelerator or usable)
    if accelerators:
        losses["accelerator"] = f"on the {accelerators.pop()} accelerator"
    if "cuda" in usable and remembered.cuda_arch:
        gpus = []
        for wanted in stated.cuda_arch or context.targets.torchs_archs():
            if not any(request.covers(wanted.arch) for request in remembered.cuda_arch):
                gpus.append(str(wanted.arch))
        if gpus:
            losses["cuda-arch"] = f"on GPUs of architecture {', '.join(gpus)}"
    return losses


def _lost_cpus(machine: str, stated: tuple[str, ...], remembered: tuple[str, ...]) -> str:
    order = [*levels_of(machine), NATIVE]
    oldest = [min(map(order.index, filter(order.__contains__, levels)), default=0) for levels in (stated, remembered)]
    if oldest[1] <= oldest[0]:
        return ""
    if order[oldest[1]] == NATIVE:
        return "on a CPU that lacks any feature of this one"
    return f"on CPUs older than {order[oldest[1]]}"
