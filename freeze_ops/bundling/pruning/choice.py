"""Deciding which distributions a bundle keeps, and why."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from ...config import DEPENDENCIES, RUNS, Settings, current_record, declared_requirements, project_name
from ...errors import SettingsError
from ...installed import CONDA, Contents, Need, own_folder, parse_needs, usual_name
from ...toolchain import shared_libraries
from ..locator import Locator
from ..modules import is_own_module
from .families import Family, families_with, family_of, gpu_families
from .libraries_used import LibrariesUsed
from .own_imports import own_imports
from .standard_library import OPTIONAL_PARTS, is_standard, part_of

# A bundle has a little of each of these. That does not make them, or what they require, the app's.
_TOOLS = ("freeze-ops", "pyinstaller", "pyinstaller-hooks-contrib")
_NAMED = "keep names it"


def choose(settings: Settings, scripts: Sequence[Path], hidden_imports: Sequence[str] = ()) -> Choice | None:
    """Return what the settings keep of the environment, or None if they leave that to the freezer's search."""
    if not settings.prunes_packages and not settings.keep:
        return None
    return Choice(settings, scripts, hidden_imports)


class Choice:
    def __init__(self, settings: Settings, scripts: Sequence[Path], hidden_imports: Sequence[str]) -> None:
        record = current_record(settings)
        self.used = record.evidence().used
        self.level = settings.prune
        self.contents = Contents()
        self.locator = Locator(settings.root, scripts, self.used)
        self.libraries = LibrariesUsed(settings.root, record, self.used, self.locator)
        self._project = usual_name(project_name(settings.folder))
        # The freezer's own search decides what it takes of these.
        self._searched = {self._project, *_TOOLS}
        self._searched.update(*(self.contents.twins_of(name) for name in self._searched & self.contents.files.keys()))
        self.own_imports = own_imports(scripts, [*hidden_imports, *self.used.modules], self.locator, self._is_own)

        # Why the runs, and why the project, need each distribution.
        self.used_by_runs = self._used_by_runs(hidden_imports)
        declared = [Need(self._project), *parse_needs(declared_requirements(settings.folder))]
        self.dependencies = self._with_requirements(self._asked_for(declared), declared)
        self._add_what_runs_lean_on()

        # The distributions, the parts of the standard library and the files that `keep` names.
        self._named: set[str] = set()
        self.named_files: set[str] = set()
        for word in settings.keep:
            self._add_named(word)
        by_level = {DEPENDENCIES: self.dependencies, RUNS: self.used_by_runs}.get(str(self.level), {})
        named = self._with_requirements(dict.fromkeys(self._named - OPTIONAL_PARTS.keys(), _NAMED), (), by_level)
        # No run has shown what these use, so nothing of them is pruned.
        self._untouched = named.keys()
        self.families = self._families_that_stay()
        for name in self._owners_of_families():
            self.used_by_runs.setdefault(name, "another GPU, CPU or input may need its library")
        # Why each distribution stays.
        self.kept = by_level | named
        self.dropped = self._all_but(self.kept) if settings.prunes_packages else set()
        self.dropped_parts = self._dropped_parts(hidden_imports) if settings.prunes_packages else set()

    def drops(self, path: Path | str) -> bool:
        """Return whether a file or a folder belongs only to what is dropped."""
        owners = self.contents.owners_of(path)
        return bool(owners) and self.dropped.issuperset(owners)

    def drops_module(self, name: str, path: Path | str) -> bool:
        if self.level == RUNS and is_standard(path):
            return part_of(name) in self.dropped_parts
        return self.drops(path)

    def is_whole(self, path: Path | str) -> bool:
        """Return whether a module comes with all that it could import, so that no one need look for its imports."""
        return is_standard(path) or not self.kept.keys().isdisjoint(self.contents.owners_of(path))

    def is_named(self, path: Path) -> bool:
        """Return whether `keep` protects a file."""
        return str(path) in self.named_files or not self._untouched.isdisjoint(self.contents.owners_of(path))

    def unused_by_runs(self) -> set[str]:
        """Return the distributions that `prune = "runs"` drops, or would."""
        return self._all_but([*self.used_by_runs, *self._untouched])

    def why_dropped(self, name: str) -> str:
        if name in self.dropped_parts:
            return "prune: it is a part of the standard library that no run used"
        if name in self.dependencies:
            return f"prune: no run used it, though {self.dependencies[name]}"
        return "prune: the project does not declare it, its code does not import it, and no run used it"

    # Distributions.

    def _is_own(self, name: str, path: Path) -> bool:
        owners = self.contents.owners_of(path)
        if owners:
            return self._project in owners
        return is_own_module(name, path) and not path.is_relative_to(own_folder())

    def _owners_of(self, paths: Iterable[Path | str | None], reason: str) -> dict[str, str]:
        owners: set[str] = set()
        for path in paths:
            if path is not None and not os.path.isdir(path):  # a namespace package is no one's in particular
                owners.update(self.contents.owners_of(path))
        owners.update(*map(self.contents.twins_of, owners))
        return dict.fromkeys(sorted(owners - self._searched), reason)

    def _used_by_runs(self, hidden_imports: Sequence[str]) -> dict[str, str]:
        reasons = self._owners_of(map(self.locator.module, hidden_imports), "the freezer was told to include it")
        reasons |= self._owners_of(self.libraries.files, "a traced run used a file of it")
        reasons |= self._owners_of(map(self.locator.module, self.used.modules), "a traced run imported it")
        return reasons

    def _asked_for(self, declared: list[Need]) -> dict[str, str]:
        reasons = dict(self.used_by_runs)
        for each in reversed(self.own_imports):
            reasons |= self._owners_of([each.file], "the app's own code imports it")
        for need in declared:
            if need.name in self.contents.files and need.name not in _TOOLS:
                reasons[need.name] = "the project declares it"
        return reasons

    def _with_requirements(
        self, reasons: dict[str, str], extras: Iterable[Need], not_through: Collection[str] = ()
    ) -> dict[str, str]:
        """Return these distributions and all that they require, other than the project and the tools."""
        reasons = dict(sorted(reasons.items()))
        unread = [*map(Need, reasons), *(need for need in extras if need.name in reasons)]
        seen = set(unread)
        for need in unread:  # which grows, so that the shortest way to each gives its reason
            for required in self.contents.needs_of(need):
                if required not in seen and required.name not in _TOOLS and required.name not in not_through:
                    reasons.setdefault(required.name, f"{need.name} requires it")
                    seen.add(required)
                    unread.append(required)
        return {name: reason for name, reason in reasons.items() if name not in self._searched}

    def _add_what_runs_lean_on(self) -> None:
        """Count as used a requirement that was never imported, if a run checked its version or loaded its library.

        Libraries also ask for the versions of what they merely know of, and that is no use of it.
        """
        leaned_on = dict.fromkeys(self.used.metadata, "a traced run read its metadata")
        leaned_on |= self._owners_of(self.libraries.called | self.libraries.idle, "a traced run loaded its library")
        for name in leaned_on.keys() & self.dependencies.keys():
            for each in (name, *self.contents.twins_of(name)):
                self.used_by_runs.setdefault(each, leaned_on[name])

    def _all_but(self, kept: Iterable[str]) -> set[str]:
        installed = {name for name, files in self.contents.files.items() if files}
        return installed - set(kept) - self._searched - {f"{CONDA}python"}

    def _dropped_parts(self, hidden_imports: Sequence[str]) -> set[str]:
        wanted = [*self.used.modules, *hidden_imports]
        if self.level == DEPENDENCIES:
            wanted += [each.module for each in self.own_imports]
        return OPTIONAL_PARTS.keys() - set(map(part_of, wanted)) - self._named

    # Libraries.

    def _families_that_stay(self) -> set[Family]:
        in_use = [*self.libraries.called, *self.libraries.files, *self.named_files]
        for name in self._untouched:
            in_use += filter(shared_libraries.is_library, self.contents.files[name])
        if self.libraries.has_gpu_run and self.libraries.are_calls_known:
            return families_with(in_use)
        return families_with(in_use) | gpu_families()

    def _owners_of_families(self) -> list[str]:
        """Return the requirements that are nothing but libraries, where one of those must stay with its family."""
        owners = []
        for name in self.dependencies:
            files = self.contents.files[name]
            has_code = any(file.endswith(".py") and not file.endswith("__init__.py") for file in files)
            libraries = filter(shared_libraries.is_library, files)
            if not has_code and not self.families.isdisjoint(map(family_of, libraries)):
                owners.append(name)
        return owners

    def _add_named(self, word: str) -> None:
        """Take a word of `keep` as a distribution, as a part of the standard library, as a module or as a file."""
        named = {usual_name(word), CONDA + word} & self.contents.files.keys()
        named |= {word, part_of(word)} & OPTIONAL_PARTS.keys()
        if not named and word.isidentifier():
            named = set(self._owners_of([self.locator.module(word)], _NAMED))
        self._named |= named
        if named:
            return
        files = self._files_named(word, self.dependencies) or self._files_named(word, self.contents.files)
        if not files:
            raise SettingsError(
                f"keep has {word}, and this environment has no distribution, library or file of that name.\n"
                "Correct the name, or install it."
            )
        self.named_files.update(files)

    def _files_named(self, word: str, distributions: Iterable[str]) -> list[str]:
        files = []
        for distribution in distributions:
            for file in self.contents.files[distribution]:
                name = os.path.basename(file)
                if name == word or (name.startswith(f"{word}.") and shared_libraries.is_library(name)):
                    files.append(file)
        return files
