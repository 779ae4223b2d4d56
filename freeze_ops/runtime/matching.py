"""Which of the pack's traced ops a call to torch's loader means, and if none, what differs."""

from __future__ import annotations

import functools
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ..pack import Input, Op, Signature, digests
from .calls import Call, import_roots, place_of


class Candidates:
    """The ops that were traced under one name, indexed so that a call is compared only with the likely ones."""

    def __init__(self, ops: Sequence[Op]) -> None:
        self.ops = ops
        self.has_generated = False
        self._index: dict[object, list[Op]] = {}
        for op in ops:
            assert op.signature is not None
            # A generated source, if it has one, since those sort first.
            first = op.signature.sources[0] if op.signature.sources else Input()
            self.has_generated |= not first.place
            self._index.setdefault((op.signature.flags, first.place or first.digest), []).append(op)

    def having(self, flags: object, sources: Iterable[str]) -> list[Op]:
        """Return the ops with these flags whose first source has one of these places or digests."""
        found: list[Op] = []
        for source in sorted(sources):
            found += self._index.get((flags, source), ())
        return found


class Matcher:
    """Compares one call with recorded ones. What it learns about the call's files is kept for the next."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self._flags = call.signature_of_flags()
        self._roots = import_roots()
        self._places_of = functools.cache(self._find_places)
        self._generated_digest = functools.cache(call.generated_digest)
        self._text_of = functools.cache(call.text_of)
        self._digests_at = functools.cache(self._find_digests)
        self._headers_digest = functools.cache(digests.headers_digest)

    def find(self, candidates: Candidates) -> Op | None:
        """Return the op that was built from this very call."""
        sources = {""}
        for path in self._call.sources:
            sources |= self._places_of(path)
            if candidates.has_generated:
                sources.add(self._generated_digest(path))
        matching = []
        for op in candidates.having(self._flags.flags, sources):
            if not any(self._differences(op)):
                matching.append(op)
        return max(matching, key=self._closeness, default=None)

    def explain(self, candidates: Sequence[Op]) -> list[str]:
        """Return how the call differs from the nearest recorded one."""
        return min((list(self._differences(op)) for op in candidates), key=lambda lines: len("".join(lines)))

    def _differences(self, op: Op) -> Iterator[str]:
        call, recorded = self._call, op.signature
        assert recorded is not None
        for argument, was, now in (
            ("is_python_module", op.is_python_module, call.is_python_module),
            ("is_standalone", False, call.is_standalone),
            ("with_cuda", recorded.with_cuda, call.with_cuda),
        ):
            if was != now:
                yield f"recorded with {argument}={was}, called with {argument}={now}"
        for recorded_flags, called_flags in zip(recorded.flags, self._flags.flags, strict=True):
            if recorded_flags != called_flags:
                yield _flag_difference(recorded_flags, called_flags)
        yield from self._text_differences(recorded)
        yield from self._source_differences(recorded.sources)
        yield from self._include_differences(recorded)
        if not self._are_folders(call.library_folders, recorded.library_folders):
            yield _path_difference("library folders", recorded.library_folders, call.library_folders)

    # Sources.

    def _source_differences(self, recorded: tuple[Input, ...]) -> Iterator[str]:
        unmatched = sorted(recorded, key=lambda source: not source.place)
        unrecorded = []
        for path in self._call.sources:  # a glob gives them in any order
            match = next((source for source in unmatched if self._is_source(path, source)), None)
            if match is None:
                unrecorded.append(path)
            else:
                unmatched.remove(match)
        if not unmatched and not unrecorded:
            return
        if len(unmatched) == len(unrecorded) == 1 and self._is_at(unrecorded[0], unmatched[0]):
            yield f"the text of {os.path.basename(unrecorded[0])} is not the text that was recorded"
        else:
            yield _path_difference("sources", unmatched, unrecorded)

    def _is_source(self, path: str, source: Input) -> bool:
        if not source.place:
            return self._generated_digest(path) == source.digest
        if not self._is_at(path, source):
            return False
        # A source need not be in the bundle, but one that is must be the one that was compiled.
        text = self._text_of(path)
        return not source.digest or not text or digests.text_digest(text) == source.digest

    # Headers.

    def _text_differences(self, recorded: Signature) -> Iterator[str]:
        for text in recorded.texts:
            if text.digest not in self._digests_at(text.place):
                yield f"the text of {text.place} is not the text that was recorded"
        for header in recorded.headers:
            found = self._digests_at(header.place)
            if found and header.digest not in found:
                yield f"the text of {header.place} is not the text that was compiled"

    def _find_digests(self, place: str) -> set[str]:
        """Return the digest of each file that a place could mean."""
        roots = list(self._roots)
        if not all(map(os.path.isabs, self._call.sources)):
            roots.append(os.curdir)
        paths = {os.path.normpath(os.path.join(root, place)) for root in roots}
        present = [path for path in paths if os.path.isfile(path) and not digests.is_stand_in(path)]
        return {digests.text_digest(digests.read_source(path)) for path in present}

    # Folders.

    def _include_differences(self, recorded: Signature) -> Iterator[str]:
        """The folders that supplied headers must be there, in order. Any other must be unable to supply one."""
        awaited = list(recorded.includes)
        for path in self._call.all_includes:
            if awaited and self._is_folder(path, awaited[0]):
                awaited.pop(0)
            elif awaited and awaited[0].headers and self._is_at(path, awaited[0]) and os.path.isdir(path):
                yield f"the text of {' or '.join(awaited.pop(0).headers)} in {path} is not the text that was recorded"
            elif not self._is_idle(path, recorded, awaited):
                yield _path_difference("include folders", recorded.includes, self._call.all_includes)
                return
        if awaited:
            yield _path_difference("include folders", recorded.includes, self._call.all_includes)

    def _is_idle(self, path: str, recorded: Signature, later_folders: list[Input]) -> bool:
        """Return whether an include folder can be passed over."""
        if self._places_of(path) & set(recorded.idle_includes):
            return True
        if any(self._is_folder(path, folder) for folder in recorded.includes):  # it is given twice
            return True
        # Another of the app's folders may hold other headers, though the bundle would not show them.
        if not os.path.isabs(path) or any(map(Path(path).is_relative_to, self._roots)):
            return False
        # So it is this machine's, as $CONDA_PREFIX/include is, and only matters if it hides a header.
        return not any(Path(path, name).exists() for folder in later_folders for name in folder.supplies)

    def _are_folders(self, paths: Sequence[str], folders: Sequence[Input]) -> bool:
        return len(paths) == len(folders) and all(map(self._is_folder, paths, folders))

    def _is_folder(self, path: str, folder: Input) -> bool:
        return self._is_at(path, folder) and self._headers_digest(path, folder.headers) == folder.digest

    def _closeness(self, op: Op) -> tuple[int, int]:
        """Rank ops that all match: first by the folders that they account for, then by those that they lack."""
        assert op.signature is not None
        places: set[str] = set()
        for path in self._call.all_includes:
            places |= self._places_of(path)
        idle = set(op.signature.idle_includes)
        return len(op.signature.includes) + len(idle & places), -len(idle - places)

    # Places.

    def _is_at(self, path: str, recorded: Input) -> bool:
        """Return whether a path is at an input's place. One that the app generates can be anywhere."""
        return not recorded.place or recorded.place in self._places_of(path)

    def _find_places(self, path: str) -> set[str]:
        if path in self._call.texts:
            return set()
        places = {Path(os.path.abspath(path)).as_posix(), "./" + place_of(path, os.curdir)}
        for root in filter(None, [*self._roots, self._call.cuda_home]):
            places.add(place_of(path, root))
        return places


def _flag_difference(recorded: Sequence[str], called: Sequence[str]) -> str:
    only_recorded = " ".join((Counter(recorded) - Counter(called)).elements())
    only_called = " ".join((Counter(called) - Counter(recorded)).elements())
    if only_recorded and only_called:
        return f"recorded with {only_recorded}, called with {only_called}"
    if only_recorded:
        return f"recorded with {only_recorded}, called without"
    if only_called:
        return f"recorded without {only_called}, called with it"
    return f"recorded with {' '.join(recorded)}, called with {' '.join(called)}"  # the order can matter


def _path_difference(kind: str, recorded: Sequence[Input], called: Sequence[str]) -> str:
    places = ", ".join(each.place or "generated text" for each in recorded)
    return f"{kind}: recorded with {places or 'none'}, called with {', '.join(called) or 'none'}"
