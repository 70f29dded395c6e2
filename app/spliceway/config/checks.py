"""What can be wrong with a provider's or a client's entry, each with its fix."""

import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from urllib.parse import urlsplit

from spliceway.config.document import Key
from spliceway.config.presets import presets
from spliceway.config.providers import KEY_HEADERS, Resolved
from spliceway.config.schema import File
from spliceway.dialects.registry import DIALECTS
from spliceway.upstream.clouds import EXTRAS, missing_extra

_PROVIDER_NAME = re.compile(r"[A-Za-z0-9][\w.-]*", re.ASCII)
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


def did_you_mean(word: str, known: Iterable[str]) -> str:
    names = list(known)
    # Other gateways name a vendor after its models or its key's variable, as in `gemini`.
    known_as = f"{word.upper().removesuffix('_AI')}_API_KEY"
    close = [name for name, preset in presets().items() if name in names and known_as in preset.key_variables]
    close = close or [name for name in names if name.endswith(f"/{word}")] or get_close_matches(word.lower(), names, 1)
    return f" Did you mean {close[0]!r}?" if close else ""


def missing_key(provider: Resolved) -> Iterator[str]:
    if extra := missing_extra(provider.auth):
        how = f"In a clone, run: uv tool install '.[{provider.auth}]', or add its library: pip install '{extra}'"
        yield f"{provider.name} uses `auth: {provider.auth}`, but that extra is not installed. {how}"
    elif (
        provider.key_variables
        and not provider.keys
        and provider.auth == "key"
        and KEY_HEADERS.isdisjoint(provider.headers)
    ):
        cloud = f", or set `auth: {provider.preset_name}`" if provider.preset_name in EXTRAS else ""
        yield f"{provider.name} has no key. Export {' or '.join(provider.key_variables)}, or give it an api_key{cloud}"


def faults(provider: Resolved) -> Iterator[tuple[Key, str]]:
    if not _PROVIDER_NAME.fullmatch(provider.name):
        yield (), "a provider's name may hold only letters, digits, dots, dashes and underscores"
    if provider.preset_name and provider.preset_name not in presets():
        hint = did_you_mean(provider.preset_name, presets()) or f" The presets are: {', '.join(presets())}."
        yield ("preset",), f"unknown preset {provider.preset_name!r}.{hint}"
    elif (
        provider.auth == "aws" or (not provider.base_url and provider.preset.cloud and provider.preset.cloud.hosts)
    ) and not provider.endpoint.region:
        yield (), f"the provider {provider.name!r} needs a region, such as us-east-1"
    elif provider.endpoint.lacks_project:
        yield (), f"the provider {provider.name!r} needs a project"
    elif not provider.base_url:
        hint = "" if provider.preset_name else did_you_mean(provider.name, presets())
        yield (
            (),
            f"the provider {provider.name!r} needs a base_url{'' if provider.preset_name else ' or a preset'}.{hint}",
        )
    elif fix := _url_fault(provider.base_url):
        yield ("base_url",), fix
    if not all(re.fullmatch(r"[!-~]+", key) for key in provider.keys if key not in provider.commands):
        yield ("api_key",), "a key holds a space, a line break or a character outside ASCII. Write a pool as a list"
    for id, model in provider.section.models.items():
        if model.like and not provider.likeness(model.like):
            yield ("models", id, "like"), "must name a preset and one of its models, such as openai/gpt-6.2-sol"
    if provider.auth in EXTRAS and provider.keys:
        yield ("api_key",), f"`auth: {provider.auth}` sends no key. Remove one of the two"
    for name, values in (("api_key", provider.keys), ("headers", provider.headers.values())):
        for value in values:
            if found := re.match(r"(?:Bearer )?os\.environ/(\w+)", value):
                yield (name,), f'that is how LiteLLM names a variable. Write "${{{found[1]}}}"'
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
        return "must hold no user name, fragment or query but `api-version`. Put credentials in api_key or headers"
    if endpoint := next((dialect.path for dialect in DIALECTS.values() if url.path.endswith(dialect.path)), None):
        return f"must end before the endpoint. Remove {endpoint}"
    return None


def access_faults(file: File) -> Iterator[tuple[Key, str]]:
    owners: dict[str, str] = {}
    for name, client in file.clients.items():
        if not _PROVIDER_NAME.fullmatch(name):
            yield ("clients", name), "a client's name may hold only letters, digits, dots, dashes and underscores"
        if not re.fullmatch(r"[!-~]+", client.key.strip()):
            yield ("clients", name, "key"), "must be a key, in ASCII and with no space"
        elif (other := owners.setdefault(client.key.strip(), name)) != name:
            yield ("clients", name, "key"), f"is also the key of {other}, so the two could not be told apart"
    for index, origin in enumerate(file.cors):
        if not re.fullmatch(r"[a-zA-Z][\w+.-]*://(?:[\w.-]+|\[[\w:]+\])(?::\d+)?/?", origin, re.ASCII):
            yield ("cors", index), "must be one origin, with no path and no `*`, such as http://localhost:5173"
