"""Python imports this as it starts, in every process of a traced app, because task.py puts it on PYTHONPATH."""

import importlib
import importlib.util
import os
import sys

_here = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _here]

# An app may start some other Python, which need not have freeze-ops.
if os.environ.get("FREEZE_OPS_TRACE") and importlib.util.find_spec("freeze_ops"):
    importlib.import_module("freeze_ops.tracing.inside").start()

# This file hides the environment's own, which must still run.
_ours = sys.modules.pop(__name__)
try:
    importlib.import_module(__name__)
except ModuleNotFoundError as error:
    if error.name != __name__:
        raise
    sys.modules[__name__] = _ours
