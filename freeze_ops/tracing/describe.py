"""Turning a call to torch's loader into a record that holds in another checkout, and in a bundle."""

from __future__ import annotations

import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from ..installed import site_folders
from ..pack import Input, Replay, check_inside, digests
from ..pack.digests import SOURCE_SUFFIXES
from ..record import GENERATED_PLACEHOLDER, GeneratedFile, NeededFile, PortablePaths, Record, TracedLoad
from ..runtime import Call, import_roots, place_of, signature_of
from ..runtime.callers import calling_frames
from ..runtime.replay.folders import HOME
from .observer import Observer

_SOURCE_LIKE = SOURCE_SUFFIXES + digests.HEADER_SUFFIXES


class Describer:
    """Made while the call is on the stack, which tells whose call it is."""

    def __init__(self, call: Call, project: Path, started: int, observer: Observer) -> None:
        self._call, self._project, self._started = call, project, started
        self._package, self._root = _caller(project)
        self._doings = observer.doings[self._package]
        self._sites = site_folders()
        self._is_installed = any(self._root.is_relative_to(site) for site in self._sites)
        elsewhere = () if self._package == "__main__" or self._root.is_relative_to(project) else (self._root,)
        self._references = PortablePaths(project, Path(call.cuda_home) if call.cuda_home else None, elsewhere)
        self._generated: dict[str, str] = {}
        self._generated_folders: dict[str, str] = {}

    def record(self) -> Record:
        call = self._call
        load = TracedLoad(
            name=call.name,
            package=self._package,
            sources=tuple(self._source(path) for path in call.sources),
            places=tuple(self._input(path, True).place for path in call.sources),
            signature=signature_of(call, self),
            includes=self._includes(),
            cflags=self._flags(call.cflags),
            cuda_cflags=self._flags(call.cuda_cflags) if call.with_cuda else (),
            ldflags=self._flags(call.ldflags),
            is_python_module=call.is_python_module,
            is_standalone=call.is_standalone,
        )
        files = (GeneratedFile(name, tuple(text.split("\n"))) for name, text in sorted(self._generated.items()))
        folders = self._folders()
        answers = (
            replace(a, stdout=self.scrub(a.stdout), stderr=self.scrub(a.stderr))
            for a in list(self._doings.answers.values())
        )
        habits = Replay(self._package, folders, tuple(answers), bool(call.with_cuda and call.cuda_home))
        return Record(
            loads=(replace(load, generated=tuple(files)),),
            files=self._needed_files(folders),
            replays=(habits,) if habits != Replay(self._package) else (),
        )

    def describe_source(self, path: str) -> Input:
        return self._input(path, True)

    def describe_folder(self, path: str) -> Input:
        return self._input(path, False)

    def scrub(self, text: str) -> str:
        """A tool's words, without this machine's folders."""
        for folder in (*self._sites, self._project, Path(sys.prefix), Path.home()):
            text = text.replace(f"{folder}{os.sep}", "") if len(folder.parts) > 2 else text
        return text

    def _is_generated(self, source: str) -> bool:
        """Made by the app as it runs, so that its content identifies it and its path does not."""
        if source in self._call.texts or self._is_scratch(Path(os.path.abspath(source))):
            return True
        return any(map(self._is_fresh, _with_headers(source)))

    def _is_fresh(self, file: Path) -> bool:
        return file.is_file() and file.stat().st_mtime_ns >= self._started

    def _is_scratch(self, path: Path) -> bool:
        """In a temporary or cache folder, and so neither the project's nor a package's."""
        if any(path.is_relative_to(home) for home in (self._project, self._root, *self._sites, Path(sys.prefix))):
            return False
        scratch = (Path(tempfile.gettempdir()), Path.home() / ".cache")
        return path.exists() and not self._is_near(path) and any(map(path.is_relative_to, scratch))

    def _generated_headers(self, folder: str) -> tuple[str, ...]:
        absolute = Path(os.path.abspath(folder))
        is_scratch = self._is_scratch(absolute)
        files = (file for pattern in ("*", "*/*", "*/*/*") for file in absolute.glob(pattern))
        headers = (file for file in files if file.suffix in digests.HEADER_SUFFIXES)
        names = (file.relative_to(absolute).as_posix() for file in headers if is_scratch or self._is_fresh(file))
        return tuple(sorted(filter(_is_plain, names)))

    def _is_near(self, path: Path) -> bool:
        """Outside the project, but probably found from a __file__ inside it."""
        shared = self._project.parent
        general = (Path(tempfile.gettempdir()), Path.home(), Path(shared.anchor))
        return not self._is_installed and shared not in general and path.is_relative_to(shared)

    def _input(self, path: str, is_source: bool) -> Input:
        absolute = Path(os.path.abspath(path))
        if is_source and self._is_generated(path):
            return Input(digest=self._call.generated_digest(path))
        place = self._place(absolute) if os.path.isabs(path) else "./" + place_of(path, os.curdir)
        headers = () if is_source else self._generated_headers(path)
        return Input("" if self._is_scratch(absolute) else place, digests.headers_digest(path, headers), headers)

    def _place(self, path: Path) -> str:
        # In a bundle the caller's __file__ is under the bundle's root, as it is under `_root` here.
        roots = [*self._sites, self._root, *map(Path, filter(None, [self._call.cuda_home]))]
        for root in roots:
            if path.is_relative_to(root):
                return place_of(str(path), str(root))
        if not self._is_installed and (path.is_relative_to(self._project) or self._is_near(path)):
            return place_of(str(path), str(self._root))
        return next(
            (place_of(str(path), root) for root in import_roots() if path.is_relative_to(root)),
            path.as_posix(),
        )

    def _source(self, path: str) -> str:
        if not self._is_generated(path):
            return self._reference(path)
        texts = digests.with_local_headers(Path(path), self._call.text_of(path))
        name = os.path.basename(path)
        texts[name] = texts.pop("")
        return f"{self._keep(os.path.dirname(path), texts)}/{name}"

    def _include(self, path: str) -> list[str]:
        """A copy of the folder's generated headers, and then the folder itself if it will still be there."""
        texts = {name: digests.read_source(Path(path, name)) for name in self._generated_headers(path)}
        copy = [self._keep(path, texts)] if texts else []
        return copy if self._is_scratch(Path(os.path.abspath(path))) else [*copy, self._reference(path)]

    def _includes(self) -> tuple[str, ...]:
        """A generated source is compiled from a copy, and may include files by their path from where it was."""
        call = self._call
        moved = (s for s in call.sources if s not in call.texts and self._is_generated(s))
        origins = (Path(os.path.abspath(source)).parent for source in moved)
        kept = [self._reference(str(folder)) for folder in origins if not self._is_scratch(folder)]
        return tuple(dict.fromkeys([*(folder for path in call.includes for folder in self._include(path)), *kept]))

    def _keep(self, folder: str, texts: dict[str, str]) -> str:
        number = self._generated_folders.setdefault(os.path.abspath(folder), str(len(self._generated_folders)))
        self._generated |= {f"{number}/{name}": text for name, text in texts.items()}
        return f"{GENERATED_PLACEHOLDER}/{number}"

    def _reference(self, path: str) -> str:
        absolute = os.path.abspath(path)
        short = self._references.shorten(absolute)
        short = self._references.shorten(os.path.realpath(path)) if short == absolute else short
        if os.path.isabs(short) and self._is_near(Path(absolute)):
            return "{project}/" + place_of(absolute, str(self._project))
        return short

    def _flags(self, flags: tuple[str, ...]) -> tuple[str, ...]:
        words = []
        for flag in flags:
            if flag[:2] == "-I" and os.path.isabs(flag[2:]):
                words += [f"-I{folder}" for folder in self._include(flag[2:])]
            else:
                words.append(self._references.shorten(flag))
        return tuple(words)

    def _folders(self) -> tuple[str, ...]:
        """Where the package builds, if that is inside itself or in the home folder."""
        call = self._call
        paths = {os.path.abspath(call.build_directory)} if call.build_directory else set()
        paths |= {os.path.abspath(s) for s in call.sources if s not in call.texts and self._is_generated(s)}
        paths |= {folder for folder in self._generated_folders if folder in self._doings.written}
        if self._is_installed:  # what the app's own code writes is the user's, and must not be diverted
            paths |= self._doings.written
        places = set()
        for path in map(Path, paths):
            if path.is_relative_to(self._root) and path != self._root:
                places.add(place_of(str(path), str(self._root)))
            elif path.is_relative_to(Path.home()) and path != Path.home():
                parts = path.relative_to(Path.home()).parts
                # The package's whole folder there, since the names below it may depend on the machine.
                depth = {".cache": 2, ".config": 2, ".local": 3}.get(parts[0], 1 if parts[0][0] == "." else len(parts))
                places.add(HOME + "/".join(parts[: depth if self._is_installed else None]))
        plain = {place for place in places if _is_plain(place)}
        return tuple(sorted(p for p in plain if not any(p.startswith(other + "/") for other in plain)))

    def _needed_files(self, folders: tuple[str, ...]) -> tuple[NeededFile, ...]:
        named = [*self._call.sources]
        for folder in (*self._doings.listed, *self._call.all_includes):
            if self._is_own(Path(folder)) and os.path.isdir(folder):
                named += [os.path.join(folder, name) for name in os.listdir(folder) if name.endswith(_SOURCE_LIKE)]
        read = {path for path in self._doings.read if self._is_installed or path.endswith(_SOURCE_LIKE)}
        # The bundle tells generated sources apart by their text, and that of the headers beside them.
        generated = (source for source in self._call.sources if self._is_generated(source))
        read |= {str(path) for source in generated for path in _with_headers(source)}
        files = []
        for path in sorted({Path(os.path.normpath(path)) for path in (*named, *read)}):
            if self._is_own(path) and path.is_file() and not self._is_fresh(path):
                place = place_of(str(path), str(self._root))
                is_built_here = path.suffix not in _SOURCE_LIKE and place.startswith(tuple(f + "/" for f in folders))
                if _is_plain(place) and not is_built_here:
                    is_read = self._is_installed or str(path) in read
                    files.append(NeededFile(self._reference(str(path)), place, is_read))
        return tuple(files)

    def _is_own(self, path: Path) -> bool:
        if self._is_installed:
            return path.is_relative_to(self._root / self._package)
        return path.is_relative_to(self._root) and not any(path.is_relative_to(site) for site in self._sites)


def _caller(project: Path) -> tuple[str, Path]:
    """The package that is calling the loader, and the folder from which it was imported."""
    for package, frame in calling_frames():
        file = frame.f_globals.get("__file__")
        if package == "deepspeed" or not file:  # a builder of the app's own goes through DeepSpeed
            continue
        path = Path(os.path.abspath(file))
        depth = 0 if package == "__main__" else str(frame.f_globals["__name__"]).count(".")
        return package, path.parents[min(depth + (path.stem == "__init__"), len(path.parents) - 1)]
    return "__main__", project


def _with_headers(source: str) -> list[Path]:
    path = Path(os.path.abspath(source))
    return [
        path.parent / name if name else path for name in digests.with_local_headers(path, digests.read_source(path))
    ]


def _is_plain(place: str) -> bool:
    try:
        check_inside(place)
    except ValueError:
        return False
    return True
