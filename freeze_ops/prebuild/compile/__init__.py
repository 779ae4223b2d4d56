"""From VariantPlans to linked binaries.

commands.py turns a plan into steps, pool.py runs steps through the cache, and binaries.py puts those together.
watcher.py and dependencies.py learn what each step rests on.
"""

from .binaries import Binary, compile_all
from .commands import Commands
from .facts import CONTENT, PRESENCE, answer_now
from .failure import Failed
from .pool import Pool

__all__ = ["CONTENT", "PRESENCE", "Binary", "Commands", "Failed", "Pool", "answer_now", "compile_all"]
