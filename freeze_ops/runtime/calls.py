"""A call to torch's loader, and the Signature that identifies it.

A name is not an identity. The sources, include folders and flags must match too, apart from where the
app is installed and which machine it is on. So a path is compared as a *place*: where it is relative to
a folder that modules are imported from. matching.py does the comparing.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ..pack import Signature, digests, flags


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
    # The three lists of flags, each as the text that torch would put into a shell command.
    shell_lines: tuple[str, ...] = ()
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

    def signature_of_flags(self) -> Signature:
        """Build the part of the call's Signature that its flags give, which is the same on any machine."""
        cflags = flags.without_cpu_flags(self.cflags)
        if flags.asks_for_native(self.cflags):
            cflags = [flag for flag in cflags if flag not in flags.SIMD_DEFINES]
        cuda_cflags = flags.without_gpu_flags(self.cuda_cflags) if self.with_cuda else []
        ldflags, _ = flags.split_rpaths(flags.without_cpu_flags(self.ldflags))
        roots = [self.cuda_home, *import_roots()]
        return Signature(
            cflags=_portable_flags(cflags, roots),
            cuda_cflags=_portable_flags(cuda_cflags, roots),
            ldflags=_portable_flags(ldflags, roots),
            with_cuda=self.with_cuda,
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
