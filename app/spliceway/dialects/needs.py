"""What a request asks of its answer, where the APIs agree. None of this is read for a healthy, relayed reply."""

from spliceway.dialects.request import Request
from spliceway.dialects.values import dig
from spliceway.routing.failure import ApiError

HEAVY_EFFORTS = ("high", "xhigh", "max")
HEAVY_BUDGET = 16_000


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
