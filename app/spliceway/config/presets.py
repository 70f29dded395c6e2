"""Vendors as data, read from presets.yaml."""

from functools import cache
from importlib.resources import files
from typing import Any

import yaml
from msgspec import Struct, convert, field

from spliceway.config.base import DEFAULT_API, Api


class Logins(Struct, frozen=True, forbid_unknown_fields=True):
    """For a vendor whose own coding agents can bring their login."""

    apis: list[Api]
    """A program that speaks one of these calls this vendor, unless it is told otherwise."""
    url_variables: list[str]
    """How such a program is told. The first is the official SDK's."""
    url_suffix: str = ""
    """What the SDK adds to that variable's value."""
    placeholder_variable: str = ""
    """Where such a program takes a key, for when the proxy holds the real one."""
    prefix: str = ""
    """How the vendor's keys and logins start, if no other's do."""
    elsewhere: dict[str, str] = field(default_factory=dict)
    """A login that comes with one of these headers is served at that base URL."""


class Cloud(Struct, frozen=True, forbid_unknown_fields=True):
    """For a vendor that serves several APIs on one host, and has credentials of its own."""

    paths: dict[Api, str]
    """What follows the host, for each API. It may hold {project} and {region}."""
    api: Api = DEFAULT_API
    """For a model whose quirks do not say what it `speaks`."""
    auth: str | None = None
    """For a provider that has no key."""
    hosts: dict[str, str] = field(default_factory=dict)
    """By region, with `*` for any other."""
    region: str = ""
    region_variables: list[str] = field(default_factory=list)
    project_variables: list[str] = field(default_factory=list)


class Preset(Struct, frozen=True, forbid_unknown_fields=True):
    base_url: str | None = None
    """None where the URL holds an account or a region, so the user must give it."""
    api: Api = DEFAULT_API
    key_variables: list[str] = field(default_factory=list)
    """The first of these that is set holds the key. Empty for a server that needs none."""
    hosts: list[str] = field(default_factory=list)
    """Globs for the vendor's own hosts, besides that of `base_url`. Only they are sent the key from a variable."""
    names: list[str] = field(default_factory=list)
    """Globs for the ids of the vendor's own models. A client that asks for such a bare name gets this preset."""
    priced_as: str | None = None
    """The vendor's id in `genai-prices`, which knows its prices and context windows."""
    cloud: Cloud | None = None
    logins: Logins | None = None
    headers: dict[str, str] = field(default_factory=dict)
    quirks: dict[str, Any] = field(default_factory=dict)
    models: dict[str, dict[str, Any]] = field(default_factory=dict)
    """More quirks by model id, as globs. Every match applies, in order."""


@cache
def presets() -> dict[str, Preset]:
    data = files(__package__).joinpath("presets.yaml").read_bytes()
    return convert(yaml.load(data, yaml.CSafeLoader), dict[str, Preset])
