"""Vectors from different models do not mix, so an embeddings request can fall back only to the same model."""

import re

from spliceway.config.target import Target

EMBEDDINGS = "/embeddings"


def same_model(one: Target, other: Target) -> bool:
    """Hosts put their own prefixes on a model's name, as in `openai/text-embedding-3-small`."""
    return one.model.rpartition("/")[2].lower() == other.model.rpartition("/")[2].lower()


def is_embedding_model(target: Target) -> bool:
    """A guess from the name, for `check` alone."""
    return bool(re.search(r"(?i)embed|\b(bge|e5|gte|minilm|mpnet|voyage)\b", target.model))
