"""What traced packages do before they call the loader, made to work with no toolchain and nowhere to write."""

from .folders import HOME, redirect_unwritable_folders
from .tools import WHICH, finish_process, question_of, replay_answers, stand_in_tool

__all__ = ["HOME", "WHICH", "finish_process", "question_of", "stand_in_tool", "start"]


def start() -> None:
    """Patch what the pack's replays call for. It is called before each traced package is imported."""
    redirect_unwritable_folders()
    replay_answers()
