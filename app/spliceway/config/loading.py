"""Validate a config. Every problem names its line, its key and the fix."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from spliceway.config.catalog import Catalog
from spliceway.config.checks import access_faults, did_you_mean, faults, missing_key
from spliceway.config.document import Document, Key
from spliceway.config.names import split
from spliceway.config.presets import presets
from spliceway.config.providers import Resolved
from spliceway.config.schema import File, Pool, Provider
from spliceway.errors import ConfigError

_FORMS = {
    "continuation_prompt": "must hold {anchor}, where the words to repeat go",
    "webhook": "must be an http:// or https:// URL",
}
_SHAPES = {
    "list_type": "must be a list, as in [a, b]",
    "dict_type": "must be a mapping of `key: value` lines",
    "model_type": "must be a mapping of `key: value` lines",
    "missing": "is missing. config.example.yaml shows the form",
}


class Options(NamedTuple):
    fallback: list[str] | None = None
    """In place of the file's top-level list."""
    for_agent: bool = False
    """Each vendor that coding agents call by default, and that the file does not name, gets the agent's own login."""
    needs_keys: bool = True
    """If not, a missing key or variable is only a warning."""


def catalog_of(document: Document, options: Options) -> Catalog:
    file = _validate(document, options)
    unset = [document.problem(key, fix) for key, fix in document.unset.items() if not _is_of_a_part(key, options)]
    problems = unset if options.needs_keys else []
    added = _agents_vendors(file, document.variables) if options.for_agent else {}
    sections = file.provider | added
    needed = {name for name, section in file.provider.items() if section.models or section.fallback}
    keys: dict[str, Key] = {name: ("provider", name) for name in sections}
    for key, name in _references(file):
        provider, _ = split(name) or (None, None)
        if provider is None:
            hint = did_you_mean(name, [*file.alias, *(f"{p}/{m}" for p, s in file.provider.items() for m in s.models)])
            problems.append(document.problem(key, f"{name!r} is not of the form provider/model.{hint}"))
        elif provider in sections or provider in presets():
            sections.setdefault(provider, Provider())
            keys.setdefault(provider, key)
            needed.add(provider)
        else:
            hint = did_you_mean(provider, [*sections, *presets()]) or " Add it under `provider`, with a base_url."
            problems.append(document.problem(key, f"unknown provider {provider!r}.{hint}"))
    providers = {
        name: Resolved(name, section, file, document.variables, document.commands) for name, section in sections.items()
    }
    for name, resolved in providers.items():
        unset = [document.problem(key, fix) for key, fix in document.unset.items() if key[:2] == ("provider", name)]
        resolved.unusable = "\n".join(unset or [document.problem(keys[name], fix) for fix in missing_key(resolved)])
        problems += (
            [resolved.unusable]
            if resolved.unusable and name in needed and resolved.section.enabled and options.needs_keys
            else []
        )
        if not any(("provider", name, part) in document.unset for part in ("base_url", "region", "project")):
            here = ("provider", name) if name in file.provider else None
            problems += [document.problem((*here, *k) if here else keys[name], fix) for k, fix in faults(resolved)]
    problems += [document.problem(key, fix) for key, fix in access_faults(file) if key not in document.unset]
    if problems:
        raise ConfigError("\n".join(problems), document.secret_files)
    vendors = {api: name for name in added if (logins := presets()[name].logins) for api in logins.apis}
    return Catalog(
        file,
        providers,
        document.secret_files,
        {str(api): name for api, name in vendors.items()},
        strict=options.needs_keys,
    )


def _is_of_a_part(key: Key, options: Options) -> bool:
    """Whether a value belongs to a part of the file that may not be needed."""
    return bool(key[1:]) and (key[0] == "provider" or (key[0] == "clients" and options.for_agent))


