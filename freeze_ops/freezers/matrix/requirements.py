"""What a combination's environment must have of the project's dependencies."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from ...config import Settings, read_pyproject, table_at, traced_evidence
from ...errors import SettingsError
from ...installed import distributions_of, version_of
from ...integrations import requirements_for


class Requirements(NamedTuple):
    # As in a requirements file.
    lines: list[str]
    # The URLs of the indexes that some of them come from.
    indexes: list[str]


def project_requirements(settings: Settings) -> Requirements:
    """Return the project's dependencies, and the releases installed here of the packages whose ops it may have."""
    document = read_pyproject(settings.folder)
    lines = list(table_at(document, "project").get("dependencies", ()))
    for distribution in sorted(distributions_of({load.package for load in traced_evidence(settings).loads})):
        lines.append(f"{distribution}=={version_of(distribution)}")

    uv = table_at(document, "tool", "uv")
    sources = {canonicalize_name(name): source for name, source in table_at(uv, "sources").items()}
    index_urls = {index.get("name"): index.get("url") for index in uv.get("index", ()) if isinstance(index, dict)}
    found = Requirements([], [])
    for requirement in map(_parsed, (*lines, *requirements_for(settings))):
        name = canonicalize_name(requirement.name)
        if name in ("torch", "freeze-ops"):  # each combination has its own
            continue
        source = _source_here(sources.get(name, {}))
        found.lines.append(_line_for(requirement, source, settings.folder))
        if index_urls.get(source.get("index")):
            found.indexes.append(str(index_urls[source["index"]]))
    return found


def _parsed(line: Any) -> Requirement:
    try:
        return Requirement(line)
    except (InvalidRequirement, TypeError):
        raise SettingsError(f"{line!r} is not a requirement.\nCorrect the project's dependencies.") from None


def _source_here(given: Any) -> Mapping[str, Any]:
    """Return the entry of [tool.uv.sources] that holds on this machine, of one or several."""
    for source in given if isinstance(given, list) else [given]:
        if isinstance(source, dict) and _holds(source.get("marker")):
            return source
    return {}


def _holds(marker: str | None) -> bool:
    parsed = _parsed(f"any; {marker}" if marker else "any").marker
    return parsed is None or parsed.evaluate()


def _line_for(requirement: Requirement, source: Mapping[str, Any], project: Path) -> str:
    extras = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
    marker = f" ; {requirement.marker}" if requirement.marker else ""
    subdirectory = f"#subdirectory={source['subdirectory']}" if "subdirectory" in source else ""
    if "git" in source:
        revisions = [f"@{source[key]}" for key in ("rev", "tag", "branch") if key in source]
        url = f"git+{source['git'].removeprefix('git+')}{''.join(revisions[:1])}{subdirectory}"
    elif "url" in source:
        url = source["url"] + subdirectory
    elif "path" in source or source.get("workspace"):
        path = project / source["path"] if "path" in source else _workspace_member(requirement.name, project)
        url = path.resolve().as_uri()
        if path.is_dir():  # in place, since the environment is kept and the folder may be edited
            return f"--editable {url}{extras}"
    else:
        return str(requirement)
    return f"{requirement.name}{extras} @ {url}{marker}"


def _workspace_member(name: str, project: Path) -> Path:
    for top in (project, *project.parents):
        for pattern in table_at(read_pyproject(top), "tool", "uv", "workspace").get("members", ()):
            for folder in filter(Path.is_dir, (top, *top.glob(pattern))):
                member = str(table_at(read_pyproject(folder), "project").get("name", ""))
                if canonicalize_name(member) == canonicalize_name(name):
                    return folder
    raise SettingsError(f"[tool.uv.sources] says that {name} is in the workspace, and no member has that name.")
