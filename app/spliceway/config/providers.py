"""A provider with its preset applied and its keys found, and the targets that it offers."""

import os
import re
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from spliceway.config.base import DEFAULT_API, Api
from spliceway.config.presets import Preset, presets
from spliceway.config.schema import Model, Policy, Provider, Tuning
from spliceway.config.target import Target
from spliceway.dialects.registry import DIALECTS
from spliceway.upstream.credentials import FixedKey

_SECRET_HEADER = re.compile(r"auth|key|token|secret|cookie")
_SHORTEST_SECRET = 6
"""A placeholder such as `none` is no secret, and removing it would only spoil messages."""


class Resolved:
    def __init__(self, name: str, section: Provider, defaults: Policy) -> None:
        self.name, self.section = name, section
        self.preset_name = section.preset or (name if name in presets() else None)
        self.preset = presets().get(self.preset_name or "", Preset())
        self.base_url = (section.base_url or self.preset.base_url or "").strip().rstrip("/")
        self.headers = {k.lower(): v.strip() for k, v in (self.preset.headers | section.headers).items()}
        self._openai_path: str = self.preset.quirks.get("openai_path", "")
        # That path, or a bearer token in the file, is meant for the vendor's compatible endpoint.
        compatible = self._openai_path and (
            self.base_url.endswith(self._openai_path) or "authorization" in self.headers
        )
        self.api: Api = section.api or (DEFAULT_API if compatible else self.preset.api)
        self.key_variables = self.preset.key_variables if self._is_vendors_own() else []
        given = [section.api_key] if isinstance(section.api_key, str) else section.api_key
        if given is None:
            given = [value for name in self.key_variables if (value := os.environ.get(name, "").strip())][:1]
        self.keys = tuple(dict.fromkeys(key.strip() for key in given if key.strip()))
        self.unusable = ""
        """Why it cannot be called. That stops the start only if a chain needs it."""
        self._defaults = defaults.model_dump(exclude_unset=True, include=set(Policy.model_fields))

    @property
    def secrets(self) -> list[str]:
        values = [value.rpartition(" ")[2] for name, value in self.headers.items() if _SECRET_HEADER.search(name)]
        return [secret for secret in (*self.keys, *values) if len(secret) >= _SHORTEST_SECRET]

    @cached_property
    def apis(self) -> set[Api]:
        """Every API in which it might be called."""
        sections: list[Provider | Model] = [self.section, *self.section.models.values()]
        spoken = [quirks.get("speaks", ()) for quirks in (self.preset.quirks, *self.preset.models.values())]
        spoken += [section.quirks.speaks for section in sections]
        return {self.api, *(s.api for s in sections if s.api), *(api for apis in spoken for api in apis)}

    def target(self, model: str, *, listed: bool, others: set[Api]) -> Target:
        """`others`: the APIs that other providers in the file speak."""
        section = self.section.models.get(model) or Model()
        by_model = [quirks for glob, quirks in self.preset.models.items() if fnmatchcase(model, glob)]
        layers = [self._defaults, *({"quirks": quirks} for quirks in (self.preset.quirks, *by_model))]
        if section.api or self.section.api:
            # The preset's choice between APIs gives way to one that the user has named.
            layers.append({"quirks": {"speaks": []}})
        base_url = self.base_url
        if self._openai_path and (section.api or self.api) != self.preset.api:
            base_url += self._openai_path if base_url == self.preset.base_url else ""
            layers.append({"quirks": {"openai_path": None}})
        layers += [s.model_dump(exclude_unset=True, include=set(Tuning.model_fields)) for s in (self.section, section)]
        tuning, api = Tuning.model_validate(_merge(layers)), section.api or self.api
        header = tuning.quirks.auth_header or DIALECTS[api].key_header
        return Target(
            f"{self.name}/{model}",
            self.name,
            model,
            base_url,
            api,
            self.preset_name,
            # A header that the file sets wins over a key.
            () if header in self.headers else tuple(FixedKey(header, key) for key in self.keys),
            self.headers,
            tuning.quirks,
            tuning.params,
            tuning,
            listed,
            others_speak=frozenset(others),
        )

    def _is_vendors_own(self) -> bool:
        """A preset's key variable must never reach the third party that borrows the preset."""
        try:
            url, own = urlsplit(self.base_url), urlsplit(self.preset.base_url or "")
            hosts = [own.hostname or "", *self.preset.hosts]
            secure = url.scheme in ("https", own.scheme)
            return secure and any(fnmatchcase(url.hostname or "?", host) for host in hosts)
        except ValueError:
            return False


def _merge(layers: list[dict[str, Any]]) -> dict[str, Any]:
    """Later layers win, key by key within each section. `params` add up."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for name, value in layer.items():
            before = merged.get(name)
            if name == "params" and before:
                value = {k: before.get(k, []) + v if k == "drop" else before.get(k, {}) | v for k, v in value.items()}
            merged[name] = before | value if isinstance(before, dict) else value
    return merged
