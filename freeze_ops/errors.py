"""Every error that freeze-ops raises. A message says what was found and what to do."""


class FreezeOpsError(RuntimeError):
    """The base class.

    It is a RuntimeError because that is what libraries catch around their loaders.
    """


class SettingsError(FreezeOpsError):
    """A setting, flag or op name is wrong."""


class BuildError(FreezeOpsError):
    """An op could not be compiled, or could not have been loaded."""


class PackError(FreezeOpsError):
    """A pack or a trace record is missing, damaged or from a newer release."""


class OpUnavailableError(FreezeOpsError):
    """The pack has no build of an op that fits this machine."""
