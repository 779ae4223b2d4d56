"""The protocol by which the build side knows a library. docs/architecture.md has a worked example."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from ..installed import Library
from ..pack import Manifest
from ..record import Record, TracedLoad
from .app import App, AppFindings, BundleContents
from .context import Context
from .recipe import OpPlan
from .wants import Want


class Switches(NamedTuple):
    """What a library's own environment variables say about its ops."""

    wanted: tuple[Want, ...] = ()
    refused: tuple[str, ...] = ()


class Integration:
    """All that the build side knows about one library. Override only what the library needs."""

    # What its ops' full names start with. Its adapter has the same name.
    name = ""
    # The installed package that it stands for. A pack is tied to that package's version.
    library: Library | None = None
    # How the names start of the environment variables that change what it builds.
    variables: tuple[str, ...] = ()
    # Whether its ops are parts of one thing, which "NAME:all" asks for whole and plain "all" passes over.
    ops_are_parts = False
    # Ops that the library does without, and gives the same results, on a machine that cannot run them.
    optional_ops: tuple[str, ...] = ()
    # Whether its library has to be installed by name, and does not come with torch.
    is_installed_apart = False

    # Patterns of places in a bundle: what `prune` drops, what it keeps even so, and what it strips.
    unused_files: tuple[str, ...] = ()
    kept_files: tuple[str, ...] = ()
    stripped_files: tuple[str, ...] = ()
    # Patterns of its shared libraries, which no other copy in a bundle may displace.
    own_libraries: tuple[str, ...] = ()
    # Patterns of those that find things from their own path, and so must not be opened through a link.
    unlinked_libraries: tuple[str, ...] = ()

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

    def stated_wants(self, record: Record) -> list[Want]:
        """Return the ops that its own settings and its own part of the record ask for."""
        return []

    def switches(self) -> Switches:
        """Return the ops that the library's own environment variables turn on and off."""
        return Switches()

    def default_wants(self) -> list[Want]:
        """Return the ops for a prebuild that was asked for nothing at all."""
        return []

    # Freezing an app. Each method is called for every integration before the next method is.

    def scan(self, app: App, findings: AppFindings) -> None:
        """Add to `findings` what the app's code shows about its use of the library."""

    def late_libraries(self, app: App) -> dict[str, Path]:
        """Return, by place, the shared libraries that the library opens as it runs. Any app that has it gets them."""
        return {}

    def check_app(self, app: App) -> None:
        """Raise BuildError if the app's release of the library cannot be patched."""

    def implied_wants(self, app: App, findings: AppFindings) -> list[Want]:
        """Return the ops that the app's code implies."""
        return []

    def add_to_bundle(self, app: App, manifest: Manifest, contents: BundleContents) -> None:
        """Add to `contents` what the library needs in a bundle, and a freezer would not find."""
