"""torch.hub. Its two ways to load are sent to the bundle for a bundled model, and are otherwise as they were."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

from .. import home_files, imports
from . import CALL_THE_LIBRARY, BundledModel, answer_first

_models: dict[str, BundledModel] = {}


def serve(models: Sequence[BundledModel]) -> None:
    _models.update((model.name, model) for model in models)
    imports.after("torch.hub", _patch)
    # timm and others look for weights in the cache themselves.
    cache = os.environ.get("TORCH_HOME") or os.path.join(os.environ.get("XDG_CACHE_HOME", "~/.cache"), "torch")
    for folder in {model.folder for model in models if model.name in model.sizes}:
        for hub in {os.path.join(cache, "hub"), "~/.cache/torch/hub"}:
            home_files.serve(os.path.expanduser(f"{hub}/checkpoints"), folder)


def _patch(hub: Any) -> None:
    answer_first(hub, "load", _load_code)
    answer_first(hub, "load_state_dict_from_url", _load_weights)


def _load_code(given: dict[str, Any]) -> object:
    if str(given.get("source", "github")).lower() != "github":
        return CALL_THE_LIBRARY
    name = re.sub("[/:]", "_", str(given.get("repo_or_dir")))
    for spelling in (name, f"{name}_main", f"{name}_master"):
        if spelling in _models:
            given.update(repo_or_dir=_models[spelling].whole_folder(), source="local")
            break
    return CALL_THE_LIBRARY


def _load_weights(given: dict[str, Any]) -> object:
    name = given.get("file_name") or os.path.basename(urlsplit(str(given.get("url"))).path)
    if name in _models:
        given["model_dir"] = _models[name].whole_folder()
    return CALL_THE_LIBRARY
