"""The ops that a run's packages built by themselves, the commands that a bundle must answer, and what cannot work."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ... import private
from ...integrations import MAIN
from ...pack import Answer, Replay, digests, is_inside, schema
from ...record import Evidence, NeededFile, TracedLoad, merge
from ...runtime import replay
from ..events import (
    ASKED,
    Answered,
    BuiltAndLoaded,
    BuiltAndRun,
    Called,
    Events,
    Imported,
    Loaded,
    Made,
    Mapped,
    Native,
    OpenedBinary,
    Probed,
    Read,
    SourceNamed,
    Started,
    Tested,
    Wrote,
)
from ..inside.describe import whole_answer
from ..inside.private_texts import has_private_text
from ..layout import Layout
from ..system_calls.compilers import MOST_STEPS
from .commands import CommandWriter
from .paths import BuildPaths
from .recipes import RecipeWriter
from .seen import Inexpressible, Makers, SeenCommand, SeenStep, seen_commands

# What a package may generate code from: C and C++ themselves, and Cython.
_GENERATED_FROM = (*digests.SOURCE_AND_HEADER_SUFFIXES, ".pyx", ".pxd", ".pxi")
# Python's build tools read these from whichever folder they are run in.
_BUILD_TOOLS_SETTINGS = ("pyproject.toml", "setup.cfg")
# The kinds of event whose path is that of something that a bundle would then hold.
_USES = (Read, Tested, Mapped, OpenedBinary, Loaded, Called, Imported, Probed)


class PackageWarning(NamedTuple):
    # The top-level package that is at fault, by which `ignore-warnings` silences it.
    package: str
    message: str


class _Library(NamedTuple):
    """One that the run built and loaded."""

    digest: str
    load: TracedLoad
    # The first is its link.
    steps: list[SeenStep]


def name_of_package(package: str) -> str:
    return "the script" if package == MAIN else package


class UsedBuilds:
    def __init__(self, layout: Layout, events: Events) -> None:
        self._layout = layout
        self._events = events
        self._paths = BuildPaths(layout)
        self._commands = seen_commands(events)
        self._makers = Makers(self._commands)
        self.warnings: list[PackageWarning] = []
        self.evidence = Evidence()
        # Every path at which the run loaded what it had compiled, whether or not that became an op.
        self.binaries = {event.path for event in events[BuiltAndLoaded]}
        # The project's files after an edit to which a build is not what was recorded, such as a Makefile.
        self.depends_on: set[Path] = set()
        # The commands that are answered, and the files that they are made of.
        self._recorded: list[SeenCommand] = []
        self._generated: set[str] = set()

        self._test_programs = self._find_test_programs()
        libraries = self._find_libraries()
        self._record_commands(libraries, self._find_failures())

    def settle(self, events: Events) -> None:
        """Leave no sign that the run needs the tools or the files of a build that is answered."""
        ids = {command.id for command in self._recorded}
        # A bundle tells the other commands that name a source apart by its text.
        events[Read].update(Read(named.path) for named in events[SourceNamed] if named.command_id not in ids)
        products = self._generated | self.binaries
        forget_files(events, products)
        events[Wrote].update(map(Wrote, products))
        if self._recorded:  # an import hook gives its source as the origin of a module that it builds
            events.remove_if(Imported, lambda module: module.path.endswith(_GENERATED_FROM))
        if self._recorded and any(module.name.endswith("distutils.dist") for module in events[Imported]):
            settings = {str(self._layout.project / name) for name in _BUILD_TOOLS_SETTINGS}
            forget_files(events, settings)

        programs = {program for command in self._recorded for program in command.programs}
        files = {started.file for started in events[Started] if started.path in programs} - {""}
        events.remove_if(Started, lambda started: started.file in files)
        named: set[str] = set()
        for command in self._recorded:
            named.update(command.read, map(command.path_of, command.words), *(step.read for step in command.steps))
        for native in list(events[Native]):
            is_named = not named.isdisjoint([native.use.path, os.path.dirname(native.use.path)])
            is_the_builds = native.program in files or (native.program == ASKED and is_named)
            if is_the_builds and not isinstance(native.use, Wrote | Made):
                events.discard(native)

    def without_answers_of_builds(self, evidence: Evidence) -> Evidence:
        """Take out what was heard from a build's own commands and from those of a test program."""
        ids = {command.id for command in (*self._recorded, *self._test_programs)}
        asked = [_answer_in(each.facts) for each in self._events[Answered] if each.command_id in ids]
        unwanted = set(map(_what_is_asked, asked))
        replays = []
        for each in evidence.replays:
            answers = tuple(answer for answer in each.answers if _what_is_asked(answer) not in unwanted)
            replays.append(replace(each, answers=answers))
        return replace(evidence, replays=tuple(replays))

    # What became of what was compiled.

    def _find_test_programs(self) -> list[SeenCommand]:
        commands = []
        for digest in sorted({event.digest for event in self._events[BuiltAndRun]}):
            for step in self._makers.of_any(digest):
                commands.append(step.command)
                self._warn(
                    step.command,
                    f"compiles and runs a program{self._from_what(step)}. Its answer may be another on a customer's "
                    "machine, so a frozen app does not repeat it: there the package finds no compiler.",
                )
        return commands

    def _find_libraries(self) -> list[_Library]:
        libraries = []
        loaded = sorted((event.digest, event.path) for event in self._events[BuiltAndLoaded])
        paths_by_digest = dict(reversed(loaded))
        for digest, path in paths_by_digest.items():
            for link in self._makers.of_any(digest):
                try:
                    libraries.append(self._library_of(link, digest, path))
                except Inexpressible as why:
                    self._warn_of_no_op(link.command, os.path.basename(path), why)
        for digest, path in loaded:
            makers = [command for command in self._commands if path in command.left]
            if makers and not self._makers.of_any(digest):
                changed = Inexpressible("another program changes it after it is linked")
                self._warn_of_no_op(makers[-1], os.path.basename(path), changed)
        for command in self._commands:
            if command.step_count > MOST_STEPS:
                self._warn_of_no_op(command, "a library", Inexpressible(f"it has more than {MOST_STEPS} objects"))
        return libraries

    def _library_of(self, link: SeenStep, digest: str, path: str) -> _Library:
        (made,) = {state.digest: state for state in link.made.values() if state.digest == digest}.values()
        package = self._package_of(link.command)
        stem = os.path.basename(path).partition(".")[0]
        module = stem if stem in made.modules else ""
        name = module or re.sub(r"[^\w.+-]", "_", stem, flags=re.ASCII).lstrip(".+-")[:100]
        if not name or (not module and self._paths.has_random_name(path)):
            name = f"{package.strip('_')}_library"
        writer = RecipeWriter(self._paths, self._layout.project, self._makers)
        load = writer.load_of(link, name, package, is_python_module=bool(module))
        self._check_holds_no_secret(load, writer.steps)
        if writer.has_time_macro:
            self._warn(
                link.command, f"compiles the date or the time into {name}. Frozen, that is when the op was built."
            )
        return _Library(digest, load, writer.steps)

    def _check_holds_no_secret(self, load: TracedLoad, steps: list[SeenStep]) -> None:
        recorded = json.dumps([schema.encode(load), [step.command.words for step in steps]])
        for name, value in private.secret_variables(os.environ).items():
            if json.dumps(value)[1:-1] in recorded:
                raise Inexpressible(f"it holds the value of {name}, and the record is committed")
        for file in sorted(self._events.paths(Read)):
            if self._layout.owners.of(file).is_in_project and file.is_file() and has_private_text(file, recorded):
                raise Inexpressible(f"it holds text from {file.name}, and the record is committed")

    def _find_failures(self) -> list[SeenCommand]:
        """Return the commands in which a build failed. One that only tries the compiler out is no build."""
        failures = []
        for command in self._commands:
            failed = [step for step in command.steps if step.status and not _is_trial(step)]
            if failed and command.status:
                failures.append(command)
                self._warn(command, f"runs a build{self._from_what(failed[0])} that fails. It will fail frozen too.")
        return failures

    # The commands.

    def _record_commands(self, libraries: list[_Library], failures: list[SeenCommand]) -> None:
        wanted = {step.command for library in libraries for step in library.steps}.union(failures)
        for step in [step for command in failures for step in command.steps]:  # what a link that fails was given
            made_by = [self._makers.of_input(step, path) for path in step.read]
            wanted.update(each.command for each in made_by if each is not None)
        parts = []
        objects: dict[str, str] = {}
        for command in filter(wanted.__contains__, self._commands):
            builds = {each.digest: each.load.signature.build for each in libraries if each.steps[0].command is command}
            writer = CommandWriter(command, self._paths, builds, objects)
            try:
                parts.append(Evidence(replays=(Replay(self._package_of(command), commands=(writer.command(),)),)))
            except Inexpressible as why:
                self._warn_of_no_op(command, "a library", why)
                continue
            self._recorded.append(command)
            self._generated |= writer.generated_files()
        for _, load, steps in libraries:
            if all(step.command in self._recorded for step in steps):
                parts.append(Evidence(loads=(load,)))
        if self._recorded:
            self.evidence = merge([*parts, *self._surroundings({library.digest for library in libraries})])

    def _surroundings(self, digests_of_ops: set[str]) -> Iterable[Evidence]:
        """Yield all else that the builds need frozen."""
        packages = {package for command in self._recorded for package in self._packages_to_wake(command)}
        yield Evidence(replays=tuple(map(Replay, sorted(packages))))
        on_the_way = {package for command in self._recorded for package in command.packages}
        for answered in sorted(self._events[Answered]):
            answer = whole_answer(_answer_in(answered.facts), answered.answer_file, self._layout.project)
            if answer is not None and answered.package in on_the_way:
                yield Evidence(replays=(Replay(answered.package, answers=(answer,)),))

        loaded = {event.path for event in self._events[BuiltAndLoaded] if event.digest in digests_of_ops}
        products = self._generated | loaded
        products |= {event.path for event in self._events[Wrote] if _goes_with_any(event.path, products)}
        self._generated |= products
        places = set(filter(None, map(self._paths.build_place_of, products)))
        names = {os.path.basename(path) for path in products if self._paths.build_place_of(path)}
        own = Replay(
            package=self._package_of(self._recorded[0]),
            files=tuple(sorted(name for name in names if not replay.is_build_file(name))),
            build_places=tuple(sorted(places)),
            modules=tuple(sorted(module.name for module in self._events[Imported] if module.path in loaded)),
        )
        yield Evidence(replays=(own,), files=tuple(self._sources_looked_at(products)))

    def _sources_looked_at(self, products: set[str]) -> Iterable[NeededFile]:
        """Yield the app's own sources that a package reads or tests for on its way to the compiler."""
        steps = [step for command in self._recorded for step in command.steps]
        compiled = {source.path for step in steps for source in step.invocation.sources}
        read = {event.path for event in self._events[Read] if event.path.endswith(_GENERATED_FROM)}
        for command in self._recorded:
            self.depends_on.update(map(Path, command.read.keys() - products))
        self.depends_on.update(map(Path, read - compiled - products))
        for path in sorted((read | compiled) - products):
            place = self._paths.place_of(path)
            if is_inside(place) and os.path.isfile(path) and self._layout.owners.of(path).is_in_project:
                yield NeededFile(self._paths.portable.shorten(path), place, is_read=path in read)

    def _packages_to_wake(self, command: SeenCommand) -> list[str]:
        """Return those whose import starts the answering. The script's would start it in every Python."""
        return [package for package in command.packages if package != MAIN] or [MAIN]

    def _package_of(self, command: SeenCommand) -> str:
        """Return the outermost of the installed packages that led to a command, which is the one that the app asked."""
        package = command.packages[0]
        for outer in command.packages[1:]:
            if package not in self._layout.installed_packages or outer not in self._layout.installed_packages:
                break
            package = outer
        return package

    # Warnings.

    def _warn(self, command: SeenCommand, what: str) -> None:
        package = self._package_of(command)
        self.warnings.append(PackageWarning(package, f"{name_of_package(package)} {what}"))

    def _warn_of_no_op(self, command: SeenCommand, name: str, why: Inexpressible) -> None:
        self._warn(
            command,
            f"builds {name} with its own commands, and freeze-ops cannot make an op of that, since {why}. A frozen "
            "app has no compiler. Build that library beforehand, and ship it inside the package.",
        )

    def _from_what(self, step: SeenStep) -> str:
        names = [os.path.basename(source.path) for source in step.invocation.sources]
        return f", from {', '.join(names[:3])}," if names else ""


