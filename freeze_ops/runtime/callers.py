"""Which package a call comes from, so that a patch can apply to one package and leave the rest alone."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from types import FrameType

_OURS = __name__.partition(".")[0]
# These act only on another package's behalf.
_GO_BETWEENS = ("torch.utils.cpp_extension", "torch.utils.file_baton", "filelock", "freeze_ops", _OURS)


def calling_frames() -> Iterator[tuple[str, FrameType]]:
    """The frames on the stack with their top-level packages, nearest first, without the standard library's."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        module = str(frame.f_globals.get("__name__", ""))
        package = module.partition(".")[0]
        if package in ("__main__", "__mp_main__"):
            yield "__main__", frame
        elif package.isidentifier() and not (
            package in sys.stdlib_module_names or module in _GO_BETWEENS or package in _GO_BETWEENS
        ):
            yield package, frame
        frame = frame.f_back


def calling_packages() -> Iterator[str]:
    return (package for package, _ in calling_frames())


def calling_package() -> str:
    return next(calling_packages(), "__main__")
