"""Telling packages that the toolchain is there.

A package that finds no ninja gives up before the loader, where we could answer it or log the miss.
"""

from __future__ import annotations

import os
from typing import Any

from ... import callers, current
from ...replay import stand_in_tool


def claim_ninja_and_compiler(module: Any) -> None:
    """Patch the functions with which packages ask torch whether it could compile."""
    torchs_is_available = module.is_ninja_available
    torchs_verify = module.verify_ninja_availability
    torchs_compiler_check = module.check_compiler_ok_for_platform

    def is_ninja_available() -> Any:
        return _can_do_without_ninja(module) or torchs_is_available()

    def verify_ninja_availability() -> None:
        if not _can_do_without_ninja(module):
            torchs_verify()

    def check_compiler_ok_for_platform(compiler: str) -> Any:
        # The version that is asked for next is among the recorded answers; which file `c++` is cannot be.
        return current().strict or torchs_compiler_check(compiler)

    module.is_ninja_available = is_ninja_available
    module.verify_ninja_availability = verify_ninja_availability
    module.check_compiler_ok_for_platform = check_compiler_ok_for_platform


def _can_do_without_ninja(module: Any) -> bool:
    if callers.is_called_from(module):  # torch itself, about to compile
        return False
    session = current()
    package = callers.calling_package()
    if package in callers.LOADS_FOR_OTHERS:  # its report on the machine should tell the truth
        return session.strict and callers.loading_for_the_app.get()
    return session.strict or session.replay_for(package) is not None


def claim_cuda_toolkit(module: Any) -> None:
    """Make `CUDA_HOME` look set, but only to the packages that found it set while tracing."""
    if not any(replay.finds_toolkit for replay in current().manifest.replays):
        return

    class ModuleWithToolkit(type(module)):  # type: ignore[misc]
        @property
        def CUDA_HOME(self) -> Any:
            real = vars(module)["CUDA_HOME"]
            replay = current().replay_for(callers.calling_package())
            if real or replay is None or not replay.finds_toolkit:
                return real
            return os.path.dirname(os.path.dirname(stand_in_tool("nvcc")))

        @CUDA_HOME.setter
        def CUDA_HOME(self, value: Any) -> None:
            vars(module)["CUDA_HOME"] = value

    module.__class__ = ModuleWithToolkit
