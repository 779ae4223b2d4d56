"""Which package a call comes from, so that a patch can apply to one package and leave the rest alone.

This is the only module that reads the stack, and it is for calls that other people's code makes. Where
the call is our own, a context variable says so.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextvars import ContextVar
from types import FrameType, ModuleType

MAIN = "__main__"
# Stands for the caller where no Python code is, as when the interpreter opens the script.
INTERPRETER = "<interpreter>"

# Libraries that call torch's loader for ops that the app defines. Their adapters add them.
LOADS_FOR_OTHERS: set[str] = set()
# True while one of those is doing so.
loading_for_the_app = ContextVar("loading_for_the_app", default=False)

# Modules that start programs only in order to compile, which a bundle never has them do. Their adapters add them.
ONLY_COMPILING: set[str] = set()

# These act only on another package's behalf.
_GO_BETWEENS = ("torch.utils.cpp_extension", "torch.utils.file_baton", "torch._ops", "torch._classes", "filelock")


def direct_caller() -> FrameType:
    """Return the frame that called into freeze-ops."""
    for frame in every_frame():
        if not _is_ours(_module_of(frame)):
            return frame
    raise AssertionError("freeze-ops was called from nowhere")


def is_called_from(module: ModuleType) -> bool:
    """Return whether it was this module's own code that called into freeze-ops."""
    return direct_caller().f_globals is vars(module)


def standard_modules_calling(*, stop_at_module_start: bool = False) -> set[str]:
    """Return the standard library's modules that stand between this call and the nearest package's code.

    An extension module's code has no frame. `stop_at_module_start` takes the frame that starts a module for it.
    """
    modules: set[str] = set()
    for frame in every_frame():
        if stop_at_module_start and frame.f_code.co_name == "_call_with_frames_removed":
            return modules
        module = _module_of(frame)
        if module.partition(".")[0] in sys.stdlib_module_names:
            modules.add(module)
        elif not _is_ours(module):
            return modules
    return modules or {INTERPRETER}


def calling_frames() -> Iterator[tuple[str, FrameType]]:
    """Yield the frames on the stack with their top-level packages, nearest first.

    The standard library's are left out, and so are ours and those of go-betweens.
    """
    for frame in every_frame():
        module = _module_of(frame)
        package = module.partition(".")[0]
        if package in (MAIN, "__mp_main__"):
            yield MAIN, frame
            continue
        is_go_between = _is_ours(module) or module in _GO_BETWEENS or package in _GO_BETWEENS
        if package.isidentifier() and package not in sys.stdlib_module_names and not is_go_between:
            yield package, frame


def is_on_stack(package: str) -> bool:
    """Return whether a package's code led to this call, however indirectly."""
    return any(caller == package for caller, _ in calling_frames())


def calling_package() -> str:
    """Return the nearest package on the stack."""
    for package, _ in calling_frames():
        return package
    return MAIN


def calling_module() -> str:
    """Return the full name of that package's module."""
    for _, frame in calling_frames():
        return _module_of(frame)
    return MAIN


def every_frame() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        yield frame
        frame = frame.f_back


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", ""))


def _is_ours(module: str) -> bool:
    """Return whether a module belongs to freeze-ops, or to the copy of its runtime in an ops wheel."""
    return module.partition(".")[0] == "freeze_ops" or module.startswith("_freeze_ops_")
