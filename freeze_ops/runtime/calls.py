"""A call to torch's loader, and which of the pack's ops it means.

A name is not an identity. The sources, include folders and flags must match too, apart from where the
app is installed and which machine it is on. So a path is compared as a *place*: where it is relative to
a folder that modules are imported from.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from ..pack import Input, Op, Signature, digests, flags

# What a path is described as when it is none of those that were recorded.
_UNRECORDED = Input(place="?")


@dataclass(frozen=True)
class Call:
    """The arguments of one call to torch's loader."""

    name: str
    sources: tuple[str, ...]
    includes: tuple[str, ...] = ()
    cflags: tuple[str, ...] = ()
    cuda_cflags: tuple[str, ...] = ()
    ldflags: tuple[str, ...] = ()
    with_cuda: bool = False
    is_python_module: bool = True
    is_standalone: bool = False
    # "" where the caller left it to torch.
    build_directory: str = ""
    cuda_home: str = ""
    # What load_inline would have written, by path.
    texts: dict[str, str] = field(default_factory=dict)

    def text_of(self, source: str) -> str:
        """Return a source's text, or "" if it is not on disk."""
        if source in self.texts:
            return self.texts[source]
        return digests.read_source(source)

    def generated_digest(self, source: str) -> str:
        """Return the fingerprint of a generated source and of the headers that it includes from beside it."""
        return digests.texts_digest(digests.with_local_headers(Path(source), self.text_of(source)))

    @property
    def library_folders(self) -> tuple[str, ...]:
        """The call's -L folders, except those of the CUDA toolkit, which describe the machine."""
        _, folders = flags.split_paths(self.ldflags, flags.LIBRARY_OPTIONS)
        if self.cuda_home:
            folders = [folder for folder in folders if not folder.startswith(self.cuda_home)]
        return tuple(folders)

    @property
    def all_includes(self) -> tuple[str, ...]:
        """The call's include folders, with those that it gives as flags."""
        _, in_flags = flags.split_paths(self.cflags + self.cuda_cflags, flags.INCLUDE_OPTIONS)
        return (*self.includes, *in_flags)

    def matches(self, op: Op) -> bool:
        """Return whether a traced op was built from this very call."""
        if op.signature is None or self.is_standalone or op.is_python_module != self.is_python_module:
            return False
        return signature_of(self, _AsRecorded(self, op.signature)) == op.signature


class PathDescriber(Protocol):
    """Says what a call's paths are in a Signature. The tracer decides that, and a bundle recognises it."""

    def describe_source(self, path: str) -> Input: ...

    def describe_folder(self, path: str) -> Input: ...


def signature_of(call: Call, describer: PathDescriber) -> Signature:
    """Build the Signature that identifies this call on any machine."""
    cflags = flags.without_cpu_flags(call.cflags)
    if flags.asks_for_native(call.cflags):
        cflags = [flag for flag in cflags if flag not in flags.SIMD_DEFINES]
    cuda_cflags = flags.without_gpu_flags(call.cuda_cflags) if call.with_cuda else []
    ldflags, _ = flags.split_rpaths(flags.without_cpu_flags(call.ldflags))

    sources = list(map(describer.describe_source, call.sources))
    sources.sort(key=lambda source: (source.place, source.digest))  # a glob gives them in any order
    roots = [call.cuda_home, *import_roots()]
    return Signature(
        sources=tuple(sources),
        includes=tuple(map(describer.describe_folder, call.all_includes)),
        cflags=_portable_flags(cflags, roots),
        cuda_cflags=_portable_flags(cuda_cflags, roots),
        ldflags=_portable_flags(ldflags, roots),
        with_cuda=call.with_cuda,
        library_folders=tuple(map(describer.describe_folder, call.library_folders)),
    )


def import_roots() -> list[str]:
    """Return the folders that a place can be relative to, deepest first. Frozen, they are all the bundle's."""
    roots = list(filter(None, sys.path))
    script = getattr(sys.modules.get("__main__"), "__file__", None)
    if script:
        roots.append(os.path.dirname(os.path.abspath(script)))
    if sys.prefix not in ("/usr", "/usr/local"):
        roots.append(sys.prefix)
    spellings = {*map(os.path.abspath, roots), *map(os.path.realpath, roots)}
    return sorted(spellings, key=len, reverse=True)


def place_of(path: str | Path, root: str | Path) -> str:
    """Return a path relative to a root, with forward slashes."""
    try:
        return Path(os.path.relpath(path, root)).as_posix()
    except ValueError:  # on another drive
        return Path(path).as_posix()


def _portable_flags(words: Iterable[str], roots: list[str]) -> tuple[str, ...]:
    """Return flags without their -I and -L folders, and with @ for the root of any other path."""
    kept, _ = flags.split_paths(words, flags.INCLUDE_OPTIONS + flags.LIBRARY_OPTIONS)
    for root in roots:
        if len(root) > len("C:\\"):
            kept = [word.replace(root + os.sep, "@/") for word in kept]
    return tuple(kept)


class _AsRecorded:
    """Describes each of a call's paths as the recorded Input that it is, if there is one."""

    def __init__(self, call: Call, recorded: Signature) -> None:
        self._call = call
        self._recorded = recorded
        self._roots = import_roots()
        if call.cuda_home:
            self._roots.append(call.cuda_home)

    def describe_source(self, path: str) -> Input:
        for candidate in self._candidates(path, self._recorded.sources):
            if self._has_digest(path, candidate):
                return candidate
        return _UNRECORDED

    def describe_folder(self, path: str) -> Input:
        for candidate in self._candidates(path, self._recorded.includes + self._recorded.library_folders):
            if digests.headers_digest(path, candidate.headers) == candidate.digest:
                return candidate
        return _UNRECORDED

    def _has_digest(self, source: str, candidate: Input) -> bool:
        if not candidate.place:
            return self._call.generated_digest(source) == candidate.digest
        if not candidate.digest:
            return True
        # A source need not be in the bundle, but one that is must be the one that was compiled.
        text = self._call.text_of(source)
        return not text or digests.text_digest(text) == candidate.digest

    def _candidates(self, path: str, recorded: tuple[Input, ...]) -> list[Input]:
        """Return the inputs that are at this path's place or have none, the most particular first."""
        places = {""}
        if path not in self._call.texts:
            places.add(Path(os.path.abspath(path)).as_posix())
            places.add("./" + place_of(path, os.curdir))
            for root in self._roots:
                places.add(place_of(path, root))
        candidates = [candidate for candidate in recorded if candidate.place in places]
        return sorted(candidates, key=lambda candidate: (not candidate.place, not candidate.headers))
