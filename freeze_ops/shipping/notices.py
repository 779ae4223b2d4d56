"""THIRD-PARTY-NOTICES.txt: each component of a bundle, with its licence. It reports, and gives no legal advice."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ..bundling import Bundle, Component, machines_for
from ..files import write_atomically
from ..installed import Terms, licence_files_in, terms_of, texts_in, with_gaps_filled
from ..record import Model

NOTICES = "THIRD-PARTY-NOTICES.txt"
_FIRST_LINE = "Third-party notices for {}\n"
_RULE = "=" * 100
_KINDS = {"conda": "conda package", "deb": "system package", "rpm": "system package", "model": "model"}
_GPL = re.compile(r"(?<![L\w])A?GPL|(?<!Lesser )(?<!Library )General Public", re.IGNORECASE)


class Notices(NamedTuple):
    """What the summary of a build says of them."""

    components: int
    # The names of the components for which no licence, or no text of it, was found.
    without_licence: list[str]
    without_text: list[str]
    # For each licence that mentions the GPL or the AGPL, the names of its components.
    under_gpl: dict[str, list[str]]
    runs_on: str


def write_notices(bundle: Bundle, models: Mapping[Model, Mapping[str, Path]], destination: Path) -> Notices:
    """Write the file beside a bundle's executable. `destination` is the folder that the bundle will be moved to."""
    components = _components_in(bundle)
    texts = {component: _texts_of(component, models) for component in components}
    under_gpl: dict[str, list[str]] = {}
    for component in components:
        if _GPL.search(component.licence):
            under_gpl.setdefault(component.licence, []).append(component.name)
    notices = Notices(
        components=len(components),
        without_licence=[each.name for each in components if not each.licence and not texts[each]],
        without_text=[each.name for each in components if each.licence and not texts[each]],
        under_gpl=under_gpl,
        runs_on=machines_for(bundle),
    )
    parts = [
        _FIRST_LINE.format(bundle.path.name),
        "This software holds the components below. Each licence is given as its component states it.",
        f"It runs on {notices.runs_on}.\n",
        *(f"  {_title_of(each)}: {_licence_of(each, texts[each])}" for each in components),
    ]
    first_holder: dict[str, Component] = {}
    for component in components:
        parts += ["", _RULE, _title_of(component), f"Licence: {_licence_of(component, texts[component])}"]
        parts += [f"Note: {component.note}"] if component.note and component.kind != "model" else []
        parts.append(_RULE)
        for text in texts[component] or ["No licence text was found."]:
            holder = first_holder.setdefault(text, component)
            is_repeated = holder is not component and len(text) > 5000
            parts += ["", f"(A further text is the same as one under {holder.name}.)" if is_repeated else text]
    write_atomically(_path_for(bundle, destination), ("\n".join(parts) + "\n").encode(errors="replace"))
    return notices


def notices_beside(executable: Path) -> Path | None:
    """Return the notices of an app that is a single file."""
    for path in (executable.with_name(f"{executable.name}.{NOTICES}"), executable.with_name(NOTICES)):
        if _is_for(path, executable.name):
            return path
    return None


def _path_for(bundle: Bundle, destination: Path) -> Path:
    """Apps that are single files may share a folder, and each has its own notices."""
    if bundle.kind != "onefile":
        return bundle.path / NOTICES
    taken = [folder / NOTICES for folder in (destination, bundle.path.parent) if (folder / NOTICES).exists()]
    if all(_is_for(path, bundle.path.name) for path in taken):
        return bundle.path.with_name(NOTICES)
    return bundle.path.with_name(f"{bundle.path.name}.{NOTICES}")


def _is_for(path: Path, name: str) -> bool:
    if not path.is_file():
        return False
    with open(path, encoding="utf-8", errors="replace") as file:
        return file.readline(1000) == _FIRST_LINE.format(name)


def _components_in(bundle: Bundle) -> list[Component]:
    by_source = {each.source: each for listing in bundle.every_listing() for each in listing.components}
    return sorted(by_source.values(), key=lambda each: (each.name.lower(), each))


def _texts_of(component: Component, models: Mapping[Model, Mapping[str, Path]]) -> tuple[str, ...]:
    if component.kind == "other":
        return ()
    if component.kind != "model":
        return terms_of(component.kind, component.name).texts
    paths = [path for model, files in models.items() if model.name == component.name for path in files.values()]
    # A cache of single files has other models' beside them.
    files = licence_files_in(min(paths, key=lambda path: len(path.parts)).parent) if component.version and paths else []
    return with_gaps_filled(Terms(licence=component.licence, texts=texts_in(files))).texts


def _title_of(component: Component) -> str:
    title = f"{component.name} {component.version}".strip()
    return f"{title} ({_KINDS[component.kind]})" if component.kind in _KINDS else title


def _licence_of(component: Component, texts: tuple[str, ...]) -> str:
    return component.licence or ("see its text" if texts else "none was found")
