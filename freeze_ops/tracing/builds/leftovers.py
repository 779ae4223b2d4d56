"""Finding the binaries that a run loaded and an earlier run may have built, which hides that build from a trace."""

from __future__ import annotations

import os
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from ...cache import cache_folder
from ...installed import Owner
from ...pack import digests
from ...runtime import replay
from ..events import CommandRan, Events, Mapped, OpenedBinary, Read, Tested
from ..layout import Layout
from ..used_libraries import is_in_a_cache, is_jit_product

# A larger file beside a cached binary is something else that the package keeps, such as a model.
_MOST_STAMP_BYTES = 64_000
_MOST_HIDDEN = 5000


class Leftovers(NamedTuple):
    # Those in a cache, which no bundle could hold; and those among the code, which may well have been built by hand.
    cached: set[Path]
    in_place: set[Path]

    def attempts(self) -> list[set[Path]]:
        """Return the sets of them to do a run without, until one of those runs succeeds."""
        attempts = [self.cached | self.in_place, self.cached] if self.in_place else [self.cached]
        return list(filter(None, attempts))

    def files_to_hide(self, binaries: set[Path]) -> set[Path]:
        """Return these binaries with their objects, and in a cache with the rest of what their builds left."""
        hidden = set(binaries)
        for binary in binaries:
            if binary in self.in_place:
                hidden.update(binary.parent.glob("*.o"), binary.parent.glob("*/*.o"))
                continue
            hidden.update(path for path in binary.parent.iterdir() if _is_stamp(path, binary))
            for path in _own_folder_of(binary).rglob("*"):
                if path.is_file() and replay.is_build_file(path.name) and len(hidden) < _MOST_HIDDEN:
                    hidden.add(path)
        return hidden


def find_leftovers(layout: Layout, events: Events, built: Collection[str]) -> Leftovers:
    """`built` are the binaries that this run compiled."""
    loaded = events.paths(Mapped, OpenedBinary) - set(map(Path, built))
    loaded.update(path for path in layout.module_files if path.suffix == ".so")
    ours = cache_folder().resolve()
    loaded = {path for path in loaded if path.is_file() and not path.resolve().is_relative_to(ours)}
    loaded = {path for path in loaded if layout.owners.of(path).owner not in (Owner.INPUT, Owner.OUTPUT)}
    of_adapters = {Path(event.path) for event in events[OpenedBinary] if not event.package}

    cached = set()
    for path in loaded - of_adapters:
        if is_in_a_cache(path, layout) or is_jit_product(path) or path.parent.name == "__pycache__":
            cached.add(path)
    # A package that builds in place first looks whether it must, or leaves that to make.
    looked_at = events.paths(Read, Tested)
    runs_make = any('"make"' in ran.facts or '"ninja"' in ran.facts for ran in events[CommandRan])
    in_place = set()
    for path in loaded - cached:
        is_among_code = layout.owners.of(path).owner in (Owner.APP, Owner.DISTRIBUTION)
        is_suspect = is_among_code and (runs_make or path in looked_at) and _has_sources_nearby(path)
        if is_suspect and not layout.owners.contents.listers_of(path):
            in_place.add(path)
    return Leftovers(cached, in_place)


def _has_sources_nearby(binary: Path) -> bool:
    near = [*binary.parent.glob("*"), *binary.parent.glob("*/*"), *binary.parent.parent.glob("*")]
    near += [path for name in ("src", "csrc") for path in binary.parent.parent.glob(f"{name}/*")]
    return any(path.name.endswith((*digests.SOURCE_SUFFIXES, ".pyx")) for path in near)


def _own_folder_of(binary: Path) -> Path:
    """Return the folder that a cached binary's package keeps, as far as its path tells."""
    tops = [Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"), Path.home() / ".local/share", Path.home()]
    for top in tops:
        if top in binary.parent.parents and binary.parent.name != "__pycache__":
            own = top / binary.relative_to(top).parts[0]
            return own if top != Path.home() or own.name.startswith(".") else binary.parent
    return binary if binary.parent in (*tops, Path("/tmp")) else binary.parent


def _is_stamp(path: Path, binary: Path) -> bool:
    is_shared_folder = _own_folder_of(binary) == binary
    if not path.is_file() or path.suffix == ".pyc" or (is_shared_folder and not path.name.startswith(binary.stem)):
        return False
    return path.stat().st_size < _MOST_STAMP_BYTES
