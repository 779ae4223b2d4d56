"""Reading the launcher that Triton generated for a kernel, to tell csrc/triton_launcher.c how to act like it.

The generated C says this in the same way in every release; Triton's Python does not.
"""

from __future__ import annotations

import functools
import operator
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from ....errors import OpUnavailableError

# The grid, the stream and the function come first. Then "p" for each launch flag, and the other codes.
_PARSING = re.compile(r'PyArg_ParseTuple\(args, "iiiKK(?P<flags>p*)(?P<codes>[^"]*)"(?P<targets>[^{]*)')
_KERNEL_PARAMETERS = re.compile(r"void \*params\[\] = \{([^}]*)\}")
_PACKED_FLOATS = {"fp16": "h", "bf16": "b", "fp32": "f", "fp64": "d"}
# After the scratch buffers come the kernel's metadata, the launch's, and two hooks.
_METADATA_AND_HOOKS = 4
# A CudaLauncher's attributes, in the order of its launcher's arguments. Earlier releases have only the first.
_FLAGS = ("launch_cooperative_grid", "launch_pdl")
_SCRATCH_SIZES = ("global_scratch_size", "profile_scratch_size")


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
        raise OpUnavailableError("this Triton's launchers are of an unknown kind.\nUse Triton 3.2 to 3.9.")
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


def skip_python_step(launcher_class: Any) -> None:
    """Have a CudaLauncher call our launcher directly, where its own `__call__` would only add constants.

    A frozen app's Python is a shared library, which is slower than one that is linked in, and this makes up for it.
    """
    real_init, real_call = launcher_class.__init__, launcher_class.__call__

    @functools.wraps(real_init)
    def init(launcher: Any, *args: Any, **kwargs: Any) -> None:
        real_init(launcher, *args, **kwargs)
        launcher._freeze_ops_call = _direct_call(launcher) or functools.partial(real_call, launcher)

    launcher_class.__init__ = init
    launcher_class.__call__ = property(operator.attrgetter("_freeze_ops_call"))


def _direct_call(launcher: Any) -> Callable[..., None] | None:
    launch = launcher.launch
    module = getattr(getattr(launch, "func", None), "__self__", None)
    if not hasattr(module, "launch_with"):  # it is Triton's own, or wrapped for tensor descriptors
        return None
    shape = LauncherShape(*launch.args)
    flags = [getattr(launcher, name) for name in _FLAGS[: shape.launch_flags]]
    if any(getattr(launcher, name) for name in _SCRATCH_SIZES[: shape.scratch_buffers]):
        return None
    assert module is not None
    return functools.partial(module.launch_with, (*flags, *[None] * shape.scratch_buffers), *shape)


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