def _agents_vendors(file: File, variables: Mapping[str, str]) -> dict[str, Provider]:
    """Each is reached where the agent would have reached it, with the key that the agent would have used."""
    added = {}
    for name, preset in presets().items():
        if (logins := preset.logins) and name not in file.provider:
            url = next(filter(None, map(variables.get, logins.url_variables)), "").strip().rstrip("/")
            url = url and url.removesuffix(logins.url_suffix) + logins.url_suffix
            key = next(filter(None, map(variables.get, preset.key_variables)), None)
            added[name] = Provider(auth="client", base_url=url or None, api_key=key)
    return added


def _validate(document: Document, options: Options) -> File:
    data = document.data
    if not data and not document.unset and not options.for_agent:
        raise ConfigError(f"{document.name}: the file is empty. config.example.yaml shows the form")
    if isinstance(data := data or {}, dict):
        if not data.keys().isdisjoint({"model_list", "litellm_settings", "router_settings"}):
            raise ConfigError(f"{document.name}: this is a LiteLLM config. To convert it, run: spliceway import FILE")
        if options.for_agent:
            # Nobody but the agent calls that proxy.
            data = {k: v for k, v in data.items() if k not in ("clients", "cors")}
        # `$schema` is for editors, and `x-` keys hold YAML anchors.
        data = {k: v for k, v in data.items() if k != "$schema" and not k.startswith("x-")}
        data |= {} if options.fallback is None else {"fallback": options.fallback}
    try:
        file = File.model_validate(data)
    except ValidationError as error:
        # Each member of a union reports on its own, and the first says enough.
        explained = dict(reversed([_explain(detail) for detail in error.errors()]))
        raise ConfigError("\n".join(document.problem(*item) for item in reversed(explained.items()))) from None
    if not (file.provider or file.alias or file.fallback or document.unset or options.for_agent):
        raise ConfigError(document.problem(("provider",), _SHAPES["missing"]))
    return file


def _explain(detail: ErrorDetails) -> tuple[Key, str]:
    key = detail["loc"]
    if key[:1] == ("alias",):
        # The third step is the name of the union's member.
        key = key[:2] + key[3:]
    if "api_key" in key[2:-1]:
        return key[: key.index("api_key", 2) + 1], 'must be a key or a list of keys. Put quotes around "${NAME}"'
    if detail["type"] == "string_pattern_mismatch":
        return key, _FORMS.get(str(key[-1]), "must be an id, such as us-east-1 or my-project")
    if detail["type"] != "extra_forbidden":
        return key, _SHAPES.get(detail["type"], detail["msg"].replace("Input should", "must"))
    known = _known_keys(Pool, ()) if key[0] == "alias" else _known_keys(File, key[:-1])
    return key, f"unknown key.{did_you_mean(str(key[-1]), known) or ' The keys here are: ' + ', '.join(known) + '.'}"


def _known_keys(kind: Any, path: Key) -> list[str]:
    for step in path:
        is_section = isinstance(kind, type) and issubclass(kind, BaseModel)
        kind = kind.model_fields[step].annotation if is_section else get_args(kind)[-1]
    return [name for each in (kind, *get_args(kind)) for name in getattr(each, "model_fields", ())]


def _references(file: File) -> Iterator[tuple[Key, str]]:
    def listed(key: Key, names: list[str] | None) -> Iterator[tuple[Key, str]]:
        return (((*key, "fallback", i), name) for i, name in enumerate(names or ()) if name not in file.alias)

    yield from listed((), file.fallback)
    for name, provider in file.provider.items():
        yield from listed(("provider", name), provider.fallback)
        for id, model in provider.models.items():
            key = ("provider", name, "models", id)
            if split(f"-/{id}") is None:
                yield key, f"{name}/{id}"
            yield from listed(key, model.fallback)
    for alias, value in file.alias.items():
        if isinstance(value, Pool):
            yield from ((("alias", alias, "balance", member), member) for member in value.balance)
            yield from listed(("alias", alias), value.fallback)
        else:
            yield ("alias", alias), value
