"""A folder that `build` puts bundles in. It replaces what a build wrote there, and never anything else."""

from __future__ import annotations

import filecmp
import itertools
import json
import os
import shutil
from pathlib import Path

from ..files import file_states, paths_under, remove_files, remove_tree, write_atomically
from ..reporter import Reporter


class Dist:
    def __init__(self, folder: Path, reporter: Reporter) -> None:
        self.folder = folder
        self._reporter = reporter

    def put(self, new: Path) -> None:
        """Move a bundle here, which is a folder or a single file, in the place of the one of its name."""
        target = self.folder / new.name
        self.folder.mkdir(parents=True, exist_ok=True)
        self.remove(new.name)
        self._set_aside_what_is_in_the_way(new, target)

        if target.is_dir():
            if any(target.iterdir()):
                self._reporter.note(f"{target} also holds {_some_names_in(target)}, which no build wrote. That stays.")
            moves = {child: target / child.name for child in new.iterdir()}
        else:
            moves = {new: target}
        names = paths_under(new).keys()
        empty = [Path(parent) for parent, *children in os.walk(new) if not any(children)]
        for source, destination in moves.items():
            shutil.move(source, destination)
        remove_tree(new)
        states = {name: state for name, state in file_states(target).items() if name in names}
        states |= {f"{folder.relative_to(new).as_posix()}/": "" for folder in empty}
        write_atomically(self._list_of(new.name), json.dumps(states).encode())

    def remove(self, name: str) -> None:
        """Delete the files that a build put here under a name, other than those that have changed since."""
        try:
            written = dict(json.loads(self._list_of(name).read_bytes()))
        except (OSError, ValueError, TypeError):
            return
        top = self.folder / name
        unchanged = [file for file, state in file_states(top).items() if written.get(file) == state]
        empty_folders = [place for place in written if place.endswith("/")]
        remove_files(top, [*unchanged, *empty_folders], self.folder)
        self._list_of(name).unlink()

    def _list_of(self, name: str) -> Path:
        """Return the file that lists what a build wrote. It lies beside the bundle, and so does not ship."""
        return self.folder / f".freeze-ops-{name}.json"

    def _set_aside_what_is_in_the_way(self, new: Path, target: Path) -> None:
        """Clear the names that the new bundle has. Whatever stayed under those would change what was proven."""
        same = [file for file in paths_under(target) if _is_same(target / file, new / file)]  # so nothing is lost
        remove_files(target, same, self.folder)
        in_the_way = [target]
        if new.is_dir() and target.is_dir():
            in_the_way = [target / child.name for child in new.iterdir()]
        in_the_way = list(filter(os.path.lexists, in_the_way))
        if not in_the_way:
            return
        names = (self.folder / f"{new.name}.kept-{number}" for number in itertools.count(1))
        kept = next(itertools.filterfalse(os.path.lexists, names))
        kept.mkdir()
        for path in in_the_way:
            shutil.move(path, kept / path.name)
        self._reporter.warn(
            f"{target} held files that `build` did not write, or that have changed. They are in {kept}."
        )


def _is_same(one: Path, other: Path) -> bool:
    if one.is_symlink() or other.is_symlink():
        return one.is_symlink() and other.is_symlink() and one.readlink() == other.readlink()
    return one.is_file() and other.is_file() and filecmp.cmp(one, other, shallow=False)


def _some_names_in(folder: Path) -> str:
    names = sorted(os.listdir(folder))
    return ", ".join(names[:5]) + (" and more" if len(names) > 5 else "")
