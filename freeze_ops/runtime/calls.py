"""A call to torch's loader, and which of the pack's ops it means.

A name is not an identity. The sources, include folders and flags must match too, apart from where
the app is installed and which machine it is on.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Sequence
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

    def generated_digest(self, path: str, is_source: bool) -> str:
        if is_source:
            return digests.texts_digest(digests.with_local_headers(Path(path), self.text_of(path)))
        return digests.texts_digest(digests.headers_in(Path(path)))

    @property
    def all_includes(self) -> tuple[str, ...]:
        return (*self.includes, *flags.split_paths(self.cflags + self.cuda_cflags, _INCLUDE_OPTIONS)[1])


_INCLUDE_OPTIONS = ("-I", "-isystem")


def import_roots() -> list[str]:
    """The folders that a place is relative to. Frozen, they all become the bundle's."""
    script = getattr(sys.modules.get("__main__"), "__file__", None)
    roots = [entry for entry in sys.path if entry] + ([os.path.dirname(os.path.abspath(script))] if script else [])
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
        kept = flags.split_paths(words, (*_INCLUDE_OPTIONS, "-L", "/LIBPATH:"))[0]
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
    )


def matches(call: Call, recorded: Signature) -> bool:
    roots = [*import_roots(), *filter(None, [call.cuda_home])]

    def describe(path: str, is_source: bool) -> Input:
        known: Sequence[Input] = recorded.sources if is_source else recorded.includes
        places = {Path(os.path.abspath(path)).as_posix(), *(place_of(path, root) for root in roots)}
        places.add("./" + place_of(path, os.curdir))
        for candidate in known:
            if candidate.place in places and path not in call.texts:
                # A source need not be there, but one that is must be the one that was compiled.
                text = call.text_of(path) if is_source and candidate.digest else ""
                if not text or digests.text_digest(text) == candidate.digest:
                    return candidate
        if any(not candidate.place for candidate in known):
            return Input(digest=call.generated_digest(path, is_source))
        return Input(place="?")

    return signature_of(call, describe) == recorded
