"""Choosing the topic whose description is nearest to a text."""

import functools
from typing import Any, NamedTuple

import torch
from transformers import AutoModel, AutoTokenizer

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TOPICS = {
    "billing": "a payment, an invoice, a charge or a refund",
    "fault": "software that crashes, closes or shows an error",
    "delivery": "the shipping and tracking of a parcel",
    "account": "signing in, a password or a profile",
}


class Label(NamedTuple):
    topic: str
    score: float


def label(texts: list[str]) -> list[Label]:
    """Return each text's topic, with their cosine similarity."""
    similarities = _embed(texts) @ _embed(list(TOPICS.values())).T
    scores, positions = similarities.max(dim=1)
    topics = [list(TOPICS)[position] for position in positions.tolist()]
    return [Label(topic, round(score, 5)) for topic, score in zip(topics, scores.tolist(), strict=True)]


@functools.cache
def load_model() -> tuple[Any, Any]:
    return AutoTokenizer.from_pretrained(MODEL), AutoModel.from_pretrained(MODEL).eval()


def _embed(texts: list[str]) -> Any:
    tokenizer, model = load_model()
    tokens = tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
    with torch.inference_mode():
        states = model(**tokens).last_hidden_state
    is_word = tokens["attention_mask"].unsqueeze(-1)
    return torch.nn.functional.normalize((states * is_word).sum(dim=1))
