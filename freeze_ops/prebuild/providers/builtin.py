"""The ops in csrc/."""

from __future__ import annotations

from dataclasses import replace

from ...installed import data_folder
from ..context import Context
from ..recipe import OpPlan, Recipe
from .spread import spread


class Builtin:
    name = "builtin"

    def __init__(self, context: Context) -> None:
        self._context = context

    def names(self) -> list[str]:
        return ["cpu_adam", "fused_adam"]

    def plan(self, name: str) -> OpPlan:
        context, csrc = self._context, data_folder("csrc")
        # Only the binding includes torch's headers, and only the kernel differs by CPU level.
        binding = str(csrc / f"{name}.cpp")
        recipe = Recipe(
            name=name,
            root=csrc,
            sources=(binding, str(csrc / "adam_cpu.cpp")),
            baseline_sources=(binding,),
            cflags=(*context.platform.kernel_flags, "-march=native"),
        )
        if name == "cpu_adam" or context.cuda is None:
            return OpPlan(name, self.name, spread(context, recipe))
        kernel = str(csrc / "adam_cuda.cu")
        with_gpu = replace(
            recipe,
            sources=(*recipe.sources, kernel),
            baseline_sources=(binding, kernel),
            cflags=(*recipe.cflags, "-DWITH_CUDA"),
            cuda_cflags=("-O3",),
            with_cuda=True,
        )
        # The CUDA build takes CPU tensors too, and loads where there is no GPU.
        return OpPlan(name, self.name, spread(context, with_gpu))
