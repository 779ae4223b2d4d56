"""Precompiled native ops for frozen PyTorch apps.

The names in ``__all__`` are the whole public API, with ``freeze_ops.freezers.cx_freeze.setup``.
This module runs before every frozen app, so it imports as little as it can.
"""

import sys

from . import runtime as _runtime
from .errors import BuildError, FreezeOpsError, OpUnavailableError, PackError, SettingsError

TYPE_CHECKING = False
if TYPE_CHECKING:
    import os
    from pathlib import Path
    from typing import Any

    from .runtime import LoadedOp, Session

__all__ = [
    "BuildError",
    "FreezeOpsError",
    "OpUnavailableError",
    "PackError",
    "SettingsError",
    "available",
    "build_pack",
    "install",
    "load",
    "loaded",
]

# A wheel carries its own copy of the runtime, which may be of another release.
_ASKED_OF_WHEELS = ("load_named", "can_load")


def install(pack: "str | os.PathLike[str] | None" = None) -> None:
    """Answer the libraries' loaders from a pack, and never compile.

    With no argument that is the app's own pack: the bundle's when frozen, else the one that
    ``freeze-ops path pack`` names.
    """
    if pack is None:
        pack = _runtime.bundled_pack() or _build_side().project_pack()
    _runtime.install(pack)


def load(name: str) -> "Any":
    """Return an op's module. Unfrozen and with no pack installed, build it into the cache first."""
    if _runtime.is_started():
        return _runtime.current().load_named(name)
    wheel = _wheel_holding(name)
    if wheel is not None:
        return wheel.load_named(name)
    tracer = _runtime.adapters.tracer()
    if tracer is not None:
        return tracer.load_named(name)
    return _runtime.Session(_build_side().build_on_demand(name)).load_named(name)


def available(name: str) -> bool:
    """Return whether an op can be loaded on this machine, without loading it."""
    if _runtime.is_started():
        return _runtime.current().can_load(name)
    if _runtime.is_frozen():
        return False
    wheel = _wheel_holding(name)
    if wheel is not None:
        return wheel.can_load(name)
    tracer = _runtime.adapters.tracer()
    if tracer is not None:
        return tracer.can_build(name)
    return bool(_build_side().can_build(name))


def loaded() -> "list[LoadedOp]":
    """Return the ops loaded so far. Each has ``name``, ``provider``, ``variant`` and ``file``."""
    ops = []
    for runtime in (*_runtime.imports.other_runtimes(), _runtime):
        session = sys.modules.get(f"{runtime.__name__}.session")
        if session is not None:
            ops += session.LOADED
    return ops


def build_pack(
    ops: "str | list[str] | None" = None,
    *,
    project: "str | os.PathLike[str] | None" = None,
    **settings: object,
) -> "Path":
    """Compile a pack as ``freeze-ops prebuild`` does, and return its folder.

    ``project`` is where to look for pyproject.toml, by default the current folder. Other keywords
    are settings, with ``_`` for ``-``.
    """
    folder: Path = _build_side().prebuild_from_python(project, {"ops": ops, **settings})
    return folder


def _wheel_holding(name: str) -> "Session | None":
    """Return the open pack of the installed ops wheel that has an op, if one does."""
    for wheel_runtime in _runtime.imports.other_runtimes():
        session: Session = wheel_runtime.current()
        wheel_package = sys.modules[wheel_runtime.__name__.partition(".")[0]]
        if not session.holds(name) or not _build_side().may_answer(wheel_package, name):
            continue
        if not all(hasattr(session, method) for method in _ASKED_OF_WHEELS):
            raise PackError(
                f"the ops wheel that has '{name}', in {session.folder}, was made by another release of freeze-ops.\n"
                "Build it again with `freeze-ops wheel`, and install that."
            )
        return session
    return None


def _build_side() -> "Any":
    """Return the api package, which freezers must not see us import."""
    if _runtime.is_frozen():
        raise OpUnavailableError(
            "this app was frozen with no ops, and a frozen app never compiles.\n"
            "Ask the app's author for a new version.",
            advice="Name them in ops under [tool.freeze-ops] and build the app again.",
        )
    with _runtime.NoForks():
        return _runtime.imports.by_name(f"{__name__}.api")
