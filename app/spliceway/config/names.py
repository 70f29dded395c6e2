"""The forms of a model's name: `provider/model`, and patterns in which `*` stands for any text."""

from fnmatch import fnmatchcase

MAX_NAME = 256


def split(name: str) -> tuple[str, str] | None:
    """`provider/model` at its first slash, or None if it is not of that form."""
    provider, _, model = name.partition("/")
    well_formed = provider and model and len(name) <= MAX_NAME and name.isprintable() and model == model.strip()
    return (provider, model) if well_formed else None


def is_pattern(name: str) -> bool:
    return "*" in name


def matches(pattern: str, name: str) -> bool:
    """Only `*` is special, since real ids hold brackets."""
    return fnmatchcase(name, pattern.replace("[", "[[]").replace("?", "[?]"))
