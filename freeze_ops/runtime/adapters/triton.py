"""Triton's host stubs. Kernels still compile on the user's GPU, with the ptxas that Triton ships.

Triton builds `cuda_utils` with a C compiler and, in 3.6 and earlier, one launcher for each kernel signature.
A size that was never traced can change the signature, so the pack has one launcher for them all.
"""

from __future__ import annotations

import functools
import inspect
import os
import re
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from ...errors import OpUnavailableError
from .. import current, scratch

LAUNCHER = "__triton_launcher"
_FLOATS = {"fp16": "h", "bf16": "b", "fp32": "f", "fp64": "d"}


def prepare() -> None:
    """Give Triton a cache where the home folder has no room for one. DeepSpeed keeps a table there too."""
    home = os.environ.get("TRITON_HOME") or os.path.expanduser("~")
    if home == "~" or not scratch.can_create(os.path.join(home, ".triton")):
        os.environ["TRITON_HOME"] = str(scratch.lasting("triton"))
        os.environ.setdefault("TRITON_CACHE_DIR", os.path.join(os.environ["TRITON_HOME"], "cache"))


def patch(driver: Any) -> None:
    if not current().strict and not any(op.provider == "triton" for op in current().manifest.ops):
        return
    intercept(driver, _answering)
    library_dirs = driver.library_dirs

    def library_dirs_if_known() -> Any:
        try:
            return library_dirs()
        except (OSError, AssertionError):  # it runs /sbin/ldconfig, for the sake of a link that we skip
            return []

    driver.library_dirs = library_dirs_if_known


def intercept(driver: Any, wrap: Callable[[Callable[..., Any]], Callable[..., Any]]) -> None:
    for name in ("compile_module_from_src", "compile_module_from_file"):  # 3.6 has the first, 3.8 the second
        if hasattr(driver, name):
            setattr(driver, name, wrap(getattr(driver, name)))


def _answering(compile_module: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(compile_module)
    def answer(*args: Any, **kwargs: Any) -> Any:
        source, name = list(inspect.signature(compile_module).bind(*args, **kwargs).arguments.values())[:2]
        return current().answer(name, lambda: _from_pack(source, name), lambda: compile_module(*args, **kwargs))

    return answer


def _from_pack(source: str, name: str) -> Any:
    session = current()
    if name != LAUNCHER:
        return session.load(session.find(f"triton:{name}"))
    launch = session.load(session.find("triton:any_launcher")).launch
    return SimpleNamespace(launch=functools.partial(launch, *describe_launcher(source)))


def describe_launcher(source: str) -> tuple[int, int, bytes]:
    """Read the launcher that Triton generated, for the arguments of csrc/triton_launcher.c.

    Returns how many launch flags and scratch buffers a call starts with, and a letter for each of the
    kernel's arguments. The source says this in the same way in every release; Triton's Python does not.
    """
    parsed = re.search(r'PyArg_ParseTuple\(args, "iiiKK(p*)([^"]*)"([^{]*)', source)
    passed = re.search(r"void \*params\[\] = \{([^}]*)\}", source)
    if not parsed or not passed:
        raise OpUnavailableError("this Triton's launchers are of an unknown kind.\nUse Triton 3.2 to 3.8.")
    numbers = re.findall(r"&_arg(\d+)", parsed[3])
    leading = len(re.sub(r"[()]", "", parsed[2])) - len(numbers)
    in_kernel = set(re.findall(r"&arg(\d+)", passed[1]))
    kinds = []
    for code in parsed[2][leading:]:
        if code in "()":
            kinds.append(code)
            continue
        number = numbers.pop(0)
        packed = re.search(rf"pack_(\w+)\(_arg{number}\)", source)
        if number not in in_kernel:
            kinds.append("-")
        elif packed:
            kinds.append(_FLOATS[packed[1]])
        elif code == "O":
            kinds.append("t" if re.search(rf"CUtensorMap arg{number}\b", source) else "p")
        else:
            kinds.append(code if code in "fd" else "i")
    # After the scratch buffers come the kernel's metadata, the launch's, and two hooks.
    return len(parsed[1]), leading - 4, "".join(kinds).encode()
