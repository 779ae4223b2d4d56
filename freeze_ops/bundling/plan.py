"""What to do for one app: scan it, choose and build its ops, and list what else its bundle needs."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..config import RUNS, TRACE_RECORD, Settings, find_root, load_settings, traced_evidence
from ..errors import SettingsError
from ..integrations import App, AppFindings, Claim, Entry, Kind, entries_of, integrations_of, open_context
from ..pack import BUNDLED_PACK, Manifest, fold_name, split_name
from ..prebuild import (
    BuildContext,
    BuiltPack,
    Need,
    Want,
    build_pack,
    empty_pack,
    open_prebuilt,
    stated_wants,
    warn_if_narrowed,
)
from ..record import Evidence, Model, Usage
from ..reporter import Reporter
from ..runtime import PROGRAMS_FOLDER
from .as_installed import add_children, add_rewritten_modules, add_zip_files, modules_that_ask_if_installed
from .copied_packages import add_files_of_own_packages
from .cpu_siblings import add_builds_for_other_cpus
from .data_folders import add_rest_of_data_folders
from .environment import add_environment, add_included_programs, included_programs, linked_libraries
from .excluded import drop_excluded_packages, is_under
from .home_files import add_home_files
from .installed_copy import check_installed_copy
from .inventory import Inventory
from .locator import Locator
from .models import add_models, find_included_models, name_models
from .needs import Needs, needs_of, warn_of_needs
from .ops_needs import add_needs_of_ops
from .own_files import (
    add_included_files,
    announce_own_files,
    drop_excluded_files,
    warn_of_files_not_bundled,
    working_files_of,
)
from .privacy import keep_private_things_out
from .pruning import (
    Choice,
    add_what_is_kept,
    drop_pruned_distributions,
    kept_modules,
    pruned_imports,
    warn_of_dropped_imports,
)
from .scan import describe_app, scan_app
from .suite_runner import drop_test_runner
from .traced_usage import add_traced_usage, find_traced_modules, own_import_roots, warn_of_changes

# `build` sets this. Its bundles all list what they hold, for their notices, and it completes them itself.
BUILDING_VARIABLE = "FREEZE_OPS_BUILDING"


@dataclass
class Plan:
    """What a freezer must add to one app's bundle."""

    settings: Settings
    scripts: list[Path]
    # A folder for the files that we make.
    work: Path
    # Ends the names of our files in the bundle, so that programs which were analysed apart can share a folder.
    suffix: str = ""
    # The modules and packages that the freezer has been told to leave out.
    excluded: Sequence[str] = ()
    # What `prune` and `keep` keep of the environment, or None where the freezer's search decides.
    choice: Choice | None = None
    # The distribution whose bootloader each executable starts with, where the freezer says.
    freezer: str = ""
    # None for an app that has no ops, whose bundle we leave alone.
    pack: BuiltPack | None = None
    # What the bundle needs, and the freezer may not find.
    inventory: Inventory = field(default_factory=Inventory)
    # Folders that the freezer must search for the app's own modules.
    search_path: set[Path] = field(default_factory=set)
    # Packages whose frames or source are read as the app runs, which compiling to C would take away.
    kept_as_bytecode: set[str] = field(default_factory=set)
    # The top-level packages that the app is known to use.
    packages: set[str] = field(default_factory=set)
    # The app's scripts and its own modules.
    own_files: list[Path] = field(default_factory=list)
    # What the traced runs used.
    used: Usage = field(default_factory=Usage)
    # The place of each module that is to seem installed, by its name.
    in_site_packages: dict[str, str] = field(default_factory=dict)
    # The models to bundle, each with where its files are.
    models: dict[Model, dict[str, Path]] = field(default_factory=dict)
    # The places of the libraries that an integration's library opens by name, whatever else brings them too.
    late_libraries: set[str] = field(default_factory=set)
    # Libraries to add, unless the freezer has found one of the same name.
    linked: list[Entry] = field(default_factory=list)
    # More arguments for the runtime's `start_frozen`.
    start_options: dict[str, object] = field(default_factory=dict)
    needs: Needs = field(default_factory=lambda: Needs([], [], [], []))

    @property
    def script(self) -> Path:
        """The script that says which project this is."""
        return self.scripts[-1]

    def start_code(self, packages_folder: str, script: str = "", *, compiled: bool = False) -> str:
        """Return one statement that starts the runtime. It leaves no name behind, since it may run in __main__.

        `packages_folder` is code for the first arguments of os.path.join, in which `sys` and `os` can be used.
        """
        assert self.pack is not None
        packages = [replay.package for replay in self.pack.manifest.replays]
        pack = f"os.path.join({packages_folder}, {BUNDLED_PACK + self.suffix!r})"
        scripts = [script] if script else [path.name for path in self.scripts]
        arguments = f"{pack}, {scripts!a}, {packages!a}, compiled={compiled}"
        for name, value in self.start_options.items():
            arguments += f", {name}={value!a}"
        modules = '__import__("sys"), __import__("os"), __import__("freeze_ops.runtime").runtime'
        return f"(lambda sys, os, runtime: runtime.start_frozen({arguments}))({modules})\n"


