"""The ops in csrc/."""

from __future__ import annotations

from dataclasses import replace

from ..installed import data_folder
from ..prebuild import OpPlan, Recipe
from .base import AppIntegration


class BuiltinIntegration(AppIntegration):
    name = "builtin"

    def op_names(self) -> list[str]:
        return ["cpu_adam", "fused_adam"]

    def plan_op(self, name: str) -> OpPlan:
        csrc = data_folder("csrc")
        # Only the binding includes torch's headers, and only the kernel differs by CPU level.
        binding = str(csrc / f"{name}.cpp")
        recipe = Recipe(
            name=name,
            root=csrc,
            sources=(binding, str(csrc / "adam_cpu.cpp")),
            baseline_sources=(binding,),
            cflags=(*self.context.platform.kernel_flags, "-march=native"),
        )
        if name == "fused_adam" and self.context.targets.cuda is not None:
            # The CUDA build takes CPU tensors too, and loads where there is no GPU.
            gpu_kernel = str(csrc / "adam_cuda.cu")
            recipe = replace(
                recipe,
                sources=(*recipe.sources, gpu_kernel),
                baseline_sources=(binding, gpu_kernel),
                cflags=(*recipe.cflags, "-DWITH_CUDA"),
                cuda_cflags=("-O3",),
                with_cuda=True,
            )
        return OpPlan(name, self.name, self.context.targets.variants_of(recipe))
