"""A call to torch's loader, and which of the pack's ops it means.

A name is not an identity. The sources, include folders and flags must match too, apart from where
the app is installed and which machine it is on.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ..pack import digests, flags
from ..pack.model import Input, Signature


@dataclass(frozen=True)
class Call:
    name: str
    sources: tuple[str, ...]
    includes: tuple[str, ...] = ()
    cflags: tuple[str, ...] = ()
    cuda_cflags: tuple[str, ...] = ()
    ldflags: tuple[str, ...] = ()
    with_cuda: bool = False
    is_python_module: bool = True
    is_standalone: bool = False
    build_directory: str = ""
    cuda_home: str = ""
    # What load_inline would have written, by path.
    texts: dict[str, str] = field(default_factory=dict)

    def text_of(self, source: str) -> str:
        return self.texts[source] if source in self.texts else digests.read_source(source)

    def generated_digest(self, source: str) -> str:
        return digests.texts_digest(digests.with_local_headers(Path(source), self.text_of(source)))

    @property
    def library_folders(self) -> tuple[str, ...]:
        """Less the toolkit's, which describe the machine."""
        folders = flags.split_paths(self.ldflags, _LIBRARY_OPTIONS)[1]
        return tuple(folder for folder in folders if not (self.cuda_home and folder.startswith(self.cuda_home)))

    @property
    def all_includes(self) -> tuple[str, ...]:
        return (*self.includes, *flags.split_paths(self.cflags + self.cuda_cflags, _INCLUDE_OPTIONS)[1])


_INCLUDE_OPTIONS = ("-I", "-isystem")
_LIBRARY_OPTIONS = ("-L", "/LIBPATH:")


def import_roots() -> list[str]:
    """The folders that a place is relative to. Frozen, they all become the bundle's."""
    script = getattr(sys.modules.get("__main__"), "__file__", None)
    roots = [entry for entry in sys.path if entry] + ([os.path.dirname(os.path.abspath(script))] if script else [])
    roots += [] if sys.prefix in ("/usr", "/usr/local") else [sys.prefix]
    spellings = (spelling for root in roots for spelling in (os.path.abspath(root), os.path.realpath(root)))
    return sorted(set(spellings), key=len, reverse=True)


def place_of(path: str, root: str) -> str:
    try:
        return Path(os.path.relpath(path, root)).as_posix()
    except ValueError:  # on another drive
        return Path(path).as_posix()


def signature_of(call: Call, describe: Callable[[str, bool], Input]) -> Signature:
    """`describe` gives the Input for a path, and is told whether that is a source."""
    roots = [root for root in (call.cuda_home, *import_roots()) if len(root) > 3]

    def portable(words: Iterable[str]) -> tuple[str, ...]:
        kept = flags.split_paths(words, _INCLUDE_OPTIONS + _LIBRARY_OPTIONS)[0]
        for root in roots:
            kept = [word.replace(root + os.sep, "@/") for word in kept]
        return tuple(kept)

    cflags = flags.without_cpu_flags(call.cflags)
    if flags.asks_for_native(call.cflags):
        cflags = [flag for flag in cflags if flag not in flags.SIMD_DEFINES]
    sources = (describe(source, True) for source in call.sources)
    return Signature(
        sources=tuple(sorted(sources, key=lambda source: (source.place, source.digest))),  # globs have no order
        includes=tuple(describe(folder, False) for folder in call.all_includes),
        cflags=portable(cflags),
        cuda_cflags=portable(flags.without_gpu_flags(call.cuda_cflags)) if call.with_cuda else (),
        ldflags=portable(flags.without_cpu_flags(flags.split_rpaths(call.ldflags)[0])),
        with_cuda=call.with_cuda,
        library_folders=tuple(describe(folder, False) for folder in call.library_folders),
    )


def matches(call: Call, recorded: Signature) -> bool:
    roots = [*import_roots(), *filter(None, [call.cuda_home])]

    def describe(path: str, is_source: bool) -> Input:
        places = {Path(os.path.abspath(path)).as_posix(), *(place_of(path, root) for root in roots)}
        places.add("./" + place_of(path, os.curdir))
        known = recorded.sources if is_source else recorded.includes + recorded.library_folders
        for candidate in sorted(known, key=lambda candidate: (not candidate.place, not candidate.headers)):
            if candidate.place and (candidate.place not in places or path in call.texts):
                continue
            if not is_source:
                found = digests.headers_digest(path, candidate.headers)
            elif not candidate.place:
                found = call.generated_digest(path)
            else:  # a source need not be there, but one that is must be the one that was compiled
                text = call.text_of(path) if candidate.digest else ""
                found = digests.text_digest(text) if text else candidate.digest
            if found == candidate.digest:
                return candidate
        return Input(place="?")

    return signature_of(call, describe) == recorded