def plan_freeze(
    scripts: Sequence[Path],
    modules: Mapping[str, Path],
    work: Path,
    reporter: Reporter,
    overrides: Mapping[str, object] | None = None,
    *,
    suffix: str = "",
    excluded: Sequence[str] = (),
    choice: Choice | None = None,
    copies_packages: bool = False,
) -> Plan:
    """Choose the app's ops and build its pack under `work`. `modules` are the .py files that the freezer collects.

    A freezer that can carry out `keep` and the levels of `prune` gives what `choose` returned.
    `copies_packages` is for one that takes every file in a package's folder unasked.
    """
    root = find_root(scripts[-1])
    settings = load_settings(root, overrides, where="hooksconfig", after_prebuild=True)
    plan = Plan(settings, list(scripts), work, suffix, excluded, choice)
    if settings.is_off:
        reporter.note("ops is empty, so nothing is added to this app")
        return plan

    if choice is None and (settings.prunes_packages or settings.keep):
        raise SettingsError(
            'only PyInstaller can carry out keep, prune = "dependencies" and prune = "runs".\n'
            "Freeze the app with that, or take the setting out."
        )

    context = open_context(settings, reporter)
    evidence = traced_evidence(settings)
    locator = Locator(root, scripts, evidence.used)
    every_traced_module = find_traced_modules(evidence.used, locator)
    traced_modules = _without_dropped(every_traced_module, plan)
    app = describe_app(root, scripts, {**kept_modules(choice, excluded), **traced_modules, **modules}, evidence)
    findings = scan_app(context, app)
    plan.used = evidence.used
    plan.packages = app.packages
    plan.own_files = [module.path for module in app.own_modules]
    for integration in integrations_of(context):
        reason = f"{integration.name} opens it when it is first needed"
        late_libraries = integration.late_libraries(app)
        plan.late_libraries.update(late_libraries)
        plan.inventory.add_all(entries_of(Kind.LATE_LIBRARY, late_libraries, reason, Claim.SPARE))
    wants = stated_wants(context, evidence)
    is_asked_for = settings.prebuilt or settings.include_files or settings.include_programs or settings.include_models
    is_building = BUILDING_VARIABLE in os.environ
    if not (wants or choice or evidence != Evidence() or is_asked_for or is_building or findings.needs_runtime):
        return plan

    # Before the compiles, which can take minutes.
    context.warn_of_newer_libraries()
    context.check_adapters(findings.needed_adapters)
    warn_if_narrowed(context)
    if settings.settings_above and (settings.folder / TRACE_RECORD).is_file():
        reporter.warn(
            f"this app has the record {root / TRACE_RECORD}, and so not the one in {settings.folder}. "
            "To keep only that one, delete this and trace the app again."
        )
    check_installed_copy(settings, {**traced_modules, **modules})
    warn_of_changes(evidence.used, locator, every_traced_module, reporter)
    warn_of_dropped_imports(choice, reporter)
    warn_of_files_not_bundled(settings, evidence.used, reporter)
    warn_of_needs(settings, evidence, reporter)
    name_models(settings, evidence, reporter)
    plan.models = find_included_models(settings, evidence, reporter)
    included_programs(settings)
    for integration in integrations_of(context):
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

    plan.search_path = own_import_roots(traced_modules, locator)
    plan.kept_as_bytecode = {
        "freeze_ops",
        *(each.name for each in integrations_of(context) if each.is_kept_as_bytecode),
    }
    add_traced_usage(plan.inventory, evidence.used, locator, traced_modules)
    add_needs_of_ops(plan.inventory, context, app, findings, plan.pack, BUNDLED_PACK + suffix)
    _add_the_rest(plan, app, locator, reporter, copies_packages=copies_packages)
    return plan


