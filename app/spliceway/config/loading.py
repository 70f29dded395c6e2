"""Validate a config. Every problem names its line, its key and the fix."""

import json
import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_args
from urllib.parse import urlsplit

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from spliceway.config.catalog import Catalog, split
from spliceway.config.document import Document, Key
from spliceway.config.presets import presets
from spliceway.config.providers import Resolved
from spliceway.config.schema import File, Provider
from spliceway.config.settings import Settings
from spliceway.dialects.registry import DIALECTS
from spliceway.errors import ConfigError

_PROVIDER_NAME = re.compile(r"[A-Za-z0-9][\w.-]*", re.ASCII)
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_SHAPES = {
    "list_type": "must be a list, as in [a, b]",
    "dict_type": "must be a mapping of `key: value` lines",
    "model_type": "must be a mapping of `key: value` lines",
    "string_pattern_mismatch": "must hold {anchor}, where the words to repeat go",
    "missing": "is missing. config.example.yaml shows the form",
}


def from_settings(settings: Settings) -> Catalog:
    if settings.chain:
        return from_chain(settings.chain)
    if settings.config:
        return load(settings.config)
    raise ConfigError("Nothing to serve. Pass --config FILE, or --chain provider/model,provider/model.")


def load(path: Path) -> Catalog:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise ConfigError(f"{path}: cannot be read: {error.strerror}") from None
    return _catalog(Document(str(path), data, path.parent))


def from_chain(chain: str) -> Catalog:
    first, *rest = (name.strip() for name in chain.split(","))
    if not (parts := split(first)):
        raise ConfigError(f"--chain: {first!r} is not of the form provider/model")
    file = {"provider": {parts[0]: {"models": {parts[1]: {"fallback": rest}}}}, "alias": {"default": first}}
    return _catalog(Document("--chain", json.dumps(file).encode()))


def _catalog(document: Document) -> Catalog:
    file = _validate(document)
    problems = [
        document.problem(key, fix) for key, fix in document.unset.items() if key[0] != "provider" or not key[1:]
    ]
    sections, needed = dict(file.provider), {name for name, section in file.provider.items() if section.models}
    keys: dict[str, Key] = {name: ("provider", name) for name in sections}
    for key, name in _references(file):
        provider, _ = split(name) or (None, None)
        if provider is None:
            hint = _did_you_mean(name, [*file.alias, *(f"{p}/{m}" for p, s in file.provider.items() for m in s.models)])
            problems.append(document.problem(key, f"{name!r} is not of the form provider/model.{hint}"))
        elif provider in sections or provider in presets():
            sections.setdefault(provider, Provider())
            keys.setdefault(provider, key)
            needed.add(provider)
        else:
            hint = _did_you_mean(provider, [*sections, *presets()]) or " Add it under `provider`, with a base_url."
            problems.append(document.problem(key, f"unknown provider {provider!r}.{hint}"))
    providers = {name: Resolved(name, section, file) for name, section in sections.items()}
    for name, resolved in providers.items():
        unset = [document.problem(key, fix) for key, fix in document.unset.items() if key[:2] == ("provider", name)]
        resolved.unusable = "\n".join(unset or [document.problem(keys[name], fix) for fix in _missing_key(resolved)])
        problems += [resolved.unusable] if resolved.unusable and name in needed else []
        if ("provider", name, "base_url") not in document.unset:
            here = ("provider", name) if name in file.provider else None
            problems += [document.problem((*here, *k) if here else keys[name], fix) for k, fix in _faults(resolved)]
    if problems:
        raise ConfigError("\n".join(problems), document.secret_files)
    return Catalog(file, providers, document.secret_files)


def _validate(document: Document) -> File:
    data = document.data
    if not data and not document.unset:
        raise ConfigError(f"{document.name}: the file is empty. config.example.yaml shows the form")
    if isinstance(data, dict):
        # `$schema` is for editors, and `x-` keys hold YAML anchors.
        data = {"provider": {}} | {k: v for k, v in data.items() if k != "$schema" and not k.startswith("x-")}
    try:
        file = File.model_validate(data)
    except ValidationError as error:
        # Each member of a union reports on its own, and the first says enough.
        explained = dict(reversed([_explain(detail) for detail in error.errors()]))
        raise ConfigError("\n".join(document.problem(*item) for item in reversed(explained.items()))) from None
    if not file.provider and not file.alias and not document.unset:
        raise ConfigError(document.problem(("provider",), _SHAPES["missing"]))
    return file


