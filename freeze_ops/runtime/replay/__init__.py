"""What traced packages do around a build, made to work with no toolchain and nowhere to write."""

from . import builds, redirects, wording
from .build_places import TEMPORARY
from .folders import HOME, is_build_file, real_path, redirect_unwritable_folders
from .questions import WHICH, Question, is_build_tool, is_compiler, question_of
from .tools import popen_arguments, replay_answers, stand_in_tool, start_instead

__all__ = [
    "HOME",
    "TEMPORARY",
    "WHICH",
    "Question",
    "is_build_file",
    "is_build_tool",
    "is_compiler",
    "popen_arguments",
    "question_of",
    "real_path",
    "stand_in_tool",
    "start",
    "start_instead",
    "wording",
]


def start() -> None:
    """Patch what the pack's replays call for. It is called before each traced package is imported."""
    if redirect_unwritable_folders():
        redirects.wrap_file_functions()
    builds.start()
    replay_answers()
