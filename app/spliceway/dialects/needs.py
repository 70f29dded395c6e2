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
_BASE64 = re.compile(rb"[\w+/\\=-]{64}")


def prompt_tokens(request: Request) -> int:
    return body_tokens(request.body)


def body_tokens(body: bytes) -> int:
    """A rough count, from the body's size alone. An image or a file counts for far less than its base64."""
    size, at = len(body), 0
    while (at := body.find(b"base64", at) + 1) > 0:
        # The data starts within a few keys of that word, and runs to the next quote.
        start = at + _MEDIA_KEYS
        if _BASE64.fullmatch(body, start, start + 64) and (end := body.find(b'"', start)) > start + _MEDIA_BYTES:
            size, at = size - (end - start) + _MEDIA_BYTES, end
    return size // BYTES_PER_TOKEN + 1


def schema_of(form: object) -> object | None:
    """The JSON Schema in a request's answer format: `{}` for any JSON, and None for free text."""
    if dig(form, "type") not in ("json_schema", "json_object"):
        return None
    return dig(form, "json_schema", "schema") or dig(form, "schema") or {}


def heavy_reasoning(request: Request) -> bool:
    """Clients use one API's words for this in another, so all are read. It runs in a timer, so it never raises."""
    try:
        effort = (
            request.get("reasoning_effort")
            or dig(request.get("reasoning"), "effort")
            or dig(request.get("output_config"), "effort")
        )
        budget = dig(request.get("thinking"), "budget_tokens")
    except ApiError:
        return False
    return effort in HEAVY_EFFORTS or (isinstance(budget, int) and budget >= HEAVY_BUDGET)
