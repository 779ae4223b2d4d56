"""Cache keys."""

from __future__ import annotations

import hashlib
import json


def key_of(*parts: object) -> str:
    """Return a short name that differs whenever any part does. What is not JSON data counts as its str()."""
    text = json.dumps(parts, default=str, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:32]
