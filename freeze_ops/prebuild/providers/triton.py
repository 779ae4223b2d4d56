"""The host stubs that Triton would build with a C compiler. They need neither a toolkit nor a GPU."""

from __future__ import annotations

from ...installed import data_folder
from ..context import Context
from ..installed import find_package
from ..recipe import OpPlan, Recipe, Target, Unbuildable


class Triton:
    name = "triton"

    def __init__(self, context: Context) -> None:
        self._triton = find_package("triton") if context.torch.states("cuda") else None

    def names(self) -> list[str]:
        if self._triton is None:
            return []
        driver = self._triton.folder / "backends/nvidia/driver.py"
        has_launchers = driver.is_file() and '"__triton_launcher"' in driver.read_text("utf-8")
        return ["cuda_utils", "any_launcher"] if has_launchers else ["cuda_utils"]

    def plan(self, name: str) -> OpPlan:
        assert self._triton is not None
        self._triton.check_supported()
        backend = self._triton.folder / "backends/nvidia"
        if not (backend / "driver.c").is_file():
            raise Unbuildable(f"Triton {self._triton.version} has no NVIDIA back end")
        source = backend / "driver.c" if name == "cuda_utils" else data_folder("csrc") / "triton_launcher.c"
        recipe = Recipe(
            name=name,
            root=source.parent,
            sources=(str(source),),
            includes=(str(backend / "include"),),
            cflags=("-O3",),
            ldflags=("-lcuda",),
            with_torch=False,
            origin=self._triton.version,
        )
        return OpPlan(name, self.name, ((recipe, Target()),))
