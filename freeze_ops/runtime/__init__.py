"""The run side: standard library only, and relative imports only, so that a wheel can carry a copy.

Starting only puts a finder on ``sys.meta_path``. The manifest is read, and everything else here
is imported, when a library that we patch is.
"""

from __future__ import annotations

import os
import sys

from . import imports

TYPE_CHECKING = False  # see freeze_ops/__init__.py
if TYPE_CHECKING:
    from collections.abc import Iterable
    from types import ModuleType

    from .session import Session

_folder: str | None = None
_bundled: str | None = None
_strict = True
_session: Session | None = None


def start(folder: str, packages: Iterable[str] = (), *, strict: bool = True) -> None:
    """Answer the loaders from a pack. `packages` are those whose habits the manifest records."""
    global _folder, _strict, _session
    first = _folder is None
    _folder, _strict, _session = folder, strict, None
    if first:
        imports.after("deepspeed.ops.op_builder.builder", _patch_deepspeed_builders)
        imports.after("deepspeed.git_version_info", _patch_deepspeed_report)
        imports.after("deepspeed.utils.numa", _patch_deepspeed_numa)
        imports.after("torch.utils.cpp_extension", _patch_torch)
        imports.after("triton.backends.nvidia.driver", _patch_triton)
        imports.after("torch._inductor.compile_fx", _patch_inductor)
        imports.before("torch._dynamo", _prepare_inductor)
        imports.before("torch._inductor", _prepare_inductor)
        imports.before("triton", _prepare_triton)
        imports.before("deepspeed", _prepare_triton)
    for package in packages:
        imports.before(package, _indulge_habits)


def start_frozen(folder: str, script: str, packages: Iterable[str] = (), *, compiled: bool = False) -> None:
    """What a freezer runs before the entry script, whose file name is `script`.

    `compiled` says that the script is machine code, so that no interpreter hook sees it start.
    """
    global _bundled
    from . import children

    _bundled = folder
    start(folder, packages)
    children.divert(script, compiled)


def install(pack: str | os.PathLike[str]) -> None:
    """Like `start`, but a bad pack is an error now and leaves the present one in place."""
    global _session
    from .session import Session

    session = Session(os.path.abspath(pack))
    start(str(session.folder), [habits.package for habits in session.manifest.habits])
    _session = session
    if "deepspeed.git_version_info" in sys.modules:
        _patch_deepspeed_report(sys.modules["deepspeed.git_version_info"])


def current() -> Session:
    global _session
    if _session is None:
        from .session import Session

        assert _folder is not None, "the runtime has not been started"
        _session = Session(_folder, strict=_strict)
    return _session


def is_started() -> bool:
    return _folder is not None


def bundled_pack() -> str | None:
    return _bundled


def is_frozen() -> bool:
    # Nuitka does not set sys.frozen; it gives each module that it compiles a __compiled__.
    return _bundled is not None or bool(getattr(sys, "frozen", False)) or "__compiled__" in globals()


def _patch_deepspeed_builders(module: ModuleType) -> None:
    from .adapters import deepspeed

    deepspeed.patch_builders(module)


def _patch_deepspeed_report(module: ModuleType) -> None:
    from .adapters import deepspeed

    deepspeed.patch_report(module)


def _patch_deepspeed_numa(module: ModuleType) -> None:
    from .adapters import deepspeed

    deepspeed.patch_numa(module)


def _patch_torch(module: ModuleType) -> None:
    from .adapters import torch

    torch.patch(module)


def _patch_triton(module: ModuleType) -> None:
    from .adapters import triton

    triton.patch(module)


def _prepare_triton() -> None:
    from .adapters import triton

    triton.prepare()


def _patch_inductor(module: ModuleType) -> None:
    from .adapters import inductor

    inductor.patch(module)


def _prepare_inductor() -> None:
    from .adapters import inductor

    inductor.prepare()


def _indulge_habits() -> None:
    from .habits import folders, tools

    folders.redirect()
    tools.replay()
