"""A count of a request's tokens, for when no provider can make one."""

from spliceway.dialects.frames import tokens
from spliceway.dialects.needs import MEDIA_TOKENS
from spliceway.dialects.request import Request

_FIELD_TOKENS = 1


def estimate(request: Request, *names: str) -> int:
    """Of the fields with these names."""
    total, pending = 0, [request.get(name) for name in names]
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            total += MEDIA_TOKENS if value.startswith("data:") else tokens(value)
        elif isinstance(value, list):
            pending += value
        elif isinstance(value, dict) and value.get("type") == "base64":
            total += MEDIA_TOKENS
        elif isinstance(value, dict):
            total += _FIELD_TOKENS * len(value)
            pending += (inner for key, inner in value.items() if key not in ("signature", "encrypted_content"))
    return total
