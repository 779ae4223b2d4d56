"""What an adapter is, and what it can ask of the tracer."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from ..calls import Call


class Tracer(Protocol):
    """Builds and records what a process asks for under `freeze-ops trace`."""

    def load_op(self, full_name: str, accelerator: str | None = None) -> Any:
        """Build, record and return an op that an integration offers, given as "provider:name"."""

    def load_named(self, name: str) -> Any:
        """Build, record and return the op of a call to `freeze_ops.load`."""

    def can_build(self, name: str) -> bool:
        """Return whether `load_named` would find an op."""

    def load_call(self, call: Call, jit: Callable[[], Any]) -> Any:
        """Build, record and return what a call to torch's loader asks for. `jit` is torch's own way."""

    def note(self, **fields: Any) -> None:
        """Add these fields to the record."""


class Adapter:
    """The run-time patch for one library. Its module ends with `ADAPTER = ...`, and has a line in ADAPTERS.

    The first two methods are called just before the library is imported. They use `imports.after` to patch
    its modules as those arrive.
    """

    # The library's name in messages.
    title = ""

    def answer_from_pack(self) -> None:
        """Make the library's loader ask `current()` for its ops."""
        raise NotImplementedError

    def trace(self, tracer: Tracer) -> None:
        """Make the library's loader ask the tracer for its ops."""
        raise NotImplementedError

    def imported_version(self) -> str:
        """Return the library's version, which its ops must have been built for. "" if it is not in use."""
        return ""

    def chosen_accelerator(self) -> str | None:
        """Return the accelerator that the library will ask for its ops with, if it has chosen one."""
        return None

    def pack_changed(self) -> None:
        """Bring up to date whatever the library has been told about the pack."""

    def launcher_for(self, module: str, arguments: Sequence[str]) -> Callable[[str], None] | None:
        """Return what to run for `python -u -m MODULE ARGUMENTS`, if that is the library's own launcher.

        What is returned is given the file name of the app's script.
        """
        return None
