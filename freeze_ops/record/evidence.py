"""What a run used. docs/reference/formats.md describes the fields; their names and defaults are the format."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from ..pack import Failure, Replay, Signature, check_inside, check_name, digests
from .models import Model
from .usage import Usage, is_module_name


@dataclass(frozen=True)
class GeneratedFile:
    """A source or header that the app wrote as it ran. It is kept as lines, which read well in a diff."""

    path: str
    lines: tuple[str, ...]

    def __post_init__(self) -> None:
        check_inside(self.path)


@dataclass(frozen=True)
class KeptText:
    """What a source or header on disk held at the time of a call, where the app wrote that file or read it."""

    path: str
    place: str
    lines: tuple[str, ...]


@dataclass(frozen=True)
class Quote:
    """A file that git ignores, whose text a load's own texts hold. Those have `mark` in its place."""

    path: str
    digest: str

    @property
    def mark(self) -> str:
        return f"{{the text with the digest {self.digest}}}"


@dataclass(frozen=True)
class Unit:
    """How one source of a package's own build is compiled."""

    # "c", "c++" or "nvcc".
    compiler: str
    flags: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.compiler not in ("c", "c++", "nvcc"):
            raise ValueError(f"{self.compiler[:40]!r} is not a kind of compiler")


@dataclass(frozen=True)
class TracedLoad:
    """One call to torch's loader, or one library that a package built by itself and loaded.

    Paths start with a placeholder such as {project}; see portable_paths.py.
    """

    name: str
    # The top-level package that made the call.
    package: str
    sources: tuple[str, ...]
    # For each source, its place in the signature.
    places: tuple[str, ...]
    signature: Signature
    includes: tuple[str, ...] = ()
    cflags: tuple[str, ...] = ()
    cuda_cflags: tuple[str, ...] = ()
    ldflags: tuple[str, ...] = ()
    generated: tuple[GeneratedFile, ...] = ()
    is_python_module: bool = True
    is_standalone: bool = False
    failure: Failure | None = None
    # The folder that the calling package was imported from.
    import_root: str = ""
    texts: tuple[KeptText, ...] = ()
    # The places of the call's files that the app wrote.
    rewritten: tuple[str, ...] = ()
    # Where it has texts, every header of its own that the compiler read, and each folder on the way to one.
    headers: tuple[str, ...] = ()
    quotes: tuple[Quote, ...] = ()
    # In a package's own build, one for each source. `cflags` then has only those of their flags that choose a CPU.
    units: tuple[Unit, ...] = ()

    def __post_init__(self) -> None:
        check_name(self.name)
        signed_places = {source.place for source in self.signature.sources}
        if len(self.places) != len(self.sources) or not signed_places <= set(self.places):
            raise ValueError(f"the sources and places of {self.name} do not correspond")
        if len(self.units) not in (0, len(self.sources)):
            raise ValueError(f"the sources and units of {self.name} do not correspond")

    @property
    def identity(self) -> tuple[str, str, bool, bool, str]:
        """A value that is equal for two calls exactly when a bundle would give them the same binary."""
        return self.name, repr(self.signature), self.is_python_module, self.is_standalone, repr(self.texts)

    def with_texts_changed(self, change: Callable[[str], str]) -> TracedLoad:
        """Return the load with a change made to the text of each generated and each kept file."""

        def changed(lines: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(change("\n".join(lines)).split("\n"))

        generated = tuple(replace(file, lines=changed(file.lines)) for file in self.generated)
        texts = tuple(replace(text, lines=changed(text.lines)) for text in self.texts)
        return replace(self, generated=generated, texts=texts)

    def with_quotes_filled(self, texts_by_digest: Mapping[str, str]) -> TracedLoad:
        """Return the load with these texts in the place of their marks. Its `quotes` are those that are left."""

        def filled(text: str) -> str:
            for quote in self.quotes:
                text = text.replace(quote.mark, texts_by_digest.get(quote.digest, quote.mark))
            return text

        load = self.with_texts_changed(filled)
        every_text = repr((load.generated, load.texts))
        return replace(load, quotes=tuple(quote for quote in self.quotes if quote.mark in every_text))


@dataclass(frozen=True)
class NeededFile:
    """A file that a package looks at before it calls the loader, and where a bundle must have it."""

    source: str
    place: str
    # Otherwise only its name matters.
    is_read: bool = False

    def __post_init__(self) -> None:
        check_inside(self.place)


@dataclass(frozen=True)
class Dependencies:
    """What of the project decides what a declared run uses. Paths are relative to the project."""

    # Files whose content counts.
    files: tuple[str, ...] = ()
    # Paths that the run looked for, so that it counts whether they exist.
    looked_for: tuple[str, ...] = ()
    # Folders whose list of names counts. The project's own is ".".
    listed: tuple[str, ...] = ()
    # Modules that the run tried to import, and that were not there.
    missing_modules: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for path in (*self.files, *self.looked_for, *self.listed):
            if path != ".":
                check_inside(path)
        for name in self.missing_modules:
            if not is_module_name(name):
                raise ValueError(f"{name[:200]!r} is not a module name")


@dataclass(frozen=True)
class Evidence:
    """All that one or more runs used."""

    # Ops that were asked for by name, as the `ops` setting takes them.
    ops: tuple[str, ...] = ()
    loads: tuple[TracedLoad, ...] = ()
    files: tuple[NeededFile, ...] = ()
    replays: tuple[Replay, ...] = field(default=(), metadata={"key": "habits"})
    uses_triton: bool = False
    uses_torch_compile: bool = False
    # The names of its entries in the archive beside the record.
    archive: tuple[str, ...] = ()
    depends_on: Dependencies = field(default=Dependencies())
    used: Usage = field(default=Usage())
    models: tuple[Model, ...] = ()

    @property
    def has_archive(self) -> bool:
        """Whether the runs generated what is kept in an archive beside the record."""
        return self.uses_triton or self.uses_torch_compile

    def loads_to_build(self) -> list[TracedLoad]:
        """Return the distinct loads, less the texts of files that no run wrote. Those are compiled as they are now."""
        rewritten: set[str] = set()
        known_texts = {}
        for load in self.loads:
            rewritten.update(load.rewritten)
            for text in load.texts:
                known_texts[digests.text_digest("\n".join(text.lines))] = "\n".join(text.lines)
        loads = {}
        for load in self.loads:
            settled = replace(load, texts=tuple(text for text in load.texts if text.place in rewritten))
            settled = settled.with_quotes_filled(known_texts)
            loads[settled.identity] = settled
        return list(loads.values())

    def summary(self) -> list[str]:
        """Return the names of the ops and compilers that were used, and how much else was."""
        names = list(self.ops)
        for load in self.loads:
            names.append(f"{load.name} (failed)" if load.failure else load.name)
        if self.uses_triton:
            names.append("Triton")
        if self.uses_torch_compile:
            names.append("torch.compile")
        names += [model.name for model in self.models]
        used = self.used
        files = len(used.read) + len(used.tested) + len(used.listed)
        return [
            *names,
            f"{len(used.modules)} modules",
            f"{files} files and folders",
            f"{len(used.libraries)} libraries",
        ]
