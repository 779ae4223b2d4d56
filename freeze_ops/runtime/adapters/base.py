"""What an adapter is, and what it can ask of the tracer."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from ...pack import Archive
    from ..calls import Call


class Tracer(Protocol):
    """Builds and records what a process asks for under `freeze-ops trace`."""

    # The levels in the `cpu` setting.
    cpu_levels: Sequence[str]
    # The adapters that cannot patch the installed release of their library.
    adapters_off: Sequence[str]
    # False in a run that is only to be compared with a bundle's.
    is_recording: bool

    @property
    def earlier(self) -> Archive:
        """What earlier traces kept."""

    def keep(self, name: str, content: bytes) -> None:
        """Add an entry to the archive beside the record."""

    def keep_file(self, name: str, path: str) -> None:
        """Do the same with what a file holds when the run has ended, if it is there."""

    def warn(self, message: str) -> None:
        """Tell the user, once, of something that will not work as well in a bundle."""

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
    # What it patches or calls of the library's private names, as installed/names.py reads them. On a release that is
    # newer than we have run, a build checks these, and turns the adapter off unless all are there.
    private_names: tuple[str, ...] = ()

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

    def prepare_to_load(self) -> None:
        """Do whatever the library would before one of its ops is opened."""

    def worker_for(self, script: str, arguments: Sequence[str]) -> Callable[[], None] | None:
        """Return what to run for `python SCRIPT ARGUMENTS`, if that is how the library starts a worker."""
        return None

    def launcher_for(self, module: str, arguments: Sequence[str]) -> Callable[[str], None] | None:
        """Return what to run for `python -u -m MODULE ARGUMENTS`, if that is the library's own launcher.

        What is returned is given the file name of the app's script.
        """
        return None
