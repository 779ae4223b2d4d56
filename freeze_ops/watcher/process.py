"""Reading what a stopped process is, and reading and writing its memory."""

from __future__ import annotations

import errno
import os
import re
import struct
from typing import NamedTuple

WORKING_FOLDER = -100 & 0xFFFFFFFF
# The entry of a program's auxiliary vector that has the path that it was started by.
_AT_EXECFN = 31
_MOST_PATH_BYTES = 4096
_MOST_OPEN_MEMORIES = 200

_memories: dict[int, int] = {}


class Mapping(NamedTuple):
    """A part of a process's memory."""

    addresses: range
    is_code: bool
    # The device and inode of the file that it shows, and where in that it starts.
    file: str
    offset: int

    def offset_at(self, address: int) -> int:
        return address - self.addresses.start + self.offset


def read_memory(thread: int, address: int, size: int) -> bytes:
    """Return up to `size` bytes."""
    return os.pread(_memory_of(thread), size, address)


def write_memory(thread: int, bytes_by_address: dict[int, bytes]) -> None:
    for address, content in bytes_by_address.items():
        if os.pwrite(_memory_of(thread), content, address) != len(content):
            raise OSError(errno.EFAULT, os.strerror(errno.EFAULT))


def _memory_of(thread: int) -> int:
    if thread not in _memories:
        if len(_memories) >= _MOST_OPEN_MEMORIES:
            forget(next(iter(_memories)))
        _memories[thread] = os.open(f"/proc/{thread}/mem", os.O_RDWR)
    return _memories[thread]


def mappings_of(thread: int) -> list[Mapping]:
    mappings = []
    for line in os.fsdecode(_read(thread, "maps")).split("\n")[:-1]:
        span, permissions, offset, device, inode, *_ = line.split()
        start, end = span.split("-")
        addresses = range(int(start, 16), int(end, 16))
        mappings.append(Mapping(addresses, "x" in permissions, f"{device} {inode}", int(offset, 16)))
    return mappings


def forget(thread: int) -> None:
    """Let go of a thread's memory, once it has ended or become another program."""
    if thread in _memories:
        os.close(_memories.pop(thread))


def read_text(thread: int, address: int) -> str:
    text, end, _ = read_memory(thread, address, 256).partition(b"\0")
    if not end:
        text = read_memory(thread, address, _MOST_PATH_BYTES).partition(b"\0")[0]
    return os.fsdecode(text)


def full_path(thread: int, text: str, folder: int = WORKING_FOLDER) -> str:
    """Return a path that may be relative to an open folder, or by default to the working one."""
    if text.startswith("/"):
        return text
    link = "cwd" if is_working_folder(folder) else f"fd/{folder & 0xFFFFFFFF}"
    return os.path.join(os.readlink(f"/proc/{thread}/{link}"), text)


def is_working_folder(folder: int) -> bool:
    return folder & 0xFFFFFFFF == WORKING_FOLDER


def program_of(thread: int) -> str:
    return os.readlink(f"/proc/{thread}/exe")


def started_by_path(thread: int) -> str:
    """Return the path that a program was started by. It may be a script's, or a link's."""
    addresses = dict(struct.iter_unpack("2Q", _read(thread, "auxv")))
    return os.path.normpath(full_path(thread, read_text(thread, addresses[_AT_EXECFN])))


def arguments_of(thread: int) -> list[str]:
    return os.fsdecode(_read(thread, "cmdline")).split("\0")[:-1]


def variable_of(thread: int, name: str) -> str:
    """Return the value that a variable had when a program started, or ""."""
    _, _, rest = (b"\0" + _read(thread, "environ")).partition(f"\0{name}=".encode())
    return os.fsdecode(rest.partition(b"\0")[0])


def creator_of(thread: int) -> int:
    """Return the first thread of a thread's process, and for that one its parent."""
    status = dict(re.findall(rb"(\w+):\t(\d+)", _read(thread, "status")))
    process = int(status[b"Tgid"])
    return int(status[b"PPid"]) if process == thread else process


def _read(thread: int, name: str) -> bytes:
    with open(f"/proc/{thread}/{name}", "rb") as file:
        return file.read()
