"""What the commands and the public functions do. Nothing here prints.

building.py has `trace` and `build`, and packaging.py has `package`. They are slow to import, and so are left to those
commands.
"""

from .packs import (
    build_on_demand,
    can_build,
    list_ops,
    may_answer,
    pack_for_wheel,
    prebuild,
    prebuild_from_python,
    project_pack,
    traced_packages,
)

__all__ = [
    "build_on_demand",
    "building",
    "can_build",
    "list_ops",
    "may_answer",
    "pack_for_wheel",
    "packaging",
    "prebuild",
    "prebuild_from_python",
    "project_pack",
    "traced_packages",
]
