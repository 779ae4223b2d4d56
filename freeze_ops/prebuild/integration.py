"""The protocol by which a build knows a library's ops. docs/architecture.md has a worked example."""

from __future__ import annotations

from typing import NamedTuple

from ..installed import Library
from ..record import Evidence, TracedLoad
from .context import Context
from .recipe import OpPlan
from .wants import Want


class Switches(NamedTuple):
    """What a library's own environment variables say about its ops."""

    wanted: tuple[Want, ...] = ()
    refused: tuple[str, ...] = ()


class Integration:
    """What building a pack must know about one library. Override only what the library needs."""

    # What its ops' full names start with. Its adapter has the same name.
    name = ""
    # The installed package that it stands for. A pack is tied to that package's version.
    library: Library | None = None
    # The package that its adapter patches, if that is another.
    patched_library: Library | None = None
    # How the names start of the environment variables that change what it builds.
    variables: tuple[str, ...] = ()
    # Whether its ops are parts of one thing, which "NAME:all" asks for whole and plain "all" passes over.
    ops_are_parts = False
    # Ops that the library does without, and gives the same results, on a machine that cannot run them.
    optional_ops: tuple[str, ...] = ()
    # Whether its library has to be installed by name, and does not come with torch.
    is_installed_apart = False

    def __init__(self, context: Context) -> None:
        self.context = context

    # Its ops.

    def op_names(self) -> list[str]:
        """Return the ops that it offers."""
        return []

    def plan_op(self, name: str) -> OpPlan:
        """Return the Recipes and Targets of one of those. Raise Unbuildable if this machine cannot build it."""
        raise NotImplementedError

    def plan_load(self, load: TracedLoad) -> OpPlan | None:
        """Return the op for a recorded call, if the call was to this library's loader."""
        return None

    def archive_entries(self) -> dict[str, bytes]:
        """Return what its adapter needs of `context.generated`, for the pack's archive."""
        return {}

    # Which ops are wanted.

    def stated_wants(self, evidence: Evidence) -> list[Want]:
        """Return the ops that its own settings and its own part of the record ask for."""
        return []

    def switches(self) -> Switches:
        """Return the ops that the library's own environment variables turn on and off."""
        return Switches()

    def default_wants(self) -> list[Want]:
        """Return the ops for a prebuild that was asked for nothing at all."""
        return []
