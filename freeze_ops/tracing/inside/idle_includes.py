"""Taking out of a call's identity the include folders from which the compiler read nothing.

Packages add such folders by what they find on the machine, as with $CONDA_PREFIX/include.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace

from ...pack import flags
from ...record import TracedLoad
from .call_site import CallSite, absolute_path

# How many of a folder's headers are kept, to recognise another folder that would hide them.
_MOST_SUPPLIED = 8


def without_idle_includes(site: CallSite, load: TracedLoad, files_read: Sequence[str]) -> TracedLoad:
    """Return a load whose signature tells the folders that supplied headers from those that did not."""
    sources = set(map(os.path.realpath, site.call.sources))
    headers = sorted(set(map(os.path.realpath, files_read)) - sources)
    supplying = []
    idle_places = set()
    machines_folders = set()
    for path, folder in zip(site.call.all_includes, load.signature.includes, strict=True):
        prefix = os.path.join(os.path.realpath(path), "")
        supplied = [header[len(prefix) :].replace(os.sep, "/") for header in headers if header.startswith(prefix)]
        if supplied or folder.headers:
            supplying.append(replace(folder, supplies=tuple(supplied[:_MOST_SUPPLIED])))
        elif not folder.place or os.path.isabs(folder.place) or site.is_machines(absolute_path(path)):
            machines_folders.update([path, site.portable(path)])
            if folder.place and not os.path.isabs(folder.place):
                idle_places.add(folder.place)
        else:  # it stays in the Recipe, since an edit to a source may come to need it
            idle_places.add(folder.place)

    signature = replace(load.signature, includes=tuple(supplying), idle_includes=tuple(sorted(idle_places)))
    return replace(
        load,
        signature=signature,
        includes=tuple(folder for folder in load.includes if folder not in machines_folders),
        cflags=_without_folders(load.cflags, machines_folders),
        cuda_cflags=_without_folders(load.cuda_cflags, machines_folders),
    )


def _without_folders(words: tuple[str, ...], folders: set[str]) -> tuple[str, ...]:
    kept: list[str] = []
    for word in words:
        option = flags.leading_option(word, flags.INCLUDE_OPTIONS)
        if kept and kept[-1] in flags.INCLUDE_OPTIONS and word in folders:
            kept.pop()
        elif not option or word.removeprefix(option) not in folders:
            kept.append(word)
    return tuple(kept)
