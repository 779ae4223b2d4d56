"""Writing in a journal what the system calls of a run's processes mean."""

from __future__ import annotations

import contextlib
import os
import socket
import struct
import sys
from collections import Counter
from collections.abc import Sequence

from ...runtime import replay
from ..budget import Budget, is_writing
from ..journal import CONNECTED, HOST, LISTED, MADE, NATIVE, READ, STARTED, TESTED, UNSEEN, WROTE, Journal
from ..task import UNWATCHED_VARIABLE, Task
from . import MESSAGE, PACKAGE, PAUSE, process
from .calls import RENAME, Action, Call, calls_by_number
from .privileged import is_privileged, lacks_privileges

_THIS_PYTHON = ""
_KERNELS_FOLDERS = ("/proc/", "/sys/", "/dev/")
# The tracer inside a Python process says which of these are the app's modules.
_CODE = (".py", ".pyc")
_NAME_SERVICE_PORT = 53
# Of programs, and of hosts.
_MOST_OF_A_KIND = 2000


class Notes:
    """Implements ptrace.py's `Listener`. Nothing that goes wrong here may harm the run."""

    def __init__(self, task: Task) -> None:
        self._journal = Journal(task.spool)
        self._budget = Budget(task, self._journal)
        self._calls = calls_by_number()
        self._python = os.path.realpath(sys.executable)
        self._sites = tuple(os.path.join(site, "") for site in task.sites)
        self._passed_over = (*_KERNELS_FOLDERS, task.spool)
        # The program of each thread that is watched.
        self._programs = {os.getpid(): _THIS_PYTHON}
        self._paused: set[int] = set()
        self._asking_names: set[int] = set()
        self._counts: Counter[str] = Counter()

    def on_new_thread(self, thread: int) -> None:
        with contextlib.suppress(Exception):  # it has been killed
            creator = process.creator_of(thread)
            if creator in self._programs:
                self._programs.setdefault(thread, self._programs[creator])

    def on_end(self, thread: int) -> None:
        process.forget(thread)
        self._programs.pop(thread, None)
        self._paused.discard(thread)
        self._asking_names.discard(thread)

    def on_new_program(self, thread: int) -> None:
        process.forget(thread)
        if self._programs.pop(thread, None) is None:
            return
        try:
            self._note_program(thread)
        except PermissionError:
            self._journal.add(UNSEEN, "what a program did that may not be read")
        except Exception:  # it has been killed
            return

    def on_call(self, thread: int, number: int, arguments: Sequence[int]) -> None:
        if thread not in self._programs:
            return
        try:
            call = self._calls[number]
            if call.action is Action.CONNECT:
                self._note_connection(thread, arguments[1])
            elif call.action is Action.SEND:
                self._note_question(thread, arguments[1])
            else:
                self._note_path(thread, call, arguments)
        except PermissionError:
            self._journal.add(UNSEEN, f"what {self._programs[thread] or 'Python'} did after it shut others out")
        except Exception:  # the call has a bad address, and will fail
            return

    def _take_message(self, thread: int, message: str) -> None:
        if message.startswith(PACKAGE):
            self._budget.add_package(message.removeprefix(PACKAGE))
        elif message == PAUSE:
            self._paused.add(thread)
        else:
            self._paused.discard(thread)

    # Programs.

    def _note_program(self, thread: int) -> None:
        if process.has_variable(thread, UNWATCHED_VARIABLE):
            return
        file, path = process.program_of(thread), process.started_by_path(thread)
        parent = self._programs.get(process.creator_of(thread), _THIS_PYTHON)
        program = _THIS_PYTHON if file == self._python else file
        self._add_bounded(STARTED, program, path, parent, *process.arguments_of(thread))
        if is_privileged(file) and lacks_privileges():
            self._journal.add(UNSEEN, f"what {path} does with its privileges, which it lacks when a shell starts it")
        if not replay.is_build_tool(os.path.basename(path)):  # what a compiler reads is an op's, and not a bundle's
            self._programs[thread] = program

    # Files.

    def _note_path(self, thread: int, call: Call, arguments: Sequence[int]) -> None:
        text = process.read_text(thread, arguments[call.argument])
        if text.startswith(MESSAGE):
            self._take_message(thread, text.removeprefix(MESSAGE))
        if thread in self._paused:
            return
        program = self._programs[thread]
        is_code = program == _THIS_PYTHON and text.endswith(_CODE)
        if not text or is_code or "__pycache__" in text or text.startswith(self._passed_over):
            return
        has_folder = call.argument > 0 and call is not RENAME
        folder = arguments[call.argument - 1 : call.argument] if has_folder else ()
        given = process.full_path(thread, text, *folder)
        path = os.path.normpath(given)
        kind = self._kind_of(thread, call, arguments, path)
        if not kind or path.startswith(self._passed_over):
            return
        is_relative = not text.startswith("/") and all(map(process.is_working_folder, folder))
        self._budget.note(kind, path, text if is_relative else "", heading=(NATIVE, program))
        climbing, dots, _ = given.partition("/../")
        if dots and kind == READ and ".so" not in path and self._budget.is_in_package(path):
            self._budget.note(TESTED, os.path.normpath(climbing), heading=(NATIVE, program))  # it must exist

    def _kind_of(self, thread: int, call: Call, arguments: Sequence[int], path: str) -> str:
        """Return the kind of entry that a call makes, or "" for none."""
        if call.action is Action.TEST:
            return TESTED if path.startswith(self._sites) and os.path.isfile(path) else ""
        if call.action is Action.MAKE_FOLDER:
            return MADE
        if call.action is Action.WRITE:
            return WROTE
        flags = arguments[call.argument + 1]
        if call.action is Action.OPEN_HOW:
            (flags,) = struct.unpack("Q", process.read_memory(thread, flags, 8))
        if flags & os.O_DIRECTORY:
            return "" if flags & os.O_PATH else LISTED
        return WROTE if is_writing(flags, path) else READ

    # Hosts.

    def _note_connection(self, thread: int, address: int) -> None:
        given = process.read_memory(thread, address, 24)
        family, port = int.from_bytes(given[:2], sys.byteorder), int.from_bytes(given[2:4], "big")
        if family not in (socket.AF_INET, socket.AF_INET6):
            return
        if port == _NAME_SERVICE_PORT:
            self._asking_names.add(thread)
        elif port:
            host = socket.inet_ntop(family, given[4:8] if family == socket.AF_INET else given[8:24])
            self._add_bounded(CONNECTED, host, str(port))

    def _note_question(self, thread: int, messages: int) -> None:
        """Note the name in a question to a name server. It has a header of 12 bytes, and then each part's length."""
        if thread not in self._asking_names:
            return
        self._asking_names.discard(thread)
        (pieces,) = struct.unpack("16xQ", process.read_memory(thread, messages, 24))
        address, size = struct.unpack("2Q", process.read_memory(thread, pieces, 16))
        rest = process.read_memory(thread, address, min(size, 300))[12:]
        parts = []
        while rest[0]:
            parts.append(rest[1 : rest[0] + 1].decode("ascii"))
            rest = rest[rest[0] + 1 :]
        self._add_bounded(HOST, ".".join(parts), "")

    def _add_bounded(self, kind: str, first: str, *rest: str) -> None:
        """Add an entry, unless there are too many about the same program or host, or of its kind."""
        if self._journal.has(kind, first, *rest) or self._counts[first] > _MOST_OF_A_KIND // 20:
            return
        if self._counts[kind] > _MOST_OF_A_KIND:
            self._journal.add(UNSEEN, f"the programs or hosts after the first {_MOST_OF_A_KIND:,}")
            return
        self._counts.update([kind, first])
        self._journal.add(kind, first, *rest)
