"""A request's record, judged once and made safe to show. The log, metrics, board and traces all read this."""

from datetime import UTC, datetime
from functools import lru_cache
from typing import Literal

from msgspec import Struct

from spliceway.config.target import Target
from spliceway.dialects.frames import Usage
from spliceway.routing.failure import Kind
from spliceway.routing.policy import REFUSALS
from spliceway.telemetry.record import AttemptRecord, Record

Level = Literal["info", "warning", "error"]
Outcome = Literal["ok", "failed", "refused", "rejected", "client_left", "shutdown"]

MAX_TEXT = 300
MAX_TOKENS = 10**9
_CLIENT_FAULTS = REFUSALS - {Kind.AUTH}


class Tokens(Struct, omit_defaults=True, gc=False):
    """Split as providers price them, so the four add up to the whole."""

    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0


class AttemptReport(Struct, omit_defaults=True, gc=False):
    target: str
    outcome: str
    start_ms: int
    """Since the request began."""
    duration_ms: int
    first_output_ms: int | None = None
    """Since the attempt began."""
    kind: Kind | None = None
    status: int | None = None
    code: str | None = None
    reason: str = ""
    splice: str = ""
    hedge: bool = False
    key: int | None = None
    tokens: Tokens | None = None
    notes: list[str] | None = None
    upstream_id: str | None = None
    fallback: bool = False
    """Its target is not the model that was asked for, nor of that model's pool."""
    unusable: bool = False
    """It was needed as a fallback or to continue an answer, and it refused. The client may never notice."""
    cost: float | None = None
    """In dollars. None if it cost nothing, or if `cost_unknown`."""
    cost_estimated: bool = False
    cost_unknown: bool = False


class Report(Struct, omit_defaults=True, gc=False):
    time: datetime
    level: Level
    message: str
    id: str
    path: str
    outcome: Outcome
    status: int
    stream: bool
    duration_ms: int
    attempts: list[AttemptReport]
    first_output_ms: int | None = None
    model: str | None = None
    served_by: str | None = None
    code: str | None = None
    client: str = ""
    pool: str = ""
    """The alias that was asked for, if `model` was chosen from a pool."""
    by_fallback: bool = False
    rehearsal: bool = False
    cost: float | None = None
    """Of the attempts whose price is known."""
    fallback_cost: float | None = None
    cost_estimated: bool = False
    cost_unknown: bool = False
    trace_id: str | None = None


def plain(text: str, limit: int = MAX_TEXT) -> str:
    """Bounded, with no newline, terminal escape, direction override or lone surrogate left to act."""
    if len(text) > limit:
        text = text[:limit] + "…"
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


@lru_cache(maxsize=1024)
def shown(name: str) -> str:
    """`plain`, for a name that comes again and again."""
    return plain(name)


def label(target: Target) -> str:
    """The name to count under. Clients can invent models without end, so a provider's unlisted ones share one."""
    return shown(target.name if target.listed else f"{target.provider}/{target.pattern}")


def report(record: Record) -> Report:
    attempts = [_attempt(attempt, record) for attempt in record.attempts]
    entry = Report(
        datetime.now(UTC),
        "info",
        "answered",
        record.id,
        record.path,
        record.outcome,
        record.status,
        record.stream,
        _ms(record.started, record.ended),
        attempts,
        None if record.first_output is None else _ms(record.started, record.first_output),
        shown(record.requested.name) if record.requested else record.unknown_model and plain(record.unknown_model),
        shown(record.writer.name) if record.writer else None,
        record.code and plain(record.code),
        record.client,
        shown(record.chain.pool) if record.chain and record.chain.pool else "",
    )
    if record.outcome != "ok" or len(attempts) > 1 or entry.served_by != entry.model:
        entry.by_fallback = record.writer is not None and record.is_fallback(record.writer)
        entry.rehearsal = any(attempt.kind is Kind.REHEARSAL for attempt in attempts)
        _judge(entry)
    return entry


def _attempt(record: AttemptRecord, request: Record) -> AttemptReport:
    return AttemptReport(
        shown(record.target.name),
        record.outcome,
        _ms(request.started, record.started),
        0 if record.outcome == "skipped" else _ms(record.started, record.ended or request.ended),
        None if record.first_output is None else _ms(record.started, record.first_output),
        record.kind,
        record.status,
        record.code and plain(record.code),
        record.reason and plain(record.reason),
        record.splice,
        record.hedge,
        record.key,
        split_tokens(record.usage) if record.usage else None,
        [plain(note) for note in record.notes] if record.notes else None,
        record.upstream_id,
        record.target is not request.requested and request.is_fallback(record.target),
    )


def _ms(start: float, end: float) -> int:
    return round(1000 * (end - start)) if end > start else 0


def split_tokens(usage: Usage) -> Tokens:
    fresh = usage.input - usage.cached - usage.cache_write
    return Tokens(_count(fresh), _count(usage.cached), _count(usage.cache_write), _count(usage.output))


def _count(tokens: int) -> int:
    """The figure is the upstream's. One absurd value would spoil a counter for the life of the process."""
    return tokens if 0 < tokens < MAX_TOKENS else 0


def _judge(entry: Report) -> None:
    """Sets the outcome, level and message of a request that did not simply succeed."""
    if entry.outcome == "failed" and _refused(entry):
        entry.outcome = "refused"
    else:
        # Once the prompt has overflowed the model that was asked for, another window that is too small is no news.
        overflowed = any(each.kind is Kind.CONTEXT_OVERFLOW and not each.fallback for each in entry.attempts)
        alarming = REFUSALS - {Kind.CONTEXT_OVERFLOW} if overflowed else REFUSALS
        # A refusal that another key or a changed request got past is not the target's last word.
        for attempt in {attempt.target: attempt for attempt in entry.attempts}.values():
            attempt.unusable = attempt.kind in alarming and (attempt.fallback or bool(attempt.splice))
    unusable = [f"{attempt.target} ({attempt.kind})" for attempt in entry.attempts if attempt.unusable]
    troubled = any(a.outcome in ("failed", "skipped") and a.kind is not Kind.REHEARSAL for a in entry.attempts)
    if unusable or entry.outcome == "failed":
        entry.level = "error"
    elif troubled or entry.outcome in ("rejected", "shutdown"):
        entry.level = "warning"
    entry.message = "rehearsal: " * entry.rehearsal + _headline(entry)
    if unusable:
        entry.message += f"; FALLBACK REFUSED: {', '.join(unusable)}"


def _refused(entry: Report) -> bool:
    """It ended with the requested model turning down the client's own request, which is no outage."""
    last = next((attempt for attempt in reversed(entry.attempts) if attempt.outcome == "failed"), None)
    return last is not None and not last.fallback and last.kind in _CLIENT_FAULTS and not last.splice


def _headline(entry: Report) -> str:
    match entry.outcome:
        case "ok" if any(attempt.splice and attempt.outcome == "ok" for attempt in entry.attempts):
            return "answered with a splice"
        case "ok" if entry.by_fallback:
            return "answered by a fallback"
        case "ok" if entry.served_by not in (None, entry.model):
            return "answered by another member"
        case "ok" if any(attempt.outcome == "failed" for attempt in entry.attempts):
            return "answered after a retry"
        case "ok":
            return "answered"
        case "refused":
            return "refused by the model"
        case "rejected":
            return "rejected by the proxy"
        case "client_left":
            return "the client left"
        case "shutdown":
            return "cut off by shutdown"
    return "failed"
