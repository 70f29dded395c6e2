"""Make a request fit one target.

The body starts as the client's own, or is built from the neutral form (`prompt`) if the target speaks another API.
Either way the upstream's dialect then adapts it to the target's quirks, so that each quirk is written once.
"""

from spliceway import wire
from spliceway.config.target import Chain, Target
from spliceway.dialects import gaps
from spliceway.dialects.draft import ANY_REASONING, Draft
from spliceway.dialects.registry import DIALECTS
from spliceway.dialects.request import Request, Rest, UpstreamRequest
from spliceway.dialects.response_store import ResponseStore
from spliceway.routing.failure import ApiError, Fault

_VENDOR_HEADERS = tuple({prefix for dialect in DIALECTS.values() for prefix in dialect.header_prefixes})
_NOTHING: frozenset[str] = frozenset()


def fit(
    request: Request,
    target: Target,
    chain: Chain,
    store: ResponseStore,
    rest: Rest | None = None,
    without: frozenset[str] = _NOTHING,
    ceiling: int | None = None,
) -> UpstreamRequest:
    """The call to make to `target`.

    `without` names what the target has refused in this request (see `Failure.refused`), and `ceiling` the
    token limit that it takes. Raises a Fault of kind UNFIT if the target cannot honour the request, and an
    ApiError if no target could.
    """
    own, requested = request.dialect, target.name == chain.requested.name
    try:
        if ANY_REASONING in without:
            request = request.changed(own.no_reasoning(request))
        dialect = own.upstream(request, target, DIALECTS, _NOTHING if requested else without)
        try:
            return _write(Draft(request, target, chain, store, dialect, rest, without, ceiling))
        except Fault:
            # We chose another API than the client's, though the model speaks both. Let it judge the original.
            if requested and dialect is not own and own.name in target.apis:
                return _write(Draft(request, target, chain, store, own, rest, without, ceiling))
            raise
    except RecursionError:
        raise ApiError(400, "The request body is nested too deeply.", "invalid_json") from None
    except ValueError as error:
        raise ApiError(400, f"The request body is not valid JSON: {error}", "invalid_json") from None


def _write(draft: Draft) -> UpstreamRequest:
    dialect, bare = draft.dialect, False
    draft.request.dialect.check_state(draft)
    if ANY_REASONING in draft.without:
        draft.note("asked for no reasoning, to leave the token limit to the answer")
    if draft.translated:
        prompt = gaps.filled_prompt(draft)
        draft.fields = dialect.build(prompt, draft)
        bare = prompt.effort in (None, "none") and not prompt.summary and prompt.format is None
    dialect.adapt(draft)
    passed = dict(draft.request.headers)
    for name in draft.request.headers:
        if name.startswith(_VENDOR_HEADERS) and not name.startswith(dialect.header_prefixes):
            del passed[name]
    headers = dialect.headers(draft, passed)
    url = dialect.url(draft)
    if draft.request.query and not draft.translated and not draft.other_vendor:
        url += f"{'&' if '?' in url else '?'}{draft.request.query}"
    body = dialect.encode(draft)
    if draft.without and "surrogates" in draft.refused:
        body = wire.without_lone_surrogates(body)
    call = UpstreamRequest(dialect, url, body, headers, draft.notes, draft.tools, draft.emulation)
    call.usage_is_ours, call.abridgeable, call.wants_bare_text = draft.usage_is_ours, draft.abridgeable, bare
    call.prefilled = draft.prefilled
    if draft.compatible and (header := DIALECTS[draft.target.api].key_header) != dialect.key_header:
        call.bearer_from = header
    return call
