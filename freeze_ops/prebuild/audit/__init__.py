"""Reading each binary after it is built. One that could not load is an error now, not on a user's machine."""

from .auditor import Auditor
from .findings import AuditError, Findings

__all__ = ["AuditError", "Auditor", "Findings"]
