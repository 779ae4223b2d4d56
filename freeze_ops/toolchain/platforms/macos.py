"""macOS, with Apple's clang."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from .base import Platform


class MacOS(Platform):
    compiler_advice = "Run `xcode-select --install`."
    # Apple's clang has no OpenMP threads.
    kernel_flags = ("-O3", "-fno-math-errno", "-fopenmp-simd", "-fvisibility=hidden")
    module_link_flags = ("-shared", "-undefined", "dynamic_lookup")

    def link_command(self, compiler: Sequence[str], objects: Sequence[str], flags: Sequence[str]) -> list[str]:
        return [*compiler, *objects, *flags, "-Wl,-x", "-o", "out.so"]

    def wheel_platform(self, binaries: Sequence[Path]) -> str:
        # A universal2 Python still builds ops for one processor.
        processor = self.machine.replace("aarch64", "arm64")
        return super().wheel_platform(binaries).replace("universal2", processor)
