"""huggingface_hub, through which transformers and the like get their models.

Its functions answer for a bundled model with no request and no write. For any other model they are as they were.
"""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

from .. import callers, imports, scratch
from . import CALL_THE_LIBRARY, BundledModel, answer_first

Arguments = dict[str, Any]

# From release 2, the client fetches this list before its first request, and does without it.
_TELEMETRY = "/api/agent-harnesses"

_models: list[BundledModel] = []


def serve(models: Sequence[BundledModel]) -> None:
    _models.extend(models)
    imports.after("huggingface_hub.file_download", _patch_downloads)
    imports.after("huggingface_hub._snapshot_download", _patch_snapshots)
    imports.after("huggingface_hub.hf_api", _patch_questions)
    imports.after("huggingface_hub.utils._http", _patch_sessions)
    if any(path.endswith(".py") for model in models for path in model.sizes):
        imports.after("huggingface_hub.constants", _provide_folder_for_code)


def _model_for(given: Arguments) -> BundledModel | None:
    if given.get("repo_type") not in (None, "model"):
        return None
    revision = given.get("revision") or "main"
    revision = getattr(revision, "resolved", revision)
    for model in _models:
        if model.name.lower() == str(given.get("repo_id")).lower() and revision in (model.revision, *model.refs):
            return model
    return None


def _is_only_on_hub(model: BundledModel, path: str) -> bool:
    return path in _all_files(model) and path not in model.sizes


def _all_files(model: BundledModel) -> list[str]:
    return list(model.files_on_hub or sorted([*model.sizes, *model.unread]))


def _hub(module: str) -> Any:
    return imports.by_name(f"huggingface_hub.{module}")


# Files.


def _patch_downloads(module: Any) -> None:
    answer_first(module, "hf_hub_download", _download)
    answer_first(module, "try_to_load_from_cache", _look_in_cache)


def _patch_snapshots(module: Any) -> None:
    answer_first(module, "snapshot_download", _download_snapshot)


def _asks_for_a_download(given: Arguments) -> bool:
    return any(map(given.get, ("local_dir", "force_download", "dry_run")))


def _download(given: Arguments) -> Any:
    model = _model_for(given)
    if model is None or _asks_for_a_download(given):
        return CALL_THE_LIBRARY
    path = "/".join(filter(None, [given.get("subfolder"), given.get("filename")])).replace(os.sep, "/")
    if path in model.sizes:
        return model.file(path)
    if _is_only_on_hub(model, path):
        given["revision"] = model.revision
        return CALL_THE_LIBRARY
    # Libraries ask for many files that a model need not have. With no network they get this error.
    raise _hub("utils").LocalEntryNotFoundError(f"The model {model.name}, as this app holds it, has no file {path}.")


def _look_in_cache(given: Arguments) -> Any:
    model = _model_for(given)
    if model is None:
        return CALL_THE_LIBRARY
    path = str(given.get("filename")).replace(os.sep, "/")
    if path in model.sizes:
        return model.file(path)
    if _is_only_on_hub(model, path):
        given["revision"] = model.revision
        return CALL_THE_LIBRARY
    return _hub("file_download")._CACHED_NO_EXIST


def _download_snapshot(given: Arguments) -> Any:
    model = _model_for(given)
    if model is None or _asks_for_a_download(given):
        return CALL_THE_LIBRARY
    patterns = {name: given.get(name) for name in ("allow_patterns", "ignore_patterns")}
    wanted = _hub("utils").filter_repo_objects(list(model.files_on_hub), **patterns)
    lacked = [path for path in wanted if _is_only_on_hub(model, path) and path not in model.unread]
    if lacked and not given.get("local_files_only"):
        given["revision"] = model.revision
        return CALL_THE_LIBRARY
    return model.whole_folder()


def _provide_folder_for_code(constants: Any) -> None:
    """transformers runs a model's own code from a copy, which it must be able to write."""
    if "HF_MODULES_CACHE" not in os.environ and not scratch.can_create(os.path.join(constants.HF_HOME, "modules")):
        os.environ["HF_MODULES_CACHE"] = str(scratch.lasting("modules"))


# Questions about a model.


def _patch_questions(module: Any) -> None:
    answers = {
        "model_info": _describe,
        "list_repo_tree": _list_tree,
        "list_repo_files": _list_files,
        "file_exists": _has_file,
        "resolve_revision": _resolve,
    }
    for name, answer in answers.items():
        answer_first(module.HfApi, name, functools.partial(_if_bundled, answer))
        if hasattr(module, name):  # a method of the module's own HfApi, which was bound as it was imported
            setattr(module, name, getattr(module.api, name))


def _if_bundled(answer: Any, given: Arguments) -> Any:
    model = _model_for(given)
    return CALL_THE_LIBRARY if model is None else answer(model, given)


def _list_files(model: BundledModel, given: Arguments) -> list[str]:
    return _all_files(model)


def _has_file(model: BundledModel, given: Arguments) -> bool:
    return given.get("filename") in _list_files(model, given)


def _describe(model: BundledModel, given: Arguments) -> Any:
    siblings = [{"rfilename": path} for path in _list_files(model, given)]
    counts = {"private": False, "downloads": 0, "likes": 0}
    return _hub("hf_api").ModelInfo(id=model.name, sha=model.revision, siblings=siblings, **counts, **model.facts)


def _list_tree(model: BundledModel, given: Arguments) -> Any:
    api = _hub("hf_api")
    top = f"{given.get('path_in_repo') or ''}/".strip("/")
    entries = {}
    for path in _list_files(model, given):
        if top and not path.startswith(f"{top}/"):
            continue
        child = "/".join(path.split("/")[: len(top.split("/")) + 1 if top else 1])
        if child != path:
            entries[child] = api.RepoFolder(path=child, oid="")
        if child == path or given.get("recursive"):
            entries[path] = api.RepoFile(path=path, size=model.sizes.get(path, 0), oid="")
    return iter(entries.values())


def _resolve(model: BundledModel, given: Arguments) -> Any:
    given["revision"] = model.revision  # which the client takes as resolved
    return CALL_THE_LIBRARY


# Requests that a library makes for itself, with the client's session.


def _patch_sessions(module: Any) -> None:
    real_get_session = module.get_session

    @functools.wraps(real_get_session)
    def get_session() -> Any:
        session = real_get_session()
        if "send" not in vars(session):
            session.send = functools.partial(_send, session.send)
        return session

    module.get_session = get_session


def _send(real_send: Any, request: Any, **options: Any) -> Any:
    """Fail at once, as with HF_HUB_OFFLINE, where a request only asks whether a bundled model has a file."""
    path = urlsplit(str(request.url)).path
    match = re.fullmatch(r"/(?P<repo_id>.+?)/resolve/(?P<revision>[^/]+)/(?P<file>.+)", path)
    model = _model_for(match.groupdict()) if match and request.method == "HEAD" else None
    is_known = match and model and not _is_only_on_hub(model, match["file"]) and not _is_downloading()
    if is_known or path == _TELEMETRY:
        raise _hub("utils").OfflineModeIsEnabled(f"{path} is not asked for, since this app holds its models.")
    return real_send(request, **options)


def _is_downloading() -> bool:
    return any(frame.f_globals.get("__name__") == "huggingface_hub.file_download" for frame in callers.every_frame())
