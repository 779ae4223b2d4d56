"""torch.hub's cache. It has weights as checkpoints/FILE, and each repository's code as OWNER_REPOSITORY_BRANCH/."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ..errors import BuildError
from ..record import Model
from .base import Found, ModelCache, folder_from

_CHECKPOINTS = "checkpoints"


class TorchHub(ModelCache):
    name = "torch_hub"
    title = "torch.hub"
    folder_variables = ("TORCH_HOME",)
    domains = ("download.pytorch.org", "github.com", "githubusercontent.com")

    def folder(self, variables: Mapping[str, str]) -> Path:
        default = folder_from(variables, "XDG_CACHE_HOME", "~/.cache") / "torch"
        return folder_from(variables, "TORCH_HOME", default) / "hub"

    def recognise(self, path: Path, variables: Mapping[str, str]) -> list[Found]:
        hub = self.folder(variables)
        if hub not in path.parent.parents:
            return []
        name, _, rest = path.relative_to(hub).as_posix().partition("/")
        if name == _CHECKPOINTS and "/" not in rest:
            return [Found(Model(self.name, rest), hub / name, rest)]
        if (hub / name / "hubconf.py").is_file():
            return [Found(Model(self.name, name), hub / name, rest)]
        return []

    def is_housekeeping(self, path: Path, variables: Mapping[str, str]) -> bool:
        return path == self.folder(variables) / "trusted_list"

    def place_of(self, model: Model) -> str:
        return _CHECKPOINTS if _is_checkpoint(model) else model.name

    def files_in(self, model: Model, folder: Path, read: set[str]) -> dict[str, bool]:
        return dict.fromkeys(read, True)

    def describe(self, model: Model, folder: Path, variables: Mapping[str, str]) -> Model:
        for path in () if _is_checkpoint(model) else sorted(folder.glob("LICEN[CS]E*")):
            lines = path.read_text("utf-8", errors="replace").strip().splitlines() if path.is_file() else []
            return replace(model, licence="".join(lines[:1]).strip()[:80])
        return model

    def is_called(self, model: Model, name: str) -> bool:
        """A repository also goes by what torch.hub.load is given, such as pytorch/vision or pytorch/vision:main."""
        spelled = re.sub("[/:]", "_", name)
        return spelled == model.name or ("/" in name and model.name in (f"{spelled}_main", f"{spelled}_master"))

    def fetch(self, model: Model, paths: Sequence[str], variables: Mapping[str, str]) -> None:
        raise BuildError(
            f"this machine lacks the model {model.name}, and torch.hub does not keep where that came from.\n"
            f"Run the app once to download it, or copy it into {self.folder(variables) / self.place_of(model)}."
        )


def _is_checkpoint(model: Model) -> bool:
    return [file.path for file in model.files] == [model.name]
