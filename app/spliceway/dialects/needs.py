"""What a request asks of its answer. None of this is read on the way to a healthy, relayed reply."""

from typing import Any

from spliceway.core.failure import ApiError
from spliceway.dialects.request import Request

HEAVY_EFFORTS = ("high", "xhigh", "max")
HEAVY_BUDGET = 16_000


def dig(value: Any, *path: str | int) -> Any:
    """The value at `path`, or None wherever the client sent another shape."""
    try:
        for step in path:
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value


def token_limit(request: Request) -> int | None:
    limits = map(request.get, ("max_completion_tokens", "max_output_tokens", "max_tokens"))
    return next((limit for limit in limits if isinstance(limit, int) and limit > 0), None)


def schema(request: Request) -> object | None:
    """The JSON Schema that the answer must fit: `{}` for any JSON, and None for free text."""
    form = (
        request.get("response_format")
        or dig(request.get("text"), "format")
        or dig(request.get("output_config"), "format")
        or request.get("output_format")
    )
    if dig(form, "type") not in ("json_schema", "json_object"):
        return None
    return dig(form, "json_schema", "schema") or dig(form, "schema") or {}


def choices(request: Request) -> int:
    count = request.get("n")
    return count if isinstance(count, int) and count > 1 else 1


def heavy_reasoning(request: Request) -> bool:
    """It is asked in the timer that all requests share, so it never raises."""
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


def follows_tool_result(request: Request) -> bool:
    last = dig(request.get("messages") or request.get("input"), -1)
    kinds = (dig(last, "role"), dig(last, "type"), dig(last, "content", 0, "type"))
    return any(kind in ("tool", "tool_result") or str(kind).endswith("_call_output") for kind in kinds)
