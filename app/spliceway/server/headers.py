"""Which headers pass. Both lists name what is allowed, so credentials and cookies cannot slip through."""

import math
import re
from collections.abc import Mapping
from functools import lru_cache
from operator import itemgetter
from urllib.parse import quote

from spliceway.config.target import Target
from spliceway.routing.failure import ApiError
from spliceway.telemetry.record import Record

Headers = list[tuple[bytes, bytes]]

RECEIVED = "spliceway.headers"
"""The key under which the app leaves a request's headers in its ASGI scope, as a dict."""
CALLER = "spliceway.caller"
REQUEST_ID = b"x-spliceway-request-id"
_UPSTREAM = re.compile(
    rb"user-agent|traceparent|tracestate|originator|http-referer|x-title|(x-)?(client-)?request-id"
    rb"|(x-)?(session|thread)[-_](id|affinity)|anthropic-(beta|version)|openai-beta"
    rb"|x-(codex|openai-internal)-(?!.*(auth|token|key|account|attest)).*"
)
_DOWNSTREAM = re.compile(
    rb"(?i)(x-)?request-id|x-amzn-requestid|(x|anthropic)-ratelimit-[\w-]+|x-codex-[\w-]+|openai-(model|version|processing-ms)"
    rb"|x-reasoning-included|x-models-etag"
)
_SECRET_NAME = re.compile(rb"(?i)key|token|auth|secret|sig|passw|credential|%")
_NAME = itemgetter(0)
_PRINTABLE = re.compile(rb"[ -~]*").fullmatch


# A client, or a provider, sends the same names each time. So the choice is made once for the whole list.
@lru_cache(maxsize=64)
def _going_up(names: tuple[bytes, ...]) -> list[tuple[int, str]]:
    return [(index, name.decode()) for index, name in enumerate(names) if _UPSTREAM.fullmatch(name)]


@lru_cache(maxsize=64)
def _going_down(names: tuple[bytes, ...]) -> list[bytes]:
    return [name for name in names if _DOWNSTREAM.fullmatch(name)]


@lru_cache(maxsize=256)
def _as_text(name: str) -> bytes:
    return quote(name, safe="/:@+=,", errors="replace").encode()


def for_upstream(received: Headers) -> dict[str, str]:
    passed: dict[str, str] = {}
    for index, name in _going_up(tuple(map(_NAME, received))):
        if _PRINTABLE(value := received[index][1]):
            passed[name] = f"{passed[name]},{value.decode()}" if name in passed else value.decode()
    return passed


def of_reply(record: Record, target: Target | None, upstream: Mapping[bytes, bytes] | None = None) -> Headers:
    headers = [(REQUEST_ID, record.id.encode())]
    if upstream and (names := _going_down(tuple(upstream))):
        headers += [(name, value) for name in names if _PRINTABLE(value := upstream[name])]
    if target:
        calls = 0
        for attempt in record.attempts:
            calls += attempt.outcome != "skipped"
        headers += [(b"x-spliceway-model", _as_text(target.name)), (b"x-spliceway-attempts", b"%d" % calls)]
    return headers


def of_error(error: ApiError) -> Headers:
    """Retry advice. A client's own retries are part of its reliability, so they are ruled out only where useless."""
    upstream = (error.cause and error.cause.headers) or {}
    if not error.passing:
        return [(b"x-should-retry", b"false")]
    advice = [(b"x-should-retry", b"true")] if upstream.get(b"x-should-retry") == b"true" else []
    if (wait := error.retry_after) is not None:
        advice.append((b"retry-after", b"%d" % math.ceil(wait)))
        advice += [(b"retry-after-ms", b"%d" % math.ceil(wait * 1000))] if wait % 1 else []
    return advice


def query_for_upstream(query: bytes) -> str:
    """Some clients put their key there too, and that is ours."""
    pairs = [
        pair for pair in query.split(b"&") if _PRINTABLE(pair) and not _SECRET_NAME.search(pair.partition(b"=")[0])
    ]
    return b"&".join(pairs).decode().replace("#", "%23")
