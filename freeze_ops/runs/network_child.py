"""Join the network namespace of a sandboxed service, and then become its client.

usage: python -I -S network_child.py PID COMMAND...
"""

from __future__ import annotations

import ctypes
import fcntl
import os
import signal
import sys

# It asks for the user namespace that owns a namespace.
_NS_GET_USERNS = 0xB701

_libc = ctypes.CDLL(None, use_errno=True)


def main() -> None:
    network = os.open(f"/proc/{sys.argv[1]}/ns/net", os.O_RDONLY)
    if _libc.setns(network, 0) != 0:  # which only root may do from outside
        _check(_libc.setns(fcntl.ioctl(network, _NS_GET_USERNS), 0))
        _check(_libc.setns(network, 0))
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(sys.argv[2], sys.argv[2:])


def _check(result: int) -> None:
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


if __name__ == "__main__":
    main()
