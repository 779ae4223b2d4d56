"""The `freeze-ops` command. All printing lives in this package; everything below it raises."""

from __future__ import annotations

import argparse
import os
import signal
import sys
from collections.abc import Sequence

from ..errors import FreezeOpsError, SettingsError
from . import cache, inspect, list_ops, path, prebuild, trace, verify, wheel

_COMMANDS = {
    "prebuild": prebuild,
    "list": list_ops,
    "trace": trace,
    "inspect": inspect,
    "verify": verify,
    "wheel": wheel,
    "path": path,
    "cache": cache,
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Exit status: 0 done, 1 failed, 2 wrong usage, 130 interrupted."""
    parser = argparse.ArgumentParser(
        prog="freeze-ops", description="Precompile PyTorch libraries' JIT ops.", allow_abbrev=False
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in _COMMANDS.items():
        module.configure(commands.add_parser(name, help=module.__doc__, description=module.__doc__, allow_abbrev=False))
    ours, apps = _split(list(sys.argv[1:] if arguments is None else arguments))
    options = parser.parse_args(ours)
    options.app_arguments = apps
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):  # a path may hold what the terminal's encoding cannot
            stream.reconfigure(errors="backslashreplace")
    # Compilers run in sessions of their own, so only an orderly exit stops them.
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    try:
        return int(_COMMANDS[options.command].run(options))
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (FreezeOpsError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2 if isinstance(error, SettingsError) else 1
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130


def _split(arguments: list[str]) -> tuple[list[str], list[str] | None]:
    """Our arguments and the app's, which argparse must not see: it would take some and drop others."""
    if arguments[:1] == ["verify"] and "--" in arguments:
        return arguments[: arguments.index("--")], arguments[arguments.index("--") + 1 :]
    if arguments[:1] == ["trace"]:
        for index, word in enumerate(arguments[1:], 1):
            if word in ("-m", "--") or not word.startswith("-"):
                return arguments[:index], arguments[index + (word == "--") :]
    return arguments, None
