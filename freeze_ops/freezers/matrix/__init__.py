"""A wheel for each combination of Pythons and torch releases, each built and loaded in an environment of its own."""

from .combinations import Combination, combinations_of
from .index import write_index
from .wheels import Matrix

__all__ = ["Combination", "Matrix", "combinations_of", "write_index"]
