"""From the runs of a compiler that led to a library, to the op that stands for it."""

from __future__ import annotations

import os
import re
import time
from dataclasses import replace
from pathlib import Path

from ...pack import Input, Signature, digests, flags
from ...record import GENERATED_PLACEHOLDER, GeneratedFile, KeptText, TracedLoad, Unit
from ...runtime import replay
from ...toolchain import instruction_flags
from ..inside.call_site import scrub
from ..system_calls.compilers import MOST_STEPS, MOST_TEXT_BYTES
from .arguments import PATH_OPTIONS, Source
from .paths import BuildPaths
from .seen import STDIN, Inexpressible, Makers, SeenStep, text_of

_STDIN_NAMES = {"c": "stdin.c", "c++": "stdin.cpp", "nvcc": "stdin.cu"}
_CUDA_LIBRARY = re.compile(r"-l(cuda|cudart(_static)?|cublas(Lt)?|nvrtc|curand|cufft|cusparse|cusolver)")
_TIME_MACRO = re.compile(r"\b__(DATE|TIME|TIMESTAMP)__\b")
_SECONDS_IN_A_DAY = 86400


class RecipeWriter:
    """Makes the TracedLoad for one library. It raises Inexpressible where there can be none."""

    def __init__(self, paths: BuildPaths, project: Path, makers: Makers) -> None:
        self._paths = paths
        self._project = project
        self._makers = makers
        # The runs of a compiler that the library comes from.
        self.steps: list[SeenStep] = []
        # Whether its code holds the time at which it is compiled.
        self.has_time_macro = False
        self._texts: dict[str, str] = {}
        # The copies from each folder go into a numbered folder under {generated}.
        self._copied_folders: dict[tuple[str, str], int] = {}
        self._kept: dict[str, KeptText] = {}
        self._headers: set[str] = set()

    def load_of(self, link: SeenStep, name: str, package: str, *, is_python_module: bool) -> TracedLoad:
        compiled = self._compiled_for(link)
        sources, units = [], []
        for step, source in compiled:
            sources.append(self._source(step, source))
            units.append(Unit(source.compiler, self._compile_flags(step, source)))
        ldflags = self._link_flags(link)
        on_disk = [source.path for step, source in compiled if not self._is_generated(step, source.path)]
        places = [self._paths.place_of(source.path) if source.path in on_disk else "" for _, source in compiled]
        with_cuda = any(unit.compiler == "nvcc" for unit in units) or any(map(_CUDA_LIBRARY.fullmatch, ldflags))
        every_flag = [flag for unit in units for flag in unit.flags]
        self._check_is_same_everywhere(" ".join([*every_flag, *ldflags]), "its flags hold")

        placed = list(filter(self._paths.place_of, [*on_disk, *sorted(self._headers)]))
        load = TracedLoad(
            name=name,
            package=package,
            sources=tuple(sources),
            places=tuple(places),
            signature=Signature(sources=tuple(map(Input, sorted(set(filter(None, places))))), with_cuda=with_cuda),
            cflags=_flags_that_choose_cpu(units),
            ldflags=ldflags,
            generated=tuple(GeneratedFile(path, _lines_of(self._texts[path])) for path in sorted(self._texts)),
            is_python_module=is_python_module,
            import_root=self._paths.portable.shorten(str(self._paths.root_of(placed[0]))) if placed else "",
            texts=tuple(self._kept.values()),
            rewritten=tuple(text.place for text in self._kept.values()),
            headers=tuple(map(self._paths.portable.shorten, sorted(self._headers))) if self._kept else (),
            units=tuple(units),
        )
        return replace(load, signature=replace(load.signature, build=_digest_of(load)))

    def _compiled_for(self, link: SeenStep) -> list[tuple[SeenStep, Source]]:
        """Return each source of a library in order, with the step that compiled it."""
        self.steps = [link]
        compiled = []
        for each in link.invocation.inputs:
            if isinstance(each, Source):
                compiled.append((link, each))
                continue
            step = self._makers.of_input(link, each)
            if step is None and link.command.step_count <= MOST_STEPS:
                raise Inexpressible(f"it links {os.path.basename(each)}, which this run did not compile")
            if step is not None:
                self.steps.append(step)
                compiled.append((step, _source_of_object(step, link.read[each].digest)))
        if len(link.invocation.inputs) > MOST_STEPS or link.command.step_count > MOST_STEPS:
            raise Inexpressible(f"it has more than {MOST_STEPS} objects")
        for step in self.steps:
            if step.invocation.obstacle:
                raise Inexpressible(step.invocation.obstacle)
        if not compiled:
            raise Inexpressible("it compiles no source")
        return compiled

    def _is_generated(self, step: SeenStep, path: str) -> bool:
        if path == STDIN and path not in step.read:
            raise Inexpressible("another program hands the compiler its code")
        return path in step.read and self._paths.is_generated(path, step.read[path])

    def _source(self, step: SeenStep, source: Source) -> str:
        for path, state in step.read.items():
            text = digests.read_source(state.copy) if path == source.path or state.is_new else ""
            self.has_time_macro |= "__" in text and bool(_TIME_MACRO.search(digests.without_comments(text)))
        headers = [path for path in _headers_of(step) if self._is_generated(step, path)]
        self._headers.update(set(_headers_of(step)) - set(headers))
        if self._is_generated(step, source.path):
            name = _STDIN_NAMES[source.compiler] if source.path == STDIN else os.path.basename(source.path)
            if self._paths.has_random_name(source.path):
                name = "source" + os.path.splitext(name)[1]
            return f"{self._copy(step, os.path.dirname(source.path), {name: source.path})}/{name}"
        for header in filter(self._paths.place_of, headers):
            # The source finds it beside itself, whatever else is searched.
            lines = _lines_of(self._recordable_text(step, header))
            self._kept[header] = KeptText(self._paths.portable.shorten(header), self._paths.place_of(header), lines)
        return self._paths.portable.shorten(source.path)

    def _copy(self, step: SeenStep, folder: str, also: dict[str, str]) -> str:
        """Keep these files, and the generated headers under a folder. Return where they will be, or "" for none."""
        files = dict(also)
        for path in _headers_of(step):
            if folder and path.startswith(folder + os.sep) and self._is_generated(step, path):
                files[os.path.relpath(path, folder)] = path
        if not files:
            return ""
        texts = {name: self._recordable_text(step, path) for name, path in files.items()}
        number = self._copied_folders.setdefault((folder, digests.texts_digest(texts)), len(self._copied_folders))
        self._texts |= {f"{number}/{name}": text for name, text in texts.items()}
        if sum(map(len, self._texts.values())) > MOST_TEXT_BYTES:
            raise Inexpressible(f"it generates more than {MOST_TEXT_BYTES >> 20} MiB of code")
        return f"{GENERATED_PLACEHOLDER}/{number}"

    def _recordable_text(self, step: SeenStep, path: str) -> str:
        """Return generated code with no path of this machine, other than in an #include, as a placeholder."""
        text = replay.wording.with_included_paths_changed(text_of(path, step.read[path]), self._included_path)
        self._check_is_same_everywhere(digests.without_comments(text), f"the code of {os.path.basename(path)} holds")
        return digests.with_comments_changed(text, self._scrubbed)

    def _included_path(self, path: str) -> str:
        return os.path.basename(path) if self._paths.is_scratch(path) else self._paths.portable.shorten(path)

    def _scrubbed(self, comment: str) -> str:
        comment = scrub(comment, self._project) if os.sep in comment else comment
        folder = self._paths.machine_folder_in(comment) if os.sep in comment else ""
        return re.sub(rf"{re.escape(folder)}([^\s/\"*]+/)*", "", comment) if folder else comment

    def _check_is_same_everywhere(self, text: str, holder: str) -> None:
        folder = self._paths.machine_folder_in(text) or "".join(re.findall(r"-D\S*(\{(?:project|packages)\})", text))
        if folder:
            raise Inexpressible(f"{holder} a path under {folder}, which will be another wherever the app is installed")
        seconds = [int(number) for number in re.findall(r"(?<![\w.])(\d{10})(?:\d{3}|\d{9})?(?!\d)", text)]
        has_clock = any(0 <= time.time() - each < _SECONDS_IN_A_DAY for each in seconds)
        if has_clock or time.strftime("%Y-%m-%d") in text or re.search(time.strftime("%b +%-d [\\d:]+ %Y"), text):
            raise Inexpressible(f"{holder} the time, and so no later build will be the same")

    def _compile_flags(self, step: SeenStep, source: Source) -> tuple[str, ...]:
        given = step.invocation.compile_flags
        if source.compiler == "nvcc":
            given = [*flags.without_gpu_flags(given), *(["-march=native"] if flags.asks_for_native(given) else [])]
        words = []
        is_generated = self._is_generated(step, source.path)
        if is_generated and source.path != STDIN and not self._paths.is_scratch(source.path):
            words.append("-I" + self._paths.portable.shorten(os.path.dirname(source.path)))  # it has moved from there
        for flag in given:
            words += self._portable(step, flag)
        if source.compiler == "c++" and not source.path.endswith(digests.SOURCE_SUFFIXES):
            words += ["-x", "c++"]
        return tuple(words)

    def _link_flags(self, link: SeenStep) -> tuple[str, ...]:
        for path, state in link.read.items():
            is_library = not state.is_text and state.digest and path not in link.invocation.inputs
            if is_library and self._paths.is_generated(path, state):
                raise Inexpressible(f"it links {os.path.basename(path)}, which the package made too")
        words = []
        without_rpaths, rpaths = flags.split_rpaths(link.invocation.link_flags)
        for flag in (*without_rpaths, *(f"-L{folder}" for folder in filter(self._paths.place_of, rpaths))):
            is_soname = flag.startswith("-Wl,-soname")  # which may be as random as the file's name
            words += [] if is_soname else self._portable(link, flag)
        return tuple(words)

    def _portable(self, step: SeenStep, flag: str) -> list[str]:
        option = flags.leading_option(flag, PATH_OPTIONS)
        path = flag.removeprefix(option)
        if not option or not os.path.isabs(path):
            return [self._paths.portable.shorten(flag)]
        if option in ("-include", "-imacros") and self._is_generated(step, path):
            name = os.path.basename(path)
            return [option, f"{self._copy(step, os.path.dirname(path), {name: path})}/{name}"]
        folders = []
        if option not in ("-L", "-B") and (self._paths.is_scratch(path) or not self._kept):
            folders.append(self._copy(step, path, {}))
        if not self._paths.is_scratch(path) and not self._paths.is_given_to_every_op(path):
            folders.append(self._paths.portable.shorten(path))
        return [option + folder for folder in folders if folder]


