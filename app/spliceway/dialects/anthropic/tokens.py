"""`count_tokens` for a model whose provider cannot count."""

from spliceway.dialects.frames import tokens
from spliceway.dialects.needs import MEDIA_TOKENS
from spliceway.dialects.request import Request
from spliceway.wire import Json

_FIELD_TOKENS = 1


def estimate(request: Request) -> Json:
    total, pending = 0, [request.get(name) for name in ("system", "messages", "tools")]
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            total += tokens(value)
        elif isinstance(value, list):
            pending += value
        elif isinstance(value, dict) and value.get("type") == "base64":
            total += MEDIA_TOKENS
        elif isinstance(value, dict):
            total += _FIELD_TOKENS * len(value)
            pending += (inner for key, inner in value.items() if key != "signature")
    return {"input_tokens": total}
