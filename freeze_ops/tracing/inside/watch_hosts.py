"""Noting the hosts that Python code asks for. A system call has only the address, and here the name has its port."""

from __future__ import annotations

import os
import re
import sys
from typing import Any

from ..events import Connected, LookedUp
from ..journal import Journal
from .activity import is_own_work

_EVENTS = frozenset({"socket.getaddrinfo", "socket.gethostbyname", "socket.connect"})
_MOST_HOSTS = 200


def watch_hosts(journal: Journal) -> None:
    noted: set[tuple[str, str]] = set()

    def on_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _EVENTS or is_own_work.get() or len(noted) > _MOST_HOSTS:
            return
        address = arguments[1] if event == "socket.connect" else (*arguments, "")
        if isinstance(address, tuple) and len(address) > 1 and isinstance(address[0], str | bytes):
            host = (os.fsdecode(address[0]), str(address[1] or ""))
            noted.add(host)
            # A connection is usually to an address that a name has just led to.
            is_address = event == "socket.connect" and re.fullmatch(r"[\d.]+|.*:.*", host[0])
            journal.add(Connected(*host) if is_address else LookedUp(*host))

    sys.addaudithook(on_audit_event)
