"""A wheel for each combination of Pythons and torch releases, each built and loaded in an environment of its own."""

from .combinations import Combination, combinations_of
from .index import check_index_is_ours, write_index
from .wheels import Matrix

__all__ = ["Combination", "Matrix", "check_index_is_ours", "combinations_of", "write_index"]
