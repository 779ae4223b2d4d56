"""Reading the command line of gcc, clang or nvcc."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ...pack import digests

# Options whose value is a path, which may also be attached to them.
PATH_OPTIONS = ("-I", "-isystem", "-iquote", "-idirafter", "-include", "-imacros", "-L", "-B")
_WITH_VALUE = {
    *PATH_OPTIONS,
    *("-o", "-x", "-D", "-U", "-l", "-MF", "-MT", "-MQ", "-T", "-z", "-u", "--param", "-target", "-mllvm", "-isysroot"),
    *("-Xlinker", "-Xassembler", "-Xpreprocessor", "-Xclang", "-Xcompiler", "-Xptxas", "-Xcudafe", "-Xfatbin"),
    *("--compiler-options", "--ptxas-options", "--linker-options", "-arch", "-code", "-gencode", "--generate-code"),
    *("--gpu-architecture", "--gpu-code", "-ccbin", "--compiler-bindir", "--dependency-output", "-std", "--std"),
    *("-cudart", "--cudart", "-t", "--threads", "-maxrregcount", "--default-stream", "-diag-suppress", "--output-file"),
}
# What these do, the build of an op does in its own way.
_OF_NO_EFFECT = re.compile(
    r"-(c|-?shared|v|pipe|M[MDPFTQ]+|-?generate-dependencies.*|-dependency-output|ccbin|-compiler-bindir"
    r"|fdiagnostics-color.*|fcolor-diagnostics)(=.*)?"
)
_FOR_LINKER = re.compile(
    r"-(l.*|L.*|Wl,.*|Xlinker|-linker-options|static-.*|rdynamic|z|u|s"
    r"|fuse-ld=.*|no\w+libs?|nostart\w+)"
)
_FOR_COMPILER = re.compile(r"-([IDU].*|i\w+.*|W.*|-?std.*|-param.*)")
_MAKES_NO_CODE = {"-E", "-S", "-M", "-MM", "-fsyntax-only", "-ptx", "--ptx", "-cubin", "--cubin", "-fatbin", "--fatbin"}
_INEXPRESSIBLE = {
    r"(-Wl,(.*,)?)?(-T|--?script|--?version-script|--dynamic-list).*": "it has a linker script",
    r"-(dc|dlink|rdc|-device-c|-device-link|-relocatable-device-code)(=true)?": "it has relocatable device code",
    r"-fprofile-use.*|-fplugin.*|-specs.*|-Wl,(.*,)?(-b|--format).*": "it has the option {}",
}
_LINKED_SUFFIXES = re.compile(r".*\.(a|so(\.\d+)*)")


class Source(NamedTuple):
    path: str
    # That of a Unit.
    compiler: str


@dataclass
class Invocation:
    """What one run of a compiler was told to do. Its paths are full ones."""

    is_nvcc: bool
    # "objects", "library", "program", or "" for anything else.
    makes: str = "program"
    # Its sources and its objects, in order.
    inputs: list[Source | str] = field(default_factory=list)
    compile_flags: list[str] = field(default_factory=list)
    link_flags: list[str] = field(default_factory=list)
    # Why an op cannot be built so, or "".
    obstacle: str = ""

    @property
    def sources(self) -> list[Source]:
        return [each for each in self.inputs if isinstance(each, Source)]


def read_arguments(words: list[str], folder: str, response_files: Mapping[str, str]) -> Invocation:
    program = os.path.basename(words[0])
    invocation = Invocation(is_nvcc="nvcc" in program)
    arguments = list(_expanded(words[1:], folder, response_files))
    if not {"-shared", "--shared"}.isdisjoint(arguments):
        invocation.makes = "library"
    if not {"-c", "--compile"}.isdisjoint(arguments):
        invocation.makes = "objects"
    if not _MAKES_NO_CODE.isdisjoint(arguments):
        invocation.makes = ""

    language = ""
    for option, *value in _options_in(arguments):
        for pattern, obstacle in _INEXPRESSIBLE.items():
            if any(re.fullmatch(pattern, word) for word in (option, *value[: option == "-Xlinker"])):
                invocation.obstacle = obstacle.format(option)
        if option == "-x":
            language = "".join(value).removeprefix("none")
            invocation.compile_flags += [option, *value] if invocation.is_nvcc else []
        elif option == "-" or not option.startswith("-"):
            _add_file(invocation, option if option == "-" else _full(folder, option), program, language)
        elif option in PATH_OPTIONS:
            _add_option(invocation, [option + _full(folder, "".join(value))])
        elif option not in ("-o", "--output-file") and not _OF_NO_EFFECT.fullmatch(option):
            _add_option(invocation, [option, *value])
    if invocation.is_nvcc:
        invocation.link_flags += _cuda_runtime_flags(arguments)
    return invocation


def _expanded(words: list[str], folder: str, response_files: Mapping[str, str]) -> Iterator[str]:
    for word in words:
        text = response_files.get(_full(folder, word[1:])) if word.startswith("@") else None
        yield from [word] if text is None else shlex.split(text)


def _options_in(arguments: list[str]) -> Iterator[list[str]]:
    """Yield each word, with its value if it is an option that has one."""
    remaining = iter(arguments)
    for word in remaining:
        attached = [option for option in ("-x", "-o", *PATH_OPTIONS) if word.startswith(option)]
        if word in _WITH_VALUE:
            yield [word, next(remaining, "")]
        elif attached:
            yield [attached[0], word.removeprefix(attached[0]).removeprefix("=")]
        else:
            yield [word]


def _full(folder: str, path: str) -> str:
    return os.path.normpath(os.path.join(folder, path))


def _add_file(invocation: Invocation, path: str, program: str, language: str) -> None:
    if path.endswith(".o") and not language:
        invocation.inputs.append(path)
    elif _LINKED_SUFFIXES.fullmatch(path):
        invocation.link_flags.append(path)
    elif invocation.is_nvcc and (language or path.endswith(digests.SOURCE_SUFFIXES)):
        invocation.inputs.append(Source(path, "nvcc"))
    elif language in ("c", "c++"):
        invocation.inputs.append(Source(path, language))
    elif not language and path.endswith(digests.SOURCE_SUFFIXES):
        invocation.inputs.append(Source(path, "c" if path.endswith(".c") and "++" not in program else "c++"))
    else:
        invocation.obstacle = f"it is given {os.path.basename(path)}, which is not C, C++ or CUDA"


def _add_option(invocation: Invocation, words: list[str]) -> None:
    option = words[0]
    if option == "-l":
        words = ["".join(words)]
    if _FOR_LINKER.fullmatch(option):
        invocation.link_flags += ["-Xlinker", *words[1:]] if option == "--linker-options" else words
        return
    if not option.startswith(("-cudart", "--cudart")):
        invocation.compile_flags += words
    if invocation.is_nvcc:  # an op is linked by the host's compiler
        _, _, value = " ".join(words).replace("=", " ", 1).partition(" ")
        is_for_host = option.startswith(("-Xcompiler", "--compiler-options"))
        invocation.link_flags += re.split(r"[, ]+", value.strip("'\"")) if is_for_host else []
    elif not _FOR_COMPILER.fullmatch(option):
        invocation.link_flags += words


def _cuda_runtime_flags(arguments: list[str]) -> list[str]:
    """Return what nvcc adds to a link by itself."""
    chosen = re.search(r"-cudart[= ](\w+)", " ".join(arguments))
    kind = chosen[1] if chosen else "static"
    return {"static": ["-lcudart_static", "-lrt", "-lpthread", "-ldl"], "shared": ["-lcudart"]}.get(kind, [])
