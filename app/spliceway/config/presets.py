"""Vendors as data, read from presets.yaml."""

from functools import cache
from importlib.resources import files
from typing import Any

import yaml
from msgspec import Struct, convert, field

from spliceway.config.base import DEFAULT_API, Api


class Preset(Struct, frozen=True, forbid_unknown_fields=True):
    base_url: str | None = None
    """None where the URL holds an account or a region, so the user must give it."""
    api: Api = DEFAULT_API
    key_variables: list[str] = field(default_factory=list)
    """The first of these that is set holds the key. Empty for a server that needs none."""
    hosts: list[str] = field(default_factory=list)
    """Globs for the vendor's own hosts, besides that of `base_url`. Only they are sent the key from a variable."""
    headers: dict[str, str] = field(default_factory=dict)
    quirks: dict[str, Any] = field(default_factory=dict)
    models: dict[str, dict[str, Any]] = field(default_factory=dict)
    """More quirks by model id, as globs. Every match applies, in order."""


@cache
def presets() -> dict[str, Preset]:
    data = files(__package__).joinpath("presets.yaml").read_bytes()
    return convert(yaml.load(data, yaml.CSafeLoader), dict[str, Preset])
