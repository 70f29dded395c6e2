"""What a request asks of its answer, where the APIs agree. None of this is read for a healthy, relayed reply."""

import re

from spliceway.dialects.frames import BYTES_PER_TOKEN
from spliceway.dialects.request import Request
from spliceway.dialects.values import dig
from spliceway.routing.failure import ApiError

HEAVY_EFFORTS = ("high", "xhigh", "max")
HEAVY_BUDGET = 16_000
MEDIA_TOKENS = 1600
"""About what the largest image that Anthropic does not scale down costs."""
_MEDIA_BYTES = MEDIA_TOKENS * BYTES_PER_TOKEN
_MEDIA_KEYS = 100
"""The word `base64` stands within so many bytes of the data's start."""
_PROBE = 64
_BASE64 = re.compile(rb"[\w+/\\=-]+")


def prompt_tokens(request: Request) -> int:
    return body_tokens(request.body)


def body_tokens(body: bytes) -> int:
    """A rough count, from the body's size alone. An image or a file counts for far less than its base64."""
    size, at = len(body), 0
    # Only data longer than `_MEDIA_BYTES` matters, so a look at each such distance cannot miss any.
    while (at := at + _MEDIA_BYTES - _PROBE) < len(body):
        if _BASE64.fullmatch(body, at, at + _PROBE):
            start, end = body.rfind(b'"', 0, at), body.find(b'"', at)
            at = end if end > 0 else len(body)
            if at - start > _MEDIA_BYTES and b"base64" in body[max(0, start - _MEDIA_KEYS) : start + _MEDIA_KEYS]:
                size -= at - start - _MEDIA_BYTES
    return size // BYTES_PER_TOKEN + 1


def schema_of(form: object) -> object | None:
    """The JSON Schema in a request's answer format: `{}` for any JSON, and None for free text."""
    if dig(form, "type") not in ("json_schema", "json_object"):
        return None
    return dig(form, "json_schema", "schema") or dig(form, "schema") or {}


def heavy_reasoning(request: Request) -> bool:
    effort, thinking = _reasoning_asked(request)
    budget = dig(thinking, "budget_tokens")
    return effort in HEAVY_EFFORTS or (isinstance(budget, int) and budget >= HEAVY_BUDGET)


def any_reasoning(request: Request) -> bool:
    effort, thinking = _reasoning_asked(request)
    return dig(thinking, "type") in ("enabled", "adaptive") or (effort not in (None, "none") and not thinking)


def _reasoning_asked(request: Request) -> tuple[object, object]:
    """The effort and `thinking`. Clients use one API's words for these in another, so all are read.

    It runs in a timer, so it never raises.
    """
    try:
        effort = (
            request.get("reasoning_effort")
            or dig(request.get("reasoning"), "effort")
            or dig(request.get("output_config"), "effort")
        )
        return effort, request.get("thinking")
    except ApiError:
        return None, None
