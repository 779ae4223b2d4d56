"""Running a setuid program, such as sudo, outside the filter. Only root can have one and still gain privileges.

The app starts this file in the program's place. It hands its streams to a second copy, which `freeze-ops trace` starts,
and that runs the program. Both are run by their path, so this imports nothing of ours.
"""

from __future__ import annotations

import contextlib
import json
import os
import signal
import socket
import stat
import subprocess
import sys
import threading
from collections.abc import Iterator

_SOCKET = "privileged"
_THIS_FILE = [sys.executable, "-I", "-S", __file__]


def is_privileged(program: str) -> bool:
    return bool(os.stat(program).st_mode & (stat.S_ISUID | stat.S_ISGID))


def lacks_privileges() -> bool:
    """Return whether a setuid program would gain nothing, if this process started it."""
    with open("/proc/self/status", "rb") as status:
        return b"NoNewPrivs:\t1" in status.read()


def stand_in_command(spool: str, program: str, arguments: list[str]) -> list[str] | None:
    """Return what a traced process starts in the place of a program, or None if it can start the program itself."""
    address = os.path.join(spool, _SOCKET)
    if os.path.exists(address) and is_privileged(program) and lacks_privileges():
        return [*_THIS_FILE, address, program, *arguments]
    return None


@contextlib.contextmanager
def serving(spool: str) -> Iterator[None]:
    """Run the programs that a traced process asks for. Only this user can reach the folder."""

    def accept_all() -> None:
        with contextlib.suppress(OSError):  # the run has ended
            while True:
                with server.accept()[0] as connection:
                    subprocess.Popen(_THIS_FILE, stdin=connection.fileno())

    with socket.socket(socket.AF_UNIX) as server, _short_name(os.path.join(spool, _SOCKET)) as address:
        server.bind(address)
        server.listen()
        threading.Thread(target=accept_all, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown(socket.SHUT_RDWR)


@contextlib.contextmanager
def _short_name(path: str) -> Iterator[str]:
    """A socket's path may have only about 100 bytes."""
    folder = os.open(os.path.dirname(path), os.O_PATH)
    try:
        yield f"/proc/self/fd/{folder}/{os.path.basename(path)}"
    finally:
        os.close(folder)


def _ask(address: str, program: str, *arguments: str) -> int:
    with socket.socket(socket.AF_UNIX) as connection, _short_name(address) as name:
        connection.connect(name)
        socket.send_fds(connection, [b" "], [0, 1, 2])
        request = {"args": arguments, "executable": program, "cwd": os.getcwd(), "env": dict(os.environ)}
        connection.sendall(json.dumps(request).encode() + b"\n")
        status = int(connection.recv(32) or 1)
    return status if status >= 0 else 128 - status


def _answer() -> None:
    connection = socket.socket(fileno=0)
    stdin, stdout, stderr = socket.recv_fds(connection, 1, 3)[1]
    request = json.loads(connection.makefile("rb").readline())
    program = subprocess.Popen(**request, stdin=stdin, stdout=stdout, stderr=stderr)

    def end_with_stand_in() -> None:
        with contextlib.suppress(OSError):
            connection.recv(1)
            program.terminate()

    threading.Thread(target=end_with_stand_in, daemon=True).start()
    with contextlib.suppress(OSError):
        connection.sendall(str(program.wait()).encode())


if __name__ == "__main__":
    signal.signal(signal.SIGINT, lambda *_: None)  # the program gets Ctrl-C itself
    if sys.argv[1:]:
        raise SystemExit(_ask(*sys.argv[1:]))
    _answer()