def forget_files(events: Events, paths: set[str]) -> None:
    """Take out every use of these files, so that no bundle gets them."""
    for kind in _USES:
        events.remove_if(kind, lambda event: event.path in paths)
    events.remove_if(Native, lambda native: native.use.path in paths)


def _answer_in(question: str) -> Answer:
    return schema.decode(Answer, json.loads(question))


def _what_is_asked(answer: Answer) -> tuple[str, ...]:
    """Leave out such words as the number of jobs. The run that found a warm cache may have given ninja another."""
    words = replay.wording.words_of_command(answer.question, is_shell=False, folder=None, variables=()).words
    return (answer.sources, *words)


def _is_trial(step: SeenStep) -> bool:
    """Return whether a compiler was only asked a question, as whether it knows a flag or has a header."""
    if step.invocation.makes not in ("objects", "library"):
        return True
    states = [step.read[source.path] for source in step.invocation.sources if source.path in step.read]
    texts = [digests.read_source(state.copy) for state in states if state.copy]
    return any(not text.strip() or re.search(r"\bmain\s*\(", text) for text in texts)


def _goes_with_any(path: str, products: set[str]) -> bool:
    """Return whether a file that the run wrote is a build's lock or stamp: named after a product, or beside one."""
    if path.startswith(tuple(products)):
        return True
    folder = os.path.dirname(path)
    is_beside = any(os.path.dirname(product) == folder for product in products) and not os.path.isdir(path)
    is_stamp = is_beside and re.search(r"(?i)lock|stamp|hash|checksum|version|done|built|\.ok", os.path.basename(path))
    return bool(is_stamp) or (is_beside and replay.is_build_file(os.path.basename(path)))
