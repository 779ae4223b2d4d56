"""The things that a traced process can do. Each kind is a dataclass, whichever watcher saw it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

# Stands for the program of a Native event, where its arguments name the path.
ASKED = "asked"
# Stands for a file of the test runner in a DoneBy event, and its top-level packages.
RUNNER = "the test runner"
RUNNERS_PACKAGES = ("pytest", "_pytest", "unittest")


@dataclass(frozen=True, order=True)
class Event:
    """One thing that a traced process did."""


@dataclass(frozen=True, order=True)
class PathEvent(Event):
    path: str


@dataclass(frozen=True, order=True)
class NameEvent(Event):
    name: str


@dataclass(frozen=True, order=True)
class Message(Event):
    text: str


# Modules.


@dataclass(frozen=True, order=True)
class ModuleFound(PathEvent):
    """The path is its file, or for a namespace package one of its folders."""

    name: str


class Imported(ModuleFound):
    """A module was imported."""


class Probed(ModuleFound):
    """A module was only asked about."""


class NotFound(NameEvent):
    """A module was looked for, and is not there."""


class ImportedAgain(NameEvent):
    """In a test suite, a module was asked for, though it may have been loaded already."""


class Rewritten(NameEvent):
    """An import hook changed a module."""


class MetadataRead(NameEvent):
    """A distribution's metadata was asked for."""


class EntryPointSelected(NameEvent):
    """The name is that of its module."""


# Files.


@dataclass(frozen=True, order=True)
class Read(PathEvent):
    # Whether it was opened by a path from the working folder.
    is_relative: bool = False


class Tested(PathEvent):
    """Something asked whether a path exists."""


class Listed(PathEvent):
    """A folder was listed."""


class Searched(PathEvent):
    """A folder was listed only to find the modules in it."""


class Wrote(PathEvent):
    """A file was written."""


class Made(PathEvent):
    """A folder was made, or made sure of."""


class Explained(PathEvent):
    """Python used a path for itself, and not for the app."""


@dataclass(frozen=True, order=True)
class TooMany(PathEvent):
    """No more events like the last one are noted under this folder."""

    last: PathEvent


@dataclass(frozen=True, order=True)
class Native(Event):
    """What only a system call showed."""

    # The program's file, "" for this Python, or ASKED.
    program: str
    use: PathEvent


# Binaries.


class Mapped(PathEvent):
    """A binary is in the process."""


class Loaded(PathEvent):
    """A library of the environment's was loaded, and its calls are being watched."""


class Called(PathEvent):
    """Such a library was called, or its calls could not be watched."""


@dataclass(frozen=True, order=True)
class OpenedBinary(PathEvent):
    # The one that asked for it, or "" for a library that has an adapter.
    package: str


# Programs and hosts.


@dataclass(frozen=True, order=True)
class Started(PathEvent):
    """The path is the one that a program was started by."""

    # Its own file and its parent's, each "" for this Python.
    file: str
    parent: str
    words: tuple[str, ...]


@dataclass(frozen=True, order=True)
class ChildPython(Event):
    """What a child Python was told to run: "-m", "-c" or "script", and the module, the digest or the path."""

    kind: str
    target: str


class Spawned(NameEvent):
    """In a test suite, a word of a command that Python started."""


@dataclass(frozen=True, order=True)
class HostEvent(NameEvent):
    port: str


class LookedUp(HostEvent):
    """The name may be an address, and the port may be ""."""


class Connected(HostEvent):
    """The name is an address."""


# A package's own builds.


@dataclass(frozen=True, order=True)
class CommandEvent(Event):
    # That of a command that Python started, and what is known of it, as JSON.
    command_id: str
    facts: str


class CommandRan(CommandEvent):
    """The facts are what the command was, and which packages led to it."""


class CompilerRan(CommandEvent):
    """The facts are about one run of a compiler under the command."""


class CommandFinished(CommandEvent):
    """The facts are how a command that ran a compiler ended, and what it read and left."""


@dataclass(frozen=True, order=True)
class Answered(CommandEvent):
    """The facts are a package's question to a build tool."""

    package: str
    # It has the rest of the Answer.
    answer_file: str


@dataclass(frozen=True, order=True)
class SourceNamed(PathEvent):
    command_id: str


@dataclass(frozen=True, order=True)
class Compiled(PathEvent):
    """The path is that of the file that a compiler was to make."""

    package: str
    sources: tuple[str, ...]


@dataclass(frozen=True, order=True)
class BuiltBinaryUsed(PathEvent):
    # That of what a compiler made, or "" if it has been changed.
    digest: str


class BuiltAndLoaded(BuiltBinaryUsed):
    """What a compiler made was loaded as a library."""


class BuiltAndRun(BuiltBinaryUsed):
    """What a compiler made was run as a program."""


# The trace itself.


@dataclass(frozen=True, order=True)
class DoneBy(Event):
    """In a test suite, the file of the code that did something, and that of the code that it acted for."""

    nearest: str
    acts_for: str
    deed: Event


@dataclass(frozen=True, order=True)
class Kept(PathEvent):
    """The file has the content for this name in the archive beside the record."""

    name: str


class Watching(Event):
    """System calls were watched."""


class Unseen(Message):
    """What the trace could not see, and why."""


class Warned(Message):
    """Something that the author should hear of."""


class Problem(Message):
    """Something that freeze-ops could not handle."""


E = TypeVar("E", bound=Event)


class Events:
    """All that a run's processes did, by kind."""

    def __init__(self) -> None:
        self._by_kind: dict[type, set[Any]] = defaultdict(set)

    def __getitem__(self, kind: type[E]) -> set[E]:
        """Return the set itself, which the caller may change."""
        return self._by_kind[kind]

    def __iter__(self) -> Iterator[Event]:
        for events in list(self._by_kind.values()):
            yield from list(events)

    def add(self, event: Event) -> None:
        self._by_kind[type(event)].add(event)

    def discard(self, event: Event) -> None:
        self._by_kind[type(event)].discard(event)

    def remove_if(self, kind: type[E], is_unwanted: Callable[[E], object]) -> None:
        self[kind].difference_update([event for event in self[kind] if is_unwanted(event)])

    def explain(self, event: PathEvent) -> None:
        """Take an event out, in such a way that the system calls, which show the same, do not bring it back."""
        self.discard(event)
        self.add(Explained(event.path))

    def paths(self, *kinds: type[PathEvent]) -> set[Path]:
        paths = set()
        for kind in kinds:
            paths.update([Path(event.path) for event in self[kind]])
        return paths

    def modules(self) -> list[ModuleFound]:
        """Return the modules that were imported or asked about."""
        return [*sorted(self[Imported]), *sorted(self[Probed])]
