"""A process that stands in for a build tool: it prints a recorded answer, and exits as the tool did.

Unfrozen, this file is run by its path, so it imports nothing of ours. Frozen, the app runs it instead of its script.
"""

import hashlib
import json
import os
import sys
from typing import Any

# Names a JSON file with the "answers" that were recorded for this command, and what to do with standard input.
ANSWERS_VARIABLE = "FREEZE_OPS_ANSWERS"
_NOT_FOUND = 127


def stdin_digest(content: bytes) -> str:
    """Return what tells two compile probes apart that get their source on standard input."""
    return hashlib.sha256(content).hexdigest()[:32]


def answer() -> None:
    """Give the answer, and end the process."""
    with open(os.environ[ANSWERS_VARIABLE], "rb") as file:
        request = json.load(file)
    if "keeps_stdin_in" in request:
        with open(request["keeps_stdin_in"], "wb") as kept:
            kept.write(sys.stdin.buffer.read())
    digest = stdin_digest(sys.stdin.buffer.read()) if request.get("reads_stdin") else ""
    unrecorded: dict[str, Any] = {
        "status": _NOT_FOUND,
        "stderr": "freeze-ops: this call to the compiler was not traced.\n",
    }
    found = next((each for each in request["answers"] if each.get("stdin", "") == digest), unrecorded)
    for descriptor, name in ((1, "stdout"), (2, "stderr")):
        with open(descriptor, "wb", closefd=False) as stream:
            stream.write(found.get(name, "").encode(errors="surrogateescape"))
    os._exit(found.get("status", 0))


if __name__ == "__main__":
    answer()
