"""`auth: client`: the caller's own key or login goes to the provider whose model it asked for, and to no other."""

import os
import re
from dataclasses import replace
from functools import cache
from hashlib import blake2b

from spliceway.config.presets import presets
from spliceway.config.target import Chain, Target
from spliceway.dialects.dialect import ClientDialect
from spliceway.routing.failure import ApiError
from spliceway.server.access import Access
from spliceway.upstream.credentials import Login

_KEY_HEADERS = (b"authorization", b"x-api-key", b"api-key")
_COMPANIONS = re.compile(
    rb"chatgpt-account-id|openai-(organization|project)|x-openai-fedramp|version|x-app|x-claude-code-[\w-]+|anthropic-(?!beta|version)[\w-]+"
)
"""They say whose account or which program it is, so they go wherever the login does."""
_PRINTABLE = re.compile(rb"[ -~]+").fullmatch
_SALT = os.urandom(16)


def with_login(
    chain: Chain, dialect: ClientDialect, received: dict[bytes, bytes], access: Access, *, own_api_only: bool
) -> tuple[Chain, tuple[str, ...]]:
    """The chain with the caller's login in place, and the secrets in that login. Raises ApiError.

    `own_api_only`: nobody has said that a login which comes in another vendor's API is meant for this one.
    """
    asked = chain.requested
    offered = {name.decode(): value.decode() for name in _KEY_HEADERS if _PRINTABLE(value := received.get(name, b""))}
    secrets = {name: value.rpartition(" ")[2] for name, value in offered.items()}
    secrets = {
        name: key
        for name, key in secrets.items()
        if key and not access.is_client_key(key.encode()) and _may_go_to(key, asked)
    }
    speaks_its_api = dialect.family in asked.apis
    if not secrets or (own_api_only and not speaks_its_api):
        if not asked.has_key:
            message = f"{asked.provider} takes the caller's own key or login, and the request has none for it."
            raise ApiError(401, message, "missing_login")
        return chain, ()
    first = next(iter(secrets.values()))
    if speaks_its_api:
        headers = {name: offered[name] for name in secrets}
    else:
        headers = {asked.key_header: f"Bearer {first}" if asked.key_header == "authorization" else first}
    headers |= {k.decode(): v.decode() for k, v in received.items() if _COMPANIONS.fullmatch(k) and _PRINTABLE(v)}
    login, caller = Login(tuple(headers.items())), blake2b(first.encode(), key=_SALT, digest_size=12).hexdigest()

    on_plan = b"oauth-" in received.get(b"anthropic-beta", b"") or "chatgpt-account-id" in headers

    def signed_in(target: Target) -> Target:
        # A fallback at the same provider is there for when the login runs out, if it has a key of its own.
        if target is not asked and (target.provider != asked.provider or target.has_key):
            return target
        return replace(
            target, credentials=(login,), caller=caller, base_url=_base_url(target, headers), on_plan=on_plan
        )

    own = {target: signed_in(target) for target in (asked, *chain.targets, *chain.members)}
    targets, members = (tuple(own[target] for target in each) for each in (chain.targets, chain.members))
    return replace(chain, requested=own[asked], targets=targets, members=members), (*secrets.values(),)


def _may_go_to(secret: str, target: Target) -> bool:
    """An agent sends its login with every request, even one for another vendor's model."""
    owner = next((name for prefix, name in _prefixes() if secret.startswith(prefix)), None)
    return owner is None or target.preset == owner or (target.preset is None and target.api == presets()[owner].api)


@cache
def _prefixes() -> list[tuple[str, str]]:
    return [(each.logins.prefix, name) for name, each in presets().items() if each.logins and each.logins.prefix]


def _base_url(target: Target, headers: dict[str, str]) -> str:
    preset = presets().get(target.preset or "")
    if preset and preset.logins and target.base_url == preset.base_url:
        return next((url for name, url in preset.logins.elsewhere.items() if name in headers), target.base_url)
    return target.base_url
