"""Turning a call to torch's loader into a record that holds in another checkout, and in a bundle."""

from __future__ import annotations

import json
import os
import re
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...pack import Answer, Replay, digests, flags
from ...record import GENERATED, GENERATED_PLACEHOLDER, Evidence, GeneratedFile, TracedLoad
from .call_site import CallSite, absolute_path, scrub
from .idle_includes import without_idle_includes
from .own_inputs import with_kept_texts
from .surroundings import build_files, build_folders, needed_files


def describe_call(site: CallSite, files_compiled: Sequence[str] = ()) -> Evidence:
    """Return the record of one call, with what its package did beforehand. Raise ValueError if it cannot have one.

    It is enough to build the op from. To identify the call it also needs what the compiler then read.
    """
    call = site.call
    if files_compiled:
        generated = [name for name in files_compiled if name.startswith(f"{GENERATED}/")]
        site.generated_names_read = {name.split("/", 2)[-1] for name in generated}
    recipe = _RecipeWriter(site)
    load = TracedLoad(
        name=call.name,
        package=site.package,
        sources=tuple(map(recipe.source, call.sources)),
        places=tuple(site.describe_source(source).place for source in call.sources),
        signature=site.signature(),
        includes=recipe.includes(),
        cflags=recipe.flags(call.cflags),
        cuda_cflags=recipe.flags(call.cuda_cflags) if call.with_cuda else (),
        ldflags=recipe.flags(call.ldflags),
        is_python_module=call.is_python_module,
        is_standalone=call.is_standalone,
        import_root=_portable_import_root(site),
    )
    load = replace(load, generated=recipe.generated_files())
    kept: list[Path] = []
    if files_compiled:
        load, kept = with_kept_texts(site, without_idle_includes(site, load, files_compiled), files_compiled)

    folders = build_folders(site, set(recipe.copied_folders), kept)
    finds_toolkit = bool(call.with_cuda and call.cuda_home)
    replay = Replay(site.package, folders, _answers(site), finds_toolkit, build_files(site, set(recipe.copied_folders)))
    replays = () if replay == Replay(site.package) else (replay,)
    return Evidence(loads=(load,), files=needed_files(site, folders, kept), replays=replays)


def _portable_import_root(site: CallSite) -> str:
    root = site.portable(site.import_root)
    return "" if os.path.isabs(root) else root


def whole_answer(asked: Answer, answer_file: str, project: Path) -> Answer | None:
    """Return what a build tool said, without this machine's folders or temporary names."""
    try:
        answer = replace(asked, **json.loads(Path(answer_file).read_bytes())) if answer_file else asked
    except (OSError, ValueError):  # the tool is still running, or was killed
        return None
    temporary_name = re.compile(re.escape(tempfile.gettempdir() + os.sep) + r"[^\s:'\"]*")
    stdout, stderr = (temporary_name.sub("*", scrub(text, project)) for text in (answer.stdout, answer.stderr))
    return replace(answer, stdout=stdout, stderr=stderr)


def _answers(site: CallSite) -> tuple[Answer, ...]:
    answers = [whole_answer(asked, file, site.project) for asked, file in list(site.activity.answers)]
    return tuple(filter(None, answers))


def machine_folder_in(load: TracedLoad, project: Path) -> str:
    """Return a folder of this machine that is part of a load's identity, in a flag or in generated text, or ""."""
    texts = [*load.signature.cflags, *load.signature.cuda_cflags, *load.signature.ldflags]
    for lines in (*(file.lines for file in load.generated), *(text.lines for text in load.texts)):
        texts += [line for line in lines if "#" in line or '"' in line]
    for folder in (project, Path.home(), tempfile.gettempdir()):
        if f"{folder}{os.sep}" in "\n".join(texts):
            return f"{folder}{os.sep}"
    return ""


class _RecipeWriter:
    """Writes a call's paths as the record does, keeping a copy of each generated file that it comes across."""

    def __init__(self, site: CallSite) -> None:
        self._site = site
        self._texts: dict[str, str] = {}
        # The copies from each folder go into a numbered folder under {generated}.
        self.copied_folders: dict[str, int] = {}

    def source(self, path: str) -> str:
        if not self._site.is_generated(path):
            return self._site.portable(path)
        folder, name = os.path.split(path)
        texts = digests.with_local_headers(Path(path), self._site.call.text_of(path))
        texts[name] = texts.pop("")
        return f"{self._keep_copies(folder, texts)}/{name}"

    def includes(self) -> tuple[str, ...]:
        folders = []
        for folder in self._site.call.includes:
            folders += self._include(folder)
        # A generated source is compiled from a copy, and may include files by their path from where it was.
        for source in self._site.generated_files():
            origin = absolute_path(source).parent
            if not self._site.is_scratch(origin):
                folders.append(self._site.portable(origin))
        return tuple(dict.fromkeys(folders))

    def flags(self, given: tuple[str, ...]) -> tuple[str, ...]:
        words = []
        for flag in flags.with_values_attached(given, flags.INCLUDE_OPTIONS):
            option = flags.leading_option(flag, flags.INCLUDE_OPTIONS)
            if option and os.path.isabs(flag.removeprefix(option)):
                words += [option + folder for folder in self._include(flag.removeprefix(option))]
            else:
                words.append(self._site.paths.shorten(flag))
        return tuple(words)

    def generated_files(self) -> tuple[GeneratedFile, ...]:
        return tuple(GeneratedFile(path, tuple(text.split("\n"))) for path, text in sorted(self._texts.items()))

    def _include(self, folder: str) -> list[str]:
        """Return a copy of the folder's generated headers, and then the folder itself if it will still be there."""
        folders = []
        texts = {name: digests.read_source(Path(folder, name)) for name in self._site.generated_headers(folder)}
        if texts:
            folders.append(self._keep_copies(folder, texts))
        if not self._site.is_scratch(absolute_path(folder)):
            folders.append(self._site.portable(folder))
        return folders

    def _keep_copies(self, folder: str, texts: dict[str, str]) -> str:
        number = self.copied_folders.setdefault(os.path.abspath(folder), len(self.copied_folders))
        for name, text in texts.items():
            self._texts[f"{number}/{name}"] = text
        return f"{GENERATED_PLACEHOLDER}/{number}"
