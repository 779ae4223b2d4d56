"""torch.hub. Its two ways to load are sent to the bundle for a bundled model, and are otherwise as they were."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

from .. import callers, home_files, imports
from . import CALL_THE_LIBRARY, BundledModel, answer_first

_CHECKPOINTS = "checkpoints"

_models: dict[str, BundledModel] = {}


def serve(models: Sequence[BundledModel]) -> None:
    _models.update((model.name, model) for model in models)
    imports.after("torch.hub", _patch)


def _patch(hub: Any) -> None:
    real_get_dir = hub.get_dir

    @functools.wraps(real_get_dir)
    def get_dir() -> Any:
        folder = real_get_dir()
        return folder if callers.is_called_from(hub) else _with_bundled_weights(folder)

    hub.get_dir = get_dir
    answer_first(hub, "load", _load_code)
    answer_first(hub, "load_state_dict_from_url", functools.partial(_load_weights, real_get_dir))


def _with_bundled_weights(cache: str) -> str:
    """Return a cache that has them, for timm and others that look in it themselves: the user's, or the bundle's."""
    weights = [model for model in _models.values() if model.name in model.sizes]
    for model in weights:
        target = os.path.join(cache, _CHECKPOINTS, model.name)
        if os.path.exists(target):
            continue
        try:
            bundled = home_files.Bundled(model.file(model.name), model.digests[model.name])
            home_files.place({target: bundled}, model.name)
        except OSError:
            return os.path.dirname(model.folder)
    return cache


def _load_code(given: dict[str, Any]) -> object:
    if str(given.get("source", "github")).lower() != "github":
        return CALL_THE_LIBRARY
    name = re.sub("[/:]", "_", str(given.get("repo_or_dir")))
    for spelling in (name, f"{name}_main", f"{name}_master"):
        if spelling in _models:
            given.update(repo_or_dir=_models[spelling].whole_folder(), source="local")
            break
    return CALL_THE_LIBRARY


def _load_weights(get_dir: Any, given: dict[str, Any]) -> object:
    name = given.get("file_name") or os.path.basename(urlsplit(str(given.get("url"))).path)
    usual_folder = os.path.join(get_dir(), _CHECKPOINTS)
    if name in _models and os.path.abspath(given.get("model_dir") or usual_folder) == os.path.abspath(usual_folder):
        given["model_dir"] = _models[name].whole_folder()
    return CALL_THE_LIBRARY
