"""When a subscription's allowance comes back."""

from collections.abc import Mapping

from msgspec import structs

from spliceway.routing.failure import Failure, Kind


def with_reset(failure: Failure, headers: Mapping[str, str], now: float) -> Failure:
    """Claude's plans say so in headers, and ChatGPT's in the error. `now` is the Unix time."""
    if failure.kind not in (Kind.RATE_LIMIT, Kind.QUOTA):
        return failure
    details, spent = failure.details or {}, headers.get("anthropic-ratelimit-unified-status") == "rejected"
    at = _number(headers.get("anthropic-ratelimit-unified-reset") if spent else details.get("resets_at"))
    # A time that has just passed by our clock may be a moment away by the vendor's.
    seconds = _number(details.get("resets_in_seconds")) or (max(1, at - now) if at else 0)
    if not seconds and not spent:
        return failure
    return structs.replace(failure, kind=Kind.QUOTA, retry_after=seconds or failure.retry_after)


def _number(value: object) -> int:
    whole = str(value).partition(".")[0]
    return int(whole) if whole.isascii() and whole.isdigit() and len(whole) < 12 else 0
