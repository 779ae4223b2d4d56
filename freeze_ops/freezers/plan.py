"""What to do for one app, whichever freezer asks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .. import installed as env
from ..config import TRACE_RECORD, Settings, find_root, load_settings
from ..pack import BUNDLED_PACK, MANIFEST, Manifest, fold_name
from ..prebuild import installed, store
from ..prebuild.build import Built, build
from ..prebuild.context import Context
from ..prebuild.deepspeed_config import ADAM_TRAINING
from ..prebuild.prebuilt import open_prebuilt
from ..prebuild.providers.deepspeed import DeepSpeed
from ..prebuild.selection import Need, Want, as_chosen, stated_wants
from ..record import Record, read_record
from ..reporter import Reporter
from .modules import is_own
from .needs import Needs, needs_of
from .survey import MAIN, Survey, survey


@dataclass
class Plan:
    settings: Settings
    script: Path
    # None for an app that has no ops, whose bundle we leave alone.
    built: Built | None = None
    needs: Needs = field(default_factory=Needs)
    # The top-level packages that the app is known to use.
    packages: set[str] = field(default_factory=set)
    # DeepSpeed configs that the choice of ops rests on.
    configs: list[Path] = field(default_factory=list)

    @property
    def pack_files(self) -> dict[str, Path]:
        """By their place relative to the bundle's packages."""
        if self.built is None:
            return {}
        names = [MANIFEST, *(file.path for file in self.built.manifest.files)]
        return {f"{BUNDLED_PACK}/{name}": self.built.folder / name for name in names}

    def start_code(self, packages_folder: str, script: str = "", *, compiled: bool = False) -> str:
        """One statement that starts the runtime, and leaves no name behind.

        `packages_folder` is the first arguments of os.path.join, in which `sys` and `os` can be used.
        """
        assert self.built is not None
        packages = [habits.package for habits in self.built.manifest.replays]
        pack = f"os.path.join({packages_folder}, {BUNDLED_PACK!r})"
        arguments = f"{pack}, {script or self.script.name!a}, {packages!a}, compiled={compiled}"
        modules = '__import__("sys"), __import__("os"), __import__("freeze_ops.runtime").runtime'
        return f"(lambda sys, os, runtime: runtime.start_frozen({arguments}))({modules})\n"


def plan_freeze(
    scripts: Sequence[Path],
    modules: Mapping[str, Path],
    work: Path,
    reporter: Reporter,
    overrides: Mapping[str, object] | None = None,
) -> Plan:
    """Choose the app's ops and build its pack under `work`. `modules` are the .py files that it collects."""
    root = find_root(scripts[-1])
    settings = load_settings(root, overrides, where="hooksconfig", after_prebuild=True)
    plan = Plan(settings, scripts[-1], configs=list(settings.deepspeed_config))
    if settings.is_off:
        reporter.note("ops is empty, so nothing is added to this app")
        return plan
    found = survey(scripts, modules, root)
    record = read_record(root / TRACE_RECORD)
    packages = plan.packages = {name.partition(".")[0] for name in modules}
    own = {MAIN, *(name.partition(".")[0] for name, path in modules.items() if is_own(name, path))}
    plan.configs += found.configs
    _warn_of_untraced(found, record, own, reporter)

    wants = stated_wants(settings, record)
    has_ops = wants or record.loads or settings.prebuilt or found.loaded_ops or found.jit_callers
    compiles = found.uses_triton or found.uses_torch_compile or record.uses_torch_compile
    if not (has_ops or compiles or found.own_sources or "deepspeed" in packages):
        return plan
    for name in {"torch", "deepspeed"} & packages:
        if package := installed.find_package(name):
            if name == "deepspeed" and not found.imports_deepspeed and not _is_supported(package, reporter):
                packages.discard(name)
            else:
                package.check_supported()

    if settings.prebuilt:
        plan.built = Built(settings.prebuilt, open_prebuilt(settings.prebuilt))
        _warn_of_lacking(plan.built.manifest, [w.name for w in wants] + [load.name for load in record.loads], reporter)
    else:
        context = Context(settings, reporter)
        wants += _inferred_wants(context, found, packages, compiles)
        plan.built = build(context, wants, record, work / "pack") if wants or record.loads else _empty(work / "pack")
    for line in plan.built.summary():
        reporter.note(f"bundling {line}")
    for name, reason in plan.built.left_out.items():
        reporter.warn(f"left out {name}: {reason}")

    plan.needs = needs = needs_of(plan.built.manifest, record, packages, root, work)
    needs.sources |= found.library_sources | found.own_sources - {MAIN}
    if MAIN in found.own_sources:
        needs.files |= {script.name: script for script in scripts}
    for config in settings.deepspeed_config:
        if config.is_relative_to(plan.script.parent) and ".." not in config.parts:
            needs.files[config.relative_to(plan.script.parent).as_posix()] = config
    return plan


def _inferred_wants(context: Context, found: Survey, packages: set[str], compiles: bool) -> list[Want]:
    wants = [Want(as_chosen(name, context.settings), reason) for name, reason in found.loaded_ops.items()]
    if "deepspeed" in packages and context.settings.ops is None:
        need = Need.IF_OFFERED if found.imports_deepspeed else Need.BEST_EFFORT
        implied = dict(found.implied_ops)
        if found.builder_classes and found.imports_deepspeed:
            builders = DeepSpeed(context).builder_classes()
            implied |= {
                builders[name]: f"the app names {name}" for name in sorted(found.builder_classes & set(builders))
            }
        for name in ADAM_TRAINING:
            implied.setdefault(name, "deepspeed.initialize loads it")
        wants += [Want(f"deepspeed:{name}", reason, need) for name, reason in implied.items()]
    if compiles:
        wants.append(Want("triton:all", "the app uses Triton or torch.compile", Need.IF_OFFERED))
    elif {"torch", "triton"} <= packages and ("deepspeed" in packages or found.library_sources):
        wants.append(Want("triton:all", "a library may use Triton", Need.BEST_EFFORT))
    return wants


def _empty(folder: Path) -> Built:
    """The runtime still has work to do: it reports misses, and keeps libraries from compiling."""
    manifest = Manifest(installed.built_for())
    store.write_pack(folder, manifest, {})
    return Built(folder, manifest)


def _is_supported(package: env.Package, reporter: Reporter) -> bool:
    try:
        package.check_supported()
    except RuntimeError as error:
        reporter.warn(str(error))
        return False
    return True


def _warn_of_untraced(found: Survey, record: Record, own: set[str], reporter: Reporter) -> None:
    traced = {load.package for load in record.loads}
    traced |= own if traced & own else set()
    for package, path in sorted(found.jit_callers.items()):
        if package not in traced:
            reporter.warn(
                f"{path} calls torch's JIT loader, and nothing is recorded for it. If the app gets there, the "
                "load will fail or fall back to slow code. Run `freeze-ops trace` on the app, and freeze again."
            )


def _warn_of_lacking(manifest: Manifest, names: list[str], reporter: Reporter) -> None:
    held = {fold_name(name) for op in manifest.ops for name in (op.name, op.full_name)}
    for name in dict.fromkeys(names):
        if fold_name(name) not in held and name.rpartition(":")[2] != "all":
            reporter.warn(f"the prebuilt pack lacks {name}, and nothing is compiled when prebuilt is set.")
