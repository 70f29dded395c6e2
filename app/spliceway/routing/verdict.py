"""What the client is told when no target could answer, and what of a failure may be recorded."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress

from msgspec import structs

from spliceway.config.target import Chain, Target
from spliceway.routing.failure import ApiError, Failure, Kind
from spliceway.routing.policy import REFUSALS

MESSAGE_CHARS = 4000
CODE_CHARS = 64
DETAIL_CHARS = 16_000
_ID = re.compile(r"[\w.:=/+-]{1,128}", re.ASCII)

_STATUSES = {
    Kind.RATE_LIMIT: 429,
    Kind.QUOTA: 429,
    Kind.TIMEOUT: 504,
    Kind.NOT_FOUND: 404,
    Kind.AUTH: 401,
    Kind.CONTEXT_OVERFLOW: 400,
    Kind.CONTENT_FILTER: 400,
    Kind.INVALID_REQUEST: 400,
    Kind.UNFIT: 400,
    Kind.PROXY: 503,
}
_COMMON_CODES = re.compile(r"(server|api)_error|rate_limit_exceeded|invalid_(api_key|value)|context_length_exceeded")


def redact(text: str, secrets: Iterable[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, "[redacted]")
    return text


def recordable(code: str | None, secrets: Iterable[str], prompt: bytes) -> str | None:
    """An upstream's error code, unless the upstream has put a key or some of the request in it."""
    if code is None or _COMMON_CODES.fullmatch(code):
        return code
    words = re.findall(r"[\w-]{6,}|[^\x00-\x7f]+", code[:CODE_CHARS])
    quotes = any(not word.isascii() or word.encode() in prompt for word in words)
    sentence = (
        len(code) > CODE_CHARS or code.count(" ") > 2 or (" " in code and code.encode(errors="replace") in prompt)
    )
    return "(withheld)" if quotes or sentence or redact(code, secrets) != code else code


def verdict(
    failures: list[tuple[Target, Failure]], chain: Chain, secrets: tuple[str, ...], note: str, *, stopped: bool = False
) -> ApiError:
    """The first real cause, with every attempt listed. `note` says why no more could be tried.

    If the last failure `stopped` the chain, that is the cause. There is always a failure, since a cursor tries one
    target even when all are cooling down.
    """

    def clean(text: str | None) -> str | None:
        return redact(text, secrets)[:MESSAGE_CHARS] if text else None

    # A primary that was cooling down is tried last, but its outage is still the cause.
    place = {target: index for index, target in enumerate(chain.targets)}
    target, cause = min(
        failures, key=lambda f: (f[1].kind is Kind.UNFIT, f[1].bypassed, f[1].kind is Kind.EMPTY, place[f[0]])
    )
    if stopped:
        target, cause = failures[-1]
    # The upstream's words come first and unchanged, because clients act on them.
    said = clean(cause.message.strip())
    message = said or f"{target.name}: {cause.reason or cause.kind}{'.' if note else ''}"
    # A refused key is named too, or the client would take it for its own.
    if len(failures) > 1 or (said and (cause.reason or cause.kind is Kind.AUTH)):
        message += f" (Attempts: {'; '.join(f'{t.name} {describe(failure)}' for t, failure in failures)}.)"
    attempts: list[dict[str, object]] = [
        {
            "target": t.name,
            "kind": f.kind,
            "status": f.status,
            "code": clean(f.code),
            "message": clean(f.message or f.reason),
        }
        for t, f in failures
    ]
    return ApiError(
        cause.status if cause.status and 400 <= cause.status < 600 else _STATUSES.get(cause.kind, 502),
        f"{message} {note}".strip(),
        # Agents compact their history when they see this code.
        "context_length_exceeded" if cause.kind is Kind.CONTEXT_OVERFLOW else clean(cause.code) or cause.kind.value,
        type=clean(cause.type),
        param=clean(cause.param),
        retry_after=None if note else cause.retry_after,
        attempts=attempts,
        cause=structs.replace(cause, message="", details=_clean_details(cause.details, secrets)),
        passing=not note and not stopped and any(_is_passing(f) for _, f in failures if not f.bypassed),
    )


def _is_passing(failure: Failure) -> bool:
    lasting = failure.kind in (*REFUSALS, Kind.UNFIT, Kind.NOT_FOUND, Kind.QUOTA) and failure.retry_after is None
    advice = (failure.headers or {}).get(b"x-should-retry")
    return advice == b"true" or not (lasting or advice == b"false")


def _clean_details(details: dict[str, object] | None, secrets: tuple[str, ...]) -> dict[str, object] | None:
    with suppress(ValueError, RecursionError):
        if details and len(text := json.dumps(details, allow_nan=False)) <= DETAIL_CHARS:
            cleaned: dict[str, object] = json.loads(redact(text, secrets))
            return cleaned
    return None


def request_id(headers: Mapping[bytes, bytes], secrets: Iterable[str]) -> str | None:
    """The id by which the provider's support knows a call, if it is safe to log."""
    value = headers.get(b"x-request-id") or headers.get(b"request-id") or headers.get(b"x-amzn-requestid")
    if value and _ID.fullmatch(text := value.decode("latin-1")) and redact(text, secrets) == text:
        return text
    return None


def describe(failure: Failure) -> str:
    facts = [failure.kind.value, str(failure.status or ""), failure.reason and f"({failure.reason})"]
    return " ".join(filter(None, facts))