def _headers_of(step: SeenStep) -> list[str]:
    named = {each.path if isinstance(each, Source) else each for each in step.invocation.inputs}
    headers = []
    for path, state in step.read.items():
        is_code = state.is_text or not state.digest  # an installed file is not looked into
        if is_code and path not in named and path != STDIN and not path.endswith((".rsp", ".a")):
            headers.append(path)
    return headers


def _source_of_object(step: SeenStep, digest: str) -> Source:
    """A compiler that is given several sources names each object after its own."""
    stems = [Path(path).stem for path, state in step.made.items() if state.digest == digest]
    sources = step.invocation.sources
    if not sources:
        raise Inexpressible(step.invocation.obstacle or "one of its objects is made from others")
    return next((source for source in sources if Path(source.path).stem in stems), sources[0])


def _flags_that_choose_cpu(units: list[Unit]) -> tuple[str, ...]:
    chosen = []
    for unit in units:
        chosen += instruction_flags(unit.flags)
    return tuple(dict.fromkeys(chosen))


def _lines_of(text: str) -> tuple[str, ...]:
    return tuple(text.split("\n"))


def _digest_of(load: TracedLoad) -> str:
    bare = load.with_texts_changed(digests.without_comments)
    return digests.text_digest(repr((bare.name, bare.sources, bare.units, bare.ldflags, bare.generated, bare.texts)))
