"""Runs a build tool for a traced package, passes on what it says, and leaves a copy for the record.

It is run by its path, so it imports nothing of ours. runtime/replay/stand_in.py is its counterpart in a bundle.
"""

import hashlib
import json
import subprocess
import sys

# The package gets all of the output. The record gets this many characters of each stream.
_MOST_RECORDED = 32_000


def main() -> int:
    request = json.loads(sys.argv[1])
    answer: dict[str, object] = {}
    given = None
    if request["reads_stdin"]:
        given = sys.stdin.buffer.read()
        with open(request["answer_file"] + ".stdin", "wb") as kept:  # it may be the source of a package's own build
            kept.write(given)
        answer["stdin"] = hashlib.sha256(given).hexdigest()[:32]
    result = subprocess.run(request["command"], shell=request["shell"], input=given, capture_output=True)

    answer["status"] = result.returncode
    for name, output in (("stdout", result.stdout), ("stderr", result.stderr)):
        answer[name] = output.decode(errors="surrogateescape").replace("\0", "")[:_MOST_RECORDED]
    with open(request["answer_file"], "w") as file:
        json.dump(answer, file)

    sys.stdout.buffer.write(result.stdout)
    sys.stderr.buffer.write(result.stderr)
    return result.returncode


if __name__ == "__main__":
    raise SystemExit(main())
