"""Which headers pass. Both lists name what is allowed, so credentials and cookies cannot slip through."""

import math
import re
from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import quote

from spliceway.config.target import Target
from spliceway.routing.failure import ApiError
from spliceway.telemetry.record import Record

Headers = list[tuple[bytes, bytes]]

RECEIVED = "spliceway.headers"
"""The key under which the app leaves a request's headers in its ASGI scope, as a dict."""
REQUEST_ID = b"x-spliceway-request-id"
_UPSTREAM = re.compile(
    rb"user-agent|traceparent|tracestate|originator|http-referer|x-title|(x-)?(client-)?request-id"
    rb"|(x-)?(session|thread)[-_](id|affinity)|anthropic-(beta|version)|openai-beta"
    rb"|x-(codex|openai-internal)-(?!.*(auth|token|key|account|attest)).*"
)
_DOWNSTREAM = re.compile(
    rb"(?i)(x-)?request-id|(x|anthropic)-ratelimit-[\w-]+|x-codex-[\w-]+|openai-(model|version|processing-ms)"
    rb"|x-reasoning-included|x-models-etag"
)
_PRINTABLE = re.compile(rb"[ -~]*").fullmatch


@lru_cache(maxsize=256)
def _upstream_name(name: bytes) -> str | None:
    return name.decode() if _UPSTREAM.fullmatch(name) else None


@lru_cache(maxsize=256)
def _goes_down(name: bytes) -> bool:
    return bool(_DOWNSTREAM.fullmatch(name))


@lru_cache(maxsize=256)
def _as_text(name: str) -> bytes:
    return quote(name, safe="/:@+=,", errors="replace").encode()


def for_upstream(received: Headers) -> dict[str, str]:
    passed: dict[str, str] = {}
    for raw, value in received:
        if (name := _upstream_name(raw)) and _PRINTABLE(value):
            passed[name] = f"{passed[name]},{value.decode()}" if name in passed else value.decode()
    return passed


def of_reply(record: Record, target: Target | None, upstream: Mapping[bytes, bytes] | None = None) -> Headers:
    headers = [(name, value) for name, value in (upstream or {}).items() if _goes_down(name) and _PRINTABLE(value)]
    headers.append((REQUEST_ID, record.id.encode()))
    if target:
        calls = 0
        for attempt in record.attempts:
            calls += attempt.outcome != "skipped"
        headers += [(b"x-spliceway-model", _as_text(target.name)), (b"x-spliceway-attempts", b"%d" % calls)]
    return headers


def of_error(error: ApiError) -> Headers:
    if error.retry_after is not None:
        return [(b"retry-after", b"%d" % math.ceil(error.retry_after))]
    # Our retries are done, and an SDK's own would multiply them.
    return [(b"x-should-retry", b"false")]
