"""Leaving an op's binary where torch would have: some packages open or copy BUILD_DIRECTORY/NAME.so by themselves."""

from __future__ import annotations

import atexit
import contextlib
import os
from typing import Any

from ...replay import real_path

_SET_ASIDE = ".set-aside-by-freeze-ops"


def link_binary_into(folder: str, file_name: str, loaded: Any) -> None:
    """Put a link in a build folder to the binary of what the loader returned: a module or a path.

    A link, so that opening it gives the library that is loaded already. It goes when the process ends, or
    a later version of the app might take it for its own cached build.
    """
    binary = str(getattr(loaded, "__file__", loaded))
    link = real_path(os.path.abspath(os.path.join(folder, file_name)))
    if os.path.realpath(link) == os.path.realpath(binary):  # torch built it there, or another process linked it
        return
    temporary = f"{link}.{os.urandom(4).hex()}"
    with contextlib.suppress(OSError):  # most packages never look, so a folder that refuses is no error
        os.symlink(binary, temporary)
        if os.path.isfile(link) and not os.path.islink(link):  # what torch once built is not ours to replace
            os.rename(link, link + _SET_ASIDE)
        os.replace(temporary, link)
        atexit.register(_remove_link, link, binary, os.getpid())


def _remove_link(link: str, binary: str, owner: int) -> None:
    with contextlib.suppress(OSError):
        if os.getpid() == owner and os.readlink(link) == binary:
            os.unlink(link)
            os.rename(link + _SET_ASIDE, link)
