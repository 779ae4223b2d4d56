"""Reading the launcher that Triton generated for a kernel, to tell csrc/triton_launcher.c how to act like it.

The generated C says this in the same way in every release; Triton's Python does not.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from ....errors import OpUnavailableError

# The grid, the stream and the function come first. Then "p" for each launch flag, and the other codes.
_PARSING = re.compile(r'PyArg_ParseTuple\(args, "iiiKK(?P<flags>p*)(?P<codes>[^"]*)"(?P<targets>[^{]*)')
_KERNEL_PARAMETERS = re.compile(r"void \*params\[\] = \{([^}]*)\}")
_PACKED_FLOATS = {"fp16": "h", "bf16": "b", "fp32": "f", "fp64": "d"}
# After the scratch buffers come the kernel's metadata, the launch's, and two hooks.
_METADATA_AND_HOOKS = 4


class LauncherShape(NamedTuple):
    launch_flags: int
    scratch_buffers: int
    # A letter for each of the kernel's arguments, with brackets around a tuple's.
    argument_kinds: bytes


def describe_launcher(source: str) -> LauncherShape:
    """Return the arguments that a generated launcher takes."""
    parsing = _PARSING.search(source)
    parameters = _KERNEL_PARAMETERS.search(source)
    if not parsing or not parameters:
        raise OpUnavailableError("this Triton's launchers are of an unknown kind.\nUse Triton 3.2 to 3.8.")
    numbers = re.findall(r"&_arg(\d+)", parsing["targets"])
    passed_to_kernel = set(re.findall(r"&arg(\d+)", parameters[1]))
    codes_before_arguments = len(re.sub(r"[()]", "", parsing["codes"])) - len(numbers)

    kinds = []
    for code in parsing["codes"][codes_before_arguments:]:
        if code in "()":
            kinds.append(code)
            continue
        number = numbers.pop(0)
        if number in passed_to_kernel:
            kinds.append(_kind_of_argument(source, number, code))
        else:
            kinds.append("-")  # a constexpr
    return LauncherShape(len(parsing["flags"]), codes_before_arguments - _METADATA_AND_HOOKS, "".join(kinds).encode())


def _kind_of_argument(source: str, number: str, code: str) -> str:
    """Return t for a tensor map, p for a pointer, i for an integer, or the letter of a float type."""
    packed = re.search(rf"pack_(\w+)\(_arg{number}\)", source)
    if packed:
        return _PACKED_FLOATS[packed[1]]
    if code in "fd":
        return code
    if code != "O":
        return "i"
    if re.search(rf"CUtensorMap arg{number}\b", source):
        return "t"
    return "p"
