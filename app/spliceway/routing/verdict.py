"""What the client is told when no target could answer, and what of a failure may be recorded."""

import re
from collections.abc import Iterable

from spliceway.config.target import Chain, Target
from spliceway.routing.failure import ApiError, Failure, Kind

MESSAGE_CHARS = 4000
CODE_CHARS = 64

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
    message = f"{target.name}: {'; '.join(filter(None, [clean(cause.message), cause.reason])) or cause.kind}"
    if len(failures) > 1:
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
        retry_after=cause.retry_after if cause.kind is Kind.RATE_LIMIT else None,
        attempts=attempts,
        kind=cause.kind,
    )


def describe(failure: Failure) -> str:
    facts = [failure.kind.value, str(failure.status or ""), failure.reason and f"({failure.reason})"]
    return " ".join(filter(None, facts))
