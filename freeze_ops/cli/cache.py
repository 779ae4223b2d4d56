"""Show the cache's size, or prune it."""

from __future__ import annotations

import argparse
import math
import re

from .output import megabytes, print_table

_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action", nargs="?", choices=("show", "prune", "clear"), help="with no limit, prune keeps 30 days"
    )
    parser.add_argument("--days", type=_days, help="prune what has not been used for this long")
    parser.add_argument("--max-size", type=_size, metavar="SIZE", help="prune the oldest down to this, as in 500M")


def run(options: argparse.Namespace) -> int:
    from ..cache import Cache, cache_folder, prune_cache, sizes_by_section

    cache = Cache()
    limited = options.days is not None or options.max_size is not None
    if options.action in ("prune", "clear") or (limited and options.action is None):
        days = options.days if options.days is not None else math.inf if limited else 30
        freed = prune_cache(cache, days=0 if options.action == "clear" else days, max_bytes=options.max_size)
        print(f"removed {megabytes(freed)}")
    usage = {kind: (len(sizes), sum(sizes)) for kind, sizes in sizes_by_section(cache).items()}
    print_table(("kind", "entries", "size"), ((k, str(n), megabytes(size)) for k, (n, size) in usage.items() if n))
    print(f"{megabytes(sum(size for _, size in usage.values()))} in {cache_folder()}")
    return 0


def _days(text: str) -> float:
    if not re.fullmatch(r"\d+(\.\d+)?", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of days")
    return float(text)


def _size(text: str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([kmgt]?)b?", text.lower())
    if not match:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 500M or 2G")
    return int(float(match[1]) * _UNITS[match[2]])
