"""What an audit says."""

from __future__ import annotations

from dataclasses import dataclass

from ...errors import BuildError


class AuditError(BuildError):
    """The binary was built, and loading it would fail."""


def missing_init_error(op: str) -> AuditError:
    return AuditError(
        f"'{op}' could not be imported: it does not define PyInit_{op}.\n"
        "Use PYBIND11_MODULE(TORCH_EXTENSION_NAME, m), or set is-python-module = false if it only "
        "registers operators."
    )


@dataclass(frozen=True)
class Findings:
    """What a binary needs in order to load, and which GPUs it has code for."""

    needs_torch: bool = True
    needs_driver: bool = False
    # Relative to site-packages. The bundle has these once, in their package.
    package_libraries: tuple[str, ...] = ()
    # On this machine, each after those that it needs. The pack gets a copy.
    other_libraries: tuple[str, ...] = ()
    cuda_binary: tuple[str, ...] = ()
    cuda_ptx: tuple[str, ...] = ()
