"""The `tuneit` command."""

import argparse
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(prog="tuneit")
    commands = parser.add_subparsers(required=True)
    command = commands.add_parser("train", help="train a LoRA adapter on lines of text")
    command.add_argument("--data", type=Path, required=True, help="a text file with one example a line")
    command.add_argument("--out", type=Path, required=True, help="the folder to save the adapter in")
    command.add_argument("--steps", type=int, default=6)
    options = parser.parse_args()

    from .training import train  # slow to import, and --help does without it

    for step, loss in enumerate(train(options.data, options.out, options.steps), start=1):
        print(f"loss {step} {loss:.6f}")
