"""Ask the Hugging Face hub about a model, or download files of it, with the client that the app has.

usage: hugging_face_child.py (describe | fetch) NAME REVISION [FILE...]
"""

import json
import sys


def main() -> None:
    action, name, revision, *paths = sys.argv[1:]
    try:
        if action == "fetch":
            _fetch(name, revision, paths)
        else:
            _describe(name, revision)
    except Exception as error:
        sys.exit(f"{type(error).__name__}: {' '.join(str(error).split())}")


def _fetch(name: str, revision: str, paths: list[str]) -> None:
    from huggingface_hub import hf_hub_download

    for path in paths:
        hf_hub_download(name, path, revision=revision)


def _describe(name: str, revision: str) -> None:
    from huggingface_hub import model_info

    info = model_info(name, revision=revision)
    licence = getattr(info.card_data, "license", None) or ""
    facts = {
        "licence": licence if isinstance(licence, str) else ", ".join(licence),
        "files": [file.rfilename for file in info.siblings or ()],
        "task": info.pipeline_tag or "",
        "library": info.library_name or "",
        "tags": info.tags or [],
    }
    print(json.dumps(facts))


if __name__ == "__main__":
    del sys.path[0]  # this file's folder
    main()
