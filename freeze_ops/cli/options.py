"""The flags that are settings too."""

from __future__ import annotations

import argparse

_LISTS = {
    "ops": "the ops to build, or `all`",
    "exclude": "ops to leave out",
    "cpu": "CPU levels: x86-64-v2, x86-64-v3, x86-64-v4 (or v2, v3, v4), native",
    "accelerator": "cpu, cuda or cpu,cuda",
    "cuda-arch": "GPU architectures, such as 8.0,9.0+PTX",
}
TARGET_FLAGS = ("cpu", "accelerator", "cuda-arch")


def add_list_flags(parser: argparse.ArgumentParser, names: tuple[str, ...]) -> None:
    for name in names:
        parser.add_argument(f"--{name}", nargs="+", action="extend", metavar="A,B", help=_LISTS[name])


def add_build_flags(parser: argparse.ArgumentParser) -> None:
    add_list_flags(parser, tuple(_LISTS))
    parser.add_argument("-j", "--jobs", metavar="N", help="compilers to run at once")
    parser.add_argument("--glibc", metavar="VERSION", help="fail if a binary needs a newer glibc")
    parser.add_argument("--compiler-launcher", metavar="PROGRAM", help="ccache, sccache or distcc")
    parser.add_argument(
        "--shortcuts",
        action=argparse.BooleanOptionalAction,
        help="compile known ops with lean headers (the default)",
    )


def settings_in(options: argparse.Namespace) -> dict[str, object]:
    names = (*_LISTS, "jobs", "glibc", "compiler-launcher", "shortcuts", "strict")
    return {name: getattr(options, name.replace("-", "_"), None) for name in names}
