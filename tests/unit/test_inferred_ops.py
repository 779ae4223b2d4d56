"""What a build says about the ops that it only guesses an app needs, and when it compiles them."""

import logging

from freeze_ops.config import load_settings
from freeze_ops.integrations import open_context
from freeze_ops.prebuild import Need, Want, build_pack
from freeze_ops.record import Evidence
from freeze_ops.reporter import Reporter


def test_a_guess_is_explained_before_it_is_compiled_and_a_blind_one_comes_last(cold, monkeypatch, caplog):
    monkeypatch.setenv("FREEZE_OPS_CACHE", str(cold.cache))
    cold.settings("".join(f'[tool.freeze-ops.extensions.{name}]\nsources = ["tiny.cpp"]\n' for name in ("a", "b")))
    wants = [
        Want("project:a", "any app may load it", Need.BEST_EFFORT, is_inferred=True, is_blind_guess=True),
        Want("project:b", "the app names it", Need.BEST_EFFORT, is_inferred=True),
    ]

    def explanations():
        caplog.clear()
        with caplog.at_level(logging.INFO):
            build_pack(open_context(load_settings(cold.root), Reporter()), wants, Evidence(), None)
        return [message for message in caplog.messages if "because" in message]

    named, blind = explanations()
    assert 'project:b, because the app names it. If the app does without it, add "b" to exclude' in named
    assert "project:a, because any app may load it" in blind
    assert explanations() == []  # nothing is waited for the second time
