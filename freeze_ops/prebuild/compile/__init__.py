"""From VariantPlans to linked binaries.

commands.py turns a plan into steps, pool.py runs steps through the cache, and binaries.py puts those together.
"""

from .binaries import Binary, compile_all
from .commands import Commands
from .failure import Failed
from .pool import Pool

__all__ = ["Binary", "Commands", "Failed", "Pool", "compile_all"]
