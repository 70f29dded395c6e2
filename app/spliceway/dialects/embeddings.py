"""Vectors from different models do not mix, so an embeddings request can fall back only to the same model."""

import re

from spliceway.config.target import Target

EMBEDDINGS = "/embeddings"


def same_model(one: Target, other: Target) -> bool:
    """Hosts put their own prefixes on a model's name, as in `openai/text-embedding-3-small`."""
    return not _names(one).isdisjoint(_names(other))


def _names(target: Target) -> set[str]:
    """A deployment is also known by what it is `like`."""
    return {name.rpartition("/")[2].lower() for name in (target.model, *(target.known_as or ())[1:])}


def is_embedding_model(target: Target) -> bool:
    """A guess from the name, for `check` alone."""
    return bool(re.search(r"(?i)embed|\b(bge|e5|gte|minilm|mpnet|voyage)\b", target.model))