def _explain(detail: ErrorDetails) -> tuple[Key, str]:
    key = detail["loc"]
    if "api_key" in key[2:-1]:
        return key[: key.index("api_key", 2) + 1], 'must be a key or a list of keys. Put quotes around "${NAME}"'
    if detail["type"] != "extra_forbidden":
        return key, _SHAPES.get(detail["type"], detail["msg"].replace("Input should", "must"))
    known = _known_keys(File, key[:-1])
    return key, f"unknown key.{_did_you_mean(str(key[-1]), known) or ' The keys here are: ' + ', '.join(known) + '.'}"


def _known_keys(kind: Any, path: Key) -> list[str]:
    for step in path:
        is_section = isinstance(kind, type) and issubclass(kind, BaseModel)
        kind = kind.model_fields[step].annotation if is_section else get_args(kind)[-1]
    return list(getattr(kind, "model_fields", ()))


def _did_you_mean(word: str, known: Iterable[str]) -> str:
    names = list(known)
    close = [name for name in names if name.endswith(f"/{word}")] or get_close_matches(word.lower(), names, 1)
    return f" Did you mean {close[0]!r}?" if close else ""


def _references(file: File) -> Iterator[tuple[Key, str]]:
    for name, provider in file.provider.items():
        for id, model in provider.models.items():
            key = ("provider", name, "models", id)
            if split(f"-/{id}") is None:
                yield key, f"{name}/{id}"
            yield from (((*key, "fallback", i), t) for i, t in enumerate(model.fallback) if t not in file.alias)
    yield from ((("alias", alias), target) for alias, target in file.alias.items())


def _missing_key(provider: Resolved) -> Iterator[str]:
    has_header = not provider.headers.keys().isdisjoint({"authorization", "x-api-key", "api-key", "x-goog-api-key"})
    if provider.key_variables and not provider.keys and not has_header:
        yield f"{provider.name} has no key. Export {' or '.join(provider.key_variables)}, or give it an api_key"


def _faults(provider: Resolved) -> Iterator[tuple[Key, str]]:
    if not _PROVIDER_NAME.fullmatch(provider.name):
        yield (), "a provider's name may hold only letters, digits, dots, dashes and underscores"
    if provider.preset_name and provider.preset_name not in presets():
        hint = _did_you_mean(provider.preset_name, presets()) or f" The presets are: {', '.join(presets())}."
        yield ("preset",), f"unknown preset {provider.preset_name!r}.{hint}"
    elif not provider.base_url:
        hint = "" if provider.preset_name else _did_you_mean(provider.name, presets())
        yield (
            (),
            f"the provider {provider.name!r} needs a base_url{'' if provider.preset_name else ' or a preset'}.{hint}",
        )
    elif fix := _url_fault(provider.base_url):
        yield ("base_url",), fix
    if not all(re.fullmatch(r"[!-~]+", key) for key in provider.keys):
        yield ("api_key",), "a key holds a space, a line break or a character outside ASCII. Write a pool as a list"
    for name, value in provider.headers.items():
        if not _HEADER_NAME.fullmatch(name) or not re.fullmatch(r"[ -~]*", value):
            yield ("headers", name), "a header's name and value must be printable ASCII, on one line"


def _url_fault(text: str) -> str | None:
    try:
        url = urlsplit(text)
        valid = url.scheme in ("http", "https") and url.hostname and url.port != 0 and not re.search(r"\s", text)
    except ValueError:
        valid = False
    if not valid:
        return "must be an http:// or https:// URL, such as http://127.0.0.1:8081/v1"
    if url.username or url.query or url.fragment:
        return "must hold no user name, query or fragment. Put credentials in api_key or headers"
    if endpoint := next((dialect.path for dialect in DIALECTS.values() if url.path.endswith(dialect.path)), None):
        return f"must end before the endpoint. Remove {endpoint}"
    return None
