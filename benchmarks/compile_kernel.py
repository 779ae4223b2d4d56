"""The Triton kernel whose launches compile_app.py times."""

from __future__ import annotations

import triton
import triton.language as tl


@triton.jit  # type: ignore[untyped-decorator]
def add_one(source: tl.tensor, target: tl.tensor, size: tl.tensor, BLOCK: tl.constexpr) -> None:
    at = tl.arange(0, BLOCK)
    tl.store(target + at, tl.load(source + at, mask=at < size) + 1, mask=at < size)
