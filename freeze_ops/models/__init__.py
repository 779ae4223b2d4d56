"""The caches that libraries download models to. A new one is a row here, and its other half in runtime/models/."""

from ..errors import PackError
from ..record import Model
from .base import Found, ModelCache
from .hugging_face import HuggingFace
from .on_disk import digest_of, files_of, remember_folder
from .torch_hub import TorchHub

__all__ = ["MODEL_CACHES", "Found", "ModelCache", "cache_of", "digest_of", "files_of", "remember_folder"]

MODEL_CACHES: tuple[ModelCache, ...] = (HuggingFace(), TorchHub())


def cache_of(model: Model) -> ModelCache:
    for cache in MODEL_CACHES:
        if cache.name == model.cache:
            return cache
    raise PackError(f"the trace record has a model from {model.cache[:80]!r}, an unknown cache.\nUpgrade freeze-ops.")
