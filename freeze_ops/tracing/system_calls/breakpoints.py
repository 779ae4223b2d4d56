"""Seeing which of the environment's shared libraries a run calls.

As a process maps a library's code, a breakpoint is written over the first byte of each function that the library
offers. That changes the process's own copy, and never the file. The first one that is reached takes them all out again,
so a library that is used runs at full speed.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ...binaries import open_binary
from ...watcher import process
from ..events import Called, Loaded
from ..journal import Journal

# x86-64's instruction for it. Other processors are not watched.
_BREAKPOINT = b"\xcc"
# A library with more, such as libtorch_cpu, counts as called. Watching it would slow each process's start.
_MOST_SYMBOLS = 8000
_EXTENSION_MODULE = re.compile(r"\.(cpython-[\w-]+|abi3)\.so$")
# Where in the arguments of mmap these are.
_LENGTH, _OFFSET = 1, 5


class _Library(NamedTuple):
    # As it was opened.
    path: str
    # The first byte of each of its functions, by where that is in the file.
    first_bytes: dict[int, bytes]


class Breakpoints:
    def __init__(self, journal: Journal, folders: Iterable[str]) -> None:
        self._journal = journal
        self._folders = tuple(os.path.join(folder, "") for folder in folders)
        # The library that each thread is in the middle of mapping.
        self._being_mapped: dict[int, _Library] = {}
        # Each that has had breakpoints in any process, by the `file` of its mappings.
        self._libraries: dict[str, _Library] = {}

    def before_mapping(self, thread: int, file: Path, arguments: Sequence[int], last_opened: str) -> bool:
        """Look at a call to mmap for code, and return whether `after_mapping` must follow it."""
        if os.uname().machine != "x86_64":
            return False
        path = self._path_in_environment(file, last_opened)
        if not path or _EXTENSION_MODULE.search(path) or self._journal.has(Called(path)):
            return False
        start = arguments[_OFFSET]
        first_bytes = _first_bytes_in(file, range(start, start + arguments[_LENGTH]))
        if not first_bytes:
            self._journal.add(Called(path))
            return False
        self._being_mapped[thread] = _Library(path, first_bytes)
        return True

    def after_mapping(self, thread: int, address: int) -> None:
        """Set the breakpoints in code that is now at this address."""
        library = self._being_mapped.pop(thread)
        self._journal.add(Loaded(library.path))
        try:
            for mapping in process.mappings_of(thread):
                if address in mapping.addresses:
                    self._libraries[mapping.file] = library
                    _write(thread, mapping, dict.fromkeys(library.first_bytes, _BREAKPOINT))
        except OSError:  # this system lets no one write in another's code
            self._journal.add(Called(library.path))

    def take_out_at(self, thread: int, next_address: int) -> int | None:
        """If a thread has just reached one of ours, take its library's out, and return where the thread is to go on."""
        address = next_address - len(_BREAKPOINT)
        watched = list(self._watched_in(thread))
        for mapping, library in watched:
            if address in mapping.addresses and mapping.offset_at(address) in library.first_bytes:
                self._take_out(thread, [pair for pair in watched if pair[1] is library])
                return address
        return None

    def take_all_out(self, thread: int) -> None:
        """Leave none in a process. Each of its libraries then counts as called."""
        self._take_out(thread, self._watched_in(thread))

    def _take_out(self, thread: int, watched: Iterable[tuple[process.Mapping, _Library]]) -> None:
        for mapping, library in watched:
            _write(thread, mapping, library.first_bytes)
            self._journal.add(Called(library.path))

    def _watched_in(self, thread: int) -> Iterator[tuple[process.Mapping, _Library]]:
        for mapping in process.mappings_of(thread):
            if mapping.is_code and mapping.file in self._libraries:
                yield mapping, self._libraries[mapping.file]

    def _path_in_environment(self, file: Path, last_opened: str) -> str:
        """Return an open file's path if it is the environment's. An installer may have put only a link to it there."""
        is_last_opened = os.path.exists(last_opened) and os.path.samefile(last_opened, file)
        if is_last_opened and last_opened.startswith(self._folders):
            return last_opened
        real_path = os.readlink(file)
        return real_path if real_path.startswith(self._folders) else ""


def _first_bytes_in(file: Path, mapped: range) -> dict[int, bytes]:
    """Return them for the functions that a library offers, or nothing if those cannot all be watched."""
    try:
        with open_binary(file) as binary:
            if binary.symbol_count() > _MOST_SYMBOLS:
                return {}
            offsets = [symbol.offset for symbol in binary.symbols() if symbol.is_entry]
            first_bytes = {offset: binary.content[offset : offset + 1] for offset in offsets}
    except (OSError, ValueError):
        return {}
    if _BREAKPOINT in first_bytes.values() or not all(offset in mapped for offset in offsets):
        return {}
    return first_bytes


def _write(thread: int, mapping: process.Mapping, bytes_by_offset: dict[int, bytes]) -> None:
    changes = {}
    for offset, byte in bytes_by_offset.items():
        address = mapping.addresses.start + offset - mapping.offset
        if address in mapping.addresses:
            changes[address] = byte
    process.write_memory(thread, changes)
