"""A project's own ops, declared under [tool.freeze-ops.extensions], and its calls to `freeze_ops.load`."""

from __future__ import annotations

import ast
import glob
import os
from pathlib import Path

from ..config import Extension
from ..errors import SettingsError
from ..pack import digests, flags
from ..prebuild import OpPlan, Recipe, Want, with_stated_provider
from .app import App, AppFindings, Module
from .base import AppIntegration
from .syntax import constant_of, imported_names, last_name

# The word after one of these is never a path.
_OPTIONS_WITH_TEXT = ("-D", "-U", "-l", "-x", "-z", "-soname", "-u")


class ProjectIntegration(AppIntegration):
    name = "project"

    def op_names(self) -> list[str]:
        return list(self._declared())

    def plan_op(self, name: str) -> OpPlan:
        root = self.context.settings.folder
        extension = self._declared()[name]
        sources = _find_sources(root, extension)
        includes = []
        for folder in extension.include_dirs:
            if not os.path.isdir(root / folder):
                raise SettingsError(f"'{name}' has the include folder {root / folder}, which does not exist.")
            includes.append(str(root / folder))
        recipe = Recipe(
            name=name,
            root=root,
            sources=sources,
            includes=tuple(includes),
            cflags=_with_absolute_paths(root, extension.cflags),
            cuda_cflags=_with_absolute_paths(root, extension.cuda_cflags),
            ldflags=_with_absolute_paths(root, extension.ldflags),
            with_cuda=any(source.endswith(".cu") for source in sources),
        )
        return OpPlan(name, self.name, self.context.targets.variants_of(recipe), extension.is_python_module)

    def scan(self, app: App, findings: AppFindings) -> None:
        if any(map(names_loaded_by, app.own_modules)):
            findings.needs_runtime = True

    def implied_wants(self, app: App, findings: AppFindings) -> list[Want]:
        wants = []
        for module in app.own_modules:
            for name in names_loaded_by(module):
                wants.append(Want(with_stated_provider(name, self.context.settings), f"{module.path.name} loads it"))
        return wants

    def _declared(self) -> dict[str, Extension]:
        return {extension.name: extension for extension in self.context.settings.extensions}


def names_loaded_by(module: Module) -> list[str]:
    """Return the names that a module spells out in calls to `freeze_ops.load`."""
    spellings = {"freeze_ops.load"}
    for full_name, local_name in imported_names(module):
        if full_name == "freeze_ops":
            spellings.add(f"{local_name}.load")
        elif full_name == "freeze_ops.load":
            spellings.add(local_name)
    names = []
    for node in module.nodes:
        if not isinstance(node, ast.Call) or not node.args or not last_name(node.func):
            continue
        argument = constant_of(node.args[0])
        if isinstance(argument, str) and ast.unparse(node.func) in spellings:
            names.append(argument)
    return names


def _find_sources(root: Path, extension: Extension) -> tuple[str, ...]:
    sources = []
    for pattern in extension.sources:
        names = _files_matching(root, pattern)
        if not names:
            raise SettingsError(
                f"'{extension.name}' has the source {pattern}, which does not exist in {root}.\n"
                f"Correct sources under [tool.freeze-ops.extensions.{extension.name}]."
            )
        for name in names:
            if not name.endswith(digests.SOURCE_SUFFIXES):
                raise SettingsError(
                    f"'{extension.name}' has the source {name}, which is not one of "
                    f"{', '.join(digests.SOURCE_SUFFIXES)}.\n"
                    "Headers are found by themselves, and libraries go in ldflags."
                )
            sources.append(str(root / name))
    return tuple(dict.fromkeys(sources))


def _files_matching(root: Path, pattern: str) -> list[str]:
    # A file of exactly that name wins over a glob, and Windows users write backslashes.
    with_slashes = pattern.replace("\\", "/")
    for name in (pattern, with_slashes):
        if os.path.isfile(root / name):
            return [name]
    return sorted(glob.glob(with_slashes, root_dir=root, recursive=True))


def _with_absolute_paths(root: Path, words: tuple[str, ...]) -> tuple[str, ...]:
    """Return flags in which each path that exists in the project is absolute. Compilers run elsewhere."""
    absolute = []
    previous = ""
    for flag in words:
        if previous in _OPTIONS_WITH_TEXT or flag.startswith(_OPTIONS_WITH_TEXT):
            absolute.append(flag)
        elif flag.startswith(("-Wl,", "-Wa,", "-Wp,")):
            absolute.append(",".join(_with_absolute_paths(root, tuple(flag.split(",")))))
        else:
            absolute.append(_with_absolute_path(root, flag))
        previous = flag
    return tuple(absolute)


def _with_absolute_path(root: Path, flag: str) -> str:
    """Do that for a path, an option with one attached, or one such as --version-script=PATH."""
    option = flags.leading_option(flag, flags.PATH_OPTIONS)
    if not option and flag.startswith("-"):
        name, equals, _ = flag.partition("=")
        option = name + equals
    path = flag.removeprefix(option)
    # -std=c++17 and -fuse-ld=gold name no folder, whatever the project holds.
    is_path = os.path.isfile if option.endswith("=") and "/" not in path and "path" not in option else os.path.exists
    may_appear = option in (*flags.INCLUDE_OPTIONS, *flags.LIBRARY_OPTIONS, "-iquote", "/I")
    if path and not path.startswith(("-", "=", "$")) and (may_appear or is_path(root / path)):
        return f"{option}{root / path}"
    return flag
