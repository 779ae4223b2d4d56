"""The Hugging Face hub's cache. A model's files are links in models--OWNER--NAME/snapshots/COMMIT, into blobs/."""

from __future__ import annotations

import json
import re
import shlex
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..cache import Cache, key_of
from ..errors import BuildError
from ..private import without_passwords
from ..record import Model
from .base import Found, ModelCache, files_under, folder_from

_CHILD = Path(__file__).with_name("hugging_face_child.py")
_FILE = re.compile(r"(?P<top>.*/models--(?P<name>[\w.-]+))/(snapshots/(?P<commit>[0-9a-f]{40})/(?P<path>.+)|blobs/\w+)")
# From huggingface_hub 1.32, a blob that came through Xet is a link into a store that all models share.
_SHARED_BLOB = re.compile(r"(?P<hub>.*)/blobs/[0-9a-f]{2}/[0-9a-f]+")
_HOUSEKEEPING = re.compile(r".*/(models--[\w.-]+|transformers_modules|diffusers_modules)(/.*)?")
_CLIENTS_FILE = re.compile(r"\..*|stored_tokens|version.*\.txt|CACHEDIR\.TAG|hub")
_LICENCE = re.compile(r"\A---.*?^license: *[\"']?([\w.+-]+).*?^---", re.DOTALL | re.MULTILINE)
_SECONDS_TO_ASK = 20
# The record lists a model's files on the hub only up to this number.
_MOST_LISTED = 1000


class HuggingFace(ModelCache):
    name = "hugging_face"
    title = "the Hugging Face hub"
    folder_variables = ("HF_HOME", "HF_HUB_CACHE", "HF_MODULES_CACHE")
    variable_prefixes = ("HF_",)
    domains = ("huggingface.co", "hf.co")

    def folder(self, variables: Mapping[str, str]) -> Path:
        return folder_from(variables, "HF_HUB_CACHE", _home(variables) / "hub")

    def recognise(self, path: Path, variables: Mapping[str, str]) -> list[Found]:
        """A cache is known by its layout, since an app may keep one anywhere."""
        shared = _SHARED_BLOB.fullmatch(path.as_posix())
        if shared:
            links = Path(shared["hub"]).glob("models--*/blobs/*")
            blobs = [link for link in links if link.is_symlink() and link.readlink().name == path.name]
            return [found for blob in blobs for found in self.recognise(blob, variables)]
        match = _FILE.fullmatch(path.as_posix())
        if match is None:
            return []
        snapshots = Path(match["top"], "snapshots")
        if match["commit"]:
            model = Model(self.name, match["name"].replace("--", "/"), match["commit"])
            return [Found(model, snapshots / match["commit"], match["path"])]
        found = []
        for link in snapshots.glob("*/**/*"):  # the app has followed one of these to its blob
            if link.is_symlink() and link.readlink().name == path.name:
                found += self.recognise(link, variables)
        return found

    def is_housekeeping(self, path: Path, variables: Mapping[str, str]) -> bool:
        home = _home(variables)
        folders = [self.folder(variables) / ".locks", home / "xet", home / "modules"]
        files = [folder_from(variables, "HF_TOKEN_PATH", home / "token")]
        is_clients_own = path.parent in (home, self.folder(variables)) and _CLIENTS_FILE.fullmatch(path.name)
        if is_clients_own or path in files or any(map(path.is_relative_to, folders)):
            return True
        return bool(_HOUSEKEEPING.fullmatch(path.as_posix()))

    def place_of(self, model: Model) -> str:
        return f"models--{model.name.replace('/', '--')}/snapshots/{model.revision}"

    def files_in(self, model: Model, folder: Path, read: set[str]) -> dict[str, bool]:
        # transformers runs a copy of a model's code, and reads only the first module if it has that copy already.
        runs_code = any(path.endswith(".py") for path in read)
        return {path: path in read or (runs_code and path.endswith(".py")) for path in (*files_under(folder), *read)}

    def describe(self, model: Model, folder: Path, variables: Mapping[str, str]) -> Model:
        refs_folder = folder.parent.parent / "refs"
        refs = [ref for ref in files_under(refs_folder) if (refs_folder / ref).read_text().strip() == model.revision]
        facts = _facts_from_hub(model, variables)
        files = facts.get("files", [])
        return replace(
            model,
            refs=tuple(refs),
            licence=facts.get("licence") or _licence_in(folder / "README.md"),
            files_on_hub=tuple(sorted(files)) if len(files) <= _MOST_LISTED else (),
            task=facts.get("task", ""),
            library=facts.get("library", ""),
            tags=tuple(facts.get("tags", ())),
        )

    def fetch(self, model: Model, paths: Sequence[str], variables: Mapping[str, str]) -> None:
        result = _run_child(["fetch", model.name, model.revision, *paths], variables, timeout=None)
        if result.returncode != 0:
            reason = without_passwords("".join(result.stderr.strip().splitlines()[-1:]))
            command = shlex.join(["hf", "download", model.name, *paths, "--revision", model.revision])
            raise BuildError(
                f"this machine lacks the model {model.name}, and could not fetch it: {reason}\n"
                f"Run `{command}`, or copy it into {self.folder(variables)}."
            )


def _home(variables: Mapping[str, str]) -> Path:
    return folder_from(variables, "HF_HOME", folder_from(variables, "XDG_CACHE_HOME", "~/.cache") / "huggingface")


def _facts_from_hub(model: Model, variables: Mapping[str, str]) -> dict[str, Any]:
    """Return what the hub says of a revision, or nothing if it cannot be asked."""
    cache, key = Cache(), key_of("model facts", variables.get("HF_ENDPOINT"), model.name, model.revision)
    facts = cache.recall(key)
    if facts is not None:
        return dict(facts)
    try:
        result = _run_child(["describe", model.name, model.revision], variables, timeout=_SECONDS_TO_ASK)
        facts = dict(json.loads(result.stdout))
        cache.remember(key, facts)
    except (subprocess.TimeoutExpired, ValueError, OSError):
        return facts or {}
    return facts


def _run_child(
    arguments: list[str], variables: Mapping[str, str], timeout: float | None
) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [sys.executable, str(_CHILD), *arguments],
        env=variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=timeout,
    )


def _licence_in(card: Path) -> str:
    match = _LICENCE.search(card.read_text("utf-8", errors="replace")) if card.is_file() else None
    return match[1] if match else ""
