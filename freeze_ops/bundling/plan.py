"""What to do for one app: scan it, choose and build its ops, and list what else its bundle needs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..config import TRACE_RECORD, Settings, find_root, load_settings
from ..integrations import open_context
from ..pack import BUNDLED_PACK, MANIFEST, Manifest, fold_name, split_name
from ..prebuild import (
    App,
    AppFindings,
    BuildContext,
    BuiltPack,
    BundleContents,
    Want,
    build_pack,
    empty_pack,
    open_prebuilt,
    stated_wants,
    warn_if_narrowed,
)
from ..record import Record, read_record
from ..reporter import Reporter
from .contents import add_needs_of_ops, make_empty_files
from .locator import Locator
from .own_files import (
    add_included_files,
    announce_own_files,
    remove_excluded_files,
    warn_of_files_not_bundled,
)
from .prune import is_unused
from .scan import describe_app, scan_app
from .traced_usage import add_traced_usage, find_traced_modules, warn_of_changes


@dataclass
class Plan:
    """What a freezer must add to one app's bundle."""

    settings: Settings
    script: Path
    # None for an app that has no ops, whose bundle we leave alone.
    pack: BuiltPack | None = None
    contents: BundleContents = field(default_factory=BundleContents)
    # Empty files that stand for some of those contents, by place.
    empty_files: dict[str, Path] = field(default_factory=dict)
    # The top-level packages that the app is known to use.
    packages: set[str] = field(default_factory=set)
    # The app's scripts and its own modules.
    own_files: list[Path] = field(default_factory=list)

    @property
    def pack_files(self) -> dict[str, Path]:
        """The pack's files, by their place in the bundle."""
        if self.pack is None:
            return {}
        files = {f"{BUNDLED_PACK}/{MANIFEST}": self.pack.folder / MANIFEST}
        for file in self.pack.manifest.files:
            files[f"{BUNDLED_PACK}/{file.path}"] = self.pack.folder / file.path
        return files

    def prunes(self, place: str) -> bool:
        """Return whether `prune` takes a file out. It spares every library that a traced run opened."""
        if not self.settings.prune:
            return False
        was_opened = Path(place).as_posix() in self.contents.opened_libraries
        return is_unused(place) and not was_opened

    def start_code(self, packages_folder: str, script: str = "", *, compiled: bool = False) -> str:
        """Return one statement that starts the runtime. It leaves no name behind, since it may run in __main__.

        `packages_folder` is code for the first arguments of os.path.join, in which `sys` and `os` can be used.
        """
        assert self.pack is not None
        packages = [replay.package for replay in self.pack.manifest.replays]
        pack = f"os.path.join({packages_folder}, {BUNDLED_PACK!r})"
        arguments = f"{pack}, {script or self.script.name!a}, {packages!a}, compiled={compiled}"
        if self.contents.working_files:
            arguments += f", working_files={sorted(self.contents.working_files.items())!a}"
        modules = '__import__("sys"), __import__("os"), __import__("freeze_ops.runtime").runtime'
        return f"(lambda sys, os, runtime: runtime.start_frozen({arguments}))({modules})\n"


def plan_freeze(
    scripts: Sequence[Path],
    modules: Mapping[str, Path],
    work: Path,
    reporter: Reporter,
    overrides: Mapping[str, object] | None = None,
) -> Plan:
    """Choose the app's ops and build its pack under `work`. `modules` are the .py files that the freezer collects."""
    root = find_root(scripts[-1])
    settings = load_settings(root, overrides, where="hooksconfig", after_prebuild=True)
    plan = Plan(settings, scripts[-1])
    if settings.is_off:
        reporter.note("ops is empty, so nothing is added to this app")
        return plan

    context = open_context(settings, reporter)
    record = read_record(root / TRACE_RECORD)
    locator = Locator(root, scripts, record.used)
    traced_modules = find_traced_modules(record.used, locator)
    app = describe_app(root, scripts, {**traced_modules, **modules}, record)
    findings = scan_app(context, app)
    plan.packages = app.packages
    plan.own_files = [module.path for module in app.own_modules]
    for integration in context.integrations:
        for place, path in integration.late_libraries(app).items():
            if not plan.prunes(place):
                plan.contents.late_libraries[place] = path
    wants = stated_wants(context, record)
    if not (wants or record != Record() or settings.prebuilt or settings.include_files or findings.needs_runtime):
        return plan

    # Before the compiles, which can take minutes.
    warn_if_narrowed(context)
    if settings.settings_above and (settings.folder / TRACE_RECORD).is_file():
        reporter.warn(
            f"this app has the record {root / TRACE_RECORD}, and so not the one in {settings.folder}. "
            "To keep only that one, delete this and trace the app again."
        )
    warn_of_changes(record.used, locator, traced_modules, reporter)
    warn_of_files_not_bundled(settings, record.used, reporter)
    for integration in context.integrations:
        integration.check_app(app)

    if settings.prebuilt:
        plan.pack = BuiltPack(settings.prebuilt, open_prebuilt(context, settings.prebuilt))
        _warn_of_ops_not_prebuilt(plan.pack.manifest, wants, app, reporter)
    else:
        plan.pack = _build_for_app(context, app, findings, wants, work / "pack")
    for line in plan.pack.summary():
        reporter.note(f"bundling {line}")
    for name, reason in plan.pack.left_out.items():
        reporter.warn(f"left out {name}: {reason}")

    contents = plan.contents
    add_traced_usage(contents, record.used, locator, traced_modules)
    add_needs_of_ops(contents, context, app, findings, plan.pack.manifest)
    add_included_files(contents, settings, app, record.used)
    remove_excluded_files(contents, settings)
    announce_own_files(contents, app, locator, reporter)
    plan.empty_files = make_empty_files(contents, work)
    return plan


def _build_for_app(
    context: BuildContext, app: App, findings: AppFindings, stated: list[Want], folder: Path
) -> BuiltPack:
    wants = list(stated)
    for integration in context.integrations:
        wants += integration.implied_wants(app, findings)
    if not wants and not app.record.loads:
        return empty_pack(context, folder)
    return build_pack(context, wants, app.record, folder)


def _warn_of_ops_not_prebuilt(manifest: Manifest, wants: list[Want], app: App, reporter: Reporter) -> None:
    held = set()
    for op in manifest.ops:
        held.update([fold_name(op.name), fold_name(op.full_name)])
    names = [want.name for want in wants] + [load.name for load in app.record.loads]
    for name in dict.fromkeys(names):
        if fold_name(name) not in held and split_name(name)[1] != "all":
            reporter.warn(f"the prebuilt pack lacks {name}, and nothing is compiled when prebuilt is set.")
