"""LiteLLM's provider prefixes, read from vendors.yaml."""

from fnmatch import fnmatchcase
from functools import cache
from importlib.resources import files
from typing import Literal

import yaml
from msgspec import Struct, convert, field

from spliceway.config.base import Api


class Vendor(Struct, frozen=True, forbid_unknown_fields=True):
    preset: str = ""
    cloud: Literal["aws", "gcp", "azure", "foundry"] | None = None
    keys: list[str] = field(default_factory=list)
    """The variables that LiteLLM reads when no key is given. The first is the one in its documentation."""
    needs_key: bool = True
    url: str = ""
    """What LiteLLM takes for a missing `api_base`, unless that is the preset's URL."""
    suffix: str = ""
    """What a `base_url` has at its end, and an `api_base` does not."""
    id_prefix: str = ""
    """What LiteLLM puts before a model's id that has no slash."""
    names_host: bool = False
    """An id of three parts starts with the company that hosts the model, which the vendor wants after a colon."""
    any_host: bool = False
    """The prefix is also used for compatible servers, to which the preset does not apply."""
    bare: list[str] = field(default_factory=list)
    """Globs for the models that LiteLLM sends here when they have no prefix."""
    routes: dict[str, Api | None] = field(default_factory=dict)
    """Words between the prefix and the model's id, with the API that each chooses."""


@cache
def vendors() -> dict[str, Vendor]:
    data = files(__package__).joinpath("vendors.yaml").read_bytes()
    return convert(yaml.load(data, yaml.CSafeLoader), dict[str, Vendor])


def prefix_for(model: str) -> str | None:
    """The prefix that LiteLLM assumes for a model that has none."""
    return next((name for name, vendor in vendors().items() if any(fnmatchcase(model, g) for g in vendor.bare)), None)