def _without_dropped(modules: dict[str, Path], plan: Plan) -> dict[str, Path]:
    kept = {}
    for name, path in modules.items():
        is_pruned = plan.choice is not None and plan.choice.drops_module(name, path)
        if not is_pruned and not is_under(name, plan.excluded):
            kept[name] = path
    return kept


def _add_the_rest(plan: Plan, app: App, locator: Locator, reporter: Reporter, *, copies_packages: bool) -> None:
    """Add what the app needs besides its ops and what the runs used in packages, and take out what may not ship."""
    inventory, settings, used = plan.inventory, plan.settings, app.evidence.used
    children = add_children(inventory, app, locator, reporter)
    add_zip_files(inventory, used, locator)
    add_rewritten_modules(inventory, app)
    add_included_files(inventory, settings, [*(script.parent for script in plan.scripts), *plan.search_path])
    home_files = add_home_files(inventory, settings, reporter)
    add_environment(inventory, settings, used, reporter)
    add_included_programs(inventory, settings)
    add_rest_of_data_folders(inventory, used, locator, reporter)
    add_builds_for_other_cpus(inventory)
    add_what_is_kept(inventory, plan.choice, plan.excluded)
    if copies_packages:
        add_files_of_own_packages(inventory, app, reporter)

    drop_pruned_distributions(inventory, plan.choice)
    drop_excluded_files(inventory, settings)
    drop_excluded_packages(inventory, plan.excluded)
    drop_test_runner(inventory, settings, plan.scripts, used)
    keep_private_things_out(inventory, settings, app, locator, reporter)
    announce_own_files(inventory, locator, reporter)
    models = add_models(inventory, plan.models)

    plan.linked, machines_libraries = linked_libraries(inventory, used)
    if machines_libraries:
        reporter.warn(f"a library that the app opens needs {', '.join(machines_libraries)} from each machine.")
    plan.needs = needs_of(settings, app.evidence)
    plan.needs.files.extend(machines_libraries)
    plan.in_site_packages = {module.name: module.place for module in modules_that_ask_if_installed(app)}
    programs = [name for name in used.environment if name.startswith(f"{PROGRAMS_FOLDER}/") and name in inventory.files]
    plan.start_options = {
        "working_files": sorted(working_files_of(inventory, app.root, used).items()),
        "children": children if used.modules else None,
        "has_programs": bool(programs or settings.include_programs),
        "zip_files": used.zip_files,
        "in_site_packages": sorted(plan.in_site_packages),
        "home_files": home_files,
        "models": models,
        "pruned_imports": pruned_imports(plan.choice),
        "has_all_that_ran": settings.prune == RUNS,
    }


def _build_for_app(
    context: BuildContext, app: App, findings: AppFindings, stated: list[Want], folder: Path
) -> BuiltPack:
    implied = []
    for integration in integrations_of(context):
        implied += integration.implied_wants(app, findings)
    wants = [*stated, *implied]
    if context.settings.prune == RUNS:  # at which only a run or a setting calls for an op
        wants = stated
        _warn_of_ops_pruned(implied, stated, context.reporter)
    if not wants and not app.evidence.loads:
        return empty_pack(context, folder)
    return build_pack(context, wants, app.evidence, folder)


def _warn_of_ops_pruned(implied: list[Want], stated: list[Want], reporter: Reporter) -> None:
    built = {split_name(fold_name(want.name))[1] for want in stated}
    for want in implied:
        name = split_name(fold_name(want.name))[1]
        if not want.is_blind_guess and want.need is not Need.BEST_EFFORT and built.isdisjoint([name, "all"]):
            reporter.warn(
                f"prune left out the op {want.name}, which no traced run loaded, though {want.reason}. "
                "If the app needs it, trace a run that does, or name it in ops."
            )


def _warn_of_ops_not_prebuilt(manifest: Manifest, wants: list[Want], app: App, reporter: Reporter) -> None:
    held = set()
    for op in manifest.ops:
        held.update([fold_name(op.name), fold_name(op.full_name)])
    names = [want.name for want in wants] + [load.name for load in app.evidence.loads]
    for name in dict.fromkeys(names):
        if fold_name(name) not in held and split_name(name)[1] != "all":
            reporter.warn(f"the prebuilt pack lacks {name}, and nothing is compiled when prebuilt is set.")
