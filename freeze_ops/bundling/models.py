"""The `include-models` setting: finding those that it names, and naming those that stay behind."""

from __future__ import annotations

import difflib
import os
from pathlib import Path
from typing import Any

from ..config import Settings
from ..errors import SettingsError
from ..models import cache_of, files_of
from ..record import Evidence, Model
from ..reporter import Reporter
from ..runtime import MODELS_FOLDER


def is_included(settings: Settings, model: Model) -> bool:
    if isinstance(settings.include_models, bool):
        return settings.include_models
    return any(cache_of(model).is_called(model, name) for name in settings.include_models)


def models_left_out(settings: Settings, evidence: Evidence) -> list[Model]:
    return [model for model in evidence.models if not is_included(settings, model)]


def name_models(settings: Settings, evidence: Evidence, reporter: Reporter) -> None:
    """Name each model that the runs took from a cache, and say how to bundle those that no setting speaks of."""
    left_out = models_left_out(settings, evidence)
    for model in evidence.models:
        if model not in left_out:
            reporter.note(f"the app loads the model {model}, which include-models bundles")
        if model not in left_out and model.revision and not model.files_on_hub:
            reporter.note("its hub gave no list of its files, so the bundle takes those in the cache to be all")
    unexplained = [model for model in left_out if not settings.ignores_warnings_about(model.name)]
    if not unexplained:
        return
    assert not isinstance(settings.include_models, bool)
    names = dict.fromkeys([*settings.include_models, *(model.name for model in unexplained)])
    quoted = ", ".join(f'"{name}"' for name in names)
    described = " and ".join(f"the model {model} from {cache_of(model).title}" for model in unexplained)
    reporter.warn(
        f"the app loads {described}. Each machine must download that, and the proof has no network. "
        f"To bundle it, set include-models = [{quoted}] under [tool.freeze-ops]."
    )


def find_included_models(settings: Settings, evidence: Evidence, reporter: Reporter) -> dict[Model, dict[str, Path]]:
    """Return each model that the setting asks for, with where its files are. Fetch any that this machine lacks."""
    _check_each_name_was_used(settings, evidence)
    models = [model for model in evidence.models if is_included(settings, model)]
    _check_runs_agree(models)
    variable_sets = [dict(os.environ), *({**os.environ, **dict(run.env)} for run in settings.runs)]
    return {model: files_of(model, cache_of(model), variable_sets, reporter) for model in models}


def place_of(model: Model) -> str:
    """Return a model's folder in a bundle. It is as in its cache, since libraries read the commit from a path."""
    return f"{MODELS_FOLDER}/{model.cache}/{cache_of(model).place_of(model)}"


def for_runtime(model: Model) -> dict[str, Any]:
    """Return the fields of the runtime's BundledModel."""
    return {
        "cache": model.cache,
        "name": model.name,
        "place": place_of(model),
        "revision": model.revision,
        "refs": model.refs,
        "sizes": {file.path: file.size for file in model.used_files},
        "digests": {file.path: file.sha256 for file in model.used_files},
        "unread": [file.path for file in model.files if not file.sha256],
        "files_on_hub": model.files_on_hub,
        "facts": {"pipeline_tag": model.task or None, "library_name": model.library or None, "tags": list(model.tags)},
    }


def _check_each_name_was_used(settings: Settings, evidence: Evidence) -> None:
    used = sorted({model.name for model in evidence.models})
    for name in () if isinstance(settings.include_models, bool) else settings.include_models:
        if any(cache_of(model).is_called(model, name) for model in evidence.models):
            continue
        near = difflib.get_close_matches(name, used, n=1) or [each for each in used if each.endswith(f"/{name}")]
        advice = f"Did you mean {near[0]}?" if near else "Trace a run that loads it, or take it out of the setting."
        others = f"The runs used {', '.join(used)}." if used else "The runs used none."
        raise SettingsError(f"include-models has {name}, which no traced run used. {others}\n{advice}")


def _check_runs_agree(models: list[Model]) -> None:
    revisions: dict[tuple[str, str], str] = {}
    for model in models:
        for ref in model.refs:
            if revisions.setdefault((model.name, ref), model.revision) != model.revision:
                raise SettingsError(
                    f"{ref} of the model {model.name} has moved between two traces, so the runs used different "
                    "revisions of it.\nRun `freeze-ops trace --fresh`."
                )
