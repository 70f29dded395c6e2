"""A request's chain: what its model and headers name, if its caller may use that, with any pool in order."""

from spliceway.config.catalog import Catalog
from spliceway.config.providers import SHORTEST_SECRET
from spliceway.config.target import Chain
from spliceway.dialects.conversation import conversation_key
from spliceway.dialects.request import Request
from spliceway.routing import balance
from spliceway.routing.failure import ApiError
from spliceway.routing.verdict import redact
from spliceway.server.access import Access, Caller
from spliceway.server.logins import with_login
from spliceway.telemetry.record import Record


def chain_for(
    request: Request, received: dict[bytes, bytes], caller: Caller, catalog: Catalog, access: Access, record: Record
) -> tuple[Chain, tuple[str, ...]]:
    """The chain, and every secret that an upstream's error could quote. Raises ApiError."""
    header, secrets = received.get(b"x-spliceway-fallback"), catalog.secrets
    fallback = None if header is None else header.decode(errors="replace")
    try:
        chain = allowed_chain(catalog, caller, request.model, fallback, request.dialect.family)
    except ApiError:
        record.ask_in_vain(redact(request.model, secrets))
        raise
    if chain.pools:
        chain = balance.for_conversation(chain, conversation_key(request, received))
    record.ask(chain, stream=request.stream, traceparent=request.headers.get("traceparent"))
    if not chain.targets:
        raise ApiError(
            503, f"{chain.requested.name} has `enabled: false`, and no fallback that is enabled.", "model_disabled"
        )
    if chain.requested.takes_login:
        added = chain.requested.provider not in catalog.file.provider
        chain, own = with_login(chain, request.dialect, received, access, own_api_only=added)
        secrets += tuple(secret for secret in own if len(secret) >= SHORTEST_SECRET)
    return chain, secrets


def allowed_chain(catalog: Catalog, caller: Caller, name: str, fallback: str | None = None, api: str = "") -> Chain:
    """The file's own fallbacks are always allowed, since it was the operator who chose them."""
    if caller.models is None:
        return catalog.chain(name, fallback, api)
    asked = _permitted(catalog, caller, name, api)
    for each in (fallback or "").split(","):
        if each.strip() not in ("", "none"):
            _permitted(catalog, caller, each.strip().replace("*", asked.requested.model), "")
    return catalog.chain(name, fallback, api)


def _permitted(catalog: Catalog, caller: Caller, name: str, api: str) -> Chain:
    """The usual error for an unknown name would list the models of other clients."""
    try:
        chain = catalog.chain(name, None, api)
    except ApiError as error:
        if error.code == "model_not_found" or not caller.may_use(name):
            raise caller.refusal(name) from None
        raise
    if not caller.may_use(name, chain):
        raise caller.refusal(name)
    return chain
