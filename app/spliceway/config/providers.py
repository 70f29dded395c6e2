"""A provider with its preset applied and its keys found, and the targets that it offers."""

import os
import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

from spliceway.config.base import Api
from spliceway.config.endpoints import Endpoint
from spliceway.config.names import is_pattern, matches
from spliceway.config.presets import Preset, presets
from spliceway.config.schema import File, Model, Policy, Provider, Tuning
from spliceway.config.target import Credential, Target
from spliceway.dialects.registry import DIALECTS
from spliceway.upstream import clouds
from spliceway.upstream.credentials import FixedKey, command_key

KEY_HEADERS = frozenset({"authorization", "x-api-key", "api-key", "x-goog-api-key"})
SHORTEST_SECRET = 6
"""A placeholder such as `none` is no secret, and removing it would only spoil messages."""
_SECRET_HEADER = re.compile(r"auth|key|token|secret|cookie")
_OF_THE_HOST = {"auth_header", "speaks", "messages_path", "model_in_url", "openai_path", "web_search", "native_tools"}
"""Quirks that say how a vendor serves a model, which `like` does not bring to another host."""


class Resolved:
    def __init__(
        self,
        name: str,
        section: Provider,
        defaults: Policy,
        variables: Mapping[str, str] = os.environ,
        commands: Mapping[str, Path] | None = None,
    ) -> None:
        """`commands` are the file's `${cmd:...}` values, each with the folder to run it in."""
        self.name, self.section = name, section
        self.preset_name = _preset_of(name, section)
        self.preset = presets().get(self.preset_name or "", Preset())
        self.headers = {k.lower(): v.strip() for k, v in (self.preset.headers | section.headers).items()}
        self.endpoint = Endpoint(section, self.preset, self.headers, variables)
        self.base_url, self.api = self.endpoint.url, self.endpoint.api
        self.key_variables = self.preset.key_variables if self.endpoint.is_vendors_own else []
        given = [section.api_key] if isinstance(section.api_key, str) else section.api_key
        if given is None and section.auth in (None, "key", "client"):
            given = [value for name in self.key_variables if (value := variables.get(name, "").strip())][:1]
        self.keys = tuple(dict.fromkeys(key.strip() for key in given or () if key.strip()))
        self.commands = {key: commands[key] for key in self.keys if commands and key in commands}
        has_key = bool(self.keys) or section.api_key is not None or not KEY_HEADERS.isdisjoint(self.headers)
        self.auth = section.auth or (self.endpoint.default_auth if not has_key else None) or "key"
        self.unusable = ""
        """Why it cannot be called. That stops the start only if a chain needs it."""
        self._patterns = sorted((id for id in section.models if is_pattern(id)), key=len)
        self._others = defaults.provider if isinstance(defaults, File) else {}
        self._defaults = defaults.model_dump(exclude_unset=True, include=set(Policy.model_fields))

    @property
    def secrets(self) -> list[str]:
        values = [value.rpartition(" ")[2] for name, value in self.headers.items() if _SECRET_HEADER.search(name)]
        return [secret for secret in (*self.keys, *values) if len(secret) >= SHORTEST_SECRET]

    @cached_property
    def apis(self) -> set[Api]:
        """Every API in which it might be called."""
        sections: list[Provider | Model] = [self.section, *self.section.models.values()]
        spoken = [quirks.get("speaks", ()) for quirks in (self.preset.quirks, *self.preset.models.values())]
        spoken += [section.quirks.speaks for section in sections]
        return {
            self.api,
            *self.endpoint.apis,
            *(s.api for s in sections if s.api),
            *(api for apis in spoken for api in apis),
        }

    def pattern_for(self, model: str) -> str | None:
        """The longest pattern that matches."""
        return next((pattern for pattern in reversed(self._patterns) if matches(pattern, model)), None)

    def fallback_of(self, model: str) -> list[str] | None:
        """The model's own list, if it has one."""
        return next((each.fallback for each in reversed(self._sections(model)) if each.fallback is not None), None)

    def _sections(self, model: str) -> list[Model]:
        """Every entry that applies to a model, the nearest last."""
        ids = [*(pattern for pattern in self._patterns if matches(pattern, model)), model]
        return [self.section.models[id] for id in dict.fromkeys(ids) if id in self.section.models]

    def likeness(self, like: str) -> tuple[Preset, str] | None:
        """The preset and the model that a value of `like` names."""
        provider, _, model = like.partition("/")
        preset = presets().get(_preset_of(provider, self._others.get(provider, Provider())) or "")
        return (preset, model) if preset and model else None

    @cached_property
    def families(self) -> set[str]:
        """Those of which it may serve a model."""
        sections: list[Provider | Model] = [self.section, *self.section.models.values()]
        found = [quirks.get("family") for quirks in self.preset.models.values()]
        return set(filter(None, [*found, *(section.quirks.family for section in sections)]))

    def target(
        self, model: str, *, listed: bool, others: set[Api], kin: Mapping[str, frozenset[str]] | None = None
    ) -> Target:
        """`others`: the APIs that other providers in the file speak. `kin`: the providers of each family of models."""
        sections = self._sections(model)
        section = Model.model_construct(**{name: getattr(s, name) for s in sections for name in s.model_fields_set})
        like = self.likeness(section.like or "")
        vendor, known_id = like or (self.preset, model)
        preset_quirks = _merge([{"quirks": quirks} for quirks in self._preset_layers(model, section.like, like)])[
            "quirks"
        ]
        if named := section.api or self.section.api:
            # The preset's choice between APIs gives way to one that the user has named, and so does its header.
            if named not in preset_quirks.get("speaks", [named]):
                preset_quirks["auth_header"] = self.preset.quirks.get("auth_header")
            preset_quirks["speaks"] = []
        base_url, api, placed = self.endpoint.place(model, named, preset_quirks.get("speaks", []))
        layers = [self._defaults, {"quirks": preset_quirks | placed}]
        layers += [
            s.model_dump(exclude_unset=True, include=set(Tuning.model_fields)) for s in (self.section, *sections)
        ]
        tuning = Tuning.model_validate(_merge(layers))
        header = tuning.quirks.auth_header or DIALECTS[api].key_header
        return Target(
            f"{self.name}/{model}",
            self.name,
            model,
            base_url,
            api,
            self.preset_name,
            self._credentials(header, f"{base_url}/{tuning.quirks.messages_path or ''}"),
            self.headers,
            tuning.quirks,
            tuning.params,
            tuning,
            listed,
            others_speak=frozenset(others),
            pattern=self.pattern_for(model) or "*",
            context=section.context,
            price=section.price,
            known_as=(vendor.priced_as, known_id) if vendor.priced_as else None,
            key_header=header,
            takes_login=self.auth == "client",
            enabled=self.section.enabled and section.enabled,
            rehearse=tuning.rehearse if tuning.rehearse.fail or tuning.rehearse.cut else None,
            query=self.endpoint.query,
            kin=(kin or {}).get(tuning.quirks.family or "", frozenset()),
        )

    def _preset_layers(self, model: str, name: str | None, like: tuple[Preset, str] | None) -> list[dict[str, Any]]:
        if like is None:
            return [self.preset.quirks, *_by_model(self.preset, model)]
        borrowed = [like[0].quirks, *_by_model(*like)]
        layers = [{key: value for key, value in each.items() if key not in _OF_THE_HOST} for each in borrowed]
        # Bedrock writes a vendor's name before its model's, with a dot.
        return [self.preset.quirks, *layers, *_by_model(self.preset, like[1], str(name).replace("/", ".", 1))]

    def _credentials(self, header: str, url: str) -> tuple[Credential, ...]:
        if self.auth in clouds.EXTRAS:
            return (clouds.credential(self.auth, url, self.endpoint.region),)
        # A header that the file sets wins over a key.
        keys = () if header in self.headers else self.keys
        return tuple(
            command_key(header, key[6:-1], self.commands[key]) if key in self.commands else FixedKey(header, key)
            for key in keys
        )


def _preset_of(name: str, section: Provider) -> str | None:
    return section.preset or (name if name in presets() else None)


def _by_model(preset: Preset, *ids: str) -> list[dict[str, Any]]:
    return [quirks for glob, quirks in preset.models.items() if any(fnmatchcase(id, glob) for id in ids)]


def _merge(layers: list[dict[str, Any]]) -> dict[str, Any]:
    """Later layers win, key by key within each section. `params` add up."""
    merged: dict[str, Any] = {"quirks": {}}
    for layer in layers:
        for name, value in layer.items():
            before = merged.get(name)
            if name == "params" and before:
                value = {k: before.get(k, []) + v if k == "drop" else before.get(k, {}) | v for k, v in value.items()}
            merged[name] = before | value if isinstance(before, dict) else value
    return merged
